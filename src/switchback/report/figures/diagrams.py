"""Pictures of what two methods do in one step. They show no data."""

import math

import numpy as np

from switchback.report.figures.chart import BLUE, FAINT, GREEN, GREY, INK, VERMILION, Axis, Look, Note, Panel, Series

Point = tuple[float, float]


def _panel(title: str, x: Point, y: Point, series: list[Series], notes: list[Note]) -> Panel:
    return Panel(title, Axis(limits=x), Axis(limits=y), series, notes=notes)


def _arrow(start: Point, end: Point, colour: str, head: float = 0.22) -> Series:
    tail, tip = complex(*start), complex(*end)
    back = (tail - tip) / abs(tail - tip) * head
    points = np.array([tail, tip, tip + back * (1 + 0.4j), tip, tip + back * (1 - 0.4j)])
    return Series("", Look(colour, dashes="-"), points.real, points.imag)


def _arc(radius: float, start: float, end: float, colour: str) -> Series:
    angles = np.radians(np.linspace(start, end, 20))
    return Series("", Look(colour, dashes="-", weight=0.8), radius * np.cos(angles), radius * np.sin(angles))


def traverse_step() -> list[Panel]:
    down, across, leg = 1.6, 4.0, 4
    step = [_arrow((0, 0), *arrow) for arrow in (((down, 0), VERMILION), ((0, across), GREEN), ((down, across), BLUE))]
    step.append(Series("", Look(GREY, dashes=":", weight=0.7), [0, down, down], [across, across, 0]))
    step_notes = [
        Note("downhill, along the momentum:\nstride × grade", down / 2, -0.7, colour=VERMILION),
        Note("sideways:\nstride ×\n√(1 − grade²)", -0.2, across / 2, "right", GREEN),
        Note("stride", down + 0.15, across, "left", BLUE),
    ]
    steps = np.arange(4 * leg + 1)
    xs, ys = 0.4 * steps, leg - abs(steps % (2 * leg) - leg)
    legs = [Series("", Look(BLUE, "o", "-"), xs, ys), _arrow((0, -0.4), (xs[-1], -0.4), VERMILION)]
    legs += [_arrow((xs[-1] + 0.4, leg / 2), (xs[-1] + 0.4, end), INK) for end in (0, leg)]
    leg_notes = [
        Note("amplitude", xs[-1] + 0.6, leg / 2, "left"),
        Note("downhill", xs[2 * leg], -0.9, colour=VERMILION),
    ]
    return [
        _panel("one step", (-4.2, 5.6), (-1.4, 4.4), step, step_notes),
        _panel("four legs of four steps", (-0.3, 9.5), (-1.4, 4.4), legs, leg_notes),
    ]


def probe_triangle() -> list[Panel]:
    radius, probe = 2.0, 0.2
    angle = math.degrees(math.atan(probe / radius))
    series = [_arc(level, -4 / level, 17 / level, FAINT) for level in (0.5, 1.0, 1.5, 2.0)]
    series += [
        _arrow((radius, 0), (0, 0), BLUE, 0.05),
        _arrow((radius, 0), (radius, probe), GREEN, 0.05),
        _arrow((radius, probe), (0, 0), VERMILION, 0.05),
        _arc(0.75, 0, angle, INK),
        Series("", Look(INK, "o", weight=0.8), [0, radius], [0, 0]),
    ]
    notes = [
        Note(f"θ = {angle:.2f}°", 0.75, 0.17),
        Note("minimum", 0, -0.12),
        Note("start", radius, -0.14),
        Note(f"probe\nh = {probe:g}", radius + 0.05, probe / 2, "left", GREEN),
        Note("downhill from the probed point", 1.25, 0.38, colour=VERMILION),
        Note(f"step d = h · cot θ = {radius:g}", 1.0, -0.16, colour=BLUE),
    ]
    return [_panel("", (-0.25, 2.45), (-0.3, 0.48), series, notes)]


DIAGRAMS = {"traverse-step": traverse_step, "probe-triangle": probe_triangle}

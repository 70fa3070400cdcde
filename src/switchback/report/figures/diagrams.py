"""Pictures of what the two methods do in one step. They show no data."""

import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Arc

from switchback.report.figures import style

Point = tuple[float, float]


def _canvas(x: Point, y: Point) -> tuple[Figure, Axes]:
    figure = Figure((6.4, 6.4 * (y[1] - y[0]) / (x[1] - x[0])))
    axes = figure.add_axes((0, 0, 1, 1), xlim=x, ylim=y)
    axes.set_axis_off()
    return figure, axes


def _arrow(axes: Axes, start: Point, end: Point, colour: str, shape: str = "-|>", **look: Any) -> None:
    properties = {"arrowstyle": shape, "color": colour, "shrinkA": 0, "shrinkB": 0, "linewidth": 1.3} | look
    axes.annotate("", end, start, arrowprops=properties)


def traverse_step() -> Figure:
    figure, axes = _canvas((-2.6, 14.2), (-1.5, 5.4))
    down, across, leg = 1.6, 4.0, 4
    _arrow(axes, (0, 0), (down, 0), style.VERMILION)
    _arrow(axes, (0, 0), (0, across), style.GREEN)
    _arrow(axes, (0, 0), (down, across), style.BLUE)
    axes.plot([0, down, down], [across, across, 0], color=style.GREY, linestyle=":", linewidth=0.8)
    axes.text(
        down / 2, -0.3, "downhill, along the momentum:\nstride × grade", ha="center", va="top", color=style.VERMILION
    )
    axes.text(-0.2, across / 2, "sideways:\nstride ×\n√(1 − grade²)", ha="right", va="center", color=style.GREEN)
    axes.text(down + 0.15, across, "stride", va="center", color=style.BLUE)
    axes.text(down / 2, 4.8, "one step", ha="center", size="large")
    steps = range(4 * leg + 1)
    xs, ys = [5 + 0.4 * step for step in steps], [leg - abs(step % (2 * leg) - leg) for step in steps]
    axes.plot(xs, ys, color=style.BLUE, marker="o", markersize=3)
    _arrow(axes, (xs[-1] + 0.4, 0), (xs[-1] + 0.4, leg), "black", "<|-|>", linewidth=0.8)
    axes.text(xs[-1] + 0.6, leg / 2, "amplitude", va="center")
    _arrow(axes, (xs[0], -0.4), (xs[-1], -0.4), style.VERMILION)
    axes.text(xs[2 * leg], -0.7, "downhill", ha="center", va="top", color=style.VERMILION)
    axes.text(xs[2 * leg], 4.8, "four legs of four steps", ha="center", size="large")
    return figure


def probe_triangle() -> Figure:
    radius, probe = 2.0, 0.2
    angle = math.degrees(math.atan(probe / radius))
    figure, axes = _canvas((-0.3, 2.65), (-0.36, 0.45))
    for level in (0.5, 1.0, 1.5, 2.0):
        axes.add_patch(Arc((0, 0), 2 * level, 2 * level, theta1=-4 / level, theta2=17 / level, color="#CCCCCC"))
    _arrow(axes, (radius, 0), (0, 0), style.BLUE)
    _arrow(axes, (radius, 0), (radius, probe), style.GREEN)
    _arrow(axes, (radius, probe), (0, 0), style.VERMILION, linestyle="--")
    axes.add_patch(Arc((0, 0), 1.5, 1.5, theta1=0, theta2=angle, color="black"))
    axes.plot([0, radius], [0, 0], "o", color="black", markersize=4)
    axes.text(0.75, 0.11, f"θ = {angle:.2f}°", ha="center")
    axes.text(0, -0.05, "minimum", ha="center", va="top")
    axes.text(radius + 0.04, -0.03, "start", va="top")
    axes.text(radius + 0.04, probe / 2, f"probe h = {probe:g}", va="center", color=style.GREEN)
    axes.text(1.25, 0.34, "downhill from the probed point", ha="center", color=style.VERMILION)
    axes.text(1.0, -0.19, f"step d = h · cot θ = {radius:g}", ha="center", va="top", color=style.BLUE)
    return figure

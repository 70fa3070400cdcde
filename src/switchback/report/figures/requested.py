"""Scatter plots, traces and comparisons, as a request describes them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from switchback.expressions.syntax import quoted
from switchback.lifecycle.recorded import RecordedStudy
from switchback.model.outcome import Fit
from switchback.model.values import value_key
from switchback.report.figures.chart import (
    COLOURS,
    GREY,
    Axis,
    Chart,
    Look,
    Panel,
    Region,
    Series,
    grouped,
    nth_look,
    number,
    thinned,
)
from switchback.report.figures.requests import Request
from switchback.report.figures.scales import LARGEST
from switchback.report.figures.subject import Subject, in_order, is_number, names_of
from switchback.storage import locks, records

MOST_TRACES = 1000
MOST_SHADES = 10
Points = dict[Fit, list[tuple[float, float]]]  # one for each fit, or a curve's; a void fit's y is NaN
_RAMP = ((0x3D, 0x5F, 0xC4), (0x1F, 0xA1, 0x87), (0xE6, 0x9F, 0x00))  # for more values than there are colours


def scatter(subject: Subject, request: Request) -> Chart | None:
    points = {
        fit: [(subject.number(fit, request.x), subject.number(fit, request.y))] for fit in _fits(subject, request)
    }
    points = {
        fit: [(x, y)]
        for fit, [(x, y)] in points.items()
        if not math.isnan(x) and (not math.isnan(y) or subject.is_void(fit, request.y))
    }
    axes = subject.axis(request.x), subject.axis(request.y)
    return _chart(subject, request, points, *axes, is_square={request.x, request.y} == {"delta", "test_delta"})


def validation_test(subject: Subject) -> Chart | None:
    if not subject.lock.columns.test_metric:
        return None
    caption = "Each fit's Δ in {metric}, against its Δ in {test_metric}.".format(**dict(subject.lock.columns))
    return scatter(subject, Request(x="delta", y="test_delta", caption=caption))


def traces(subject: Subject, request: Request) -> Chart | None:
    fits, columns = _fits(subject, request), (request.x.strip("`"), request.y.strip("`"))
    points = {fit: thinned(curve) for fit in fits[:MOST_TRACES] if (curve := subject.curve(fit, *columns))}
    chart = _chart(subject, request, points, subject.axis(request.x), subject.axis(request.y))
    if chart and len(fits) > MOST_TRACES:
        chart.remarks.append(f"Only the first {MOST_TRACES:,} of {len(fits):,} fits are drawn.")
    return chart


def versus(subject: Subject, request: Request) -> Chart | None:
    """This study's values against outside ones, or against those of the same cells in another study."""
    fits, column = _fits(subject, request), request.y.strip("`")
    if request.points:
        other, table = "published", subject.study.table
        theirs = {
            fit: point[column]
            for point in request.points
            for fit in fits
            if all(table.value(fit, name) == value for name, value in point.items() if name != column)
        }
    else:
        other = request.study or subject.lock.replicates or ""
        theirs = _counterparts(subject, other, fits, request.y)
    points = {fit: [(x, subject.number(fit, request.y))] for fit, x in theirs.items() if not math.isnan(x)}
    axis = subject.axis(request.y)
    x, y = (replace(axis, label=f"{name}\n{axis.label}") for name in (other, subject.lock.study))
    return _chart(subject, request, points, x, y, is_square=True)


def _counterparts(subject: Subject, name: str, fits: list[Fit], expression: str) -> dict[Fit, float]:
    workspace = subject.study.workspace
    lock = locks.latest_if_frozen(workspace, name) if name else None
    if not (lock and records.exists(workspace, lock)):
        return {}
    other, cells = Subject(RecordedStudy(workspace, lock)), subject.lock.twins_in(lock)
    seeds = {seed: seed if seed in lock.seeds else lock.seeds[0] for seed in subject.lock.seeds}
    twins = {fit: Fit(seeds[fit.seed], fit.stratum, cells.get(fit.cell, "")) for fit in fits if fit.seed in seeds}
    return {fit: other.number(twin, expression) for fit, twin in twins.items() if twin in other.study.table.rows}


def _fits(subject: Subject, request: Request) -> list[Fit]:
    fits = [fit for fit in subject.study.plan.fits if subject.value(fit, request.cells) is True]
    if not (best_of := request.best_of):
        return fits
    metric = quoted(subject.lock.columns.metric)
    scores = {fit: subject.better * score for fit in fits if not math.isnan(score := subject.number(fit, metric))}
    rivals = grouped(scores, lambda fit: (fit.seed, fit.stratum, value_key(subject.value(fit, best_of))))
    best = {max(each, key=scores.__getitem__) for each in rivals.values()}
    return [fit for fit in fits if fit in best]


def _groups(subject: Subject, fits: Sequence[Fit], expression: str) -> list[tuple[Any, str, list[Fit]]]:
    """Each value of an expression, in order, with its name and its fits. A text speaks for itself."""
    values = {fit: subject.value(fit, expression) for fit in fits}
    members, levels = grouped(fits, lambda fit: value_key(values[fit])), in_order(values.values())
    return [
        (level, name if isinstance(level, str) else f"{expression.strip('`')} = {name}", members[value_key(level)])
        for level, name in zip(levels, names_of(levels), strict=True)
    ]


def _looks(subject: Subject, fits: list[Fit], expression: str) -> list[list[tuple[str, Look, list[Fit]]]]:
    """Sets of groups that can be told apart, each of which needs panels of its own."""
    groups = _groups(subject, fits, expression)
    if len(groups) > len(COLOURS) and all(is_number(level) for level, _, _ in groups):
        shades = np.array_split(np.arange(len(groups)), len(groups) if len(groups) <= MOST_SHADES else len(COLOURS))
        return [[_shade(index, len(shades), [groups[each] for each in shade]) for index, shade in enumerate(shades)]]
    # Numbered over the whole study where the palette allows, so that a colour means one thing in every figure.
    everywhere = [name for _, name, _ in _groups(subject, subject.study.plan.fits, expression)]
    names = [name for _, name, _ in groups]
    order = everywhere if len(everywhere) <= len(COLOURS) and set(names) <= set(everywhere) else names
    place = {name: index % len(COLOURS) for index, name in enumerate(order)}
    looks = [(name, nth_look(place[name]), members) for _, name, members in groups]
    return [looks[start : start + len(COLOURS)] for start in range(0, len(looks), len(COLOURS))]


def _shade(index: int, count: int, groups: list[tuple[Any, str, list[Fit]]]) -> tuple[str, Look, list[Fit]]:
    """Neighbouring values under one name, in a colour that follows their order."""
    channels = (np.interp(index, np.linspace(0, count - 1, len(_RAMP)), each) for each in zip(*_RAMP, strict=True))
    look = nth_look(index)._replace(colour="#" + "".join(f"{round(channel):02x}" for channel in channels))
    name = groups[0][1] + f" to {groups[-1][1].rpartition(' = ')[2]}" * (len(groups) > 1)
    return name, look, [fit for _, _, members in groups for fit in members]


def _chart(
    subject: Subject, request: Request, points: Points, x: Axis, y: Axis, *, is_square: bool = False
) -> Chart | None:
    """A square one has the same range on both axes, and a line where they are equal."""
    values = np.array([point for each in points.values() for point in each]).reshape(-1, 2)
    if not (np.abs(values) < LARGEST).all(axis=1).any():
        return None
    fits, is_trace = list(points), request.kind == "traces"
    for name, axis, label in (("x", x, request.x_label), ("y", y, request.y_label)):
        axis.label = label or axis.label
        axis.spacing = "log" if name in request.log else "linear" if is_trace or name == "x" else "any"
    y.limits, x.has_origin = request.limits, x.has_origin and is_square
    if is_square:
        y.holds, y.spacing = values[np.abs(values) < LARGEST], "log" if request.log else "any"
    elif not is_trace and len(levels := np.unique(values[:, 0])) <= 7 and not np.any(levels % 1):
        x.marks = levels.tolist()  # a few whole numbers, such as seeds
    if request.panels:
        divided = {name: members for _, name, members in _groups(subject, fits, request.panels)}
    else:
        divided = grouped(fits, lambda fit: ", ".join(fit.stratum))
    regions = (
        [Region(" to ".join(map(number, band)), min(band), max(band))] if (band := sorted(request.band or [])) else []
    )
    panels = []
    for looks in _looks(subject, fits, request.colour or "''"):
        for title, members in divided.items():
            inside = set(members)
            drawn = [(name, look, mine) for name, look, each in looks if (mine := [f for f in each if f in inside])]
            series = [
                (_lines if is_trace else _dots)(name, look, [points[f] for f in mine]) for name, look, mine in drawn
            ]
            if is_square:
                ends = [np.min(y.holds), np.max(y.holds)]
                series.append(Series("equal", Look(GREY, dashes=":", weight=0.7), ends, ends))
            places = {fit: points[fit][0][0] for _, _, mine in drawn for fit in mine}
            thresholds = [] if is_trace or is_square else subject.thresholds(request.y, places)
            axes = (replace(x), replace(y)) if is_trace else (x, y)
            panels += [Panel(title, *axes, series, (), thresholds, regions)] if drawn else []
    return Chart(request.caption, panels, is_square=is_square)


def _dots(label: str, look: Look, points: list[list[tuple[float, float]]]) -> Series:
    xs, ys = np.concatenate(points).T
    void = np.isnan(ys)
    return Series(
        label, look._replace(opacity=0.85, weight=1 if xs.size < 200 else 0.6), xs[~void], ys[~void], (), xs[void]
    )


def _lines(label: str, look: Look, curves: list[list[tuple[float, float]]]) -> Series:
    xs, ys = np.concatenate([[*curve, (math.nan, math.nan)] for curve in curves])[:-1].T
    return Series(label, look._replace(dashes="-", marker=look.marker if xs.size <= 200 else ""), xs, ys)


KINDS: dict[str, Callable[[Subject, Request], Chart | None]] = {"scatter": scatter, "traces": traces, "versus": versus}

"""Every study's `cells` figure: each Δ with its interval and the registered thresholds."""

import ast
from collections import defaultdict
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from switchback.expressions.syntax import constant, parse
from switchback.model.lock import FitId
from switchback.report.figures import style
from switchback.lifecycle.recorded import RecordedStudy

MOST_LABELLED_CELLS = 250
_SEED_STYLES = (0, 2, 3, 4, 5, 6)  # all but the colour of thresholds
_THRESHOLD: dict[str, Any] = {"color": style.VERMILION, "marker": "|", "markersize": 11, "mew": 1.3, "linestyle": ""}


def _bounds_on(column: str, condition: str) -> set[float]:
    """The constants that a condition compares a column, or its absolute value, with."""
    bounds = set()
    for node in (node for node in ast.walk(parse(condition)) if isinstance(node, ast.Compare)):
        for a, b in pairwise([node.left, *node.comparators]):
            for subject, other in ((a, b), (b, a)):
                text, bound = ast.unparse(subject), constant(other)
                if bound is not None and text in (column, f"the({column})"):
                    bounds.add(float(bound))
                elif bound is not None and text in (f"abs({column})", f"the(abs({column}))", f"abs(the({column}))"):
                    bounds |= {float(bound), -float(bound)}
    return bounds


def draw(study: RecordedStudy) -> tuple[Figure, str]:
    lock = study.lock
    column = "delta" if any(cell.anchor for cell in lock.cells.values()) else lock.columns.metric
    cells = [name for name in lock.cell_ids if column != "delta" or lock.cells[name].anchor]
    thresholds: dict[str, set[float]] = defaultdict(set)
    for name, claim in lock.claims.items():
        bounds = _bounds_on(column, claim.holds)
        for fit in lock.selected[name]:
            thresholds[fit] |= bounds
    values = {fit: study.value(fit, column) for fit in lock.fits}
    marks = [bound for bounds in thresholds.values() for bound in bounds]
    known = [value for value in values.values() if value is not None]
    labelled = len(cells) <= MOST_LABELLED_CELLS
    labels = [style.short(f"{name}  {study.labels[name]}") for name in cells]
    names = lock.feature_names[: style.MOST_PANELS]
    width = (0.068 * max(map(len, labels)) if labelled else 0.6) + 2.7 * max(len(names), 1.6)
    figure = Figure((width, 1.2 + 0.2 * len(cells) if labelled else 6), layout="constrained")
    panels = figure.subplots(1, len(names), sharex=True, sharey=True, squeeze=False)[0]
    sizes = sorted(abs(value) for value in known if value) or [0.0]
    scale = min((abs(mark) for mark in marks if mark), default=sizes[len(sizes) // 4])
    for axes, features in zip(panels, names, strict=True):
        note = style.signed_scale(axes, "x", known + marks, scale)
        rows = {
            FitId(seed, features, cell): row + 0.6 * ((index + 0.5) / len(lock.seeds) - 0.5)
            for row, cell in enumerate(cells)
            for index, seed in enumerate(lock.seeds)
            if (seed, features, cell) in values
        }
        _draw_cells(axes, study, rows, values, thresholds)
        style.title(axes, features)
        axes.set_xlabel(style.axis_label(column, lock.columns.metric) + note)
        if column == "delta":
            axes.axvline(0, color=style.GREY, linewidth=0.6)
    panels[0].set_ylim(len(cells) - 0.5, -0.5)
    if labelled:
        panels[0].set_yticks(range(len(cells)), labels)
        for axes in panels:
            axes.hlines(
                range(len(cells)), 0, 1, style.BAND, linewidth=0.6, transform=axes.get_yaxis_transform(), zorder=0
            )
            axes.tick_params(left=False)
    else:
        panels[0].set_ylabel("cell, in the order of cells.csv")
    told_apart = lock.seeds if len(lock.seeds) <= len(_SEED_STYLES) else []
    entries = [(f"seed {seed}", style.key(_seed_look(index))) for index, seed in enumerate(told_apart)]
    entries += [("registered threshold", style.key(_THRESHOLD))] if marks else []
    is_void = any(values[fit] is None for fit in lock.fits if column != "delta" or lock.cells[fit.cell].anchor)
    style.legend_below(figure, entries + ([("void", style.key(style.VOID))] if is_void else []))
    what = "Each cell's Δ from its anchor" if column == "delta" else f"Each cell's {column}"
    return figure, what + (". Lines are 95% bootstrap intervals over the evaluation text." if study.intervals else ".")


def _seed_look(index: int) -> dict[str, Any]:
    return style.point(_SEED_STYLES[index % len(_SEED_STYLES)])


def _draw_cells(
    axes: Axes,
    study: RecordedStudy,
    rows: dict[FitId, float],
    values: dict[FitId, float],
    thresholds: dict[str, set[float]],
) -> None:
    for index, seed in enumerate(study.lock.seeds):
        known = [fit for fit in rows if fit.seed == seed and values[fit] is not None]
        look: dict[str, Any] = _seed_look(index) | {"markersize": 4.5 if len(rows) <= 1000 else 1.5}
        axes.plot([values[fit] for fit in known], [rows[fit] for fit in known], **look)
        if spans := [(rows[fit], *study.intervals[str(fit)]) for fit in known if str(fit) in study.intervals]:
            axes.hlines(*zip(*spans, strict=True), color=look["color"], linewidth=1)
    if ticks := sorted({(bound, round(row)) for fit, row in rows.items() for bound in thresholds.get(str(fit), ())}):
        axes.plot(*zip(*ticks, strict=True), **_THRESHOLD)
    if void := [row for fit, row in rows.items() if values[fit] is None]:
        axes.plot([0.97] * len(void), void, transform=axes.get_yaxis_transform(), **style.VOID)

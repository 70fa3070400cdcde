"""The figures that every study gets: Δ for each cell, traces beside their anchors, and each claim's margin."""

import ast
import math
from collections import defaultdict
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from switchback import wording
from switchback.judging.syntax import parse
from switchback.lock import FitId
from switchback.reporting.figures import style
from switchback.reporting.study import RecordedStudy

MOST_LABELLED_CELLS = 250
MOST_TRACES = 1000
_THRESHOLD: dict[str, Any] = {"color": style.VERMILION, "marker": "|", "markersize": 11, "mew": 1.3, "linestyle": ""}
_VOID: dict[str, Any] = {"color": "black", "marker": "x", "linestyle": ""}
_ANCHOR = {"color": "black", "linewidth": 2.4, "zorder": 1.5}
_VERDICT_COLOURS = {"hit": style.BLUE, "miss": style.VERMILION, "unjudgeable": style.GREY}


def _bounds_on(column: str, condition: str) -> set[float]:
    """The constants that a condition compares a column, or its absolute value, with."""
    bounds = set()
    for node in (node for node in ast.walk(parse(condition)) if isinstance(node, ast.Compare)):
        for a, b in pairwise([node.left, *node.comparators]):
            for subject, other in ((a, b), (b, a)):
                text, bound = ast.unparse(subject), ast.unparse(other)
                if text in (column, f"abs({column})", f"the({column})") and bound.lstrip("-")[:1].isdigit():
                    try:
                        bounds |= {float(bound), -float(bound) if text.startswith("abs") else float(bound)}
                    except ValueError:
                        continue
    return bounds


def per_cell(study: RecordedStudy) -> tuple[Figure, str]:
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
    entries = [(f"seed {seed}", style.key(style.point(_seed_style(index)))) for index, seed in enumerate(lock.seeds)][
        :6
    ]
    entries = entries if len(lock.seeds) <= 6 else []
    entries += [("registered threshold", style.key(_THRESHOLD))] if marks else []
    is_void = any(values[fit] is None for fit in lock.fits if column != "delta" or lock.cells[fit.cell].anchor)
    style.legend_below(figure, entries + ([("void", style.key(_VOID))] if is_void else []))
    what = "Each cell's Δ from its anchor" if column == "delta" else f"Each cell's {column}"
    return figure, what + (". Lines are 95% bootstrap intervals over the evaluation text." if study.intervals else ".")


def _seed_style(index: int) -> int:
    """Skips the colour of thresholds."""
    return (0, 2, 3, 4, 5, 6)[index % 6]


def _draw_cells(
    axes: Axes,
    study: RecordedStudy,
    rows: dict[FitId, float],
    values: dict[FitId, float],
    thresholds: dict[str, set[float]],
) -> None:
    for index, seed in enumerate(study.lock.seeds):
        known = [fit for fit in rows if fit.seed == seed and values[fit] is not None]
        look: dict[str, Any] = style.point(_seed_style(index)) | {"markersize": 4.5 if len(rows) <= 1000 else 1.5}
        axes.plot([values[fit] for fit in known], [rows[fit] for fit in known], **look)
        if spans := [(rows[fit], *study.intervals[str(fit)]) for fit in known if str(fit) in study.intervals]:
            axes.hlines(*zip(*spans, strict=True), color=look["color"], linewidth=1)
    if ticks := sorted({(bound, round(row)) for fit, row in rows.items() for bound in thresholds.get(str(fit), ())}):
        axes.plot(*zip(*ticks, strict=True), **_THRESHOLD)
    if void := [row for fit, row in rows.items() if values[fit] is None]:
        axes.plot([0.97] * len(void), void, transform=axes.get_yaxis_transform(), **_VOID)


def traces(study: RecordedStudy) -> tuple[Figure, str] | None:
    """A row of panels for each anchor, and a column for each feature set."""
    lock, metric = study.lock, study.lock.columns.metric
    drawn = {fit: trace for fit, trace in list(study.traces.items())[:MOST_TRACES] if trace[metric].notna().any()}
    if not drawn:
        return None
    anchors = {cell.anchor for cell in lock.cells.values()}
    families: dict[str, list[str]] = defaultdict(list)
    for name in lock.cell_ids:
        if anchor := lock.cells[name].anchor:
            families[anchor].append(name)
        elif name not in anchors:
            families[""].append(name)
    names = lock.feature_names[: style.MOST_PANELS]
    if len(families) > 6:
        families = {"": lock.cell_ids}
    listed = {a: cells for a, cells in families.items() if len(cells) < style.MOST_IN_LEGEND}
    heights = [max(1.9, 0.175 * (len(listed.get(anchor, ())) + 2)) for anchor in families]
    longest = max(
        (len(style.short(study.labels[cell])) + 10 for a, cells in listed.items() for cell in [*cells, a] if cell),
        default=0,
    )
    figure = Figure((0.5 + 2.6 * max(len(names), 1.5) + 0.065 * longest, 0.6 + sum(heights)), layout="constrained")
    grid = figure.subplots(len(families), len(names), sharex=True, squeeze=False, height_ratios=heights)
    for row, (anchor, cells) in zip(grid, families.items(), strict=True):
        looks = ({anchor: _ANCHOR} if anchor else {}) | {cell: style.line(index) for index, cell in enumerate(cells)}
        for axes, features in zip(row, names, strict=True):
            shown = [fit for fit in drawn if fit.features == features and fit.cell in looks]
            for fit in shown:
                faint = {"linewidth": 0.7, "alpha": 0.75} if len(lock.seeds) > 1 or anchor not in listed else {}
                axes.plot(drawn[fit]["epoch"].to_numpy(), drawn[fit][metric].to_numpy(), **looks[fit.cell] | faint)
            if not shown:
                axes.set_yticks([])
                axes.text(0.5, 0.5, "no fit", transform=axes.transAxes, ha="center", color=style.GREY)
                continue
            _frame_traces(
                axes, [[v for v in drawn[fit][metric] if math.isfinite(v)] for fit in shown], bool(lock.readout)
            )
        row[0].set_ylabel(style.axis_label(metric, metric).replace(" (", "\n("))
        if anchor in listed:
            labels = [style.short(study.labels[cell]) + " (anchor)" * (cell == anchor) for cell in looks]
            row[-1].legend(list(map(style.key, looks.values())), labels, loc="upper left", bbox_to_anchor=(1, 1))
    for top, bottom, features in zip(grid[0], grid[-1], names, strict=True):
        style.title(top, features)
        bottom.set_xlabel(style.axis_label("epoch", metric))
    caption = "Traces, each beside its anchor" if "" not in families else "Traces"
    caption += ", with a line for each seed" * (len(lock.seeds) > 1)
    return figure, caption + (f" (the first {MOST_TRACES})." if len(study.traces) > MOST_TRACES else ".")


def _frame_traces(axes: Axes, series: list[list[float]], is_readout: bool) -> None:
    """Frame the differences that claims are about, and let early or runaway values leave the panel."""
    style.plain_ticks(axes.xaxis, whole=True)
    style.plain_ticks(axes.yaxis)
    lows = sorted(min(values) for values in series if values)
    if not lows:
        return
    highest = max(max(values) for values in series if values)
    if is_readout:
        top = min(highest, lows[0] + min(max(1.5 * (lows[-1] - lows[0]), 0.3), 1.5)) + 1e-6
        axes.set_ylim(lows[0] - 0.05 * (top - lows[0]), top + 0.05 * (top - lows[0]))
    elif lows[0] >= 0 and highest > 300 * lows[0] and highest > 0:
        start = max(values[0] for values in series if values) or highest
        floor = min(value for values in series for value in values if value > 0)
        axes.set_ylim(min(max(floor, start * 1e-9), start / 2) / 2, min(highest, start * 1e3) * 2)
        style.logarithmic(axes, "y")


def margins(study: RecordedStudy) -> tuple[Figure, str]:
    claims = study.judged["claims"]
    figure = Figure((6.0, 1.2 + 0.24 * len(claims)), layout="constrained")
    axes = figure.subplots()
    thin = [study.lock.claims[name].thin for name in claims]
    seeds = [
        (seed["margin"], row)
        for row, claim in enumerate(claims.values())
        for seed in claim.get("per_seed", {}).values()
        if seed["margin"] is not None
    ]
    widths = [claim["margin"] or 0.0 for claim in claims.values()]
    note = style.signed_scale(axes, "x", widths + [margin for margin, _ in seeds], max(thin))
    rows = range(len(claims))
    axes.barh(rows, [2 * size for size in thin], 1.0, [-size for size in thin], color=style.BAND)
    axes.barh(rows, widths, 0.55, color=[_VERDICT_COLOURS[claim["verdict"]] for claim in claims.values()])
    axes.axvline(0, color="black", linewidth=0.6)
    axes.use_sticky_edges = False
    axes.set_yticks(rows, [f"{style.short(name, 24)}  {claim['verdict']}" for name, claim in claims.items()])
    axes.set_ylim(len(claims) - 0.5, -0.5)
    axes.tick_params(left=False)
    for row, claim in enumerate(claims.values()):
        text = wording.signed(claim["margin"]) if claim["margin"] is not None else "no margin"
        axes.text(1.02, row, text, transform=axes.get_yaxis_transform(), va="center")
    axes.set_xlabel("margin (in the units of what the claim compares)" + note)
    entries: list = [("thin", Patch(color=style.BAND))]
    if seeds:
        dot: dict[str, Any] = {"color": "black", "marker": "o", "markersize": 3, "linestyle": ""}
        axes.plot(*zip(*seeds, strict=True), **dot)
        entries.append(("one seed", style.key(dot)))
    style.legend_below(figure, entries)
    return figure, "How far the deciding value would have to move to change each verdict."

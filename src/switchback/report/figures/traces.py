"""Every study's `traces` figure: each trace beside its anchor's."""

import math
from collections import defaultdict

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from switchback.model.lock import Lock
from switchback.report.figures import style
from switchback.lifecycle.recorded import RecordedStudy

MOST_TRACES = 1000
MOST_ROWS = 6
_ANCHOR = {"color": "black", "linewidth": 2.4, "zorder": 1.5}


def draw(study: RecordedStudy) -> tuple[Figure, str] | None:
    """A row of panels for each anchor, and a column for each feature set."""
    lock, metric = study.lock, study.lock.columns.metric
    drawn = {fit: trace for fit, trace in list(study.traces.items())[:MOST_TRACES] if trace[metric].notna().any()}
    if not drawn:
        return None
    void = {fit for fit in drawn if study.is_void(fit, metric)}
    families, names = _families(lock), lock.feature_names[: style.MOST_PANELS]
    listed = {a: cells for a, cells in families.items() if len(cells) < style.MOST_IN_LEGEND}
    heights = [max(1.9, 0.175 * (len(listed.get(anchor, ())) + 2)) for anchor in families]
    longest = max(
        (len(style.short(study.labels[cell])) + 10 for a, cells in listed.items() for cell in [*cells, a] if cell),
        default=0,
    )
    height = 0.6 + math.fsum(heights)  # sum() rounds differently from Python 3.12 on, which would reach the SVG's ids
    figure = Figure((0.5 + 2.6 * max(len(names), 1.5) + 0.065 * longest, height), layout="constrained")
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
            framed = [fit for fit in shown if fit not in void] or shown
            series = [[value for value in drawn[fit][metric] if math.isfinite(value)] for fit in framed]
            _frame_traces(axes, series, bool(lock.readout))
            style.mark_void(axes, [len(drawn[fit]) for fit in shown if fit in void])
        row[0].set_ylabel(style.axis_label(metric, metric).replace(" (", "\n("))
        if anchor in listed:
            labels = [style.short(study.labels[cell]) + (" (anchor)" if cell == anchor else "") for cell in looks]
            row[-1].legend(list(map(style.key, looks.values())), labels, loc="upper left", bbox_to_anchor=(1, 1))
    if void:
        style.legend_below(figure, [("void", style.key(style.VOID))])
    for top, bottom, features in zip(grid[0], grid[-1], names, strict=True):
        style.title(top, features)
        bottom.set_xlabel(style.axis_label("epoch", metric))
    caption = "Traces, each beside its anchor" if "" not in families else "Traces"
    caption += ", with a line for each seed" if len(lock.seeds) > 1 else ""
    caption += f" (the first {MOST_TRACES})" if len(study.traces) > MOST_TRACES else ""
    return figure, f"{caption}. Values far from the rest leave the panel."


def _families(lock: Lock) -> dict[str, list[str]]:
    """Cells by their anchor; under "" those without one, or all of them if there are too many anchors."""
    anchors = {cell.anchor for cell in lock.cells.values()}
    families: dict[str, list[str]] = defaultdict(list)
    for name in lock.cell_ids:
        if anchor := lock.cells[name].anchor:
            families[anchor].append(name)
        elif name not in anchors:
            families[""].append(name)
    return families if len(families) <= MOST_ROWS else {"": lock.cell_ids}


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

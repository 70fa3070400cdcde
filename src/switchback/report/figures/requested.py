"""Scatter plots, traces and comparisons, as a request describes them."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from switchback.model.lock import FitId
from switchback.storage import records as record
from switchback.storage import locks as versions
from switchback.report.figures import style
from switchback.report.figures.requests import Request
from switchback.lifecycle.recorded import RecordedStudy

Series = dict[FitId, tuple[Any, Any]]  # x and y, as numbers or as arrays
_DIAGONAL: dict[str, Any] = {"color": style.GREY, "linewidth": 0.7, "linestyle": "--", "zorder": 1}


def scatter(study: RecordedStudy, request: Request) -> Figure | None:
    y = request.y or "delta"
    series = {fit: (study.value(fit, request.x), study.value(fit, y)) for fit in _chosen(study, request)}
    void = {fit: x for fit, (x, _) in series.items() if x is not None and study.is_void(fit, y)}
    diagonal = {request.x, y} == {"delta", "test_delta"}
    return _draw(study, request, series, (request.x, y), style.point, diagonal=diagonal, void=void)


def traces(study: RecordedStudy, request: Request) -> Figure | None:
    columns = request.x, request.y or study.lock.columns.metric
    frames = {fit: study.traces[fit] for fit in _chosen(study, request) if fit in study.traces}
    series: Series = {
        fit: (frame[columns[0]].to_numpy(), frame[columns[1]].to_numpy())
        for fit, frame in frames.items()
        if set(columns) <= set(frame.columns) and frame[columns[1]].notna().any()
    }
    return _draw(
        study, request, series, columns, lambda index: style.point(index) | style.line(index) | {"markersize": 3}
    )


def versus(study: RecordedStudy, request: Request) -> Figure | None:
    """This study's values against outside ones, or against those of the same cells in another study."""
    y, fits = request.y or "delta", _chosen(study, request)
    if request.points:
        other_name = "published"
        theirs = {
            fit: point[y]
            for point in request.points
            for fit in fits
            if all(study.value(fit, name) == value for name, value in point.items() if name != y)
        }
    else:
        other_name = request.study or study.lock.replicates or ""
        theirs = _counterparts(study, other_name, fits, y)
    label = style.axis_label(y, study.lock.columns.metric)
    labels = {
        "x_label": request.x_label or f"{other_name}\n{label}",
        "y_label": request.y_label or f"{study.lock.study}\n{label}",
    }
    series: Series = {fit: (value, study.value(fit, y)) for fit, value in theirs.items()}
    return _draw(study, request.model_copy(update=labels), series, (y, y), style.point, diagonal=True)


def _counterparts(study: RecordedStudy, name: str, fits: list[FitId], expression: str) -> dict[FitId, Any]:
    lock = versions.latest_if_frozen(study.workspace, name) if name else None
    if not (lock and record.exists(study.workspace, lock)):
        return {}
    other, twins = RecordedStudy(study.workspace, lock), study.lock.twins_in(lock)
    values = {}
    for fit in fits:
        seed = fit.seed if fit.seed in other.lock.seeds else other.lock.seeds[0]
        twin = FitId(seed, fit.features, twins[fit.cell])
        values[fit] = other.value(twin, expression) if twin in other.table else None
    return values


def _chosen(study: RecordedStudy, request: Request) -> list[FitId]:
    fits = [fit for fit in study.lock.fits if study.value(fit, request.cells) is True]
    if not request.best_of:
        return fits
    scores = {fit: score for fit in fits if (score := study.value(fit, study.lock.columns.metric)) is not None}
    best: dict[Any, FitId] = {}
    for fit in sorted(scores, key=scores.__getitem__):
        best.setdefault((fit.seed, fit.features, study.value(fit, request.best_of)), fit)
    return [fit for fit in fits if fit in best.values()]


def _name(expression: str | None, value: Any) -> str:
    """A text speaks for itself; a number needs its column."""
    return value if isinstance(value, str) else f"{expression} = {style.short('none' if value is None else value)}"


def _grouped(study: RecordedStudy, fits: list[FitId], expression: str) -> dict[str, list[FitId]]:
    values = {fit: study.value(fit, expression) for fit in fits}
    if all(isinstance(value, float | None) for value in values.values()):
        fits = sorted(fits, key=lambda fit: (values[fit] is None, values[fit] or 0))
    groups: dict[str, list[FitId]] = {}
    for fit in fits:
        groups.setdefault(_name(expression, values[fit]), []).append(fit)
    return groups


def _colours(study: RecordedStudy, fits: list[FitId], expression: str) -> dict[str, tuple[int, list[FitId]]]:
    """Numbered over the whole study where the palette allows, so that a colour means one thing in every figure."""
    groups, everywhere = _grouped(study, fits, expression), list(_grouped(study, study.lock.fits, expression))
    order = everywhere if len(everywhere) <= len(style.COLOURS) else list(groups)
    return {name: (order.index(name), group) for name, group in groups.items()}


def _draw(
    study: RecordedStudy,
    request: Request,
    series: Series,
    columns: tuple[str, str],
    look: Callable[[int], dict[str, Any]],
    *,
    diagonal: bool = False,
    void: dict[FitId, float] | None = None,
) -> Figure | None:
    """`void` gives the x of fits whose y is unknown. Leaving them out would hide the worst results."""
    void = void or {}
    series = {fit: pair for fit, pair in series.items() if pair[0] is not None and pair[1] is not None}
    if not series:
        return None
    is_trace, metric = request.kind == "traces", study.lock.columns.metric
    panels = dict(list(_grouped(study, [*series, *void], request.panels or "features").items())[: style.MOST_PANELS])
    colours = _colours(study, list(series), request.colour or "''")
    figure, all_axes = style.panels(len(panels), share=False if is_trace else "all")
    for axes, (title, members) in zip(all_axes, panels.items(), strict=True):
        inside = set(members)
        for index, group in colours.values():
            pairs = [series[fit] for fit in group if fit in inside]
            if is_trace:
                for x, y in pairs:
                    axes.plot(x, y, **look(index))
            elif pairs:
                axes.plot(*zip(*pairs, strict=True), **look(index))
        style.mark_void(axes, [void[fit] for fit in members if fit in void])
        style.title(axes, title)
    for axes in all_axes:
        note = _frame(axes, request, [] if is_trace else list(series.values()), diagonal)
        if not (is_trace or diagonal):
            style.tick_levels(axes, [*(x for x, _ in series.values()), *void.values()])
    given = request.x_label, request.y_label
    x_label, y_label = (own or style.axis_label(column, metric) for own, column in zip(given, columns, strict=True))
    style.label_axes(all_axes, x_label + note if diagonal else x_label, y_label + note)
    entries: list = [(name, style.key(look(index))) for name, (index, _) in colours.items() if name]
    if request.band:
        entries.append((" to ".join(map(style.number, request.band)), Patch(color=style.BAND)))
    if void:
        entries.append(("void", style.key(style.VOID)))
    if diagonal:
        entries.append(("equal", style.key(_DIAGONAL)))
    style.legend_below(figure, entries)
    return figure


def _frame(axes: Axes, request: Request, points: list[tuple[float, float]], diagonal: bool) -> str:
    values = [value for pair in points for value in (pair if diagonal else pair[1:])]
    sizes = sorted(abs(value) for value in values if value) or [0.0]
    scale = max(map(abs, request.band)) if request.band else sizes[len(sizes) // 2]
    style.plain_ticks(axes.xaxis)
    note = "" if "y" in request.log else style.signed_scale(axes, "y", values, scale)
    if diagonal:
        style.signed_scale(axes, "x", values, scale)
        axes.plot([min(values), max(values)], [min(values), max(values)], **_DIAGONAL)
    if request.band:
        axes.axhspan(request.band[0], request.band[1], color=style.BAND, zorder=0, linewidth=0)
    if request.limits:
        axes.set_ylim(request.limits[0], request.limits[1])
    for which in request.log:
        if getattr(axes.dataLim, f"{which}max") > 0:
            style.logarithmic(axes, which)
    return note

"""The figures that a study gets without asking. Each function gives None where its figure does not apply."""

import ast
import math
from collections.abc import Callable, Container, Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from switchback.audit import uncertainty
from switchback.expressions import syntax
from switchback.expressions.syntax import quoted
from switchback.judge import reasoning
from switchback.judge.verdicts import per_seed_values
from switchback.model import wording
from switchback.model.outcome import Fit, Stratum
from switchback.model.values import value_key
from switchback.model.verdicts import Verdict
from switchback.report.figures.chart import (
    BLUE,
    COLOURS,
    FAINT,
    GREY,
    INK,
    MOST_PANELS,
    VERMILION,
    Axis,
    Chart,
    Item,
    Look,
    Panel,
    Region,
    Series,
    Threshold,
    grouped,
    nth_look,
    thinned,
)
from switchback.report.figures.scales import Array
from switchback.report.figures.subject import Subject, in_order, is_number, names_of, within_means

MOST_ROWS, BEST_ROWS = 60, 15  # cells that are named: all up to the first number, and past it the best
FEW_SEEDS = 4  # up to this many are told apart, and say more than their interval would
MOST_FAMILIES = 6
MOST_UNNAMED = 40  # grey curves in a panel, and thin curves of a cell
_MEAN, _SEED = "mean and 95% interval", "one seed"
_SEED_LOOK = Look(GREY, "o", weight=0.55, opacity=0.7)
_RING = Look(INK, "o", weight=1.9, is_hollow=True)
_UNNAMED = Look(FAINT, dashes="-", weight=0.6)
_VERDICT_LOOKS = {Verdict.HIT: Look(BLUE, "o"), Verdict.MISS: Look(VERMILION, "s")}


def _mean_and_interval(values: Array) -> tuple[Array, Array]:
    """Of each row, which holds a value for each seed. No seed is dropped: one that is NaN leaves no mean."""
    seeds = values.shape[1]
    spread = np.nan
    if seeds > 1:
        spread = values.std(axis=1, ddof=1) * uncertainty.t_quantile(0.95, seeds - 1) / math.sqrt(seeds)
    means = values.mean(axis=1)
    return means, np.column_stack([means - spread, means + spread])


def _by_seed(subject: Subject, column: str, stratum: Stratum, cells: Sequence[str]) -> Array:
    """A row for each cell, and a column for each seed."""
    fits, table = (Fit(seed, stratum, cell) for cell in cells for seed in subject.lock.seeds), subject.study.table
    values = [table.value(fit, column) if fit in table.rows else None for fit in fits]
    return np.array(values, float).reshape(len(cells), len(subject.lock.seeds))


def _cells_of(subject: Subject, fits: Sequence[Fit]) -> dict[Stratum, list[str]]:
    first = (fit for fit in fits if fit.seed == subject.lock.seeds[0])
    return {stratum: [fit.cell for fit in each] for stratum, each in grouped(first, lambda fit: fit.stratum).items()}


def _best_first(subject: Subject, column: str, stratum: Stratum, cells: Sequence[str]) -> list[str]:
    means = _by_seed(subject, column, stratum, cells).mean(axis=1)
    return [cells[index] for index in np.argsort(-subject.better * means, kind="stable")]


def _leaders(subject: Subject, stratum: Stratum, cells: Sequence[str]) -> list[str]:
    """The best cell of each method, then the second best of each, and so on."""
    ranked = subject.by_method(_best_first(subject, subject.lock.columns.metric, stratum, cells))
    return [cell for rank in zip_longest(*ranked) for cell in rank if cell]


def _looks(cells: Sequence[str], anchor: Sequence[str]) -> dict[str, Look]:
    others = (cell for cell in cells if cell not in anchor)
    looks = {cell: nth_look(index, "-") for index, cell in enumerate(others)}
    return looks | dict.fromkeys(anchor, Look(INK, "o", "--"))


def _side_by_side(items: list[tuple[Stratum, Item]]) -> list[Item]:
    """The first of each stratum, then the second of each, and so on."""
    return [pair[1] for row in zip_longest(*grouped(items, lambda pair: pair[0]).values()) for pair in row if pair]


def _title(*parts: str) -> str:
    return ": ".join(filter(None, parts))


class Family(NamedTuple):
    """Judged cells that belong in one panel."""

    stratum: Stratum
    anchor: list[str]  # the one that they share, if they do
    cells: list[str]


def _families(subject: Subject) -> list[Family]:
    """Those that share an anchor, with strata side by side; or each stratum's, if there are too many anchors."""
    plan, seed = subject.study.plan, subject.lock.seeds[0]
    paired = {*plan.anchors, *plan.anchors.values()}
    fits = [fit for fit in plan.judged if fit.seed == seed and (fit in plan.anchors or fit not in paired)]
    kin = grouped(fits, lambda fit: fit in plan.anchors and subject.lock.cells[fit.cell].anchor)
    if len(kin) > MOST_FAMILIES:
        return [Family(stratum, [], cells) for stratum, cells in _cells_of(subject, plan.judged).items()]
    return [
        Family(stratum, [anchor.cell] if (anchor := plan.anchors.get(Fit(seed, stratum, cells[0]))) else [], cells)
        for members in kin.values()
        for stratum, cells in _cells_of(subject, members).items()
    ]


def _anchors(subject: Subject) -> set[tuple[Stratum, str]]:
    return {(anchor.stratum, anchor.cell) for anchor in subject.study.plan.anchors.values()}


# A row for each cell or claim


def cells(subject: Subject) -> Chart:
    plan, lock = subject.study.plan, subject.lock
    column, fits = ("delta", list(plan.anchors)) if plan.anchors else (lock.columns.metric, plan.judged)
    on, axis = _cells_of(subject, fits), subject.axis(quoted(column))
    what = "Δ from its anchor" if plan.anchors else column
    if len(present := {fit.cell for fit in fits}) > MOST_ROWS:
        return _ranked(subject, column, on, what)
    rows = [cell for cell in lock.cell_ids if cell in present]
    apart = len(lock.seeds) <= FEW_SEEDS and not (lock.tune and len(lock.seeds) > 1)
    spans = uncertainty.intervals(subject.study.record) if apart and plan.anchors else {}
    panels = []
    for stratum in filter(on.__contains__, lock.strata):
        named = on[stratum] if lock.tune else rows  # tuning chooses for each stratum
        shared, names = subject.names(named)
        labels = [f"{cell} {names[cell]}" if names[cell] != cell else cell for cell in named]
        drawn = _rows(subject, column, stratum, named, labels, set(named) - set(on[stratum]), spans if apart else None)
        panels.append(Panel(_title(*stratum, shared), Axis(), axis, *drawn))
    caption = f"Each {'chosen ' * bool(lock.tune)}cell's {what}"
    caption += "." if apart else f" on {len(lock.seeds)} seeds, with its mean and 95% t interval."
    return Chart(caption + " Bars are 95% batch-means intervals over the evaluation data." * bool(spans), panels)


def _rows(
    subject: Subject,
    column: str,
    stratum: Stratum,
    named: Sequence[str],
    labels: list[str],
    absent: Container[str] = (),
    spans: dict[Fit, tuple[float, float]] | None = None,
) -> tuple[list[Series], list[str], list[Threshold]]:
    """With `spans`, each seed has its own colour and interval. Without, the seeds have a mean."""
    seeds, values = subject.lock.seeds, _by_seed(subject, column, stratum, named)
    is_present = np.array([[cell not in absent] for cell in named])
    places = np.arange(len(named))[:, None] + 0.6 * ((np.arange(len(seeds)) + 0.5) / len(seeds) - 0.5)
    known, void = ~np.isnan(values) & is_present, np.isnan(values) & is_present
    if spans is None:
        means, intervals = _mean_and_interval(values)
        (rows,), (void_rows,) = np.nonzero(~np.isnan(means) & is_present[:, 0]), np.nonzero(void.any(axis=1))
        series = [Series(_SEED, _SEED_LOOK, places[known], values[known])] * (len(seeds) > 1)
        series += [Series(_MEAN * (len(seeds) > 1), Look(BLUE, "D"), rows, means[rows], intervals[rows])]
        series[0].void = void_rows
    else:
        series = []
        for index, seed in enumerate(seeds):
            (rows,), label = np.nonzero(known[:, index]), f"seed {seed}" * (len(seeds) > 1)
            bars = [spans.get(Fit(seed, stratum, named[row]), (math.nan, math.nan)) for row in rows.tolist()]
            look = nth_look(index)._replace(weight=1 if len(seeds) == 1 else 0.8)
            series += [
                Series(label, look, places[rows, index], values[rows, index], bars, places[void[:, index], index])
            ]
    fits = {Fit(seed, stratum, cell): row for row, cell in enumerate(named) if cell not in absent for seed in seeds}
    return series, labels, subject.thresholds(quoted(column), fits)


def _ranked(subject: Subject, column: str, on: dict[Stratum, list[str]], what: str) -> Chart:
    ranks, axis, panels = Axis("cells, best first", spacing="linear"), subject.axis(quoted(column)), []
    for stratum, unordered in on.items():
        ordered = _best_first(subject, column, stratum, unordered)
        means, places = _by_seed(subject, column, stratum, ordered).mean(axis=1), np.arange(len(ordered)) + 1
        void = np.isnan(means)
        series = Series("", Look(BLUE, "o", weight=0.5), places[~void], means[~void], void=places[void])
        fits = {Fit(subject.lock.seeds[0], stratum, cell): rank for rank, cell in enumerate(ordered, 1)}
        panels.append(Panel(_title(*stratum), ranks, axis, [series], (), subject.thresholds(quoted(column), fits)))
    return Chart(f"Each cell's {what}{_over(subject.lock.seeds)}, in order from the best.", panels)


def _over(seeds: Sequence[int], kind: str = "") -> str:
    return f", as the mean of {len(seeds)} {kind}seeds" if len(seeds) > 1 else ""


def comparison(subject: Subject) -> Chart | None:
    lock, anchors = subject.lock, _anchors(subject)
    column = lock.columns.test_metric or lock.columns.metric
    is_large = len({fit.cell for fit in subject.study.plan.judged}) > MOST_ROWS
    repeats_cells = not anchors and column == lock.columns.metric
    if not is_large and (repeats_cells or (len(lock.seeds) < 3 and not lock.tune)):
        return None
    panels = []
    for stratum, anchor, among in _families(subject):
        best = subject.by_method(_leaders(subject, stratum, among)[:BEST_ROWS]) if is_large else [among]
        named = [*anchor, *(cell for method in best for cell in method)]
        (shared, names), axis = subject.names(named), subject.axis(quoted(column))
        labels = [names[cell] + " (anchor)" * ((stratum, cell) in anchors) for cell in named]
        panels.append(Panel(_title(*stratum, shared), Axis(), axis, *_rows(subject, column, stratum, named, labels)))
    which = "each method at the settings that tuning chose" if lock.tune else "each cell"
    which = f"each method's best cells, chosen by {lock.columns.metric}" if is_large else which
    caption = f"The {subject.axis(quoted(column)).label} of {which}"
    if len(lock.seeds) > 1:
        caption += f": its mean over {len(lock.seeds)} seeds, with a 95% t interval"
        caption += ". Intervals that overlap do not rule out a difference, as Δ is paired by seed" * bool(anchors)
    return Chart(caption + ".", panels)


def estimates(subject: Subject) -> Chart | None:
    claims, study = {name: c.estimate for name, c in subject.lock.claims.items() if c.estimate}, subject.study
    panels, levels = [], dict[str, int]()
    for expression, names in grouped(claims, lambda name: claims[name].of).items():
        labels, series, regions, bounds = [], [], [], dict[float, dict[str, int]]()
        for row, name in enumerate(names):
            ruling, estimate = study.claims[name], claims[name]
            values = np.array(list(per_seed_values(study.table, name).values()), float)
            places, known = row + 0.6 * ((np.arange(values.size) + 0.5) / values.size - 0.5), ~np.isnan(values)
            series.append(Series(_SEED, _SEED_LOOK, places[known], values[known], void=[row] * (not known.all())))
            labels.append(f"{name} {ruling.verdict}")
            if len(read := {fit[1:] for fit in study.plan.selected(name)}) == 1:
                ((stratum, cell),) = read
                labels[-1] += "\n" + _title(*stratum, subject.names([cell])[1][cell])
            if found := ruling.estimate:
                level = wording.percent(found.confidence or estimate.confidence)
                look = nth_look(levels.setdefault(level, len(levels)))._replace(marker="D", weight=1.2)
                series.append(
                    Series(f"mean and {level} interval", look, [row], [found.value], [(found.low, found.high)])
                )
            low, high = estimate.above, estimate.below
            regions += [Region("claimed", -math.inf if low is None else low, math.inf if high is None else high, row)]
            for bound in (end for end in (low, high) if end is not None):
                bounds.setdefault(bound, {})[name] = row
        thresholds = [Threshold(bound, list(rows), list(rows.values())) for bound, rows in sorted(bounds.items())]
        node, fits = syntax.parse(expression), [fit for name in names for fit in study.plan.behind(name)]
        node = node if any(map(study.table.is_void, fits)) else reasoning.without_divergence(node)
        quantity = within_means(syntax.spelled(node))
        inner = subject.axis(quantity)
        is_column = isinstance(syntax.parse(quantity), ast.Name) and syntax.spelled(node).startswith(("mean(", "the("))
        label = inner.label if is_column else reasoning.words(node)
        axis = Axis(label, inner.better, "linear", inner.has_origin)
        panels.append(Panel("", Axis(), axis, series, labels, thresholds, regions))
    caption = (
        "Each estimate: the mean over seeds, with its t interval. It is a hit if the interval lies inside the claimed "
        "region, a miss if it lies wholly outside, and otherwise inconclusive."
    )
    return Chart(caption, panels) if panels else None


def margins(subject: Subject) -> Chart | None:
    claims = dict(list(subject.study.claims.items())[:MOST_ROWS])
    series, regions, labels = [], [], []
    for row, (name, claim) in enumerate(claims.items()):
        thin = subject.lock.claims[name].thin
        regions.append(Region("thin", -thin, thin, row))
        labels.append(f"{name} {claim.verdict} " + ("" if claim.margin is None else wording.signed(claim.margin)))
        seeds = [seed.margin for seed in (claim.per_seed or {}).values() if seed.margin is not None]
        series.append(Series(_SEED, _SEED_LOOK, [row] * len(seeds), seeds))
        if claim.margin is not None:
            look = _VERDICT_LOOKS.get(claim.verdict, Look(GREY, "D"))
            series.append(Series("", look, [row], [claim.margin], [(0, claim.margin)]))
    if all(claim.margin is None for claim in claims.values()):
        return None
    widest = max(region.high for region in regions)
    axis = Axis("margin, in each claim's own units", has_origin=True, marks=[-widest, widest])
    caption = "How far the deciding value would have to move to change each verdict. Within the shading, that is thin."
    remarks = [f"Only the first {MOST_ROWS} claims are drawn."] * (len(subject.lock.claims) > MOST_ROWS)
    return Chart(caption, [Panel("", Axis(), axis, series, labels, regions=regions)], remarks=remarks)


# The metric against settings


def tuning(subject: Subject) -> Chart | None:
    if not (tune := subject.lock.tune):
        return None
    tried = {(choice.stratum, choice.cell): choice.means for choice in subject.study.verdicts.choices}
    found, metric = [], quoted(subject.lock.columns.metric)
    for stratum, anchor, among in _families(subject):
        for part in _split(subject, among, tune.over):
            means = {best: tried[stratum, best] for best in (*part, *anchor) if (stratum, best) in tried}
            tuned, looks = {best: subject.varying(list(means[best])) for best in means}, _looks(part, anchor)
            (shared, names), values = subject.names(list(looks), tune.over), subject.axis(metric, is_trimmed=True)
            ranked = (sorted(m for m in each.values() if m is not None)[:: -subject.better] for each in means.values())
            values.holds = [mean for each in ranked for mean in each[: len(each) // 3 + 1]]
            for setting in tune.over:
                if drawn := [best for best in means if setting in tuned[best]]:
                    places, axis = _places(subject, setting, [cell for best in drawn for cell in means[best]])
                    series = [s for c in drawn for s in _profile(subject, places, means[c], names[c], looks[c])]
                    ringed = [best for best in drawn if means[best][best] is not None]
                    series += [Series("chosen", _RING, [places[c] for c in ringed], [means[c][c] for c in ringed])]
                    found.append((stratum, Panel(_title(*stratum, shared), axis, values, series)))
    panels = _side_by_side(found)
    caption = f"Tuning curves: {subject.lock.columns.metric} at each value tried{_over(tune.seeds, 'tuning ')}."
    is_joint = any(not series.label and not series.look.dashes for panel in panels for series in panel.series)
    caption += " A line joins the best that the other tuned settings gave." * is_joint
    return Chart(caption, panels) if panels else None


def sweep(subject: Subject) -> Chart | None:
    """For a grid too large to name each cell."""
    lock, panels = subject.lock, []
    if lock.tune or len(lock.cells) <= MOST_ROWS:
        return None
    for stratum, present in _cells_of(subject, subject.study.plan.judged).items():
        means = dict(zip(present, _by_seed(subject, lock.columns.metric, stratum, present).mean(axis=1), strict=True))
        values = subject.axis(quoted(lock.columns.metric), is_trimmed=True)
        methods = kin if 1 < len(kin := subject.by_method(present)) <= len(COLOURS) else [present]
        for setting in list(dict.fromkeys(name for each in methods for name in subject.varying(each)))[:MOST_FAMILIES]:
            drawn = {index: each for index, each in enumerate(methods) if setting in subject.varying(each)}
            (places, axis), series = _places(subject, setting, [cell for each in drawn.values() for cell in each]), []
            for index, each in drawn.items():
                label = subject.setting(each[0], str(subject.method)) if methods[1:] else ""
                series += _profile(subject, places, {cell: means[cell] for cell in each}, label, nth_look(index, "-"))
            panels.append(Panel(_title(*stratum), axis, values, series))
    caption = f"Each cell's {lock.columns.metric}{_over(lock.seeds)}, against each setting that varies."
    return Chart(caption + " A line joins the best at each value.", panels) if panels else None


def _places(subject: Subject, setting: str, among: Sequence[str]) -> tuple[dict[str, float], Axis]:
    """Where each cell stands on a setting's axis, which is one of names unless all its values are finite numbers."""
    values, axis = {cell: subject.setting(cell, setting) for cell in among}, subject.axis(quoted(setting))
    levels = in_order(values.values())
    is_quantity = all(is_number(level) and math.isfinite(level) for level in levels)
    if is_quantity and levels[2:] and levels[0] > 0:
        gaps, ratios = np.diff(levels), np.diff(np.log(levels))
        axis.spacing = "log" if ratios.std() / ratios.mean() < gaps.std() / gaps.mean() else "linear"
    if is_quantity and levels[2:] and (levels[0] != 0 or levels[-1] < 8 * len(levels) * levels[1] or levels[20:]):
        return values, axis
    axis.levels, order = names_of(levels), {value_key(level): place for place, level in enumerate(levels)}
    return {cell: order[value_key(value)] for cell, value in values.items()}, axis


def _profile(subject: Subject, places: dict[str, float], means: dict, label: str, look: Look) -> list[Series]:
    """The best value at each place, as a line, and a point for each other cell."""
    values = {cell: math.nan if mean is None else mean for cell, mean in means.items()}
    known = [cell for cell in values if not math.isnan(values[cell])]
    void = sorted({places[cell] for cell in values if math.isnan(values[cell])})
    stacks = grouped(sorted(values, key=places.__getitem__), places.__getitem__)
    best = np.fmax if subject.better > 0 else np.fmin
    points = [places[cell] for cell in known], [values[cell] for cell in known]
    if len(stacks) > 100 or (len(stacks) == len(values) and subject.varying(list(values))[1:]):
        return [
            Series(label, look._replace(weight=0.6, dashes=""), *points, void=void)
        ]  # drawn at random, so no line fits
    tops = [best.reduce([values[cell] for cell in stack]) for stack in stacks.values()]
    line = Series(label, look, list(stacks), tops, void=void)
    return [Series("", look._replace(weight=0.45, opacity=0.35, dashes=""), *points)] * (len(stacks) < len(values)) + [
        line
    ]


def _split(subject: Subject, among: list[str], without: Sequence[str] = ()) -> list[list[str]]:
    """Into sets small enough for each cell to have its own colour, keeping those with a text in common together."""
    if len(among) <= len(COLOURS):
        return [among]
    text = subject.first_text(among, [name for name in subject.varying(among) if name not in without])
    kin = grouped(among, lambda cell: text and subject.setting(cell, text))
    if 1 < len(kin) <= len(among) / 2:
        return [part for each in kin.values() for part in _split(subject, each, without)]
    size = math.ceil(len(among) / math.ceil(len(among) / len(COLOURS)))
    return [among[start : start + size] for start in range(0, len(among), size)]


# Learning curves


def traces(subject: Subject) -> Chart | None:
    lock, anchors, columns = subject.lock, _anchors(subject), subject.trace_columns
    others = [name for name in columns if name not in ("epoch", "step", "seconds")]
    if not (column := lock.columns.metric if lock.columns.metric in columns else next(iter(others), None)):
        return None
    x, families = "step" if "step" in columns else "epoch", _families(subject)
    parts = [family._replace(cells=part) for family in families for part in _split(subject, family.cells)]
    if is_crowded := len(parts) > MOST_PANELS:
        parts = [family._replace(cells=_leaders(subject, family.stratum, family.cells)) for family in families]
    panels = []
    for stratum, anchor, among in _side_by_side([(part.stratum, part) for part in parts]):
        (shared, names), rest = subject.names(among), among[len(COLOURS) :]
        looks = dict.fromkeys(rest[:: math.ceil(len(rest) / MOST_UNNAMED) or 1], ("other cells", _UNNAMED))
        names |= {cell: subject.names([cell, *among])[1][cell] + " (anchor)" for cell in anchor}
        looks |= {cell: (names[cell], look) for cell, look in _looks(among[: len(COLOURS)], anchor).items()}
        series = [each for cell, how in looks.items() for each in _curves(subject, stratum, cell, x, column, *how)]
        if whole := [each for each in series if each.label and len(each.values)]:
            axis = subject.axis(quoted(column), is_trimmed=True)
            axis.holds = _worth_seeing(whole, axis.better or -1)
            panels.append(Panel(_title(*stratum, shared), subject.axis(quoted(x), spacing="linear"), axis, series))
    caption, seeds = "Learning curves" + ", each beside its anchor's" * bool(anchors) + ".", len(lock.seeds)
    if seeds > 1:
        each_seed = "the others" if seeds <= MOST_UNNAMED else f"the first {MOST_UNNAMED} seeds"
        band = "their range" if seeds <= FEW_SEEDS else "its 95% t interval"
        caption += f" A line is the mean of {seeds} seeds, and its band is {band}."
        caption += f" Once a seed has stopped, thin lines show {each_seed}." * any(
            not each.label for panel in panels for each in panel.series
        )
    caption += (
        f" Each method's best cells are named, and up to {MOST_UNNAMED} others in each panel are grey." * is_crowded
    )
    return Chart(caption, panels) if panels else None


def _worth_seeing(curves: list[Series], better: int) -> Array:
    """The best curve and the anchor's, but for their start; and the second half of any other that comes near."""
    leader = max(curves, key=lambda curve: better * curve.values[-1])
    guides = [leader, *(curve for curve in curves if curve.look.colour == INK and not len(curve.void))]
    held = np.concatenate([curve.values[len(curve.values) // 10 :] for curve in guides])
    late = np.concatenate([curve.values[len(curve.values) // 2 :] for curve in curves])
    reach = 3 * np.ptp(np.concatenate([curve.values for curve in guides]))
    return np.append(held, late[np.abs(late - leader.values[-1]) <= reach])


def _curves(subject: Subject, stratum: Stratum, cell: str, x: str, y: str, label: str, look: Look) -> list[Series]:
    """A mean at the steps that every seed has, and each seed's own curve from there on."""
    fits = [Fit(seed, stratum, cell) for seed in subject.lock.seeds]
    curves = [dict(subject.curve(fit, x, y)) for fit in fits]
    void = [max(c, default=0) for fit, c in zip(fits, curves, strict=True) if subject.study.table.is_void(fit)]
    common = thinned(sorted(set(curves[0]).intersection(*curves[1:])))
    values = np.array([[curve[step] for curve in curves] for step in common]).reshape(len(common), len(fits))
    means, intervals = _mean_and_interval(values)
    band = np.column_stack([values.min(axis=1), values.max(axis=1)]) if len(fits) <= FEW_SEEDS else intervals
    if look is _UNNAMED:
        return [Series(label, look, common, means)]
    look = look if len(common) == 1 else look._replace(marker="")
    series = [Series(label, look, common, means, band if len(fits) > 1 else (), void)]
    ends = [[(step, value) for step, value in curve.items() if not common or step >= common[-1]] for curve in curves]
    if points := [point for end in ends[:MOST_UNNAMED] if end[1:] for point in [*thinned(end), (math.nan, math.nan)]]:
        series.append(
            Series("" if common else label, look._replace(weight=0.5, opacity=0.6, marker=""), *np.transpose(points))
        )
    return series


USUAL: dict[str, Callable[[Subject], Chart | None]] = {
    figure.__name__: figure for figure in (estimates, comparison, cells, tuning, sweep, traces, margins)
}

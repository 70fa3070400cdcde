"""Expanding `cells` into single cells, each with every setting written out and checked, and grouping them to tune."""

import itertools
import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from switchback.expressions import checking
from switchback.expressions.evaluation import Row, Scope
from switchback.expressions.syntax import ExpressionError
from switchback.expressions.values import as_truth
from switchback.judge.table import design_row, vocabulary_of
from switchback.model.document import Document, Location
from switchback.model.errors import suggest
from switchback.model.experiment import RESERVED, CellError, Experiment
from switchback.model.lock import Lock, Tuning
from switchback.model.outcome import Stratum
from switchback.model.values import Settings, describe, settings_key, value_text

MAX_FITS = 200_000


@dataclass(frozen=True)
class Design:
    """The rules that a cell's settings must meet, and the columns that follow from them."""

    experiment: Experiment
    derived: dict[str, str]
    is_loose: bool = False  # whether 1.0 is 1

    def row(self, settings: Settings) -> Row:
        for rule in self.experiment.requires(settings):
            if not as_truth(Scope([]).evaluate(rule, design_row(settings))).value:
                raise CellError(None, f"{describe(settings)} breaks the optimizer's rule {rule}")
        try:
            return design_row(settings, self.experiment.derived(settings), self.derived)
        except ArithmeticError as error:
            raise CellError(None, f"{describe(settings)}: {error}") from None


class Listed(NamedTuple):
    settings: Settings
    row: Row
    strata: list[Stratum]


def expand(grids: list[dict[str, Any]], design: Design, seeds: int, document: Document) -> dict[str, Listed]:
    """c1, c2, … Raises if no cell is sound."""
    experiment, cells, origins = design.experiment, list[Listed](), dict[Hashable, int]()
    axes = [_axes(grid, experiment, ("cells", index), document) for index, grid in enumerate(grids)]
    strata = [_strata(grid, experiment, ("cells", index), document) for index, grid in enumerate(grids)]
    fits = seeds * sum(len(within) * math.prod(map(len, each)) for each, within in zip(axes, strata, strict=True))
    if fits > MAX_FITS:
        document.report(("cells",), f"{fits:,} fits are more than the limit of {MAX_FITS:,}")
        document.raise_problems()
    plain = Design(experiment, {})
    for index, grid_axes in enumerate(axes):
        for parts in itertools.product(*grid_axes) if grid_axes else []:
            try:
                settings = experiment.complete({name: value for part in parts for name, value in part.items()})
                if (key := settings_key(settings)) in origins:
                    raise CellError(None, f"duplicate cell {describe(settings)} (first in cells[{origins[key] + 1}])")
                cells.append(Listed(settings, plain.row(settings), strata[index]))
                origins[key] = index
            except CellError as error:
                name, cause = error.args
                document.report(("cells", index, name) if name else ("cells", index), cause)
    if not cells:
        if not document.problems:
            document.report(("cells",), "lists no cell")
        document.raise_problems()
    cells = _with_derived(cells, design, document) if design.derived else cells
    return {f"c{number}": cell for number, cell in enumerate(cells, 1)}


def _axes(grid: dict[str, Any], experiment: Experiment, at: Location, document: Document) -> list[list[Settings]]:
    """What varies independently. Sorted by name, so that the order of keys cannot renumber cells."""
    paired, problems = grid.get("paired") or {}, len(document.problems)
    names = sorted(grid.keys() - {"paired", *experiment.strata()}, key=lambda name: (name != "optimizer", name))
    if not (names or paired or problems):
        document.report(at, "has no settings")
    for name in RESERVED & {*names, *paired}:
        hint = "list seeds under `seeds`" if name == "seed" else "choose another"
        document.report((*at, name), f"this name is reserved; {hint}")
    if len({len(values) for values in paired.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(values)}" for name, values in paired.items())
        document.report((*at, "paired"), f"paired lists must have one length: {lengths}")
    for name in paired.keys() & grid.keys():
        document.report((*at, "paired", name), "is also given outside `paired`")
    if len(document.problems) > problems:
        return []
    together = [dict(zip(paired, values, strict=True)) for values in zip(*paired.values(), strict=True)]
    return [together] * bool(paired) + [[{name: value} for value in grid[name]] for name in names]


def _strata(grid: dict[str, Any], experiment: Experiment, at: Location, document: Document) -> list[Stratum]:
    kept = []
    for column, names in experiment.strata().items():
        given = [value_text(name) for name in grid.get(column) or names]
        for name in sorted(set(given) - set(names)):
            document.report((*at, column), f"the study has no '{name}'{suggest(name, names)}")
        kept.append([name for name in names if name in given])
    return list(itertools.product(*kept))


def _with_derived(cells: list[Listed], design: Design, document: Document) -> list[Listed]:
    vocabulary, problems = vocabulary_of([cell.row for cell in cells]), len(document.problems)
    for name, text in design.derived.items():
        try:
            checking.check(text, vocabulary, "any", per_cell=True)
        except ExpressionError as error:
            document.report(("derived", name), "; ".join(error.args))
    if len(document.problems) == problems:
        try:
            return [cell._replace(row=design.row(cell.settings)) for cell in cells]
        except CellError as error:
            document.report(("derived",), error.args[1])
    document.raise_problems()
    return cells


def without(settings: Settings, names: Iterable[str]) -> Settings:
    return {name: value for name, value in settings.items() if name not in names}


def tuning(over: list[str], seeds: list[int], listed: dict[str, Listed], document: Document) -> Tuning | None:
    settings, problems = {name for cell in listed.values() for name in cell.settings}, len(document.problems)
    for name in sorted(set(over) - settings):
        document.report(("tune", "over"), f"no cell has the setting '{name}'{suggest(name, settings)}")
    groups: dict[Hashable, list[str]] = {}
    for name, cell in listed.items():
        groups.setdefault(settings_key(without(cell.settings, over)), []).append(name)
    if len(groups) == len(listed) and not document.problems:
        cause = "no two cells differ only in this, so there is nothing to choose; name every setting to be tuned"
        document.report(("tune", "over"), cause)
    if len(document.problems) > problems:
        return None
    named = {f"g{number}": cells for number, cells in enumerate(groups.values(), 1)}
    return Tuning(over=sorted(set(over)), seeds=sorted(seeds), groups=named)


def rivals_of(lock: Lock) -> list[tuple[Stratum, list[str]]]:
    """The cells among which tuning chooses, for each group on each stratum that it has."""
    return [
        (stratum, rivals)
        for group in (lock.tune.groups.values() if lock.tune else ())
        for stratum in lock.strata
        if (rivals := [cell for cell in group if stratum in lock.cells[cell].strata])
    ]

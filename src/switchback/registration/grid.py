"""Expanding `cells` into single cells, each with every setting written out and checked."""

import itertools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from switchback.storage.yaml_files import Document, Location
from switchback.model.errors import suggest
from switchback.expressions.evaluation import Row, Scope
from switchback.judge.table import design_row
from switchback.expressions.values import as_truth
from switchback.model.lock import Declaration, Setting, Settings, describe, settings_key
from switchback.experiments.readout.declarations import RESERVED
from switchback.model.values import whole_if_possible
from switchback.experiments.readout.settings import STOPPING

MAX_FITS = 200_000
_TYPE_WORDS = {"float": "a number", "int": "a whole number", "bool": "true or false", "str": "text (put it in quotes)"}
_TYPES = {"float": (int, float), "int": (int,), "bool": (bool,), "str": (str,)}
_STOPPING = [Setting(name=name, type="int", required=False) for name in STOPPING]


class CellError(ValueError):
    """Its arguments are the setting at fault (or None) and the cause."""


@dataclass(frozen=True)
class Design:
    """The rules that a cell's settings must meet. A user's experiment declares no optimizers."""

    optimizers: dict[str, Declaration] | None
    derived: dict[str, str]

    def declaration(self, settings: Settings) -> Declaration | None:
        if self.optimizers is None:
            return None
        name = settings.get("optimizer")
        if name not in self.optimizers:
            cause = f"no optimizer '{name}'" if name else "every cell needs one"
            raise CellError("optimizer", cause + suggest(str(name or ""), self.optimizers))
        return self.optimizers[str(name)]

    def accepted(self, settings: Settings) -> list[Setting] | None:
        declaration = self.declaration(settings)
        return [*declaration.settings, *_STOPPING] if declaration else None

    def complete(self, given: Settings) -> Settings:
        accepted = self.accepted(given)
        if accepted is None:
            for name in given.keys() & RESERVED:
                raise CellError(name, "this name is reserved; choose another")
            return dict(sorted(given.items()))
        names, optimizer = [setting.name for setting in accepted], given["optimizer"]
        for name in sorted(given.keys() - {"optimizer", *names}):
            raise CellError(name, f"{optimizer} has no such setting{suggest(name, names)}")
        settings: Settings = {"optimizer": optimizer}
        for setting in accepted:
            value = setting.default if given.get(setting.name) is None else given[setting.name]
            value = whole_if_possible(value) if isinstance(value, float) else value
            if value is None and setting.required:
                raise CellError(None, f"{optimizer} needs `{setting.name}`")
            if value is not None and type(value) not in _TYPES[setting.type]:
                raise CellError(setting.name, f"'{value}' is not {_TYPE_WORDS[setting.type]}")
            if setting.name in STOPPING and isinstance(value, int) and value < 1:
                raise CellError(setting.name, "must be at least 1")
            if value is not None:
                settings[setting.name] = value
        return settings

    def row(self, settings: Settings) -> Row:
        declaration = self.declaration(settings)
        plain = design_row(settings)
        for rule in declaration.requires if declaration else []:
            if not as_truth(Scope([]).evaluate(rule, plain)).value:
                raise CellError(None, f"{describe(settings)} breaks the optimizer's rule {rule}")
        try:
            return design_row(settings, declaration.derived if declaration else {}, self.derived)
        except ArithmeticError as error:
            raise CellError(None, f"{describe(settings)}: {error}") from None


class Listed(NamedTuple):
    settings: Settings
    row: Row
    features: list[str] | None


def expand(grids: list[dict[str, Any]], design: Design, fits_per_cell: int, document: Document) -> list[Listed]:
    axes = [_axes(grid, ("cells", index), document) for index, grid in enumerate(grids)]
    fits = fits_per_cell * sum(math.prod(map(len, grid_axes)) for grid_axes in axes)
    if fits > MAX_FITS:
        document.report(("cells",), f"{fits:,} fits are more than the limit of {MAX_FITS:,}")
        document.raise_problems()
    cells = []
    origins: dict[Any, int] = {}
    for index, grid_axes in enumerate(axes):
        for parts in itertools.product(*grid_axes) if grid_axes else []:
            try:
                settings = design.complete({name: value for part in parts for name, value in part.items()})
                row = design.row(settings)
                if (key := settings_key(settings)) in origins:
                    raise CellError(None, f"duplicate cell {describe(settings)} (first in cells[{origins[key] + 1}])")
            except CellError as error:
                name, cause = error.args
                document.report(("cells", index, name) if name else ("cells", index), cause)
                continue
            origins[key] = index
            cells.append(Listed(settings, row, grids[index].get("features")))
    return cells


def _axes(grid: dict[str, Any], at: Location, document: Document) -> list[list[Settings]]:
    """What varies independently. Sorted by name, so that the order of keys cannot renumber cells."""
    paired = grid.get("paired") or {}
    names = sorted(grid.keys() - {"paired", "features"}, key=lambda name: (name != "optimizer", name))
    axes: list[list[Settings]] = [[{name: value} for value in grid[name]] for name in names]
    if len({len(values) for values in paired.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(values)}" for name, values in paired.items())
        document.report((*at, "paired"), f"paired lists must have one length: {lengths}")
        return []
    for name in paired.keys() & grid.keys():
        document.report((*at, "paired", name), "is also given outside `paired`")
        return []
    if paired:
        axes.insert(0, [dict(zip(paired, values, strict=True)) for values in zip(*paired.values(), strict=True)])
    return axes

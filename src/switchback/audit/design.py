"""The design again, from raw settings: the grid, derived quantities, anchors, tuning's choice and each Δ."""

import itertools
import json
import math
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any

from switchback.audit.arithmetic import Real, identity, real
from switchback.audit.evidence import Evidence, Notes
from switchback.audit.language import evaluate
from switchback.model.experiment import Goal
from switchback.model.outcome import Fit, Stratum
from switchback.model.values import describe, value_text


def _only(values: Mapping[str, Any], names: Iterable[str]) -> Hashable:
    return identity([values.get(name) for name in names])


class Design:
    """What the lock and the tuning stage's scores say that the record must hold."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.lock = evidence, evidence.lock
        self.groups = self.lock.tune.groups if self.lock.tune else {}
        self._indices: dict[tuple[str, ...], dict[Hashable, list[str]]] = {}

    @cached_property
    def cells(self) -> dict[str, dict[str, Any]]:
        """Each cell's settings and derived quantities."""
        cells = {}
        for name in self.lock.cell_ids:
            values = cells[name] = dict(self.lock.cells[name].settings)
            for formulas in (self.lock.experiment.derived(values), self.lock.derived):
                values |= {column: evaluate(text, values) for column, text in formulas.items()}
        return cells

    @cached_property
    def means(self) -> dict[tuple[Stratum, str], dict[str, Real | None]]:
        """Stratum and group → each cell's mean metric on the tuning seeds, or None if a fit is void."""
        found: dict[tuple[Stratum, str], dict[str, Real | None]] = {}
        seeds, metric = self.lock.tune.seeds if self.lock.tune else [], self.lock.columns.metric
        for group, cells in self.groups.items():
            for cell in cells:
                for stratum in self.lock.cells[cell].strata:
                    scores = [self.evidence.result(Fit(seed, stratum, cell), metric) for seed in seeds]
                    mean = sum(map(real, scores)) / len(scores) if all(scores) else None
                    found.setdefault((stratum, group), {})[cell] = mean
        return found

    @cached_property
    def chosen(self) -> dict[tuple[Stratum, str], str]:
        sign, chosen = 1 if self.lock.columns.goal == Goal.MIN else -1, {}
        for place, means in self.means.items():
            costs = [math.inf if mean is None else sign * mean for mean in means.values()]
            chosen[place] = list(means)[costs.index(min(costs))]
        return chosen

    @cached_property
    def winners(self) -> set[tuple[Stratum, str]]:
        """Stratum and cell: those that tuning chose or, without it, all that are listed."""
        if self.groups:
            return {(stratum, cell) for (stratum, _), cell in self.chosen.items()}
        return {(stratum, name) for name, cell in self.lock.cells.items() if cell.listed for stratum in cell.strata}

    @cached_property
    def anchors(self) -> dict[Fit, Fit]:
        pairs = {}
        for stratum, cell in self.winners:
            named = self.lock.cells[cell].anchor
            if (anchor := self.chosen[stratum, named] if named in self.groups else named) and anchor != cell:
                pairs |= {Fit(seed, stratum, cell): Fit(seed, stratum, anchor) for seed in self.lock.seeds}
        return pairs

    @cached_property
    def judged(self) -> list[Fit]:
        needed, fits = set(self.anchors.values()), self.lock.fits_on(self.lock.seeds)
        return [fit for fit in fits if not self.groups or fit[1:] in self.winners or fit in needed]

    def difference(self, fit: Fit, metric: str) -> Real | None:
        ours, theirs = (self.evidence.result(each, metric) for each in (fit, self.anchors.get(fit)))
        difference = real(ours) - real(theirs) if ours and theirs else math.nan
        return difference if difference == difference else None  # ∞ − ∞ is no number either

    def check(self, notes: Notes) -> None:
        wanted = dict.fromkeys([*self.lock.tuning_fits, *self.judged])
        for fit in wanted | self.evidence.rows:
            count, due = len(self.evidence.rows.get(fit, [])), int(fit in wanted)
            notes.check("completeness", count == due, f"{fit}: {count} rows in cells.csv; the lock has {due}")
        self._check_grid(notes)
        self._check_anchors(notes)
        for fit in wanted:
            if fit in self.evidence.rows:
                self._check_row(fit, notes)

    def _check_row(self, fit: Fit, notes: Notes) -> None:
        row, columns = self.evidence.row(fit), self.lock.columns
        anchor = self.anchors[fit].cell if fit in self.anchors else ""
        notes.check("anchor", row["anchor"] == anchor, f"{fit}: its anchor is '{row['anchor']}', not '{anchor}'")
        for kind, names in (("setting", columns.settings), ("derived", columns.derived)):
            for name in names:
                value = self.cells[fit.cell].get(name)
                notes.check(kind, _reads_as(row[name], value), f"{fit}: {name} is {row[name]}, not {value}")
        for name, metric in columns.differences.items():
            recorded, due = real(row[name]) if row[name] else None, self.difference(fit, metric)
            agrees = recorded == due or (recorded and due and abs(recorded / due - 1) < 1e-40)
            shown = "none" if due is None else float(due)
            notes.check("delta", agrees, f"{fit}: {name} is {row[name] or 'empty'}; the scores give {shown}")

    def _having(self, values: Mapping[str, Any]) -> list[str]:
        """The cells that have these settings or derived quantities."""
        names = tuple(sorted(values))
        if names not in self._indices:
            index = self._indices[names] = {}
            for cell, own in self.cells.items():
                index.setdefault(_only(own, names), []).append(cell)
        return self._indices[names].get(_only(values, names), [])

    def _check_grid(self, notes: Notes) -> None:
        cells, axes, total = self.lock.cells, self.lock.columns.strata, 0
        for entry in self.lock.grid:
            paired = entry.get("paired") or {}
            free = {name: values for name, values in entry.items() if name not in ("paired", *axes)}
            strata = {
                stratum
                for stratum in self.lock.strata
                if all(name in (entry.get(axis) or [name]) for axis, name in zip(axes, stratum, strict=True))
            }
            for together, *apart in itertools.product(list(zip(*paired.values(), strict=True)) or [()], *free.values()):
                total += 1
                point = dict(zip((*paired, *free), (*together, *apart), strict=True))
                matches = self._having({name: value for name, value in point.items() if value is not None})
                present = any(cells[cell].listed and strata.issubset(cells[cell].strata) for cell in matches)
                notes.check("completeness", present, f"the lock lacks the cell {describe(point)}")
        listed = sum(cell.listed for cell in cells.values())
        notes.check("completeness", total == listed, f"the grid has {total} cells; the lock lists {listed}")

    def _check_anchors(self, notes: Notes) -> None:
        group_of = {cell: group for group, cells in self.groups.items() for cell in cells}
        shapes = dict.fromkeys(frozenset(_given(cell.settings)) for cell in self.lock.cells.values())
        for name, cell in self.lock.cells.items():
            allowed = self._possible_anchors(name, shapes) if cell.listed and self.lock.anchor else []
            if self._tuned_freely:
                allowed = list(dict.fromkeys(group_of.get(other, other) for other in allowed))
            allowed = [] if {name, group_of.get(name)} & set(allowed) else allowed
            paired = cell.anchor in allowed if cell.anchor else len(allowed) != 1
            notes.check(
                "anchor", paired, f"{name}: the lock pairs it with {cell.anchor}; the rule gives {allowed or 'none'}"
            )

    @cached_property
    def _tuned_freely(self) -> set[str]:
        """The settings in which an anchor takes its own winner's values."""
        return set(self.lock.tune.over) - set(self.lock.anchor or ()) if self.lock.tune else set()

    def _possible_anchors(self, name: str, shapes: Iterable[frozenset[str]]) -> list[str]:
        """The cells that meet the rule, and agree with this one on all else that they share."""
        cells = self.lock.cells
        wanted = {key: evaluate(text, self.cells[name]) for key, text in (self.lock.anchor or {}).items()}
        if any(value is None for value in wanted.values()):
            return []
        if wanted.keys() & self.lock.columns.derived:
            return [other for other in self._having(wanted)[:3] if cells[other].listed]
        target = {key: value for key, value in _given(cells[name].settings).items() if key not in self._tuned_freely}
        target |= wanted
        accepted = set(self.lock.experiment.accepted(target) or ())
        found = {
            shape: [
                other
                for other in self._having({key: target[key] for key in target.keys() & {*shape, *accepted, *wanted}})
                if _given(cells[other].settings).keys() == shape
            ]
            for shape in shapes
        }
        same = [other for shape in found if shape - self._tuned_freely == target.keys() for other in found[shape]]
        return same or [other for others in found.values() for other in others]


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _reads_as(text: str, value: Any) -> bool:
    if isinstance(value, str):
        return value.replace("\r", " ") in (text, text.removeprefix("'"))
    if isinstance(value, bool) or value is None:
        return text == ("" if value is None else value_text(value))
    return bool(text) and identity(float(text) if isinstance(value, float) else json.loads(text)) == identity(value)

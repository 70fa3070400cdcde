"""The design again, from raw settings: the grid, derived quantities, anchors, tuning's choice and each Δ."""

import itertools
import json
import math
from collections.abc import Hashable
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from typing import Any

from switchback.audit.arithmetic import Real, double, identity, real
from switchback.audit.evidence import Evidence, Notes
from switchback.audit.language import evaluate
from switchback.model.experiment import CellError, Goal
from switchback.model.outcome import Fit, Stratum
from switchback.model.values import Settings, describe, loosened, settings_key, value_text

MOST_MATCHES = 16  # two already make an anchor ambiguous, unless they differ only as 1 and 1.0 do


class _Index:
    """Finds cells by some of their values, without a search through all of them."""

    def __init__(self, cells: dict[str, Settings]) -> None:
        self.cells, self._by_names = cells, dict[tuple[str, ...], dict[Hashable, list[str]]]()

    def having(self, values: Settings) -> list[str]:
        if (names := tuple(values)) not in self._by_names:
            found = self._by_names[names] = {}
            for cell, own in self.cells.items():
                found.setdefault(identity([own.get(name) for name in names]), []).append(cell)
        return self._by_names[names].get(identity(list(values.values())), [])


class Design:
    """What the lock and the tuning stage's scores say that the record must hold."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.lock = evidence, evidence.lock
        self.groups = self.lock.tune.groups if self.lock.tune else {}

    @cached_property
    def cells(self) -> dict[str, Settings]:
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
        pairs: dict[Fit, Fit] = {}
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
        _Anchors(self).check(notes)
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
            agrees = recorded == due or (recorded and due and -1e-40 < recorded / due - 1 < 1e-40)
            agrees = agrees or (recorded is None and isinstance(due, Fraction) and math.isinf(double(due)))  # too large
            shown = "none" if due is None else double(due)
            notes.check("delta", agrees, f"{fit}: {name} is {row[name] or 'empty'}; the scores give {shown}")

    def _check_grid(self, notes: Notes) -> None:
        cells, axes, total = self.lock.cells, self.lock.columns.strata, 0
        listed = _Index({name: cell.settings for name, cell in cells.items() if cell.listed})
        for entry in self.lock.grid:
            paired = entry.get("paired") or {}
            free = {name: values for name, values in entry.items() if name not in ("paired", *axes)}
            strata = {
                stratum
                for stratum in self.lock.strata
                if all(
                    name in map(value_text, entry.get(axis) or [name]) for axis, name in zip(axes, stratum, strict=True)
                )
            }
            for together, *apart in itertools.product(list(zip(*paired.values(), strict=True)) or [()], *free.values()):
                total += 1
                point = dict(zip((*paired, *free), (*together, *apart), strict=True))
                matches = listed.having({name: value for name, value in point.items() if value is not None})
                present = any(strata.issubset(cells[cell].strata) for cell in matches)
                notes.check("completeness", present, f"the lock lacks the cell {describe(point)}")
        count = len(listed.cells)
        notes.check("completeness", total == count, f"the grid has {total} cells; the lock lists {count}")


class _Anchors:
    """The anchor rule again. Where it leaves the tuned settings open, it pairs whole groups rather than cells."""

    def __init__(self, design: Design) -> None:
        self.design, self.lock, self.rule = design, design.lock, design.lock.anchor or {}
        self.over = set(self.lock.tune.over if self.lock.tune else ())
        self.open = set() if self.over & self.rule.keys() else self.over
        self.unit = {cell: group for group, cells in design.groups.items() for cell in cells if self.open}
        self.listed = _Index({name: design.cells[name] for name, cell in self.lock.cells.items() if cell.listed})
        shapes: dict[frozenset[str], dict[str, Settings]] = {}
        self.added: dict[Hashable, list[str]] = {}
        for name, cell in self.lock.cells.items():
            if cell.listed:
                fixed = self._fixed(cell.settings)
                shapes.setdefault(frozenset(fixed), {})[self.unit.get(name, name)] = fixed
            else:
                self.added.setdefault(_loose_key(cell.settings), []).append(name)
        self.shapes = {shape: _Index(units) for shape, units in shapes.items()}

    def _fixed(self, settings: Settings) -> Settings:
        return {name: value for name, value in settings.items() if name not in self.open}

    def check(self, notes: Notes) -> None:
        for name, cell in self.lock.cells.items():
            allowed, own = self._allowed(name) if cell.listed and self.rule else [], self.unit.get(name, name)
            paired = own != cell.anchor in allowed if cell.anchor else own in allowed or len(allowed) != 1
            text = f"{name}: the lock pairs it with {cell.anchor}; the rule gives {', '.join(allowed) or 'none'}"
            notes.check("anchor", paired, text)

    def _allowed(self, name: str) -> list[str]:
        """The listed cells or groups that the rule leads to, and any cell that was added to be this one's anchor."""
        experiment, own = self.lock.experiment, self.lock.cells[name].settings
        wanted = {key: evaluate(text, self.design.cells[name]) for key, text in self.rule.items()}
        if any(value is None and self.rule[key] != "null" for key, value in wanted.items()):
            return []
        if wanted.keys() & {*self.lock.derived, *experiment.derived(own | wanted)}:
            matches = self.listed.having(wanted)
            group = self.unit.get(matches[0], "") if matches else ""
            return [group] if matches == self.design.groups.get(group) else matches[:MOST_MATCHES]
        accepted = experiment.accepted(own | wanted)
        whole = {key: value for key, value in own.items() if accepted is None or key in accepted} | wanted
        if self.over & (whole.keys() - wanted.keys()) and not self.open:
            return []  # a baseline is never left untuned unless the rule says so
        target = self._fixed(whole)
        found = self._closest(target, wanted if accepted is None else target)
        if not found and self.open and accepted != experiment.accepted(own):
            # A default of the cell's own method says nothing of the tuned anchor's setting of the same name.
            kept = {key: value for key, value in target.items() if key in wanted or not self._is_default(key, own)}
            found = self._closest(kept, kept)
        with suppress(CellError):
            return found + self.added.get(_loose_key(experiment.complete(loosened(whole))), [])
        return found

    def _is_default(self, key: str, settings: Settings) -> bool:
        with suppress(CellError):
            return self.lock.experiment.complete({k: v for k, v in settings.items() if k != key}) == settings
        return False

    def _closest(self, target: Settings, needed: Settings) -> list[str]:
        """Those with exactly these settings; or else those that have the needed ones, and differ in none."""
        agreeing = {
            other: index.cells[other]
            for shape, index in self.shapes.items()
            for other in index.having({k: v for k, v in target.items() if k in shape or k in needed})[:MOST_MATCHES]
        }
        same = [other for other in agreeing if _loose_key(agreeing[other]) == _loose_key(target)]
        spelled = {other: settings_key({key: own.get(key) for key in self.rule}) for other, own in agreeing.items()}
        taken = {spelled[other] for other in same}  # an exact match with 1.0 does not outrank a looser one with 1
        return same + [other for other in agreeing if spelled[other] not in taken]


def _loose_key(settings: Settings) -> Hashable:
    return settings_key(loosened(settings))


def _reads_as(text: str, value: Any) -> bool:
    if isinstance(value, str):
        return value.replace("\r", " ") in (text, text.removeprefix("'"))
    if isinstance(value, bool) or value is None:
        return text == ("" if value is None else value_text(value))
    return bool(text) and identity(float(text) if isinstance(value, float) else json.loads(text)) == identity(value)

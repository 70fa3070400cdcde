"""The cells table: a plan's fits joined with their outcomes, each row linked to its anchor."""

import decimal
import math
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Integral, Real
from typing import Any

from switchback.expressions import values
from switchback.expressions.arithmetic import INFINITY, ZERO
from switchback.expressions.checking import KINDS, Vocabulary
from switchback.expressions.evaluation import TRACE, Row, Scope, Trace
from switchback.expressions.values import UNDEFINED, UNKNOWN, Value
from switchback.model.errors import SwitchbackError
from switchback.model.lock import Lock
from switchback.model.outcome import Fit, Outcomes, Status
from switchback.model.plan import Plan
from switchback.model.values import Settings

_EVERY_DIGIT = decimal.Context(prec=700)  # of the difference of two doubles


@dataclass(frozen=True)
class Table:
    plan: Plan
    rows: dict[Fit, Row]
    outcomes: Outcomes | None
    references: Mapping[str, "Table"]

    @property
    def lock(self) -> Lock:
        return self.plan.lock

    def value(self, fit: Fit, column: str) -> Any:
        """None if it is unknown, or if the cell lacks it. Settings are as they were typed."""
        if column in (settings := self.lock.cells[fit.cell].settings):
            return settings[column]
        return fit.seed if column == "seed" else values.to_plain(self.rows[fit].get(column))

    def exact(self, fit: Fit, column: str) -> Decimal | None:
        """A Δ with all of its digits."""
        if self.value(fit, column) is None:
            return None
        outcome = self.lock.columns.differences[column]
        own, anchor = (Decimal(repr(self.value(each, outcome))) for each in (fit, self.plan.anchors[fit]))
        return _EVERY_DIGIT.subtract(own, anchor)

    def is_void(self, fit: Fit) -> bool:
        return bool(self.rows[fit]["status"] != Status.OK)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The names that this study's claims may use."""
        columns = self.lock.columns
        designs = {fit[1:]: row for fit, row in self.rows.items()}
        words = vocabulary_of(list(designs.values()), [*columns.ids, *columns.settings, *columns.derived])
        outcomes = dict.fromkeys([*columns.outcomes, *columns.differences], "number") | {"status": "text"}
        words.kinds |= outcomes
        words.outcomes = set(outcomes)
        words.texts["status"] = {"ok", "diverged"}
        words.links = {"anchor": words} | {alias: other.vocabulary for alias, other in self.references.items()}
        return words


def vocabulary_of(rows: list[Row], names: list[str] | None = None) -> Vocabulary:
    """The kinds of the named columns, or of all that the rows have."""
    kinds, texts = {}, {}
    for name in names or sorted({name for row in rows for name in row}):
        present = [row[name] for row in rows if row.get(name) is not None]
        seen = {KINDS[type(value)] for value in present}
        kinds[name] = seen.pop() if len(seen) == 1 else "any"
        texts[name] = {value for value in present if isinstance(value, str)}
    return Vocabulary(kinds, texts=texts)


def design_row(settings: Settings, *stages: Mapping[str, str]) -> Row:
    """A cell's settings and derived quantities. Each stage may use the one before it.

    A derived number is rounded to the nearest double, so that claims see exactly what the record shows.
    """
    row: Row = {name: _lifted(value) for name, value in settings.items()}
    for stage in filter(None, stages):
        scope = Scope([])
        row |= {name: _lifted(values.to_plain(scope.evaluate(text, row))) for name, text in stage.items()}
        if scope.faults:
            raise values.NoValueError(scope.faults[0])
    return row


def _lifted(value: Any) -> Value:
    return values.from_plain(str(value) if isinstance(value, str) else value)  # not a subclass, which has no kind


def plain_row(settings: Settings, row: Row) -> Settings:
    """A design row as plain values, with its settings as they were typed."""
    return {name: settings[name] if name in settings else values.to_plain(value) for name, value in row.items()}


def design_rows(lock: Lock, only: Container[str] | None = None) -> dict[str, Row]:
    lacking = dict.fromkeys([*lock.columns.settings, *lock.columns.derived])
    return {
        name: lacking | design_row(cell.settings, lock.experiment.derived(cell.settings), lock.derived) | {"cell": name}
        for name, cell in lock.cells.items()
        if only is None or name in only
    }


def require(lock: Lock, fits: Iterable[Fit], outcomes: Outcomes) -> None:
    if missing := [str(fit) for fit in fits if fit not in outcomes]:
        raise SwitchbackError(f"{lock.study}: no result for {len(missing)} fit(s): {', '.join(missing[:10])}")


def measurement(lock: Lock, value: Any) -> Value:
    if not isinstance(value, Real):
        return UNKNOWN
    number = int(value) if isinstance(value, Integral) else float(value)
    return UNKNOWN if lock.values == "loose" and abs(number) == math.inf else values.from_plain(number, measured=True)


def build(plan: Plan, outcomes: Outcomes | None, references: Mapping[str, Table] | None = None) -> Table:
    """With outcomes, there must be one for each of the plan's fits. Without, every possible fit has a void row."""
    lock, designs = plan.lock, design_rows(plan.lock)
    if outcomes is not None:
        require(lock, plan.fits, outcomes)
    seeds = {seed: values.from_plain(seed) for seed in (*lock.seeds, *(lock.tune.seeds if lock.tune else ()))}
    # A crash says nothing of the method, so even the status of a failed fit is unknown to claims.
    void = dict.fromkeys(lock.columns.outcomes, UNKNOWN) | dict.fromkeys(
        ["status", *lock.columns.differences], UNDEFINED
    )
    rows: dict[Fit, Row] = {}
    for fit in lock.possible_fits if outcomes is None else plan.fits:
        design = (
            designs[fit.cell] | dict(zip(lock.columns.strata, fit.stratum, strict=True)) | {"seed": seeds[fit.seed]}
        )
        row = rows[fit] = design | void
        if outcomes is not None and (outcome := outcomes[fit]).status != Status.FAILED:
            row["status"] = str(outcome.status)
            if outcome.status == Status.OK:
                row |= {name: measurement(lock, outcome.values.get(name)) for name in lock.columns.outcomes}
                row[TRACE] = Trace(outcome.trace, design)
    differences = lock.columns.differences.items()
    for fit, anchor in plan.anchors.items():
        rows[fit]["@anchor"] = rows[anchor]
        for name, column in differences:
            with suppress(ArithmeticError):  # infinite on both sides
                rows[fit][name] = values.subtract(rows[fit][column], rows[anchor][column])
    for alias, other in (references or {}).items():
        _link_reference(lock, rows, alias, other)
    return Table(plan, rows, outcomes, references or {})


def _link_reference(lock: Lock, rows: dict[Fit, Row], alias: str, other: Table) -> None:
    """A fit's counterpart has its settings and stratum, on the other study's only seed or else the same one."""
    twins, seeds = lock.twins_in(other.lock), other.lock.seeds
    for fit, row in rows.items():
        seed = seeds[0] if len(seeds) == 1 else fit.seed
        row[f"@{alias}"] = other.rows.get(Fit(seed, fit.stratum, twins.get(fit.cell, "")))


def unfitted(lock: Lock, references: Mapping[str, Lock]) -> Table:
    """What is known before any fit, for `check`: a claim that this already decides predicts nothing."""
    table = build(Plan(lock), None, {alias: build(Plan(other), None) for alias, other in references.items()})
    bounded = dict.fromkeys(lock.experiment.never_negative, values.Number(ZERO, INFINITY, measured=True))
    for row in table.rows.values():
        row |= bounded
    return table

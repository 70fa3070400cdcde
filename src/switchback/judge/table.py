"""The cells table: a lock's design joined with measurements, each row linked to its anchor."""

import decimal
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

from switchback.model.errors import SwitchbackError
from switchback.expressions import values
from switchback.expressions.checking import Vocabulary
from switchback.expressions.evaluation import Row, Scope
from switchback.expressions.values import UNDEFINED, UNKNOWN, Value
from switchback.model.lock import FitId, Lock, Settings, settings_key
from switchback.model.values import Scalar

STATUSES = ("ok", "diverged", "failed")
_KINDS = {values.Number: "number", values.Truth: "truth", str: "text"}


@dataclass(frozen=True)
class Measurement:
    status: str
    numbers: Mapping[str, Decimal]


Measurements = Mapping[FitId, Measurement]
Table = dict[FitId, Row]


def design_row(settings: Settings, *stages: Mapping[str, str]) -> Row:
    """A cell's settings and derived quantities. Each stage may use the one before it.

    A derived number is rounded to the nearest double, so that claims see exactly what the record shows.
    """
    return dict.fromkeys(settings) | _design_row(settings_key(settings), *(tuple(stage.items()) for stage in stages))


@cache  # checking, reading a table and judging each ask for every cell
def _design_row(settings: frozenset[tuple[str, Scalar, bool]], *stages: tuple[tuple[str, str], ...]) -> Row:
    row: Row = {name: values.from_plain(value) for name, value, _ in settings}
    for stage in stages:
        scope = Scope([])
        row |= {name: values.from_plain(values.to_plain(scope.evaluate(text, row))) for name, text in stage}
        if scope.faults:
            raise values.NoValueError(scope.faults[0])
    return row


def design_rows(lock: Lock) -> dict[str, Row]:
    optimizers = lock.readout.optimizers if lock.readout else {}
    rows = {}
    for name, cell in lock.cells.items():
        own = optimizers[str(cell.settings["optimizer"])].derived if optimizers else {}
        rows[name] = design_row(cell.settings, own, lock.derived) | {"cell": name}
    return rows


def differences(lock: Lock) -> dict[str, str]:
    """The Δ columns, and the outcome that each is a difference of."""
    columns = lock.columns
    return {"delta": columns.metric} | ({"test_delta": columns.test_metric} if columns.test_metric else {})


def build(
    lock: Lock, measurements: Measurements | None, references: Mapping[str, tuple[Lock, Table]] | None = None
) -> Table:
    """Without measurements, every outcome is unknown. With them, there must be one for each fit."""
    fits, designs = lock.fits, design_rows(lock)
    if measurements is not None and (missing := [str(fit) for fit in fits if fit not in measurements]):
        raise SwitchbackError(f"{lock.study}: no result for {len(missing)} fit(s): {', '.join(missing[:10])}")
    table: Table = {}
    for fit in fits:
        measurement = measurements[fit] if measurements is not None else Measurement("failed", {})
        numbers = measurement.numbers if measurement.status == "ok" else {}
        outcomes: dict[str, Value] = {
            name: values.exact(numbers[name], measured=True) if name in numbers else UNKNOWN
            for name in lock.columns.outcomes
        }
        # A crash says nothing of the method, so even the status of a failed fit is unknown to claims.
        outcomes["status"] = UNDEFINED if measurement.status == "failed" else measurement.status
        table[fit] = designs[fit.cell] | outcomes | {"seed": values.from_plain(fit.seed), "features": fit.features}
    _link_anchors(lock, table)
    for alias, (other_lock, other_table) in (references or {}).items():
        _link_reference(lock, table, alias, other_lock, other_table)
    return table


def _link_anchors(lock: Lock, table: Table) -> None:
    columns = differences(lock).items()
    with decimal.localcontext(values.CONTEXT):
        for fit, row in table.items():
            anchor = lock.cells[fit.cell].anchor
            row["@anchor"] = table[FitId(fit.seed, fit.features, anchor)] if anchor else None
            for name, outcome in columns:
                row[name] = values.subtract(row[outcome], row["@anchor"][outcome]) if anchor else UNDEFINED


def _link_reference(lock: Lock, table: Table, alias: str, other: Lock, other_table: Table) -> None:
    """A fit's counterpart has its settings and feature set, on the other study's only seed or else the same one."""
    counterparts = lock.twins_in(other)
    for fit, row in table.items():
        seed = other.seeds[0] if len(other.seeds) == 1 else fit.seed
        row[f"@{alias}"] = other_table.get(FitId(seed, fit.features, counterparts[fit.cell]))


def vocabulary_of(rows: list[Row], names: list[str] | None = None) -> Vocabulary:
    """The kinds of the named columns, or of all that the rows have."""
    kinds, texts = {}, {}
    for name in names or sorted({name for row in rows for name in row}):
        present = [row[name] for row in rows if row.get(name) is not None]
        seen = {_KINDS[type(value)] for value in present}
        kinds[name] = seen.pop() if len(seen) == 1 else "any"
        texts[name] = {value for value in present if isinstance(value, str)}
    return Vocabulary(kinds, texts=texts)


def vocabulary(lock: Lock, table: Table) -> Vocabulary:
    """The names that this study's claims may use, apart from its references."""
    words = vocabulary_of(list(table.values()), [*lock.id_columns, *lock.columns.settings, *lock.columns.derived])
    outcomes = dict.fromkeys([*lock.columns.outcomes, *differences(lock)], "number") | {"status": "text"}
    words.kinds |= outcomes
    words.outcomes = set(outcomes)
    words.texts["status"] = {"ok", "diverged"}
    words.links["anchor"] = words
    return words

"""A record as rows for claims to read, with a way to make up a definite value for each that is void."""

import ast
import random
from collections.abc import Callable
from fractions import Fraction
from functools import cache, lru_cache, partial

from switchback.audit.arithmetic import BROKEN, OPERATORS, Amount, Value, calculate, double, lift, real
from switchback.audit.design import Design
from switchback.audit.evidence import Evidence
from switchback.audit.language import TRACE, Row, Void
from switchback.model.outcome import Fit
from switchback.model.values import NUMBER

FILLINGS = 40
_FIRST_OFFSETS = (-(10**6), 10**6, 0, 0)


def rows_of(design: Design) -> dict[Fit, Row]:
    """The fits on the study's seeds, each linked to its anchor."""
    evidence, columns, chance = design.evidence, design.lock.columns, random.Random(0)
    sound = [fit for fit in design.judged if evidence.row(fit)["status"] == "ok"]
    on_test = {columns.metric: columns.test_metric, "delta": "test_delta"} if columns.test_metric else {}

    def number(fit: Fit, column: str | None, filling: int) -> Value:
        """Extremes first; then the anchor's value or another fit's; then numbers at every distance from those."""
        near = design.anchors.get(fit) if filling % 2 else chance.choice(sound or [fit])
        centre = real((column and evidence.result(near, column)) or "0")
        offset = _FIRST_OFFSETS[filling] if filling < 4 else chance.gauss() * 10 ** chance.randint(-4, 2)
        return Amount((centre if isinstance(centre, Fraction) else 0) + Fraction(offset), moves=True)

    names = [*columns.settings, *columns.derived]
    cells = {cell: {name: lift(values.get(name)) for name in names} for cell, values in design.cells.items()}
    rows = {}
    for fit in design.judged:
        fixed = cells[fit.cell] | dict(zip(columns.ids, map(lift, fit.ids), strict=True))
        values: dict[str, Value | Void] = {**fixed, TRACE: Void(partial(number, fit, None))}
        status = evidence.row(fit)["status"]  # a crash says nothing of the method, so even its status is void
        values["status"] = _void(lambda _: chance.choice(["ok", "diverged"])) if status == "failed" else status
        for column in columns.outcomes:
            text = evidence.result(fit, column)
            values[column] = Amount(real(text), moves=True) if text else _void(partial(number, fit, column))
        rows[fit] = Row(str(fit), values, design=fixed, trace=partial(_trace, evidence, fit), on_test=on_test)
    for fit, row in rows.items():
        anchor = row.links["anchor"] = rows[design.anchors[fit]] if fit in design.anchors else None
        for column, metric in columns.differences.items():
            row.values[column] = _difference(row.values[metric], anchor.values[metric]) if anchor else BROKEN
        row.delta = double(delta.value) if isinstance(delta := row.values["delta"], Amount) else None
    return rows


def _void(guess: Callable[[int], Value]) -> Void:
    return Void(cache(guess))


def _difference(ours: Value | Void, theirs: Value | Void) -> Value | Void:
    def of(filling: int) -> Value:
        return calculate(OPERATORS[ast.Sub], *(x.guess(filling) if isinstance(x, Void) else x for x in (ours, theirs)))

    return Void(of) if isinstance(ours, Void) or isinstance(theirs, Void) else of(0)


def _trace(evidence: Evidence, fit: Fit) -> list[dict[str, Value]]:
    ids, entries = (
        evidence.lock.columns.ids,
        evidence.traces.get(fit, []) if evidence.row(fit)["status"] == "ok" else [],
    )
    return [{name: _logged(text) for name, text in entry.items() if text and name not in ids} for entry in entries]


@lru_cache(maxsize=100_000)
def _logged(text: str) -> Value:
    if NUMBER.fullmatch(text) or text in ("inf", "-inf"):
        return Amount(real(text), moves=True)
    return {"nan": BROKEN, "true": lift(True), "false": lift(False)}.get(text, text.removeprefix("'"))


def link(rows: dict[Fit, Row], design: Design, alias: str, other: Design) -> None:
    """A fit's counterpart has its settings and stratum, and is on the other study's only seed or else the same."""
    their_rows, seeds = rows_of(other), other.lock.seeds
    twins = design.lock.twins_in(other.lock)
    for fit, row in rows.items():
        row.links[alias] = their_rows.get(
            Fit(fit.seed if seeds[1:] else seeds[0], fit.stratum, twins.get(fit.cell, ""))
        )

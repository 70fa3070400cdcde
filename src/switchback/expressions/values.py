"""What an expression can evaluate to, and arithmetic and logic that carry unknowns along.

A number is an interval of decimals: a point when it is known, the whole line when its fit is void. A truth is
True or False only if it is so everywhere in the intervals. It carries a margin: how far the measured values
could move before it changed, positive when true and negative when false.
"""

import decimal
import math
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import NamedTuple

CONTEXT = decimal.Context(prec=50, Emax=9999, Emin=-9999)
INFINITY = Decimal("Infinity")
ZERO = Decimal(0)


class Number(NamedTuple):
    low: Decimal
    high: Decimal
    measured: bool = False  # depends on an outcome, so that a margin means something
    counted: "tuple[Truth, ...] | None" = None  # for a count: the conditions behind it

    @property
    def known(self) -> bool:
        return self.low == self.high


class Tally(NamedTuple):
    met: int
    unknown: int
    of: int


class Truth(NamedTuple):
    value: bool | None
    margin: Decimal
    tally: Tally | None = None


class Undefined:
    """The result of an impossible operation, or of one that the unknowns might make impossible."""


UNDEFINED = Undefined()
UNKNOWN = Number(-INFINITY, INFINITY, measured=True)
TRUE, FALSE, UNSURE = Truth(True, INFINITY), Truth(False, -INFINITY), Truth(None, ZERO)

Value = Number | Truth | str | Undefined | None  # None: a setting that this cell does not have


class NoValueError(ArithmeticError):
    """An operation that is impossible whatever the unknowns are."""


def exact(value: Decimal, measured: bool = False) -> Number:
    return Number(value, value, measured)


def from_plain(value: bool | float | str | None) -> Value:
    if isinstance(value, bool):
        return TRUE if value else FALSE
    return exact(Decimal(repr(value))) if isinstance(value, int | float) else value


def to_plain(value: Value) -> bool | float | str | None:
    if isinstance(value, Truth):
        return value.value
    if isinstance(value, Number):
        return float(value.low) if value.known and math.isfinite(value.low) else None
    return value if isinstance(value, str) else None


def as_truth(value: Value) -> Truth:
    return value if isinstance(value, Truth) else FALSE if value is None else UNSURE


def tally(truths: Iterable[Truth]) -> Tally:
    values = [truth.value for truth in truths]
    return Tally(values.count(True), values.count(None), len(values))


def pooled_tally(truths: Iterable[Truth]) -> Tally:
    return Tally(*map(sum, zip(*(truth.tally or tally([truth]) for truth in truths), strict=True)))


def negation(truth: Truth) -> Truth:
    return Truth(None if truth.value is None else not truth.value, -truth.margin, truth.tally)


def conjunction(truths: list[Truth]) -> Truth:
    values = {truth.value for truth in truths}
    return Truth(False if False in values else None if None in values else True, min(t.margin for t in truths))


def disjunction(truths: list[Truth]) -> Truth:
    return negation(conjunction([negation(truth) for truth in truths]))


def add(a: Number, b: Number) -> Number:
    return Number(a.low + b.low, a.high + b.high, a.measured or b.measured)


def negative(a: Number) -> Number:
    return Number(-a.high, -a.low, a.measured)


def subtract(a: Number, b: Number) -> Number:
    return add(a, negative(b))


def multiply(a: Number, b: Number) -> Number:
    corners = [x * y if x and y else ZERO for x in a[:2] for y in b[:2]]
    return Number(min(corners), max(corners), a.measured or b.measured)


def divide(a: Number, b: Number) -> Number | Undefined:
    if b.low <= 0 <= b.high:
        return impossible(b.known, "division by zero")
    if b.known:
        low, high = sorted((a.low / b.low, a.high / b.low))
        return Number(low, high, a.measured or b.measured)
    return multiply(a, Number(1 / b.high, 1 / b.low, b.measured))


def remainder(a: Number, b: Number) -> Number | Undefined:
    if not (a.known and b.known):
        return UNDEFINED
    return exact((a.low % b.low + b.low) % b.low, a.measured or b.measured)


def power(a: Number, b: Number) -> Number | Undefined:
    measured = a.measured or b.measured
    if a.known and b.known:
        return exact(a.low**b.low, measured) if a.low or b.low > 0 else impossible(True, "a power of zero")
    if not b.known or b.low <= 0 or b.low % 1:
        return UNDEFINED
    base = a if b.low % 2 else absolute(a)
    return Number(base.low**b.low, base.high**b.low, measured)


def absolute(a: Number) -> Number:
    return Number(max(a.low, -a.high, ZERO), max(a.high, -a.low), a.measured)


def _rising(name: str, function: Callable[[Decimal], Decimal], allows: Callable[[Decimal], bool]) -> Callable:
    def apply(a: Number) -> Number | Undefined:
        if not allows(a.low):
            return impossible(a.known, f"{name} of {a.low}")
        low = function(a.low)
        return Number(low, low if a.known else function(a.high), a.measured)

    return apply


def impossible(certainly: bool, what: str) -> Undefined:
    if certainly:
        raise NoValueError(what)
    return UNDEFINED


FUNCTIONS: dict[str, Callable[[Number], Number | Undefined]] = {
    "abs": absolute,
    "sqrt": _rising("sqrt", Decimal.sqrt, lambda x: x >= 0),
    "log": _rising("log", Decimal.ln, lambda x: x > 0),
    "log10": _rising("log10", Decimal.log10, lambda x: x > 0),
    "exp": _rising("exp", Decimal.exp, lambda x: True),
}


def compare(a: Value, relation: str, b: Value) -> Truth:
    """`relation` is one of <, <=, >, >=, == and !=."""
    if relation == "!=":
        return negation(compare(a, "==", b))
    if a is UNDEFINED or b is UNDEFINED:
        return UNSURE
    if not (isinstance(a, Number) and isinstance(b, Number)):
        if isinstance(a, Truth) and isinstance(b, Truth) and relation == "==":
            return disjunction([conjunction([a, b]), conjunction([negation(a), negation(b)])])
        return TRUE if relation == "==" and isinstance(a, str) and a == b else FALSE
    counted = a.counted or b.counted
    if relation == "==":
        truth = conjunction([_exceeds(a, b, strictly=False), _exceeds(b, a, strictly=False)])
        if truth.value and not counted:
            return TRUE  # an identity has no margin to be thin
    else:
        larger, smaller = (a, b) if relation[0] == ">" else (b, a)
        truth = _exceeds(larger, smaller, strictly=len(relation) == 1)
    return truth._replace(tally=tally(counted)) if counted else truth


def _exceeds(a: Number, b: Number, *, strictly: bool) -> Truth:
    if a.low > b.high or (a.low == b.high and not strictly):
        value, margin = True, a.low - b.high
    elif a.high < b.low or (a.high == b.low and strictly):
        value, margin = False, a.high - b.low
    else:
        return UNSURE
    if not (a.measured or b.measured):
        return TRUE if value else FALSE
    if a.counted and not b.measured:
        margin = _margin_of_count(a.counted, math.floor(b.low) + 1 if strictly else math.ceil(b.low))
    elif b.counted and not a.measured:
        margin = -_margin_of_count(b.counted, math.ceil(a.low) if strictly else math.floor(a.low) + 1)
    return Truth(value, margin)


def _margin_of_count(truths: tuple[Truth, ...], needed: int) -> Decimal:
    """The margin of "at least `needed` hold" is that of the condition which decides it."""
    if not 1 <= needed <= len(truths):
        return INFINITY if needed < 1 else -INFINITY
    return sorted((truth.margin for truth in truths), reverse=True)[needed - 1]

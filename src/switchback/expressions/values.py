"""What an expression can evaluate to, and arithmetic and logic that carry unknowns along.

A number is an interval: a point when it is known, the whole line when its fit is void. A truth is True or False
only if it is so everywhere in the intervals. It carries a margin: how far the measured values could move before it
changed, positive when true and negative when false.
"""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

from switchback.expressions import arithmetic
from switchback.expressions.arithmetic import INFINITY, ONE, ZERO, Real, is_finite, minus, negated, over, plus, raised
from switchback.model.values import loosened, value_key


class Number(NamedTuple):
    low: Real
    high: Real
    measured: bool = False  # depends on an outcome, so that a margin means something
    counted: "Counted | None" = None  # if it is a count

    @property
    def known(self) -> bool:
        return self.low is self.high or self.low == self.high


class Tally(NamedTuple):
    met: int
    unknown: int
    of: int


class Truth(NamedTuple):
    value: bool | None
    margin: Real
    tally: Tally | None = None


class Counted(NamedTuple):
    """The conditions behind a count."""

    tally: Tally
    margins: list[Real]  # falling

    def margin_of_at_least(self, needed: int) -> Real:
        """That of the condition which decides whether so many hold."""
        return INFINITY if needed < 1 else -INFINITY if needed > len(self.margins) else self.margins[needed - 1]


@dataclass(frozen=True)
class Compound:
    """A list or a mapping, which can only be equal or unequal to another."""

    key: Hashable
    plain: Any = field(compare=False)


class Special(Enum):
    UNDEFINED = "the result of an impossible operation, or of one that the unknowns might make impossible"
    NULL = "the literal, which equals a setting that a cell lacks"


UNDEFINED, NULL = Special.UNDEFINED, Special.NULL
UNKNOWN = Number(-INFINITY, INFINITY, measured=True)
TRUE, FALSE, UNSURE = Truth(True, INFINITY), Truth(False, -INFINITY), Truth(None, ZERO)

Value = Number | Truth | str | Compound | Special | None  # None: a setting that this cell does not have


class NoValueError(ArithmeticError):
    """An operation that is impossible whatever the unknowns are."""


def impossible(certainly: bool, what: str) -> Special:
    if certainly:
        raise NoValueError(what)
    return UNDEFINED


def point(value: Real, measured: bool = False) -> Number:
    return Number(value, value, measured)


def from_plain(value: Any, measured: bool = False) -> Value:
    if isinstance(value, bool):
        return TRUE if value else FALSE
    if isinstance(value, int | float):
        return UNKNOWN if value != value else point(arithmetic.real(value), measured)
    return value if value is None or isinstance(value, str) else Compound(value_key(loosened(value)), value)


def to_plain(value: Value) -> Any:
    """None if it is unknown or out of range. A number is the nearest double, unless that would change an integer."""
    if isinstance(value, Number):
        double = arithmetic.nearest_double(value.low)
        if not value.known or math.isfinite(double) != is_finite(value.low):
            return None
        is_long_integer = 2**53 <= abs(double) < 1e50 and value.low == int(value.low) != arithmetic.real(double)
        return int(value.low) if is_long_integer else double
    if isinstance(value, Truth):
        return value.value
    return value.plain if isinstance(value, Compound) else value if isinstance(value, str) else None


def as_truth(value: Value) -> Truth:
    return value if isinstance(value, Truth) else FALSE if value is None or value is NULL else UNSURE


def tally(truths: Iterable[Truth]) -> Tally:
    values = [truth.value for truth in truths]
    return Tally(values.count(True), values.count(None), len(values))


def pooled_tally(truths: Iterable[Truth]) -> Tally:
    return Tally(*map(sum, zip(*(truth.tally or tally([truth]) for truth in truths), strict=True)))


def negation(truth: Truth) -> Truth:
    return Truth(None if truth.value is None else not truth.value, negated(truth.margin), truth.tally)


def conjunction(truths: list[Truth]) -> Truth:
    values = {truth.value for truth in truths}
    return Truth(False if False in values else None if None in values else True, min(t.margin for t in truths))


def disjunction(truths: list[Truth]) -> Truth:
    values = {truth.value for truth in truths}
    return Truth(True if True in values else None if None in values else False, max(t.margin for t in truths))


def add(a: Number, b: Number) -> Number:
    low = plus(a.low, b.low)
    return Number(low, low if a.known and b.known else plus(a.high, b.high), a.measured or b.measured)


def negative(a: Number) -> Number:
    low = negated(a.high)
    return Number(low, low if a.known else negated(a.low), a.measured)


def subtract(a: Number, b: Number) -> Number:
    return add(a, negative(b))


def is_infinite(a: Number) -> bool:
    return a.known and not is_finite(a.low)


def multiply(a: Number, b: Number) -> Number | Special:
    if a.known and b.known:
        return point(arithmetic.times(a.low, b.low), a.measured or b.measured)
    if any(is_infinite(x) and y.low <= 0 <= y.high for x, y in ((a, b), (b, a))):
        return UNDEFINED
    corners = [arithmetic.times(x, y) if x and y else ZERO for x in a[:2] for y in b[:2]]
    return Number(min(corners), max(corners), a.measured or b.measured)


def divide(a: Number, b: Number) -> Number | Special:
    if b.low <= 0 <= b.high:
        return impossible(b.known, "division by zero")
    if b.known:
        low, high = sorted((over(a.low, b.low), over(a.high, b.low)))
        return Number(low, high, a.measured or b.measured)
    return multiply(a, Number(over(ONE, b.high), over(ONE, b.low), b.measured))


def remainder(a: Number, b: Number) -> Number | Special:
    if not (a.known and b.known):
        return UNDEFINED
    return point(arithmetic.modulo(a.low, b.low), a.measured or b.measured)


def power(a: Number, b: Number) -> Number | Special:
    measured = a.measured or b.measured
    if is_infinite(b):
        return impossible(True, "an infinite exponent")
    if a.known and b.known:
        return point(raised(a.low, b.low), measured) if a.low or b.low > 0 else impossible(True, "a power of zero")
    if not b.known or b.low <= 0 or b.low != int(b.low):
        return UNDEFINED
    base = a if int(b.low) % 2 else absolute(a)
    return Number(raised(base.low, b.low), raised(base.high, b.low), measured)


def absolute(a: Number) -> Number:
    if a.low >= 0:
        return Number(a.low, a.high, a.measured)
    return negative(a) if a.high <= 0 else Number(ZERO, max(a.high, negated(a.low)), a.measured)


def _rising(function: Callable[[Real], Real], allows: Callable[[Real], bool]) -> Callable[[Number], Number | Special]:
    def apply(a: Number) -> Number | Special:
        if not allows(a.low):
            return impossible(a.known, f"{function.__name__} of {arithmetic.nearest_double(a.low):.6g}")
        low = function(a.low)
        return Number(low, low if a.known else function(a.high), a.measured)

    return apply


FUNCTIONS: dict[str, Callable[[Number], Number | Special]] = {
    "abs": absolute,
    "sqrt": _rising(arithmetic.sqrt, lambda x: x >= 0),
    "log": _rising(arithmetic.log, lambda x: x > 0),
    "log10": _rising(arithmetic.log10, lambda x: x > 0),
    "exp": _rising(arithmetic.exp, lambda x: True),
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
        is_equal = (a is not None and a == b) or (a, b) in ((None, NULL), (NULL, None))
        return TRUE if relation == "==" and is_equal else FALSE
    counted = a.counted or b.counted
    if relation == "==":
        truth = conjunction([_exceeds(a, b, strictly=False), _exceeds(b, a, strictly=False)])
        if truth.value and not counted:
            return TRUE  # an identity has no margin to be thin
    else:
        larger, smaller = (a, b) if relation[0] == ">" else (b, a)
        truth = _exceeds(larger, smaller, strictly=len(relation) == 1)
    return truth._replace(tally=counted.tally) if counted else truth


def _gap(a: Real, b: Real) -> Real:
    return ZERO if not is_finite(a) and a == b else minus(a, b)


def _exceeds(a: Number, b: Number, *, strictly: bool) -> Truth:
    margin = _gap(a.low, b.high)
    value = margin > 0 or (margin == 0 and not strictly)
    if not value and not (a.known and b.known):
        margin = _gap(a.high, b.low)
        if margin > 0 or (margin == 0 and not strictly):
            return UNSURE
    if not (a.measured or b.measured) or is_infinite(a) or is_infinite(b):
        return TRUE if value else FALSE
    if a.counted and not b.measured:
        margin = a.counted.margin_of_at_least(math.floor(b.low) + 1 if strictly else math.ceil(b.low))
    elif b.counted and not a.measured:
        margin = negated(b.counted.margin_of_at_least(math.ceil(a.low) if strictly else math.floor(a.low) + 1))
    return Truth(value, margin)

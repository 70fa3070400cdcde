"""The audit's values, which are fractions and rulings with their margins, and the operations on them."""

import ast
import math
import operator
import statistics
from collections.abc import Callable, Hashable, Mapping, Sequence
from decimal import Context, Decimal
from enum import Enum, IntEnum
from fractions import Fraction
from typing import Any, NamedTuple

Real = Fraction | float  # a float only if it is infinite

_DIGITS = Context(prec=70, Emax=9999, Emin=-9999)
_FIFTY_PLACES = 10**50
_MOST_BITS = 40_000  # of a power that is still worked out exactly
_ORDER = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge, ast.Eq: operator.eq}
_MIRRORED = {ast.Lt: ast.Gt, ast.Gt: ast.Lt, ast.LtE: ast.GtE, ast.GtE: ast.LtE}


class Special(Enum):
    BROKEN = "the result of an impossible operation"
    NULL = "the literal `null`"


BROKEN, NULL = Special.BROKEN, Special.NULL


class Precision(IntEnum):
    """The least that it takes to work a number out."""

    DECIMAL = 0
    RATIONAL = 1
    ROUNDED = 2


class Ruling(NamedTuple):
    holds: bool | None
    slack: Real  # the margin


class Amount(NamedTuple):
    value: Real
    moves: bool = False  # with the measurements
    precision: Precision = Precision.DECIMAL


class Poll(NamedTuple):
    """A count, with the rulings behind it, strongest first."""

    least: Amount
    most: int  # if every undecided ruling held
    votes: list[Ruling]


Value = Amount | Poll | Ruling | Special | str | list[Any] | dict[str, Any] | None  # None: a setting that is absent
UNDECIDED = Ruling(None, Fraction(0))


def real(text: str) -> Real:
    """A number as it is written, so that 0.1 is a tenth."""
    number = Decimal(text)
    return float(number) if number.is_infinite() else Fraction(number)


def lift(value: Any) -> Value:
    if isinstance(value, bool):
        return settled(value)
    if isinstance(value, list):
        return [NULL if part is None else lift(part) for part in value]
    return Amount(real(repr(value))) if isinstance(value, int | float) else value


def plain(value: Value) -> Any:
    if isinstance(value, Amount):
        return float(value.value)
    if isinstance(value, Ruling):
        return value.holds
    return list(map(plain, value)) if isinstance(value, list) else None if isinstance(value, Special) else value


def identity(value: Any) -> Hashable:
    """Equal for values that a claim calls equal: 1 and 1.0, but not true."""
    if isinstance(value, Mapping):
        return frozenset((key, identity(part)) for key, part in value.items() if part is not None)
    return tuple(map(identity, value)) if isinstance(value, list | tuple) else (value is True or value is False, value)


def settled(holds: bool) -> Ruling:
    return Ruling(holds, math.inf if holds else -math.inf)


def opposite(ruling: Ruling) -> Ruling:
    return Ruling(None if ruling.holds is None else not ruling.holds, -ruling.slack)


def _strength(ruling: Ruling) -> tuple[int, Real]:
    return 1 if ruling.holds is None else 2 * ruling.holds, ruling.slack


def every(rulings: Sequence[Ruling]) -> Ruling:
    return min(rulings, key=_strength, default=settled(True))


def some(rulings: Sequence[Ruling]) -> Ruling:
    return max(rulings, key=_strength, default=settled(False))


def count(votes: Sequence[Ruling]) -> Poll:
    ayes = Amount(Fraction(sum(vote.holds is True for vote in votes)), any(abs(v.slack) != math.inf for v in votes))
    return Poll(ayes, sum(vote.holds is not False for vote in votes), sorted(votes, key=_strength, reverse=True))


def as_amount(value: Value) -> Value:
    if isinstance(value, Poll):
        return value.least if value.least.value == value.most else BROKEN
    return value


def _decimal(value: Real) -> Decimal:
    return _DIGITS.divide(value.numerator, value.denominator) if isinstance(value, Fraction) else Decimal(value)


def root(value: Real) -> Real | Decimal:
    if isinstance(value, Fraction):
        exact = Fraction(math.isqrt(value.numerator), math.isqrt(value.denominator))
        if exact * exact == value:
            return exact
    return _DIGITS.sqrt(_decimal(value))


def _power(base: Real, exponent: Real) -> Real | Decimal:
    if not base and exponent <= 0:
        raise ZeroDivisionError
    if isinstance(base, Fraction) and isinstance(exponent, Fraction) and exponent.denominator == 1:
        bits = (base.numerator * base.denominator).bit_length()
        if bits * abs(exponent) < _MOST_BITS:
            return base ** int(exponent)
    return _DIGITS.power(_decimal(base), _decimal(exponent))


def _logarithm(curve: Callable[[Decimal], Decimal]) -> Callable[[Real], Decimal]:
    return lambda value: curve(_decimal(value)) if value > 0 else Decimal("nan")


def _finite(*columns: Sequence[Real]) -> None:
    if not all(isinstance(value, Fraction) for column in columns for value in column):
        raise ValueError("not finite")


def _remainder(a: Real, b: Real) -> Real:
    _finite([a, b])
    return a - b * math.floor(a / b)


def _sd(values: list[Real]) -> Real | Decimal:
    _finite(values)
    size = len(values)
    return root((size * sum(x * x for x in values) - sum(values) ** 2) / (size * (size - 1)))


def _slope(ys: list[Real], xs: list[Real]) -> Real:
    _finite(xs, ys)
    size = len(xs)
    return (size * sum(map(operator.mul, xs, ys)) - sum(xs) * sum(ys)) / (size * sum(x * x for x in xs) - sum(xs) ** 2)


OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.Mod: _remainder, ast.Pow: _power, ast.USub: operator.neg, ast.UAdd: operator.pos,
}  # fmt: skip
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "sqrt": root,
    "log": _logarithm(_DIGITS.ln),
    "log10": _logarithm(_DIGITS.log10),
    "exp": lambda value: _DIGITS.exp(_decimal(value)),
}
STATISTICS: dict[str, Callable[..., Any]] = {
    "sum": sum,
    "min": min,
    "max": max,
    "mean": lambda values: sum(values) / len(values),
    "median": statistics.median,
    "sd": _sd,
    "slope": _slope,
}


def _result(function: Callable[..., Any], arguments: Sequence[Any], sources: Sequence[Amount]) -> Value:
    try:
        found = function(*arguments)
        value = found if isinstance(found, Fraction) else real(str(found))
    except (ArithmeticError, ValueError):  # which a NaN raises too
        return BROKEN
    if isinstance(value, float):
        precision = Precision.DECIMAL
    elif isinstance(found, Decimal):
        precision = Precision.ROUNDED
    else:
        is_long = _FIFTY_PLACES % value.denominator or abs(value.numerator) >= _FIFTY_PLACES
        precision = Precision.RATIONAL if is_long or function in (_sd, _slope) else Precision.DECIMAL
    return Amount(value, any(a.moves for a in sources), max(precision, *(a.precision for a in sources)))


def calculate(function: Callable[..., Any], *operands: Value) -> Value:
    given = [as_amount(operand) for operand in operands]
    amounts = [amount for amount in given if isinstance(amount, Amount)]
    if len(amounts) < len(given):
        return None if (None in given or NULL in given) and BROKEN not in given else BROKEN
    return _result(function, [amount.value for amount in amounts], amounts)


def summarise(name: str, columns: Sequence[Sequence[Value]]) -> Value:
    amounts = [[amount for amount in map(as_amount, column) if isinstance(amount, Amount)] for column in columns]
    if any(len(column) < len(columns[0]) for column in amounts):
        return BROKEN
    values = [[amount.value for amount in column] for column in amounts]
    return _result(STATISTICS[name], values, [amount for column in amounts for amount in column])


def relate(a: Value, sign: type, b: Value) -> Ruling:
    if sign is ast.NotEq:
        return opposite(relate(a, ast.Eq, b))
    if a is BROKEN or b is BROKEN:
        return UNDECIDED
    if isinstance(a, Ruling) and isinstance(b, Ruling):
        return some([every([a, b]), every([opposite(a), opposite(b)])])
    if isinstance(a, Amount | Poll) and isinstance(b, Amount | Poll):
        return _relate_numbers(a, sign, b)
    if sign is not ast.Eq:
        return settled(False)
    if isinstance(a, list) and isinstance(b, list):
        return settled(len(a) == len(b) and all(relate(x, sign, y).holds for x, y in zip(a, b, strict=True)))
    if a is NULL or b is NULL:
        return settled(a in (None, NULL) and b in (None, NULL))
    return settled(a is not None and a == b)


def _relate_numbers(a: Amount | Poll, sign: type, b: Amount | Poll) -> Ruling:
    x, y = (side.least if isinstance(side, Poll) else side for side in (a, b))
    if isinstance(a, Poll) and not y.moves:
        return _relate_count(a.votes, sign, y.value)
    if isinstance(b, Poll) and not x.moves:
        return _relate_count(b.votes, _MIRRORED.get(sign, sign), x.value)
    if BROKEN in (as_amount(a), as_amount(b)):
        return UNDECIDED
    holds = _ORDER[sign](x.value, y.value)
    is_identity = sign is ast.Eq and holds and (a, b) == (x, y)
    if is_identity or not (x.moves or y.moves) or isinstance(x.value, float) or isinstance(y.value, float):
        return settled(holds)
    return Ruling(holds, abs(x.value - y.value) * (1 if holds else -1))


def _relate_count(votes: list[Ruling], sign: type, bound: Real) -> Ruling:
    """A count reaches k exactly if its k-th strongest vote holds."""
    bound = min(max(bound, Fraction(-1)), Fraction(len(votes) + 1))
    reaches, passes = (
        votes[needed - 1] if 1 <= needed <= len(votes) else settled(needed < 1)
        for needed in (math.ceil(bound), math.floor(bound) + 1)
    )
    rulings = {ast.GtE: reaches, ast.Gt: passes, ast.Lt: opposite(reaches), ast.LtE: opposite(passes)}
    return rulings.get(sign) or every([reaches, opposite(passes)])


def tie_at(a: Value, b: Value) -> Precision:
    """If two numbers are so close that rounding could put either first: the precision that telling them apart takes."""
    if isinstance(a, Amount) and isinstance(b, Amount) and (precision := max(a.precision, b.precision)):
        size = max(abs(a.value), abs(b.value), 1)
        if size != math.inf and abs(a.value - b.value) * 10**40 <= size:
            return precision
    return Precision.DECIMAL

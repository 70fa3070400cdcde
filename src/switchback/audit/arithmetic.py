"""The audit's values, which are fractions and rulings with their margins, and the operations on them."""

import ast
import math
import operator
import statistics
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from decimal import Context, Decimal, Overflow
from enum import Enum, IntEnum
from fractions import Fraction
from typing import Any, NamedTuple

Real = Fraction | float  # a float only if it is infinite

_DIGITS = Context(prec=70, Emax=9999, Emin=-9999)
_FIFTY_PLACES = 10**50
_MOST_BITS = 8192  # of a fraction that is still kept exactly
_TOO_LARGE = 10**10_000
_ORDER: dict[type, Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
}
_MIRRORED: dict[type, type] = {ast.Lt: ast.Gt, ast.Gt: ast.Lt, ast.LtE: ast.GtE, ast.GtE: ast.LtE}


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
    votes: Sequence[Ruling] = ()  # of a count: the rulings behind it, strongest first


Value = Amount | Ruling | Special | str | list[Any] | dict[str, Any] | None  # None: a setting that is absent
UNDECIDED = Ruling(None, Fraction(0))


def real(text: str) -> Real:
    """A number as it is written, so that 0.1 is a tenth."""
    number = Decimal(text)
    return float(number) if number.is_infinite() else Fraction(number)


def double(value: Real) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def size(value: Real) -> Real:
    """`abs`, whose result a type checker loses track of."""
    return -value if value < 0 else value


def lift(value: Any) -> Value:
    if isinstance(value, bool):
        return settled(value)
    return Amount(real(repr(value))) if isinstance(value, int | float) else value


def plain(value: Value) -> Any:
    if isinstance(value, Amount):
        return double(value.value)
    if isinstance(value, Ruling):
        return value.holds
    return None if isinstance(value, Special) else value


def identity(value: Any) -> Hashable:
    """Equal for values that a claim calls equal: 1 and 1.0, but not true."""
    if isinstance(value, Mapping):
        return frozenset((key, identity(part)) for key, part in value.items())
    return tuple(map(identity, value)) if isinstance(value, list | tuple) else (value is True or value is False, value)


def settled(holds: bool) -> Ruling:
    return Ruling(holds, math.inf if holds else -math.inf)


def opposite(ruling: Ruling) -> Ruling:
    return Ruling(None if ruling.holds is None else not ruling.holds, -ruling.slack)


def _strength(ruling: Ruling) -> tuple[int, float, Real]:
    """The float spares most comparisons of fractions, which are slow."""
    return 1 if ruling.holds is None else 2 * ruling.holds, double(ruling.slack), ruling.slack


def every(rulings: Sequence[Ruling]) -> Ruling:
    return rulings[0] if len(rulings) == 1 else min(rulings, key=_strength)


def some(rulings: Sequence[Ruling]) -> Ruling:
    return max(rulings, key=_strength, default=settled(False))


def count(votes: Sequence[Ruling]) -> Amount:
    ayes, moves = sum(vote.holds is True for vote in votes), any(abs(vote.slack) != math.inf for vote in votes)
    return Amount(Fraction(ayes), moves, votes=sorted(votes, key=_strength, reverse=True))


def _decimal(value: Real) -> Decimal:
    return _DIGITS.divide(value.numerator, value.denominator) if isinstance(value, Fraction) else Decimal(value)


def root(value: Real) -> Real | Decimal:
    if isinstance(value, Fraction):
        exact = Fraction(math.isqrt(value.numerator), math.isqrt(value.denominator))
        if exact * exact == value:
            return exact
    return _DIGITS.sqrt(_decimal(value))


def _power(base: Real, exponent: Real) -> Real | Decimal:
    _finite([exponent])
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


def _total(values: Iterable[Real]) -> Real:
    """Quotients with unrelated denominators would make an exact sum take quadratic time, so it is cut short."""
    found: Real = Fraction(0)
    for value in values:
        found += value
        if isinstance(found, Fraction) and found.denominator.bit_length() > 2 * _MOST_BITS:
            found = Fraction(round(found * 3**_MOST_BITS), 3**_MOST_BITS)
    return found


def _comoment(xs: Sequence[Real], ys: Sequence[Real]) -> Real:
    """The sum of the products of their distances from their means, from raw moments."""
    _finite(xs, ys)
    return _total(map(operator.mul, xs, ys)) - _total(xs) * _total(ys) / len(xs)


def _sd(values: list[Real]) -> Real | Decimal:
    return root(size(_comoment(values, values)) / (len(values) - 1))


def _slope(ys: list[Real], xs: list[Real]) -> Real:
    return _comoment(xs, ys) / _comoment(xs, xs)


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
    "sum": _total,
    "min": min,
    "max": max,
    "mean": lambda values: _total(values) / len(values),
    "median": statistics.median,
    "sd": _sd,
    "slope": _slope,
}


def _result(function: Callable[..., Any], arguments: Sequence[Any], sources: Sequence[Amount]) -> Value:
    """Raises OverflowError past the size that the language allows."""
    try:
        found = function(*arguments)
        value = found if isinstance(found, Fraction) else real(str(found))
    except Overflow:
        raise OverflowError from None
    except (ArithmeticError, ValueError):  # which a NaN raises too
        return BROKEN
    precision = max(source.precision for source in sources)
    if isinstance(value, Fraction):
        if abs(value.numerator) // value.denominator >= _TOO_LARGE:
            raise OverflowError
        if isinstance(found, Decimal) or value.denominator.bit_length() > _MOST_BITS:
            value, precision = Fraction(_decimal(value)), Precision.ROUNDED
        elif _FIFTY_PLACES % value.denominator or abs(value.numerator) >= _FIFTY_PLACES or function in (_sd, _slope):
            precision = max(precision, Precision.RATIONAL)
        if function in (operator.add, operator.sub) and is_noise(value, *sources):
            value = Fraction(0)
    return Amount(value, any(source.moves for source in sources), precision)


def is_noise(difference: Real, *amounts: Amount) -> bool:
    """Numbers that agree to 50 digits are equal, if one of them has been rounded."""
    is_rounded = any(amount.precision == Precision.ROUNDED for amount in amounts)
    return is_rounded and size(difference) * _FIFTY_PLACES <= max(size(amount.value) for amount in amounts)


def calculate(function: Callable[..., Any], *operands: Value) -> Value:
    amounts = [amount for amount in operands if isinstance(amount, Amount)]
    if len(amounts) < len(operands):
        return None if (None in operands or NULL in operands) and BROKEN not in operands else BROKEN
    return _result(function, [amount.value for amount in amounts], amounts)


def summarise(name: str, columns: Sequence[Sequence[Value]]) -> Value:
    amounts = [[amount for amount in column if isinstance(amount, Amount)] for column in columns]
    if any(not column or len(column) < len(columns[0]) for column in amounts):
        return BROKEN
    values = [[amount.value for amount in column] for column in amounts]
    return _result(STATISTICS[name], values, [amount for column in amounts for amount in column])


def relate(a: Value, sign: type, b: Value) -> Ruling:
    if sign is ast.NotEq:
        return opposite(relate(a, ast.Eq, b))
    if isinstance(a, Amount) and isinstance(b, Amount):
        return _relate_amounts(a, sign, b)
    if a is BROKEN or b is BROKEN:
        return UNDECIDED
    if sign is not ast.Eq:
        return settled(False)
    if isinstance(a, Ruling) and isinstance(b, Ruling):
        return some([every([a, b]), every([opposite(a), opposite(b)])])
    if a is NULL or b is NULL:
        return settled(a in (None, NULL) and b in (None, NULL))
    return settled(isinstance(a, str | list | dict) and type(a) is type(b) and identity(a) == identity(b))


def _relate_amounts(a: Amount, sign: type, b: Amount) -> Ruling:
    if isinstance(a.value, float) or isinstance(b.value, float):
        return settled(_ORDER[sign](a.value, b.value))
    if a.votes and not b.moves:
        return _relate_count(a.votes, sign, b.value)
    if b.votes and not a.moves:
        return _relate_count(b.votes, _MIRRORED.get(sign, sign), a.value)
    gap = Fraction(0) if is_noise(gap := a.value - b.value, a, b) else gap
    holds = _ORDER[sign](gap, 0)
    if not (a.moves or b.moves) or (sign is ast.Eq and holds and not (a.votes or b.votes)):
        return settled(holds)
    return Ruling(holds, abs(gap) if holds else -abs(gap))


def _relate_count(votes: Sequence[Ruling], sign: type, bound: Real) -> Ruling:
    """A count reaches k exactly if its k-th strongest vote holds."""
    reaches, passes = (
        votes[needed - 1] if 1 <= needed <= len(votes) else settled(needed < 1)
        for needed in (math.ceil(bound), math.floor(bound) + 1)
    )
    rulings: dict[type, Ruling] = {
        ast.GtE: reaches,
        ast.Gt: passes,
        ast.Lt: opposite(reaches),
        ast.LtE: opposite(passes),
    }
    return rulings.get(sign) or every([reaches, opposite(passes)])


def is_close_call(a: Value, b: Value) -> bool:
    """Whether rounding every step to 50 digits could have put either of two numbers first."""
    if not (isinstance(a, Amount) and isinstance(b, Amount) and (a.precision or b.precision)):
        return False
    scale = max(size(a.value), size(b.value), 1)
    return scale != math.inf and size(a.value - b.value) * 10**40 <= scale

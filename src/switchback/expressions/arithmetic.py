"""Arithmetic that is exact wherever it can be.

A `Fraction` is exact. A `Decimal` is infinite or approximate: a root, a logarithm, or a fraction too long to keep.
Approximate numbers that agree to 50 digits are equal, so that `sqrt(2) ** 2 == 2`.
"""

import decimal
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any

Real = Fraction | Decimal

ZERO, ONE = Fraction(0), Fraction(1)
INFINITY = Decimal("Infinity")
MAX_BITS = 8192  # of an exact numerator or denominator, which bounds the cost of each operation
EQUAL_DIGITS = 50

_WORKING = decimal.Context(prec=70, Emax=9999, Emin=-9999)
_context = ContextVar("context", default=_WORKING)


@contextmanager
def rounding_everything(digits: int) -> Iterator[None]:
    """Within this no number is exact, as in the first judge."""
    context = _WORKING.copy()
    context.prec = digits
    token = _context.set(context)
    try:
        yield
    finally:
        _context.reset(token)


def real(number: float) -> Real:
    """The decimal that a number is written as, so that 0.1 is a tenth."""
    return _real(number if isinstance(number, int) else float(number), _context.get() is _WORKING)


@lru_cache(maxsize=4096, typed=True)  # a grid has few values, in many combinations
def _real(number: float, exactly: bool) -> Real:
    written = Decimal(number if isinstance(number, int) else repr(number))
    return Fraction(written) if written.is_finite() and exactly else written


def is_finite(x: Real) -> bool:
    return not isinstance(x, Decimal) or x.is_finite()


def nearest_double(x: Real) -> float:
    try:
        return float(x) + 0.0
    except OverflowError:
        return math.inf if x > 0 else -math.inf


def _approximate(x: Real) -> Decimal:
    return x if isinstance(x, Decimal) else _context.get().divide(x.numerator, x.denominator)


def _bits(x: Fraction) -> int:
    return max(x.numerator.bit_length(), x.denominator.bit_length())


def _operation(
    exactly: Callable[[Any, Any], Fraction], roughly: Callable[..., Decimal]
) -> Callable[[Real, Real], Real]:
    def apply(a: Real, b: Real) -> Real:
        if isinstance(a, Decimal) or isinstance(b, Decimal):
            return roughly(_context.get(), _approximate(a), _approximate(b))
        result = exactly(a, b)
        return result if _bits(result) <= MAX_BITS else _approximate(result)

    return apply


def _add_roughly(context: decimal.Context, a: Decimal, b: Decimal) -> Decimal:
    result = context.add(a, b)
    is_residue = result.is_finite() and a and result.adjusted() < a.adjusted() - EQUAL_DIGITS
    return Decimal(0) if is_residue else result


plus = _operation(operator.add, _add_roughly)
times = _operation(operator.mul, decimal.Context.multiply)
over = _operation(operator.truediv, decimal.Context.divide)
modulo = _operation(operator.mod, lambda context, a, b: context.remainder(context.add(context.remainder(a, b), b), b))


def negated(x: Real) -> Real:
    return x.copy_negate() if isinstance(x, Decimal) else -x


def minus(a: Real, b: Real) -> Real:
    return plus(a, negated(b))


def raised(base: Real, exponent: Real) -> Real:
    whole = exponent.numerator if isinstance(exponent, Fraction) and exponent.denominator == 1 else None
    if isinstance(base, Fraction) and whole is not None and _bits(base) * abs(whole) <= MAX_BITS:
        return base**whole
    return _context.get().power(_approximate(base), _approximate(exponent))


def sqrt(x: Real) -> Real:
    if isinstance(x, Fraction) and (root := Fraction(math.isqrt(x.numerator), math.isqrt(x.denominator))) ** 2 == x:
        return root
    return _context.get().sqrt(_approximate(x))


def log(x: Real) -> Real:
    return _context.get().ln(_approximate(x))


def log10(x: Real) -> Real:
    return _context.get().log10(_approximate(x))


def exp(x: Real) -> Real:
    return _context.get().exp(_approximate(x))


def total(xs: Iterable[Real]) -> Real:
    start: Real = ZERO
    return reduce(plus, xs, start)


def mean(xs: list[Real]) -> Real:
    return over(total(xs), Fraction(len(xs)))


def median(xs: list[Real]) -> Real:
    middle = sorted(xs)[(len(xs) - 1) // 2 : len(xs) // 2 + 1]
    return mean(middle) if middle[1:] else middle[0]


def _centred(xs: list[Real]) -> list[Real]:
    centre = mean(xs)
    return [minus(x, centre) for x in xs]


def variance(xs: list[Real]) -> Real:
    return over(total(times(x, x) for x in _centred(xs)), Fraction(len(xs) - 1))


def slope(ys: list[Real], xs: list[Real]) -> Real:
    xs = _centred(xs)
    return over(total(map(times, xs, _centred(ys))), total(map(times, xs, xs)))

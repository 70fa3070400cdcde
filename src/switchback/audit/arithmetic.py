"""The audit's values: exact fractions and rulings with their margins, and the operations on them."""

import ast
import math
import operator
import statistics
from collections.abc import Callable
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any, NamedTuple

_PRECISE = Context(prec=60, Emax=9999, Emin=-9999)
_ORDER = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge, ast.Eq: operator.eq}
_CURVES = {"sqrt": _PRECISE.sqrt, "log": _PRECISE.ln, "log10": _PRECISE.log10, "exp": _PRECISE.exp}
BROKEN = "\0 no value"  # of an impossible operation; None is a setting that a cell does not have


class Amount(NamedTuple):
    value: Fraction
    moves: bool = False  # with the measurements
    votes: "tuple[Ruling, ...]" = ()


class Ruling(NamedTuple):
    holds: bool | None
    slack: Fraction | float  # the margin


def lift(value: Any, moves: bool = False) -> Any:
    if isinstance(value, bool):
        return settled(value)
    return Amount(Fraction(repr(value)), moves) if isinstance(value, int | float) else value


def settled(holds: bool) -> Ruling:
    return Ruling(holds, math.inf if holds else -math.inf)


def opposite(ruling: Ruling) -> Ruling:
    return Ruling(None if ruling.holds is None else not ruling.holds, -ruling.slack)


def at_least(needed: int, rulings: list[Ruling]) -> Ruling:
    """All, any and every count come down to this."""
    if needed < 1 or needed > len(rulings):
        return settled(needed < 1)
    return sorted(rulings, key=lambda r: ({True: 2, None: 1, False: 0}[r.holds], r.slack))[-needed]


def _decimal(value: Fraction) -> Decimal:
    return _PRECISE.divide(value.numerator, value.denominator)


def poll(name: str, pairs: list[tuple[Ruling, Ruling]]) -> Any:
    if name == "all":
        return at_least(len(pairs), [at_least(1, [opposite(admitted), holds]) for admitted, holds in pairs])
    votes = [at_least(2, list(pair)) for pair in pairs]
    if name == "any":
        return at_least(1, votes)
    moves = any(abs(vote.slack) != math.inf for vote in votes)
    return Amount(Fraction(sum(vote.holds is True for vote in votes)), moves, tuple(votes))


def _slope(ys: list[Fraction], xs: list[Fraction]) -> Fraction:
    count = len(xs)
    rise = count * sum(map(operator.mul, xs, ys)) - sum(xs) * sum(ys)
    return Fraction(rise) / (count * sum(x * x for x in xs) - sum(xs) ** 2)


STATISTICS: dict[str, Callable[..., Any]] = {
    "sum": sum,
    "min": min,
    "max": max,
    "mean": statistics.mean,
    "median": statistics.median,
    "sd": lambda values: _PRECISE.sqrt(_decimal(statistics.variance(values))),
    "slope": _slope,
}


def _on_fractions(curve: Callable[[Decimal], Decimal]) -> Callable[..., Any]:
    return lambda value: Fraction(curve(_decimal(value)))


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    return Fraction(_PRECISE.power(_decimal(base), _decimal(exponent)))


OPERATORS: dict[type, Callable[..., Fraction]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.Mod: operator.mod, ast.Pow: _power, ast.USub: operator.neg, ast.UAdd: operator.pos,
}  # fmt: skip
FUNCTIONS = {"abs": abs} | {name: _on_fractions(curve) for name, curve in _CURVES.items()}


def calculate(function: Callable[..., Fraction], *operands: Any) -> Any:
    if BROKEN in operands or any(isinstance(x, Amount) and any(v.holds is None for v in x.votes) for x in operands):
        return BROKEN
    if None in operands:
        return None
    if not all(isinstance(operand, Amount) for operand in operands):
        return BROKEN
    return Amount(function(*(operand.value for operand in operands)), any(operand.moves for operand in operands))


def relate(a: Any, sign: Any, b: Any) -> Ruling:
    if sign is ast.NotEq:
        return opposite(relate(a, ast.Eq, b))
    if BROKEN in (a, b):
        return Ruling(None, 0)
    if isinstance(a, Ruling) and isinstance(b, Ruling):
        return at_least(1, [at_least(2, [a, b]), at_least(2, [opposite(a), opposite(b)])])
    if not (isinstance(a, Amount) and isinstance(b, Amount)):
        return settled(sign is ast.Eq and a is not None and a == b)
    if a.votes and not b.moves:
        return _relate_count(a, sign, b.value)
    if b.votes and not a.moves:
        mirrored = {ast.Lt: ast.Gt, ast.Gt: ast.Lt, ast.LtE: ast.GtE, ast.GtE: ast.LtE}.get(sign, sign)
        return _relate_count(b, mirrored, a.value)
    holds, gap = _ORDER[sign](a.value, b.value), abs(a.value - b.value)
    if not (a.moves or b.moves) or (sign is ast.Eq and holds and not (a.votes or b.votes)):
        return settled(holds)
    return Ruling(holds, gap if holds else -gap)


def _relate_count(count: Amount, sign: type, bound: Fraction) -> Ruling:
    reaches, passes = (at_least(needed, list(count.votes)) for needed in (math.ceil(bound), math.floor(bound) + 1))
    rulings: dict[type, Ruling] = {
        ast.GtE: reaches,
        ast.Gt: passes,
        ast.Lt: opposite(reaches),
        ast.LtE: opposite(passes),
    }
    return rulings.get(sign) or at_least(2, [reaches, opposite(passes)])

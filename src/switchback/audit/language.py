"""The claim language again, on exact fractions and with no notion of an unknown.

The judge carries intervals through an expression. Here a void value is filled in with a definite number, and the
caller tries many fillings.
"""

import ast
import math
import operator
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Context, Decimal
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

_PRECISE = Context(prec=60, Emax=9999, Emin=-9999)
_ORDER = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge, ast.Eq: operator.eq}
_SIGNS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
_CURVES = {"sqrt": _PRECISE.sqrt, "log": _PRECISE.ln, "log10": _PRECISE.log10, "exp": _PRECISE.exp}
BROKEN = "\0 no value"  # of an impossible operation; None is a setting that a cell does not have


class Amount(NamedTuple):
    value: Fraction
    moves: bool = False  # with the measurements
    votes: "tuple[Ruling, ...]" = ()


class Ruling(NamedTuple):
    holds: bool | None
    slack: Fraction | float  # the margin


@dataclass(eq=False)
class Fit:
    name: str
    values: dict[str, Any]
    links: dict[str, "Fit | None"] = field(default_factory=dict)
    void: set[str] = field(default_factory=set)  # the values that were filled in


def lift(value: Any, moves: bool = False) -> Any:
    if isinstance(value, bool):
        return _settled(value)
    return Amount(Fraction(repr(value)), moves) if isinstance(value, int | float) else value


@cache
def tree(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _settled(holds: bool) -> Ruling:
    return Ruling(holds, math.inf if holds else -math.inf)


def _opposite(ruling: Ruling) -> Ruling:
    return Ruling(None if ruling.holds is None else not ruling.holds, -ruling.slack)


def at_least(needed: int, rulings: list[Ruling]) -> Ruling:
    """All, any and every count come down to this."""
    if needed < 1 or needed > len(rulings):
        return _settled(needed < 1)
    return sorted(rulings, key=lambda r: ({True: 2, None: 1, False: 0}[r.holds], r.slack))[-needed]


def _decimal(value: Fraction) -> Decimal:
    return _PRECISE.divide(value.numerator, value.denominator)


@dataclass
class Reader:
    """`renamed` reads other columns in place of the ones named, as the re-judging on the test split does."""

    renamed: dict[str, str] = field(default_factory=dict)
    read_void: bool = False
    matches: list[set[Fit]] = field(default_factory=list)  # the fits behind each "close to each other" that held
    _touched: set[Fit] = field(default_factory=set)
    _memo: dict[Any, tuple[Any, set[Fit], list[Fit]]] = field(default_factory=dict)

    def ruling(self, node: ast.expr, fits: list[Fit], fit: Fit | None = None) -> Ruling:
        result = self.value(node, fits, fit)
        return result if isinstance(result, Ruling) else _settled(False) if result is None else Ruling(None, 0)

    def value(self, node: Any, fits: list[Fit], fit: Any) -> Any:
        try:
            return self._value(node, fits, fit)
        except (ArithmeticError, ValueError):
            return BROKEN

    def _value(self, node: Any, fits: list[Fit], fit: Any) -> Any:
        def of(child: ast.expr) -> Any:
            return self.value(child, fits, fit)

        match node:
            case ast.Constant(value=value):
                return lift(value)
            case ast.Name(id=name):
                return _settled(name == "true") if name in ("true", "false") else self._read(fit, name)
            case ast.Attribute(value=ast.Name(id=link), attr=name):
                return self._read(fit.links[link], name) if fit.links.get(link) else BROKEN
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return _opposite(self.ruling(operand, fits, fit))
            case ast.UnaryOp(op=sign, operand=operand):
                return _calculate(operator.neg if isinstance(sign, ast.USub) else operator.pos, of(operand))
            case ast.BinOp(left=left, op=sign, right=right):
                other = _power if isinstance(sign, ast.Pow) else operator.mod
                return _calculate(_SIGNS.get(type(sign), other), of(left), of(right))
            case ast.BoolOp(op=word, values=parts):
                rulings = [self.ruling(part, fits, fit) for part in parts]
                return at_least(len(parts) if isinstance(word, ast.And) else 1, rulings)
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                chosen = self.ruling(test, fits, fit).holds
                return BROKEN if chosen is None else of(body if chosen else otherwise)
            case ast.Compare(
                left=left,
                ops=[ast.In() | ast.NotIn() as word],
                comparators=[ast.Tuple(elts=options) | ast.List(elts=options)],
            ):
                found = at_least(1, [_relate(of(left), ast.Eq, of(option)) for option in options])
                return found if isinstance(word, ast.In) else _opposite(found)
            case ast.Compare():
                return self._chain(node, of)
            case ast.Call(func=ast.Name(id="abs"), args=[argument]):
                return _calculate(abs, of(argument))
            case ast.Call(func=ast.Name(id=name), args=[argument]) if name in _CURVES:
                return _calculate(lambda x: Fraction(_CURVES[name](_decimal(x))), of(argument))
        return self._remembered(node, fits)

    def _read(self, fit: Fit, name: str) -> Any:
        name = self.renamed.get(name, name)
        self.read_void |= name in fit.void
        value = fit.values.get(name)
        if isinstance(value, Amount) and value.moves:
            self._touched.add(fit)
        return value

    def _chain(self, node: ast.Compare, of: Callable[[ast.expr], Any]) -> Ruling:
        outer, self._touched = self._touched, set()
        sides = [of(side) for side in (node.left, *node.comparators)]
        links = [_relate(sides[index], type(sign), sides[index + 1]) for index, sign in enumerate(node.ops)]
        if links[0].holds and isinstance(node.ops[0], ast.Lt | ast.LtE) and _is_a_distance(node.left):
            self.matches.append(set(self._touched))
        outer |= self._touched
        self._touched = outer
        return at_least(len(links), links)

    def _remembered(self, node: Any, fits: list[Fit]) -> Any:
        key = node, id(fits), bool(self.renamed)
        if key not in self._memo:
            outer, self._touched = self._touched, set()
            try:
                result = self._aggregate(node, fits)
            except (ArithmeticError, ValueError):
                result = BROKEN
            self._memo[key] = result, self._touched, fits  # holding `fits` keeps its id from being reused
            self._touched = outer
        self._touched |= self._memo[key][1]
        return self._memo[key][0]

    def _aggregate(self, node: Any, fits: list[Fit]) -> Any:
        name, options = node.func.id, {keyword.arg: keyword.value for keyword in node.keywords}
        admitted = [(self.ruling(options.get("where", tree("true")), fits, fit), fit) for fit in fits]
        admitted = [(ruling, fit) for ruling, fit in admitted if ruling.holds is not False]
        undecided = any(ruling.holds is None for ruling, _ in admitted)
        logical = name in ("count", "all", "any")
        if not any(ruling.holds for ruling, _ in admitted) or (undecided and ("per" in options or not logical)):
            return BROKEN
        members = [(ruling, fits, fit) for ruling, fit in admitted]
        if "per" in options:
            groups: dict[Any, list[Fit]] = {}
            for _, fit in admitted:
                columns = getattr(options["per"], "elts", [options["per"]])
                groups.setdefault(tuple(fit.values.get(column.id) for column in columns), []).append(fit)
            members = [(_settled(True), group, group[0]) for group in groups.values()]
        if logical:
            condition = node.args[0] if node.args else tree("true")
            return _poll(name, [(ruling, self.ruling(condition, scope, fit)) for ruling, scope, fit in members])
        if name == "best":
            renamed, self.renamed = self.renamed, {}  # a cell is chosen on validation, whatever it is judged on
            scores = [self.value(options["by"], scope, fit) for _, scope, fit in members]
            self.renamed = renamed
            if not all(isinstance(score, Amount) for score in scores):
                return BROKEN
            members = [members[min(range(len(scores)), key=lambda index: scores[index].value)]]
        columns = [[self.value(argument, scope, fit) for _, scope, fit in members] for argument in node.args]
        if name in ("the", "best"):
            return columns[0][0] if len(members) == 1 else BROKEN
        if not all(isinstance(amount, Amount) for column in columns for amount in column):
            return BROKEN
        result = _STATISTICS[name](*([amount.value for amount in column] for column in columns))
        return Amount(Fraction(result), any(amount.moves for column in columns for amount in column))


def _poll(name: str, pairs: list[tuple[Ruling, Ruling]]) -> Any:
    if name == "all":
        return at_least(len(pairs), [at_least(1, [_opposite(admitted), holds]) for admitted, holds in pairs])
    votes = [at_least(2, list(pair)) for pair in pairs]
    if name == "any":
        return at_least(1, votes)
    moves = any(abs(vote.slack) != math.inf for vote in votes)
    return Amount(Fraction(sum(vote.holds is True for vote in votes)), moves, tuple(votes))


def _slope(ys: list[Fraction], xs: list[Fraction]) -> Fraction:
    count = len(xs)
    rise = count * sum(map(operator.mul, xs, ys)) - sum(xs) * sum(ys)
    return Fraction(rise) / (count * sum(x * x for x in xs) - sum(xs) ** 2)


_STATISTICS: dict[str, Callable[..., Any]] = {
    "sum": sum,
    "min": min,
    "max": max,
    "mean": statistics.mean,
    "median": statistics.median,
    "sd": lambda values: _PRECISE.sqrt(_decimal(statistics.variance(values))),
    "slope": _slope,
}


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    return Fraction(_PRECISE.power(_decimal(base), _decimal(exponent)))


def _calculate(function: Callable[..., Fraction], *operands: Any) -> Any:
    if BROKEN in operands or any(isinstance(x, Amount) and any(v.holds is None for v in x.votes) for x in operands):
        return BROKEN
    if None in operands:
        return None
    if not all(isinstance(operand, Amount) for operand in operands):
        return BROKEN
    return Amount(function(*(operand.value for operand in operands)), any(operand.moves for operand in operands))


def _relate(a: Any, sign: Any, b: Any) -> Ruling:
    if sign is ast.NotEq:
        return _opposite(_relate(a, ast.Eq, b))
    if BROKEN in (a, b):
        return Ruling(None, 0)
    if isinstance(a, Ruling) and isinstance(b, Ruling):
        return at_least(1, [at_least(2, [a, b]), at_least(2, [_opposite(a), _opposite(b)])])
    if not (isinstance(a, Amount) and isinstance(b, Amount)):
        return _settled(sign is ast.Eq and a is not None and a == b)
    if a.votes and not b.moves:
        return _relate_count(a, sign, b.value)
    if b.votes and not a.moves:
        mirrored = {ast.Lt: ast.Gt, ast.Gt: ast.Lt, ast.LtE: ast.GtE, ast.GtE: ast.LtE}.get(sign, sign)
        return _relate_count(b, mirrored, a.value)
    holds, gap = _ORDER[sign](a.value, b.value), abs(a.value - b.value)
    if not (a.moves or b.moves) or (sign is ast.Eq and holds and not (a.votes or b.votes)):
        return _settled(holds)
    return Ruling(holds, gap if holds else -gap)


def _relate_count(count: Amount, sign: type, bound: Fraction) -> Ruling:
    reaches, passes = (at_least(needed, list(count.votes)) for needed in (math.ceil(bound), math.floor(bound) + 1))
    rulings: dict[type, Ruling] = {
        ast.GtE: reaches,
        ast.Gt: passes,
        ast.Lt: _opposite(reaches),
        ast.LtE: _opposite(passes),
    }
    return rulings.get(sign) or at_least(2, [reaches, _opposite(passes)])


def _is_a_distance(node: ast.expr) -> bool:
    match node:
        case ast.Call(func=ast.Name(id="abs"), args=[ast.BinOp(op=ast.Sub())]) | ast.Call(func=ast.Name(id="sd")):
            return True
        case ast.BinOp(ast.Call(func=ast.Name(id="max")), ast.Sub(), ast.Call(func=ast.Name(id="min"))):
            return True
    return False

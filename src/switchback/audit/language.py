"""The claim language again, on exact fractions and with no notion of an unknown.

The judge carries intervals through an expression. Here a void value is filled in with a definite number, and the
caller tries many fillings.
"""

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache
from typing import Any

from switchback.audit.arithmetic import (
    BROKEN,
    FUNCTIONS,
    OPERATORS,
    STATISTICS,
    Amount,
    Ruling,
    at_least,
    calculate,
    lift,
    opposite,
    poll,
    relate,
    settled,
)


@dataclass(eq=False)
class Fit:
    name: str
    values: dict[str, Any]
    links: dict[str, "Fit | None"] = field(default_factory=dict)
    void: set[str] = field(default_factory=set)  # the values that were filled in


@cache
def tree(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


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
        return result if isinstance(result, Ruling) else settled(False) if result is None else Ruling(None, 0)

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
                return settled(name == "true") if name in ("true", "false") else self._read(fit, name)
            case ast.Attribute(value=ast.Name(id=link), attr=name):
                return self._read(fit.links[link], name) if fit.links.get(link) else BROKEN
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return opposite(self.ruling(operand, fits, fit))
            case ast.UnaryOp(op=sign, operand=operand):
                return calculate(OPERATORS[type(sign)], of(operand))
            case ast.BinOp(left=left, op=sign, right=right):
                return calculate(OPERATORS[type(sign)], of(left), of(right))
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
                found = at_least(1, [relate(of(left), ast.Eq, of(option)) for option in options])
                return found if isinstance(word, ast.In) else opposite(found)
            case ast.Compare():
                return self._chain(node, of)
            case ast.Call(func=ast.Name(id=name), args=[argument]) if name in FUNCTIONS:
                return calculate(FUNCTIONS[name], of(argument))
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
        links = [relate(sides[index], type(sign), sides[index + 1]) for index, sign in enumerate(node.ops)]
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
            members = [(settled(True), group, group[0]) for group in groups.values()]
        if logical:
            condition = node.args[0] if node.args else tree("true")
            return poll(name, [(ruling, self.ruling(condition, scope, fit)) for ruling, scope, fit in members])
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
        result = STATISTICS[name](*([amount.value for amount in column] for column in columns))
        return Amount(Fraction(result), any(amount.moves for column in columns for amount in column))


def _is_a_distance(node: ast.expr) -> bool:
    match node:
        case ast.Call(func=ast.Name(id="abs"), args=[ast.BinOp(op=ast.Sub())]) | ast.Call(func=ast.Name(id="sd")):
            return True
        case ast.BinOp(ast.Call(func=ast.Name(id="max")), ast.Sub(), ast.Call(func=ast.Name(id="min"))):
            return True
    return False

"""The claim language again, on fractions and with no notion of an unknown.

The judge carries intervals through an expression. Here a void value is filled in with a definite one, and the caller
tries many fillings.
"""

import ast
import math
import re
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from switchback.audit import arithmetic
from switchback.audit.arithmetic import (
    BROKEN,
    FUNCTIONS,
    NULL,
    OPERATORS,
    UNDECIDED,
    Amount,
    Precision,
    Ruling,
    Value,
    calculate,
    every,
    lift,
    opposite,
    relate,
    settled,
    some,
)

_LITERALS: dict[str, Value] = {"true": settled(True), "false": settled(False), "null": NULL, "inf": Amount(math.inf)}
_TEXT_OR_QUOTED = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`((?:``|[^`])+)`""")
_NEVER = Amount(math.inf, moves=True)


class Void(NamedTuple):
    guess: Callable[[int], Value]  # of each filling


@dataclass(eq=False)
class Row:
    """A fit, as claims see it."""

    name: str
    values: dict[str, Value | Void]
    links: dict[str, "Row | None"] = field(default_factory=dict)
    trace: Callable[[], list[dict[str, Value]] | None] = list  # None if the fit is void
    on_test: dict[str, str] = field(default_factory=dict)  # column → its counterpart on the test split
    delta: float | None = None


@cache
def tree(text: str) -> ast.expr:
    """A name in backticks is parsed under a stand-in, which no other word of the text starts with."""
    stand_ins: dict[str, str] = {}

    def replace(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        stand_in = f"{'q' * len(text)}{len(stand_ins)}"
        stand_ins[stand_in] = match[1].replace("``", "`")
        return f" {stand_in} "

    root = ast.parse(_TEXT_OR_QUOTED.sub(replace, text).strip(), mode="eval").body
    for node in ast.walk(root):
        for key in ("id", "attr", "arg"):
            if (name := getattr(node, key, None)) in stand_ins:
                setattr(node, key, stand_ins[name])
    return root


def mentions(node: ast.AST, *, ranking: bool = True) -> Iterator[tuple[str, str]]:
    """Each link ("" for none) and name in an expression. Without `ranking`, not those that `best` chooses by."""
    match node:
        case ast.Name(id=name):
            yield "", name
        case ast.Attribute(value=ast.Name(id=link), attr=name):
            yield link, name
        case _:
            if isinstance(node, ast.Call) and getattr(node.func, "id", getattr(node.func, "attr", "")) in (
                "reach",
                "at",
            ):
                yield "", "@trace"
            for child in ast.iter_child_nodes(node):
                if ranking or getattr(child, "arg", None) != "by":
                    yield from mentions(child, ranking=ranking)


@dataclass
class _Trail:
    """What an evaluation came across."""

    met_void: bool = False
    ends: tuple[tuple[float, str], ...] = ()  # the lowest and highest Δ of the fits whose outcomes it read

    def add(self, met_void: bool, ends: tuple[tuple[float, str], ...]) -> None:
        self.met_void |= met_void
        if ends:
            self.ends = min(both := self.ends + ends), max(both)


class Reader:
    """Evaluates expressions. What met no void value is worked out once, whatever the filling."""

    def __init__(self, *, on_test: bool = False) -> None:
        self.on_test, self.filling, self.trail = on_test, 0, _Trail()
        self.tie = Precision.DECIMAL  # the precision that its closest comparison took
        self.matches: dict[tuple[tuple[float, str], ...], None] = {}  # the ends of each "close together" that held
        self._kept: dict[Hashable, tuple[Any, _Trail, int, list[Row]]] = {}

    def ruling(self, node: ast.expr, scope: list[Row], row: Row) -> Ruling:
        return _as_ruling(self.value(node, scope, row))

    def value(self, node: ast.expr, scope: list[Row], row: Row) -> Value:
        match node:
            case ast.Name(id=name):
                return _LITERALS[name] if name in _LITERALS and name not in row.values else self._read(row, name)
            case ast.Constant(value=value):
                return _constant(value)
            case ast.Compare(left=left, ops=[ast.In() | ast.NotIn() as word], comparators=[options]):
                wanted, among = self.value(left, scope, row), self.value(options, scope, row)
                found = some([self._relate(wanted, ast.Eq, one) for one in among]) if isinstance(among, list) else None
                return _as_ruling(found) if isinstance(word, ast.In) else opposite(_as_ruling(found))
            case ast.Compare():
                return self._chain(node, scope, row)
            case ast.BinOp(left=left, op=sign, right=right):
                return calculate(OPERATORS[type(sign)], self.value(left, scope, row), self.value(right, scope, row))
            case ast.BoolOp(op=word, values=parts):
                return (every if isinstance(word, ast.And) else some)([self.ruling(p, scope, row) for p in parts])
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return opposite(self.ruling(operand, scope, row))
            case ast.UnaryOp(op=sign, operand=operand):
                return calculate(OPERATORS[type(sign)], self.value(operand, scope, row))
            case ast.Attribute(value=ast.Name(id=link), attr=name):
                return self._read(linked, name) if (linked := row.links.get(link)) else BROKEN
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                chosen = self.ruling(test, scope, row).holds
                return BROKEN if chosen is None else self.value(body if chosen else otherwise, scope, row)
            case ast.List(elts=parts) | ast.Tuple(elts=parts):
                return [self.value(part, scope, row) for part in parts]
            case ast.Call(func=ast.Name(id=name), args=[argument]) if name in FUNCTIONS:
                return calculate(FUNCTIONS[name], self.value(argument, scope, row))
            case ast.Call(func=ast.Name(id="reach" | "at" as name)):
                return self._along_trace(name, node, scope, row)
            case ast.Call(func=ast.Attribute(value=ast.Name(id=link), attr=name)):
                return self._along_trace(name, node, scope, linked) if (linked := row.links.get(link)) else BROKEN
            case ast.Call(func=ast.Name(id=name)):
                return self._once(node, scope, None, lambda: self._aggregate(name, node, scope))
        raise SyntaxError(f"{type(node).__name__} is not part of the claim language")

    def _read(self, row: Row, name: str) -> Value:
        value = row.values.get(row.on_test.get(name, name) if self.on_test else name)
        if isinstance(value, Void):
            self.trail.met_void = True
            return value.guess(self.filling)
        if row.delta is not None and isinstance(value, Amount) and value.moves:
            self.trail.add(False, ((row.delta, row.name),))
        return value

    def _relate(self, a: Value, sign: type, b: Value) -> Ruling:
        self.tie = max(self.tie, arithmetic.tie_at(a, b))
        return relate(a, sign, b)

    def _chain(self, node: ast.Compare, scope: list[Row], row: Row) -> Ruling:
        sides, trail = self._trailed(lambda: [self.value(side, scope, row) for side in (node.left, *node.comparators)])
        links = [self._relate(sides[index], type(sign), sides[index + 1]) for index, sign in enumerate(node.ops)]
        if trail.ends and links[0].holds and isinstance(node.ops[0], ast.Lt | ast.LtE) and _is_a_distance(node.left):
            self.matches[trail.ends] = None
        return every(links)

    def _trailed(self, work: Callable[[], Any]) -> tuple[Any, _Trail]:
        outer, self.trail = self.trail, _Trail()
        result, trail, self.trail = work(), self.trail, outer
        outer.add(trail.met_void, trail.ends)
        return result, trail

    def _once(self, node: ast.AST, scope: list[Row], row: Row | None, work: Callable[[], Any]) -> Any:
        key = node, id(scope), row, self.on_test
        kept = self._kept.get(key)
        if kept and (not kept[1].met_void or kept[2] == self.filling):
            self.trail.add(kept[1].met_void, kept[1].ends)
        else:  # holding the scope keeps its id from being used again
            kept = self._kept[key] = *self._trailed(work), self.filling, scope
        return kept[0]

    def _members(self, options: dict[str | None, ast.expr], scope: list[Row]) -> list[tuple[Ruling, list[Row], Row]]:
        """Whether `where` admits each fit or group, the fits that it sees, and its first. Empty if that is unknown."""
        where, per = options.get("where"), options.get("per")
        members = [(self.ruling(where, scope, row) if where else settled(True), scope, row) for row in scope]
        members = [member for member in members if member[0].holds is not False]
        certain = [row for admitted, _, row in members if admitted.holds]
        if not certain or not per:
            return members if certain else []
        groups: dict[Hashable, list[Row]] = {}
        for row in certain if len(certain) == len(members) else []:
            key = [self.value(column, scope, row) for column in getattr(per, "elts", [per])]
            groups.setdefault(arithmetic.identity(arithmetic.plain(key)), []).append(row)
        return [(settled(True), group, group[0]) for group in groups.values()]

    def _aggregate(self, name: str, node: ast.Call, scope: list[Row]) -> Value:
        options = {keyword.arg: keyword.value for keyword in node.keywords}
        members = self._once(node.func, scope, None, lambda: self._members(options, scope))

        def each(argument: ast.expr) -> list[Value]:
            return [
                self._once(argument, seen, row, lambda: self.value(argument, seen, row))  # noqa: B023 (called at once)
                for _, seen, row in members
            ]

        if not members:
            return BROKEN
        if name in ("all", "any", "count"):
            met = map(_as_ruling, each(node.args[0] if node.args else tree("true")))
            pairs = zip((member[0] for member in members), met, strict=True)
            if name == "all":
                return every([some([opposite(admitted), holds]) for admitted, holds in pairs])
            return (some if name == "any" else arithmetic.count)([every(pair) for pair in pairs])
        if not all(member[0].holds for member in members):
            return BROKEN
        if name == "best":
            on_test, self.on_test = self.on_test, False  # a cell is chosen on validation, whatever it is judged on
            scores = [s.value for s in map(arithmetic.as_amount, each(options["by"])) if isinstance(s, Amount)]
            self.on_test = on_test
            members = [members[scores.index(min(scores))]] if len(scores) == len(members) else []
        if name in ("the", "best"):
            return each(node.args[0])[0] if len(members) == 1 else BROKEN
        return arithmetic.summarise(name, [each(argument) for argument in node.args])

    def _along_trace(self, name: str, node: ast.Call, scope: list[Row], row: Row) -> Value:
        trace, options = row.trace(), {str(keyword.arg): keyword.value for keyword in node.keywords}
        if trace is None:
            return self._read(row, f"@{name}")
        entries = (Row(row.name, row.values | entry, row.links) for entry in trace)
        if name == "reach":
            for entry in entries:
                holds = self.ruling(node.args[0], scope, entry).holds
                if holds is not False:
                    return self.value(options.get("by", tree("epoch")), scope, entry) if holds else BROKEN
            return _NEVER if trace else BROKEN
        wanted = {column: self.value(place, scope, row) for column, place in options.items()}
        for entry in entries:
            if all(relate(self._read(entry, column), ast.Eq, place).holds for column, place in wanted.items()):
                return self.value(node.args[0], scope, entry)
        return BROKEN


@cache
def _lifted(value: Any, _: type) -> Value:
    return lift(value)


def _constant(value: Any) -> Value:
    return _lifted(value, type(value))


def _as_ruling(value: Value) -> Ruling:
    return value if isinstance(value, Ruling) else settled(False) if value is None or value is NULL else UNDECIDED


def _is_a_distance(node: ast.expr) -> bool:
    match node:
        case ast.Call(func=ast.Name(id="abs"), args=[ast.BinOp(op=ast.Sub())]) | ast.Call(func=ast.Name(id="sd")):
            return True
        case ast.BinOp(ast.Call(func=ast.Name(id="max")), ast.Sub(), ast.Call(func=ast.Name(id="min"))):
            return True
    return False


def evaluate(text: str, values: dict[str, Any]) -> Any:
    """An expression over one cell's plain values."""
    root = tree(text)
    used = {name: lift(values[name]) for _, name in mentions(root) if name in values}
    return arithmetic.plain(Reader().value(root, [], Row("", dict(used))))

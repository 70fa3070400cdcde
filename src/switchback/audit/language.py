"""The claim language again, on fractions and with no notion of an unknown.

The judge carries intervals through an expression. Here a void value is filled in with a definite one, and the caller
tries many fillings.
"""

import ast
import math
import random
import re
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, NamedTuple

from switchback.audit import arithmetic
from switchback.audit.arithmetic import (
    BROKEN,
    FUNCTIONS,
    NULL,
    OPERATORS,
    UNDECIDED,
    Amount,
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
_TEXT_OR_QUOTED = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`([^`]+)`""")
TRACE = "@trace"  # what `mentions` calls a trace, and the value of one that is unknown


class Void(NamedTuple):
    guess: Callable[[int], Value]  # of each filling


@dataclass(eq=False)
class Row:
    """A fit as claims see it, or one entry of its trace."""

    name: str
    values: dict[str, Value | Void]
    links: dict[str, "Row | None"] = field(default_factory=dict)
    design: dict[str, Value] = field(default_factory=dict)  # the values that are no outcomes
    trace: Callable[[], list[dict[str, Value]]] = list  # empty if the fit is void
    on_test: dict[str, str] = field(default_factory=dict)  # column → its counterpart on the test split
    delta: float | None = None
    outside: "Row | None" = None  # of an entry: the fit for which the trace is being read


@cache
def tree(text: str) -> ast.expr:
    """A name in backticks is parsed under a stand-in, which no other word of the text starts with."""
    stand_ins: dict[str, str] = {}

    def replace(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        stand_in = f"{'q' * len(text)}{len(stand_ins)}"
        stand_ins[stand_in] = match[1]
        return f" {stand_in} "

    root = ast.parse(_TEXT_OR_QUOTED.sub(replace, text).strip(), mode="eval").body
    for node in ast.walk(root):
        for key in ("id", "attr", "arg"):
            if (name := getattr(node, key, None)) in stand_ins:
                setattr(node, key, stand_ins[name])
    return root


def mentions(node: ast.AST, *, ranking: bool = True) -> Iterator[tuple[str, str]]:
    """Each link ("" for none) and name in an expression. Without `ranking`, not those that `best` chooses by."""
    if isinstance(node, ast.Name):
        yield "", node.id
    elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
        yield node.value.id, node.attr
    else:
        for child in ast.iter_child_nodes(node):
            if isinstance(node, ast.Call) and child is node.func:
                yield from ((link, TRACE) for link, name in mentions(child) if name in ("reach", "at"))
            elif ranking or getattr(child, "arg", None) != "by":
                yield from mentions(child, ranking=ranking)


def _bare_names(node: ast.AST) -> set[str]:
    """The names that are read from the row at hand, and not through a link or by a function of other rows."""
    match node:
        case ast.Name(id=name):
            return {name}
        case ast.Call(func=ast.Name(id=name), args=[argument]) if name in FUNCTIONS:
            return _bare_names(argument)
        case ast.Call() | ast.Attribute():
            return set()
    return set().union(*map(_bare_names, ast.iter_child_nodes(node)))


def _written_out(node: ast.expr | None) -> Any:
    match node:
        case ast.List(elts=parts) | ast.Tuple(elts=parts):
            return list(map(_written_out, parts))
        case ast.Dict(keys=keys, values=parts):
            return dict(zip(map(_written_out, keys), map(_written_out, parts), strict=True))
        case ast.UnaryOp(op=sign, operand=operand):
            return OPERATORS[type(sign)](_written_out(operand))
        case ast.Name(id=name):
            return arithmetic.plain(_LITERALS[name])
    return ast.literal_eval(node or "None")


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
        self.met_close_call = self.overflowed = False
        self.matches: dict[tuple[tuple[float, str], ...], None] = {}  # the ends of each "close together" that held
        self._coin = random.Random(0)
        self._kept: dict[Hashable, tuple[Any, _Trail, int, list[Row]]] = {}

    def ruling(self, node: ast.expr, scope: list[Row], row: Row) -> Ruling:
        return _as_ruling(self.value(node, scope, row))

    def value(self, node: ast.expr, scope: list[Row], row: Row) -> Value:
        try:
            return self._value(node, scope, row)
        except OverflowError:
            self.overflowed = True
            return BROKEN

    def _value(self, node: ast.expr, scope: list[Row], row: Row) -> Value:
        match node:
            case ast.Name(id=name):
                return _LITERALS[name] if name in _LITERALS and name not in row.values else self._read(row, name)
            case ast.Constant(value=value):
                return _constant(value)
            case ast.Compare(
                left=left,
                ops=[ast.In() | ast.NotIn() as word],
                comparators=[ast.Tuple(elts=options) | ast.List(elts=options)],
            ):
                wanted = self.value(left, scope, row)
                found = some([self._relate(wanted, ast.Eq, self.value(option, scope, row)) for option in options])
                return found if isinstance(word, ast.In) else opposite(found)
            case ast.Compare():
                return self._chain(node, scope, row)
            case ast.BinOp(left=left, op=sign, right=right):
                return calculate(OPERATORS[type(sign)], self.value(left, scope, row), self.value(right, scope, row))
            case ast.BoolOp(op=word, values=parts):
                return self._joined(parts, scope, row, by_and=isinstance(word, ast.And))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return opposite(self.ruling(operand, scope, row))
            case ast.UnaryOp(op=sign, operand=operand):
                signed = self.value(operand, scope, row)
                is_same = isinstance(sign, ast.UAdd) and isinstance(
                    signed, arithmetic.Amount
                )  # +count is still a count
                return signed if is_same else calculate(OPERATORS[type(sign)], signed)
            case ast.Attribute(value=ast.Name(id=link), attr=name):
                return self._read(linked, name) if (linked := row.links.get(link)) else BROKEN
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                chosen = self.ruling(test, scope, row).holds
                return BROKEN if chosen is None else self.value(body if chosen else otherwise, scope, row)
            case ast.List() | ast.Tuple() | ast.Dict():
                return lift(_written_out(node))
            case ast.Call(func=ast.Name(id=name), args=[argument]) if name in FUNCTIONS:
                return calculate(FUNCTIONS[name], self.value(argument, scope, row))
            case ast.Call(func=ast.Name(id="reach" | "at" as name)):
                return self._along_trace(name, node, scope, row.outside or row, row.outside or row)
            case ast.Call(func=ast.Attribute(value=ast.Name(id=link), attr=name)):
                linked = row.links.get(link)
                return self._along_trace(name, node, scope, row.outside or row, linked) if linked else BROKEN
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

    def _decided(self, ruling: Ruling) -> Ruling:
        """An undecided condition is filled in too: with false, then with true, and then at random."""
        if ruling.holds is not None:
            return ruling
        self.trail.met_void = True
        return settled(self._coin.random() < 0.5 if self.filling > 1 else bool(self.filling))

    def _joined(self, parts: list[ast.expr], scope: list[Row], row: Row, *, by_and: bool) -> Ruling:
        rulings: list[Ruling] = []
        for part in parts:
            rulings.append(self.ruling(part, scope, row))
            if rulings[-1] == settled(not by_and):
                break
        return every(rulings) if by_and else some(rulings)

    def _relate(self, a: Value, sign: type, b: Value) -> Ruling:
        self.met_close_call |= arithmetic.is_close_call(a, b)
        return relate(a, sign, b)

    def _chain(self, node: ast.Compare, scope: list[Row], row: Row) -> Ruling:
        sides, trail = self._trailed(lambda: [self.value(side, scope, row) for side in (node.left, *node.comparators)])
        links = [self._relate(sides[index], type(sign), sides[index + 1]) for index, sign in enumerate(node.ops)]
        if trail.ends and links[0].holds and isinstance(node.ops[0], ast.Lt | ast.LtE) and _is_a_distance(node.left):
            self.matches[trail.ends] = None
        return every(links)

    def _trailed(self, work: Callable[[], Any]) -> tuple[Any, _Trail]:
        outer, self.trail = self.trail, _Trail()
        try:
            return work(), self.trail
        finally:
            outer.add(self.trail.met_void, self.trail.ends)
            self.trail = outer

    def _once(self, node: ast.AST, scope: list[Row], row: Row | None, work: Callable[[], Any]) -> Any:
        key = node, id(scope), row, self.on_test
        kept = self._kept.get(key)
        if kept and (not kept[1].met_void or kept[2] == self.filling):
            self.trail.add(kept[1].met_void, kept[1].ends)
        else:  # holding the scope keeps its id from being used again
            kept = self._kept[key] = *self._trailed(work), self.filling, scope
        return kept[0]

    def _members(self, options: dict[str | None, ast.expr], scope: list[Row]) -> list[tuple[Ruling, list[Row], Row]]:
        """For each fit or group that `where` admits: the ruling that does so, the fits that it sees, and its first."""
        where, per = options.get("where", tree("true")), options.get("per")
        members = [
            (ruling, scope, row) for row in scope if (ruling := self._decided(self.ruling(where, scope, row))).holds
        ]
        if not per:
            return members
        groups: dict[Hashable, list[Row]] = {}
        for _, _, row in members:
            key = [arithmetic.plain(self.value(column, scope, row)) for column in getattr(per, "elts", [per])]
            groups.setdefault(arithmetic.identity(key), []).append(row)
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
            votes = [every(pair) for pair in pairs]
            return some(votes) if name == "any" else arithmetic.count(list(map(self._decided, votes)))
        if name == "best":
            on_test, self.on_test = self.on_test, False  # a cell is chosen on validation, whatever it is judged on
            scores = [score.value for score in each(options["by"]) if isinstance(score, Amount)]
            self.on_test = on_test
            members = [members[scores.index(min(scores))]] if len(scores) == len(members) else []
        if name in ("the", "best"):
            return each(node.args[0])[0] if len(members) == 1 else BROKEN
        return arithmetic.summarise(name, [each(argument) for argument in node.args])

    def _along_trace(self, name: str, node: ast.Call, scope: list[Row], row: Row, owner: Row) -> Value:
        """`reach` or `at` on the trace of `owner`, which is `row` or a fit that it links to."""
        trace, options, argument = (
            owner.trace(),
            {keyword.arg: keyword.value for keyword in node.keywords},
            node.args[0],
        )
        logged = {column for entry in trace for column in entry}
        (clock,) = _bare_names(options["by"]) if "by" in options else ["step" if "step" in logged else "epoch"]
        needed = {n for n in _bare_names(argument) if n in logged or not (n in owner.design or n in _LITERALS)}
        entries = [
            (step.value, Row(row.name, {**owner.design, **entry}, row.links, outside=row))
            for entry in trace
            if isinstance(step := entry.get(clock), Amount) and all(entry.get(n, BROKEN) is not BROKEN for n in needed)
        ]
        if name == "reach" and entries:
            for time, entry in sorted(entries, key=lambda pair: pair[0]):
                if self._decided(self.ruling(argument, scope, entry)).holds:
                    return Amount(time, moves=True)
            never = self.value(options.get("never", ast.Constant(math.inf)), scope, row)
            return never._replace(moves=True, votes=()) if isinstance(never, Amount) else BROKEN
        if name == "at":
            if not isinstance(wanted := self.value(options["step"], scope, row), Amount):
                return BROKEN
            if there := [entry for time, entry in entries if time == wanted.value]:
                found = self.value(argument, scope, there[-1])
                return found if isinstance(found, Amount) else BROKEN
        return self._read(owner, TRACE)


_constant = lru_cache(maxsize=4096, typed=True)(lift)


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

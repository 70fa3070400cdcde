"""Evaluation of a checked expression over rows."""

import ast
import decimal
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import Any, cast

from switchback.expressions import syntax, values
from switchback.expressions.aggregates import AGGREGATES, Member
from switchback.expressions.syntax import LITERALS, RELATIONS, TRACE_FUNCTIONS, function_of, listed, options_of
from switchback.expressions.values import NULL, UNDEFINED, UNKNOWN, NoValueError, Number, Truth, Value, as_truth

Row = dict[str, Any]
"""Column → Value; "@anchor" or "@<reference>" → the linked Row; and TRACE → its Trace, unless the fit is void."""

TRACE, _FIT = "@ trace", "@ fit"
_NEVER = ast.Name("inf")
_CAUSES = {NoValueError: None, decimal.InvalidOperation: "the result is undefined, as inf - inf is"}
_ARITHMETIC: dict[type, Callable[[Number, Number], Value]] = {
    ast.Add: values.add,
    ast.Sub: values.subtract,
    ast.Mult: values.multiply,
    ast.Div: values.divide,
    ast.Mod: values.remainder,
    ast.Pow: values.power,
}


@dataclass(frozen=True)
class Trace:
    entries: list[dict[str, Any]]
    design: Row  # what a name means where the trace has no such column

    def readings(self, names: frozenset[str], by: str | None) -> list[tuple[Number, Row]]:
        """The step and the named columns of each entry that has them all."""
        entries = [
            {"epoch": number} | {name: value for name, value in entry.items() if value not in (None, "")}
            for number, entry in enumerate(self.entries, 1)
        ]
        columns = {name for entry in entries for name in entry}
        by = by or ("step" if "step" in columns else "epoch")
        wanted = {by} | {name for name in names if name in columns or not (name in self.design or name in LITERALS)}
        rows: list[Row] = [
            {name: _logged(entry[name]) for name in wanted}
            for entry in entries
            if all(name in entry and entry[name] == entry[name] for name in wanted)  # NaN is no reading
        ]
        if not rows or not all(isinstance(row[by], Number) for row in rows):
            lacking = " and ".join(sorted(wanted - columns or wanted)) if not rows else f"only numbers under {by}"
            raise NoValueError(f"the trace of cell {self.design.get('cell')} has no entries with {lacking}")
        return [(row[by], self.design | row) for row in rows]


def _logged(value: Any) -> Value:
    return values.from_plain(value == "true" if value in ("true", "false") else value, measured=True)


@lru_cache(maxsize=4096)
def bare_names(node: ast.AST) -> frozenset[str]:
    """The columns that an expression reads of its own row, outside any function that ranges over fits or entries."""
    if isinstance(node, ast.Name):
        return frozenset([node.id])
    if isinstance(node, ast.Attribute) or function_of(node) not in (None, *values.FUNCTIONS):
        return frozenset()
    return frozenset().union(*map(bare_names, node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)))


def readings_in(node: ast.AST) -> list[ast.expr]:
    """Each column, column of a linked fit, and reading of a trace that an expression mentions, in order."""
    if isinstance(node, ast.Name | ast.Attribute) or function_of(node) in TRACE_FUNCTIONS:
        return [cast(ast.expr, node)]
    children = [*node.args, *node.keywords] if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    return [reading for child in children for reading in readings_in(child)]


def link_of(reading: ast.expr) -> str | None:
    """`anchor`, or a reference's name, if a reading is of another fit."""
    node = reading.func if isinstance(reading, ast.Call) else reading
    return getattr(node.value, "id", None) if isinstance(node, ast.Attribute) else None


@dataclass
class Scope:
    """The rows that aggregates range over. `faults` gathers what was impossible, in words."""

    rows: list[Row]
    faults: list[str] = field(default_factory=list)
    _constants: dict[ast.expr, Value] = field(default_factory=dict)
    _remembered: dict[tuple[ast.Call, int], Value] = field(default_factory=dict)  # calls may stand inside others
    _members: dict[ast.Call, list[Member]] = field(default_factory=dict)

    def evaluate(self, text: str, row: Row | None = None) -> Value:
        return self.value(syntax.parse(text), row or {})

    def value(self, node: ast.expr, row: Row) -> Value:
        try:
            return _HANDLERS[type(node)](self, node, row)
        except ArithmeticError as error:
            text, cause = syntax.spelled(node), _CAUSES.get(type(error), "it has no value in range")
            self.faults.append(f"{text if '`' in text else f'`{text}`'}: {cause or error}")
            return UNDEFINED

    def members(self, node: ast.Call) -> list[Member]:
        """The fits or groups that an aggregate ranged over, each with the scope and row it was evaluated on."""
        self.value(node, {})
        return self._members.get(node, [])

    def _constant(self, node: ast.expr, _: Row) -> Value:
        if node not in self._constants:
            written = syntax.written_value(node)
            self._constants[node] = NULL if written is None else values.from_plain(written)
        return self._constants[node]

    def _name(self, node: ast.Name, row: Row) -> Value:
        return self._constant(node, row) if node.id in LITERALS and node.id not in row else row.get(node.id)

    def _linked(self, node: Any, row: Row) -> Row:
        row = row.get(_FIT, row)
        if (linked := row.get(f"@{node.value.id}")) is None:
            raise NoValueError(f"cell {row.get('cell')} has no single counterpart in {node.value.id}")
        return cast(Row, linked)

    def _attribute(self, node: ast.Attribute, row: Row) -> Value:
        return self._linked(node, row).get(node.attr)

    def _on_numbers(self, function: Callable[..., Value], nodes: list[ast.expr], row: Row) -> Value:
        operands = [self.value(node, row) for node in nodes]
        if all(type(operand) is Number for operand in operands):
            return function(*operands)
        return None if (None in operands or NULL in operands) and UNDEFINED not in operands else UNDEFINED

    def _binary(self, node: ast.BinOp, row: Row) -> Value:
        return self._on_numbers(_ARITHMETIC[type(node.op)], [node.left, node.right], row)

    def _unary(self, node: ast.UnaryOp, row: Row) -> Value:
        if isinstance(node.op, ast.Not):
            return values.negation(as_truth(self.value(node.operand, row)))
        return self._on_numbers(values.negative if isinstance(node.op, ast.USub) else lambda x: x, [node.operand], row)

    def _logic(self, node: ast.BoolOp, row: Row) -> Value:
        is_and, truths = isinstance(node.op, ast.And), []
        for operand in node.values:
            truths.append(as_truth(self.value(operand, row)))
            if truths[-1] == (values.FALSE if is_and else values.TRUE):
                break  # settled without a margin, so that it can guard what follows
        combined = values.conjunction(truths) if is_and else values.disjunction(truths)
        return Truth(combined.value, combined.margin, values.pooled_tally(truths))

    def _comparison(self, node: ast.Compare, row: Row) -> Value:
        if isinstance(node.ops[0], ast.In | ast.NotIn):
            left, options = self.value(node.left, row), listed(node.comparators[0])
            found = values.disjunction([values.compare(left, "==", self.value(option, row)) for option in options])
            return found if isinstance(node.ops[0], ast.In) else values.negation(found)
        operands = [self.value(operand, row) for operand in (node.left, *node.comparators)]
        links = [
            values.compare(a, RELATIONS[type(relation)], b)
            for relation, (a, b) in zip(node.ops, pairwise(operands), strict=True)
        ]
        if len(links) == 1:
            return links[0]
        counted = next((link.tally for link in links if link.tally), None)
        return values.conjunction(links)._replace(tally=counted)

    def _choice(self, node: ast.IfExp, row: Row) -> Value:
        condition = as_truth(self.value(node.test, row)).value
        return UNDEFINED if condition is None else self.value(node.body if condition else node.orelse, row)

    def _call(self, node: ast.Call, row: Row) -> Value:
        name = str(function_of(node))
        if name in values.FUNCTIONS:
            return self._on_numbers(values.FUNCTIONS[name], node.args, row)
        fit = row.get(_FIT, row) if name in TRACE_FUNCTIONS else None
        if (key := (node, id(fit))) not in self._remembered:
            self._remembered[key] = UNDEFINED
            self._remembered[key] = self._aggregate(name, node) if fit is None else self._along_trace(name, node, fit)
        return self._remembered[key]

    def _along_trace(self, name: str, node: ast.Call, fit: Row) -> Value:
        trace = (self._linked(node.func, fit) if isinstance(node.func, ast.Attribute) else fit).get(TRACE)
        if trace is None:
            return UNKNOWN
        options, argument = options_of(node), node.args[0]
        readings = trace.readings(bare_names(argument), getattr(options.get("by"), "id", None))
        given = self.value(options["step"] if name == "at" else options.get("never", _NEVER), fit)
        if not (isinstance(given, Number) and given.known):
            return UNDEFINED
        if name == "at":
            if not (found := [entry for step, entry in readings if step.low == given.low]):
                raise NoValueError(f"the trace of cell {trace.design.get('cell')} has no entry at that step")
            return self.value(argument, found[-1] | {_FIT: fit})
        possible = []
        for step, entry in sorted(readings, key=lambda reading: reading[0].low):
            if (holds := as_truth(self.value(argument, entry | {_FIT: fit})).value) is not False:
                possible.append(step.low)
            if holds:
                break
        else:
            possible.append(given.low)
        return Number(min(possible), max(possible), measured=True)

    def _aggregate(self, name: str, node: ast.Call) -> Value:
        options = options_of(node)
        arguments = [*node.args, *([options["by"]] if "by" in options else [])]
        where = options.get("where")
        marked = [(as_truth(self.value(where, row)) if where else values.TRUE, row) for row in self.rows]
        marked = [(included, row) for included, row in marked if included.value is not False]
        if not marked:
            raise NoValueError("it selects no cell")
        certain = [row for included, row in marked if included.value]
        if not certain or ("per" in options and len(certain) < len(marked)):
            return UNDEFINED  # the selection might be empty, or its groups are not known
        if "per" in options:
            self._members[node] = self._groups(certain, listed(options["per"]), arguments)
        else:
            self._members[node] = [self._member(included, row, arguments) for included, row in marked]
        return AGGREGATES[name].reduce(self._members[node])

    def _member(self, included: Truth, row: Row, arguments: list[ast.expr]) -> Member:
        faults = len(self.faults)
        member = Member(included, [self.value(argument, row) for argument in arguments], (self, row))
        if included.value is None:
            del self.faults[faults:]  # the row may not belong here at all
        return member

    def _groups(self, rows: list[Row], columns: list[ast.expr], arguments: list[ast.expr]) -> list[Member]:
        groups: dict[tuple[Value, ...], list[Row]] = {}
        for row in rows:
            groups.setdefault(tuple(self.value(column, row) for column in columns), []).append(row)
        scopes = (Scope(group, self.faults, self._constants) for group in groups.values())
        return [scope._member(values.TRUE, scope.rows[0], arguments) for scope in scopes]


_HANDLERS: dict[type, Callable[[Scope, Any, Row], Value]] = {
    ast.Constant: Scope._constant,
    ast.List: Scope._constant,
    ast.Dict: Scope._constant,
    ast.Name: Scope._name,
    ast.Attribute: Scope._attribute,
    ast.BinOp: Scope._binary,
    ast.UnaryOp: Scope._unary,
    ast.BoolOp: Scope._logic,
    ast.Compare: Scope._comparison,
    ast.IfExp: Scope._choice,
    ast.Call: Scope._call,
}


def typed_value(text: str, columns: Mapping[str, Any]) -> Any:
    """A setting computed from others. What is written or copied keeps its type, and whole numbers beget whole ones."""
    scope, node = Scope([]), syntax.parse(text)
    row = {name: values.from_plain(columns[name]) for name in bare_names(node) if name in columns}
    while isinstance(node, ast.IfExp) and (holds := as_truth(scope.value(node.test, row)).value) is not None:
        node = node.body if holds else node.orelse
    if (value := scope.value(node, row)) is NULL:
        return None
    if (plain := values.to_plain(value)) is None:
        raise NoValueError(scope.faults[0] if scope.faults else f"`{text}` has no value for it")
    read = [columns.get(name, LITERALS.get(name)) for name in bare_names(node)]
    read += [part.value for part in ast.walk(node) if isinstance(part, ast.Constant)]
    if isinstance(value, Number) and not any(isinstance(number, float) for number in read) and plain == int(plain):
        return int(value.low) if value.low == int(value.low) else int(plain)
    return plain

"""Evaluation of a checked expression over rows."""

import ast
import decimal
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from switchback.expressions import values
from switchback.expressions.aggregates import AGGREGATES, Member
from switchback.expressions.syntax import parse
from switchback.expressions.values import UNDEFINED, NoValueError, Number, Truth, Value, as_truth

Row = dict[str, Any]  # column → Value; and "@anchor" or "@<reference>" → the linked Row

RELATIONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
LITERALS = {"true": values.TRUE, "false": values.FALSE}
_ARITHMETIC: dict[type, Callable[[Number, Number], Value]] = {
    ast.Add: values.add,
    ast.Sub: values.subtract,
    ast.Mult: values.multiply,
    ast.Div: values.divide,
    ast.Mod: values.remainder,
    ast.Pow: values.power,
}


def grouping_columns(node: ast.expr) -> list[ast.expr]:
    return list(node.elts) if isinstance(node, ast.Tuple | ast.List) else [node]


@dataclass
class Scope:
    """The rows that aggregates range over. `faults` gathers what was impossible, in words."""

    rows: list[Row]
    faults: list[str] = field(default_factory=list)
    _aggregated: dict[ast.Call, Value] = field(default_factory=dict)

    def evaluate(self, text: str, row: Row | None = None) -> Value:
        with decimal.localcontext(values.CONTEXT):
            return self._value(parse(text), row or {})

    def _value(self, node: ast.expr, row: Row) -> Value:
        try:
            return _HANDLERS[type(node)](self, node, row)
        except ArithmeticError as error:
            cause = str(error) if isinstance(error, NoValueError) else "it has no value in range"
            self.faults.append(f"`{ast.unparse(node)}`: {cause}")
            return UNDEFINED

    def _constant(self, node: Any, _: Row) -> Value:
        return values.from_plain(node.value)

    def _name(self, node: ast.Name, row: Row) -> Value:
        return LITERALS.get(node.id) or row.get(node.id)

    def _attribute(self, node: Any, row: Row) -> Value:
        linked = row.get(f"@{node.value.id}")
        if linked is None:
            raise NoValueError(f"cell {row.get('cell')} has no single counterpart in {node.value.id}")
        return linked.get(node.attr)

    def _on_numbers(self, function: Callable[..., Value], nodes: list[ast.expr], row: Row) -> Value:
        operands = [self._value(node, row) for node in nodes]
        if all(type(operand) is Number for operand in operands):
            return function(*operands)
        return None if None in operands and UNDEFINED not in operands else UNDEFINED

    def _binary(self, node: ast.BinOp, row: Row) -> Value:
        return self._on_numbers(_ARITHMETIC[type(node.op)], [node.left, node.right], row)

    def _unary(self, node: ast.UnaryOp, row: Row) -> Value:
        if isinstance(node.op, ast.Not):
            return values.negation(as_truth(self._value(node.operand, row)))
        return self._on_numbers(values.negative if isinstance(node.op, ast.USub) else lambda x: x, [node.operand], row)

    def _logic(self, node: ast.BoolOp, row: Row) -> Value:
        is_and, truths = isinstance(node.op, ast.And), []
        for operand in node.values:
            truths.append(as_truth(self._value(operand, row)))
            if truths[-1] == (values.FALSE if is_and else values.TRUE):
                break  # settled by the design alone, so that it can guard what follows
        combined = values.conjunction(truths) if is_and else values.disjunction(truths)
        return Truth(combined.value, combined.margin, values.pooled_tally(truths))

    def _comparison(self, node: ast.Compare, row: Row) -> Value:
        if isinstance(node.ops[0], ast.In | ast.NotIn):
            left, options = self._value(node.left, row), grouping_columns(node.comparators[0])
            found = values.disjunction([values.compare(left, "==", self._value(option, row)) for option in options])
            return found if isinstance(node.ops[0], ast.In) else values.negation(found)
        operands = [self._value(operand, row) for operand in (node.left, *node.comparators)]
        links = [
            values.compare(a, RELATIONS[type(relation)], b)
            for relation, (a, b) in zip(node.ops, pairwise(operands), strict=True)
        ]
        if len(links) == 1:
            return links[0]
        counted = next((link.tally for link in links if link.tally), None)
        return values.conjunction(links)._replace(tally=counted)

    def _choice(self, node: ast.IfExp, row: Row) -> Value:
        condition = as_truth(self._value(node.test, row)).value
        return UNDEFINED if condition is None else self._value(node.body if condition else node.orelse, row)

    def _call(self, node: Any, row: Row) -> Value:
        if node.func.id in values.FUNCTIONS:
            return self._on_numbers(values.FUNCTIONS[node.func.id], node.args, row)
        if node not in self._aggregated:  # it does not depend on the row, and may stand inside another aggregate
            self._aggregated[node] = UNDEFINED
            self._aggregated[node] = self._aggregate(node)
        return self._aggregated[node]

    def _aggregate(self, node: Any) -> Value:
        options = {keyword.arg: keyword.value for keyword in node.keywords}
        arguments = [*node.args, *([options["by"]] if "by" in options else [])]
        where = options.get("where")
        marked = [(as_truth(self._value(where, row)) if where else values.TRUE, row) for row in self.rows]
        marked = [(included, row) for included, row in marked if included.value is not False]
        if not marked:
            raise NoValueError("it selects no cell")
        certain = [row for included, row in marked if included.value]
        if not certain or ("per" in options and len(certain) < len(marked)):
            return UNDEFINED  # the selection might be empty, or its groups are not known
        if "per" in options:
            members = self._groups(certain, grouping_columns(options["per"]), arguments)
        else:
            members = [self._member(included, row, arguments) for included, row in marked]
        return AGGREGATES[node.func.id].reduce(members)

    def _member(self, included: Truth, row: Row, arguments: list[ast.expr]) -> Member:
        faults = len(self.faults)
        member = Member(included, [self._value(argument, row) for argument in arguments])
        if included.value is None:
            del self.faults[faults:]  # the row may not belong here at all
        return member

    def _groups(self, rows: list[Row], columns: list[ast.expr], arguments: list[ast.expr]) -> list[Member]:
        groups: dict[tuple[Value, ...], list[Row]] = {}
        for row in rows:
            groups.setdefault(tuple(self._value(column, row) for column in columns), []).append(row)
        return [Scope(group, self.faults)._member(values.TRUE, group[0], arguments) for group in groups.values()]


_HANDLERS: dict[type, Callable[[Scope, Any, Row], Value]] = {
    ast.Constant: Scope._constant,
    ast.Name: Scope._name,
    ast.Attribute: Scope._attribute,
    ast.BinOp: Scope._binary,
    ast.UnaryOp: Scope._unary,
    ast.BoolOp: Scope._logic,
    ast.Compare: Scope._comparison,
    ast.IfExp: Scope._choice,
    ast.Call: Scope._call,
}

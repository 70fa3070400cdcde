"""Checks that an expression makes sense, before any number is in: its names, its kinds and its bands."""

import ast
import difflib
import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import pairwise

from switchback.expressions import syntax
from switchback.expressions.aggregates import AGGREGATES
from switchback.expressions.evaluation import bare_names
from switchback.expressions.syntax import LITERALS, RELATIONS, TRACE_FUNCTIONS, ExpressionError, quoted, spelled
from switchback.expressions.values import FUNCTIONS, Compound, Number, Truth, compare, from_plain
from switchback.model.errors import suggest

KINDS = {Number: "number", Truth: "truth", str: "text", Compound: "list"}
_IN_WORDS = {
    "number": "a number",
    "truth": "a condition",
    "text": "a text",
    "list": "a list or mapping",
    "null": "null",
}
_OPTIONS = {"best": {"where", "per", "by"}, "reach": {"by", "never"}, "at": {"by", "step"}}
_STEPS = ("step", "epoch")


@dataclass
class Vocabulary:
    kinds: dict[str, str]  # column → one of KINDS, or any
    outcomes: set[str] = field(default_factory=set)  # the columns known only after a fit
    texts: dict[str, set[str]] = field(default_factory=dict)  # column → every text it can hold
    links: dict[str, "Vocabulary"] = field(default_factory=dict)  # `anchor`, and each reference


def check(text: str, vocabulary: Vocabulary, wanted: str, *, per_cell: bool) -> set[str]:
    """Raise ExpressionError with every problem as its arguments, or return the columns and links used.

    A `per_cell` expression speaks of one cell's design. Any other reduces cells to one value.
    """
    checker = _Checker(vocabulary, per_cell)
    visible = set(vocabulary.kinds) - vocabulary.outcomes if per_cell else set()
    checker.expect(syntax.parse(text), wanted, visible)
    if checker.problems:
        raise ExpressionError(*dict.fromkeys(checker.problems))
    return checker.used


@dataclass
class _Checker:
    vocabulary: Vocabulary
    per_cell: bool
    used: set[str] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)
    logged: frozenset[str] = frozenset()  # within reach() or at(): names that only the trace can vouch for

    def refuse(self, problem: str) -> str:
        self.problems.append(problem)
        return "any"

    def expect(self, node: ast.expr, wanted: str, visible: set[str]) -> str:
        kind = self.kind(node, visible)
        if "any" not in (kind, wanted) and kind != wanted:
            self.refuse(f"`{spelled(node)}` is {_IN_WORDS[kind]}, where {_IN_WORDS[wanted]} is needed")
        return kind

    def kind(self, node: ast.expr, visible: set[str]) -> str:
        match node:
            case ast.Name(id=name) if name in self.vocabulary.kinds or name not in LITERALS:
                return self.column(name, visible)
            case ast.Constant() | ast.Name() | ast.List() | ast.Dict():
                try:
                    return KINDS.get(type(from_plain(syntax.written_value(node))), "null")
                except ExpressionError as error:
                    return self.refuse(f"`{spelled(node)}`: {error}")
            case ast.Attribute() | ast.BinOp() if meant := self.unquoted(node):
                return self.refuse(f"write the name {meant} in backticks, as in {quoted(meant)}")
            case ast.Attribute(value=ast.Name(id=link), attr=name):
                return self.linked(link, name, visible)
            case ast.BinOp(left=left, right=right):
                return self.operands([left, right], "number", visible)
            case ast.UnaryOp(op=op, operand=operand):
                return self.operands([operand], "truth" if isinstance(op, ast.Not) else "number", visible)
            case ast.BoolOp(values=operands):
                self.problems += _vacuous_bounds(node)
                return self.operands(operands, "truth", visible)
            case ast.Compare():
                self.problems += _vacuous_bounds(node)
                return self.comparison(node, visible)
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                self.expect(test, "truth", visible)
                return self.alike([body, otherwise], visible)
            case ast.Call() if (name := str(syntax.function_of(node))) in TRACE_FUNCTIONS:
                return self.along_trace(name, node, visible)
            case ast.Call(func=ast.Name(id=name)):
                return self.call(name, node, visible)
        return self.refuse(f"`{spelled(node)}` cannot stand here")

    def operands(self, nodes: list[ast.expr], kind: str, visible: set[str]) -> str:
        for node in nodes:
            self.expect(node, kind, visible)
        return kind

    def alike(self, nodes: list[ast.expr], visible: set[str]) -> str:
        """Values of one kind, any of which may be null."""
        given = [node for node in nodes if spelled(node) != "null" or "null" in self.vocabulary.kinds]
        return self.operands(given[1:], self.kind(given[0], visible), visible) if given else "any"

    def unquoted(self, node: ast.expr) -> str | None:
        """A column such as optim.lr or val/loss, which has been read as an operation on unknown names."""
        known = {*self.vocabulary.kinds, *self.vocabulary.links}
        if all(part.id in known for part in ast.walk(node) if isinstance(part, ast.Name)):
            return None
        text = spelled(node).replace(" ", "")
        return next((name for name in (text, text.partition(".")[2]) if name in self.vocabulary.kinds), None)

    def column(self, name: str, visible: set[str]) -> str:
        vocabulary = self.vocabulary
        if name in self.logged:
            return vocabulary.kinds.get(name, "any")
        if name not in vocabulary.kinds:
            if any(name in texts for texts in vocabulary.texts.values()):
                return self.refuse(f"unknown name {name}; a text goes in quotes, as in '{name}'")
            return self.refuse(f"unknown name '{name}'{suggest(name, vocabulary.kinds)}")
        self.used.add(name)
        if name in visible:
            return vocabulary.kinds[name]
        if self.per_cell:
            return self.refuse(f"'{name}' is not known until the fits have run; test it in `holds`, with where=")
        return self.refuse(f"'{name}' differs from cell to cell; put it inside all(), count(), mean() or the()")

    def linked(self, link: str, name: str | None, visible: set[str]) -> str:
        links = self.vocabulary.links
        if link not in links:
            return self.refuse(f"'{link}' is neither the anchor nor one of `references`{suggest(link, links)}")
        if name and name not in links[link].kinds:
            return self.refuse(f"'{link}' has no column '{name}'{suggest(name, links[link].kinds)}")
        if visible != set(self.vocabulary.kinds):
            return self.refuse(f"`{link}.{name or '…'}` belongs in `holds`, inside all(), count(), mean() or the()")
        self.used.add(f"@{link}")
        return links[link].kinds[name] if name else "any"

    def comparison(self, node: ast.Compare, visible: set[str]) -> str:
        others = node.comparators
        if any(isinstance(op, ast.In | ast.NotIn) for op in node.ops):
            if len(others) > 1 or not isinstance(others[0], ast.Tuple | ast.List) or not others[0].elts:
                return self.refuse(f"`{spelled(node)}`: write `in` with a list, as in `leg in (4, 16)`")
            others = others[0].elts
        elif not all(isinstance(op, ast.Eq | ast.NotEq) for op in node.ops):
            self.operands([node.left, *others], "number", visible)
            return "truth"
        self.alike([node.left, *others], visible)
        for side in (node.left, *others):
            if "null" in (spelled(node.left), *map(spelled, others)) and bare_names(side) & self.vocabulary.outcomes:
                self.refuse(f"`{spelled(node)}`: an outcome is never null; to ask whether a fit is void, test `status`")
        for other in others:
            for column, text in ((node.left, other), (other, node.left)):
                options = self.vocabulary.texts.get(column.id) if isinstance(column, ast.Name) else None
                value = text.value if isinstance(text, ast.Constant) else None
                if options and isinstance(value, str) and value not in options:
                    self.refuse(f"{spelled(column)} is never '{value}'{suggest(value, options)}")
        return "truth"

    def call(self, name: str, node: ast.Call, visible: set[str]) -> str:
        if name in FUNCTIONS:
            if len(node.args) != 1 or node.keywords:
                return self.refuse(f"{name}() takes one number{_comma_hint(node)}")
            return self.operands(node.args, "number", visible)
        if name not in AGGREGATES:
            return self.refuse(f"unknown function '{name}'{suggest(name, [*FUNCTIONS, *AGGREGATES, *TRACE_FUNCTIONS])}")
        if self.per_cell:
            return self.refuse(f"{name}() ranges over cells, but this expression is about a single cell")
        aggregate, options = AGGREGATES[name], self.options(name, node)
        if len(node.args) != len(aggregate.takes) and (name != "count" or node.args):
            return self.refuse(f"{name}() takes {len(aggregate.takes)} argument(s){_comma_hint(node)}")
        inner, checker = set(self.vocabulary.kinds), replace(self, logged=frozenset())
        if "where" in options:
            checker.expect(options["where"], "truth", inner)
        if "per" in options:
            inner = self.group_columns(options["per"]) | (set() if visible == inner else visible)
        if "by" in options:
            checker.expect(options["by"], "number", inner)
        elif name == "best":
            self.refuse("best() needs by=, the column whose lowest value chooses the cell")
        kinds = [checker.expect(part, kind, inner) for part, kind in zip(node.args, aggregate.takes, strict=False)]
        return kinds[0] if aggregate.gives == "same" else aggregate.gives

    def options(self, name: str, node: ast.Call) -> dict[str, ast.expr]:
        options, allowed = syntax.options_of(node), _OPTIONS.get(name, {"where", "per"})
        for option in sorted(set(options) - allowed):
            self.refuse(f"{name}() has no option '{option}'{suggest(option, allowed)}")
        if len(options) < len(node.keywords):
            self.refuse(f"{name}() is given the same option twice")
        return options

    def along_trace(self, name: str, node: ast.Call, visible: set[str]) -> str:
        kinds, options = self.vocabulary.kinds, self.options(name, node)
        if self.per_cell or visible != set(kinds):
            return self.refuse(f"{name}() reads one fit's trace, so it belongs inside all(), count(), mean() or the()")
        if isinstance(node.func, ast.Attribute):
            self.linked(spelled(node.func.value).strip("`"), None, visible)
        by = options.get("by", ast.Name("step"))
        if len(node.args) != 1 or not isinstance(by, ast.Name) or (name == "at" and "step" not in options):
            example = "reach(loss <= 3, by=tokens)" if name == "reach" else "at(loss, step=100, by=epoch)"
            return self.refuse(f"write {name}() as in {example}, where by= may be left out{_comma_hint(node)}")
        logged = (bare_names(node.args[0]) | {by.id}) - LITERALS.keys()
        for column in sorted(logged - {*kinds, *_STEPS}):  # a trace's columns are not declared, so catch slips
            for near in difflib.get_close_matches(column, self.vocabulary.outcomes, n=1, cutoff=0.85):
                self.refuse(f"unknown name '{column}'; did you mean '{near}'? If not, list it under `metrics`")
        for column in sorted(logged & {"delta", "test_delta", "status"}):
            self.refuse(f"a trace has no '{column}'; to compare with the anchor, write {name}(…) - anchor.{name}(…)")
        replace(self, logged=logged).expect(node.args[0], "truth" if name == "reach" else "number", visible)
        given = [options[key] for key in ("step", "never") if key in options]
        return replace(self, logged=frozenset()).operands(given, "number", visible)

    def group_columns(self, node: ast.expr) -> set[str]:
        design, names = set(self.vocabulary.kinds) - self.vocabulary.outcomes, set()
        for column in syntax.listed(node):
            name = column.id if isinstance(column, ast.Name) else spelled(column)
            if name not in design:
                self.refuse(f"per= takes columns of the design, not `{name}`{suggest(name, design)}")
            names.add(name)
        return names


def _comma_hint(node: ast.Call) -> str:
    split_number = any(isinstance(argument, ast.Constant) for argument in node.args[1:])
    return "; write a decimal point, not a comma" if split_number else ""


def _vacuous_bounds(node: ast.BoolOp | ast.Compare) -> list[str]:
    """What is wrong with the constant bounds that a condition puts on one quantity, in words."""
    either = isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or)
    bounds: dict[str, list[tuple[float | None, str, float | None]]] = defaultdict(list)
    for part in node.values if isinstance(node, ast.BoolOp) else [node]:
        if isinstance(part, ast.Compare) and not (either and len(part.ops) > 1):
            for op, (a, b) in zip(part.ops, pairwise([part.left, *part.comparators]), strict=True):
                left, right = syntax.constant(a), syntax.constant(b)
                if type(op) in RELATIONS and (left is None) != (right is None):
                    bounds[ast.dump(a if left is None else b)].append((left, RELATIONS[type(op)], right))
    for limits in bounds.values():
        edges = sorted(value for left, _, right in limits for value in (left, right) if value is not None)
        probes = [-1e305, *edges, *((a + b) / 2 for a, b in pairwise(filter(math.isfinite, edges))), 1e305]
        met = [[_meets(probe, *limit) for limit in limits] for probe in probes]
        if either and all(map(any, met)):
            return [f"`{spelled(node)}` holds for every value"]
        if not either and not any(map(all, met)):
            return [f"`{spelled(node)}` holds for no value; is the band reversed?"]
    return []


def _meets(probe: float, left: float | None, relation: str, right: float | None) -> bool:
    a, b = (from_plain(probe if side is None else side) for side in (left, right))
    return bool(compare(a, relation, b).value)

"""Checks that an expression makes sense, before any number is in: its names, its kinds and its bands."""

import ast
from dataclasses import dataclass, field

from switchback.model.errors import suggest
from switchback.expressions.aggregates import AGGREGATES
from switchback.expressions.bounds import vacuous_bounds
from switchback.expressions.evaluation import LITERALS, grouping_columns
from switchback.expressions.syntax import ExpressionError, parse
from switchback.expressions.values import FUNCTIONS

_IN_WORDS = {"number": "a number", "truth": "a condition", "text": "a text"}


@dataclass
class Vocabulary:
    kinds: dict[str, str]  # column → number, truth, text or any
    outcomes: set[str] = field(default_factory=set)  # the columns known only after a fit
    texts: dict[str, set[str]] = field(default_factory=dict)  # column → every text it can hold
    links: dict[str, "Vocabulary"] = field(default_factory=dict)  # `anchor`, and each reference


def check(text: str, vocabulary: Vocabulary, wanted: str, *, per_cell: bool) -> set[str]:
    """Raise ExpressionError with every problem as its arguments, or return the columns and links used.

    A `per_cell` expression speaks of one cell's design. Any other reduces cells to one value.
    """
    checker = _Checker(vocabulary, per_cell)
    visible = set(vocabulary.kinds) - vocabulary.outcomes if per_cell else set()
    checker.expect(parse(text), wanted, visible)
    if checker.problems:
        raise ExpressionError(*dict.fromkeys(checker.problems))
    return checker.used


@dataclass
class _Checker:
    vocabulary: Vocabulary
    per_cell: bool
    used: set[str] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)

    def refuse(self, problem: str) -> str:
        self.problems.append(problem)
        return "any"

    def expect(self, node: ast.expr, wanted: str, visible: set[str]) -> str:
        kind = self.kind(node, visible)
        if "any" not in (kind, wanted) and kind != wanted:
            self.refuse(f"`{ast.unparse(node)}` is {_IN_WORDS[kind]}, where {_IN_WORDS[wanted]} is needed")
        return kind

    def kind(self, node: ast.expr, visible: set[str]) -> str:
        match node:
            case ast.Constant(value=value):
                return "truth" if isinstance(value, bool) else "text" if isinstance(value, str) else "number"
            case ast.Name(id=name):
                return "truth" if name in LITERALS else self.column(name, visible)
            case ast.Attribute(value=ast.Name(id=link), attr=name):
                return self.linked(link, name, visible)
            case ast.BinOp(left=left, right=right):
                return self.operands([left, right], "number", visible)
            case ast.UnaryOp(op=op, operand=operand):
                return self.operands([operand], "truth" if isinstance(op, ast.Not) else "number", visible)
            case ast.BoolOp(values=operands):
                self.problems += vacuous_bounds(node)
                return self.operands(operands, "truth", visible)
            case ast.Compare():
                self.problems += vacuous_bounds(node)
                return self.comparison(node, visible)
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                self.expect(test, "truth", visible)
                return self.expect(otherwise, self.kind(body, visible), visible)
            case ast.Call(func=ast.Name(id=name)):
                return self.call(name, node, visible)
        return self.refuse(f"`{ast.unparse(node)}` cannot stand here")

    def operands(self, nodes: list[ast.expr], kind: str, visible: set[str]) -> str:
        for node in nodes:
            self.expect(node, kind, visible)
        return kind

    def column(self, name: str, visible: set[str]) -> str:
        vocabulary = self.vocabulary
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

    def linked(self, link: str, name: str, visible: set[str]) -> str:
        links = self.vocabulary.links
        if link not in links:
            return self.refuse(f"'{link}' is neither the anchor nor one of `references`{suggest(link, links)}")
        if name not in links[link].kinds:
            return self.refuse(f"'{link}' has no column '{name}'{suggest(name, links[link].kinds)}")
        if visible != set(self.vocabulary.kinds):
            return self.refuse(f"`{link}.{name}` belongs in `holds`, inside all(), count(), mean() or the()")
        self.used.add(f"@{link}")
        return links[link].kinds[name]

    def comparison(self, node: ast.Compare, visible: set[str]) -> str:
        others = node.comparators
        if any(isinstance(op, ast.In | ast.NotIn) for op in node.ops):
            if len(others) > 1 or not isinstance(others[0], ast.Tuple | ast.List) or not others[0].elts:
                return self.refuse(f"`{ast.unparse(node)}`: write `in` with a list, as in `leg in (4, 16)`")
            others = others[0].elts
        elif not all(isinstance(op, ast.Eq | ast.NotEq) for op in node.ops):
            self.operands([node.left, *others], "number", visible)
            return "truth"
        self.operands(others, self.kind(node.left, visible), visible)
        for other in others:
            for column, text in ((node.left, other), (other, node.left)):
                options = self.vocabulary.texts.get(column.id) if isinstance(column, ast.Name) else None
                value = text.value if isinstance(text, ast.Constant) else None
                if options and isinstance(value, str) and value not in options:
                    self.refuse(f"{ast.unparse(column)} is never '{value}'{suggest(value, options)}")
        return "truth"

    def call(self, name: str, node: ast.Call, visible: set[str]) -> str:
        if name in FUNCTIONS:
            if len(node.args) != 1 or node.keywords:
                return self.refuse(f"{name}() takes one number{_comma_hint(node)}")
            return self.operands(node.args, "number", visible)
        if name not in AGGREGATES:
            return self.refuse(f"unknown function '{name}'{suggest(name, [*FUNCTIONS, *AGGREGATES])}")
        if self.per_cell:
            return self.refuse(f"{name}() ranges over cells, but this expression is about a single cell")
        aggregate, options = AGGREGATES[name], {str(keyword.arg): keyword.value for keyword in node.keywords}
        allowed = {"where", "per", "by"} if name == "best" else {"where", "per"}
        for option in sorted(set(options) - allowed):
            self.refuse(f"{name}() has no option '{option}'{suggest(option, allowed)}")
        if len(options) < len(node.keywords):
            self.refuse(f"{name}() is given the same option twice")
        if len(node.args) != len(aggregate.takes) and (name != "count" or node.args):
            return self.refuse(f"{name}() takes {len(aggregate.takes)} argument(s){_comma_hint(node)}")
        inner = set(self.vocabulary.kinds)
        if "where" in options:
            self.expect(options["where"], "truth", inner)
        if "per" in options:
            inner = self.group_columns(options["per"]) | (set() if visible == inner else visible)
        if "by" in options:
            self.expect(options["by"], "number", inner)
        elif name == "best":
            self.refuse("best() needs by=, the column whose lowest value chooses the cell")
        kinds = [self.expect(argument, kind, inner) for argument, kind in zip(node.args, aggregate.takes, strict=False)]
        return kinds[0] if aggregate.gives == "same" else aggregate.gives

    def group_columns(self, node: ast.expr) -> set[str]:
        design, names = set(self.vocabulary.kinds) - self.vocabulary.outcomes, set()
        for column in grouping_columns(node):
            name = ast.unparse(column)
            if name not in design:
                self.refuse(f"per= takes columns of the design, not `{name}`{suggest(name, design)}")
            names.add(name)
        return names


def _comma_hint(node: ast.Call) -> str:
    split_number = any(isinstance(argument, ast.Constant) for argument in node.args[1:])
    return "; write a decimal point, not a comma" if split_number else ""

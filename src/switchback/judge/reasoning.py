"""An evaluated condition taken apart: what it counts, which comparison decides it, and how to say so in words."""

import ast
import copy
import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple, cast

from switchback.expressions import aggregates, arithmetic, syntax, values
from switchback.expressions.aggregates import AGGREGATES, Member
from switchback.expressions.evaluation import Row, Scope, link_of, readings_in
from switchback.expressions.syntax import RELATIONS, function_of, options_of
from switchback.expressions.values import Number, Truth, Value, as_truth
from switchback.model.values import value_text, whole_if_possible
from switchback.model.wording import number, plural, signed

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_SYMBOLS = {"<=": "≤", ">=": "≥", "==": "=", "!=": "≠", "-": "−", "*": "×"}
_IN_WORDS = {"<": "below", "<=": "at most", ">": "above", ">=": "at least"}
_NOTES = {"where": "for {}", "per": "by {}", "never": "{} if never"}
_NAMES = {"delta": "Δ", "test_delta": "test Δ"}
_SUMMARIES = {"min": "lowest", "max": "highest", "sum": "total", "sd": "standard deviation of"}


class Site(NamedTuple):
    """Where an expression is evaluated: on one fit, or on the fits of a scope."""

    scope: Scope
    row: Row
    is_fit: bool = False

    @staticmethod
    def of(call: ast.Call, member: Member) -> "Site":
        scope, row = member.source
        return Site(scope, row, "per" not in options_of(call))

    def value(self, node: ast.expr) -> Value:
        return self.scope.value(node, self.row)

    def truth(self, node: ast.expr) -> Truth:
        return as_truth(self.value(node))

    def fits_read(self, node: ast.AST) -> list[Row]:
        """The rows that the aggregates within an expression range over."""
        rows = []
        if isinstance(node, ast.Call) and function_of(node) in AGGREGATES:
            for member in self.scope.members(node):
                rows += rows_behind(node, member)
            rows = rows or self.scope.rows  # which of them it would range over is not known
        else:
            rows = [row for child in ast.iter_child_nodes(node) for row in self.fits_read(child)]
        return list({id(row): row for row in rows}.values())


def rows_behind(call: ast.Call, member: Member) -> list[Row]:
    site = Site.of(call, member)
    if site.is_fit:
        return [site.row]
    return [row for argument in call.args for row in site.fits_read(argument)] or site.scope.rows


@lru_cache(maxsize=4096)
def positive(node: ast.expr, negate: bool = False) -> ast.expr:
    """The same condition with each `not` moved inwards, so that a row which meets its test speaks for the claim."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return positive(node.operand, not negate)
    if isinstance(node, ast.BoolOp):
        op = ast.And() if isinstance(node.op, ast.And) != negate else ast.Or()
        return ast.BoolOp(op, [positive(part, negate) for part in node.values])
    if isinstance(node, ast.Call) and (name := function_of(node)) in ("all", "any"):
        name = "all" if (name == "all") != negate else "any"
        return ast.Call(ast.Name(name), [positive(node.args[0], negate)], node.keywords)
    return ast.UnaryOp(ast.Not(), node) if negate else node


class Quantifier(NamedTuple):
    """`all`, `any`, or a count held to fixed bounds."""

    call: ast.Call
    least: float = 0
    most: float = math.inf

    @staticmethod
    def of(node: ast.expr) -> "Quantifier | None":
        if isinstance(node, ast.Call) and function_of(node) in ("all", "any"):
            return Quantifier(node, least=1)
        links = list(_links(node))
        if not links or len({id(subject) for subject, _, _ in links}) > 1:
            return None
        call, least, most = links[0][0], 0.0, math.inf
        for _, relation, bound in links:
            size = syntax.constant(bound)
            if size is None or not math.isfinite(size) or relation == "!=":
                return None
            if relation[0] != "<":
                least = math.floor(size) + 1 if relation == ">" else math.ceil(size)
            if relation[0] != ">":
                most = math.ceil(size) - 1 if relation == "<" else math.floor(size)
        is_count = isinstance(call, ast.Call) and function_of(call) == "count" and call.args
        return Quantifier(call, least, most) if is_count and isinstance(call, ast.Call) else None

    @property
    def kind(self) -> str:
        return str(function_of(self.call))

    @property
    def condition(self) -> ast.expr:
        return positive(self.call.args[0])

    @property
    def per(self) -> list[str]:
        per = options_of(self.call).get("per")
        return [column.id for column in syntax.listed(per) if isinstance(column, ast.Name)] if per else []

    @property
    def noun(self) -> str:
        return "seed" if self.per == ["seed"] else "group" if self.per else "fit"

    @property
    def needs(self) -> str:
        if self.most == math.inf:
            return f"at least {self.least} needed"
        if self.least <= 0:
            return f"at most {self.most} allowed"
        return f"exactly {self.most} needed" if self.least == self.most else f"{self.least} to {self.most} needed"

    def truth_of(self, member: Member) -> Truth:
        return aggregates.is_no_exception(member) if self.kind == "all" else aggregates.is_example(member)

    def deciding(self, scope: Scope, overall: Truth) -> Member | None:
        """The member whose margin is the whole condition's; or one that is unknown, if that is."""
        expected = overall if self.least > 0 else values.negation(overall)

        def unlikeness(member: Member) -> tuple[bool, bool]:
            truth = self.truth_of(member)
            return overall.margin not in (truth.margin, arithmetic.negated(truth.margin)), truth.value != expected.value

        return min(scope.members(self.call), key=unlikeness, default=None)


def share(truths: list[Truth], noun: str) -> str:
    met, unknown, of = values.tally(truths)
    return f"{met:,} of {plural(of, noun)}" + (f", {unknown:,} unknown" if unknown else "")


def count_in_words(scope: Scope, text: str) -> str:
    """What was counted, and how many were needed where that is not all."""
    node = positive(syntax.parse(text))
    if (quantifier := Quantifier.of(node)) and (members := scope.members(quantifier.call)):
        counted = share(list(map(quantifier.truth_of, members)), quantifier.noun)
        return counted if quantifier.kind == "all" else f"{counted}, {quantifier.needs}"
    parts = node.values if isinstance(node, ast.BoolOp) else [node]
    either = isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or)
    return share([Site(scope, {}).truth(part) for part in parts], "condition") + ", at least 1 needed" * either


def _links(node: ast.expr) -> Iterator[tuple[ast.expr, str, ast.expr]]:
    """The comparisons of a chain, each with what is measured on the left."""
    if isinstance(node, ast.Compare) and type(node.ops[0]) in RELATIONS:
        for op, (a, b) in zip(node.ops, pairwise([node.left, *node.comparators]), strict=True):
            relation = RELATIONS[type(op)]
            yield (b, _MIRRORED[relation], a) if _is_fixed(a) else (a, relation, b)


def _denied(node: ast.AST) -> tuple[ast.expr, str, ast.expr] | None:
    """`not a < b` as a ≥ b."""
    links = list(_links(node.operand)) if isinstance(node, ast.UnaryOp) else []
    return (links[0][0], _OPPOSITE[links[0][1]], links[0][2]) if len(links) == 1 else None


@lru_cache(maxsize=4096)
def _is_fixed(node: ast.expr) -> bool:
    names = {getattr(reading, "id", None) for reading in readings_in(node)}
    return names <= syntax.LITERALS.keys() and not any(function_of(part) in AGGREGATES for part in ast.walk(node))


def deciding_part(site: Site, node: ast.BoolOp) -> ast.expr:
    overall = site.truth(node)
    matches = (part for part in node.values if site.truth(part)[:2] == overall[:2])
    return next(matches, None) or next(part for part in node.values if site.truth(part).value == overall.value)


class Test(NamedTuple):
    """The one comparison on which a condition turns."""

    site: Site
    truth: Truth
    subject: ast.expr
    relation: str = ""  # none if the subject is itself a condition
    bound: ast.expr = ast.Name("true")
    band: tuple[ast.expr, ...] = ()  # the ends of a chain such as 1 <= x <= 3
    path: tuple[tuple[Quantifier, Row], ...] = ()  # the fits or groups within which it stands

    @staticmethod
    def deciding(site: Site, node: ast.expr) -> "Test":
        truth = site.truth(node)
        if isinstance(node, ast.BoolOp):
            return Test.deciding(site, deciding_part(site, node))
        quantifier = None if site.is_fit else Quantifier.of(node)
        if quantifier and (member := quantifier.deciding(site.scope, truth)):
            inner = Test.deciding(Site.of(quantifier.call, member), quantifier.condition)
            return inner._replace(path=((quantifier, member.source[1]), *inner.path))
        if denied := _denied(node):
            return Test(site, truth, *denied)
        tests = [
            Test(site, values.compare(site.value(a), relation, site.value(b)), a, relation, b)
            for a, relation, b in _links(node)
        ]
        if len(tests) == 2 and tests[0].subject is tests[1].subject:
            tests = [test._replace(band=(tests[0].bound, tests[1].bound)) for test in tests]
        return min(tests, key=lambda t: (t.truth.value != truth.value, t.truth.margin), default=Test(site, truth, node))

    @property
    def _decimals(self) -> int | None:
        """Enough to show that the two sides differ."""
        gap = abs(arithmetic.nearest_double(self.truth.margin))
        return min(max(4, -math.floor(math.log10(gap))), 12) if 0 < gap < 1 else None

    def _shown(self, node: ast.expr) -> str:
        return words(node) if syntax.constant(node) is not None else shown(node, self.site.value(node), self._decimals)

    @property
    def found(self) -> str:
        return self._shown(self.subject)

    @property
    def needed(self) -> str:
        if self.band:
            return " to ".join(map(self._shown, self.band))
        return f"{_SYMBOLS.get(self.relation, self.relation)} {self._shown(self.bound)}".strip()

    @property
    def statement(self) -> str:
        """Such as "Δ is −0.0034, which is 0.0066 short of −0.01"."""
        start, holds = f"{words(self.subject)} is {self.found}", self.truth.value
        if holds is None or not self.relation:
            return start
        bound, is_fixed = self._shown(self.bound), _is_fixed(self.bound)
        if self.relation in ("==", "!="):
            is_equal = holds == (self.relation == "==")
            return start + (f", not {bound}" * (not is_equal) if is_fixed else f" and {words(self.bound)} is {bound}")
        subject, limit = self.site.value(self.subject), self.site.value(self.bound)
        gap, wanted = abs(arithmetic.nearest_double(self.truth.margin)), _IN_WORDS[self.relation]
        if not (isinstance(subject, Number) and isinstance(limit, Number)):
            return start
        is_sized = 0 < gap < math.inf and not subject.counted
        size = ("" if subject.known and limit.known else "at least ") + number(gap if is_sized else 0, self._decimals)
        is_upward = self.relation[0] == ">"
        if not is_fixed:
            by = f", a gap of {size}" * is_sized
            needs = f"the first {'is' if holds else 'had to be'} {wanted} the second"
            return f"{start} and {words(self.bound)} is {bound}{by}, {'so' if holds else 'but'} {needs}"
        if not is_sized or limit.low == 0:
            return f"{start}, {'which is' if holds else 'but had to be'} {wanted} {bound}"
        if self.band:
            return f"{start}, which is {size} {'inside' if holds else 'outside'} the band {self.needed}"
        if holds:
            return f"{start}, which is {size} {'above' if is_upward else 'below'} {bound}"
        if (limit.low > 0) == is_upward:
            return f"{start}, which is {size} short of {bound}"
        return f"{start}, which is {size} {'under' if is_upward else 'over'} the limit of {bound}"


def _core(node: ast.expr) -> ast.expr:
    """What a summary is a summary of, where it is in the same units."""
    is_summary = isinstance(node, ast.Call) and function_of(node) in ("the", "mean", "median", "min", "max", "best")
    return _core(node.args[0]) if is_summary and isinstance(node, ast.Call) else node


def shown(node: ast.expr, value: Value, decimals: int | None = None) -> str:
    """A value, with a sign if its expression is a difference."""
    core, plain = _core(node), values.to_plain(value)
    if not isinstance(value, Number):
        return "–" if value is None else "unknown" if plain is None and value is not values.NULL else value_text(plain)
    if plain == math.inf and function_of(core) == "reach":
        return "never"
    is_difference = getattr(core, "id", None) in _NAMES or isinstance(getattr(core, "op", None), ast.Sub)
    low, high = (arithmetic.nearest_double(end) for end in value[:2])
    write = signed if is_difference else number
    if value.known:
        return write(low if plain is None else plain, decimals)
    if math.isfinite(low) and math.isfinite(high):
        return f"{write(low, decimals)} to {write(high, decimals)}"
    if math.isfinite(high):
        return f"at most {write(high, decimals)}"
    return f"at least {write(low, decimals)}" if math.isfinite(low) and low else "unknown"


@lru_cache(maxsize=4096)
def without_divergence(node: ast.expr) -> ast.expr:
    """`y` in place of each `x if status == 'diverged' else y`."""

    class Pruner(ast.NodeTransformer):
        def visit_IfExp(self, part: ast.IfExp) -> Any:
            is_guard = ast.unparse(part.test).removeprefix("anchor.") == "status == 'diverged'"
            return self.visit(part.orelse) if is_guard else self.generic_visit(part)

    return cast(ast.expr, Pruner().visit(copy.deepcopy(node)))


def words(node: ast.expr) -> str:
    """An expression for a reader who does not know the language."""
    if isinstance(node, ast.Call) and function_of(node) == "the" and not node.keywords:
        return words(node.args[0])
    phrases: list[str] = []

    class Phraser(ast.NodeTransformer):
        def visit(self, part: Any) -> Any:
            if (phrase := _phrase(part)) is None:
                return self.generic_visit(part)
            phrases.append(phrase)
            return ast.Name(f"{{{len(phrases) - 1}}}")

    frame = ast.unparse(Phraser().visit(copy.deepcopy(node)))
    return " ".join(_SYMBOLS.get(token, token) for token in frame.split(" ")).format(*phrases)


def _phrase(node: Any) -> str | None:
    if isinstance(node, ast.expr) and (size := syntax.constant(node)) is not None:
        return str(whole_if_possible(size)).replace("-", "−").replace("inf", "∞")
    if isinstance(node, ast.Constant | ast.Dict):
        return value_text(syntax.written_value(node))
    if isinstance(node, ast.Name):
        return _NAMES.get(node.id, node.id)
    if denied := _denied(node):
        return f"{words(denied[0])} {_SYMBOLS.get(denied[1], denied[1])} {words(denied[2])}"
    if not isinstance(node, ast.Call | ast.Attribute):
        return None
    owner = {None: "", "anchor": "the anchor's "}.get(link := link_of(node), f"{link}'s ")
    if isinstance(node, ast.Attribute):
        return owner + _NAMES.get(node.attr, node.attr)
    name, options = str(function_of(node)), {key: words(value) for key, value in options_of(node).items()}
    first = words(node.args[0]) if node.args else ""
    if name in values.FUNCTIONS:
        return f"|{first}|" if name == "abs" else f"{name}({first})"
    inner = f"({first})" if node.args and isinstance(node.args[0], ast.BinOp | ast.IfExp) else first
    step, noun = options.get("by", "step"), "group" if "per" in options else "fit"
    phrase = {
        "reach": f"{owner or 'the '}first {step} with {first}",
        "at": f"{owner}{inner} at {step} {options.get('step')}",
        "the": inner,
        "best": f"{inner} at the lowest {step}".replace("lowest -", "highest "),
        "count": f"the number of {noun}s" + f" with {first}" * bool(first),
        "all": f"{first} in every {noun}",
        "any": f"{first} in some {noun}",
        "slope": f"the slope of {first} against {words(node.args[-1]) if node.args else ''}",
    }.get(name, f"the {_SUMMARIES.get(name, name)} {inner.removeprefix('the ')}")
    match options_of(node).get("where"):
        case ast.Compare(left=ast.Name(), ops=[ast.Eq()], comparators=[value]) if _is_fixed(value):
            phrase += " at " + options.pop("where").replace(" = ", " ", 1)
    notes = [form.format(options[key]) for key, form in _NOTES.items() if key in options]
    return phrase + f" ({', '.join(notes)})" * bool(notes)

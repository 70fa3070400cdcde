"""A recorded study as its figures read it: values, traces, names for cells, and where claims are decided."""

import ast
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Literal

from switchback.expressions import syntax
from switchback.expressions.evaluation import Scope
from switchback.expressions.values import Number, to_plain
from switchback.lifecycle.recorded import RecordedStudy
from switchback.model.experiment import Goal
from switchback.model.lock import Lock
from switchback.model.outcome import Fit
from switchback.model.values import describe, value_key, value_text
from switchback.report.figures.chart import Axis, Threshold, grouped, number

_KEEP_UNITS = ("the", "mean", "median", "min", "max")  # a bound on one of these is a bound on its argument's axis


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def shown(value: Any, digits: int = 4) -> str:
    return number(value, digits) if isinstance(value, float) else value_text(value)


def in_order(values: Iterable[Any]) -> list[Any]:
    """Each once: numbers rising, then the rest as they came."""
    distinct = {value_key(value): value for value in values}.values()
    return sorted(distinct, key=lambda value: (0, value) if is_number(value) else (1, 0))


def names_of(values: Sequence[Any]) -> list[str]:
    """For distinct values, with as many digits as tell them apart."""
    for spell in (shown, lambda value: shown(value, 8), value_text):
        if len(set(names := list(map(spell, values)))) == len(values):
            return names
    return list(map(repr, values))


@dataclass
class Subject:
    study: RecordedStudy

    @property
    def lock(self) -> Lock:
        return self.study.lock

    @property
    def better(self) -> Literal[-1, 1]:
        return 1 if self.lock.columns.goal == Goal.MAX else -1

    # Values

    def value(self, fit: Fit, expression: str) -> Any:
        """As a plain value; None if it has none."""
        node, table = syntax.parse(expression), self.study.table
        if isinstance(node, ast.Name) and node.id in table.rows[fit]:
            return table.value(fit, node.id)
        return to_plain(Scope([]).value(node, table.rows[fit]))

    def number(self, fit: Fit, expression: str) -> float:
        return float(value) if is_number(value := self.value(fit, expression)) else math.nan

    def is_void(self, fit: Fit, expression: str) -> bool:
        """Whether the expression would have a value, had this fit and its anchor not diverged or failed."""
        value = Scope([]).evaluate(expression, self.study.table.rows[fit])
        return isinstance(value, Number) and not value.known

    def trace(self, fit: Fit, column: str) -> list[float]:
        entries = self.study.outcomes[fit].trace
        if column == "seconds" and not any(column in entry for entry in entries):
            laps = self.study.provenance.fits.get(str(fit), {}).get("epoch_seconds", [])
            return [*accumulate(laps), *[math.nan] * len(entries)][: len(entries)]
        return [entry[column] if is_number(entry.get(column)) else math.nan for entry in entries]

    def curve(self, fit: Fit, x: str, y: str) -> list[tuple[float, float]]:
        """The entries of its trace that have both columns."""
        pairs = zip(self.trace(fit, x), self.trace(fit, y), strict=True)
        return [pair for pair in pairs if math.isfinite(pair[0]) and not math.isnan(pair[1])]

    @cached_property
    def trace_columns(self) -> list[str]:
        entries = (entry for outcome in self.study.outcomes.values() for entry in outcome.trace)
        columns = dict.fromkeys(name for entry in entries for name, value in entry.items() if is_number(value))
        is_timed = bool(columns) and any("epoch_seconds" in fit for fit in self.study.provenance.fits.values())
        return list(columns | ({"seconds": None} if is_timed else {}))

    # Names

    def axis(self, expression: str, **more: Any) -> Axis:
        columns, node = self.lock.columns, syntax.parse(expression)
        name = node.id if isinstance(node, ast.Name) else expression
        outcome = columns.differences.get(name)
        label = self.lock.experiment.labels.get(name, f"Δ {outcome} (cell − anchor)" if outcome else name)
        is_goal = (outcome or name) in columns.differences.values()
        return Axis(label, self.better if is_goal else 0, has_origin=bool(outcome), **more)

    def setting(self, cell: str, name: str) -> Any:
        return self.lock.cells[cell].settings.get(name)

    def varying(self, cells: Sequence[str]) -> list[str]:
        names = self.lock.columns.settings
        return [name for name in names if len({value_key(self.setting(cell, name)) for cell in cells}) > 1]

    @cached_property
    def method(self) -> str | None:
        """The setting that seems to name the methods being compared."""
        cells, compared = self.lock.cell_ids, self.lock.anchor or {}
        names = self.varying(cells) or self.lock.columns.settings
        return self.first_text(cells, sorted(names, key=lambda name: name not in compared))

    def by_method(self, cells: Sequence[str]) -> list[list[str]]:
        return list(grouped(cells, lambda cell: self.method and self.setting(cell, self.method)).values())

    @cached_property
    def _words(self) -> dict[str, dict[str, str]]:
        """For each cell, the settings that tell it from the others. Those that follow from its method are left out."""
        cells, spellings = self.lock.cell_ids, {}
        varying = self.varying(cells) or self.lock.columns.settings
        for name in varying:
            values = in_order(self.setting(cell, name) for cell in cells)
            spellings[name] = dict(zip(map(value_key, values), names_of(values), strict=True))
        method, words = self.method, {}
        for kin in self.by_method(cells):
            names = [method, *self.varying(kin)] if method else varying
            for cell in kin:
                given = self.lock.cells[cell].settings
                words[cell] = {name: spellings[name][value_key(given[name])] for name in names if name in given}
        return words

    def first_text(self, cells: Sequence[str], names: Sequence[str]) -> str | None:
        """The first setting that is a text in each of these cells, as a method's name is."""
        return next((name for name in names if all(isinstance(self.setting(c, name), str) for c in cells)), None)

    def names(self, cells: Sequence[str], without: Sequence[str] = ()) -> tuple[str, dict[str, str]]:
        """What these cells share, for a title, and what tells each from the others."""
        words = {cell: {k: v for k, v in self._words[cell].items() if k not in without} for cell in cells}
        first, *others = words.values()
        shared = {k: v for k, v in first.items() if others and all(other.get(k) == v for other in others)}
        own = {cell: describe({k: v for k, v in each.items() if k not in shared}) for cell, each in words.items()}
        return describe(shared), {cell: text or ("" if without else cell) for cell, text in own.items()}

    # Claims

    @cached_property
    def _selected(self) -> dict[str, list[Fit]]:
        return {name: self.study.plan.selected(name) for name in self.lock.claims}

    def thresholds(self, expression: str, places: Mapping[Fit, float]) -> list[Threshold]:
        """The constants that claims compare an expression with, on any of these fits."""
        wanted = syntax.canonical(expression)
        held: dict[float, dict[str, set[float]]] = defaultdict(dict)  # value → claim → places
        for name, claim in self.lock.claims.items():
            rule = syntax.parse(claim.rule)
            given = (claim.estimate.above, claim.estimate.below) if claim.estimate else ()
            for side, bound, conditions in [(rule, bound, []) for bound in given] or _comparisons(rule, []):
                side, signs = _stripped(side, conditions := list(conditions))
                if bound is None or not math.isfinite(bound) or syntax.spelled(side) != wanted:
                    continue
                rows = self.study.table.rows
                fits = [fit for fit in self._selected[name] if fit in places]
                fits = [f for f in fits if all(to_plain(Scope([]).value(c, rows[f])) is not False for c in conditions)]
                for value in (sign * bound + 0.0 for sign in signs if fits):
                    held[value].setdefault(name, set()).update(places[fit] for fit in fits)
        return [Threshold(v, list(held[v]), sorted(set().union(*held[v].values()))) for v in sorted(held, key=abs)]


def _comparisons(node: ast.AST, conditions: list[ast.expr]) -> Iterator[tuple[ast.expr, float | None, list[ast.expr]]]:
    """Each side of each comparison, with any constant on its other side and the `where=` conditions around it."""
    if isinstance(node, ast.Compare):
        for left, right in pairwise([node.left, *node.comparators]):
            yield from ((left, syntax.constant(right), conditions), (right, syntax.constant(left), conditions))
    if isinstance(node, ast.Call) and (where := syntax.options_of(node).get("where")):
        conditions = [*conditions, where]
    for child in node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node):
        yield from _comparisons(child, conditions)


def _stripped(node: ast.expr, conditions: list[ast.expr]) -> tuple[ast.expr, tuple[int, ...]]:
    """What lies inside abs(), mean() and the like, and the signs that its bound takes. Adds to `conditions`."""
    signs: tuple[int, ...] = (1,)
    while isinstance(node, ast.Call) and (function := syntax.function_of(node)) in ("abs", *_KEEP_UNITS):
        signs = (1, -1) if function == "abs" else signs
        conditions += [option.value for option in node.keywords if option.arg == "where"]
        node = node.args[0]
    return node, signs


def within_means(expression: str) -> str:
    """`delta` for `mean(delta)`, which has the same units and the same better side."""
    node, signs = _stripped(syntax.parse(expression), [])
    return syntax.spelled(node) if signs == (1,) else expression

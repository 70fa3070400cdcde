"""Pairing each cell with its anchor, and adding the anchors that the grid does not list."""

import ast
import re
from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from functools import cache
from typing import Any

from switchback.expressions import checking, syntax
from switchback.expressions.evaluation import bare_names, typed_value
from switchback.expressions.values import NoValueError, to_plain
from switchback.judge.table import plain_row, vocabulary_of
from switchback.model.document import Document
from switchback.model.errors import suggest
from switchback.model.experiment import CellError
from switchback.model.lock import Cell, Tuning
from switchback.model.outcome import Stratum
from switchback.model.values import Settings, describe, loosened, settings_key, value_key
from switchback.registration.grid import Design, Listed, without

IS_ITSELF = "it is itself the anchor"


class Frozen(str):
    """A value of a lock's `anchor`, which is an expression already."""


def as_expressions(rule: Settings, listed: dict[str, Listed], design: Design, document: Document) -> dict[str, str]:
    """The anchor rule with every value an expression."""
    vocabulary = vocabulary_of([cell.row for cell in listed.values()])
    kinds = design.experiment.declared_kinds() | vocabulary.kinds

    def is_expression(name: str, text: str) -> bool:
        """For a setting that takes texts, one that does not speak of columns is meant as it stands."""
        texts = vocabulary.texts.get(name, set())
        if text in texts:
            return False
        speaks_of_columns = False
        with suppress(syntax.ExpressionError):
            names = bare_names(syntax.parse(text))
            speaks_of_columns = not design.is_loose and bool(names) and names <= vocabulary.kinds.keys()
        if text in vocabulary.kinds or {"'", "`"} & set(text) or speaks_of_columns:
            return True
        if not design.is_loose and re.fullmatch(r"[\w.-]+", text):
            is_quoted = type((document.data.get("anchor") or {}).get(name)) is str
            if is_quoted or all(cell.settings.get(name, 0) is None for cell in listed.values()):
                return False
        return not texts and kinds[name] != "text"

    expressions = {}
    for name, value in sorted(rule.items()):
        if name not in kinds:
            document.report(("anchor", name), f"no cell has this setting{suggest(name, kinds)}")
            continue
        try:
            if isinstance(value, Frozen):
                expressions[name] = str(value)
            elif isinstance(value, str) and is_expression(name, value):
                expressions[name] = syntax.canonical(value, typed=not design.is_loose)
            else:
                expressions[name] = syntax.literal(value)
            checking.check(expressions[name], vocabulary, "any", per_cell=True)
        except syntax.ExpressionError as error:
            for cause in error.args:
                document.report(("anchor", name), cause + " (a text goes in quotes)" * str(value).isidentifier())
    return expressions


class _Index:
    """Finds the settings that agree with given ones wherever both have a value, without a search through all."""

    def __init__(self, settings: dict[str, Settings]) -> None:
        self.exact = {settings_key(each): name for name, each in settings.items()}
        self._shapes: dict[frozenset[str], dict[str, Settings]] = defaultdict(dict)
        for name, each in settings.items():
            self._shapes[frozenset(each)][name] = each
        self._by_shared = cache(self._group)

    def _group(self, shape: frozenset[str], shared: frozenset[str]) -> dict[Hashable, list[str]]:
        found = defaultdict(list)
        for name, each in self._shapes[shape].items():
            found[settings_key({key: each[key] for key in shared})].append(name)
        return found

    def agreeing(self, settings: Settings, needed: set[str]) -> list[list[str]]:
        shared = {shape: shape.intersection(settings) for shape in self._shapes if needed <= shape}
        return [
            self._by_shared(shape, keys).get(settings_key({key: settings[key] for key in keys}), [])
            for shape, keys in shared.items()
        ]


class Pairing:
    """An anchor is the cell with the rule's settings put in. A rule on derived columns finds a listed cell.

    In a tuned study, a rule that leaves the tuned settings open finds a group, whose chosen cell is the anchor.
    """

    def __init__(self, listed: dict[str, Listed], rule: dict[str, str], design: Design, tune: Tuning | None) -> None:
        self._listed, self._rule, self._design = listed, rule, design
        self._groups = tune.groups if tune and not rule.keys() & tune.over else {}
        self._tuned = set(tune.over if tune else ())
        self._open = self._tuned if self._groups else set()
        self._group_of = {cell: group for group, cells in self._groups.items() for cell in cells}
        self._index = _Index(
            {self._group_of.get(name, name): without(cell.settings, self._open) for name, cell in listed.items()}
        )
        self._added: dict[Hashable, tuple[str, Settings]] = {}
        self._by_row: dict[Hashable, list[str]] = defaultdict(list)
        self._listed_values: dict[str, set[Hashable]] = {key: set() for key in rule}
        for name, cell in listed.items():
            self._by_row[settings_key(loosened({key: to_plain(cell.row.get(key)) for key in rule}))].append(name)
            for key in rule.keys() & cell.settings.keys():
                self._listed_values[key].add(value_key(cell.settings[key]))
        self.reasons: dict[str, str] = {}  # why a cell has no anchor

    def cells(self, strata: list[Stratum]) -> dict[str, Cell]:
        anchors = {}
        for name in self._listed:
            try:
                anchors[name] = self._anchor_of(name)
            except CellError as error:
                self.reasons[name] = ": ".join(filter(None, error.args))
        scopes = defaultdict(set, {name: set(cell.strata) for name, cell in self._listed.items()})
        scopes |= {group: set().union(*(scopes[cell] for cell in cells)) for group, cells in self._groups.items()}
        pending = list(anchors)
        while pending:  # an anchor is fitted wherever a cell needs it, and may have an anchor of its own
            name = pending.pop()
            if name in anchors and (missing := scopes[name] - scopes[anchors[name]]):
                for widened in (anchors[name], *self._groups.get(anchors[name], [])):
                    scopes[widened] |= missing
                    pending.append(widened)
        every = {name: cell.settings for name, cell in self._listed.items()} | dict(self._added.values())
        return {
            name: Cell(
                settings=settings,
                anchor=anchors.get(name),
                listed=name in self._listed,
                strata=[stratum for stratum in strata if stratum in scopes[name]],
            )
            for name, settings in every.items()
        }

    def _anchor_of(self, name: str) -> str:
        if not self._rule:
            raise CellError(None, "the study registers no `anchor`")
        cell = self._listed[name]
        wanted = {key: self._value(key, cell) for key in self._rule}
        anchor = self._resolve(cell.settings, wanted)
        if anchor == self._group_of.get(name, name):
            raise CellError(None, IS_ITSELF)
        return anchor

    def _value(self, key: str, cell: Listed) -> Any:
        text = self._rule[key]
        try:
            value = typed_value(text, plain_row(cell.settings, cell.row))
        except NoValueError:
            raise CellError(None, f"`{text}` has no value for it") from None
        if not isinstance(syntax.parse(text), ast.BinOp | ast.Call) or type(whole := loosened(value)) is not int:
            return value
        # Arithmetic cannot tell 4 from 4.0, so a whole result is written as the grid writes that setting.
        spellings = [float(whole), whole] if isinstance(cell.settings.get(key, value), float) else [whole, float(whole)]
        return next((each for each in spellings if value_key(each) in self._listed_values[key]), spellings[0])

    def _resolve(self, own: Settings, wanted: Settings) -> str:
        experiment, candidate = self._design.experiment, own | wanted
        accepted = experiment.accepted(candidate)
        if wanted.keys() & {*self._design.derived, *experiment.derived(candidate)}:
            matches = self._by_row[settings_key(loosened(wanted))]
            group = self._group_of.get(matches[0]) if matches else None
            return group if group and matches == self._groups[group] else self._single([matches], wanted)
        if accepted is not None:
            candidate = {key: value for key, value in candidate.items() if key in wanted or key in accepted}
        if self._design.is_loose or accepted is not None:  # settings that are declared take their types from that
            candidate = loosened(candidate)
        fixed = without(candidate, self._open)
        if not self._groups:
            self._require_tuned_settings(candidate, wanted)
        found = self._find(fixed, wanted, is_declared=accepted is not None)
        if not found and self._groups and accepted != experiment.accepted(own):
            # One method's default says nothing of another method's setting of the same name.
            defaults = [key for key in fixed if key not in wanted and self._is_default(key, own)]
            found = self._find(without(fixed, defaults), wanted, is_declared=True)
        if found:
            return found
        self._require_tuned_settings(candidate, wanted)
        settings = experiment.complete(candidate)
        self._require_tuned_settings(settings, wanted)
        self._design.row(settings)
        key = settings_key(settings)
        return self._index.exact.get(key) or self._added.setdefault(key, (f"a{len(self._added) + 1}", settings))[0]

    def _find(self, settings: Settings, wanted: Settings, *, is_declared: bool) -> str | None:
        if exact := self._index.exact.get(settings_key(settings)):
            return exact
        # A listed cell may have settings that this one lacks, or lack some that it has.
        needed = {key for key in (settings if is_declared else wanted) if settings[key] is not None}
        agreeing = self._index.agreeing(settings, needed)
        return self._single(agreeing, wanted) if any(agreeing) else None

    def _is_default(self, key: str, settings: Settings) -> bool:
        try:
            return self._design.experiment.complete(without(settings, [key])) == settings
        except CellError:
            return False

    def _require_tuned_settings(self, anchor: Settings, wanted: Settings) -> None:
        """A baseline is never left untuned unless the rule says so."""
        for name in sorted(self._tuned.intersection(anchor) - wanted.keys()):
            cause = (
                f"no listed cells have {describe(without(anchor, self._open))} for tuning to choose from. List them"
                if self._groups
                else "the anchor gives only some of the tuned settings. Give none"
            )
            raise CellError(None, f"{cause}, or give `{name}` in the anchor: a value, or `{name}` for each cell's own")

    def _single(self, matches: list[list[str]], wanted: Settings) -> str:
        count, first = sum(map(len, matches)), [name for names in matches for name in names[:5]][:5]
        if count != 1:
            shown = ", ".join(self._groups.get(name, [name])[0] for name in first)
            found = f"{count} listed cells ({shown}) match" if count else "no listed cell has"
            raise CellError(None, f"{found} {describe(wanted)}")
        return first[0]

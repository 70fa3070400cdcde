"""Pairing each cell with its anchor, and adding the anchors that the grid does not list."""

from typing import Any

from switchback.storage.yaml_files import Document
from switchback.model.errors import suggest
from switchback.expressions import checking
from switchback.expressions import syntax
from switchback.expressions.evaluation import Row, Scope
from switchback.judge.table import vocabulary_of
from switchback.expressions.values import to_plain
from switchback.model.lock import Cell, Settings, describe, settings_key
from switchback.registration.grid import CellError, Design, Listed


def as_expressions(rule: dict[str, Any], rows: list[Row], design: Design, document: Document) -> dict[str, str]:
    """The anchor rule with every value an expression. For a text setting, a word that is no column is a text."""
    vocabulary = vocabulary_of(rows)
    kinds = dict(vocabulary.kinds)
    for declaration in (design.optimizers or {}).values():
        kinds = {s.name: "text" if s.type == "str" else "any" for s in declaration.settings} | kinds
        kinds = dict.fromkeys(declaration.derived, "any") | kinds
    expressions = {}
    for name, value in sorted(rule.items()):
        if name not in kinds:
            document.report(("anchor", name), f"no cell has this setting{suggest(name, kinds)}")
            continue
        takes_text = kinds[name] == "text" or bool(vocabulary.texts.get(name))
        is_expression = isinstance(value, str) and (not takes_text or value in vocabulary.kinds or "'" in value)
        try:
            expressions[name] = syntax.canonical(value if is_expression else repr(value))
            checking.check(expressions[name], vocabulary, "any", per_cell=True)
        except syntax.ExpressionError as error:
            for cause in error.args:
                document.report(("anchor", name), cause)
    return expressions


class Pairing:
    """An anchor is the cell with the rule's settings put in. A rule on derived columns finds a listed cell."""

    def __init__(self, listed: list[Listed], rule: dict[str, str], design: Design) -> None:
        self._rule, self._design = rule, design
        self._listed = {f"c{number}": cell for number, cell in enumerate(listed, 1)}
        self._settings = {name: cell.settings for name, cell in self._listed.items()}
        self._rows = {name: cell.row for name, cell in self._listed.items()}
        self._by_settings = {settings_key(settings): name for name, settings in self._settings.items()}
        self._by_rule: dict[Any, list[str]] = {}
        for name, row in self._rows.items():
            self._by_rule.setdefault(settings_key({key: to_plain(row.get(key)) for key in rule}), []).append(name)
        self.reasons: dict[str, str] = {}  # why a cell has no anchor

    def cells(self, feature_names: list[str]) -> dict[str, Cell]:
        anchors = {}
        for name in self._rows:
            try:
                anchors[name] = self._anchor_of(name)
            except CellError as error:
                self.reasons[name] = ": ".join(filter(None, error.args))
        scopes = {name: set(cell.features or feature_names) for name, cell in self._listed.items()}
        pending = list(anchors)
        while pending:  # an anchor is fitted wherever a cell needs it, and may have an anchor of its own
            name = pending.pop()
            if name in anchors and not scopes[name] <= scopes.setdefault(anchors[name], set()):
                scopes[anchors[name]] |= scopes[name]
                pending.append(anchors[name])
        return {
            name: Cell(
                settings=settings,
                anchor=anchors.get(name),
                listed=name in self._listed,
                features=sorted(scopes[name]) if set(feature_names) - scopes.get(name, set()) else None,
            )
            for name, settings in self._settings.items()
        }

    def _anchor_of(self, name: str) -> str:
        if not self._rule:
            raise CellError(None, "the study registers no `anchor`")
        wanted = {key: to_plain(Scope([]).evaluate(text, self._rows[name])) for key, text in self._rule.items()}
        for key in (key for key, value in wanted.items() if value is None):
            raise CellError(None, f"`{self._rule[key]}` has no value for it")
        anchor = self._resolve(self._settings[name], wanted)
        if anchor == name:
            raise CellError(None, "it is itself the anchor")
        return anchor

    def _resolve(self, own: Settings, wanted: Settings) -> str:
        candidate = own | wanted
        matches = self._by_rule.get(settings_key(wanted), [])
        declaration = self._design.declaration(candidate)
        if any(key in self._design.derived or (declaration and key in declaration.derived) for key in wanted):
            return self._single(matches, wanted)
        if (accepted := self._design.accepted(candidate)) is not None:
            keep = {"optimizer", *wanted, *(setting.name for setting in accepted)}
            candidate = {key: value for key, value in candidate.items() if key in keep}
        if exact := self._by_settings.get(settings_key(candidate)):
            return exact
        # A listed cell may have settings that this one lacks, or lack some that it has.
        compatible = [
            other
            for other in matches
            if all(candidate.get(key, value) == value for key, value in self._settings[other].items())
            and (accepted is None or candidate.keys() <= self._settings[other].keys())
        ]
        if compatible:
            return self._single(compatible, wanted)
        settings = self._design.complete(candidate)
        self._design.row(settings)
        if settings_key(settings) not in self._by_settings:
            added = f"a{len(self._settings) - len(self._rows) + 1}"
            self._by_settings[settings_key(settings)], self._settings[added] = added, settings
        return self._by_settings[settings_key(settings)]

    def _single(self, matches: list[str], wanted: Settings) -> str:
        if len(matches) != 1:
            found = f"{len(matches)} listed cells ({', '.join(matches[:5])}) match" if matches else "no listed cell has"
            raise CellError(None, f"{found} {describe(wanted)}")
        return matches[0]

"""YAML as people type it: every scalar stays text until a schema types it, and every value keeps its line."""

import re
import unicodedata
from itertools import pairwise
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import yaml
from pydantic import BaseModel
from yaml.composer import Composer
from yaml.constructor import SafeConstructor
from yaml.resolver import BaseResolver

from switchback.model.document import Document, Location, Plain, validate
from switchback.model.errors import InputError
from switchback.storage.files import read_text

MAX_BYTES = 4_000_000
MAX_VALUES = 500_000  # after aliases are expanded
MAX_NESTING = 20

Model = TypeVar("Model", bound=BaseModel)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_TAG = "tag:yaml.org,2002:"
TextLoader: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def load(path: Path) -> Document:
    text = unicodedata.normalize("NFC", read_text(path, MAX_BYTES)).replace("\xa0", " ")  # as pasted from a page
    document = Document(path)
    try:
        composer = _Composer(document, text)
        while composer.check_node():
            node = composer.get_node()
            if (data := _value(node, (), document.lines)) is not None:
                if document.data is not None:
                    composer.refuse(node, "a second YAML document; remove the --- line")
                document.data = data
    except yaml.MarkedYAMLError as error:
        document.problems.append(_explain(error, text.split("\n")))
        document.raise_problems()
    except yaml.YAMLError:
        control = _CONTROL.search(text)
        line = text.count("\n", 0, control.start()) + 1 if control else 1
        raise InputError(f"{path}:{line}: a control character; save the file as plain UTF-8 text") from None
    return document


def load_valid(model: type[Model], path: Path) -> Model:
    document = load(path)
    result = validate(model, document.data or {}, document)
    document.raise_problems()
    assert not isinstance(result, list)
    return result


def _explain(error: yaml.MarkedYAMLError, lines: list[str]) -> tuple[int, str]:
    number = error.problem_mark.line if error.problem_mark else 0
    line = lines[min(number, len(lines) - 1)]
    if "\t" in line:
        return number + 1, "a tab character; YAML is indented with spaces"
    if "mapping values" in str(error.problem):
        return number + 1, "a second colon or wrong indentation; put text that contains ': ' in quotes"
    context = f" ({error.context} on line {error.context_mark.line + 1})" if error.context_mark else ""
    return number + 1, f"not valid YAML: {error.problem}{context}"


class _Composer(Composer, BaseResolver):
    """PyYAML's tree of nodes, within limits, and with the slips noted that YAML lets pass."""

    def __init__(self, document: Document, text: str) -> None:
        Composer.__init__(self)
        BaseResolver.__init__(self)
        parser = TextLoader(text)
        self.check_event, self.peek_event, self.get_event = parser.check_event, parser.peek_event, parser.get_event
        self.document, self.count, self.depth = document, 0, 0
        self.sizes: dict[yaml.Node, int] = {}  # of finished nodes

    def refuse(self, at: Any, cause: str) -> NoReturn:
        raise InputError(f"{self.document.path}:{at.start_mark.line + 1}: {cause}")

    def note(self, at: yaml.Node, cause: str) -> None:
        self.document.problems.append((at.start_mark.line + 1, cause))

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        return f"{_TAG}merge" if value == "<<" else ""

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, before = self.peek_event(), self.count
        if self.depth > MAX_NESTING:
            self.refuse(event, f"nested deeper than the limit of {MAX_NESTING}")
        if isinstance(event, yaml.AliasEvent):
            if (known := self.anchors.get(str(event.anchor))) is None or known not in self.sizes:
                self.refuse(event, f"*{event.anchor} refers to no finished &{event.anchor}")
            self.count += self.sizes[known]
        else:
            self.anchors.pop(event.anchor, None)  # YAML lets a name be used again, and PyYAML does not
            self.count += 1 + len(text := getattr(event, "value", "")) // 100
            if _CONTROL.search(text):
                self.refuse(event, "a control character; in double quotes, write a backslash as \\\\")
        if self.count > MAX_VALUES:
            self.refuse(event, f"more values than the limit of {MAX_VALUES:,}, counting aliases")
        self.depth += 1
        node: Any = super().compose_node(parent, index)
        self.depth -= 1
        self.sizes[node] = self.count - before
        return node

    def compose_sequence_node(self, anchor: Any) -> Any:
        node = super().compose_sequence_node(anchor)
        tight = [pair for pair in pairwise(node.value) if _split_number(*pair)]
        is_spaced = len(tight) < len(node.value) - 1
        for before, after in tight:  # [4,16,64] is three numbers, but [0,1, 0,2] and [0,01] are decimal commas
            if (is_spaced and before.value.lstrip("+-") == "0") or re.match(r"0\d", after.value):
                self.note(after, _comma_message(before, after))
        return node

    def compose_mapping_node(self, anchor: Any) -> Any:
        node, kept, previous = super().compose_mapping_node(anchor), dict[str, Any](), None
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                self.refuse(key, "a key must be a plain name; put a text that starts with { in quotes")
            if previous and _split_number(previous, key):
                self.note(key, _comma_message(previous, key))
                previous.value += f".{key.value}"  # so that checking can go on
            elif (key.end_mark.line, key.end_mark.column) == (value.start_mark.line, value.start_mark.column):
                advice = "put a space after a colon, a list in square brackets, and a text with a comma in quotes"
                self.note(key, f"'{key.value}' is a key without a value; {advice}")
            elif key.value in kept and key.value != "<<":
                self.note(key, f"duplicate key '{key.value}' (first on line {kept[key.value][0].start_mark.line + 1})")
            else:
                kept[f"<<{len(kept)}" if key.value == "<<" else key.value] = key, value
            previous = value
        node.value = list(kept.values())
        SafeConstructor().flatten_mapping(node)
        return node


def _value(node: Any, location: Location, lines: dict[Location, int]) -> Any:
    lines.setdefault(location, node.start_mark.line + 1)
    if len(location) > MAX_NESTING:  # by way of aliases
        raise yaml.MarkedYAMLError(
            problem=f"nested deeper than the limit of {MAX_NESTING}", problem_mark=node.start_mark
        )
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, (*location, index), lines) for index, item in enumerate(node.value)]
    if isinstance(node, yaml.MappingNode):
        lines |= {(*location, key.value): key.start_mark.line + 1 for key, _ in node.value}
        return {key.value: _value(value, (*location, key.value), lines) for key, value in node.value}
    if node.style or node.tag == f"{_TAG}str":
        return node.value
    if node.tag == f"{_TAG}float" and node.value.lstrip("+-").isdigit():
        return Plain(f"{node.value}.0")
    return None if node.value in ("", "~", "null", "Null", "NULL") else Plain(node.value)


def _split_number(before: yaml.Node, after: yaml.Node) -> bool:
    """Whether two scalars are digits with only a comma between them."""
    return (
        isinstance(before, yaml.ScalarNode)
        and isinstance(after, yaml.ScalarNode)
        and (before.end_mark.line, before.end_mark.column + 1) == (after.start_mark.line, after.start_mark.column)
        and bool(re.fullmatch(r"[+-]?\d+,\d+([eE][+-]?\d+)?", f"{before.value},{after.value}"))
    )


def _comma_message(before: yaml.Node, after: yaml.Node) -> str:
    return f"'{before.value},{after.value}' has a comma: write a decimal point, and no thousands separators"

"""YAML as people type it: every scalar stays text until a schema types it, and every value keeps its line."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel

from switchback.model.document import Document, Location, Plain, validate
from switchback.model.errors import InputError
from switchback.storage.files import read_text

MAX_BYTES = 4_000_000
MAX_VALUES = 500_000  # after aliases are expanded
MAX_NESTING = 20

Model = TypeVar("Model", bound=BaseModel)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def load(path: Path) -> Document:
    text = unicodedata.normalize("NFC", read_text(path, MAX_BYTES)).replace("\xa0", " ")  # as pasted from a page
    document = Document(path)
    try:
        _Builder(document, yaml.parse(text, Loader=_Loader)).read_stream()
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


@dataclass
class _Builder:
    document: Document
    events: Iterator[Any]
    count: int = 0
    anchors: dict[str, tuple[Any, int]] = field(default_factory=dict)  # name → value and its size

    def read_stream(self) -> None:
        documents = 0
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                value = self.value(event, ())
                if value is not None:
                    documents += 1
                    self.document.data = value
                if documents > 1:
                    self.refuse(event, "a second YAML document; remove the --- line")

    def refuse(self, event: Any, cause: str) -> None:
        raise InputError(f"{self.document.path}:{event.start_mark.line + 1}: {cause}")

    def note(self, event: Any, cause: str) -> None:
        self.document.problems.append((event.start_mark.line + 1, cause))

    def value(self, event: Any, location: Location) -> Any:
        self.document.lines.setdefault(location, event.start_mark.line + 1)
        before = self.count
        self.count += 1
        if len(location) > MAX_NESTING:
            self.refuse(event, f"nested deeper than the limit of {MAX_NESTING}")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                self.refuse(event, f"*{event.anchor} refers to no finished &{event.anchor}")
            value, size = self.anchors[str(event.anchor)]
            self.count += size
        elif isinstance(event, yaml.ScalarEvent):
            self.count += len(event.value) // 100
            if _CONTROL.search(event.value):
                self.refuse(event, "a control character; in double quotes, write a backslash as \\\\")
            value = event.value if event.style else Plain(event.value)
            value = None if not event.style and value in ("", "~", "null", "Null", "NULL") else value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self.sequence(location)
        else:
            value = self.mapping(location)
        if self.count > MAX_VALUES:
            self.refuse(event, f"more values than the limit of {MAX_VALUES:,}, counting aliases")
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            self.anchors[event.anchor] = value, self.count - before
        return value

    def sequence(self, location: Location) -> list[Any]:
        items: list[Any] = []
        tight, spaced, previous = [], False, None
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items.append(self.value(event, (*location, len(items))))
            if previous is not None and _split_number(previous, event):
                tight.append((previous, event))
            elif previous is not None:
                spaced = True
            previous = event
        # [4,16,64] is three numbers, but [0,1, 0,2] and [0,01] are decimal commas.
        for before, after in tight:
            if (spaced and before.value.lstrip("+-") == "0") or re.match(r"0\d", after.value):
                self.note(after, _comma_message(before, after))
        return items

    def mapping(self, location: Location) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        previous = None
        while not isinstance(key := next(self.events), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                self.refuse(key, "a key must be a plain name")
            place, event = (*location, key.value), next(self.events)
            first_line = self.document.lines.setdefault(place, key.start_mark.line + 1)
            value = self.value(event, place)
            if previous is not None and _split_number(previous, key):
                self.note(key, _comma_message(previous, key))
                own[next(reversed(own))] = Plain(f"{previous.value}.{key.value}")  # so that checking can go on
            elif key.value == "<<":
                for part in value if isinstance(value, list) else [value]:
                    if not isinstance(part, dict):
                        self.refuse(key, "<< needs an alias of a mapping")
                    merged = part | merged
            elif key.value in own:
                self.note(key, f"duplicate key '{key.value}' (first on line {first_line})")
            else:
                own[key.value] = value
            previous = event if own else None
        return merged | own


def _split_number(before: Any, after: Any) -> bool:
    """Whether two scalars are digits with only a comma between them."""
    return (
        isinstance(before, yaml.ScalarEvent)
        and isinstance(after, yaml.ScalarEvent)
        and (before.end_mark.line, before.end_mark.column + 1) == (after.start_mark.line, after.start_mark.column)  # type: ignore[union-attr]
        and bool(re.fullmatch(r"[+-]?\d+,\d+([eE][+-]?\d+)?", f"{before.value},{after.value}"))
    )


def _comma_message(before: Any, after: Any) -> str:
    return f"'{before.value},{after.value}' has a comma: write a decimal point, and no thousands separators"

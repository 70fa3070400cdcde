"""Settings' values: how they are typed, compared, shown, written as JSON and hashed."""

import hashlib
import json
import math
import re
from collections.abc import Hashable, Mapping
from decimal import Decimal
from typing import Annotated, Any, Self

import rfc8785
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, PlainValidator

NUMBER = re.compile(r"[+-]?(\d+(?:\.\d*)?|\.\d+)([eE][+-]?\d{1,4})?", re.ASCII)
NAME_PATTERN = r"^\w[\w-]{0,79}$"
FLOAT_KEY = "$float"
Scalar = bool | int | float | str


def parse_number(value: Any) -> Any:
    """`1e-2`, `.01` and `0.010` are one number; whole numbers become int, so `1.0` is `1`."""
    if not isinstance(value, str):
        return value
    text = re.sub(r"(?<=\d)_(?=\d)", "", value.strip()).replace("−", "-")
    if not NUMBER.fullmatch(text):
        if re.fullmatch(r"[+-]?[\d.]*,[\d,.]+([eE][+-]?\d+)?", text):
            raise ValueError(f"'{value}' has a comma: write a decimal point, and no thousands separators")
        raise ValueError(f"'{value}' is not a number")
    number = float(text)
    if not math.isfinite(number) or (number == 0 and Decimal(text) != 0):
        raise ValueError(f"'{value}' is out of range")
    return whole_if_possible(number)


def whole_if_possible(number: float) -> int | float:
    return int(number) if abs(number) < 2**53 and number == int(number) else number


def as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def to_json(value: Any) -> Any:
    """JSON has no infinity, and its canonical form writes 1.0 as 1, so those floats become {"$float": "1.0"}."""
    if isinstance(value, float):
        return {FLOAT_KEY: repr(value)} if value.is_integer() or not math.isfinite(value) else value
    if isinstance(value, Mapping):
        return {key: to_json(part) for key, part in value.items()}
    return [to_json(part) for part in value] if isinstance(value, list | tuple) else value


def from_json(value: Any) -> Any:
    if isinstance(value, dict):
        if value.keys() == {FLOAT_KEY}:
            return float(value[FLOAT_KEY])
        return {key: from_json(part) for key, part in value.items()}
    return [from_json(part) for part in value] if isinstance(value, list) else value


def loosened(value: Any) -> Any:
    """The value with every whole float as an int, for comparisons in which 1.0 is 1."""
    if isinstance(value, Mapping):
        return {key: loosened(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [loosened(part) for part in value]
    return whole_if_possible(value) if isinstance(value, float) else value


def digest_of(value: Any) -> str:
    """SHA-256 of a value's canonical JSON (RFC 8785). Settings go through `to_json` first."""
    return hashlib.sha256(rfc8785.dumps(value)).hexdigest()


def text_digest(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()


class Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    def revised(self, **changes: Any) -> Self:
        """A copy with some fields replaced. Unlike `model_copy`, it is validated."""
        return self.model_validate({name: getattr(self, name) for name in type(self).model_fields} | changes)


Whole = Annotated[int, BeforeValidator(parse_number)]
Real = Annotated[float, BeforeValidator(parse_number)]
Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Value = Annotated[Any, PlainValidator(from_json), PlainSerializer(to_json, when_used="json")]
"""A number, text, truth or null; or a list or mapping of values."""
Settings = dict[str, Value]


def value_key(value: Any) -> Hashable:
    """Equal for values that code cannot tell apart: 1, 1.0 and true all differ."""
    if isinstance(value, Mapping):
        return frozenset((key, value_key(part)) for key, part in value.items())
    return tuple(map(value_key, value) if isinstance(value, list | tuple) else (type(value), value))


def settings_key(settings: Mapping[str, Any]) -> Hashable:
    """Equal for equal settings. A null setting counts as an absent one."""
    return frozenset((name, value_key(value)) for name, value in settings.items() if value is not None)


def value_text(value: Any) -> str:
    """A value as it is shown, written in a table, and given to a command: texts bare, all else as JSON."""
    if isinstance(value, str | float) or type(value) is int:
        return str(value)
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def describe(settings: Mapping[str, Any]) -> str:
    """Settings in words, such as `traverse stride=0.1 grade=0.1 leg=64`."""
    return " ".join(
        value_text(value) if name == "optimizer" else f"{name}={value_text(value)}"
        for name, value in sorted(settings.items(), key=lambda item: item[0] != "optimizer")
        if value is not None
    )

"""Field types shared by every file a person writes. The schema, not YAML, says what is a number."""

import math
import re
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,4})?", re.ASCII)
NAME_PATTERN = r"^\w[\w-]{0,79}$"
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
    return int(number) if number == int(number) and abs(number) < 2**53 else number


def as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


class Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )


Whole = Annotated[int, BeforeValidator(parse_number)]
Real = Annotated[float, BeforeValidator(parse_number)]
Name = Annotated[str, Field(pattern=NAME_PATTERN)]

"""A file that a person wrote: its values with their lines, and the problems found in them."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError
from pydantic_core import ErrorDetails

from switchback.model.errors import InputError, suggest
from switchback.model.values import as_list

MAX_PROBLEMS_SHOWN = 50

Location = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)

_CAUSES = {
    "missing": "this key is required",
    "model_type": "expected keys and values, as in {key: value}",
    "dict_type": "expected keys and values, as in {key: value}",
    "list_type": "expected a list",
    "string_type": "expected text",
    "string_too_short": "must not be empty",
    "too_short": "must not be empty",
    "int_from_float": "expected a whole number",
}


def one_or_list(item: Any, fewest: int = 1) -> Any:
    """The type of a list whose only item may be written without brackets."""
    listed = Annotated[list[item], Field(min_length=fewest)]
    return Annotated[listed, BeforeValidator(as_list, json_schema_input_type=item | list[item])]


def _workspace_path(path: str) -> str:
    path = path.replace("\\", "/").removeprefix("./")
    if re.match(r"[/~]|\w:/", path) or ".." in path.split("/"):
        raise ValueError(f"'{path}' must be a relative path inside the workspace, so that others can find it")
    return path


def _column_name(name: str) -> str:
    if not re.fullmatch(r"\w([^`{}\n\t]{0,98}[^`{}\s])?", name):
        raise ValueError(
            f"'{name}' cannot name a column: start with a letter or digit, use at most 100 characters, "
            "and leave out backticks and braces"
        )
    return name


Text = Annotated[str, AfterValidator(str.strip), Field(min_length=1, max_length=20_000)]
WorkspacePath = Annotated[str, AfterValidator(_workspace_path)]
ColumnName = Annotated[str, AfterValidator(_column_name)]
"""Of a setting or a metric, such as `lr`, `optim.lr` or `val/loss`."""


class Plain(str):
    """A scalar written without quotes, which may therefore be a number."""


@dataclass
class Document:
    """A file's content, and the problems found in it so far."""

    path: Path
    data: Any = None
    lines: dict[Location, int] = field(default_factory=dict)
    problems: list[tuple[int, str]] = field(default_factory=list)
    origins: dict[Location, str] = field(default_factory=dict)  # of values that come from another file

    def report(self, location: Location, cause: str) -> None:
        for index, part in reversed(list(enumerate(location))):
            if part == 0 and location[:index] in self.lines and location[: index + 1] not in self.lines:
                location = location[:index] + location[index + 1 :]  # a list's only item, written without brackets
        known = next((location[:end] for end in range(len(location), 0, -1) if location[:end] in self.lines), ())
        place = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location)[1:]
        place += f" (from {self.origins[known]})" if known in self.origins else ""
        self.problems.append((self.lines.get(known, 1), f"{place}: {cause}" if place else cause))

    def raise_problems(self) -> None:
        problems = sorted(dict.fromkeys(self.problems), key=lambda problem: problem[0])
        messages = [f"{self.path}:{line}: {cause}" for line, cause in problems[:MAX_PROBLEMS_SHOWN]]
        if len(problems) > MAX_PROBLEMS_SHOWN:
            messages.append(f"and {len(problems) - MAX_PROBLEMS_SHOWN} more")
        if messages:
            raise InputError("\n".join(messages))


def validate(
    model: type[Model], data: Any, document: Document, at: Location = (), context: Any = None
) -> Model | list[ErrorDetails]:
    """The typed value, or the errors, which have then been reported to the document."""
    try:
        return model.model_validate(data, context=context)
    except ValidationError as failure:
        errors = failure.errors()
    for error in errors:
        location = tuple(part for part in error["loc"] if part != "[key]")
        document.report((*at, *location), _cause(model, error))
    return errors


def _cause(model: type[BaseModel], error: ErrorDetails) -> str:
    kind, given = error["type"], error["input"]
    if kind == "extra_forbidden":
        return f"unknown key{suggest(str(error['loc'][-1]), _keys_at(model, error['loc'][:-1]))}"
    if kind == "string_pattern_mismatch":
        return f"'{given}' is not a valid name: use letters, digits and underscores"
    if given is None and kind != "value_error":
        return "needs a value"
    message = error["msg"].removeprefix("Value error, ").replace("Input should be", "must be")
    return _CAUSES.get(kind, message)


def _keys_at(model: type[BaseModel], location: Location) -> list[str]:
    for part in location:
        if part in model.model_fields:
            model = _model_within(model.model_fields[str(part)].annotation) or model
    return list(model.model_fields)


def _model_within(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_within, get_args(annotation))), None)

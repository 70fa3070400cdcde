"""Typing a document's values with a model, and wording what does not fit."""

from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from switchback import document as documents
from switchback.document import Document, Location
from switchback.errors import suggest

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


def validate(model: type[Model], data: Any, document: Document, at: Location = ()) -> Model | list[ErrorDetails]:
    """The typed value, or the errors, which have then been reported to the document."""
    try:
        return model.model_validate(data)
    except ValidationError as failure:
        errors = failure.errors()
    for error in errors:
        location = tuple(part for part in error["loc"] if part != "[key]")
        document.report((*at, *location), _cause(model, error))
    return errors


def load_valid(model: type[Model], path: Path) -> Model:
    document = documents.load(path)
    result = validate(model, document.data or {}, document)
    document.raise_problems()
    assert not isinstance(result, list)
    return result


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

"""registrations/<study>.figures.yaml: further figures that a study asks for. It is no part of the lock."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from switchback.expressions import checking, syntax
from switchback.model.document import ColumnName, Text, validate
from switchback.model.errors import suggest
from switchback.model.values import Name, Real, Strict, as_list
from switchback.registration.schema import Value
from switchback.report.figures.subject import Subject, is_number
from switchback.storage import locks, yaml_files


def _has_length(ends: list[float]) -> list[float]:
    if ends[0] == ends[1]:
        raise ValueError("expected two different numbers")
    return ends


Span = Annotated[list[Real], Field(min_length=2, max_length=2), AfterValidator(_has_length)]


class Request(Strict):
    """Once loaded, `x` and `y` are filled in, and each expression is canonical."""

    kind: Literal["scatter", "traces", "versus", "traverse-step", "probe-triangle"] = "scatter"
    caption: Text
    x: Text = "epoch"
    y: Text = ""  # default: the metric for traces, and otherwise delta
    cells: Text = "true"
    colour: Text | None = None
    panels: Text | None = None  # default: the strata
    best_of: Text | None = None  # keep only the fit with the best metric for each value of this
    log: Annotated[list[Literal["x", "y"]], BeforeValidator(as_list)] = []
    band: Span | None = None
    limits: Span | None = None  # of y
    x_label: Text | None = None
    y_label: Text | None = None
    study: Name | None = None  # for `versus`; default: the study that this one replicates
    points: list[dict[ColumnName, Value]] = []  # for `versus`: outside values, each with the columns that find its fit


class Requests(Strict):
    figures: dict[Annotated[str, Field(pattern=r"^[\w-]{1,60}$")], Request | None] = {}


def load_requests(subject: Subject) -> dict[str, Request | None]:
    """A replication takes over the figures of what it replicates; `name: null` drops one."""
    workspace = subject.study.workspace
    requests: dict[str, Request | None] = {}
    for lock in reversed(subject.lock.lineage(partial(locks.latest_if_frozen, workspace))):
        for path in sorted(workspace.registrations.glob(f"{lock.study}.figures.y*ml")):
            requests |= _read(path, subject, inherited=lock is not subject.lock)
    return requests


def _read(path: Path, subject: Subject, *, inherited: bool) -> dict[str, Request | None]:
    document = yaml_files.load(path)
    parsed = validate(Requests, document.data or {}, document)
    requests = {}
    for name, given in {} if isinstance(parsed, list) else parsed.figures.items():
        request, problems = _resolved(given, subject) if given else (None, [])
        if not problems:
            requests[name] = request
        elif not inherited:  # a replication may lack the columns that its original's figures speak of
            for key, cause in problems:
                document.report(("figures", name, key), cause)
    document.raise_problems()
    return requests


def _resolved(request: Request, subject: Subject) -> tuple[Request, list[tuple[str, str]]]:
    """With the keys at fault, and why. A whole column's name, such as val/loss, needs no backticks."""
    vocabulary = replace(subject.study.table.vocabulary, outcomes=set())  # the fits have run, so all can be drawn
    is_trace, problems = request.kind == "traces", []
    y = request.y or (subject.lock.columns.metric if is_trace else "delta")
    keys: dict[str, Any] = dict(request) | {"y": y}
    wanted = {"cells": "truth", "colour": "any", "panels": "any", "best_of": "any"}
    wanted |= {} if is_trace else {"y": "number"} | ({"x": "number"} if request.kind == "scatter" else {})
    for key in "xy" if is_trace else "":
        if (column := keys[key].strip("`")) not in subject.trace_columns:
            problems.append((key, f"the traces have no '{column}'{suggest(column, subject.trace_columns)}"))
        keys[key] = syntax.quoted(column)
    for key, kind in wanted.items():
        try:
            if text := keys[key]:
                keys[key] = syntax.quoted(text) if text in vocabulary.kinds else syntax.canonical(text)
                checking.check(keys[key], vocabulary, kind, per_cell=True)
        except syntax.ExpressionError as error:
            problems += [(key, cause) for cause in error.args]
    for point in request.points:
        unknown = [name for name in point if name not in vocabulary.kinds]
        problems += [("points", f"no column '{name}'{suggest(name, vocabulary.kinds)}") for name in unknown]
        if not is_number(point.get(y.strip("`"))):
            problems.append(("points", f"each point needs a number for {y}"))
    if request.limits and "y" in request.log and min(request.limits) <= 0:
        problems.append(("limits", "both must be above 0, since y is logarithmic"))
    if request.study and request.study not in (studies := subject.study.workspace.studies()):
        problems.append(("study", f"no study '{request.study}'{suggest(request.study, studies)}"))
    return request if problems else request.revised(**keys), problems

"""registrations/<study>.figures.yaml: further figures that a study asks for. It is no part of the lock."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from switchback.storage import yaml_files as documents
from switchback.model.errors import suggest
from switchback.expressions import checking
from switchback.judge import table
from switchback.expressions.syntax import ExpressionError
from switchback.storage import locks as versions
from switchback.registration.schema import Expression, Identifier, Text, Value
from switchback.lifecycle.recorded import RecordedStudy
from switchback.model.values import Name, Real, Strict, as_list
from switchback.model.document import validate

Axis = Literal["x", "y"]
Span = Annotated[list[Real], Field(min_length=2, max_length=2)]


class Request(Strict):
    kind: Literal["scatter", "traces", "versus", "traverse-step", "probe-triangle"] = "scatter"
    caption: Text
    x: Expression = "epoch"
    y: Expression | None = None  # default: the metric for traces, and otherwise delta
    cells: Expression = "true"
    colour: Expression | None = None
    panels: Expression | None = None  # default: the feature set
    best_of: Expression | None = None  # keep only the fit with the lowest metric for each value of this
    log: Annotated[list[Axis], BeforeValidator(as_list)] = []
    band: Span | None = None
    limits: Span | None = None  # of y
    x_label: Text | None = None
    y_label: Text | None = None
    study: Name | None = None  # for `versus`; default: the study that this one replicates
    points: list[dict[Identifier, Value]] = []  # for `versus`: outside values, each with the columns that find its fit


class Requests(Strict):
    figures: dict[Annotated[str, Field(pattern=r"^[\w-]{1,60}$")], Request | None] = {}


def load_requests(study: RecordedStudy) -> dict[str, Request]:
    """A replication takes over the figures of what it replicates; `name: null` drops one."""
    workspace = study.workspace
    requests: dict[str, Request | None] = {}
    for lock in reversed(study.lock.lineage(partial(versions.latest_if_frozen, workspace))):
        for path in sorted(workspace.registrations.glob(f"{lock.study}.figures.y*ml")):
            requests |= _read(path, study, inherited=lock is not study.lock)
    return {name: request for name, request in requests.items() if request}


def _read(path: Path, study: RecordedStudy, *, inherited: bool) -> dict[str, Request | None]:
    document = documents.load(path)
    parsed = validate(Requests, document.data or {}, document)
    requests = {} if isinstance(parsed, list) else dict(parsed.figures)
    for name, request in requests.items():
        problems = _problems(request, study) if request else []
        if problems and inherited:
            requests[name] = None  # it speaks of columns that this replication lacks
        for key, cause in [] if inherited else problems:
            document.report(("figures", name, key), cause)
    document.raise_problems()
    return requests


def _problems(request: Request, study: RecordedStudy) -> list[tuple[str, str]]:
    vocabulary = table.vocabulary(study.lock, study.table)
    vocabulary.outcomes = set()  # the fits have run, so every column is there to draw
    wanted = {"cells": "truth", "colour": "any", "panels": "any", "best_of": "any"}
    problems = []
    if request.kind == "traces":
        columns = {column for trace in study.traces.values() for column in trace.columns} - {"features", "cell"}
        for axis, column in (("x", request.x), ("y", request.y or study.lock.columns.metric)):
            if column not in columns:
                problems.append((axis, f"the traces have no '{column}'{suggest(column, columns)}"))
    else:
        wanted |= {"y": "number"} | ({"x": "number"} if request.kind == "scatter" else {})
    for key, kind in wanted.items():
        try:
            if expression := getattr(request, key):
                checking.check(expression, vocabulary, kind, per_cell=True)
        except ExpressionError as error:
            problems += [(key, cause) for cause in error.args]
    for point in request.points:
        problems += [
            ("points", f"no column '{name}'{suggest(name, vocabulary.kinds)}")
            for name in point.keys() - vocabulary.kinds
        ]
        if not isinstance(point.get(request.y or "delta"), int | float):
            problems.append(("points", f"each point needs a number for {request.y or 'delta'}"))
    if request.study and request.study not in study.workspace.studies():
        problems.append(("study", f"no study '{request.study}'{suggest(request.study, study.workspace.studies())}"))
    return problems

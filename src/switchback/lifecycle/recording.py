"""The text of a record's files, from a lock and its fits."""

import csv
import io
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from switchback.model.outcome import Outcome
from switchback.storage.files import json_text
from switchback.judge import verdicts
from switchback.judge.table import Measurement, Table, differences
from switchback.expressions.values import Number, to_plain
from switchback.model.lock import FORMAT, FitId, Lock
from switchback.lifecycle import provenance
from switchback.storage import records as record
from switchback.model.values import whole_if_possible
from switchback.experiments.readout.settings import LOSS_BLOCKS
from switchback.storage.workspace import Workspace

Outcomes = dict[FitId, Outcome]
_FIRST_AFTER_DELTA = "last_bpc"  # a readout's outcomes from this one on follow `anchor` and `delta`


def compose(workspace: Workspace, lock: Lock, outcomes: Outcomes) -> dict[str, str]:
    measurements = {
        fit: Measurement(
            outcome.status,
            {name: Decimal(repr(outcome.values[name])) for name in lock.columns.outcomes if name in outcome.values},
        )
        for fit, outcome in outcomes.items()
    }
    table = record.table_from(workspace, lock, measurements)
    files = {
        record.CELLS: _cells(lock, outcomes, table),
        record.TRACES: _traces(lock, outcomes),
        record.BLOCKS: _blocks(lock, outcomes),
        record.VERDICTS: json_text(verdicts.judge(lock, table)),
    }
    origin = {
        "format": FORMAT,
        "study": lock.study,
        "digest": lock.digest,
        "files": {name: record.text_digest(content) for name, content in files.items()},
        **provenance.describe(workspace.root, {str(fit): outcome.provenance for fit, outcome in outcomes.items()}),
    }
    return files | {record.PROVENANCE: json_text(origin)}


def _ids(lock: Lock, fit: FitId) -> dict[str, Any]:
    """A user's experiment has no feature sets, so `features` may be one of its metrics."""
    return {name: getattr(fit, name) for name in lock.id_columns}


def _cells(lock: Lock, outcomes: Outcomes, table: Table) -> str:
    columns = lock.columns
    cut = columns.outcomes.index(_FIRST_AFTER_DELTA) if lock.readout else len(columns.outcomes)
    header = [*lock.id_columns, *columns.settings, *columns.derived, "status", *columns.outcomes[:cut]]
    header += ["anchor", *differences(lock), *columns.outcomes[cut:]]
    header += sorted({name for outcome in outcomes.values() for name in outcome.values} - set(header))
    rows = []
    for fit, outcome in outcomes.items():
        row = table[fit]
        design = {name: to_plain(row.get(name)) for name in (*columns.settings, *columns.derived)}
        deltas = {
            name: row[name].low for name in differences(lock) if isinstance(row[name], Number) and row[name].known
        }
        anchor = lock.cells[fit.cell].anchor
        rows.append(outcome.values | _ids(lock, fit) | design | deltas | {"status": outcome.status, "anchor": anchor})
    return _csv(header, rows)


def _traces(lock: Lock, outcomes: Outcomes) -> str:
    names = {name for outcome in outcomes.values() for entry in outcome.trace for name in entry}
    first = ["gradients", lock.columns.metric] if lock.readout else [lock.columns.metric]
    header = list(dict.fromkeys([*lock.id_columns, "epoch", *first, *sorted(names)]))
    rows = (
        entry | _ids(lock, fit) | {"epoch": epoch}
        for fit, outcome in outcomes.items()
        for epoch, entry in enumerate(outcome.trace, 1)
    )
    return _csv(header, rows)


def _blocks(lock: Lock, outcomes: Outcomes) -> str:
    names = [f"b{index}" for index in range(LOSS_BLOCKS)]
    rows = (
        _ids(lock, fit) | {"split": split} | dict(zip(names, blocks, strict=True))
        for fit, outcome in outcomes.items()
        for split, blocks in outcome.blocks.items()
    )
    return _csv([*lock.id_columns, "split", *names], rows)


def _csv(header: list[str], rows: Iterable[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows([_field(row.get(name)) for name in header] for row in rows)
    return text.getvalue()


def _field(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Decimal):
        return format(value, "f") if value else "0"
    if isinstance(value, float):
        return repr(whole_if_possible(value) if value.is_integer() else value)
    if isinstance(value, str):  # a spreadsheet would run text that starts like a formula
        text = value.replace("\r", " ")
        return f"'{text}" if text.startswith(("=", "+", "-", "@", "'", "\t")) else text
    return "" if value is None else str(value)

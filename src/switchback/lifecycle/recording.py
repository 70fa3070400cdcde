"""From a lock and its fits to a record: the tables, then the verdicts on those tables, then the provenance."""

from typing import Any

from switchback.lifecycle import provenance
from switchback.lifecycle.recorded import JudgedStudy, table_of
from switchback.model.lock import Lock
from switchback.model.outcome import Fit, Outcomes
from switchback.model.values import loosened
from switchback.storage import ledger, records
from switchback.storage.files import json_text
from switchback.storage.records import Record, csv_text
from switchback.storage.workspace import Workspace

Row = dict[str, Any]


def tables(workspace: Workspace, lock: Lock, outcomes: Outcomes) -> dict[str, str]:
    """The text of cells.csv, traces.csv and blocks.csv."""
    table, columns = table_of(workspace, lock, outcomes), lock.columns
    plan, judged = table.plan, set(table.plan.judged)
    cells, traces, blocks = [], [], []
    for fit in plan.fits:
        outcome, ids = outcomes[fit], _ids(lock, fit)
        own = ids | {name: loosened(table.value(fit, name)) for name in (*columns.settings, *columns.derived)}
        own |= lock.cells[fit.cell].settings  # as typed
        own |= {name: table.exact(fit, name) for name in columns.differences}
        own |= {"status": outcome.status, "anchor": plan.anchors[fit].cell if fit in plan.anchors else None}
        own |= {"stage": "judged" if fit in judged else "tuning"} if lock.tune else {}
        cells.append(_beside(own, outcome.values))
        traces += [_beside(ids, {"epoch": number} | entry) for number, entry in enumerate(outcome.trace, 1)]
        for split, losses in outcome.blocks.items():
            blocks.append(ids | {"split": split} | {f"b{index}": loosened(loss) for index, loss in enumerate(losses)})
    design = [*columns.ids, *(["stage"] if lock.tune else []), *columns.settings, *columns.derived]
    return {
        records.CELLS: _csv([*design, "status", *columns.outcomes, "anchor", *columns.differences], cells),
        records.TRACES: _csv([*columns.ids, "epoch", columns.metric], traces),
        records.BLOCKS: csv_text(list(max(blocks, key=len, default=[*columns.ids, "split"])), blocks),
    }


def _ids(lock: Lock, fit: Fit) -> Row:
    return dict(zip(lock.columns.ids, fit.ids, strict=True))


def _beside(own: Row, results: Row) -> Row:
    """A result whose name is taken is kept under another, unless it only echoes that column."""
    kept = {name: value for name, value in results.items() if name not in own or own[name] != value}
    return {f"result.{name}" if name in own else name: loosened(value) for name, value in kept.items()} | own


def _csv(first: list[str], rows: list[Row]) -> str:
    return csv_text(list(dict.fromkeys([*first, *sorted({name for row in rows for name in row})])), rows)


def verdicts(workspace: Workspace, lock: Lock, files: dict[str, str]) -> str:
    """The text of verdicts.json. It is judged on the tables as written, as every later reader will do."""
    written = Record(lock, workspace.record_folder(lock), files)
    return json_text(JudgedStudy(workspace, lock, written.outcomes).verdicts.model_dump(mode="json"))


def keep(workspace: Workspace, lock: Lock, outcomes: Outcomes, files: dict[str, str]) -> None:
    """Add the provenance to a record's other files, and write them."""
    ledger.enter(workspace, lock, list(outcomes))  # some may have come from the cache, or from elsewhere
    described = provenance.describe(workspace, lock, outcomes, files)
    records.write(workspace, lock, files | {records.PROVENANCE: json_text(described.model_dump(mode="json"))})
    ledger.enter_record(workspace, lock)


def write(workspace: Workspace, lock: Lock, outcomes: Outcomes, source_table: str | None = None) -> None:
    files = tables(workspace, lock, outcomes)
    files[records.VERDICTS] = verdicts(workspace, lock, files)
    keep(workspace, lock, outcomes, files | ({} if source_table is None else {records.SOURCE_TABLE: source_table}))

"""Commands that show verdicts. Neither runs a study's code."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from switchback.cli.app import Study, user_path, workspace_of


def judge(
    context: typer.Context,
    study: Study,
    table: Annotated[
        Path | None,
        typer.Option(metavar="CSV", help="Judge these numbers and record nothing. Works on a draft."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print what verdicts.json holds.")] = False,
    cells: Annotated[bool, typer.Option("--cells", help="Show the fits behind each verdict.")] = False,
) -> None:
    """Print a study's verdicts."""
    from switchback.cli import verdict_view
    from switchback.storage.files import json_text
    from switchback.judge import results_table as outside
    from switchback.judge import verdicts
    from switchback.storage import records as record
    from switchback.storage import locks as versions
    from switchback.registration import drafting, edits

    workspace = workspace_of(context)
    study = workspace.find(study)
    is_draft = table is not None and not versions.latest_if_frozen(workspace, study)
    lock = drafting.sealed(drafting.draft(workspace, study)) if is_draft else versions.latest(workspace, study)
    if changed := edits.changes_since(workspace, lock):
        print(f"note: judging the lock; edits to {', '.join(changed)} since the freeze do not count", file=sys.stderr)
    if table is not None:
        rows = record.table_from(workspace, lock, outside.read_table(user_path(context, table), lock))
        judged = verdicts.judge(lock, rows)
    else:
        if lock.amendment and lock.amendment.earlier and not record.exists(workspace, lock):
            print(f"note: amendment {lock.version} has not been run; this is the version before", file=sys.stderr)
            lock = versions.load_all(workspace, study)[lock.amendment.earlier[-1].amendment]
        judged = record.checked_verdicts(workspace, lock)
    if as_json:
        print(json_text(judged), end="")
        return
    if cells:
        verdict_view.show_cells(lock, record.recorded_table(workspace, lock) if table is None else rows)
    verdict_view.show(workspace, lock, judged, with_attempts=table is None)
    if table is not None:
        which = ", for a draft" if is_draft else ""
        print(f"These verdicts are on the numbers in {table}{which}. Nothing was recorded.")


def status(context: typer.Context) -> None:
    """List every study, and the confirmed findings."""
    from switchback.cli import verdict_view
    from switchback.lifecycle import programme

    verdict_view.show_programme(programme.standings(workspace_of(context)))

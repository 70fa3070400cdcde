"""Commands that read records. None of them runs a study's code."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from switchback.cli.app import SomeStudies, Study, user_path, workspace_of
from switchback.errors import InputError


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
    from switchback.files import json_text
    from switchback.judging import outside, verdicts
    from switchback.records import record
    from switchback.registration import drafting, edits, versions

    workspace = workspace_of(context)
    study = workspace.find(study)
    is_draft = table is not None and not versions.latest_if_frozen(workspace, study)
    lock = drafting.sealed(drafting.draft(workspace, study)) if is_draft else versions.latest(workspace, study)
    if changed := edits.changes_since(workspace, lock):
        print(
            f"note: judging the lock; edits to {', '.join(changed)} since the freeze do not count",
            file=sys.stderr,
        )
    if table is not None:
        rows = record.table_from(workspace, lock, outside.read_table(user_path(context, table), lock))
        judged = verdicts.judge(lock, rows)
    else:
        if lock.amendment and lock.amendment.earlier and not record.exists(workspace, lock):
            print(
                f"note: amendment {lock.version} has not been run; this is the version before",
                file=sys.stderr,
            )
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
    from switchback.records import programme

    verdict_view.show_programme(programme.standings(workspace_of(context)))


def verify(context: typer.Context, studies: SomeStudies = None) -> None:
    """Check every lock, chain and record, and their order in git."""
    from switchback.records import verification

    workspace = workspace_of(context)
    checks = list(verification.verify(workspace, [workspace.find(study) for study in studies or []]))
    for check in checks:
        print(f"{'ok    ' if check.passed else 'FAILED'}  {check.subject}: {check.finding}")
    if not checks:
        print(f"No studies in {workspace.registrations}.")
    if not all(check.passed for check in checks):
        raise typer.Exit(1)


def audit(
    context: typer.Context,
    studies: SomeStudies = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print what audit.json holds.")] = False,
    weights: Annotated[bool, typer.Option(help="Score cached weights again, if the corpus is at hand.")] = True,
) -> None:
    """Derive every score and verdict again, with code of its own."""
    from switchback.audit import auditing
    from switchback.cli import audit_view
    from switchback.files import json_text, write_atomically
    from switchback.records import record

    workspace, failed = workspace_of(context), False
    for study in workspace.find_all(studies):
        recorded = record.folders(workspace, study)
        if studies and not recorded:
            raise InputError(f"{study} has no record to audit; make one with `switchback run {study}`")
        for version, folder in recorded.items():
            result = auditing.audit(workspace, study, version)
            can_rescore = weights and not result["failures"] and "score" in result["checks"]
            rescored = auditing.rescore(workspace, study, version) if can_rescore else None
            failed |= bool(result["failures"] or (rescored and rescored["failures"]))
            if as_json:
                print(json_text(result | ({"rescoring": rescored} if rescored else {})), end="")
            else:
                audit_view.show(result, rescored, can_rescore)
            for name, content in (("audit.json", result), ("rescoring.json", rescored)):
                if content:
                    write_atomically(folder / name, json_text(content))
    if failed:
        raise typer.Exit(1)

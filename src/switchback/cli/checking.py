"""Commands that check records. Neither runs a study's code."""

from pathlib import Path
from typing import Annotated, Any

import typer

from switchback.cli.app import SomeStudies, workspace_of
from switchback.model.errors import InputError


def verify(context: typer.Context, studies: SomeStudies = None) -> None:
    """Check every lock, chain and record, and their order in git."""
    from switchback.lifecycle import verification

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
    from switchback.storage.files import json_text
    from switchback.storage import records as record

    workspace, failed, outdated = workspace_of(context), False, set()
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
            _save(folder / "audit.json", result)
            if rescored and _save(folder / "rescoring.json", rescored) and (folder / "README.md").exists():
                outdated.add(study)
    if outdated:  # their pages say how the rescoring went
        from switchback.workflow.plan import available_cores
        from switchback.report import publishing

        publishing.publish(workspace, sorted(outdated), available_cores())
    if failed:
        raise typer.Exit(1)


def _save(path: Path, content: dict[str, Any]) -> bool:
    """Whether the file had to change."""
    from switchback.storage.files import json_text, write_atomically

    text = json_text(content).encode()
    if is_new := not path.exists() or path.read_bytes() != text:
        write_atomically(path, text)
    return is_new

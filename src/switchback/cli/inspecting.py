"""Commands that read records: to show, check or draw them. None runs a study's code."""

from pathlib import Path
from typing import Annotated

import typer

import switchback
from switchback.cli.app import Everything, Mapped, SomeStudies, Study, mapped_columns, user_path, workspace_of
from switchback.model.errors import InputError


def judge(
    context: typer.Context,
    study: Study,
    table: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Judge these numbers and record nothing. Works on a draft.")
    ] = None,
    columns: Mapped = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print what verdicts.json holds.")] = False,
    cells: Annotated[bool, typer.Option("--cells", help="Show the fits that decide each verdict.")] = False,
    everything: Everything = False,
) -> None:
    """Print a study's verdicts, and why."""
    from switchback.cli import terminal, verdict_view
    from switchback.storage.files import json_text

    path = table and user_path(context, table)
    judged = switchback.judge(study, workspace_of(context), table=path, columns=mapped_columns(columns))
    terminal.notes(judged.notes)
    if as_json:
        print(json_text(judged.verdicts.model_dump(mode="json")), end="")
        return
    if cells:
        verdict_view.show_cells(judged, everything)
    verdict_view.show(judged)
    if table:
        which = "" if judged.workspace.path_of(judged.lock).exists() else ", for a draft"
        print(f"These verdicts are on the numbers in {table}{which}. Nothing was recorded.")


def status(context: typer.Context) -> None:
    """List every study, and the standing of each claim."""
    from switchback.cli import verdict_view

    verdict_view.show_programme(switchback.status(workspace_of(context)))


def verify(context: typer.Context, studies: SomeStudies = None) -> None:
    """Check every lock, seal and record, and their order in git."""
    workspace = workspace_of(context)
    results = [result for study in studies or [""] for result in switchback.verify(study, workspace)]
    for result in results:
        for mark, lines in (("FAILED", result.problems), ("ok" if result.passed else "", result.notes)):
            for line in lines:
                print(f"{mark:6}  {result.study}: {line}")
                mark = mark.replace("ok", "")  # the further notes are marks, not assurances
    if not results:
        print(f"No studies in {workspace.registrations}.")
    if not all(result.passed for result in results):
        raise typer.Exit(1)


def audit(
    context: typer.Context,
    studies: SomeStudies = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print what audit.json holds.")] = False,
    weights: Annotated[bool, typer.Option(help="Score cached weights again, if the corpus is at hand.")] = True,
) -> None:
    """Derive every score and verdict again, with code of its own."""
    from switchback.cli import verdict_view
    from switchback.storage import records
    from switchback.storage.files import json_text

    workspace, passed = workspace_of(context), True
    for study in workspace.find_all(studies):
        for version in list(records.folders(workspace, study)) or [0] * bool(studies):
            audited = switchback.audit(study, workspace, version=version, weights=weights)
            passed &= audited.passed
            if as_json:
                rescoring = {"rescoring": audited.rescoring.model_dump(mode="json")} if audited.rescoring else {}
                print(json_text(audited.audit.model_dump(mode="json") | rescoring), end="")
            else:
                verdict_view.show_audit(audited, weights)
    if not passed:
        raise typer.Exit(1)


def figures(context: typer.Context, studies: SomeStudies = None) -> None:
    """Redraw figures from the records."""
    from switchback.report import publishing
    from switchback.workflow import machine

    workspace = workspace_of(context)
    if not (drawn := publishing.draw(workspace, workspace.find_all(studies), machine.cores())):
        raise InputError("there is no record to draw; make one with `switchback run STUDY`")
    for folder, names in drawn.items():
        print(f"{folder}: {', '.join(names)}")


def report(context: typer.Context, studies: SomeStudies = None) -> None:
    """Write figures, HTML pages, READMEs and LaTeX exports."""
    from switchback.workflow import machine

    print(f"Report: {switchback.report(studies or [], workspace_of(context), cores=machine.cores())}")

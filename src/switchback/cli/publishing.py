"""Commands that draw and publish records."""

import typer

from switchback.cli.app import SomeStudies, workspace_of
from switchback.model.errors import InputError


def figures(context: typer.Context, studies: SomeStudies = None) -> None:
    """Redraw figures from the records."""
    from switchback.workflow.plan import available_cores
    from switchback.report import publishing

    workspace = workspace_of(context)
    recorded = publishing.recorded(workspace, workspace.find_all(studies))
    if not recorded:
        raise InputError("there is no record to draw; make one with `switchback run STUDY`")
    for study, drawn in zip(recorded, publishing.draw_figures(recorded, available_cores()), strict=True):
        print(f"{workspace.record_folder(study.lock) / 'figures'}: {', '.join(drawn)}")


def report(context: typer.Context, studies: SomeStudies = None) -> None:
    """Write figures, HTML pages, READMEs and LaTeX tables."""
    from switchback.workflow.plan import available_cores
    from switchback.report import publishing

    workspace = workspace_of(context)
    names = workspace.find_all(studies)
    publishing.publish(workspace, names, available_cores())
    print(f"Report: {workspace.root / 'reports' / 'index.html'}")

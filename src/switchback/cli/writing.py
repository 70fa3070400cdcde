"""Commands that write workspaces, registrations and locks."""

from pathlib import Path
from typing import Annotated

import typer

from switchback.cli.app import Study, workspace_of


def init(context: typer.Context, folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Make a workspace with the shipped studies and records."""
    from switchback.lifecycle import scaffold

    scaffold.init(context.obj / folder)
    print(f"Made a workspace in {context.obj / folder}. In it, try `switchback status` or `switchback new NAME`.")


def new(
    context: typer.Context,
    name: str,
    original: Annotated[
        str | None, typer.Option("--from", metavar="STUDY", help="Replicate this study on unused seeds.")
    ] = None,
) -> None:
    """Write a commented draft of a registration."""
    from switchback.registration import templates
    from switchback.report.index import write_index
    from switchback.storage.workspace import new_study_name

    workspace, name = workspace_of(context), new_study_name(name)
    templates.write_draft(workspace, name, workspace.find(original) if original else None)
    write_index(workspace)
    print(f"Wrote {workspace.registration_path(name)}. Edit it, then run `switchback check {name}`.")


def check(
    context: typer.Context,
    study: Study,
    everything: Annotated[bool, typer.Option("--all", help="List every cell, however many.")] = False,
) -> None:
    """Validate a study; show its cells, claims and cost."""
    from switchback.cli import design_view
    from switchback.lifecycle import freezing
    from switchback.storage import locks as versions
    from switchback.registration import drafting, edits

    workspace = workspace_of(context)
    study = workspace.find(study)
    frozen = versions.latest_if_frozen(workspace, study)
    if frozen and not edits.changes_since(workspace, frozen):
        design_view.show(workspace, frozen, everything)
        print(f"\n{study} is frozen, with digest {frozen.short_digest}.")
        return
    design_view.show(workspace, freezing.with_history(workspace, drafting.draft(workspace, study)), everything)
    if frozen:
        print(f"\n{study} is valid, but is not what was frozen. Next: switchback amend {study} --reason TEXT")
    else:
        print(f"\n{study} is valid. Next: switchback freeze {study}")


def freeze(context: typer.Context, study: Study) -> None:
    """Write a study's lock, which is never overwritten."""
    from switchback.cli import design_view
    from switchback.lifecycle import freezing

    workspace = workspace_of(context)
    design_view.announce_lock(workspace, freezing.freeze(workspace, workspace.find(study)))


def amend(
    context: typer.Context,
    study: Study,
    reason: Annotated[str, typer.Option(help="Why. It is shown beside the verdicts.")],
) -> None:
    """Freeze a disclosed change to a frozen study."""
    from switchback.cli import design_view
    from switchback.lifecycle import amending

    workspace = workspace_of(context)
    design_view.announce_lock(workspace, amending.amend(workspace, workspace.find(study), reason))


def schema() -> None:
    """Print the JSON Schema of a registration."""
    from switchback.registration import templates

    print(templates.schema_text(), end="")

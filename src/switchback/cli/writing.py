"""Commands for writing a study and freezing it."""

from pathlib import Path
from typing import Annotated

import typer

import switchback
from switchback.cli.app import Everything, Study, workspace_of

Seal = Annotated[bool, typer.Option("--seal", help="Have an outside authority timestamp the lock.")]


def init(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    paper: Annotated[bool, typer.Option("--paper", help="With the shipped studies and their records.")] = False,
) -> None:
    """Make an empty workspace, or add what one lacks."""
    made = switchback.init(context.obj / folder, paper=paper)
    print(f"Made a workspace in {made}. In it, try `switchback {'status' if paper else 'new NAME'}`.")


def new(
    context: typer.Context,
    name: str,
    original: Annotated[
        str | None, typer.Option("--from", metavar="STUDY", help="Replicate this study on unused seeds.")
    ] = None,
    template: Annotated[
        str | None, typer.Option(metavar="NAME", help="function (the default), command, tuned, external or readout.")
    ] = None,
) -> None:
    """Write a commented draft of a registration."""
    path = switchback.new(name, workspace_of(context), replicates=original, template=template)
    print(f"Wrote {path}. Edit it, then run `switchback check {path.stem}`.")


def check(context: typer.Context, study: Study, everything: Everything = False) -> None:
    """Validate a study; show its cells, claims, files and cost."""
    from switchback.cli import design_view

    checked = switchback.check(study, workspace_of(context))
    design_view.show(checked, everything)
    study = checked.lock.study
    if checked.is_changed:
        print(f"\n{study} is valid, but is not what was frozen. Next: switchback amend {study} --reason TEXT")
    elif checked.is_frozen:
        print(f"\n{study} is frozen, with digest {checked.lock.short_digest}.")
    else:
        print(f"\n{study} is valid. Next: switchback freeze {study}{' --seal' * checked.lock.awaits_seeds}")


def power(
    context: typer.Context,
    study: Study,
    effect: Annotated[float | None, typer.Option(help="The true value to plan for: the smallest of interest.")] = None,
    sd: Annotated[float | None, typer.Option(help="The estimate's standard deviation from seed to seed.")] = None,
    source: Annotated[
        str | None, typer.Option("--from", metavar="STUDY", help="Take it from this record, not the latest pilot.")
    ] = None,
    chance: Annotated[float, typer.Option("--power", help="The chance of a hit to plan for.")] = 0.8,
    claim: Annotated[str | None, typer.Option(metavar="ID", help="Only this claim.")] = None,
) -> None:
    """Say how many seeds each estimate needs."""
    from switchback.cli import design_view

    workspace = workspace_of(context)
    design_view.show_power(
        switchback.power(study, workspace, effect=effect, sd=sd, source=source, chance=chance, claim=claim)
    )


def freeze(context: typer.Context, study: Study, seal: Seal = False) -> None:
    """Write a study's lock, which is never overwritten."""
    from switchback.cli import design_view

    workspace = workspace_of(context)
    design_view.announce_lock(workspace, switchback.freeze(study, workspace, seal=seal))


def seal(context: typer.Context, study: Study) -> None:
    """Have an outside authority timestamp a lock. Only its digest is sent."""
    from switchback.cli import terminal
    from switchback.storage import locks

    workspace = workspace_of(context)
    terminal.paragraph(switchback.seal(study, workspace).sentence)
    if (lock := locks.latest(workspace, workspace.find(study))).sealed_seeds:
        print(f"Its seeds are {', '.join(map(str, lock.seeds))}")


def amend(
    context: typer.Context,
    study: Study,
    reason: Annotated[str, typer.Option(help="Why. It is shown beside the verdicts.")],
    seal: Seal = False,
) -> None:
    """Freeze a disclosed change to a frozen study."""
    from switchback.cli import design_view

    workspace = workspace_of(context)
    design_view.announce_lock(workspace, switchback.amend(study, workspace, reason=reason, seal=seal))


def schema() -> None:
    """Print the JSON Schema of a registration."""
    from switchback.registration import templates

    print(templates.schema_text(), end="")

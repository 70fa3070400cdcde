"""The application, and what its commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from switchback.model.errors import InputError

if TYPE_CHECKING:
    from switchback.storage.workspace import Workspace

app = typer.Typer(
    help="Pre-registered optimizer experiments: freeze predictions, fit a grid, judge it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Study = Annotated[str, typer.Argument(help="A study's name, or its file.", show_default=False)]
SomeStudies = Annotated[list[str] | None, typer.Argument(help="Default: all.", show_default=False)]
Everything = Annotated[bool, typer.Option("--all", help="List everything, however much.")]
Mapped = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="OURS=THEIRS", help="The table's header for one of the study's columns."),
]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"switchback {version('switchback')}")
        raise typer.Exit


@app.callback()
def choose_folder(
    context: typer.Context,
    folder: Annotated[Path, typer.Option("-C", help="Work in this folder.", exists=True, file_okay=False)] = Path(),
    _: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    context.obj = folder


def workspace_of(context: typer.Context, **overrides: Any) -> "Workspace":
    from switchback.storage.workspace import Workspace

    return Workspace(context.obj, overrides)


def user_path(context: typer.Context, path: Path) -> Path:
    """A path from the command line: relative to where it was typed if it is there, or else to the -C folder."""
    return path if path.exists() or not (context.obj / path).exists() else Path(context.obj / path)


def mapped_columns(pairs: list[str] | None) -> dict[str, str]:
    if faulty := [pair for pair in pairs or [] if "=" not in pair]:
        raise InputError(f"--column takes OURS=THEIRS, as in --column 'val_acc=Best accuracy'; not '{faulty[0]}'")
    return dict(pair.split("=", 1) for pair in pairs or [])

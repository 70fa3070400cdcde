"""The `cache` command."""

from typing import Annotated

import typer

from switchback.cli.app import workspace_of
from switchback.model.errors import InputError


def cache(
    context: typer.Context,
    action: Annotated[str, typer.Argument(metavar="[list|prune]", show_default=False)] = "list",
    keep_gb: Annotated[float, typer.Option(min=0, help="Prune features down to this size, oldest first.")] = 0,
    everything: Annotated[bool, typer.Option("--all", help="Prune fits, checkpoints and the corpus too.")] = False,
) -> None:
    """List or prune the cache. Records are never touched."""
    from switchback.cli import cache_view
    from switchback.pipeline.store import cache_of

    if action not in ("list", "prune"):
        raise InputError(f"cache takes 'list' or 'prune', not '{action}'")
    store = cache_of(workspace_of(context))
    if action == "prune":
        cache_view.prune(store, int(keep_gb * 1e9), everything)
    cache_view.show(store)

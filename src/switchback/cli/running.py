"""Commands that make records, and those that show what the fits left behind."""

import sys
from dataclasses import replace
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import switchback
from switchback.cli.app import Mapped, Study, mapped_columns, user_path, workspace_of
from switchback.model.errors import InputError, SwitchbackError

if TYPE_CHECKING:
    from switchback.lifecycle.recorded import RecordedStudy
    from switchback.model.lock import Lock
    from switchback.storage.workspace import Workspace
    from switchback.workflow.runner import Options

Arguments = Annotated[list[str], typer.Argument(metavar="STUDY... [-- SNAKEMAKE ARGS]", show_default=False)]
Cores = Annotated[str, typer.Option(metavar="N", help="How many cores to use.")]
CorpusFile = Annotated[Path | None, typer.Option(metavar="FILE", help="text8 or its first 10M: plain, .zip or .gz.")]
RecordFailures = Annotated[
    bool, typer.Option("--record-failures", help="Record fits that raised or ran out of time, and judge the rest.")
]


def _prepare(
    context: typer.Context, arguments: list[str], corpus: Path | None, cores: str, record_failures: bool = False
) -> tuple["Workspace", list[str], "Options"]:
    from switchback.workflow.runner import Options

    workspace = workspace_of(context, corpus=corpus and str(user_path(context, corpus).absolute()))
    extra = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    if not (studies := arguments[: len(arguments) - len(extra)]):
        raise InputError("name a study before `--`")
    return workspace, workspace.find_all(studies), Options(_core_count(cores), extra, record_failures)


def _core_count(cores: str) -> int | None:
    if cores != "all" and not (cores.isdecimal() and int(cores) > 0):
        raise InputError(f"--cores must be a positive whole number or 'all', not '{cores}'")
    return None if cores == "all" else int(cores)


def _run(workspace: "Workspace", studies: list[str], options: "Options") -> None:
    from switchback.lifecycle.recorded import RecordedStudy
    from switchback.storage import records
    from switchback.workflow import runner, tasks

    wanted = [tasks.lock_to_run(workspace, study) for study in studies]
    fresh = {each.study: each for lock in wanted for each in tasks.unrecorded(workspace, lock)}
    try:
        runner.record(workspace, wanted, replace(options, meanwhile=lambda: _load_what_shows(wanted)))
    finally:  # a fault in one study, or in a figure's request, must not hide the verdicts that there are
        for lock in (fresh | {lock.study: lock for lock in wanted}).values():
            if records.exists(workspace, lock):
                _announce(RecordedStudy(workspace, lock), "Recorded" if lock.study in fresh else "Already recorded")


def _load_what_shows(locks: list["Lock"]) -> None:
    import_module("switchback.cli.verdict_view")
    if any(claim.estimate for lock in locks for claim in lock.claims.values()):
        import_module("scipy.special")


def _announce(study: "RecordedStudy", done: str) -> None:
    from switchback.cli import verdict_view
    from switchback.report import publishing

    verdict_view.show(study)
    workspace, lock = study.workspace, study.lock
    page = publishing.is_published(workspace, lock) and publishing.page_path(workspace, lock.study)
    print(f"{done} in {study.record.folder}{f'; the report is {page}' if page else ''}")
    print("Commit all of results/, whatever the verdicts.\n" if done == "Recorded" else "")


def run(
    context: typer.Context,
    arguments: Arguments,
    cores: Cores = "all",
    corpus: CorpusFile = None,
    record_failures: RecordFailures = False,
) -> None:
    """Fit, judge and draw frozen studies. It resumes if interrupted."""
    _run(*_prepare(context, arguments, corpus, cores, record_failures))


def pilot(
    context: typer.Context,
    arguments: Arguments,
    seeds: Annotated[int | None, typer.Option(min=1, metavar="N", help="How many seeds; 3 by default.")] = None,
    cores: Cores = "all",
    corpus: CorpusFile = None,
    record_failures: RecordFailures = False,
) -> None:
    """Run a draft on seeds of its own. Later locks disclose it."""
    from switchback.cli import design_view

    workspace, studies, options = _prepare(context, arguments, corpus, cores, record_failures)
    for study in studies:
        count, extra = options.cores, options.snakemake
        design_view.show_pilot(
            switchback.pilot(
                study, workspace, seeds=seeds, cores=count, record_failures=record_failures, snakemake=extra
            )
        )


def record(
    context: typer.Context,
    study: Study,
    table: Annotated[Path, typer.Option(metavar="CSV", help="Its results: a row for each fit.")],
    columns: Mapped = None,
) -> None:
    """Record the results of an `external` study."""
    from switchback.cli import terminal

    path = user_path(context, table)
    recorded = switchback.record(study, workspace_of(context), table=path, columns=mapped_columns(columns))
    terminal.notes(recorded.notes)
    _announce(recorded, "Recorded")


def reproduce(
    context: typer.Context,
    arguments: Arguments,
    claim: Annotated[str | None, typer.Option(metavar="ID", help="Refit only what this claim reads.")] = None,
    cores: Cores = "all",
    corpus: CorpusFile = None,
) -> None:
    """Fit studies again from nothing, and compare with their records."""
    from switchback.storage import locks
    from switchback.workflow import runner

    workspace, studies, options = _prepare(context, arguments, corpus, cores)
    results = runner.reproduce(workspace, [locks.latest(workspace, study) for study in studies], claim, options)
    for result in results:
        if not result.differences:
            print(result.text)
    if differing := [result.text for result in results if result.differences]:
        raise SwitchbackError("\n".join(differing))


def demo(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("switchback-demo"),
    cores: Cores = "all",
) -> None:
    """Go through the whole life cycle offline, at a small size."""
    from switchback.lifecycle import scaffold
    from switchback.storage import locks
    from switchback.workflow.runner import Options

    workspace = scaffold.demo(context.obj / folder)
    print(f"Freezing and fitting the paper's design on Python's own documentation, in {workspace.root}\n", flush=True)
    for study in scaffold.DEMO_STUDIES:
        if not locks.load_all(workspace, study):
            switchback.freeze(study, workspace)
    _run(workspace, list(scaffold.DEMO_STUDIES), Options(_core_count(cores)))
    print("This was not the paper's budget or corpus, so these verdicts say nothing about its claims.")
    print("For those, see `switchback judge traverse-seed0` and `switchback reproduce traverse-seed0`.")
    print(f"Report: {workspace.reports / 'index.html'}")


def logs(
    context: typer.Context,
    study: Study,
    fit: Annotated[str | None, typer.Argument(help="SEED/CELL, as in 0/c1. Without it, a list.")] = None,
) -> None:
    """Show what a fit printed, and where its folder is."""
    from switchback.cli import terminal
    from switchback.workflow import tasks

    workspace = workspace_of(context)
    found = tasks.fit_folders(workspace, study := workspace.find(study))
    if not found:
        raise InputError(f"no fit of {study} has a folder in {workspace.root / 'fits'}")
    if fit is None:
        terminal.table(
            ["fit", "folder", "settings"], [[name, str(path), label] for name, (path, label) in found.items()]
        )
    elif fit not in found:
        raise InputError(f"no fit '{fit}' of {study} has a folder; `switchback logs {study}` lists those that do")
    else:
        folder, label = found[fit]
        print(f"{fit} ({label}), in {folder}", file=sys.stderr)
        if (folder / "output.log").exists():
            print((folder / "output.log").read_text("utf-8", "replace"), end="")


def cache(
    context: typer.Context,
    action: Annotated[str, typer.Argument(metavar="[list|prune]", show_default=False)] = "list",
    keep_gb: Annotated[float, typer.Option(min=0, help="Prune large files down to this size, oldest first.")] = 0,
    everything: Annotated[bool, typer.Option("--all", help="Prune fits, checkpoints and the corpus too.")] = False,
) -> None:
    """List or prune the cache. Records are never touched."""
    from switchback.cli import terminal
    from switchback.model.wording import size
    from switchback.storage.cache import Cache

    if action not in ("list", "prune"):
        raise InputError(f"cache takes 'list' or 'prune', not '{action}'")
    store = Cache.at(workspace_of(context).site)
    if action == "prune":
        print(f"Freed {size(store.prune(int(keep_gb * 1e9), everything=everything))}.")
    print(f"{store.folder}: {size(store.size())} of at most {size(store.limit)}")
    rows = [
        [size(entry.size), f"{entry.count:,}", _when(entry.last_used), entry.description] for entry in store.entries()
    ]
    if rows:
        terminal.table(["size", "entries", "last used", "what"], rows)


def _when(moment: float | None) -> str:
    return f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M}" if moment else ""

"""Commands that fit."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from switchback.cli.app import user_path, workspace_of
from switchback.model.errors import InputError

if TYPE_CHECKING:
    from switchback.storage.workspace import Workspace

Arguments = Annotated[list[str], typer.Argument(metavar="STUDY... [-- SNAKEMAKE ARGS]", show_default=False)]
Cores = Annotated[str, typer.Option(metavar="N", help="How many cores to use. No result depends on it.")]
CorpusFile = Annotated[Path | None, typer.Option(metavar="FILE", help="text8 or its first 10M: plain, .zip or .gz.")]


def _prepare(
    context: typer.Context, arguments: list[str], corpus: Path | None
) -> tuple["Workspace", list[str], list[str]]:
    """The workspace, the studies, and what followed `--`."""
    workspace = workspace_of(context, corpus=corpus and str(user_path(context, corpus).absolute()))
    extra = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    studies = [workspace.find(name) for name in arguments[: len(arguments) - len(extra)]]
    if not studies:
        raise InputError("name a study before `--`")
    return workspace, list(dict.fromkeys(studies)), extra


def _core_count(cores: str) -> int:
    """Zero stands for all."""
    if cores != "all" and not (cores.isdecimal() and int(cores) > 0):
        raise InputError(f"--cores must be a positive whole number or 'all', not '{cores}'")
    return 0 if cores == "all" else int(cores)


def _run(
    workspace: "Workspace", studies: list[str], cores: int, extra: list[str], record_failures: bool = False
) -> None:
    from switchback.cli import verdict_view
    from switchback.workflow import plan
    from switchback.workflow import runner
    from switchback.pipeline.store import Store
    from switchback.storage import records as record
    from switchback.storage import locks as versions
    from switchback.report import publishing

    waiting = {lock.study: lock for study in studies for lock in plan.unrecorded(workspace, study)}
    said = ""
    if waiting:
        stores = [Store(workspace, lock) for lock in waiting.values()]
        said = runner.execute(stores, cores, extra, record_failures=record_failures)
    if not all(record.exists(workspace, lock) for lock in waiting.values()):
        print(said)  # a dry run, or another Snakemake option that runs no job
        return
    locks = [versions.latest(workspace, study) for study in dict.fromkeys([*waiting, *studies])]
    try:
        if undrawn := [lock.study for lock in locks if not (workspace.record_folder(lock) / "README.md").exists()]:
            publishing.publish(workspace, undrawn, cores or plan.available_cores())
    finally:  # a fault in a figure's request must not hide the verdicts
        for lock in locks:
            verdict_view.show(workspace, lock, record.checked_verdicts(workspace, lock))
            page = publishing.page_path(workspace, lock)
            done = "Recorded" if lock.study in waiting else "Already recorded"
            report = f"; the report is {page}" if page.exists() else ""
            print(f"{done} in {workspace.record_folder(lock)}{report}\n")


def run(
    context: typer.Context,
    arguments: Arguments,
    cores: Cores = "all",
    corpus: CorpusFile = None,
    record_failures: Annotated[
        bool,
        typer.Option("--record-failures", help="Record fits whose code raised as failed, and judge the rest."),
    ] = False,
) -> None:
    """Fit, judge and draw frozen studies. It resumes if interrupted."""
    workspace, studies, extra = _prepare(context, arguments, corpus)
    _run(workspace, studies, _core_count(cores), extra, record_failures)


def reproduce(context: typer.Context, arguments: Arguments, cores: Cores = "all", corpus: CorpusFile = None) -> None:
    """Fit studies again from nothing and compare with their records."""
    from switchback.workflow import runner
    from switchback.pipeline.store import Store
    from switchback.storage import records as record
    from switchback.registration import edits

    workspace, studies, extra = _prepare(context, arguments, corpus)
    locks = [edits.unchanged_lock(workspace, study) for study in studies]
    for lock in locks:
        record.checked_verdicts(workspace, lock)
    print(runner.execute([Store(workspace, lock, apart=True) for lock in locks], _core_count(cores), extra))


def demo(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("switchback-demo"),
    cores: Cores = "all",
) -> None:
    """Go through the whole life cycle offline, at a small size."""
    from switchback.lifecycle import scaffold
    from switchback.lifecycle import freezing
    from switchback.storage import locks as versions

    workspace = scaffold.demo(context.obj / folder)
    print(f"Freezing and fitting the paper's design on Python's own documentation, in {workspace.root}\n", flush=True)
    for study in scaffold.DEMO_STUDIES:
        if not versions.load_all(workspace, study):
            freezing.freeze(workspace, study)
    _run(workspace, list(scaffold.DEMO_STUDIES), _core_count(cores), [])
    print("This was not the paper's budget or corpus, so these verdicts say nothing about its claims.")
    print("For those, see `switchback judge traverse-seed0` and `switchback reproduce traverse-seed0`.")
    print(f"Report: {workspace.root / 'reports' / 'index.html'}")

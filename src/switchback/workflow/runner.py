"""Starting Snakemake for `run`, `pilot` and `reproduce`, and following it."""

import contextlib
import io
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from switchback.lifecycle.reproduction import Reproduction
from switchback.model.errors import InputError, Interrupted, SwitchbackError, suggest
from switchback.model.lock import Lock
from switchback.model.wording import some_of
from switchback.report import publishing
from switchback.storage import records, snapshots
from switchback.storage.workspace import SNAKEFILE, Workspace
from switchback.workflow import machine, progress, tasks
from switchback.workflow.jobs import Request
from switchback.workflow.rules import COMPARISON, REQUEST
from switchback.workflow.tasks import Task

GOES_ON = "the same command goes on from where this one stopped"


@dataclass(frozen=True)
class Options:
    cores: int | None = None  # by default, all that may be used
    snakemake: Sequence[str] = ()
    record_failures: bool = False
    meanwhile: Callable[[], object] = lambda: None  # for the core that is idle while Snakemake starts


def record(workspace: Workspace, wanted: list[Lock], options: Options) -> None:
    """Fit, judge and publish whatever these locks lack, and first the studies that they read."""
    unrecorded = {each.digest: each for lock in wanted for each in tasks.unrecorded(workspace, lock)}
    unpublished = {lock.digest: lock for lock in wanted if not publishing.is_published(workspace, lock)}
    if todo := unrecorded | unpublished | {lock.digest: lock for lock in wanted if options.snakemake}:
        said = _execute([Task(workspace, lock) for lock in todo.values()], list(unrecorded.values()), options)
        if not all(records.exists(workspace, lock) for lock in todo.values()) or not unrecorded | unpublished:
            print(said)  # a dry run, or another of Snakemake's options that runs no job


def reproduce(workspace: Workspace, wanted: list[Lock], claim: str | None, options: Options) -> list[Reproduction]:
    chosen = [Task(workspace, lock, is_reproduction=True, claim=claim) for lock in wanted]
    for task in chosen:
        if not task.lock.experiment.is_run_here:
            raise InputError(f"{task.lock.study} was run elsewhere, so Switchback cannot run it again")
        claims = task.recorded.claims  # which also checks the record
        if claim is not None and claim not in claims:
            raise InputError(f"{task.lock.study} has no claim '{claim}'{suggest(claim, claims)}")
    paths = [workspace.root / COMPARISON.format(task=task.name) for task in chosen]
    for path in paths:
        path.unlink(missing_ok=True)
    said = _execute(chosen, wanted, options)
    if not all(map(Path.exists, paths)):
        print(said)
        return []
    return [Reproduction.model_validate_json(path.read_text("utf-8")) for path in paths]


def _execute(chosen: list[Task], to_fit: list[Lock], options: Options) -> str:
    """Returns Snakemake's own output."""
    workspace = chosen[0].workspace
    command = [
        sys.executable,
        "-P",
        "-m",
        "snakemake",
        *_arguments(workspace.root, options.cores, [*options.snakemake]),
    ]
    for lock in to_fit:  # here, where a download can show its progress and a wrong file is refused at once
        lock.experiment.fetch(lock, workspace.site)
        if changed := snapshots.moved_on(workspace.root, lock):
            print(
                f"{lock.study}: using the frozen copy of {some_of(changed)}, which has changed since", file=sys.stderr
            )
    runs = workspace.ignored_folder(workspace.scratch.name).absolute() / "runs"
    runs.mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=runs, prefix=""))
    site = workspace.site  # whose paths may have come from variables that a cluster does not pass on
    request = Request(
        tasks=[task.name for task in chosen],
        overrides={"cache": str(site.cache.absolute()), "corpus": site.corpus and str(site.corpus.absolute())},
        record_failures=options.record_failures,
        folder=folder,
    )
    environment = {"PYDANTIC_DISABLE_PLUGINS": "1"} | os.environ | {REQUEST: request.model_dump_json()}
    environment |= workspace.home_stand_in("XDG_CACHE_HOME") | workspace.home_stand_in("MPLCONFIGDIR")
    status = _follow(
        [*command, "--", "reproduce" if chosen[0].is_reproduction else "all"], environment, folder, options.meanwhile
    )
    said = (folder / "snakemake.log").read_text(errors="replace").strip()
    if status:
        raise _failure(folder, said)
    shutil.rmtree(folder, ignore_errors=True)
    return said


def _arguments(root: Path, cores: int | None, extra: list[str]) -> list[str]:
    fixed = ["--snakefile", str(SNAKEFILE), "--workflow-profile", str(SNAKEFILE.parent / "profiles" / "default")]
    fixed += ["--directory", str(root.absolute()), "--nocolor"]
    is_local, has_cores, has_resources = True, False, False
    if extra or "SNAKEMAKE_PROFILE" in os.environ:
        is_local, has_cores, has_resources = _ask_snakemake([*fixed, *extra])
    if not is_local and " " in sys.executable:
        raise InputError(
            f"Snakemake cannot submit cluster jobs from {sys.executable}, because it does not quote the space; "
            "install Switchback under a path without one"
        )
    if cores or (is_local and not has_cores):
        fixed += ["--cores", str(cores or machine.cores())]
    if is_local and not has_resources:
        fixed += ["--resources", f"mem_mb={machine.memory() // 10**6}"]
    return [*fixed, *extra]


def _ask_snakemake(arguments: list[str]) -> tuple[bool, bool, bool]:
    """Whether jobs run on this machine, and whether cores and resources are set: any of which a profile may say."""
    from snakemake.cli import parse_args

    with contextlib.redirect_stderr(io.StringIO()) as said:
        try:
            options = parse_args(arguments)[1]
        except SystemExit:
            raise InputError(
                f"Snakemake refused its arguments: {said.getvalue().strip().rpartition(chr(10))[2]}"
            ) from None
    is_local = options.executor in (None, "local", "dryrun", "touch")
    return is_local, bool(options.cores or options.jobs), bool(options.resources)


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    """SIGINT too: a shell's background job inherits "ignore", and Snakemake would then inherit it from us."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    try:
        yield
    except KeyboardInterrupt:
        raise Interrupted(f"interrupted; {GOES_ON}") from None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _follow(command: list[str], environment: dict[str, str], folder: Path, meanwhile: Callable[[], object]) -> int:
    with _interruptible(), (folder / "snakemake.log").open("w") as log:
        snakemake = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment)
        try:
            with progress.Display(folder) as display:
                (waiter := threading.Thread(target=snakemake.wait, daemon=True)).start()
                meanwhile()
                while waiter.is_alive():
                    display.refresh()
                    waiter.join(0.25)
        finally:
            if snakemake.returncode is None:
                _stop(snakemake)
    return snakemake.returncode


def _stop(snakemake: subprocess.Popen[bytes]) -> None:
    """Snakemake cancels its cluster jobs when interrupted, but leaves local ones to the terminal's signal."""
    with contextlib.suppress(psutil.NoSuchProcess):
        jobs = psutil.Process(snakemake.pid).children(recursive=True)
        snakemake.send_signal(signal.SIGINT)
        for job in jobs:
            with contextlib.suppress(psutil.NoSuchProcess):
                job.terminate()
    try:
        snakemake.wait(30)
    except subprocess.TimeoutExpired:
        snakemake.kill()


def _failure(folder: Path, said: str) -> SwitchbackError:
    if errors := dict(job.error for _, job in progress.read_all(folder) if job.error):
        shutil.rmtree(folder, ignore_errors=True)
        return (InputError if max(errors.values()) == 2 else SwitchbackError)("\n".join(errors))
    lines = said.splitlines()
    first = next((index for index, line in enumerate(lines) if re.match(r"\w*(Error|Exception)|Traceback", line)), -12)
    tail = [f"  {line}" for line in lines[first:][:12]]
    advice = f"Its log is {folder / 'snakemake.log'}; {GOES_ON}."
    return SwitchbackError("\n".join(["a job was killed, or Snakemake failed:", *tail, advice]))

"""Starting Snakemake for `run` and `reproduce`, and following it."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from switchback.model.errors import InputError, Interrupted, SwitchbackError
from switchback.workflow import plan
from switchback.workflow import rules
from switchback.pipeline.corpus_text import corpus_text
from switchback.workflow.display import Display, Watched
from switchback.workflow.progress import Reporter
from switchback.pipeline.store import Store
from switchback.storage.workspace import SHIPPED, Workspace


def execute(stores: list[Store], cores: int, extra: list[str], *, record_failures: bool = False) -> str:
    """Record the studies, or compare them with their records if their stores are apart.

    Returns what the last jobs said, or Snakemake's own output if it ran none, as in a dry run.
    """
    workspace, run = stores[0].workspace, rules.new_run()
    mode, target = ("reproduce", rules.COMPARED) if stores[0].apart else ("record", rules.RECORDED)
    watched = [
        Watched(
            job,
            Reporter(workspace.root / rules.FITTED.format(run=run, study=store.lock.study, mode=mode, job=job.name)),
        )
        for store in stores
        for job in plan.jobs_of(store)
        if job.missing()
    ]
    # Fetched here, where a download can show its progress and a wrong file is refused at once.
    for corpus in {readout.corpus for entry in watched if (readout := entry.job.store.lock.readout)}:
        corpus_text(workspace, corpus)
    targets = [target.format(run=run, study=store.lock.study) for store in stores]
    folder = workspace.root / rules.RUNS / run
    command = _command(workspace, cores, extra, targets)
    folder.mkdir(parents=True)
    status = _follow(
        command,
        _environment(workspace, record_failures),
        folder / "snakemake.log",
        Display(watched, cores or plan.available_cores()),
    )
    logs = [path for name in targets if (path := workspace.root / f"{name}.log").exists()]
    said = "".join(path.read_text() for path in logs or [folder / "snakemake.log"])
    if status:
        raise _failure(folder, said if logs else "")
    shutil.rmtree(folder, ignore_errors=True)
    return said.strip()


def _command(workspace: Workspace, cores: int, extra: list[str], targets: list[str]) -> list[str]:
    command = [sys.executable, "-P", "-m", "snakemake", "--snakefile", str(SHIPPED / "workflow" / "Snakefile")]
    command += ["--directory", str(workspace.root.absolute()), "--nocolor"]
    if any(argument.startswith(("--profile", "--executor", "-e")) for argument in extra):
        if " " in sys.executable:
            raise InputError(
                f"Snakemake cannot submit cluster jobs from {sys.executable}, because it does not quote the space; "
                "install Switchback under a path without one"
            )
        command += ["--cores", str(cores)] if cores else []
    else:
        memory_mb = psutil.virtual_memory().total // 10**6
        command += ["--cores", str(cores or plan.available_cores()), "--resources", f"mem_mb={memory_mb}"]
    return [*command, *extra, "--", *targets]


def _environment(workspace: Workspace, record_failures: bool) -> dict[str, str]:
    """Settings travel in the environment, because Snakemake's --config would read a path like 010 as a number."""
    settings = {
        "SWITCHBACK_CACHE": str(workspace.cache_folder.absolute()),
        "SWITCHBACK_CORPUS": str(workspace.corpus_file.absolute()) if workspace.corpus_file else "",
        rules.RECORD_FAILURES: "1" if record_failures else "",
    }
    return os.environ | settings | workspace.home_stand_in("XDG_CACHE_HOME")


def _follow(command: list[str], environment: dict[str, str], log: Path, display: Display) -> int:
    # SIGINT too: a shell's background job inherits "ignore", and Snakemake would then inherit it from us.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with log.open("w") as output, display:
        snakemake = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment)
        try:
            while snakemake.poll() is None:
                display.refresh()
                with suppress(subprocess.TimeoutExpired):
                    snakemake.wait(0.25)
        except KeyboardInterrupt:
            raise Interrupted("interrupted; the same command goes on from the last finished epoch") from None
        finally:
            if snakemake.poll() is None:
                _stop(snakemake)
    return snakemake.returncode


def _stop(snakemake: subprocess.Popen[bytes]) -> None:
    """Snakemake cancels its cluster jobs when interrupted, but leaves local ones to the terminal's signal."""
    with suppress(psutil.NoSuchProcess):
        jobs = psutil.Process(snakemake.pid).children(recursive=True)
        snakemake.send_signal(signal.SIGINT)
        for job in jobs:
            with suppress(psutil.NoSuchProcess):
                job.terminate()
    try:
        snakemake.wait(30)
    except subprocess.TimeoutExpired:
        snakemake.kill()


def _failure(folder: Path, said: str) -> SwitchbackError:
    errors = dict(json.loads(path.read_text()) for path in sorted(folder.rglob("*.error")))
    if errors:
        passed = [line for line in said.splitlines() if not any(line in message for message in errors)]
        return (InputError if max(errors.values()) == 2 else SwitchbackError)("\n".join([*errors, *passed]))
    tails = [path.read_text(errors="replace").strip().splitlines()[-6:] for path in sorted(folder.rglob("*.log"))]
    return SwitchbackError(
        "\n".join(["a job was killed, or Snakemake failed:", *(f"  {line}" for tail in tails for line in tail)])
        + f"\nThe logs are in {folder}. The same command goes on from the last finished epoch."
    )

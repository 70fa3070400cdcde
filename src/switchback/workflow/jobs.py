"""The jobs that make features and fits. Each is a process of its own, perhaps on another node."""

import gc
import json
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from switchback.lifecycle import provenance
from switchback.model.errors import SwitchbackError
from switchback.model.experiment import Batch, Capacity
from switchback.model.outcome import Fit, Outcome, Status
from switchback.model.values import Strict
from switchback.storage.files import json_text, mutex, write_atomically
from switchback.storage.records import csv_text
from switchback.storage.workspace import Workspace
from switchback.workflow import machine
from switchback.workflow.progress import Reporter
from switchback.workflow.tasks import Task

FAILURES_SHOWN = 10


class Request(Strict):
    """What a run was asked for. `switchback run` hands it to the Snakefile, and that to each job."""

    tasks: list[str] = []
    overrides: dict[str, Any] = {}  # of the config
    record_failures: bool = False
    folder: Path | None = None  # where `switchback run` looks for progress

    def reporter(self, name: str, work: float = 0.0) -> Reporter:
        return Reporter(self.folder and self.folder / f"{name}.progress", work)


class Order(Strict):
    """A batch as it was planned, in a file, so that every node agrees on it."""

    task: str
    batch: Batch
    request: Request


@dataclass
class FitJob:
    """The `Job` that experiments are given."""

    task: Task
    fits: list[Fit]
    capacity: Capacity
    reporter: Reporter
    goes_on_after_failures: bool = False
    finished: dict[Fit, Outcome] = field(default_factory=dict)
    _state: str = "starting"
    _share: float | None = None

    def __post_init__(self) -> None:
        self.lock, self.site, self._turn = self.task.lock, self.task.site, threading.Lock()
        self.task.keys(self.fits)  # at once, which is cheaper than one by one

    def key(self, fit: Fit) -> str:
        return self.task.keys([fit])[0]

    def folder(self, fit: Fit) -> Path:
        return self.task.folder(fit)

    def finish(self, fit: Fit, outcome: Outcome) -> None:
        outcome.provenance.setdefault("environment", provenance.environment())
        self.task.cache.save(self.key(fit), "outcome", outcome)
        with self._turn:
            self.finished[fit] = Outcome(outcome.status, outcome.values, provenance=outcome.provenance)
            if outcome.status == Status.FAILED and len(self._failed()) == 1:
                self.reporter.say(f"{self.lock.study}: a fit failed: {self._cause(fit)}")
            self.report(self._state, self._share)

    def report(self, state: str, done: float | None = None) -> None:
        self._state, self._share = state, done
        if done is None:
            state = f"{len(self.finished):,} of {len(self.fits):,} fits done, {state}"
        self.reporter.update(state, len(self.finished) / max(len(self.fits), 1) if done is None else done)

    @contextmanager
    def _running(self) -> Iterator[None]:
        with (
            mutex(self.task.workspace.jobs_mutex(self.lock.study), shared=True),
            self.task.cache.mutex("jobs", shared=True),
        ):
            yield

    def prepare(self) -> dict[str, Any]:
        with self._running():
            return self.lock.experiment.prepare(self)

    def fit(self) -> None:
        with self._running():
            self.fits = self.task.unfinished(self.fits)  # an earlier try of this job may have done some
            if self.fits:
                self.task.workspace.ignored_folder("fits")
                self.lock.experiment.run(self)
        if self._failed() and not self.goes_on_after_failures:
            raise SwitchbackError(self._failures())
        self.reporter.update("", 1)

    def _failed(self) -> list[Fit]:
        return [fit for fit, outcome in self.finished.items() if outcome.status == Status.FAILED]

    def _cause(self, fit: Fit) -> str:
        return f"{fit} ({self.lock.label(fit.cell)}): {self.finished[fit].provenance['error']}"

    @property
    def gave_up(self) -> bool:
        return bool(self._failed()) and len(self.finished) < len(self.fits)

    def _failures(self) -> str:
        """A record is final, and a failure may be passing: a missing package, or no memory."""
        failed, study = self._failed(), self.lock.study
        if self.gave_up:
            headline = f"its first {len(failed)} fits all failed, so the others were not started"
        else:
            headline = f"{len(failed)} of {len(self.fits)} fits failed"
        advice = f"`switchback logs {study} {failed[0]}` shows a fit's output. Finished fits are kept."
        if self.lock.is_pilot:
            advice += " Mend the code, and run the pilot again."
        elif not self.task.is_reproduction:
            advice += (
                " Run again to retry those that failed; or mend the code and amend the study; or pass "
                "--record-failures to record them as failed, which claims treat as unknown."
            )
        return "\n".join([f"{study}: {headline}:", *(f"  {self._cause(f)}" for f in failed[:FAILURES_SHOWN]), advice])

    def summary(self) -> str:
        columns = self.lock.columns
        rows = (
            {"fit": str(fit), "status": outcome.status, columns.metric: outcome.values.get(columns.metric)}
            for fit, outcome in self.finished.items()
        )
        return csv_text(["fit", "status", columns.metric], rows)


def _perform(action: str, order: Order, threads: int, output: Path, reporter: Reporter) -> None:
    task = Task.named(Workspace(Path(), order.request.overrides), order.task)
    stopped = output.parents[1] / "stopped.txt"
    if stopped.exists():
        raise SwitchbackError(stopped.read_text())
    if task.is_reproduction:
        goes_on = any(outcome.status == Status.FAILED for outcome in task.recorded.outcomes.values())
    else:
        goes_on = order.request.record_failures
    capacity = Capacity(threads, machine.memory(), machine.gpus() if order.batch.gpus else ())
    job = FitJob(task, list(order.batch.fits), capacity, reporter, goes_on)
    try:
        if action == "features":
            write_atomically(output, json_text(job.prepare()))
            reporter.update("", 1)
        else:
            job.fit()
            write_atomically(output, job.summary())
    except SwitchbackError as error:
        if job.gave_up:  # on a cluster, the study's other jobs need not find that out for themselves
            write_atomically(stopped, str(error))
        raise


def main() -> None:
    """Arguments: `features` or `fit`, the order's file, the number of threads, and the output."""
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    action, path, threads, output = sys.argv[1:]
    order = Order.model_validate(json.loads(Path(path).read_text()))
    reporter = order.request.reporter(Path(output).stem, order.batch.weight if action == "fit" else 0)
    try:
        _perform(action, order, int(threads), Path(output), reporter)
    except KeyboardInterrupt:
        sys.exit(130)
    except (SwitchbackError, OSError) as error:
        message, status = reporter.fail(error)
        print(message, file=sys.stderr)
        sys.exit(status)
    gc.freeze()  # there is no need to collect garbage only to exit


if __name__ == "__main__":
    main()

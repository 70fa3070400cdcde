"""One progress display for all the jobs of a run."""

import time
from dataclasses import dataclass

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column

from switchback.workflow.plan import Job
from switchback.workflow.progress import Reporter
from switchback.model.wording import duration

LOG_INTERVAL = 60  # seconds between lines when the output is not a terminal
TRUST_AFTER = 20  # seconds of measured pace that weigh as much as the estimate


@dataclass
class Watched:
    job: Job
    reporter: Reporter
    state: str = ""

    def __post_init__(self) -> None:
        self.epochs_left = self.job.most_epochs(self.job.missing())
        self.done = 0.0  # in estimated core-seconds; epochs saved by early stopping do not count

    def poll(self) -> None:
        if report := self.reporter.read():
            self.state, self.epochs_left, epochs_done = report
            self.done = epochs_done * self.job.epoch_core_seconds


class Display:
    """Time remaining is an upper bound, since nobody knows which fits will stop early."""

    def __init__(self, watched: list[Watched], cores: int) -> None:
        self._watched, self._cores = watched, cores
        self._console = Console(stderr=True, markup=False, highlight=False)
        self._bar = Progress(
            BarColumn(14),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)),
            console=self._console,
            transient=True,
            auto_refresh=False,
            expand=True,
            disable=not self._console.is_terminal,
        )
        self._total = self._work_left()
        self._task = self._bar.add_task("starting", total=self._total or None)
        self._logged = self._started = time.monotonic()

    def __enter__(self) -> None:
        self._bar.start()

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def _work_left(self) -> float:
        return sum(entry.epochs_left * entry.job.epoch_core_seconds for entry in self._watched)

    def refresh(self) -> None:
        for entry in self._watched:
            entry.poll()
        now, left = time.monotonic(), self._work_left()
        done = sum(entry.done for entry in self._watched)
        pace = (done + TRUST_AFTER * self._cores) / (now - self._started + TRUST_AFTER)
        active = [entry for entry in self._watched if entry.state]
        state = "starting" if left else "judging"
        if active:
            job = active[0].job
            state = f"seed {job.seed} {job.features}".strip() + f": {active[0].state}"
            state += f" (+{len(active) - 1} jobs)" if len(active) > 1 else ""
        text = f"up to {duration(left / pace)} left · {state}" if left else state
        self._bar.update(self._task, completed=self._total - left, description=text, refresh=True)
        if not self._console.is_terminal and now - self._logged >= LOG_INTERVAL:
            self._console.print(text, soft_wrap=True)
            self._logged = now

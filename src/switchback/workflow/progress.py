"""How jobs tell `switchback run` where they stand, through small files that work across nodes; and its display."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from switchback.model.errors import SwitchbackError, explain
from switchback.model.wording import duration

WRITE_INTERVAL = 0.2  # seconds
LOG_INTERVAL = 60  # seconds between lines when the output is not a terminal


@dataclass
class Progress:
    work: float = 0.0
    done: float = 0.0  # a share of the work
    state: str = ""
    messages: list[str] = field(default_factory=list)
    error: tuple[str, int] | None = None  # with its exit status


class Reporter:
    """Without a file, as under plain Snakemake, messages go to the job's output alone."""

    def __init__(self, path: Path | None = None, work: float = 0.0) -> None:
        self._path, self._progress, self._written = path, Progress(work), 0.0
        self._write()

    def update(self, state: str, done: float) -> None:
        self._progress.state, self._progress.done = state, done
        if done == 1 or time.monotonic() - self._written > WRITE_INTERVAL:
            self._write()

    def say(self, message: str) -> None:
        print(message, file=sys.stderr, flush=True)
        self._progress.messages.append(message)
        self._write()

    def fail(self, error: SwitchbackError | OSError) -> tuple[str, int]:
        self._progress.state, self._progress.error = "", explain(error)
        self._write()
        return self._progress.error

    def _write(self) -> None:
        self._written = time.monotonic()
        if self._path:
            with suppress(OSError):  # the run that asked may be gone, or the disk full
                self._path.write_text(json.dumps(asdict(self._progress)))


def read_all(folder: Path) -> Iterator[tuple[Path, Progress]]:
    for path in sorted(folder.glob("*.progress")):
        with suppress(OSError, ValueError):  # it is being rewritten
            yield path, Progress(**json.loads(path.read_text()))


class Display:
    """One line for all the jobs of a run. The time left comes from finished work alone."""

    def __init__(self, folder: Path) -> None:
        from rich import progress
        from rich.console import Console
        from rich.table import Column

        self._folder, self._jobs, self._said = folder, dict[Path, Progress](), set[str]()
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True, force_jupyter=False)
        self._bar = progress.Progress(
            progress.BarColumn(14),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)),
            console=self._console,
            transient=True,
            auto_refresh=False,
            expand=True,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("starting", total=None)
        self._logged = self._started = self._advanced = time.monotonic()
        self._done = self._first = 0.0

    def __enter__(self) -> "Display":
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.refresh()
        if self._console.is_terminal:
            self._bar.stop()

    def refresh(self) -> None:
        self._jobs |= read_all(self._folder)
        jobs, now = self._jobs.values(), time.monotonic()
        for message in [message for job in jobs for message in job.messages if message not in self._said]:
            self._said.add(message)
            self._console.print(message)
        total, done = sum(job.work for job in jobs), sum(job.work * job.done for job in jobs)
        if done != self._done:
            if not self._done:  # the pace is taken from here on, since the first fit also waited for imports
                self._first, self._started = done, now
            self._done, self._advanced = done, now
        states = [job.state for job in jobs if job.state]
        state = states[0] + (f" (+{len(states) - 1} jobs)" if states[1:] else "") if states else ""
        left = time_left(total - self._first, done - self._first, self._advanced - self._started, now - self._advanced)
        text = " · ".join(filter(None, [left, state]))
        self._bar.update(self._task, total=total or None, completed=done, description=text, refresh=True)
        if text and not self._console.is_terminal and now - self._logged >= LOG_INTERVAL:
            self._console.print(text)
            self._logged = now


def time_left(total: float, done: float, taken: float, idle: float) -> str:
    """`taken` is the time up to the last advance, and `idle` the time since."""
    if not 0 < done < total:
        return ""
    left = taken * (total - done) / done - idle
    return f"about {duration(left)} left" if left > 0 else f"no progress for {duration(idle)}"

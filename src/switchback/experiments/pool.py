"""Running a job's fits side by side, each in a process and a folder of its own, on a copy of the snapshot."""

import heapq
import json
import math
import os
import py_compile
import re
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from switchback.experiments import user_code
from switchback.experiments.isolation import switchback_guard as guard
from switchback.experiments.program import Program
from switchback.model.errors import InputError
from switchback.model.experiment import Job
from switchback.model.outcome import Fit, Outcome, Status
from switchback.model.values import Settings
from switchback.storage import snapshots

FIRST_FITS = 3  # if these all fail, so would the rest
MAX_OUTPUT_READ = 500_000_000  # bytes, from the end of a log
LOG, UNFINISHED = "output.log", ".unfinished"
_ISOLATION = Path(guard.__file__).parent
_COPY = "\0"  # stands for a fit's copy of the snapshot, in the value of a variable
_THREAD_COUNTS = (
    *(f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR", "NUMBA", "RAYON", "JULIA")),
    *("VECLIB_MAXIMUM_THREADS", "POLARS_MAX_THREADS", "PJRT_NPROC", "LOKY_MAX_CPU_COUNT", "TF_NUM_INTRAOP_THREADS"),
)
_MAKES_OPTIMIZER = re.compile(rb"torch\.optim\b|from torch import .*\boptim\b")


@dataclass
class Attempt:
    """One run of a fit."""

    settings: Settings
    seed: int
    root: Path  # of the workspace
    folder: Path
    directory: Path  # where it runs
    log_start: int = 0
    has_returned: bool = False  # so whatever its process did next does not matter

    @property
    def result(self) -> Path:
        return self.folder / "result.json"

    def take_result(self) -> str:
        text = self.result.read_text()
        self.result.unlink()
        return text

    def take_notes(self) -> dict[str, Any]:
        """The first of each kind, and the modules that any of its processes imported."""
        notes: dict[str, Any] = {"imported": {}}
        with suppress(FileNotFoundError):
            for line in (self.folder / guard.NOTES).read_bytes().splitlines():
                with suppress(ValueError):  # cut short by a crash
                    noted = json.loads(line)
                    notes = noted | notes | {"imported": notes["imported"] | noted.get("imported", {})}
            (self.folder / guard.NOTES).unlink()
        return notes

    def output(self, last: int = MAX_OUTPUT_READ) -> str:
        with suppress(FileNotFoundError), (self.folder / LOG).open("rb") as stream:
            stream.seek(max(self.log_start, stream.seek(0, os.SEEK_END) - last))
            return stream.read().decode(errors="replace")
        return ""

    def cause(self, status: int) -> str:
        """From the end of its output: Python's last exception and the user's line that led to it, or the last line."""
        if status < 0:
            name = next((each.name for each in signal.Signals if each == -status), f"signal {-status}")
            return f"its process was ended by {name}" + ", as when memory runs out" * (status == -signal.SIGKILL)
        output = self.output(last=20_000).replace(f"{self.directory}/", "")
        _, has_traceback, rest = output.rpartition("Traceback (most recent call last):\n")
        if has_traceback and (raised := re.search(r"(?m)^\S.*", rest)):
            frames = re.findall(r'(?m)^  File "([^/<][^"]*)", line (\d+)', rest[: raised.start()])
            own = [f" ({file}:{line})" for file, line in frames if "-packages/" not in file]
            return raised[0][:500] + "".join(own[-1:])
        lines = [line.strip() for line in output.splitlines() if line.strip()]
        errors = [line for line in lines[-20:] if re.match(r"\w*Error\b", line)]  # R and Node say more after it
        return f"its process ended with status {status}" + "".join(f": {line[:500]}" for line in (errors or lines)[-1:])


class Queue:
    """Each cell is tried once; then the longest go first, so that no long fit is left to run alone."""

    def __init__(self, fits: list[Fit]) -> None:
        self.left = len(fits)
        self._later: dict[str, deque[Fit]] = {}
        for fit in fits:
            self._later.setdefault(fit.cell, deque()).append(fit)
        self._first = deque(fits.popleft() for fits in self._later.values())
        self._seconds: dict[str, float] = {}
        self._longest: list[tuple[float, str]] = [(-math.inf, cell) for cell in sorted(self._later)]  # a heap

    def take(self) -> Fit | None:
        while not self._first and self._longest:
            rank, cell = self._longest[0]
            if rank != (known := -self._seconds.get(cell, math.inf)):
                heapq.heapreplace(self._longest, (known, cell))
            elif self._later[cell]:
                self._first.append(self._later[cell].popleft())
            else:
                heapq.heappop(self._longest)
        self.left -= bool(self._first)
        return self._first.popleft() if self._first else None

    def learn(self, fit: Fit, seconds: float) -> None:
        self._seconds.setdefault(fit.cell, seconds)


class Pool:
    def __init__(self, program: Program, job: Job) -> None:
        self.program, self.job, self.lock, self.root = program, job, job.lock, job.site.root.resolve()
        self.size = min(program.at_once(job.capacity), len(job.fits))
        self.queue, self.is_stopped = Queue(job.fits), False
        self._turn = threading.Lock()
        self._first: list[Fit] = []
        self._failed: set[Fit] = set()
        self._has_success = False

    def run(self) -> None:
        self._data = self._signatures()
        snapshots.require_pins(self.root, self.lock)
        if (needed := self.program.resources.gpus) > len(self.job.capacity.gpus):
            raise InputError(f"a fit needs {needed} GPUs, but its job was given {len(self.job.capacity.gpus)}")
        home = self.job.folder(self.job.fits[0]).parent
        home.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home, prefix=".job-", ignore_cleanup_errors=True) as scratch:
            self.scratch = Path(scratch).resolve()
            self.rules = user_code.rules(self.root, self.lock, [self.scratch])
            (self.scratch / "rules.json").write_text(json.dumps(self.rules))
            self._read_code()
            self._slots = [Slot(self, number) for number in range(self.size)]
            with ThreadPoolExecutor(self.size) as threads:
                try:
                    self.job.report(f"{self.size} at a time")
                    for future in as_completed([threads.submit(slot.serve) for slot in self._slots]):
                        future.result()
                finally:
                    self._stop()

    def _read_code(self) -> None:
        """Find what every fit will import, so that even the first need not."""
        folder = snapshots.materialise(self.root, self.lock, self.scratch / "code")
        entries = self.program.entries(folder)
        near = {folder, *((folder / name).parent for name in entries)}
        hides_pythons = any(path.stem in sys.stdlib_module_names for place in near for path in place.glob("*.py"))
        # A library may probe for GPUs as it is imported, and CUDA does not work in a fork after that.
        self.may_be_warm = not hides_pythons and not self.program.resources.gpus
        self.sources: list[str] = []
        self.libraries: list[str] = []
        with suppress(InputError):  # the fits will say what is wrong
            found = user_code.Sources(folder, self.lock.snapshot or self.lock.pins, entries)
            self.sources, self.libraries = [*found.trees], [*found.outside]
            if any(_MAKES_OPTIMIZER.search((folder / name).read_bytes()) for name in found.certain):
                self.libraries.append("torch._dynamo")  # which takes longer to import than torch itself

    def _signatures(self) -> list[snapshots.Signature]:
        return [snapshots.signature(self.root / name) for name in self.lock.pins]

    def _stop(self) -> None:
        self.is_stopped = True
        for slot in self._slots:
            slot.worker.dismiss()

    def take(self) -> Fit | None:
        with self._turn:
            fit = None if self.is_stopped else self.queue.take()
            if fit and len(self._first) < max(FIRST_FITS, self.size):
                self._first.append(fit)
            return fit

    def finish(self, fit: Fit, outcome: Outcome) -> None:
        if (now := self._signatures()) != self._data:
            if changed := snapshots.changed_pins(self.root, self.lock):
                for slot in self._slots:  # their checkpoints may have seen the changed data
                    (slot.folder / UNFINISHED).unlink(missing_ok=True)
                raise InputError(
                    f"{', '.join(changed)} changed while {self.lock.study} was running, so the fits under way were "
                    "dropped; nothing may write to pinned data, and a fit has its own folder for that"
                )
            self._data = now
        self.job.finish(fit, outcome)
        with self._turn:
            self.queue.learn(fit, outcome.provenance["seconds"])
            if outcome.status == Status.FAILED:
                self._failed.add(fit)
            else:
                self._has_success = True
            is_hopeless = not self._has_success and len(self._first) >= FIRST_FITS and self._failed >= set(self._first)
        if is_hopeless and not self.job.goes_on_after_failures:
            self._stop()


class Worker:
    """The job's end of isolation/switchback_worker.py."""

    def __init__(self, environment: dict[str, str], root: Path) -> None:
        self._process = subprocess.Popen(
            [sys.executable, str(_ISOLATION / "switchback_worker.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            cwd=root,
            start_new_session=True,  # so it outlives a killed job for long enough to stop its fit
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout

    def ask(self, **request: Any) -> dict[str, Any] | None:
        """None if the worker has gone."""
        with suppress(OSError, ValueError):
            self._requests.write(json.dumps(request).encode() + b"\n")
            self._requests.flush()
            return dict(json.loads(self._replies.readline()))
        return None

    def dismiss(self) -> None:
        """It then stops its fit, and ends."""
        with suppress(OSError):
            self._requests.close()

    def close(self) -> None:
        self.dismiss()
        self._process.wait()
        self._replies.close()


class Copy:
    """A copy of the snapshot, which is renamed into one fit's folder after another, and so costs next to nothing."""

    def __init__(self, pool: Pool, spare: Path) -> None:
        self._pool, self._spare = pool, spare
        self._pristine: dict[str, tuple[int, ...]] = {}

    def lend(self, directory: Path) -> None:
        if self._spare.exists() and not directory.exists():
            self._spare.rename(directory)
            return
        lock = self._pool.lock
        shutil.rmtree(self._spare, ignore_errors=True)
        directory.mkdir(exist_ok=True)
        snapshots.materialise(self._pool.root, lock, directory)
        for name in self._pool.sources:  # once, even where Python is told not to write bytecode
            py_compile.compile(str(directory / name), quiet=2)
        files = [*(lock.snapshot or ()), *lock.pins]
        names = {str(part) for name in files for part in (name, *Path(name).parents[:-1])}
        self._pristine = {name: _state(directory / name) for name in names}

    def take_back(self, directory: Path) -> None:
        """Leave the fit whatever it wrote. If it changed or removed a frozen file, the next fit gets a new copy."""
        if not directory.is_dir():
            return
        directory.rename(self._spare)
        entries = dict(self._entries(""))
        for name in (name for name, is_unchanged in entries.items() if not is_unchanged):
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (self._spare / name).rename(directory / name)
        if sum(entries.values()) < len(self._pristine):
            shutil.rmtree(self._spare)

    def _entries(self, folder: str) -> Iterator[tuple[str, bool]]:
        for entry in os.scandir(f"{self._spare}/{folder}"):
            if entry.name != "__pycache__":
                name = folder + entry.name
                is_unchanged = self._pristine.get(name) == _state(entry)
                yield name, is_unchanged
                if is_unchanged and entry.is_dir(follow_symlinks=False):
                    yield from self._entries(f"{name}/")


def _state(entry: Path | os.DirEntry[str]) -> tuple[int, ...]:
    """A folder's is empty, since it changes with what the folder holds."""
    state = os.lstat(entry)
    return () if stat.S_ISDIR(state.st_mode) else (state.st_ino, state.st_size, state.st_mtime_ns, state.st_mode)


class Slot:
    """A place for one fit at a time, with its own worker, GPUs and copy of the snapshot."""

    def __init__(self, pool: Pool, number: int) -> None:
        self.pool, self.lock, self.needs = pool, pool.lock, pool.program.resources
        self.gpus = pool.job.capacity.gpus[number * self.needs.gpus :][: self.needs.gpus]
        self.folder = pool.scratch / str(number)  # that of its latest fit, once it has one
        self.copy = None if self.lock.snapshot is None else Copy(pool, self.folder)
        self.environment = self._environment(number)
        self.worker = Worker(self.environment, pool.root)
        self.preload, self.preloaded = pool.libraries, set(pool.libraries)
        self._paths = guard.Guard(pool.rules, _COPY, print)  # only to tell which paths are the workspace's
        moved = self._moved(self.environment)
        self.moved = {name: text for name, text in moved.items() if _COPY in text and name not in ("HOME", "OLDPWD")}

    def _environment(self, number: int) -> dict[str, str]:
        given = {"PYTHONHASHSEED": "0"} | dict(os.environ) | dict.fromkeys(_THREAD_COUNTS, str(self.needs.threads))
        given["PYTHONPATH"] = os.pathsep.join(filter(None, (str(_ISOLATION), given.get("PYTHONPATH"))))
        given |= {"PYTHONUNBUFFERED": "1", "MPLBACKEND": "agg", guard.RULES: str(self.pool.scratch / "rules.json")}
        given.pop(guard.FOLDER, None)
        if not self.copy:
            return given | {"PYTHONDONTWRITEBYTECODE": "1"}  # a stale .pyc must never stand in for a pinned file
        if "JAX_COMPILATION_CACHE_DIR" not in given:  # or every fit would compile the same functions again
            given["JAX_COMPILATION_CACHE_DIR"] = str(self.pool.scratch / f"jax-{number}")
            given["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        return given | {"CUDA_VISIBLE_DEVICES": ",".join(self.gpus)}

    def _moved(self, variables: dict[str, str]) -> dict[str, str]:
        """With their paths into the workspace leading to the fit's copy."""

        def moved(part: str) -> str:
            return self._paths.in_copy(part) if self.copy and part.startswith("/") else part

        return {name: ":".join(map(moved, text.split(":"))) for name, text in variables.items()}

    def serve(self) -> None:
        try:
            while fit := self.pool.take():
                self._fit(fit)
        finally:
            self.worker.close()

    def _fit(self, fit: Fit) -> None:
        attempt = self._set_up(fit)
        if not (reply := self._run(attempt)):
            self.worker.close()
            if self.pool.is_stopped:
                return
            self.worker, self.pool.may_be_warm = Worker(self.environment, self.pool.root), False
        outcome = self._outcome(attempt, reply or {"status": -signal.SIGKILL, "seconds": 0.0, "imported": {}})
        if self.copy:
            self.copy.take_back(attempt.directory)
        self.pool.finish(fit, outcome)
        if outcome.status != Status.FAILED:
            (attempt.folder / UNFINISHED).unlink(missing_ok=True)
            with suppress(OSError):
                if not (attempt.folder / LOG).stat().st_size:
                    (attempt.folder / LOG).unlink()
                    attempt.folder.rmdir()

    def _set_up(self, fit: Fit) -> Attempt:
        folder = self.folder = self.pool.scratch.parent / self.pool.job.folder(fit).name
        directory = folder / guard.COPY if self.copy else self.pool.root
        attempt = Attempt(dict(self.lock.cells[fit.cell].settings), fit.seed, self.pool.root, folder, directory)
        if (folder / UNFINISHED).exists():
            for stale in (attempt.result, folder / guard.NOTES):
                stale.unlink(missing_ok=True)
            with (folder / LOG).open("a") as log:
                attempt.log_start = log.tell() + log.write("\n--- started again ---\n")
        else:
            if folder.exists():  # a finished fit's checkpoint must not stand in for a new fit
                folder.rename(tempfile.mkdtemp(dir=folder.parent, prefix=f"{folder.name}.earlier-"))
            folder.mkdir()
            for name in (LOG, UNFINISHED):
                (folder / name).touch(exist_ok=False)
        if self.copy:
            self.copy.lend(directory)
        return attempt

    def _run(self, attempt: Attempt) -> dict[str, Any] | None:
        arguments, given = self.pool.program.arguments(attempt)
        program, script, *_ = *arguments, ""
        is_warm = self.pool.may_be_warm and program == sys.executable and (script == "-m" or script.endswith(".py"))
        is_warm &= given.keys() <= {"PATH", "SEED"}  # any other may be meant for a library, as it is imported
        moved = self.moved | self._moved(given) | {guard.FOLDER: str(attempt.folder), "PWD": _COPY}
        preload, self.preload = self.preload, []
        return self.worker.ask(
            arguments=arguments,
            directory=str(attempt.directory),
            log=str(attempt.folder / LOG),
            environment={name: text.replace(_COPY, str(attempt.directory)) for name, text in moved.items()},
            seconds=self.needs.seconds,
            may_be_warm=is_warm,
            preload=preload if is_warm else [],
        )

    def _outcome(self, attempt: Attempt, reply: dict[str, Any]) -> Outcome:
        program, notes = self.pool.program, attempt.take_notes()
        self._learn(attempt, notes)
        cause = None
        try:
            outcome = program.outcome(self.lock, program.returned(attempt))
        except ValueError as error:
            outcome, cause = Outcome(Status.FAILED), str(error)
        if "unfrozen" in notes:
            cause = user_code.complaint(self.lock, notes["unfrozen"])
        elif reply["status"] is None and not attempt.has_returned:
            cause = f"it was stopped at its time limit of {self.needs.time}"
        elif reply["status"] and not attempt.has_returned:
            cause = self._with_hint(attempt, attempt.cause(reply["status"]))
        if cause:
            kept = {"result." * (name in program.outcomes) + name: value for name, value in outcome.values.items()}
            outcome = Outcome(Status.FAILED, kept, outcome.trace, provenance={"error": cause})
        packages = user_code.versions(reply["imported"] | notes["imported"], [self.pool.root, attempt.folder])
        outcome.provenance |= {"seconds": round(reply["seconds"], 3), "packages": packages}
        outcome.provenance |= {"gpus": list(self.gpus)} if self.gpus else {}
        return outcome

    def _learn(self, attempt: Attempt, notes: dict[str, Any]) -> None:
        """The worker will import what this fit did, unless too few fits are left to gain by it."""
        self.pool.may_be_warm &= "afresh" not in notes
        if self.pool.queue.left > self.pool.size:
            own = {name for name, place in notes["imported"].items() if not place.endswith("-packages")}
            new = (name for name in notes.get("modules", ()) if name not in self.preloaded)
            self.preload = [name for name in new if name.partition(".")[0] not in own]
            self.preloaded.update(self.preload)

    def _with_hint(self, attempt: Attempt, cause: str) -> str:
        words = re.findall(r"(?<![\w./-])[\w.][\w./-]{0,80}", cause)
        for name in (os.path.normpath(name) for word in words for name in (word.rstrip("."), f"{word}.py")):
            is_marked = re.search(rf"['\"/]{re.escape(name)}['\"/]", cause)  # for a folder may be named like a word
            is_there = (self.pool.root / name).is_file() or (is_marked and (self.pool.root / name).exists())
            if is_there and not name.startswith("..") and not (attempt.directory / name).exists():
                return f"{cause}; {name} was not frozen, so list it under `data` or `code`"
        if re.search("CUDA|GPU", cause) and self.copy and not self.gpus:
            return f"{cause}; a fit sees no GPU unless `resources` asks for one"
        return cause

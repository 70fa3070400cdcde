"""Running a job's fits side by side, each in a process and a folder of its own, on a copy of the snapshot."""

import json
import os
import re
import shutil
import signal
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
LOG, UNFINISHED = "output.log", ".unfinished"
_ISOLATION = Path(guard.__file__).parent
_THREAD_COUNTS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR", "NUMBA", "POLARS_MAX", "RAYON", "JULIA")
_IMPORTED_ON_FIRST_USE = {"torch": ["torch._dynamo"]}  # by every optimizer, and it takes longer than torch itself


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

    def output(self, last: int | None = None) -> str:
        with (self.folder / LOG).open("rb") as stream:
            stream.seek(max(self.log_start, stream.seek(0, os.SEEK_END) - last if last else 0))
            return stream.read().decode(errors="replace")


class Pool:
    def __init__(self, program: Program, job: Job) -> None:
        self.program, self.job, self.lock, self.root = program, job, job.lock, job.site.root.resolve()
        self.size = min(program.at_once(job.capacity), len(job.fits))
        self._turn = threading.Lock()
        self._waiting: dict[str, deque[Fit]] = {}
        for fit in job.fits:
            self._waiting.setdefault(fit.cell, deque()).append(fit)
        self._untried = deque(self._waiting)
        self._by_length: list[tuple[float, str]] = []
        self._seconds: dict[str, float] = {}
        self._first: list[Fit] = []
        self._failed: set[Fit] = set()
        self._has_success = self.is_stopped = False
        self.left = len(job.fits)
        self.may_preload = True

    def run(self) -> None:
        self._data = self._signatures()
        snapshots.require_pins(self.root, self.lock)
        needed = self.program.resources.gpus
        if needed > len(self.job.capacity.gpus):
            raise InputError(f"a fit needs {needed} GPUs, but its job was given {len(self.job.capacity.gpus)}")
        home = self.job.folder(self.job.fits[0]).parent
        home.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home, prefix=".job-", ignore_cleanup_errors=True) as scratch:
            self.scratch = Path(scratch).resolve()
            self.rules = user_code.rules(self.root, self.lock, [self.scratch])
            (self.scratch / "rules.json").write_text(json.dumps(self.rules))
            self._slots = [Slot(self, number) for number in range(self.size)]
            with ThreadPoolExecutor(self.size) as threads:
                try:
                    self.job.report(f"{self.size} at a time")
                    for future in as_completed([threads.submit(slot.serve) for slot in self._slots]):
                        future.result()
                finally:
                    self._stop()

    def _signatures(self) -> list[snapshots.Signature]:
        return [snapshots.signature(self.root / name) for name in self.lock.pins]

    def _stop(self) -> None:
        self.is_stopped = True
        for slot in self._slots:
            slot.dismiss()

    def take(self) -> Fit | None:
        """Each cell is tried once; then the longest go first, so that no long fit is left to run alone."""
        with self._turn:
            if self.is_stopped or not self._waiting:
                return None
            if self._untried:
                cell = self._untried.popleft()
            else:
                if not self._by_length:
                    self._by_length = sorted((self._seconds.get(cell, float("inf")), cell) for cell in self._waiting)
                cell = self._by_length[-1][1]
            fit = self._waiting[cell].popleft()
            if not self._waiting[cell]:
                del self._waiting[cell]
                self._by_length[-1:] = []
            self._first += [fit] * (len(self._first) < max(FIRST_FITS, self.size))
            self.left -= 1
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
            if fit.cell not in self._seconds and len(self._waiting) < 1000:
                self._by_length = []
            self._seconds[fit.cell] = outcome.provenance["seconds"]
            self._has_success |= outcome.status != Status.FAILED
            self._failed |= {fit} if outcome.status == Status.FAILED else set()
            is_hopeless = not self._has_success and len(self._first) >= FIRST_FITS and self._failed >= set(self._first)
        if is_hopeless and not self.job.goes_on_after_failures:
            self._stop()


class Slot:
    """A place for one fit at a time: a worker, its GPUs, and a copy of the snapshot that moves from fit to fit."""

    def __init__(self, pool: Pool, number: int) -> None:
        self.pool, self.lock, self.needs = pool, pool.lock, pool.program.resources
        self.gpus = pool.job.capacity.gpus[number * self.needs.gpus :][: self.needs.gpus]
        self.folder = self.spare = pool.scratch / str(number)
        self.is_idle = True
        self.pristine: dict[str, tuple[int, ...]] = {}
        self.worker: subprocess.Popen[bytes] | None = None
        self.preload: list[str] = []
        self.preloaded: set[str] = set()
        self.environment = self._environment()
        self.paths = guard.Guard(pool.rules, "\0", print)  # only to tell which paths are the workspace's
        self.moved = {
            name: moved
            for name, value in self.environment.items()
            if self.lock.snapshot is not None
            and name not in ("HOME", "OLDPWD", guard.RULES)
            and (moved := self._moved(value)) != value
        }

    def _environment(self) -> dict[str, str]:
        counts = [f"{name}{'_NUM' * ('MAX' not in name)}_THREADS" for name in _THREAD_COUNTS]
        counts += ["VECLIB_MAXIMUM_THREADS", "PJRT_NPROC", "LOKY_MAX_CPU_COUNT", "TF_NUM_INTRAOP_THREADS"]
        given = {"PYTHONHASHSEED": "0"} | dict(os.environ) | dict.fromkeys(counts, str(self.needs.threads))
        given["PYTHONPATH"] = os.pathsep.join(filter(None, (str(_ISOLATION), given.get("PYTHONPATH"))))
        given |= {"PYTHONUNBUFFERED": "1", "MPLBACKEND": "agg", guard.RULES: str(self.pool.scratch / "rules.json")}
        given.pop(guard.FOLDER, None)
        if self.lock.snapshot is None:
            return given | {"PYTHONDONTWRITEBYTECODE": "1"}  # a stale .pyc must never stand in for a pinned file
        return given | {"CUDA_VISIBLE_DEVICES": ",".join(self.gpus)}

    def _moved(self, value: str) -> str:
        """A variable's paths into the workspace lead to the fit's copy, for which NUL stands."""
        return ":".join(self.paths.in_copy(part) if part.startswith("/") else part for part in value.split(":"))

    def serve(self) -> None:
        try:
            while fit := self.pool.take():
                self._fit(fit)
        finally:
            self.dismiss()
            if self.worker:
                self.worker.kill() if self.is_idle else None
                self.worker.wait()
                self.worker.stdout.close()  # type: ignore[union-attr]

    def dismiss(self) -> None:
        """The worker then stops its fit, and ends."""
        if self.worker and self.worker.stdin:
            with suppress(OSError):
                self.worker.stdin.close()

    def _fit(self, fit: Fit) -> None:
        attempt = self._set_up(fit)
        arguments, variables = self.pool.program.arguments(attempt)
        may_be_warm = arguments[0] == sys.executable and variables.keys() <= {"PATH", "SEED"} and self.pool.may_preload
        may_be_warm &= bool(arguments[1:]) and (arguments[1] == "-m" or arguments[1].endswith(".py"))
        if may_be_warm and not self.worker:
            self.preload = self._libraries(attempt.directory)
        variables = self.moved | {
            name: self._moved(value) if name == "PATH" else value for name, value in variables.items()
        }
        variables = {name: value.replace("\0", str(attempt.directory)) for name, value in variables.items()}
        variables |= {guard.FOLDER: str(attempt.folder), "PWD": str(attempt.directory)}
        request = {"arguments": arguments, "directory": str(attempt.directory), "log": str(attempt.folder / LOG)}
        reply = self._ask(
            request
            | {
                "environment": variables,
                "seconds": self.needs.seconds,
                "may_be_warm": may_be_warm,
                "preload": self.preload if may_be_warm else [],
            }
        )
        if reply is None and self.pool.is_stopped:
            return
        outcome = self._outcome(attempt, reply or {"status": -signal.SIGKILL, "seconds": 0.0})
        self._tidy(attempt)
        self.pool.finish(fit, outcome)
        if outcome.status != Status.FAILED:
            (attempt.folder / UNFINISHED).unlink(missing_ok=True)
            if not attempt.output(last=1) and not attempt.log_start:
                (attempt.folder / LOG).unlink()
                with suppress(OSError):
                    attempt.folder.rmdir()

    def _libraries(self, directory: Path) -> list[str]:
        """What every fit will import, so that even the first need not."""
        frozen = self.lock.snapshot or self.lock.pins
        with suppress(InputError):
            sources = user_code.Sources(directory, frozen, self.pool.program.entries(directory))
            tops = {name.partition(".")[0] for name in sources.outside}
            has_optimizer = any("optim" in (directory / name).read_text(errors="replace") for name in sources.certain)
            return [
                *sources.outside,
                *(name for top in tops for name in _IMPORTED_ON_FIRST_USE.get(top, ()) if has_optimizer),
            ]
        return []

    def _ask(self, request: dict[str, Any]) -> dict[str, Any] | None:
        """None if the worker has gone."""
        if not self.worker:
            command = [sys.executable, str(_ISOLATION / "switchback_worker.py")]
            self.worker = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=self.environment,
                cwd=self.pool.root,
                start_new_session=True,
            )  # in a session of its own, it outlives a killed job for long enough to stop its fit
        assert self.worker.stdin and self.worker.stdout
        self.preloaded |= set(self.preload)
        self.preload, self.is_idle = [], False
        with suppress(OSError, ValueError):
            if not self.pool.is_stopped:
                self.worker.stdin.write(json.dumps(request).encode() + b"\n")
                self.worker.stdin.flush()
                reply = dict(json.loads(self.worker.stdout.readline()))
                self.is_idle = True
                return reply
        self.dismiss()
        self.worker.wait()
        self.worker.stdout.close()
        self.worker, self.pool.may_preload = None, False  # in case a library brought it down
        return None

    # The fit's folder

    def _set_up(self, fit: Fit) -> Attempt:
        folder = self.folder = self.pool.job.folder(fit).resolve()
        is_resumed = (folder / UNFINISHED).exists()
        if not is_resumed and folder.exists():  # a finished fit's checkpoint must not stand in for a new fit
            folder.rename(tempfile.mkdtemp(dir=folder.parent, prefix=f"{folder.name}.earlier-"))
        folder.mkdir(exist_ok=True)
        directory = self.pool.root if self.lock.snapshot is None else folder / guard.COPY
        attempt = Attempt(dict(self.lock.cells[fit.cell].settings), fit.seed, self.pool.root, folder, directory)
        if is_resumed:
            for stale in (attempt.result, folder / guard.NOTES):
                stale.unlink(missing_ok=True)
            with (folder / LOG).open("a") as log:
                attempt.log_start = log.tell() + log.write("\n--- started again ---\n")
        else:
            (folder / LOG).touch()
        if self.lock.snapshot is not None:
            if self.spare.exists() and not directory.exists():
                self.spare.rename(directory)
            else:
                shutil.rmtree(self.spare, ignore_errors=True)
                directory.mkdir(exist_ok=True)
                snapshots.materialise(self.pool.root, self.lock, directory)
                frozen = {*self.lock.snapshot, *self.lock.pins}
                frozen |= {str(parent) for name in frozen for parent in Path(name).parents}
                self.pristine = {name: _state(directory / name) for name in frozen}
        (folder / UNFINISHED).touch()
        return attempt

    def _tidy(self, attempt: Attempt) -> None:
        """Take the copy of the snapshot back, and leave the fit what it wrote there."""
        if self.lock.snapshot is None or not attempt.directory.is_dir():
            return
        attempt.directory.rename(self.spare)
        unchanged = 1
        for name, is_unchanged in list(self._entries("")):
            unchanged += is_unchanged
            if not is_unchanged:
                (attempt.directory / name).parent.mkdir(parents=True, exist_ok=True)
                (self.spare / name).rename(attempt.directory / name)
        if unchanged < len(self.pristine):
            shutil.rmtree(self.spare)

    def _entries(self, folder: str) -> Iterator[tuple[str, bool]]:
        for entry in os.scandir(f"{self.spare}/{folder}"):
            if entry.name != "__pycache__":
                name = folder + entry.name
                is_unchanged = self.pristine.get(name) == _state(entry)
                yield name, is_unchanged
                if is_unchanged and entry.is_dir(follow_symlinks=False):
                    yield from self._entries(f"{name}/")

    # What became of it

    def _outcome(self, attempt: Attempt, reply: dict[str, Any]) -> Outcome:
        notes: dict[str, Any] = {"imported": {}}
        with suppress(FileNotFoundError):
            for line in (attempt.folder / guard.NOTES).read_text().splitlines():
                with suppress(ValueError):  # cut short by a crash
                    noted = json.loads(line)
                    notes = noted | notes | {"imported": notes["imported"] | noted.get("imported", {})}
            (attempt.folder / guard.NOTES).unlink()
        self.pool.may_preload &= "cold" not in notes
        if self.pool.left > self.pool.size:
            self.preload = [
                name
                for name in notes.get("modules", ())
                if name not in self.preloaded and name.partition(".")[0] not in self._own(notes, attempt)
            ]
        cause = None
        try:
            outcome = self.pool.program.outcome(self.lock, self.pool.program.returned(attempt))
        except ValueError as error:
            outcome, cause = Outcome(Status.FAILED), str(error)
        if "unfrozen" in notes:
            cause = user_code.complaint(self.lock, notes["unfrozen"])
        elif reply["status"] is None and not attempt.has_returned:
            cause = f"it was stopped at its time limit of {self.needs.time}"
        elif reply["status"] and not attempt.has_returned:
            cause = self._cause(attempt, reply["status"])
        if cause:
            kept = {
                f"result.{name}" if name in self.pool.program.outcomes else name: v
                for name, v in outcome.values.items()
            }
            outcome = Outcome(Status.FAILED, kept, outcome.trace, provenance={"error": cause})
        outcome.provenance["seconds"] = round(reply["seconds"], 3)
        outcome.provenance["packages"] = user_code.versions(notes["imported"], [self.pool.root, attempt.folder])
        outcome.provenance |= {"gpus": list(self.gpus)} if self.gpus else {}
        return outcome

    def _own(self, notes: dict[str, Any], attempt: Attempt) -> set[str]:
        return {
            name
            for name, place in notes["imported"].items()
            if f"{place}/".startswith(f"{attempt.directory}/") and not place.endswith("-packages")
        }

    def _cause(self, attempt: Attempt, status: int) -> str:
        """From the end of its output: Python's last exception and the user's line that led to it, or the last line."""
        output = attempt.output(last=20_000).replace(f"{attempt.directory}/", "")
        last = [line.strip() for line in output.splitlines() if line.strip()][-1:]
        _, has_traceback, rest = output.rpartition("Traceback (most recent call last):\n")
        if status < 0:
            name = next((each.name for each in signal.Signals if each == -status), f"signal {-status}")
            return f"its process was ended by {name}" + ", as when memory runs out" * (status == -signal.SIGKILL)
        if has_traceback and (raised := re.search(r"(?m)^\S.*", rest)):
            lines = re.findall(r'(?m)^  File "([^/<][^"]*)", line (\d+)', rest[: raised.start()])
            lines = [
                (file, line) for file, line in lines if "-packages/" not in file and (attempt.directory / file).exists()
            ]
            cause = raised[0][:500] + "".join(f" ({file}:{line})" for file, line in lines[-1:])
        else:
            cause = f"its process ended with status {status}" + "".join(f": {line[:500]}" for line in last)
        words = re.findall(r"(?<![\w./-])[\w.][\w./-]{0,80}", cause)
        for name in (name for word in words for name in (word.rstrip("."), f"{word}.py")):
            if (self.pool.root / name).is_file() and not (attempt.directory / name).exists():
                return f"{cause}; {name} was not frozen, so list it under `data` or `code`"
        if re.search("CUDA|GPU", cause) and not self.gpus and self.lock.snapshot is not None:
            return f"{cause}; a fit sees no GPU unless `resources` asks for one"
        return cause


def _state(entry: Path | os.DirEntry[str]) -> tuple[int, ...]:
    """A folder's is empty, since it changes with what the folder holds."""
    state = os.lstat(entry)
    return (
        () if state.st_mode & 0o170000 == 0o040000 else (state.st_ino, state.st_size, state.st_mtime_ns, state.st_mode)
    )

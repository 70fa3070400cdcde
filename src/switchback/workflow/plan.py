"""What is left to do for a study, cut into jobs, and what each job needs."""

import math
import os
from dataclasses import dataclass

from switchback.model.errors import InputError
from switchback.model.lock import FitId, Lock
from switchback.pipeline.store import Store
from switchback.storage import records as record
from switchback.storage import locks as versions
from switchback.registration import edits
from switchback.storage.workspace import Workspace

FLOPS_PER_CORE = 80e9  # sustained over a whole fit on the machine in docs/performance.md
FEATURE_VALUES_PER_CORE = 1.2e8  # a second
JOB_OVERHEAD_BYTES = 700_000_000
MOST_USEFUL_THREADS = 16
FUNCTION_JOBS = 8  # a user's experiment runs on one core a job, so it is cut into at least this many
NO_FEATURES = "-"


@dataclass(frozen=True)
class Job:
    store: Store
    seed: int
    features: str
    part: int
    cells: tuple[str, ...]

    @property
    def fits(self) -> list[FitId]:
        return [FitId(self.seed, self.features, cell) for cell in self.cells]

    @property
    def name(self) -> str:
        return f"{self.seed}.{self.features or NO_FEATURES}.{self.part}"

    @property
    def feature_bytes(self) -> int:
        readout = self.store.lock.readout
        return readout.protocol.feature_bytes(self.store.feature_set(self.features)) if readout else 0

    @property
    def memory_bytes(self) -> int:
        """The features count, because a job slows down badly once they leave the page cache."""
        return self.feature_bytes + JOB_OVERHEAD_BYTES

    @property
    def threads(self) -> int:
        return MOST_USEFUL_THREADS if self.store.lock.readout else 1

    @property
    def epoch_core_seconds(self) -> float:
        """For one cell with one gradient a step. The cells of a user's experiment count as a second each."""
        if not (readout := self.store.lock.readout):
            return 1.0
        rows = 2 * readout.protocol.train_chars + readout.protocol.valid_chars
        return 2 * 27 * self.store.feature_set(self.features).width * rows / FLOPS_PER_CORE

    def most_epochs(self, fits: list[FitId]) -> int:
        return sum(self.store.protocol(fit.cell).most_epochs for fit in fits) if self.store.lock.readout else len(fits)

    @property
    def most_core_seconds(self) -> float:
        return self.most_epochs(self.fits) * self.epoch_core_seconds + self.feature_bytes / 2 / FEATURE_VALUES_PER_CORE

    def missing(self) -> list[FitId]:
        return [fit for fit in self.fits if not self.store.is_finished(fit)]


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def jobs_of(store: Store) -> list[Job]:
    """Every job of a study. The cut depends on the lock and the config alone, so all nodes agree on it."""
    lock, size = store.lock, store.workspace.config.cells_per_job
    if not lock.readout:
        size = min(size, math.ceil(len(lock.fits) / FUNCTION_JOBS))
    cuts = {features: _cut(lock.cells_on(features), size) for features in lock.feature_names}
    return [
        Job(store, seed, features, part, cells)
        for seed in lock.seeds
        for features, parts in cuts.items()
        for part, cells in enumerate(parts)
    ]


def _cut(cells: list[str], size: int) -> list[tuple[str, ...]]:
    parts = math.ceil(len(cells) / size)
    return [tuple(cells[part * len(cells) // parts : (part + 1) * len(cells) // parts]) for part in range(parts)]


def unrecorded(workspace: Workspace, study: str) -> list[Lock]:
    """What must be run for a study to have verdicts: the studies it reads, then itself."""
    lock = edits.unchanged_lock(workspace, study)
    if record.exists(workspace, lock):
        return []
    return [*(other for name in unrecorded_references(workspace, lock) for other in unrecorded(workspace, name)), lock]


def unrecorded_references(workspace: Workspace, lock: Lock) -> list[str]:
    waiting = [other for other in versions.referenced(workspace, lock).values() if not record.exists(workspace, other)]
    for other in waiting:
        if versions.latest(workspace, other.study).digest != other.digest:
            raise InputError(
                f"{lock.study} reads a version of {other.study} that was amended before it had a record; "
                f"pin the new version with `switchback amend {lock.study} --reason TEXT`"
            )
    return [other.study for other in waiting]

"""A lock to record or to reproduce: which of its fits are finished, and which are left."""

import shutil
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from switchback.judge import tuning
from switchback.lifecycle import reproduction, sealing
from switchback.lifecycle.recorded import RecordedStudy
from switchback.model.errors import InputError, SwitchbackError
from switchback.model.experiment import Batch, Capacity, Site
from switchback.model.lock import Lock
from switchback.model.outcome import Fit, Outcome, Status
from switchback.model.plan import Plan
from switchback.registration import edits
from switchback.storage import ledger, locks, records
from switchback.storage.cache import Cache
from switchback.storage.workspace import Workspace

NAME_PATTERN = r"[^/]+/[0-9a-f]{12}(\.again(\.[^/]+)?)?"


@dataclass
class Task:
    workspace: Workspace
    lock: Lock
    is_reproduction: bool = False
    claim: str | None = None  # of a reproduction: refit only what this claim reads
    _keys: dict[Fit, str] = field(default_factory=dict, repr=False)

    @property
    def name(self) -> str:
        parts = [self.lock.short_digest, self.is_reproduction and "again", self.claim]
        return f"{self.lock.study}/{'.'.join(part for part in parts if isinstance(part, str))}"

    @staticmethod
    def named(workspace: Workspace, name: str) -> "Task":
        study, _, rest = name.partition("/")
        digest, *how = rest.split(".", 2)
        known = [*locks.load_all(workspace, study), *locks.pilots(workspace, study)]
        if not (lock := next((lock for lock in known if lock.short_digest == digest), None)):
            raise InputError(f"{study} has no lock with digest {digest}")
        return Task(workspace, lock, bool(how), how[1] if how[1:] else None)

    @cached_property
    def site(self) -> Site:
        return replace(self.workspace.site, namespace=self.lock.digest if self.is_reproduction else "")

    @cached_property
    def cache(self) -> Cache:
        return Cache.at(self.site)

    @cached_property
    def recorded(self) -> RecordedStudy:
        return RecordedStudy(self.workspace, self.lock)

    def keys(self, fits: list[Fit]) -> list[str]:
        if new := [fit for fit in fits if fit not in self._keys]:
            self._keys |= zip(new, self.lock.experiment.cache_keys(self.lock, self.site, new), strict=True)
        return [self._keys[fit] for fit in fits]

    def folder(self, fit: Fit) -> Path:
        """Its name ends in a secret, so that no checkpoint that came with the workspace is ever resumed from."""
        return self._folders / f"{fit.seed}.{fit.cell}.{self._secret_name(fit)}"

    def folders_left(self, fits: list[Fit]) -> dict[Fit, Path]:
        """The folder in which each fit ran, though an amendment renamed its cell or packages have changed since."""
        paths = sorted(self._folders.glob("*.*.*"), key=lambda path: path.stat().st_mtime)
        found = {part: path for path in paths for part in path.name.rsplit(".", 1)}
        self.keys(fits)
        each = ((fit, found.get(self._secret_name(fit)) or found.get(f"{fit.seed}.{fit.cell}")) for fit in fits)
        return {fit: path for fit, path in each if path}

    @cached_property
    def _folders(self) -> Path:
        return self.workspace.root.absolute() / "fits" / self.lock.study

    def _secret_name(self, fit: Fit) -> str:
        return self.cache.private_name(*self.keys([fit]))[:16]

    def kept(self, fits: list[Fit]) -> dict[Fit, Outcome]:
        """The outcomes that the cache has, failures included."""
        found = ((fit, self.cache.load(key, "outcome")) for fit, key in zip(fits, self.keys(fits), strict=True))
        return {fit: self.lock.experiment.reread(self.lock, outcome) for fit, outcome in found if outcome}

    def unfinished(self, fits: list[Fit]) -> list[Fit]:
        """A fit that failed is tried again."""
        kept = self.kept(fits)
        return [fit for fit in fits if fit not in kept or kept[fit].status == Status.FAILED]

    def batches(self, fits: list[Fit], capacity: Capacity) -> list[Batch]:
        left = self.unfinished(fits)
        return self.lock.experiment.batches(self.lock, self.site, left, capacity) if left else []

    def announce(self, fits: list[Fit]) -> None:
        """Enter fits in the ledger, before any of them starts."""
        if fits and not self.is_reproduction:
            ledger.enter(self.workspace, self.lock, fits)

    def tuning_fits(self) -> list[Fit]:
        return [] if self.claim else self.lock.tuning_fits

    def plan(self) -> Plan:
        """Known once the tuning fits are finished."""
        return self.recorded.plan if self.claim else tuning.plan_of(self.lock, self._required(self.tuning_fits()))

    def judged_fits(self) -> list[Fit]:
        tuned = set(self.tuning_fits())
        return self.plan().behind(self.claim) if self.claim else [f for f in self.plan().judged if f not in tuned]

    def outcomes(self) -> dict[Fit, Outcome]:
        return self._required([*self.tuning_fits(), *self.judged_fits()])

    def _required(self, fits: list[Fit]) -> dict[Fit, Outcome]:
        kept = self.kept(fits)
        if lost := next((fit for fit in fits if fit not in kept), None):
            raise SwitchbackError(f"{self.lock.study}: fit {lost} has left the cache; run the same command again")
        return kept

    def compare(self, reused: int = 0) -> reproduction.Reproduction:
        """Then forget these fits, so that the next reproduction starts from nothing too."""
        outcomes = self.outcomes()
        result = reproduction.compare(self.recorded, outcomes, self.claim, reused)
        for fit, key in zip(outcomes, self.keys(list(outcomes)), strict=True):
            self.cache.discard(key, "outcome")
            shutil.rmtree(self.folder(fit), ignore_errors=True)
        self.lock.experiment.release(self.lock, self.site)
        return result


def lock_to_run(workspace: Workspace, study: str) -> Lock:
    """A study's latest lock, with any sealed seeds drawn. Its registration must still say the same."""
    lock = edits.unchanged_lock(workspace, study)
    return sealing.draw_seeds(workspace, lock, on_wait=print) if lock.awaits_seeds else lock


def unrecorded(workspace: Workspace, lock: Lock) -> list[Lock]:
    """What must be run for a lock to have verdicts: the studies that it reads, then itself."""
    if records.exists(workspace, lock):
        return []
    if not lock.experiment.is_run_here:
        raise InputError(f"{lock.study} is run elsewhere; record it with `switchback record {lock.study} --table CSV`")
    return [*(each for other in awaited(workspace, lock) for each in unrecorded(workspace, other)), lock]


def awaited(workspace: Workspace, lock: Lock) -> list[Lock]:
    """The studies that a lock reads, and that have no record yet."""
    waiting = [other for other in locks.referenced(workspace, lock).values() if not records.exists(workspace, other)]
    for other in waiting:
        if locks.latest(workspace, other.study).digest != other.digest:
            raise InputError(
                f"{lock.study} reads a version of {other.study} that was amended before it had a record; "
                f"pin the new version with `switchback amend {lock.study} --reason TEXT`"
            )
    return [lock_to_run(workspace, other.study) for other in waiting]


def fit_folders(workspace: Workspace, study: str) -> dict[str, tuple[Path, str]]:
    """Each fit's folder and settings, for a study's pilots and its latest version."""
    found = {}
    for lock in [*locks.pilots(workspace, study), *locks.load_all(workspace, study)[-1:]]:
        for fit, path in Task(workspace, lock).folders_left(lock.possible_fits).items():
            found[str(fit)] = workspace.root / path.relative_to(workspace.root.absolute()), lock.label(fit.cell)
    return found

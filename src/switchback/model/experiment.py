"""The interface of every kind of experiment. docs/architecture.md shows how to add one."""

import importlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Self

from pydantic import BaseModel

from switchback.model.document import Document
from switchback.model.outcome import Fit, Outcome, Stratum
from switchback.model.values import Settings, Strict

if TYPE_CHECKING:
    from switchback.model.lock import Lock

COMMON_COLUMNS = ("seed", "cell", "status", "anchor", "delta", "test_delta")
RESERVED = {*COMMON_COLUMNS, "paired", "true", "false"}


class Goal(StrEnum):
    MIN = "min"
    MAX = "max"


class Columns(Strict):
    strata: list[str]
    settings: list[str]
    derived: list[str]
    outcomes: list[str]  # the numbers that claims may read
    metric: str
    test_metric: str | None
    goal: Goal

    @property
    def ids(self) -> list[str]:
        return ["seed", *self.strata, "cell"]

    @property
    def differences(self) -> dict[str, str]:
        """The Δ columns, and the outcome that each is a difference of."""
        return {"delta": self.metric} | ({"test_delta": self.test_metric} if self.test_metric else {})


class CellError(ValueError):
    """Its arguments are the setting at fault (or None) and the cause."""


@dataclass(frozen=True)
class Files:
    """The workspace's files that fits may read, by path, with their SHA-256."""

    snapshot: dict[str, str] = field(default_factory=dict)  # kept by content; fits run from these copies
    pins: dict[str, str] = field(default_factory=dict)  # left where they are, and checked before each run
    left_out: dict[str, str] = field(default_factory=dict)  # path → why, for `check`


@dataclass(frozen=True)
class Site:
    """Where fits run. None of it changes a result."""

    root: Path
    cache: Path
    cache_limit: int  # bytes
    corpus: Path | None = None
    namespace: str = ""  # part of every cache key, so that a reproduction shares nothing with a run


@dataclass(frozen=True)
class Capacity:
    """What a run has been given."""

    cores: int
    memory: int  # bytes
    gpus: tuple[str, ...] = ()  # ids for CUDA_VISIBLE_DEVICES
    cluster_jobs: int = 0  # how many jobs a cluster takes at once; 0 on one machine
    cells_per_job: int = 48


@dataclass(frozen=True)
class Batch:
    """Fits that one job runs, and what that job asks Snakemake for."""

    fits: tuple[Fit, ...]
    threads: int
    memory: int  # bytes
    minutes: int  # the most that it should be allowed on a cluster
    gpus: int = 0
    disk: int = 0  # bytes
    work: float = 0.0  # its weight in the progress bar; by default, the number of fits
    features: str | None = None  # the key of what `prepare` must make first, which batches may share

    @property
    def weight(self) -> float:
        return self.work or len(self.fits)


class Job(Protocol):
    """A batch under way, as its experiment sees it."""

    lock: "Lock"
    site: Site
    fits: list[Fit]  # those not yet finished
    capacity: Capacity  # of this job alone
    goes_on_after_failures: bool  # if not, a job whose first fits all fail should return early

    def key(self, fit: Fit) -> str:
        """Its key in the cache."""

    def folder(self, fit: Fit) -> Path:
        """Its own folder, which survives an interruption and is not made until it is needed."""

    def finish(self, fit: Fit, outcome: Outcome) -> None:
        """Keep an outcome, and show it at once if it is a failure."""

    def report(self, state: str, done: float | None = None) -> None:
        """What the job is doing, and the share of its work done, if that is not the share of fits finished."""


class Experiment(Strict):
    """Everything particular to one kind. Its fields are frozen in the lock, and its module is named after `kind`."""

    kind: str

    Keys: ClassVar[type[BaseModel]]  # the top-level keys that it adds to a registration
    labels: ClassVar[Mapping[str, str]] = {}  # column → its name on an axis, with units
    never_negative: ClassVar[tuple[str, ...]] = ()  # outcomes; `check` uses this to refuse empty claims
    stage_hashes: ClassVar[Mapping[str, str]] = {}  # provenance key → what a difference in it means, earliest first
    is_run_here: ClassVar[bool] = True
    _kinds: ClassVar[dict[str, type["Experiment"]]] = {}

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        if isinstance(kind := cls.model_fields["kind"].default, str):
            Experiment._kinds[kind] = cls

    @staticmethod
    def of_kind(kind: str) -> type["Experiment"]:
        if kind not in Experiment._kinds and kind.isidentifier():
            try:
                importlib.import_module(f"switchback.experiments.{kind}")
            except ModuleNotFoundError as error:
                raise ValueError(f"no kind of experiment is named '{kind}'") from error
        return Experiment._kinds[kind]

    # Registering

    @classmethod
    def register(cls, keys: dict[str, Any], root: Path, document: Document) -> Self | None:
        """From a registration's keys, as `Keys` dumps those given. Faults go to the document; None if fatal."""
        raise NotImplementedError

    def as_keys(self) -> dict[str, Any]:
        """The keys that would register it again, for `extends`."""
        raise NotImplementedError

    @classmethod
    def inherit(cls, base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
        """Its keys in a registration that gives `own` and extends a study of this kind with `base`."""
        return base | own

    def strata(self) -> dict[str, list[str]]:
        """Columns besides the seed on whose every value each cell is fitted, unless its grid entry names some."""
        return {}

    def complete(self, given: Settings) -> Settings:
        """A cell's settings, checked and with defaults filled in. Raises CellError."""
        return dict(sorted(given.items()))

    def accepted(self, settings: Settings) -> list[str] | None:
        """The settings that a cell like this one can have; None for any."""
        return None

    def declared_kinds(self) -> dict[str, Literal["text", "any"]]:
        """Settings and derived columns that an anchor may name, though no listed cell has them."""
        return {}

    def derived(self, settings: Settings) -> dict[str, str]:
        """This cell's own derived columns, as expressions over its settings."""
        return {}

    def requires(self, settings: Settings) -> list[str]:
        """Conditions that this cell's settings must meet, as expressions."""
        return []

    def narrowed(self, cells: Iterable[Settings]) -> Self:
        """Without whatever these cells do not use."""
        return self

    def columns(self, cells: Iterable[Settings]) -> Columns:
        """Of these cells' table, before the registration's own `derived` is added."""
        raise NotImplementedError

    def files(self, root: Path) -> Files:
        """What freezing now would keep and pin. Raises InputError."""
        return Files()

    def check(self, lock: "Lock", root: Path, document: Document) -> None:
        """Report what would keep this draft's fits from running, or from meaning what they seem to."""

    def has_diverged(self, metric: float) -> bool:
        """Whether a finite value of the metric makes a fit void."""
        return False

    # Telling fits apart

    def setup(self, stratum: Stratum) -> Any:
        """As JSON, what the fits of two studies must share to be the same look at the same data.

        The ledger keeps hashes of this, so a field is named here on purpose, and the result never changes.
        """
        raise NotImplementedError

    def identifying(self, settings: Settings) -> Settings:
        """Those of a cell's settings that make it another look. The ledger hashes these too."""
        return settings

    def cache_keys(self, lock: "Lock", site: Site, fits: list[Fit]) -> list[str]:
        """For each fit, a hash of all that could change its outcome, `site.namespace` included."""
        raise NotImplementedError

    # Running

    def batches(self, lock: "Lock", site: Site, fits: list[Fit], capacity: Capacity) -> list[Batch]:
        raise NotImplementedError

    def fetch(self, lock: "Lock", site: Site) -> None:
        """Get or check what the jobs will read, before any starts and where a terminal can show it."""

    def prepare(self, job: Job) -> dict[str, Any]:
        """Make what `Batch.features` names, and describe it."""
        return {}

    def run(self, job: Job) -> None:
        """Call `job.finish` for each of `job.fits`."""
        raise NotImplementedError

    def reread(self, lock: "Lock", outcome: Outcome) -> Outcome:
        """A cached outcome as this lock sees it, since an amendment may have changed which results are required."""
        return outcome

    def release(self, lock: "Lock", site: Site) -> None:
        """Drop from the cache whatever `prepare` made."""

    # Describing

    def describe(self) -> list[tuple[str, str]]:
        """Its parts as frozen, each with a name."""
        raise NotImplementedError

    def cost(self, lock: "Lock", site: Site, capacity: Capacity) -> str:
        """What is known of a run's time, memory and disk, in sentences."""
        raise NotImplementedError

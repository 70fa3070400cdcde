"""The lock: a frozen study, complete in itself. docs/formats.md describes it."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from switchback.schema_types import Scalar, Strict
from switchback.settings import Corpus, FeatureSet, Protocol

FORMAT = 1
READOUT_OUTCOMES = ("epochs", "best_epoch", "val_bpc", "test_bpc", "swing", "rebound", "last_bpc", "gradients")
COMMON_COLUMNS = ("seed", "cell", "status", "anchor", "delta", "test_delta")  # of any experiment's table

Settings = dict[str, Scalar | None]
Verdict = Literal["hit", "miss", "unjudgeable"]


class FitId(NamedTuple):
    seed: int
    features: str  # empty in a user's experiment
    cell: str

    def __str__(self) -> str:
        return "/".join(str(part) for part in self if part != "")


class Setting(Strict):
    name: str
    type: Literal["float", "int", "bool", "str"]
    required: bool
    default: Scalar | None = None


class Declaration(Strict):
    """What an optimizer's source says of it, read without running it."""

    file: str | None  # None for a built-in one
    class_name: str
    settings: list[Setting]
    derived: dict[str, str]
    requires: list[str]
    records: list[str]


class ReadoutExperiment(Strict):
    kind: Literal["readout"] = "readout"
    corpus: Corpus
    protocol: Protocol
    features: list[FeatureSet]
    optimizers: dict[str, Declaration]


class FunctionExperiment(Strict):
    kind: Literal["function"] = "function"
    file: str
    function: str
    files: list[str]


class Columns(Strict):
    settings: list[str]
    derived: list[str]
    outcomes: list[str]
    metric: str
    test_metric: str | None


class Cell(Strict):
    settings: Settings
    anchor: str | None
    listed: bool  # False for an anchor that the registration did not list
    features: list[str] | None = None  # the only feature sets that it is fitted on; None for all


class Alternative(Strict):
    says: str
    holds: str


class Claim(Strict):
    says: str
    cells: str | None
    holds: str
    gate: str | None
    alternative: Alternative | None
    seeds: Literal["each", "together"]
    thin: float


class Reference(Strict):
    study: str
    digest: str


class EarlierVerdicts(Strict):
    amendment: int
    digest: str
    claims: dict[str, Verdict]
    promoted: bool | None


class Amendment(Strict):
    number: int
    previous: str
    reason: str
    changes: list[str]
    after_results: bool
    deviating: list[str]  # claims that this or an earlier amendment affected after results; or "promote"
    earlier: list[EarlierVerdicts]


class Lock(Strict):
    format: int = FORMAT
    study: str
    title: str
    question: str | None
    seen: str
    replicates: str | None
    experiment: Annotated[ReadoutExperiment | FunctionExperiment, Field(discriminator="kind")]
    seeds: list[int]
    grid: list[dict[str, Any]]  # `cells` as registered, before expansion
    anchor: dict[str, str] | None
    derived: dict[str, str]
    claims: dict[str, Claim]
    promote: str | None
    references: dict[str, Reference]
    pins: dict[str, str]  # file in the workspace → SHA-256
    columns: Columns
    cells: dict[str, Cell]
    selected: dict[str, list[str]]  # claim → fits
    already_run: list[str] = []
    amendment: Amendment | None = None
    written: str  # digest of the registration as written, to notice later edits
    digest: str = ""

    @property
    def readout(self) -> ReadoutExperiment | None:
        return self.experiment if isinstance(self.experiment, ReadoutExperiment) else None

    @property
    def feature_names(self) -> list[str]:
        return [features.name for features in self.readout.features] if self.readout else [""]

    @property
    def version(self) -> int:
        return self.amendment.number if self.amendment else 0

    @property
    def short_digest(self) -> str:
        return self.digest[:12]

    @property
    def id_columns(self) -> list[str]:
        return ["seed", "features", "cell"] if self.readout else ["seed", "cell"]

    @property
    def fits(self) -> list[FitId]:
        cells = {name: self.cells_on(name) for name in self.feature_names}
        return [FitId(seed, name, cell) for seed in self.seeds for name in cells for cell in cells[name]]

    def cells_on(self, features: str) -> list[str]:
        return [cell for cell in self.cell_ids if features in (self.cells[cell].features or [features])]

    @property
    def cell_ids(self) -> list[str]:
        """c1, c2, … then a1, a2, …: by name, because the digest does not cover the order of keys."""
        return sorted(self.cells, key=lambda cell: (cell[0] == "a", int(cell[1:])))

    def twins_in(self, other: "Lock") -> dict[str, str]:
        """Each cell's counterpart in another study: the cell with its settings, or "" if there is none."""
        theirs = {settings_key(cell.settings): name for name, cell in other.cells.items()}
        return {name: theirs.get(settings_key(cell.settings), "") for name, cell in self.cells.items()}

    def lineage(self, find: Callable[[str], "Lock | None"]) -> list["Lock"]:
        """This lock, that of the study it replicates, and so on back to the first that `find` knows."""
        locks = [self]
        while (name := locks[-1].replicates) and all(lock.study != name for lock in locks) and (earlier := find(name)):
            locks.append(earlier)
        return locks

    def scoped_label(self, cell: str) -> str:
        only = self.cells[cell].features
        return self.label(cell) + (f", on {' and '.join(only)} only" if only else "")

    def label(self, cell: str) -> str:
        """A cell in words, such as `traverse stride=0.1 grade=0.1 leg=64`."""
        settings = self.cells[cell].settings
        return describe({name: settings[name] for name in self.columns.settings if name in settings})


def describe(settings: Settings) -> str:
    words = (
        str(value) if name == "optimizer" else f"{name}={str(value).lower() if isinstance(value, bool) else value}"
        for name, value in settings.items()
        if value is not None
    )
    return " ".join(words)


def settings_key(settings: Settings) -> frozenset[tuple[str, Scalar, bool]]:
    """Equal for equal settings. A null setting is an absent one, and true is not 1."""
    return frozenset((name, value, isinstance(value, bool)) for name, value in settings.items() if value is not None)

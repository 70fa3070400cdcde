"""The lock: a frozen study, complete in itself. docs/formats.md describes it."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, SerializeAsAny, model_validator

from switchback.model.experiment import Columns, Experiment
from switchback.model.outcome import Fit, Stratum
from switchback.model.values import Settings, Strict, Value, describe, digest_of, loosened, settings_key
from switchback.model.verdicts import Amendment

FORMAT = 2


class Cell(Strict):
    settings: Settings
    anchor: str | None  # a cell; or a group of `Tuning`, whose chosen cell is then the anchor
    listed: bool  # False for an anchor that the registration did not list
    strata: list[Stratum]  # those on which it is fitted


class Tuning(Strict):
    over: list[str]
    seeds: list[int]
    groups: dict[str, list[str]]  # g1, g2, … → listed cells that differ only in `over`; every listed cell is in one


class SealedSeeds(Strict):
    """Seeds that a beacon's future round will decide."""

    count: int
    chain: str
    public_key: str
    round: int
    due: int  # Unix time


class Alternative(Strict):
    says: str
    holds: str


class Estimate(Strict):
    """The mean over seeds of `of`, whose two-sided t interval must lie strictly inside the claimed region."""

    of: str
    above: float | None
    below: float | None
    confidence: float  # as registered; each claim of a family of k gets 1 − (1 − confidence) / k
    family: str | None


class Claim(Strict):
    says: str
    cells: str | None
    holds: str | None
    estimate: Estimate | None = None
    gate: str | None
    alternative: Alternative | None
    seeds: Literal["each", "together"]
    thin: float

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        if (self.holds is None) == (self.estimate is None):
            raise ValueError("a claim has either `holds` or `estimate`")
        return self

    @property
    def rule(self) -> str:
        """The expression that decides it."""
        return self.estimate.of if self.estimate else str(self.holds)


class Reference(Strict):
    study: str
    digest: str
    recorded: bool = False  # whether it had been run at the freeze


class Pilot(Strict):
    study: str
    digest: str
    seeds: list[int]
    fits: int


def _experiment(given: Any) -> Any:
    return Experiment.of_kind(given["kind"]).model_validate(given) if isinstance(given, dict) else given


class Lock(Strict):
    format: int = FORMAT
    study: str
    title: str
    question: str | None
    seen: str
    replicates: str | None
    extends: str | None = None
    experiment: Annotated[SerializeAsAny[Experiment], BeforeValidator(_experiment)]
    seeds: list[int]  # 0, 1, … stand in for sealed seeds until `with_seeds` puts in those drawn
    sealed_seeds: SealedSeeds | None = None
    tune: Tuning | None = None
    grid: list[dict[str, Value]]  # `cells` as registered, with spaced and random values written out
    anchor: dict[str, str] | None  # setting → expression
    derived: dict[str, str]
    claims: dict[str, Claim]
    promote: str | None
    references: dict[str, Reference]
    values: Literal["typed", "loose"] = "typed"
    """`loose`: 1.0 was read as 1 and `no` as text, and results that are not finite are not kept."""
    snapshot: dict[str, str] | None = {}
    """File → SHA-256 of the copy that fits run from. None: they run in the workspace itself."""
    pins: dict[str, str] = {}  # file left in the workspace → SHA-256
    columns: Columns
    cells: dict[str, Cell]
    selected: dict[str, list[str]] = {}  # claim → fits on `seeds`, of which tuning keeps those chosen
    already_run: list[str] = []
    pilots: list[Pilot] = []
    is_pilot: bool = False
    amendment: Amendment | None = None
    written: str  # digest of the registration as written, to notice later edits
    digest: str = ""

    def with_digest(self) -> "Lock":
        return self.revised(digest=digest_of(self.model_dump(mode="json", exclude={"digest"})))

    def with_seeds(self, drawn: list[int]) -> "Lock":
        """In memory only: the file and its digest keep the stand-ins."""
        seed_for = dict(zip(self.seeds, drawn, strict=True))
        selected = {
            claim: [str(fit._replace(seed=seed_for[fit.seed])) for fit in map(Fit.named, names)]
            for claim, names in self.selected.items()
        }
        return self.revised(seeds=drawn, selected=selected)

    @property
    def awaits_seeds(self) -> bool:
        return self.sealed_seeds is not None and self.seeds == list(range(self.sealed_seeds.count))

    @property
    def version(self) -> int:
        return self.amendment.number if self.amendment else 0

    @property
    def short_digest(self) -> str:
        return self.digest[:12]

    @cached_property
    def cell_ids(self) -> list[str]:
        """c1, c2, … then a1, a2, …: by name, because the digest does not cover the order of keys."""
        return sorted(self.cells, key=lambda cell: (cell[0] == "a", int(cell[1:])))

    @cached_property
    def strata(self) -> list[Stratum]:
        found: list[Stratum] = [()]
        for names in self.experiment.strata().values():
            found = [(*stratum, name) for stratum in found for name in names]
        return found

    def fits_on(self, seeds: Iterable[int], *, listed_only: bool = False) -> list[Fit]:
        cells = [name for name in self.cell_ids if self.cells[name].listed or not listed_only]
        places = [(stratum, name) for stratum in self.strata for name in cells if stratum in self.cells[name].strata]
        return [Fit(seed, *place) for seed in seeds for place in places]

    @cached_property
    def tuning_fits(self) -> list[Fit]:
        return self.fits_on(self.tune.seeds, listed_only=True) if self.tune else []

    @cached_property
    def possible_fits(self) -> list[Fit]:
        """Every fit that a run could need, whatever tuning chooses. A `Plan` has those that it does need."""
        return list(dict.fromkeys([*self.tuning_fits, *self.fits_on(self.seeds)]))

    def twins_in(self, other: "Lock") -> dict[str, str]:
        """The cell with the same settings in another study, for each cell that has one."""
        found: dict[str, str] = {}
        for spelled in (loosened, dict):  # 1.0 matches 1, unless the other study has 1.0 too
            theirs = {settings_key(spelled(cell.settings)): name for name, cell in other.cells.items()}
            keys = {name: settings_key(spelled(cell.settings)) for name, cell in self.cells.items()}
            found |= {name: theirs[key] for name, key in keys.items() if key in theirs}
        return found

    def lineage(self, find: Callable[[str], "Lock | None"]) -> list["Lock"]:
        """This lock, that of the study it replicates, and so on back to the first that `find` knows."""
        locks = [self]
        while (name := locks[-1].replicates) and all(lock.study != name for lock in locks) and (earlier := find(name)):
            locks.append(earlier)
        return locks

    def label(self, cell: str) -> str:
        settings = self.cells[cell].settings
        return describe({name: settings[name] for name in self.columns.settings if name in settings})

    def scoped_label(self, cell: str) -> str:
        only = self.cells[cell].strata
        names = " and ".join("/".join(stratum) for stratum in only)
        return self.label(cell) + (f", on {names} only" if len(only) < len(self.strata) else "")

"""What the judge finds. `Verdicts` is what verdicts.json holds."""

from enum import StrEnum

from pydantic import Field

from switchback.model.outcome import Stratum
from switchback.model.values import Strict, Value


class Verdict(StrEnum):
    HIT = "hit"
    MISS = "miss"
    INCONCLUSIVE = "inconclusive"  # an estimate's interval lies partly inside the claimed region
    UNJUDGEABLE = "unjudgeable"


class Count(Strict):
    met: int
    unknown: int
    of: int


class Interval(Strict):
    value: float
    low: float
    high: float
    n: int
    confidence: float | None = Field(None, exclude=True)  # after Bonferroni's rule; derived, never recorded


class Ruling(Strict):
    """A claim's verdict on one seed, or on them all."""

    verdict: Verdict
    count: Count
    counted: str = Field("", exclude=True)  # what was counted and how many were needed; derived, never recorded
    margin: float | None
    thin: bool
    alternative: Verdict | None
    reason: str | None  # why it is unjudgeable


class Correction(Strict):
    """The record holds another verdict, which an earlier judge gave by a fault that has since been mended."""

    recorded: Verdict
    alternative: Verdict | None = None  # as recorded, if that changed
    why: str


class ClaimVerdict(Ruling):
    says: str
    cells: list[str]
    void: list[str]
    seen: bool
    deviating: bool
    per_seed: dict[str, Ruling] | None = None
    estimate: Interval | None = None
    correction: Correction | None = None  # never in a record


class Choice(Strict):
    """What tuning chose from one group of cells."""

    stratum: Stratum
    group: str
    cell: str
    means: dict[str, Value]  # each cell's mean metric on the tuning seeds; None if one of its fits is void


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


class Verdicts(Strict):
    study: str
    digest: str
    seen: str
    claims: dict[str, ClaimVerdict]
    promoted: bool | None
    amendment: Amendment | None
    choices: list[Choice] = []

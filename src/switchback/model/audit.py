"""What the audit finds. `Audit` is what audit.json holds, and `Rescoring` what rescoring.json holds."""

from typing import Any, NamedTuple

from pydantic import ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer

from switchback.model import wording
from switchback.model.values import Strict
from switchback.model.verdicts import Verdict

Ends = tuple[float, float]


class _Sparse(Strict):
    """In JSON it leaves out what does not apply."""

    @model_serializer(mode="wrap")
    def _without_nulls(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if value is not None}


class Note(Strict):
    """A failure, which is an error in the record; or a disclosure, which is true and changes no verdict."""

    kind: str
    text: str


class AuditedClaim(_Sparse):
    verdict: Verdict
    on_test: Verdict | None = None  # only if it reads outcomes, and each has a counterpart on the test split


class Difference(_Sparse):
    """One Δ. Further keys are outcomes that its experiment wants seen beside it: the fit's, then its anchor's."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, tuple[float, float]] = Field(init=False)

    fit: str
    anchor: str
    delta: float
    delta_interval: Ends | None = None
    test_delta: float | None = None
    test_delta_interval: Ends | None = None


class Spread(Strict):
    """One cell's Δ over the seeds on which it is known. Further keys name its stratum."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, str] = Field(init=False)

    cell: str
    seeds: int
    mean: float
    sd: float
    min: float
    max: float


class AuditTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str


class Rescoring(Strict):
    digest: str
    fits: int
    largest_difference: float
    failures: list[Note]

    @staticmethod
    def sentence(result: "Rescoring | None") -> str:
        if not result:
            return "The weights were not scored again, which needs the corpus and the cached weights."
        return (
            f"Scored again in plain float64, the weights of {result.fits} fits differ from the record "
            f"by at most {result.largest_difference:.1e}."
        )


class Audit(Strict):
    study: str
    digest: str
    checks: dict[str, int]  # how many of each kind were made
    failures: list[Note]
    disclosures: list[Note]
    claims: dict[str, AuditedClaim]
    caveat: str  # what the intervals on Δ do and do not cover
    differences: list[Difference]
    across_seeds: list[Spread]
    can_rescore: bool = False

    def all_failures(self, rescoring: Rescoring | None = None) -> list[Note]:
        return self.failures + (rescoring.failures if rescoring else [])

    def summary(self, rescoring: Rescoring | None = None) -> str:
        checks, failures = sum(self.checks.values()), len(self.all_failures(rescoring))
        return f"Checks: {checks:,}. Failures: {failures}. Disclosures: {len(self.disclosures)}."

    @property
    def tables(self) -> list[AuditTable]:
        """Those that have something to show, as text."""
        return [table for table in (self._on_test(), self._differences(), self._spreads()) if table.rows]

    def _on_test(self) -> AuditTable:
        rows = [[name, str(c.verdict), str(c.on_test or "–")] for name, c in self.claims.items()]
        marks = [claim.on_test for claim in self.claims.values()]
        note = "Each claim again, with test scores in place of validation scores."
        if not all(marks):
            note += " A dash means that the claim reads no validation score, or one that has no test counterpart."
        header = ["claim", "verdict", "on the test split"]
        return AuditTable("On the test split", header, rows if any(marks) else [], note)

    def _differences(self) -> AuditTable:
        shown = [entry for entry in self.differences if entry.delta_interval]
        beside = list(shown[0].model_extra or {}) if shown else []
        rows = [
            [
                entry.fit,
                wording.signed(entry.delta),
                _range(*entry.delta_interval or ()),
                wording.signed(entry.test_delta),
                *("{:.3f} ({:.3f})".format(*getattr(entry, name)) for name in beside),
            ]
            for entry in shown
        ]
        header = ["fit", "Δ", "95% interval", "Δ on test", *(f"{name} (anchor's)" for name in beside)]
        return AuditTable("Each Δ, with its interval", header, rows, self.caveat)

    def _spreads(self) -> AuditTable:
        rows = [
            [
                " ".join([*(entry.model_extra or {}).values(), entry.cell]),
                str(entry.seeds),
                wording.signed(entry.mean),
                wording.signed(entry.sd).lstrip("+"),
                _range(entry.min, entry.max),
            ]
            for entry in self.across_seeds
        ]
        note = "Each cell's Δ over the seeds on which it is a finite number; sd is the standard deviation."
        return AuditTable("Across seeds", ["cell", "seeds", "mean Δ", "sd", "range"], rows, note)


def _range(*ends: float) -> str:
    return " to ".join(map(wording.signed, ends))

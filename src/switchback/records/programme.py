"""The state of every study in a workspace, and the findings that promotion rules have confirmed."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from switchback import wording
from switchback.errors import SwitchbackError
from switchback.judging import verdicts
from switchback.judging.values import FALSE, TRUE, UNSURE
from switchback.lock import Claim, Lock
from switchback.records import ledger, record
from switchback.registration import freezing, versions
from switchback.workspace import Workspace

COLUMNS = ("study", "state", "hits", "misses", "unjudgeable", "deviations", "notes")
_TRUTHS = {"hit": TRUE, "miss": FALSE}


@dataclass
class Standing:
    study: str
    state: str  # draft, frozen, running, judged, damaged or deleted
    lock: Lock | None = None
    judged: dict[str, Any] | None = None
    notes: list[str] = field(default_factory=list)

    def row(self) -> list[str]:
        """Its fields under COLUMNS."""
        numbers = list(map(str, wording.totals(self.judged).values())) if self.judged else ["–"] * 3
        notes = ["promoted"] * bool(self.judged and self.judged["promoted"]) + self.notes
        return [
            self.study,
            self.state,
            *numbers,
            str(len(self.deviations)) if self.lock else "–",
            "; ".join(notes),
        ]

    @property
    def deviations(self) -> list[str]:
        return self.lock.amendment.deviating if self.lock and self.lock.amendment else []


@dataclass(frozen=True)
class Attempt:
    study: str
    seeds: list[int]
    outcome: str  # held, failed, undecided, or the study's state if it has no record
    claims: dict[str, str]  # the rule's claims → what became of each, in words


@dataclass(frozen=True)
class ConfirmedFinding:
    study: str
    rule: str
    says: dict[str, str]
    deviating: bool
    attempts: list[Attempt]

    @property
    def track_record(self) -> str:
        outcomes = Counter(attempt.outcome for attempt in self.attempts)
        judged = outcomes["held"] + outcomes["failed"] + outcomes["undecided"]
        return f"The rule held in {outcomes['held']} of {judged} judged studies."


def standings(workspace: Workspace) -> list[Standing]:
    started = {(study, digest) for _, study, digest in ledger.entries(workspace)}
    studies = workspace.studies()
    gone = sorted({study for study, _ in started} - set(studies))
    found = [_standing(workspace, study, started) for study in studies]
    return found + [Standing(study, "deleted", notes=["it was run, and its registration is gone"]) for study in gone]


def _standing(workspace: Workspace, study: str, started: set[tuple[str, str]]) -> Standing:
    try:
        locks = versions.load_all(workspace, study)
        if not locks:
            return Standing(study, "draft")
        lock = locks[-1]
        standing = Standing(study, "frozen", lock)
        if record.exists(workspace, lock):
            standing.state, standing.judged = "judged", record.checked_verdicts(workspace, lock)
        elif ledger.is_running(workspace, study):
            standing.state = "running"
        elif (study, lock.digest[:12]) in started:
            standing.notes.append("started, but not finished")
    except SwitchbackError as error:
        return Standing(study, "damaged", notes=[str(error)])
    if lock.amendment:
        standing.notes.append(f"amended {lock.version}×")
        for earlier in lock.amendment.earlier[:1]:
            counts = Counter(earlier.claims.values())
            standing.notes.append(f"first judged {counts['hit']} hit, {counts['miss']} miss")
    if lock.already_run:
        standing.notes.append(f"{len(lock.already_run)} of {len(lock.fits)} fits had been run before the freeze")
    if freezing.changes_since(workspace, lock):
        standing.notes.append("changed since it was frozen")
    return standing


def confirmed_findings(all_standings: list[Standing]) -> list[ConfirmedFinding]:
    """One finding for each distinct rule that promoted, credited to the study that the others replicate."""
    frozen = {standing.study: standing for standing in all_standings if standing.lock}
    findings: dict[Any, ConfirmedFinding] = {}
    for standing in sorted(frozen.values(), key=lambda standing: len(_lineage(standing.study, frozen))):
        lock = standing.lock
        if not (lock and lock.promote and standing.judged and standing.judged["promoted"]):
            continue
        claims = {name: claim for name, claim in lock.claims.items() if name in verdicts.promoting_claims(lock)}
        origin = _lineage(lock.study, frozen)[-1]
        # A study that tests the same claims is an attempt whether or not it says so.
        related = [
            other
            for other in frozen.values()
            if _lineage(other.study, frozen)[-1] == origin or all(_same(other, claim) for claim in claims.values())
        ]
        finding = ConfirmedFinding(
            lock.study,
            lock.promote,
            {name: claim.says for name, claim in claims.items()},
            "promote" in standing.deviations,
            [_attempt(other, lock.promote, claims) for other in related],
        )
        findings.setdefault((origin, lock.promote, *map(_rule, claims.values())), finding)
    return list(findings.values())


def _lineage(study: str, frozen: dict[str, Standing]) -> list[str]:
    lineage = [study]
    while (lock := frozen[study].lock) and lock.replicates in frozen and lock.replicates not in lineage:
        lineage.append(study := str(lock.replicates))
    return lineage


def _rule(claim: Claim) -> tuple[str | None, ...]:
    return claim.cells, claim.holds, claim.gate


def _same(standing: Standing, claim: Claim) -> list[str]:
    claims = standing.lock.claims if standing.lock else {}
    return [name for name, other in claims.items() if _rule(other) == _rule(claim)]


def _attempt(standing: Standing, rule: str, claims: dict[str, Claim]) -> Attempt:
    assert standing.lock
    judged = standing.judged["claims"] if standing.judged else {}
    earlier = standing.lock.amendment.earlier[:1] if standing.lock.amendment else []
    words, truths = {}, {}
    for name, claim in claims.items():
        same = _same(standing, claim)
        own = name if name in same or not same else same[0]
        result = judged.get(own, {})
        truths[name] = _TRUTHS.get(result.get("verdict"), UNSURE) if same else UNSURE
        remarks = ["another rule"] if result and not same else []
        if seeds := result.get("per_seed"):
            remarks.append(f"hit on {sum(seed['verdict'] == 'hit' for seed in seeds.values())} of {len(seeds)} seeds")
        remarks += [f"first {e.claims[own]}" for e in earlier if own in e.claims and own in standing.deviations]
        remarks += ["seen"] if result.get("seen") else []
        words[name] = result.get("verdict", "–") + (f" ({'; '.join(remarks)})" if remarks else "")
    held = {True: "held", False: "failed", None: "undecided"}[verdicts.promotion(rule, truths)]
    return Attempt(standing.study, standing.lock.seeds, held if standing.judged else standing.state, words)

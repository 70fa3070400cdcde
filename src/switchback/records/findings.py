"""The findings that promotion rules have confirmed, each with every attempt at it."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from switchback import wording
from switchback.judging import verdicts
from switchback.judging.values import FALSE, TRUE, UNSURE
from switchback.lock import Claim
from switchback.records.programme import Standing

_TRUTHS = {"hit": TRUE, "miss": FALSE}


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


def confirmed_findings(all_standings: list[Standing]) -> list[ConfirmedFinding]:
    """One finding for each distinct rule that promoted, credited to the study that the others replicate."""
    locks = {standing.study: standing.lock for standing in all_standings if standing.lock}
    lineages = {study: lock.lineage(locks.get) for study, lock in locks.items()}
    frozen = [standing for standing in all_standings if standing.lock]
    findings: dict[Any, ConfirmedFinding] = {}
    for standing in sorted(frozen, key=lambda standing: len(lineages[standing.study])):
        lock = standing.lock
        if not (lock and lock.promote and standing.judged and standing.judged["promoted"]):
            continue
        claims = {name: claim for name, claim in lock.claims.items() if name in verdicts.promoting_claims(lock)}
        origin = lineages[lock.study][-1].study
        # A study that tests the same claims is an attempt whether or not it says so.
        related = [
            other
            for other in frozen
            if lineages[other.study][-1].study == origin or all(_same(other, claim) for claim in claims.values())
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
            remarks.append(wording.hit_rate(seeds))
        remarks += [f"first {e.claims[own]}" for e in earlier if own in e.claims and own in standing.deviations]
        remarks += ["seen"] if result.get("seen") else []
        words[name] = result.get("verdict", "–") + (f" ({'; '.join(remarks)})" if remarks else "")
    held = {True: "held", False: "failed", None: "undecided"}[verdicts.promotion(rule, truths)]
    return Attempt(standing.study, standing.lock.seeds, held if standing.judged else standing.state, words)

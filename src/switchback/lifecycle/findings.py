"""The findings that promotion rules have confirmed, each with every attempt at it."""

from dataclasses import dataclass
from typing import Any

from switchback.model import wording
from switchback.judge import verdicts
from switchback.expressions.values import FALSE, TRUE, UNSURE
from switchback.model.lock import Claim
from switchback.lifecycle.programme import Standing

_TRUTHS = {"hit": TRUE, "miss": FALSE}


@dataclass(frozen=True)
class Attempt:
    study: str
    seeds: list[int]
    outcome: str  # held, failed, undecided, or the study's state if it has no record
    by_seed: list[str]  # the rule's outcome on each seed by itself; empty without a record
    claims: dict[str, str]  # the rule's claims → what became of each, in words

    @property
    def summary(self) -> str:
        if len(self.by_seed) < 2 or set(self.by_seed) == {"undecided"}:
            return self.outcome
        return f"{self.outcome} (held on {_share(self.by_seed)})"


@dataclass(frozen=True)
class ConfirmedFinding:
    study: str
    rule: str
    says: dict[str, str]
    deviating: bool
    attempts: list[Attempt]

    @property
    def track_record(self) -> str:
        judged = [attempt for attempt in self.attempts if attempt.by_seed]
        studies, seeds = [each.outcome for each in judged], [word for each in judged for word in each.by_seed]
        on_seeds = f", and on {_share(seeds)}" if len(seeds) > len(studies) else ""
        return f"The rule held in {studies.count('held')} of {len(studies)} judged studies{on_seeds}."


def _share(outcomes: list[str]) -> str:
    undecided = f", {outcomes.count('undecided')} undecided" if "undecided" in outcomes else ""
    return f"{outcomes.count('held')} of {len(outcomes)} seeds{undecided}"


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
    words, results = {}, {}
    for name, claim in claims.items():
        same = _same(standing, claim)
        own = name if name in same or not same else same[0]
        result = judged.get(own, {})
        results[name] = result if same else {}
        remarks = ["another rule"] if result and not same else []
        if seeds := result.get("per_seed"):
            remarks.append(wording.hit_rate(seeds))
        remarks += [f"first {e.claims[own]}" for e in earlier if own in e.claims and own in standing.deviations]
        remarks += ["seen"] if result.get("seen") else []
        words[name] = result.get("verdict", "–") + (f" ({'; '.join(remarks)})" if remarks else "")
    seeds, outcome = standing.lock.seeds, _outcome(rule, results)
    if not standing.judged:
        return Attempt(standing.study, seeds, standing.state, [], words)
    by_seed = [_outcome(rule, _on_seed(results, seed)) for seed in seeds] if len(seeds) > 1 else [outcome]
    return Attempt(standing.study, seeds, outcome, by_seed, words)


def _on_seed(results: dict[str, Any], seed: int) -> dict[str, Any]:
    """A claim that is judged on all seeds together has no verdict on one."""
    return {name: result.get("per_seed", {}).get(str(seed), {}) for name, result in results.items()}


def _outcome(rule: str, results: dict[str, Any]) -> str:
    truths = {name: _TRUTHS.get(result.get("verdict"), UNSURE) for name, result in results.items()}
    return {True: "held", False: "failed", None: "undecided"}[verdicts.promotion(rule, truths)]

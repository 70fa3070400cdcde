"""Verdicts on a lock's claims, and its promotion rule. The result is what verdicts.json holds."""

from decimal import Decimal
from typing import Any, NamedTuple

from switchback.expressions import checking
from switchback.expressions import values
from switchback.expressions.evaluation import Row, Scope
from switchback.judge.table import Table
from switchback.expressions.values import UNSURE, Truth, as_truth
from switchback.model.lock import Claim, FitId, Lock

WORDS = {True: "hit", False: "miss", None: "unjudgeable"}


class Finding(NamedTuple):
    holds: Truth
    alternative: Truth
    reason: str | None  # why it is unjudgeable


def judge(lock: Lock, table: Table) -> dict[str, Any]:
    fits = {str(fit): fit for fit in table}
    already_run = set(lock.already_run)
    deviating = lock.amendment.deviating if lock.amendment else []
    claims, truths = {}, {}
    for name, claim in lock.claims.items():
        chosen = [fits[fit] for fit in lock.selected[name]]
        groups = seed_groups(claim, chosen)
        findings = {seed: _weigh(claim, [table[fit] for fit in group]) for seed, group in groups.items()}
        overall = _on_every_seed(list(findings.values()))
        truths[name] = overall.holds
        behind = _with_anchors(lock, chosen)
        claims[name] = {
            "says": claim.says,
            **_summary(claim, overall),
            "cells": lock.selected[name],
            "void": [str(fit) for fit in behind if table[fit]["status"] != "ok"],
            "seen": any(str(fit) in already_run for fit in behind),
            "deviating": name in deviating,
        }
        if len(findings) > 1:
            claims[name]["per_seed"] = {str(seed): _summary(claim, finding) for seed, finding in findings.items()}
    return {
        "study": lock.study,
        "digest": lock.digest,
        "seen": lock.seen,
        "claims": claims,
        "promoted": promotion(lock.promote, truths) if lock.promote else None,
        "amendment": lock.amendment.model_dump() if lock.amendment else None,
    }


def promotion(rule: str, truths: dict[str, Truth]) -> bool | None:
    return as_truth(Scope([]).evaluate(rule, truths)).value


def promoting_claims(lock: Lock) -> set[str]:
    vocabulary = checking.Vocabulary(dict.fromkeys(lock.claims, "truth"))
    return checking.check(lock.promote, vocabulary, "truth", per_cell=True) if lock.promote else set()


def seed_groups(claim: Claim, chosen: list[FitId]) -> dict[int | None, list[FitId]]:
    """The fits judged at one go: each selected seed's, or all together."""
    if claim.seeds == "together" or not chosen:
        return {None: chosen}
    groups: dict[int | None, list[FitId]] = {}
    for fit in chosen:
        groups.setdefault(fit.seed, []).append(fit)
    return groups


def _with_anchors(lock: Lock, fits: list[FitId]) -> list[FitId]:
    anchors = [fit._replace(cell=anchor) for fit in fits if (anchor := lock.cells[fit.cell].anchor)]
    return list(dict.fromkeys(fits + anchors))


def _weigh(claim: Claim, rows: list[Row]) -> Finding:
    if not rows:
        return Finding(UNSURE, UNSURE, "it selects no cell")
    scope = Scope(rows)
    if claim.gate and (gate := as_truth(scope.evaluate(claim.gate))).value is not True:
        state = "not met" if gate.value is False else "undecided"
        return Finding(UNSURE._replace(tally=gate.tally), UNSURE, f"its gate, {claim.gate}, is {state}")
    holds = as_truth(scope.evaluate(claim.holds))
    reason = scope.faults[0] if scope.faults else "it depends on values that are void or not given"
    alternative = as_truth(scope.evaluate(claim.alternative.holds)) if claim.alternative else UNSURE
    return Finding(holds, alternative, reason if holds.value is None else None)


def _on_every_seed(findings: list[Finding]) -> Finding:
    truths = [finding.holds for finding in findings]
    holds = values.conjunction(truths)._replace(tally=values.pooled_tally(truths))
    reason = next((finding.reason for finding in findings if finding.reason), None)
    alternative = values.conjunction([finding.alternative for finding in findings])
    return Finding(holds, alternative, reason if holds.value is None else None)


def _summary(claim: Claim, finding: Finding) -> dict[str, Any]:
    holds = finding.holds
    has_margin = holds.value is not None and abs(holds.margin) < Decimal("1e300")
    return {
        "verdict": WORDS[holds.value],
        "count": values.pooled_tally([holds])._asdict(),
        "margin": float(holds.margin) + 0.0 if has_margin else None,
        "thin": has_margin and abs(holds.margin) < Decimal(repr(claim.thin)),
        "alternative": WORDS[finding.alternative.value] if claim.alternative else None,
        "reason": finding.reason,
    }

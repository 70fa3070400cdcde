"""Verdicts on a lock's claims, and its promotion rule."""

from typing import NamedTuple

from switchback.expressions import syntax, values
from switchback.expressions.arithmetic import is_finite, nearest_double, negated, real
from switchback.expressions.evaluation import Scope, bare_names, link_of, readings_in
from switchback.expressions.values import FALSE, TRUE, UNSURE, Number, Truth, Value, as_truth
from switchback.judge import estimates
from switchback.judge.reasoning import count_in_words, share
from switchback.judge.table import Table
from switchback.model.lock import Claim, Estimate, Lock
from switchback.model.outcome import Fit
from switchback.model.verdicts import ClaimVerdict, Count, Interval, Ruling, Verdict, Verdicts
from switchback.model.wording import plural, some_of

WORDS = {True: Verdict.HIT, False: Verdict.MISS, None: Verdict.UNJUDGEABLE}
TRUTHS = {Verdict.HIT: TRUE, Verdict.MISS: FALSE, Verdict.INCONCLUSIVE: UNSURE, Verdict.UNJUDGEABLE: UNSURE}
_VOID = "it depends on values that are void or not given"


class Weighed(NamedTuple):
    """A claim on some fits."""

    holds: Truth
    alternative: Truth
    reason: str | None  # why it is unjudgeable
    counted: str  # the count in words
    is_gated: bool = False
    estimate: Interval | None = None


def judge(table: Table) -> Verdicts:
    lock = table.lock
    claims = {name: judge_claim(table, name) for name in lock.claims}
    truths = {name: TRUTHS[claim.verdict] for name, claim in claims.items()}
    return Verdicts(
        study=lock.study,
        digest=lock.digest,
        seen=lock.seen,
        claims=claims,
        promoted=promotion(lock.promote, truths) if lock.promote else None,
        amendment=lock.amendment,
        choices=list(table.plan.choices),
    )


def judge_claim(table: Table, name: str) -> ClaimVerdict:
    lock, claim = table.lock, table.lock.claims[name]
    selected, behind = table.plan.selected(name), table.plan.behind(name)
    parts = {seed: _weigh(claim, scope_of(table, fits)) for seed, fits in seed_groups(claim, selected).items()}
    overall = _on_every_seed(list(parts.values()))
    if claim.estimate and not overall.is_gated:
        overall = _estimated(table, name, claim.estimate)._replace(alternative=overall.alternative)
    per_seed = {str(seed): _ruling(claim, part) for seed, part in parts.items() if len(parts) > 1 and claim.holds}
    return ClaimVerdict(
        **dict(_ruling(claim, overall)),
        says=claim.says,
        cells=list(map(str, selected)),
        void=[str(fit) for fit in behind if table.is_void(fit)],
        seen=not set(lock.already_run).isdisjoint(map(str, behind)) or _reads_only_the_past(lock, claim),
        deviating=bool(lock.amendment and name in lock.amendment.deviating),
        per_seed=per_seed or None,
        estimate=overall.estimate,
    )


def _reads_only_the_past(lock: Lock, claim: Claim) -> bool:
    """Whether every outcome that its rule reads is from a reference that had been run before the freeze."""
    design = {*syntax.LITERALS, *lock.columns.ids, *lock.columns.settings, *lock.columns.derived}
    sources = {
        link_of(reading)
        for reading in readings_in(syntax.parse(claim.rule))
        if getattr(reading, "id", getattr(reading, "attr", None)) not in design
    }
    return bool(sources) and sources <= {alias for alias, other in lock.references.items() if other.recorded}


def promotion(rule: str, truths: dict[str, Truth]) -> bool | None:
    return as_truth(Scope([]).evaluate(rule, truths)).value


def promoting_claims(lock: Lock) -> set[str]:
    return set(lock.claims) & bare_names(syntax.parse(lock.promote or "true"))


def scope_of(table: Table, fits: list[Fit]) -> Scope:
    return Scope([table.rows[fit] for fit in fits])


def by_seed(fits: list[Fit]) -> dict[int, list[Fit]]:
    groups: dict[int, list[Fit]] = {}
    for fit in fits:
        groups.setdefault(fit.seed, []).append(fit)
    return groups


def seed_groups(claim: Claim, fits: list[Fit]) -> dict[int | None, list[Fit]]:
    """The fits judged at one go: each selected seed's, or all together."""
    return {None: fits} if claim.seeds == "together" or not fits else dict(by_seed(fits).items())


def on_each_seed(table: Table, text: str, fits: list[Fit], faults: list[str]) -> dict[int, Value]:
    groups = by_seed(fits).items()
    return {seed: Scope([table.rows[fit] for fit in group], faults).evaluate(text) for seed, group in groups}


def per_seed_values(table: Table, name: str) -> dict[int, float | None]:
    """The numbers behind an estimate. None where a seed's is unknown."""
    found = on_each_seed(table, table.lock.claims[name].rule, table.plan.selected(name), [])
    return {seed: values.to_plain(value) if isinstance(value, Number) else None for seed, value in found.items()}


def _estimated(table: Table, name: str, estimate: Estimate) -> Weighed:
    """The count is of the seeds whose own number lies in the region."""
    faults: list[str] = []
    found = on_each_seed(table, estimate.of, table.plan.selected(name), faults)
    tally = values.tally(estimates.lies_in_region(value, estimate) for value in found.values())
    known = {seed: value.low for seed, value in found.items() if isinstance(value, Number) and value.known}
    numbers, confidence = list(known.values()), estimates.confidence_of(table.lock, name)
    reason: str | None = None
    holds, interval = UNSURE, None
    if unknown := [str(seed) for seed in found if seed not in known]:
        reason = f"no number on {plural(len(unknown), 'seed')} ({some_of(unknown)}): {faults[0] if faults else _VOID}"
    elif infinite := [str(seed) for seed, number in known.items() if not is_finite(number)]:
        reason = f"its number is infinite on {plural(len(infinite), 'seed')} ({some_of(infinite)}), so it has no mean"
    elif interval := estimates.summary(numbers, confidence):
        holds = estimates.lies_in_region(estimates.span(numbers, confidence), estimate)
    else:
        reason = "an interval needs two seeds or more" if len(numbers) < 2 else "its interval is out of range"
    counted = plural(len(found), "seed") + (f", {len(unknown)} unknown" if unknown else "")
    return Weighed(holds._replace(tally=tally), UNSURE, reason, counted, estimate=interval)


def _weigh(claim: Claim, scope: Scope) -> Weighed:
    if not scope.rows:
        return Weighed(UNSURE, UNSURE, "it selects no cell", "no fits", is_gated=True)
    if claim.gate and (gate := as_truth(scope.evaluate(claim.gate))).value is not True:
        reason = f"its gate, {claim.gate}, is {'not met' if gate.value is False else 'undecided'}"
        counted = f"gate: {count_in_words(scope, claim.gate)}"
        return Weighed(UNSURE._replace(tally=gate.tally), UNSURE, reason, counted, is_gated=True)
    holds = as_truth(scope.evaluate(claim.holds or "true"))
    why = None if holds.value is not None else scope.faults[0] if scope.faults else _VOID
    alternative = as_truth(scope.evaluate(claim.alternative.holds)) if claim.alternative else UNSURE
    return Weighed(holds, alternative, why, count_in_words(scope, claim.holds or "true"))


def _on_every_seed(parts: list[Weighed]) -> Weighed:
    if len(parts) == 1:
        return parts[0]
    truths = [part.holds for part in parts]
    holds = values.conjunction(truths)._replace(tally=values.pooled_tally(truths))
    reason = next((part.reason for part in parts if part.reason), None) if holds.value is None else None
    alternative = values.conjunction([part.alternative for part in parts])
    return Weighed(holds, alternative, reason, share(truths, "seed"), any(part.is_gated for part in parts))


def _ruling(claim: Claim, weighed: Weighed) -> Ruling:
    holds = weighed.holds
    size = max(holds.margin, negated(holds.margin))
    has_margin = holds.value is not None and size < 10**300
    return Ruling(
        verdict=Verdict.INCONCLUSIVE if weighed.estimate and holds.value is None else WORDS[holds.value],
        count=Count(**values.pooled_tally([holds])._asdict()),
        counted=weighed.counted,
        margin=nearest_double(holds.margin) if has_margin else None,
        thin=has_margin and values.compare(values.point(size), "<", values.point(real(claim.thin))).value is True,
        alternative=WORDS[weighed.alternative.value] if claim.alternative else None,
        reason=weighed.reason,
    )

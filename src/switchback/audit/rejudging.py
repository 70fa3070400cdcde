"""Each claim's selection and verdict again, the promotion, and the same claims on the test split."""

import ast
import math
from collections import Counter
from fractions import Fraction
from typing import NamedTuple

from switchback.audit import filling
from switchback.audit.arithmetic import (
    UNDECIDED,
    Amount,
    Real,
    Ruling,
    double,
    every,
    is_noise,
    lift,
    real,
    relate,
    root,
    size,
    summarise,
)
from switchback.audit.design import Design
from switchback.audit.evidence import Evidence, Notes
from switchback.audit.language import TRACE, Reader, Row, mentions, tree
from switchback.audit.uncertainty import t_quantile
from switchback.model import verdicts
from switchback.model.audit import AuditedClaim
from switchback.model.lock import Claim, Estimate
from switchback.model.outcome import Fit
from switchback.model.verdicts import Interval, Verdict

FIRST_EXACT_JUDGE = 2  # those before it rounded every step to 50 digits
QUANTILE_ERROR = 2e-8  # t is rounded to 9 significant digits, the last of which may differ
MOST_LISTED = 10
_VERDICTS = {True: Verdict.HIT, False: Verdict.MISS, None: Verdict.UNJUDGEABLE}
_NO_ROW = Row("", {})


class Groups(NamedTuple):
    for_estimate: list[list[Row]]  # the selected fits of each seed
    for_conditions: list[list[Row]]  # the same, or all of them as one


class Derived(NamedTuple):
    verdict: Verdict
    margin: Real | None = None
    met_void: bool = False  # and so it has no margin to compare
    met_close_call: bool = False
    mean: Real | None = None  # of an estimate
    half_width: Real = 0


_UNJUDGEABLE = Derived(Verdict.UNJUDGEABLE)


class Rejudging:
    def __init__(self, design: Design, notes: Notes) -> None:
        self.design, self.lock, self.notes = design, design.lock, notes
        self.record, self.rows = design.evidence.record, filling.rows_of(design)
        self.columns = dict.fromkeys(("", "anchor"), self.lock.columns)  # of each link
        for alias, reference in self.lock.references.items():
            other = Design(Evidence(design.evidence.workspace, reference.study, reference.digest))
            filling.link(self.rows, design, alias, other)
            self.columns[alias] = other.lock.columns
        self.families = Counter(claim.estimate.family for claim in self.lock.claims.values() if claim.estimate)

    def check(self) -> dict[str, AuditedClaim]:
        recorded = self.record.verdicts
        same = self.lock.claims.keys() == recorded.claims.keys()
        self.notes.check("verdict", same, "verdicts.json does not hold exactly the lock's claims")
        found = {n: self._check_claim(n, recorded.claims[n]) for n in self.lock.claims if n in recorded.claims}
        promoted = self._promotion({name: recorded.claims[name].verdict for name in found})
        text = f"promoted is {recorded.promoted}; the rule gives {promoted}"
        self.notes.check("promotion", recorded.promoted is promoted, text)
        if (now := self._promotion({name: claim.verdict for name, claim in found.items()})) is not promoted:
            self.notes.disclose("corrected verdict", f"promoted is {promoted}; the corrected verdicts give {now}")
        return found

    def _promotion(self, found: dict[str, Verdict]) -> bool | None:
        truths = {verdict: Ruling(holds, 0) for holds, verdict in _VERDICTS.items()}
        row = Row("", {name: truths.get(verdict, UNDECIDED) for name, verdict in found.items()})
        return Reader().ruling(tree(self.lock.promote), [], row).holds if self.lock.promote else None

    def _check_claim(self, name: str, recorded: verdicts.ClaimVerdict) -> AuditedClaim:
        claim, reader = self.lock.claims[name], Reader()
        by_seed = self._select(name, claim, recorded)
        seeds = list(by_seed.values())
        groups = Groups(
            seeds, [[row for rows in seeds for row in rows]] if claim.seeds == "together" and seeds else seeds
        )
        derived = self._derive(claim, claim.holds, groups, reader)
        verdict = self._compare(name, claim, derived, recorded.verdict, recorded)
        if claim.estimate:
            self._check_interval(name, derived, recorded.estimate, len(seeds))
        self._disclose_opposite_matches(name, claim, reader)
        on_seeds = {f"{name} on seed {seed}": own for seed, own in (recorded.per_seed or {}).items()}
        for what, own in ({name: recorded} if recorded.thin else on_seeds).items():
            if own.thin and own.margin is not None and verdict == recorded.verdict:
                self.notes.disclose("thin margin", f"{what} is a {own.verdict} by {abs(own.margin):.2g}")
        for seed, own in (recorded.per_seed or {}).items():
            on_seed = self._derive(claim, claim.holds, Groups([], [by_seed[seed]]), reader)
            self._compare(f"{name} on seed {seed}", claim, on_seed, own.verdict, own)
        if claim.alternative:
            rival = self._derive(claim, claim.alternative.holds, groups, reader)
            self._compare(f"{name}'s alternative", claim, rival, recorded.alternative)
        on_test = None
        if self._has_test_counterpart(claim):
            on_test = self._derive(claim, claim.holds, groups, Reader(on_test=True)).verdict
            if on_test not in (verdict, derived.verdict):
                text = f"{name} is {verdict} on validation and {on_test} on test"
                self.notes.disclose("differs on the test split", text)
        return AuditedClaim(verdict=verdict, on_test=on_test)

    def _select(self, name: str, claim: Claim, recorded: verdicts.ClaimVerdict) -> dict[str, list[Row]]:
        """The claim's fits, by seed."""
        texts = [claim.rule, claim.gate, claim.alternative and claim.alternative.holds]
        words = {link or word for text in texts if text for link, word in mentions(tree(text))}
        takes_added = claim.cells and not words & {"delta", "test_delta", "anchor"}
        reader, condition, winners = Reader(), tree(claim.cells or "true"), self.design.winners
        eligible = [fit for fit in self.rows if fit[1:] in winners or not self.lock.cells[fit.cell].listed]
        chosen = [
            fit
            for fit in eligible
            if (takes_added or fit[1:] in winners) and reader.ruling(condition, [], self.rows[fit]).holds
        ]
        locked = set(map(Fit.named, self.lock.selected[name]))
        locked = locked.intersection(eligible) if self.lock.tune else locked
        for place, listed in (("the lock", locked), ("verdicts.json", set(map(Fit.named, recorded.cells)))):
            odd = ", ".join(map(str, sorted(listed.symmetric_difference(chosen))[:MOST_LISTED]))
            self.notes.check("selection", not odd, f"{name}: {place} and the claim's `cells` disagree on {odd}")
        groups: dict[str, list[Row]] = {}
        for fit in chosen:
            groups.setdefault(str(fit.seed), []).append(self.rows[fit])
        return groups

    def _derive(self, claim: Claim, holds: str | None, groups: Groups, reader: Reader) -> Derived:
        """One attempt if it meets nothing void. Otherwise a verdict stands only if every filling gives it."""
        reader.trail.met_void = False
        found: Derived | None = None
        for reader.filling in range(filling.FILLINGS):
            reader.overflowed = False
            attempt = self._attempt(claim, holds, groups, reader)
            if reader.overflowed and reader.trail.met_void and attempt.verdict == Verdict.UNJUDGEABLE:
                continue  # the made-up value was too large to work with, which shows nothing
            found = attempt if not found or attempt._replace(margin=found.margin) == found else _UNJUDGEABLE
            if not reader.trail.met_void or found.verdict == Verdict.UNJUDGEABLE:
                break
        return (found or _UNJUDGEABLE)._replace(met_void=reader.trail.met_void, met_close_call=reader.met_close_call)

    def _attempt(self, claim: Claim, holds: str | None, groups: Groups, reader: Reader) -> Derived:
        gate, scopes = tree(claim.gate or "true"), groups.for_conditions
        are_open = [reader.ruling(gate, scope, _NO_ROW).holds for scope in scopes]
        if holds and scopes:
            pairs = zip(scopes, are_open, strict=True)
            ruling = every([reader.ruling(tree(holds), s, _NO_ROW) if is_open else UNDECIDED for s, is_open in pairs])
            return Derived(_VERDICTS[ruling.holds], None if ruling.holds is None else ruling.slack)
        if claim.estimate and all(are_open):
            return self._estimate(claim.estimate, groups.for_estimate, reader)
        return _UNJUDGEABLE

    def _estimate(self, estimate: Estimate, seeds: list[list[Row]], reader: Reader) -> Derived:
        found = [reader.value(tree(estimate.of), scope, _NO_ROW) for scope in seeds]
        centre, spread = summarise("mean", [found]), summarise("sd", [found])
        if not (isinstance(centre, Amount) and isinstance(spread, Amount)):
            return _UNJUDGEABLE
        risk = (1 - estimate.confidence) / (self.families[estimate.family] if estimate.family else 1)
        mean, quantile = centre.value, Fraction(f"{t_quantile(1 - risk, len(found) - 1):.9g}")
        half = 0 if is_noise(spread.value, centre) else quantile * spread.value / Fraction(root(Fraction(len(found))))
        if math.isinf(double(size(mean) + half)):
            return _UNJUDGEABLE
        bounds = ((ast.Gt, estimate.above), (ast.Lt, estimate.below))
        measured = centre._replace(moves=True)
        inside = min(relate(measured, sign, lift(bound)).slack for sign, bound in bounds if bound is not None)
        if inside > half:
            return Derived(Verdict.HIT, inside - half, mean=mean, half_width=half)
        if inside <= -half:
            return Derived(Verdict.MISS, inside + half, mean=mean, half_width=half)
        return Derived(Verdict.INCONCLUSIVE, mean=mean, half_width=half)

    def _check_interval(self, name: str, derived: Derived, recorded: Interval | None, seeds: int) -> None:
        if derived.mean is None or not recorded:
            agrees = not recorded and (derived.met_void or derived.mean is None)
            self.notes.check("estimate", agrees, f"{name}: only one of the record and the audit has an interval")
            return
        mean, half = float(derived.mean), float(derived.half_width)
        ends = zip((recorded.low, recorded.value, recorded.high), (mean - half, mean, mean + half), strict=True)
        agrees = all(math.isclose(a, b, rel_tol=1e-14, abs_tol=half * QUANTILE_ERROR + 1e-30) for a, b in ends)
        self.notes.check(
            "estimate",
            agrees and recorded.n == seeds,
            f"{name}: recorded as {recorded.value} in [{recorded.low}, {recorded.high}] on {recorded.n} seeds; "
            f"derived again, it is {mean} in [{mean - half}, {mean + half}] on {seeds}",
        )

    def _compare(
        self, name: str, claim: Claim, derived: Derived, word: Verdict | None, recorded: verdicts.Ruling | None = None
    ) -> Verdict:
        """Returns the verdict that stands."""
        found, word = derived.verdict, word or Verdict.UNJUDGEABLE
        was_rounded = derived.met_close_call and self.record.provenance.judge < FIRST_EXACT_JUDGE
        if found != word and was_rounded:
            text = f"{name} was recorded as {word} by a judge that rounded; in exact arithmetic it is {found}"
            self.notes.disclose("corrected verdict", text)
            return found
        if found != word == Verdict.UNJUDGEABLE and derived.met_void:
            self.notes.disclose("cautious verdict", f"{name} is unjudgeable, but {found} for every value tried")
        else:
            self.notes.check("verdict", found == word, f"{name}: recorded as {word}; derived again, it is {found}")
            if recorded and found == word and not (derived.met_void or was_rounded):
                self._check_margin(name, claim, derived, recorded)
        return word

    def _check_margin(self, name: str, claim: Claim, derived: Derived, recorded: verdicts.Ruling) -> None:
        slack = derived.margin if derived.margin is not None and size(derived.margin) < 1e300 else None
        margin, tolerance = None if slack is None else float(slack), derived.half_width * QUANTILE_ERROR + 1e-30
        agrees = recorded.margin == margin or (
            None not in (margin, recorded.margin) and math.isclose(margin or 0, recorded.margin or 0, abs_tol=tolerance)
        )
        self.notes.check("margin", agrees, f"{name}: its margin is {recorded.margin}; `{claim.rule}` gives {margin}")
        thin = slack is not None and size(slack) < real(repr(claim.thin))
        self.notes.check("margin", recorded.thin == thin, f"{name}: thin is {recorded.thin}, not {thin}")

    def _disclose_opposite_matches(self, name: str, claim: Claim, reader: Reader) -> None:
        opposed = [ends for ends in reader.matches if ends[0][0] < -claim.thin and ends[1][0] > claim.thin]
        for ends in opposed[:MOST_LISTED]:
            both = " and ".join(f"{fit} (Δ = {delta:+.4f})" for delta, fit in ends)
            self.notes.disclose("match of opposite signs", f"{name} counts {both} as alike")
        if more := len(opposed[MOST_LISTED:]):
            self.notes.disclose("match of opposite signs", f"{name} counts {more:,} more such pairs as alike")

    def _has_test_counterpart(self, claim: Claim) -> bool:
        """Whether it reads outcomes, and every one of them is the metric or its Δ where there is a test metric."""
        have = []
        for link, name in mentions(tree(claim.rule), ranking=False):
            columns = self.columns[link]
            if name in (*columns.outcomes, *columns.differences, TRACE):
                have.append(bool(columns.test_metric) and name in (columns.metric, "delta"))
        return bool(have) and all(have)

"""Each claim's selection and verdict again, the promotion, and the same claims on the test split."""

import math
from collections import Counter
from fractions import Fraction
from typing import NamedTuple

from switchback.audit import filling
from switchback.audit.arithmetic import UNDECIDED, Amount, Precision, Real, Ruling, as_amount, every, real, root
from switchback.audit.design import Design
from switchback.audit.evidence import Evidence, Notes
from switchback.audit.language import Reader, Row, mentions, tree
from switchback.audit.uncertainty import t_quantile
from switchback.model import verdicts
from switchback.model.audit import AuditedClaim
from switchback.model.lock import Claim, Estimate
from switchback.model.outcome import Fit
from switchback.model.verdicts import Interval, Verdict

FIRST_EXACT_JUDGE = 2  # those before it rounded every step to 50 digits
QUANTILE_ERROR = 1e-8  # the judge keeps 9 significant digits of t
_VERDICTS = {True: Verdict.HIT, False: Verdict.MISS, None: Verdict.UNJUDGEABLE}
_NO_ROW = Row("", {})


class Derived(NamedTuple):
    verdict: Verdict
    margin: Real | None = None
    met_void: bool = False  # and so it has no margin to compare
    tie: Precision = Precision.DECIMAL
    interval: tuple[Fraction, Fraction] | None = None  # its centre and half its width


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
        groups = list(by_seed.values())
        derived = self._derive(claim, claim.holds, groups, reader)
        verdict = self._compare(name, claim, derived, recorded.verdict, recorded)
        if claim.estimate:
            self._check_interval(name, derived, recorded.estimate, len(groups))
        self._disclose_opposite_matches(name, claim, reader)
        if recorded.thin and recorded.margin is not None and verdict == recorded.verdict:
            self.notes.disclose("thin margin", f"{name} is a {verdict} by {abs(recorded.margin):.2g}")
        for seed, own in (recorded.per_seed or {}).items():
            on_seed = self._derive(claim, claim.holds, [by_seed[seed]], reader)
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
        """The fits that are judged at one go: each seed's, or all together."""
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
            odd = ", ".join(map(str, sorted(listed.symmetric_difference(chosen))[:10]))
            self.notes.check("selection", not odd, f"{name}: {place} and the claim's `cells` disagree on {odd}")
        groups: dict[str, list[Row]] = {}
        for fit in chosen:
            groups.setdefault(str(fit.seed) if claim.seeds == "each" or claim.estimate else "", []).append(
                self.rows[fit]
            )
        return groups

    def _derive(self, claim: Claim, holds: str | None, groups: list[list[Row]], reader: Reader) -> Derived:
        """One attempt if it meets nothing void. Otherwise a verdict stands only if every filling gives it."""
        attempts: list[Derived] = []
        reader.trail.met_void, reader.tie = False, Precision.DECIMAL
        for reader.filling in range(filling.FILLINGS):
            is_open = [not claim.gate or reader.ruling(tree(claim.gate), group, _NO_ROW).holds for group in groups]
            if holds:
                found = [reader.ruling(tree(holds), group, _NO_ROW) for group in groups]
                ruling = every(
                    [r if gate else UNDECIDED for r, gate in zip(found, is_open, strict=True)] or [UNDECIDED]
                )
                attempts.append(Derived(_VERDICTS[ruling.holds], None if ruling.holds is None else ruling.slack))
            elif claim.estimate and all(is_open):
                attempts.append(self._estimate(claim.estimate, groups, reader))
            else:
                attempts.append(Derived(Verdict.UNJUDGEABLE))
            if not reader.trail.met_void:
                return attempts[0]._replace(tie=max(reader.tie, attempts[0].tie))
            if attempts[-1].verdict == Verdict.UNJUDGEABLE or _outcome(attempts[-1]) != _outcome(attempts[0]):
                return Derived(Verdict.UNJUDGEABLE, met_void=True, tie=reader.tie)
        return attempts[0]._replace(met_void=True, tie=max(reader.tie, attempts[0].tie))

    def _estimate(self, estimate: Estimate, groups: list[list[Row]], reader: Reader) -> Derived:
        found = [as_amount(reader.value(tree(estimate.of), group, _NO_ROW)) for group in groups]
        values = [x.value for x in found if isinstance(x, Amount) and isinstance(x.value, Fraction)]
        size, sharing = len(values), self.families[estimate.family] if estimate.family else 1
        if size < max(len(groups), 2):
            return Derived(Verdict.UNJUDGEABLE)
        mean, risk = Fraction(sum(values), size), (1 - estimate.confidence) / sharing
        spread = (sum(x * x for x in values) - size * mean * mean) / (size * (size - 1))
        half = Fraction(t_quantile(1 - risk, size - 1)) * Fraction(root(spread))
        bounds = ((1, estimate.above), (-1, estimate.below))
        inside = min(sign * (mean - real(repr(bound))) for sign, bound in bounds if bound is not None)
        verdict = Verdict.HIT if inside > half else Verdict.MISS if inside <= -half else Verdict.INCONCLUSIVE
        is_close = half and abs(abs(inside) / half - 1) < QUANTILE_ERROR
        return Derived(verdict, None, True, Precision.ROUNDED if is_close else Precision.DECIMAL, (mean, half))

    def _check_interval(self, name: str, derived: Derived, recorded: Interval | None, seeds: int) -> None:
        if not (derived.interval and recorded):
            agrees = not recorded and (derived.met_void or not derived.interval)
            self.notes.check("estimate", agrees, f"{name}: only one of the record and the audit has an interval")
            return
        mean, half = map(float, derived.interval)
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
        was_rounded = derived.tie == Precision.RATIONAL and self.record.provenance.judge < FIRST_EXACT_JUDGE
        if found != word and was_rounded:
            text = f"{name} was recorded as {word} by a judge that rounded; in exact arithmetic it is {found}"
            self.notes.disclose("corrected verdict", text)
            return found
        if found != word and derived.tie == Precision.ROUNDED:
            text = f"{name} is {word}, but {found} when its irrational numbers are rounded another way"
            self.notes.disclose("too close to call", text)
        elif found != word == Verdict.UNJUDGEABLE and derived.met_void:
            self.notes.disclose("cautious verdict", f"{name} is unjudgeable, but {found} for every value tried")
        else:
            self.notes.check("verdict", found == word, f"{name}: recorded as {word}; derived again, it is {found}")
            if recorded and found == word and not (derived.met_void or was_rounded or derived.tie == Precision.ROUNDED):
                self._check_margin(name, claim, derived.margin, recorded)
        return word

    def _check_margin(self, name: str, claim: Claim, slack: Real | None, recorded: verdicts.Ruling) -> None:
        slack = slack if slack is not None and abs(slack) < 1e300 else None
        margin = None if slack is None else float(slack)
        agrees = recorded.margin == margin or (
            None not in (margin, recorded.margin) and math.isclose(margin or 0, recorded.margin or 0, abs_tol=1e-30)
        )
        self.notes.check("margin", agrees, f"{name}: its margin is {recorded.margin}; `{claim.rule}` gives {margin}")
        thin = slack is not None and abs(slack) < real(repr(claim.thin))
        self.notes.check("margin", recorded.thin == thin, f"{name}: thin is {recorded.thin}, not {thin}")

    def _disclose_opposite_matches(self, name: str, claim: Claim, reader: Reader) -> None:
        for ends in reader.matches:
            if ends[0][0] < -claim.thin and ends[1][0] > claim.thin:
                both = " and ".join(f"{fit} (Δ = {delta:+.4f})" for delta, fit in ends)
                self.notes.disclose("match of opposite signs", f"{name} counts {both} as alike")

    def _has_test_counterpart(self, claim: Claim) -> bool:
        """Whether it reads outcomes, and every one of them is the metric or its Δ where there is a test metric."""
        have = []
        for link, name in mentions(tree(claim.rule), ranking=False):
            columns = self.columns[link]
            if name in (*columns.outcomes, *columns.differences, "@trace"):
                have.append(bool(columns.test_metric) and name in (columns.metric, "delta"))
        return bool(have) and all(have)


def _outcome(derived: Derived) -> object:
    return derived.verdict, derived.interval

"""Checking a study's claims against its design, and fixing which fits each one is about."""

import ast
from dataclasses import dataclass

from switchback.expressions import checking, syntax, values
from switchback.expressions.evaluation import Scope
from switchback.expressions.values import as_truth
from switchback.judge import table, verdicts
from switchback.model.document import Document, Location
from switchback.model.lock import Claim, Lock
from switchback.model.outcome import Fit
from switchback.registration.grid import rivals_of

_NEEDS_ANCHOR = {"delta", "test_delta", "@anchor"}


@dataclass
class ClaimChecker:
    lock: Lock
    references: dict[str, Lock]
    no_anchor: dict[str, str]  # cell → why it has none
    document: Document
    design_is_whole: bool  # if not, a complaint about a selection would only repeat an earlier one

    def __post_init__(self) -> None:
        self.table = table.unfitted(self.lock, self.references)
        self.fits = self.lock.fits_on(self.lock.seeds)
        if not self.design_is_whole:
            self.table.vocabulary.texts.clear()

    def selections(self) -> dict[str, list[str]]:
        """A pilot keeps only the claims that can be read on its own seeds."""
        selected = {name: self._select(("claims", name), claim) for name, claim in self.lock.claims.items()}
        families: dict[str, float] = {}
        for name, claim in self.lock.claims.items():
            estimate = claim.estimate
            shared = estimate and estimate.family and families.setdefault(estimate.family, estimate.confidence)
            if estimate and shared and shared != estimate.confidence:
                self.document.report(("claims", name, "confidence"), f"the rest of its family has {shared}")
        return {name: list(map(str, fits)) for name, fits in selected.items() if fits}

    def _select(self, at: Location, claim: Claim) -> list[Fit]:
        lock, problems = self.lock, len(self.document.problems)
        texts = {(*at, "estimate" if claim.estimate else "holds"): claim.rule}
        if claim.gate:
            texts[*at, "gate"] = claim.gate
        if claim.alternative:
            texts[*at, "alternative", "holds"] = claim.alternative.holds
        used = set().union(*(self._check(text, place) for place, text in texts.items()))
        selects_by = self._check(claim.cells, (*at, "cells")) if claim.cells else set()
        others = [other for alias, other in self.references.items() if f"@{alias}" in used]
        if lock.sealed_seeds and "seed" in selects_by:
            self.document.report((*at, "cells"), "sealed seeds are not known yet, so they cannot select cells")
        if lock.sealed_seeds and any(len(other.seeds) > 1 for other in others):
            self.document.report(
                at, "no other study has these sealed seeds, so it can read only one with a single seed"
            )
        if len(self.document.problems) > problems or not self.design_is_whole:
            return []
        if lock.is_pilot and (others or "seed" in selects_by):
            return []
        chosen = self._choose(claim, bool(used & _NEEDS_ANCHOR), (*at, "cells"))
        if len(self.document.problems) > problems or lock.is_pilot:
            return chosen
        if claim.estimate and len(verdicts.by_seed(chosen)) < 2:
            self.document.report((*at, "estimate"), "an interval across seeds needs two seeds or more")
        # The first cell of each group stands in for its winner, so nothing can be said of what the choice decides.
        undecided = {*lock.tune.over, *lock.columns.derived, "cell"} if lock.tune else set()
        judged = set(self.table.plan.judged)
        standing_in = [
            fit for fit in chosen if fit in judged and (fit in self.table.plan.anchors or not used & _NEEDS_ANCHOR)
        ]
        for place, text in texts.items():
            if not undecided & _names(text):
                by_seed = place[-1] == "estimate"
                groups = verdicts.by_seed(standing_in) if by_seed else verdicts.seed_groups(claim, standing_in)
                for group in groups.values():
                    self._must_be_open(text, place, group)
        return chosen

    def _check(self, text: str, at: Location) -> set[str]:
        wanted = "number" if at[-1] == "estimate" else "truth"
        try:
            used = checking.check(text, self.table.vocabulary, wanted, per_cell=at[-1] == "cells")
        except syntax.ExpressionError as error:
            for cause in error.args:
                self.document.report(at, cause)
            return set()
        called = set(map(syntax.function_of, ast.walk(syntax.parse(text))))
        if not self.lock.experiment.is_run_here and called.intersection(syntax.TRACE_FUNCTIONS):
            self.document.report(at, "a table of results has no learning curves; log that number as a metric")
        return used

    def _choose(self, claim: Claim, needs_anchor: bool, at: Location) -> list[Fit]:
        """Anchors that the grid does not list have no Δ, so only an explicit selection without Δ takes them in."""
        cells, scope = self.lock.cells, Scope([])
        takes_added = claim.cells is not None and not needs_anchor
        chosen = [fit for fit in self.fits if takes_added or cells[fit.cell].listed]
        if claim.cells:
            chosen = [fit for fit in chosen if as_truth(scope.evaluate(claim.cells, self.table.rows[fit])).value]
        for fault in scope.faults[:1]:
            self.document.report(at, fault)
        if not chosen:
            self.document.report(at, f"`{claim.cells}` selects no cell" + (" that has a Δ" if needs_anchor else ""))
        names = dict.fromkeys(fit.cell for fit in chosen)
        for cell in [name for name in names if needs_anchor and not cells[name].anchor][:3]:
            cause = f"uses Δ, but {cell} ({self.lock.label(cell)}) has no single anchor: {self.no_anchor[cell]}"
            self.document.report(at, cause)
        places = {fit[1:] for fit in chosen}
        if any(len({(stratum, cell) in places for cell in rivals}) > 1 for stratum, rivals in rivals_of(self.lock)):
            cause = "it selects by a tuned setting, so it may miss the cell that tuning chooses; test that in `holds`"
            self.document.report(at, cause)
        return chosen

    def _must_be_open(self, text: str, at: Location, fits: list[Fit]) -> None:
        """With every outcome unknown, a real prediction is undecided."""
        scope = verdicts.scope_of(self.table, fits)
        value = scope.evaluate(text)
        for fault in scope.faults[:1] if fits else ():
            self.document.report(at, fault)
        if at[-1] == "estimate":
            if isinstance(value, values.Number) and value.known:
                self.document.report(at, f"`{text}` is the same whatever the results")
        elif (holds := as_truth(value).value) is False or (holds and at[-1] != "gate"):
            never = "miss" if holds else "hit"
            self.document.report(at, f"`{text}` can never {never} on the {len(fits)} cell(s) it is judged on")

    def check_promotion(self, rule: str) -> None:
        claims = self.lock.claims
        try:
            if not checking.check(rule, checking.Vocabulary(dict.fromkeys(claims, "truth")), "truth", per_cell=True):
                raise syntax.ExpressionError("it names no claim")
            if all(verdicts.promotion(rule, dict.fromkeys(claims, truth)) for truth in (values.FALSE, values.TRUE)):
                raise syntax.ExpressionError("it promotes whether the claims hit or miss")
        except syntax.ExpressionError as error:
            for cause in error.args:
                self.document.report(("promote",), cause)


def _names(text: str) -> set[str]:
    """Of columns, the anchor's included."""
    return {getattr(node, "id", getattr(node, "attr", "")) for node in ast.walk(syntax.parse(text))}

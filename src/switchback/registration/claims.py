"""Checking a study's claims against its design, and fixing which fits each one is about."""

from dataclasses import dataclass

from switchback.storage.yaml_files import Document, Location
from switchback.expressions import checking
from switchback.judge import table
from switchback.expressions import values
from switchback.judge import verdicts
from switchback.expressions.evaluation import Row, Scope
from switchback.expressions.syntax import ExpressionError
from switchback.expressions.values import as_truth
from switchback.model.lock import READOUT_OUTCOMES, Claim, FitId, Lock

_NEEDS_ANCHOR = {"delta", "test_delta", "@anchor"}


@dataclass
class ClaimChecker:
    lock: Lock
    references: dict[str, Lock]
    no_anchor: dict[str, str]  # cell → why it has none
    document: Document
    design_is_whole: bool  # if not, a complaint about a selection would only repeat an earlier one

    def __post_init__(self) -> None:
        others = {alias: (other, table.build(other, None)) for alias, other in self.references.items()}
        self.table = table.build(self.lock, None, others)
        self.vocabulary = table.vocabulary(self.lock, self.table)
        self.vocabulary.links |= {alias: table.vocabulary(*other) for alias, other in others.items()}
        if not self.design_is_whole:
            self.vocabulary.texts.clear()
        if self.lock.readout:  # bits, epochs and spans are never negative, which exposes more empty claims
            never_negative = values.Number(values.ZERO, values.INFINITY, measured=True)
            builtin = dict.fromkeys(READOUT_OUTCOMES, never_negative)
            for row in self.table.values():
                row |= builtin

    def select(self, name: str, claim: Claim) -> list[str]:
        at: Location = ("claims", name)
        problems = len(self.document.problems)
        conditions = {(*at, "holds"): claim.holds}
        if claim.gate:
            conditions[*at, "gate"] = claim.gate
        if claim.alternative:
            conditions[*at, "alternative", "holds"] = claim.alternative.holds
        used = set().union(*(self._check(text, place, per_cell=False) for place, text in conditions.items()))
        if claim.cells:
            self._check(claim.cells, (*at, "cells"), per_cell=True)
        if len(self.document.problems) > problems or not self.design_is_whole:
            return []
        chosen = self._choose(claim, bool(used & _NEEDS_ANCHOR), (*at, "cells"))
        if len(self.document.problems) == problems:
            for group in verdicts.seed_groups(claim, chosen).values():
                for place, text in conditions.items():
                    self._must_be_open(text, place, [self.table[fit] for fit in group])
        return [str(fit) for fit in chosen]

    def _check(self, text: str, at: Location, *, per_cell: bool) -> set[str]:
        try:
            return checking.check(text, self.vocabulary, "truth", per_cell=per_cell)
        except ExpressionError as error:
            for cause in error.args:
                self.document.report(at, cause)
            return set()

    def _choose(self, claim: Claim, needs_anchor: bool, at: Location) -> list[FitId]:
        """Anchors that the grid does not list have no Δ, so only an explicit selection without Δ takes them in."""
        cells, scope = self.lock.cells, Scope([])
        takes_added = claim.cells is not None and not needs_anchor
        chosen = [
            fit
            for fit, row in self.table.items()
            if (takes_added or cells[fit.cell].listed) and as_truth(scope.evaluate(claim.cells or "true", row)).value
        ]
        for fault in scope.faults[:1]:
            self.document.report(at, fault)
        if not chosen:
            self.document.report(at, f"`{claim.cells}` selects no cell" + (" that has a Δ" if needs_anchor else ""))
        unpaired = list(dict.fromkeys(fit.cell for fit in chosen if needs_anchor and not cells[fit.cell].anchor))
        for cell in unpaired[:3]:
            cause = f"uses Δ, but {cell} ({self.lock.label(cell)}) has no single anchor: {self.no_anchor[cell]}"
            self.document.report(at, cause)
        return chosen

    def _must_be_open(self, text: str, at: Location, rows: list[Row]) -> None:
        """With every outcome unknown, a real prediction is undecided."""
        scope = Scope(rows)
        truth = as_truth(scope.evaluate(text))
        for fault in scope.faults[:1]:
            self.document.report(at, fault)
        if truth.value is False or (truth.value and at[-1] != "gate"):
            never = "miss" if truth.value else "hit"
            self.document.report(at, f"`{text}` can never {never} on the {len(rows)} cell(s) it is judged on")


def check_promotion(rule: str, claims: list[str], document: Document) -> None:
    vocabulary = checking.Vocabulary(dict.fromkeys(claims, "truth"))
    try:
        if not checking.check(rule, vocabulary, "truth", per_cell=True):
            raise ExpressionError("it names no claim")
        if all(verdicts.promotion(rule, dict.fromkeys(claims, truth)) for truth in (values.FALSE, values.TRUE)):
            raise ExpressionError("it promotes whether the claims hit or miss")
    except ExpressionError as error:
        for cause in error.args:
            document.report(("promote",), cause)

"""Telling an honest record that an earlier judge made from a damaged one.

The first judge rounded every result to 50 digits, so a mean of thirds could fall on the wrong side of a line that
it lies on. A record of that time is honest if the same rounding gives its verdicts again.
"""

from typing import Any

from switchback.expressions import arithmetic
from switchback.judge import table as tables
from switchback.judge import verdicts
from switchback.judge.table import Table
from switchback.model.verdicts import ClaimVerdict, Correction, Verdicts

REVISION = 2
_WHY = "an earlier judge rounded to 50 digits what is now computed exactly"
_PROSE: Any = {"claims": {"__all__": {"reason": True, "per_seed": {"__all__": {"reason"}}}}}


def reconcile(table: Table, derived: Verdicts, recorded: Verdicts, revision: int) -> Verdicts | None:
    """Today's verdicts, each with the recorded one if a correction changed it. None if the record is damaged."""
    if _agree(derived, recorded):
        return derived
    if revision >= REVISION:
        return None
    with arithmetic.rounding_everything(digits=50):
        if not _agree(verdicts.judge(_rebuilt(table)), recorded):
            return None
    claims = {name: _corrected(claim, recorded.claims[name]) for name, claim in derived.claims.items()}
    return derived.revised(claims=claims)


def _agree(a: Verdicts, b: Verdicts) -> bool:
    """In all but the wording of reasons, which is always shown as derived."""
    return a.model_dump(exclude=_PROSE) == b.model_dump(exclude=_PROSE)


def _rebuilt(table: Table) -> Table:
    references = {alias: _rebuilt(other) for alias, other in table.references.items()}
    return tables.build(table.plan, table.outcomes, references)


def _corrected(claim: ClaimVerdict, recorded: ClaimVerdict) -> ClaimVerdict:
    if (claim.verdict, claim.alternative) == (recorded.verdict, recorded.alternative):
        return claim
    alternative = recorded.alternative if recorded.alternative != claim.alternative else None
    return claim.revised(correction=Correction(recorded=recorded.verdict, alternative=alternative, why=_WHY))

"""Running every check on one record. No verdict is ever changed."""

from collections.abc import Callable
from typing import TypeVar

from switchback.audit import choices, readout_checks, uncertainty
from switchback.audit.design import Design
from switchback.audit.evidence import Evidence, Notes
from switchback.audit.rejudging import Rejudging
from switchback.model.audit import Audit, Rescoring
from switchback.model.errors import InputError, SwitchbackError
from switchback.storage import records
from switchback.storage.workspace import Workspace

_DAMAGE = (SwitchbackError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError, SyntaxError)
Found = TypeVar("Found")


def _open(workspace: Workspace, study: str, version: int | None) -> Evidence:
    evidence = Evidence(workspace, study, version)
    if not records.exists(workspace, evidence.lock):
        raise InputError(f"{study} has no record to audit")
    return evidence


def audit(workspace: Workspace, study: str, version: int | None = None) -> Audit:
    """Of the latest version, by default. It needs neither data nor cache, so any clone gives the same result."""
    evidence, notes = _open(workspace, study, version), Notes()
    lock, record, design = evidence.lock, evidence.record, Design(evidence)

    def attempt(what: str, step: Callable[[], Found]) -> Found | None:
        try:
            return step()
        except _DAMAGE as error:
            cause = error if isinstance(error, SwitchbackError) else repr(error)
            notes.check("integrity", False, f"the record is too damaged to check {what}: {cause}")
            return None

    attempt("its hashes", lambda: evidence.check_integrity(notes))
    attempt("its design", lambda: design.check(notes))
    attempt("its tuning", lambda: choices.check_tuning(design, notes))
    attempt("its seeds", lambda: choices.disclose_seeds(evidence, notes))
    attempt("its scores", lambda: readout_checks.check(design, notes))
    claims = attempt("its verdicts", lambda: Rejudging(design, notes).check())
    differences = attempt("its intervals", lambda: uncertainty.differences(record, readout_checks.beside_delta(lock)))
    across_seeds = attempt("its spread", lambda: uncertainty.across_seeds(record))
    if not lock.experiment.is_run_here:
        notes.disclose(
            "not run by Switchback",
            f"the results were read from a table, kept as {records.SOURCE_TABLE}; nothing here shows when they were "
            "made, with what code, or that no run was left out",
        )
    has_intervals = any(entry.delta_interval for entry in differences or [])
    return Audit(
        study=study,
        digest=lock.digest,
        checks=dict(sorted(notes.checks.items())),
        failures=notes.failures,
        disclosures=sorted(notes.disclosures, key=lambda note: note.kind),
        claims=claims or {},
        caveat=uncertainty.CAVEAT if has_intervals else "No Δ has an interval over the evaluation data.",
        differences=differences or [],
        across_seeds=across_seeds or [],
        can_rescore=bool(readout_checks.readout_of(lock)),
    )


def rescore(workspace: Workspace, study: str, version: int | None = None) -> Rescoring | None:
    """None if there is nothing at hand to score."""
    return readout_checks.rescore(_open(workspace, study, version))

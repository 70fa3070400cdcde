"""Running every check on one record. The result is what audit.json holds; no verdict is ever changed."""

from collections.abc import Callable
from typing import Any

from switchback.audit import design, rescoring, scores, uncertainty
from switchback.audit.claims import Rejudging
from switchback.audit.evidence import Evidence, Findings
from switchback.model.errors import SwitchbackError
from switchback.storage.workspace import Workspace

_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError, SyntaxError)


def _open(workspace: Workspace, study: str, version: int) -> Evidence:
    try:
        return Evidence(workspace.root, study, version)
    except _DAMAGE as error:
        raise SwitchbackError(f"{study}: its lock or record cannot be read: {error!r}") from None


def audit(workspace: Workspace, study: str, version: int) -> dict[str, Any]:
    """It needs neither corpus nor cache, so it gives the same result in any clone."""
    evidence, findings = _open(workspace, study, version), Findings()

    def attempt(what: str, step: Callable[[], Any]) -> Any:
        try:
            return step()
        except _DAMAGE as error:
            findings.check("integrity", False, f"the record is too damaged to check {what}: {error!r}")
            return None

    attempt("its hashes", lambda: evidence.check_integrity(findings))
    attempt("its design", lambda: design.check_design(evidence, design.derive(evidence), findings))
    attempt("its scores", lambda: scores.check_scores(evidence, findings))
    claims = attempt("its verdicts", lambda: Rejudging(evidence, findings).check())
    differences = attempt("its intervals", lambda: uncertainty.differences(evidence))
    across_seeds = attempt("its seeds", lambda: uncertainty.across_seeds(evidence))
    return {
        "study": study,
        "digest": evidence.lock.get("digest"),
        "checks": dict(sorted(findings.checks.items())),
        "failures": findings.failures,
        "disclosures": sorted(findings.disclosures, key=lambda disclosure: disclosure["kind"]),
        "claims": claims or {},
        "caveat": uncertainty.CAVEAT if evidence.is_readout else "This experiment has no blocks to resample.",
        "differences": differences or [],
        "across_seeds": across_seeds or [],
    }


def rescore(workspace: Workspace, study: str, version: int) -> dict[str, Any] | None:
    """What rescoring.json holds, or None if there is nothing at hand to score."""
    evidence, findings = _open(workspace, study, version), Findings()
    summary = rescoring.rescore(workspace, evidence, findings)
    return summary and {"digest": evidence.lock["digest"], **summary, "failures": findings.failures}

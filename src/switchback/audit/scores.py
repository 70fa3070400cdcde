"""Each fit's score and stopping epoch again, from its trace; and each Δ again, from the scores."""

import itertools
import math
from fractions import Fraction
from typing import Any

from switchback.audit.evidence import Evidence, Findings

LARGE_REBOUND = 0.05  # bits
RECENT_EPOCHS = 5


def check_scores(evidence: Evidence, findings: Findings) -> None:
    for fit in (fit for fit in evidence.fits if fit in evidence.rows):
        if evidence.is_readout and evidence.row(fit)["status"] != "failed":
            _check_trace(evidence, fit, findings)
        _check_differences(evidence, fit, findings)
    if evidence.is_readout:
        _check_grade_one(evidence, findings)


def _stop(trace: list[float], gradients: list[int], rules: dict[str, Any]) -> tuple[int, str]:
    lowest, stale = math.inf, 0
    for epoch, (bpc, spent) in enumerate(zip(trace, gradients, strict=True), 1):
        lowest, stale = (bpc, 0) if bpc < lowest else (lowest, stale + 1)
        reasons = {
            "tripwire": not bpc <= rules["tripwire"],
            "patience": stale == rules["patience"],
            "max_gradients": spent == rules["max_gradients"],
            "max_epochs": epoch == rules["max_epochs"],
        }
        for reason in (reason for reason, applies in reasons.items() if applies):
            return epoch, reason
    return len(trace) + 1, "no rule"


def _check_trace(evidence: Evidence, fit: str, findings: Findings) -> None:
    row, entries = evidence.row(fit), evidence.traces.get(fit, [])
    in_order = [entry["epoch"] for entry in entries] == [str(epoch + 1) for epoch in range(len(entries))]
    if not findings.check("completeness", bool(entries) and in_order, f"{fit}: its trace is missing or has gaps"):
        return
    trace, gradients = [float(entry["val_bpc"]) for entry in entries], [int(entry["gradients"]) for entry in entries]
    rules = evidence.experiment["protocol"] | evidence.settings(fit)
    epoch, reason = _stop(trace, gradients, rules)
    findings.check(
        "stopping",
        (str(epoch), epoch, reason) == (row["epochs"], len(trace), row["stopped"]),
        f"{fit}: recorded as stopped by {row['stopped']} at epoch {row['epochs']}; its trace gives {reason} at {epoch}",
    )
    status = "diverged" if reason == "tripwire" else "ok"
    findings.check(
        "stopping", row["status"] == status, f"{fit}: its status is {row['status']}; its trace gives {status}"
    )
    if "diverged" in (status, row["status"]):
        return
    lowest = min(trace)
    expected = {
        "val_bpc": lowest,
        "best_epoch": trace.index(lowest) + 1,
        "last_bpc": trace[-1],
        "swing": max(trace) - lowest,
        "rebound": max(bpc - low for bpc, low in zip(trace, itertools.accumulate(trace, min), strict=True)),
        "gradients": gradients[-1],
    }
    for name, value in expected.items():
        findings.check("score", float(row[name]) == value, f"{fit}: {name} is {row[name]}; its trace gives {value}")
    for split, name in (("valid", "val_bpc"), ("test", "test_bpc")):
        blocks, rows = evidence.block_losses(fit, split), evidence.experiment["protocol"][f"{split}_chars"]
        mean = math.fsum(bpc * ((i + 1) * rows // 100 - i * rows // 100) for i, bpc in enumerate(blocks)) / rows
        findings.check(
            "score", abs(mean - float(row[name])) < 1e-11, f"{fit}: {name} is {row[name]}; its blocks give {mean}"
        )
    _disclose_shape(evidence, fit, trace, reason, findings)


def _disclose_shape(evidence: Evidence, fit: str, trace: list[float], reason: str, findings: Findings) -> None:
    earlier = trace[:-RECENT_EPOCHS] or trace[:1]
    if reason.startswith("max_") and min(trace[-2:]) == min(trace):
        gain, epochs = min(earlier) - min(trace), len(trace) - len(earlier)
        findings.disclose("cut off while improving", f"{fit} gained {gain:.4f} bits in its last {epochs} epochs")
    if (rebound := float(evidence.row(fit)["rebound"])) > LARGE_REBOUND:
        anchor = evidence.row(evidence.anchor(fit) or "").get("rebound")
        beside = f", against its anchor's {float(anchor):.3f}" if anchor else ""
        findings.disclose("rebound under the tripwire", f"{fit} rose {rebound:.3f} bits above its best so far{beside}")


def _check_differences(evidence: Evidence, fit: str, findings: Findings) -> None:
    row, anchor = evidence.row(fit), evidence.row(evidence.anchor(fit) or "")
    for name, metric in (("delta", evidence.metric), ("test_delta", evidence.test_metric)):
        if metric:
            known = row["status"] == anchor["status"] == "ok" and row[metric] and anchor[metric]
            expected = Fraction(row[metric]) - Fraction(anchor[metric]) if known else None
            recorded = Fraction(row[name]) if row[name] else None
            agrees = recorded == expected or (recorded and expected and abs(recorded / expected - 1) < 1e-40)
            shown = "none" if expected is None else float(expected)
            findings.check("delta", bool(agrees), f"{fit}: {name} is {row[name] or 'empty'}; the scores give {shown}")


def _check_grade_one(evidence: Evidence, findings: Findings) -> None:
    straight = {
        (*evidence.fits[fit][:2], evidence.settings(fit)["stride"]): fit
        for fit in evidence.fits
        if evidence.settings(fit)["optimizer"] == "straight"
    }
    for fit, (seed, features, _) in evidence.fits.items():
        settings = evidence.settings(fit)
        if settings["optimizer"] == "traverse" and settings["grade"] == 1:
            twin = straight.get((seed, features, settings["stride"]), "")
            for ours, theirs in zip(evidence.traces.get(fit, []), evidence.traces.get(twin, []), strict=False):
                if ours["gradients"] == theirs["gradients"]:  # a budget may cut one of them short
                    findings.check(
                        "grade-1 identity",
                        ours["val_bpc"] == theirs["val_bpc"],
                        f"{fit} has {ours['val_bpc']} at epoch {ours['epoch']}; {twin} has {theirs['val_bpc']}",
                    )

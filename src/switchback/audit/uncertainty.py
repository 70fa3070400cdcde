"""How far each Δ could move with other evaluation text, and how far it does move with other seeds."""

import statistics
from typing import Any

import numpy as np

from switchback.audit.evidence import Evidence

RESAMPLES = 2000
BLOCKS = 100
CAVEAT = (
    "Intervals are 95% paired block-bootstrap intervals over the evaluation text. They leave out seed-to-seed "
    "variation, and the choice of the best epoch on validation."
)


def differences(evidence: Evidence) -> list[dict[str, Any]]:
    """Each known Δ with its intervals, and the fit's swing and rebound beside its anchor's."""
    # The legacy generator, because NumPy promises never to change its stream.
    draws = np.random.RandomState(0).randint(BLOCKS, size=(RESAMPLES, BLOCKS))
    entries = []
    for fit in evidence.fits:
        row, anchor = evidence.row(fit), evidence.anchor(fit)
        if not (anchor and row.get("delta")):
            continue
        entry: dict[str, Any] = {"fit": fit, "anchor": anchor}
        for name, split in (("delta", "valid"), ("test_delta", "test")):
            entry |= {name: float(row[name])} if row.get(name) else {}
            ours, theirs = evidence.block_losses(fit, split), evidence.block_losses(anchor, split)
            if len(ours) == len(theirs) == BLOCKS:
                means = np.subtract(ours, theirs)[draws].mean(axis=1)
                entry[f"{name}_interval"] = [round(float(end), 6) + 0.0 for end in np.quantile(means, [0.025, 0.975])]
        for name in ("swing", "rebound") if evidence.is_readout else ():
            entry[name] = [round(float(evidence.row(each)[name] or "nan"), 6) for each in (fit, anchor)]
        entries.append(entry)
    return entries


def across_seeds(evidence: Evidence) -> list[dict[str, Any]]:
    deltas: dict[tuple[str, str], list[float]] = {}
    for fit, (_, features, cell) in evidence.fits.items():
        if delta := evidence.row(fit).get("delta"):
            deltas.setdefault((features, cell), []).append(float(delta))
    return [
        {"features": features, "cell": cell, "seeds": len(values), "mean": statistics.mean(values)}
        | {"sd": statistics.stdev(values), "min": min(values), "max": max(values)}
        for (features, cell), values in deltas.items()
        if len(values) > 1
    ]

"""Student's t without SciPy; how far each Δ could move with other evaluation data, and does move with other seeds."""

import math
import statistics
from collections.abc import Sequence
from functools import cache

from switchback.model.audit import Difference, Ends, Spread
from switchback.model.outcome import Fit
from switchback.storage.records import BLOCKS, CELLS, Record

BATCHES = 5  # few and long, because neighbouring blocks are correlated; docs/audit.md has the coverage
CAVEAT = (
    f"Intervals are 95% t intervals on the paired differences in {BATCHES} consecutive stretches of the evaluation "
    "data (batch means). They leave out seed-to-seed variation, and any choice that was made on those data, such as "
    "that of the best epoch."
)


def _mass_within(angle: float, freedom: int) -> float:
    """P(|T| < √freedom · tan(angle)), which for whole degrees of freedom is a finite sum of powers of the cosine."""
    cosine, is_odd = math.cos(angle), freedom % 2
    term, total = cosine if is_odd else 1.0, 0.0
    for power in range(is_odd, freedom - 1, 2):
        total += term
        term *= cosine * cosine * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if is_odd else math.sin(angle) * total


@cache
def t_quantile(confidence: float, freedom: int) -> float:
    """The two-sided critical value, by bisection."""
    low, high = 0.0, math.pi / 2
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if _mass_within(middle, freedom) < confidence else (low, middle)
    return math.sqrt(freedom) * math.tan(low)


def half_width(differences: Sequence[float]) -> float:
    """Of the 95% interval on the mean of a correlated series."""
    edges = [len(differences) * index // BATCHES for index in range(BATCHES + 1)]
    means = [statistics.fmean(differences[edges[index] : edges[index + 1]]) for index in range(BATCHES)]
    spread = math.dist(means, [statistics.fmean(means)] * BATCHES)
    return t_quantile(0.95, BATCHES - 1) * spread / math.sqrt(BATCHES * (BATCHES - 1))


def blocks_of(record: Record, split: str) -> dict[Fit, list[float]]:
    rows = ((fit, row) for fit, row in record.rows(BLOCKS) if row["split"] == split)
    skipped = {*record.lock.columns.ids, "split"}
    return {fit: [float(text) for name, text in row.items() if text and name not in skipped] for fit, row in rows}


def _deltas(record: Record, column: str) -> dict[Fit, tuple[Fit, float]]:
    """Each finite Δ, after the anchor that it is taken from."""
    rows = ((fit, row["anchor"], float(row.get(column) or "nan")) for fit, row in record.rows(CELLS))
    return {fit: (fit._replace(cell=anchor), delta) for fit, anchor, delta in rows if math.isfinite(delta)}


def intervals(record: Record, split: str = "valid") -> dict[Fit, Ends]:
    """The 95% interval on each Δ whose two fits have blocks of this split, which is "valid" or "test"."""
    blocks, found = blocks_of(record, split), {}
    for fit, (anchor, delta) in _deltas(record, "test_delta" if split == "test" else "delta").items() if blocks else ():
        ours, theirs = blocks.get(fit, []), blocks.get(anchor, [])
        if len(ours) == len(theirs) >= BATCHES and all(map(math.isfinite, ours + theirs)):
            half = half_width([a - b for a, b in zip(ours, theirs, strict=True)])
            found[fit] = float(f"{delta - half:.6g}"), float(f"{delta + half:.6g}")
    return found


def differences(record: Record, beside: Sequence[str]) -> list[Difference]:
    """Each finite Δ with its intervals, and the outcomes `beside` of the fit and of its anchor."""
    on_valid, on_test, test_deltas = intervals(record), intervals(record, "test"), _deltas(record, "test_delta")
    rows = dict(record.rows(CELLS)) if beside else {}
    return [
        Difference(
            fit=str(fit),
            anchor=str(anchor),
            delta=delta,
            delta_interval=on_valid.get(fit),
            test_delta=test_deltas[fit][1] if fit in test_deltas else None,
            test_delta_interval=on_test.get(fit),
            **{name: tuple(round(float(rows[each][name]), 6) for each in (fit, anchor)) for name in beside},
        )
        for fit, (anchor, delta) in _deltas(record, "delta").items()
    ]


def across_seeds(record: Record) -> list[Spread]:
    by_cell: dict[tuple[tuple[str, ...], str], list[float]] = {}
    for fit, (_, delta) in _deltas(record, "delta").items():
        by_cell.setdefault((fit.stratum, fit.cell), []).append(delta)
    return [
        Spread(
            **dict(zip(record.lock.columns.strata, stratum, strict=True)),
            cell=cell,
            seeds=len(deltas),
            mean=statistics.mean(deltas),
            sd=statistics.stdev(deltas),
            min=min(deltas),
            max=max(deltas),
        )
        for (stratum, cell), deltas in by_cell.items()
        if len(deltas) > 1
    ]

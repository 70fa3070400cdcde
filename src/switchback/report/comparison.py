"""What a paper's main table holds: each judged cell's values on every seed, with their mean and interval."""

import math
import statistics
from dataclasses import dataclass

from switchback.judge import estimates
from switchback.lifecycle.recorded import JudgedStudy
from switchback.model.outcome import Stratum
from switchback.model.verdicts import Interval

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Summary:
    stratum: Stratum
    cell: str
    values: dict[str, list[float | None]]  # metric or Δ → its value on each seed; None where it is not known

    def finite(self, column: str) -> list[float]:
        """Empty unless every seed has a finite value, so that no seed is dropped from a mean."""
        known = [value for value in self.values.get(column, []) if value is not None and math.isfinite(value)]
        return known if known and len(known) == len(self.values[column]) else []

    def mean(self, column: str) -> float | None:
        return statistics.fmean(values) if (values := self.finite(column)) else None

    def interval(self, column: str) -> Interval | None:
        return estimates.interval(values, CONFIDENCE) if (values := self.finite(column))[1:] else None


def summaries(study: JudgedStudy) -> list[Summary]:
    """For each stratum and cell on the study's own seeds. A cell with no anchor has no Δ."""
    differences, found = study.lock.columns.differences, dict[tuple[Stratum, str], Summary]()
    for fit in study.plan.judged:
        if fit[1:] not in found:
            found[fit[1:]] = Summary(fit.stratum, fit.cell, {})
        for column in [*differences.values(), *(differences if fit in study.plan.anchors else [])]:
            found[fit[1:]].values.setdefault(column, []).append(study.table.value(fit, column))
    groups = study.lock.tune.groups.values() if study.lock.tune else []
    order = {cell: place for place, cells in enumerate(groups) for cell in cells}  # not that of the values chosen
    strata = {stratum: place for place, stratum in enumerate(study.lock.strata)}
    return sorted(found.values(), key=lambda each: (strata[each.stratum], order.get(each.cell, len(groups))))

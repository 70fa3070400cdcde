"""Tuning's choice: in each group, the cell with the best mean metric on the tuning seeds."""

from switchback.expressions import arithmetic
from switchback.expressions.arithmetic import Real
from switchback.expressions.values import Number
from switchback.judge import table
from switchback.model.experiment import Goal
from switchback.model.lock import Lock
from switchback.model.outcome import Fit, Outcome, Outcomes, Status
from switchback.model.plan import Plan
from switchback.model.verdicts import Choice


def plan_of(lock: Lock, outcomes: Outcomes) -> Plan:
    """Of the outcomes, it reads those of `lock.tuning_fits` alone."""
    if not lock.tune:
        return Plan(lock)
    table.require(lock, lock.tuning_fits, outcomes)
    best = max if lock.columns.goal == Goal.MAX else min
    choices = []
    for stratum in lock.strata:
        for group in sorted(lock.tune.groups, key=lambda name: int(name[1:])):
            means = {
                cell: _mean(lock, [outcomes[Fit(seed, stratum, cell)] for seed in lock.tune.seeds])
                for cell in lock.tune.groups[group]
                if stratum in lock.cells[cell].strata
            }
            if means:
                sound = {cell: mean for cell, mean in means.items() if mean is not None}
                winner = best(sound, key=sound.__getitem__, default=next(iter(means)))
                shown = dict.fromkeys(means) | {cell: arithmetic.nearest_double(mean) for cell, mean in sound.items()}
                choices.append(Choice(stratum=stratum, group=group, cell=winner, means=shown))
    return Plan(lock, choices)


def _mean(lock: Lock, outcomes: list[Outcome]) -> Real | None:
    """None if any of them is void."""
    scores = [table.measurement(lock, o.values.get(lock.columns.metric)) for o in outcomes if o.status == Status.OK]
    finite = [score.low for score in scores if isinstance(score, Number) and arithmetic.is_finite(score.low)]
    return arithmetic.mean(finite) if len(finite) == len(outcomes) else None

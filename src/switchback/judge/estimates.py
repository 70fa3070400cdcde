"""The mean of one number a seed, with its two-sided t interval."""

import math
from collections.abc import Sequence
from functools import cache

from switchback.expressions import arithmetic, values
from switchback.expressions.arithmetic import Real, minus, nearest_double, over, plus, real, times
from switchback.expressions.values import Number, Truth
from switchback.model.lock import Estimate, Lock
from switchback.model.verdicts import Interval

QUANTILE_DIGITS = 9


def confidence_of(lock: Lock, name: str) -> float:
    """The level of a claim's interval: the claims of a family share its error rate, by Bonferroni's rule."""
    estimates = {key: claim.estimate for key, claim in lock.claims.items() if claim.estimate}
    family = estimates[name].family
    size = 1 if family is None else sum(other.family == family for other in estimates.values())
    return nearest_double(minus(real(1), over(minus(real(1), real(estimates[name].confidence)), real(size))))


@cache
def t_quantile(confidence: float, seeds: int) -> float:
    """Refined and then rounded, so that it is the same number under every version of SciPy."""
    from scipy import special

    df, tail = seeds - 1, float(minus(real(1), real(confidence))) / 2
    t = -float(special.stdtrit(df, tail))  # which older versions give to about ten digits
    log_density = -(df + 1) / 2 * math.log1p(t * t / df) - math.log(df) / 2 - special.betaln(df / 2, 0.5)
    t += (special.stdtr(df, -t) - tail) / math.exp(log_density)
    return float(f"{t:.{QUANTILE_DIGITS}g}")


def span(numbers: list[Real], confidence: float) -> Number:
    """The interval for two or more finite numbers, as a number that is known only that well."""
    mean, error = arithmetic.mean(numbers), arithmetic.sqrt(over(arithmetic.variance(numbers), real(len(numbers))))
    half_width = times(real(t_quantile(confidence, len(numbers))), error)
    return Number(minus(mean, half_width), plus(mean, half_width), measured=True)


def summary(numbers: list[Real], confidence: float) -> Interval | None:
    """None for fewer than two numbers, or if the interval is not finite."""
    if len(numbers) < 2 or not all(math.isfinite(nearest_double(number)) for number in numbers):
        return None
    value, low, high = map(nearest_double, (arithmetic.mean(numbers), *span(numbers, confidence)[:2]))
    if not (math.isfinite(low) and math.isfinite(high)):
        return None
    return Interval(value=value, low=low, high=high, n=len(numbers), confidence=confidence)


def interval(numbers: Sequence[float], confidence: float = 0.95) -> Interval | None:
    """`summary` of plain numbers."""
    return summary(list(map(real, numbers)), confidence)


def lies_in_region(number: values.Value, estimate: Estimate) -> Truth:
    bounds = ((">", estimate.above), ("<", estimate.below))
    return values.conjunction(
        [values.compare(number, side, values.from_plain(bound)) for side, bound in bounds if bound is not None]
    )

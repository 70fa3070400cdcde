"""Before the freeze: how likely an estimate is to hit, how many seeds it needs, and what its seeds can detect."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from typing import Any

from switchback.expressions import arithmetic, checking
from switchback.expressions.syntax import ExpressionError
from switchback.expressions.values import Number
from switchback.judge import estimates, verdicts
from switchback.judge.table import Table
from switchback.model.errors import InputError, suggest
from switchback.model.lock import Lock
from switchback.model.outcome import Fit
from switchback.model.plan import Plan
from switchback.model.values import loosened, settings_key
from switchback.model.wording import percent, plural, some_of

DEFAULT_POWER = 0.8
MOST_SEEDS = 100_000
CAUTION = 0.8  # the confidence of the upper limit that is put on a measured spread
_STEPS = 2**32  # into which a range of true means is cut for bisection


@dataclass(frozen=True)
class Outlook:
    """What an estimate can do if its seeds' numbers have a given standard deviation."""

    sd: float
    detectable: tuple[float, float] | None  # the true means at which the registered seeds have the wanted power
    chance: float | None  # of a hit at the effect, with the registered seeds
    needed: int | None  # None without an effect, or if no number of seeds up to MOST_SEEDS is enough


@dataclass(frozen=True)
class Power(Outlook):
    effect: float | None  # the true mean that is supposed
    cautious: Outlook | None  # at the upper limit of a spread that was measured
    sentence: str


@dataclass(frozen=True)
class _Design:
    above: float
    below: float
    confidence: float
    sd: float

    def chance(self, mean: float, seeds: int) -> float:
        """Of a hit: the normal chance that the sample mean clears both bounds, averaged over the sample's spread.

        With one bound this is the noncentral t distribution, and with two it is the exact power of TOST.
        """
        from scipy import special

        df, error, t = seeds - 1, self.sd / math.sqrt(seeds), estimates.t_quantile(self.confidence, seeds)
        low, high = (self.above - mean) / error, (self.below - mean) / error
        widest = min((high - low) / (2 * t), 1e100)  # the sample spread, in sd, past which no interval fits the band
        share = special.chdtr(df, df * widest**2)
        points, weights = _quadrature()
        half_widths = t * (special.chdtri(df, 1 - share * points) / df) ** 0.5
        return float(share * weights @ (special.ndtr(high - half_widths) - special.ndtr(low + half_widths)))

    def seeds_for(self, mean: float, power: float) -> int | None:
        found = 2 + bisect_left(range(2, MOST_SEEDS + 1), power, key=lambda seeds: self.chance(mean, seeds))
        return found if found <= MOST_SEEDS else None

    def detectable(self, seeds: int, power: float) -> tuple[float, float] | None:
        edge, inward = (self.above, 1) if math.isfinite(self.above) else (self.below, -1)
        ample = 10 * (estimates.t_quantile(self.confidence, seeds) + 10) * self.sd / math.sqrt(seeds)
        step = min((self.below - self.above) / 2, ample) / _STEPS
        steps = bisect_left(range(_STEPS + 1), power, key=lambda n: self.chance(edge + inward * n * step, seeds))
        return (self.above + steps * step, self.below - steps * step) if steps <= _STEPS else None

    def outlook(self, seeds: int, effect: float | None, power: float) -> Outlook:
        chance, needed = (None, None) if effect is None else (self.chance(effect, seeds), self.seeds_for(effect, power))
        return Outlook(self.sd, self.detectable(seeds, power), chance, needed)


@cache
def _quadrature() -> tuple[Any, Any]:
    """Gauss–Legendre points and weights on (0, 1)."""
    from numpy.polynomial.legendre import leggauss

    points, weights = leggauss(128)
    return (points + 1) / 2, weights / 2


def upper_limit(sd: float, seeds: int) -> float:
    """What the true spread stays below in a share CAUTION of measurements on so many seeds."""
    from scipy import special

    return sd * math.sqrt((seeds - 1) / special.chdtri(seeds - 1, CAUTION))


def assess(
    lock: Lock,
    claim: str,
    sd: float,
    effect: float | None = None,
    power: float = DEFAULT_POWER,
    measured_on: int | None = None,
) -> Power:
    """`effect` is the true mean to plan for; for a band it defaults to 0, or to its middle if it does not hold 0."""
    if claim not in lock.claims or not (estimate := lock.claims[claim].estimate):
        names = [name for name, other in lock.claims.items() if other.estimate]
        raise InputError(f"{lock.study} has no estimate '{claim}'{suggest(claim, names)}")
    if not 1e-150 < sd < 1e150:
        raise InputError(f"{claim}: the spread from seed to seed must be a number above zero, not {sd:g}")
    if not 0.5 <= power <= 0.9999:
        raise InputError(f"the power is a share from 0.5 to 0.9999, such as 0.8, not {power:g}")
    if effect is not None and not math.isfinite(effect):
        raise InputError(f"the effect must be a finite number, not {effect:g}")
    above = -math.inf if estimate.above is None else estimate.above
    below = math.inf if estimate.below is None else estimate.below
    if effect is None and math.isfinite(below - above):
        effect = 0.0 if above < 0 < below else (above + below) / 2
    seeds = len(verdicts.by_seed(Plan(lock).selected(claim))) or len(lock.seeds)
    if seeds < 2:
        raise InputError(f"{claim}: an estimate needs two seeds or more")

    def outlook(spread: float) -> Outlook:
        return _Design(above, below, estimates.confidence_of(lock, claim), spread).outlook(seeds, effect, power)

    plain, cautious = outlook(sd), outlook(upper_limit(sd, measured_on)) if measured_on else None
    sentences = [f"If the spread from seed to seed is {_short(sd)}, {_detects(plain, seeds, power)}."]
    is_reachable = effect is not None and above < effect < below
    if effect is not None and not is_reachable:
        sentences += [f"A true mean of {_short(effect)} is not inside the claimed region, so no number of seeds helps."]
    elif effect is not None:
        share = f"{min(math.floor(100 * (plain.chance or 0)), 99)}%"
        sentences += [f"At a true mean of {_short(effect)} the chance is {share}, and {_needs(plain, power)}."]
    if cautious:
        then = _needs(cautious, power) if is_reachable else _detects(cautious, seeds, power)
        sentences += [
            f"That spread was measured on {measured_on} seeds, so it is safer to plan for {_short(cautious.sd)}, its "
            f"{percent(CAUTION)} upper limit: then {then}."
        ]
    return Power(**vars(plain), effect=effect, cautious=cautious, sentence=" ".join(sentences))


def _short(number: float) -> str:
    return f"{number:.{max(3, len(str(int(abs(number)))))}g}".replace("-", "−")


def _detects(outlook: Outlook, seeds: int, power: float) -> str:
    if not outlook.detectable:
        return f"{seeds} seeds are too few to hit {percent(power)} of the time, whatever the true mean"
    low, high = outlook.detectable
    if math.isfinite(high - low):
        means = f"between {_short(low)} and {_short(high)}"
    else:
        means = f"{_short(low)} or more" if math.isfinite(low) else f"{_short(high)} or less"
    return f"{seeds} seeds hit at least {percent(power)} of the time when the true mean is {means}"


def _needs(outlook: Outlook, power: float) -> str:
    return (
        f"{percent(power)} needs {plural(outlook.needed, 'seed') if outlook.needed else f'over {MOST_SEEDS:,} seeds'}"
    )


def spread(table: Table, draft: Lock, name: str) -> tuple[float, int]:
    """The standard deviation of a draft's estimate in a record of the same cells, and the number of seeds."""
    lock, claim = table.lock, draft.claims[name]
    cannot = f"{name}: its spread cannot be taken from {'the pilot of ' * lock.is_pilot}{lock.study}"
    try:
        used = checking.check(claim.rule, table.vocabulary, "number", per_cell=False)
    except ExpressionError as error:
        raise InputError(f"{cannot}: {error.args[0]}") from None
    tuned, is_paired = draft.tune.over if draft.tune else [], bool(used & {"@anchor", *lock.columns.differences})

    def design(plan: Plan, fit: Fit) -> Hashable:
        """Its stratum and untuned settings, and its anchor's if the claim reads that."""
        cells = [plan.lock.cells[each.cell] for each in (fit, is_paired and plan.anchors.get(fit)) if each]
        untuned = ({key: value for key, value in cell.settings.items() if key not in tuned} for cell in cells)
        return fit.stratum, *map(settings_key, map(loosened, untuned))

    planned, recorded = Plan(draft), defaultdict(list)
    for fit in table.plan.judged:
        recorded[design(table.plan, fit)].append(fit)
    wanted = {design(planned, fit): fit for fit in planned.selected(name)}
    for key, fit in wanted.items():
        if len({each.cell for each in recorded[key]}) != 1:
            cell = draft.label(fit.cell) + " with the same anchor" * is_paired
            raise InputError(f"{cannot}: it has no single cell like {cell}")
    fits = [fit for key in wanted for fit in recorded[key]]
    found = verdicts.on_each_seed(table, claim.rule, fits, [])
    known = {seed: x.low for seed, x in found.items() if isinstance(x, Number) and x.known}
    if lacking := [str(seed) for seed in found if seed not in known or not arithmetic.is_finite(known[seed])]:
        raise InputError(f"{cannot}: it has no finite number on {plural(len(lacking), 'seed')} ({some_of(lacking)})")
    if len(known) < 2:
        raise InputError(f"{cannot}: it selects fits on {plural(len(known), 'seed')} there, and a spread needs two")
    if not (variance := arithmetic.variance(list(known.values()))):
        raise InputError(f"{cannot}: all {len(known)} seeds gave the same number; does the experiment use its seed?")
    return arithmetic.nearest_double(arithmetic.sqrt(variance)), len(known)

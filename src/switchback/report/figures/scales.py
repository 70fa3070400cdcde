"""An axis fitted to its data: its range, its spacing, and ticks whose labels do not collide."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from switchback.report.figures.chart import Axis, number

Array = NDArray[np.float64]
MOST_DECADES = 7  # on either side of 0, beyond which values are drawn on the edge
LARGEST = 1e150  # so that no range overflows


@dataclass
class Scale:
    low: float
    high: float
    is_log: bool = False
    linear_within: float = 0.0  # if given, it is logarithmic beyond plus and minus this
    linear_share: float = 1.0  # the length from 0 to there, in decades
    marks: Sequence[float] = ()  # values that get a tick before any other
    is_whole: bool = False
    has_only_marks: bool = False  # no value lies between them, so no tick does

    def forward(self, values: ArrayLike) -> Array:
        values = np.asarray(values, float)
        if not self.linear_within:
            return np.log10(np.maximum(values, 1e-320)) if self.is_log else values
        sizes = np.abs(values) / self.linear_within
        return np.sign(values) * (self.linear_share * np.minimum(sizes, 1) + np.log10(np.maximum(sizes, 1)))

    def inverse(self, positions: ArrayLike) -> Array:
        positions = np.asarray(positions, float)
        if not self.linear_within:
            return 10**positions if self.is_log else positions
        sizes, share = np.abs(positions), self.linear_share
        return np.sign(positions) * self.linear_within * np.minimum(sizes / share, 1) * 10 ** (sizes - share).clip(0)

    def share(self, values: ArrayLike) -> Array:
        """How far along the axis each lies, from 0 to 1."""
        low, high = self.forward([self.low, self.high])
        return (self.forward(values) - low) / (high - low)

    def at(self, share: float) -> float:
        low, high = self.forward([self.low, self.high])
        return float(self.inverse(np.clip(low + share * (high - low), *self.forward([-1e290, 1e290]))))

    def ticks(self, length: float, extent: Callable[[str], float]) -> dict[float, str]:
        """`extent` gives the room that a label takes along the axis."""
        for count in range(min(max(int(length / 19), 3), 8), 0, -1):
            usual = [tick for tick in self._round_values(count) if self.low <= tick <= self.high]
            is_vast = bool(self.is_log or self.linear_within) and any("e" in number(tick) for tick in usual)
            labels = {tick: number(tick, 12, as_power=is_vast and tick != 1) for tick in usual}
            if len(self._apart(labels, length, extent)) == len(labels):
                break
        marks = {mark: labels.get(mark, number(mark, 13)) for mark in self.marks if self.low <= mark <= self.high}
        return self._apart(marks if self.has_only_marks else marks | labels, length, extent)

    def _apart(self, labels: dict[float, str], length: float, extent: Callable[[str], float]) -> dict[float, str]:
        """Each that has room beside those before it."""
        spots, kept = dict(zip(labels, self.share(list(labels)) * length, strict=True)), dict[float, str]()
        for tick, text in labels.items():
            if all(abs(spots[tick] - spots[other]) >= (extent(text) + extent(kept[other])) / 2 for other in kept):
                kept[tick] = text
        return kept

    def _round_values(self, count: int) -> Iterator[float]:
        if not (self.linear_within or (self.is_log and self.high > 5 * self.low)):
            locator = MaxNLocator(count, steps=[1, 2, 5, 10], integer=self.is_whole)
            step = np.diff(ticks := locator.tick_values(self.low, self.high))[0]
            yield from (float(f"{tick:.12g}") if abs(tick) > step / 1e6 else 0.0 for tick in ticks)
            return
        per_tick = float(np.ptp(self.forward([self.low, self.high]))) / count
        leading, stride = (1, 2, 5) if per_tick < 0.34 else (1, 3) if per_tick < 0.55 else (1,), math.ceil(per_tick)
        first = math.floor(math.log10(self.linear_within or self.low))
        first -= first % stride if self.is_log else 0
        for exponent in range(first, math.ceil(math.log10(max(self.high, -self.low))) + 1, stride):
            for size in (float(f"{digit}e{exponent}") for digit in leading):
                yield from (size, -size) if size >= self.linear_within else ()


def fitted(axis: Axis, data: Array, ends: Array, marks: Sequence[float], room_for: int) -> Scale:
    """The `ends` of intervals widen it, but do not choose its spacing. `marks` are where claims are decided, and a
    linear axis can label about `room_for` multiples of the smallest."""
    marks = [*marks, *axis.marks, *([0.0] if axis.has_origin else [])]
    values = data[np.abs(data) < LARGEST]
    if axis.levels:
        return Scale(-0.5, len(axis.levels) - 0.5)
    if axis.limits:
        low, high = sorted(axis.limits)
        return Scale(low, high, axis.spacing == "log" and low > 0, marks=marks)
    if axis.is_trimmed and values.size:
        values = _without_strays(values, axis.better)
    values = np.concatenate([values, axis.holds, marks])
    values = values[np.abs(values) < LARGEST] if np.any(np.abs(values) < LARGEST) else np.zeros(1)
    positive = values[values > 0]
    scale = Scale(values.min(), values.max(), marks=marks, is_whole=bool(np.all(values % 1 == 0) and np.ptp(values)))
    scale.has_only_marks = bool(axis.marks) and bool(np.isin(values, marks).all())
    is_signed = axis.has_origin or scale.low < 0
    is_wide = not is_signed and positive.size > values.size / 2 and scale.high > 50 * np.quantile(positive, 0.1)
    ends = np.append(ends[np.abs(ends) < LARGEST], values)
    scale.low, scale.high = ends.min(), ends.max()
    if positive.size and (axis.spacing == "log" or (axis.spacing == "any" and is_wide)):
        scale.is_log, scale.low = True, ends[ends > 0].min()
    elif axis.spacing == "any" and (sizes := np.abs(values[values != 0])).size:
        small = float(np.quantile(sizes, 0.5 if sizes.max() < 1e3 * np.median(sizes) else 0.25))
        nearest = min((abs(mark) for mark in marks if abs(mark) > np.median(sizes) / 1e4), default=math.inf)
        if is_signed and nearest < math.inf:
            unit, is_cramped = nearest, sizes.max() > room_for * nearest
        else:
            unit = min(nearest, float(f"1e{math.floor(math.log10(small))}"))
            is_cramped = sizes.max() > (20 if is_signed else 50) * np.median(sizes)
        if is_cramped:
            _compress(scale, unit)
    low, high = scale.forward([scale.low, scale.high])
    is_flat = math.isclose(scale.low, scale.high)
    pad = (0.5 if scale.is_log else 0.05 * abs(high) or 1.0) if is_flat else 0.07 * (high - low)
    scale.low, scale.high = (float(f"{end:.12g}") for end in scale.inverse([low - pad, high + pad]))
    return scale


def _compress(scale: Scale, unit: float) -> None:
    reach = max([unit * 10**MOST_DECADES, *map(abs, scale.marks)])
    scale.low, scale.high, scale.linear_within = max(scale.low, -reach), min(scale.high, reach), unit
    scale.linear_share = 0.5 + float(np.ptp(scale.forward([scale.low, scale.high]))) / 7
    scale.marks = [*scale.marks, 0.0]


def _without_strays(values: Array, better: int) -> Array:
    """Without those far worse than the better part, in ratios where no value is negative."""
    badness = np.log(np.maximum(values, 1e-300)) if values.min() >= 0 else values
    badness = -badness if better > 0 else badness
    good, middling = np.quantile(badness, [0.05, 0.6])
    return values[badness <= middling + 6 * (middling - good)] if middling > good else values

"""What lies within a panel's axes, drawn in the data's own units."""

import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from switchback.report.figures.chart import FAINT, INK, SHADE, Look, Panel, Series
from switchback.report.figures.scales import Array, Scale

VOID, BEYOND = "void", "beyond the axis"
_MOST_UNTHINNED = 400


class Marks(NamedTuple):
    panel: Panel
    places: Scale
    values: Scale

    def as_xy(self, places: Any, values: Any) -> tuple[Any, Any]:
        return (values, places) if self.panel.rows else (places, values)

    def sides(self, series: Series) -> Array:
        """For each point: 0 or 1 if its value is below or above its axis, 2 or 3 if its place is, and else NaN.

        A line that enters the panel shows by itself where it leaves, so a line is beyond only as a whole.
        """
        places, values = np.asarray(series.places, float), np.asarray(series.values, float)
        outside = [values < self.values.low, values > self.values.high]
        if series.look.dashes:
            outside = [each & each[~np.isnan(values)].all() for each in outside]
        elif not self.panel.rows:
            outside += [places < self.places.low, places > self.places.high]
        return np.select(outside, range(len(outside)), np.nan)

    def beyond(self) -> list[float]:
        """The coordinates that are off their axis."""
        return [
            float((series.values if side < 2 else series.places)[index])
            for series in self.panel.series
            for sides in [self.sides(series)]
            for index, side in zip(np.flatnonzero(sides >= 0).tolist(), sides[sides >= 0], strict=True)
        ]

    def keys(self) -> dict[str, Look]:
        """For a legend: only what the panel shows, and a line that misses it says so."""
        keys: dict[str, Look] = {}
        marks: dict[str, Look] = {}
        for series in self.panel.series:
            sides, label = np.unique(self.sides(series)), series.label
            if sides.size and sides[0] >= 0 and series.look.dashes:
                label += f" ({'above' if sides[0] else 'below'} the panel)"
            elif sides.size and sides[0] >= 0:
                marks[BEYOND] = Look(INK, ">" if self.panel.rows else "^")
            keys |= {label: series.look} if series.label and (len(series.values) or len(series.void)) else {}
            marks |= {VOID: Look(INK, "x")} if len(series.void) else {}
        return keys | {region.label: Look(SHADE, "s", weight=2) for region in self.panel.regions} | marks

    def draw(self, axes: Axes, size: tuple[float, float]) -> None:
        """`size` is the width and height of the axes, in points."""
        axes.set_axis_off()
        for name, scale in zip("xy", self.as_xy(self.places, self.values), strict=True):
            if scale.is_log or scale.linear_within:
                getattr(axes, f"set_{name}scale")("function", functions=(scale.forward, scale.inverse))
            getattr(axes, f"set_{name}lim")(scale.low, scale.high)
        for label, low, high, row in self.panel.regions:
            span = (self.places.low, self.places.high) if row is None else (row - 0.42, row + 0.42)
            self._fill(axes, Series(label, Look(FAINT, opacity=0.4), span, (), [(low, high)] * 2))
        for value, claims, places in self.panel.thresholds:
            look = Look(INK, "|" if self.panel.rows else "_", weight=2.2)
            if self.values.low <= value <= self.values.high:
                self._plot(axes, size, Series(" ".join(claims), look, places, [value] * len(places)))
        lane = 0
        for series in self.panel.series:
            for part in self._parts(series):
                self._plot(axes, size, part)
            if len(series.intervals) and series.look.dashes:
                self._fill(
                    axes, Series(series.label, series.look._replace(opacity=0.2), series.places, (), series.intervals)
                )
            if len(series.void):  # on the worse edge, since there is no value to show
                inset = (3 + 5 * (lane % 3)) / self.as_xy(*size)[1]
                edge = self.values.at(inset if self.panel.value_axis.better > 0 else 1 - inset)
                self._plot(
                    axes, size, Series(VOID, Look(series.look.colour, "x"), series.void, [edge] * len(series.void))
                )
                lane += not self.panel.rows

    def _parts(self, series: Series) -> list[Series]:
        """Its bars, its points or line, and a triangle on the edge for what lies beyond."""
        places, values, look = np.asarray(series.places, float), np.asarray(series.values, float), series.look
        parts, sides = [], self.sides(series)
        if len(series.intervals) and not look.dashes:
            ends = np.column_stack([np.clip(series.intervals, self.values.low, self.values.high), places * np.nan])
            parts.append(Series("interval", Look(look.colour, dashes="-"), np.repeat(places, 3), ends.ravel()))
        kept = np.isnan(sides) | bool(look.dashes)
        far = self.values.at(-100), self.values.at(100)  # a line must be given finite points to head for
        parts.append(Series(series.label, look, places[kept], values[kept].clip(*far)))
        near = values.clip(self.values.at(0.015), self.values.at(0.985))
        for side, marker in enumerate("<>" if self.panel.rows else "v^<>"):
            which = np.flatnonzero(sides == side)
            which = which[:: math.ceil(which.size / 4) or 1] if look.dashes else which
            parts.append(Series(BEYOND, Look(look.colour, marker, opacity=look.opacity), places[which], near[which]))
        return parts

    def _plot(self, axes: Axes, size: tuple[float, float], series: Series) -> None:
        places, values, look = np.asarray(series.places, float), np.asarray(series.values, float), series.look
        if not (look.dashes or self.panel.rows):
            places = places.clip(self.places.at(0.015), self.places.at(0.985))
        points = np.column_stack(self.as_xy(places, values))
        if len(points) > _MOST_UNTHINNED and not look.dashes:  # of points that hide each other, one is enough
            spots = np.column_stack(self.as_xy(self.places.share(places), self.values.share(values))) * size
            points = points[np.sort(np.unique((spots / 2.5).round(), return_index=True, axis=0)[1])]
        if len(points):
            line = Line2D(points[:, 0], points[:, 1], label=series.label, **style(look))
            axes.add_artist(line).set_clip_on(bool(look.dashes))

    def _fill(self, axes: Axes, series: Series) -> None:
        low, high = np.clip(series.intervals, self.values.low, self.values.high).T
        fill, look = axes.fill_betweenx if self.panel.rows else axes.fill_between, series.look
        fill(series.places, low, high, facecolor=look.colour, alpha=look.opacity, linewidth=0, label=series.label)


def style(look: Look) -> dict[str, Any]:
    is_stroked = look.is_hollow or look.marker in ("x", "|", "_")
    return {
        "color": look.colour,
        "alpha": look.opacity,
        "linestyle": look.dashes,
        "linewidth": 1.2 * look.weight,
        "marker": look.marker,
        "markersize": (3.2 if look.dashes else 5) * look.weight * {"D": 0.85, "*": 1.4}.get(look.marker, 1),
        "markeredgewidth": 1.1 * is_stroked,
        "markerfacecolor": "none" if look.is_hollow else look.colour,
    }

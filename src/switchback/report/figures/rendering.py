"""A chart laid out at one width, and saved as SVG or PDF.

Every text is measured and placed here, in points from the top left. matplotlib's own ticks, legends and layout would
take most of a small study's time, and would not keep labels apart.
"""

import io
import math
import warnings
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import Affine2D

from switchback.report.figures import scales, typeface
from switchback.report.figures.chart import (
    FAINT,
    GREY,
    IN_THE_DARK,
    INK,
    PAPER,
    SHADE,
    Axis,
    Chart,
    Look,
    Panel,
    grouped,
    number,
)
from switchback.report.figures.marks import Marks, style
from switchback.report.figures.scales import Scale

NARROW, WIDE = 288, 504  # points: a phone or one column of a paper, and a page
LINE, EDGE, KEY = 11.5, 4, 20  # a line of text, the figure's margin, and a legend's sample
_LABEL_SHARE = 0.42  # of a narrow figure, for the names of its rows
_SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,  # a $ in a user's text stays a $
    "text.hinting": "no_hinting",
    "font.sans-serif": ["Verdana"],  # as wide as DejaVu Sans, for viewers that lack that
    "path.snap": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "switchback",
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "ps.fonttype": 42,  # the PDF writer reads this one too, and would embed the font again for characters past 255
}
_METADATA = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None, "Creator": None, "Producer": None}}
_DARK_RULES = "".join(
    f'[style*="{part}: {light}"]{{{part}:{dark}!important}}'
    for light, dark in IN_THE_DARK.items()
    for part in ("fill", "stroke")
)


def own_settings() -> AbstractContextManager[None]:
    """Ours in place of the user's, which come back afterwards."""
    defaults: dict[Any, Any] = {key: value for key, value in dict.items(matplotlib.rcParamsDefault) if key != "backend"}
    return matplotlib.rc_context(defaults | _SETTINGS)


def saved(figure: Figure, suffix: str) -> bytes:
    content = io.BytesIO()
    with warnings.catch_warnings():
        if suffix == "svg":  # its text stays text, which the viewer draws with whatever font has it
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(content, format=suffix, metadata=_METADATA[suffix])
    dark = f"@media (prefers-color-scheme: dark){{{_DARK_RULES}}}</style>".encode()
    return content.getvalue().replace(b"</style>", dark, 1) if suffix == "svg" else content.getvalue()


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height


def needs_a_page(chart: Chart) -> bool:
    """Whether it is better drawn wide, where there is room."""
    lines = (line for panel in chart.panels for row in panel.rows for line in row.split("\n"))
    return _columns(chart) > 1 or any(typeface.width(line) > _LABEL_SHARE * NARROW for line in lines)


def _columns(chart: Chart) -> int:
    panels = chart.panels
    pairs = zip(panels[::2], panels[1::2], strict=False)
    return min(len(panels), 2) if all(left.rows == right.rows for left, right in pairs) else 1


class Layout:
    """Builds `figure`. With `spell`, characters that the font lacks are written as code points."""

    def __init__(self, chart: Chart, width: float, *, spell: bool = False) -> None:
        self.chart, self.width, self.spell = chart, width, spell
        self.figure = Figure(dpi=72, facecolor=PAPER)
        self._flip = Affine2D().scale(1 / 72, -1 / 72)
        self._page = self._flip + self.figure.dpi_scale_trans
        self._boxes: dict[Axes, Box] = {}
        self._rules: dict[tuple[str, float], list[tuple[float, float]]] = {}
        self._scales = self._fit_scales()
        self.height = math.ceil((self._draw_panels() + EDGE) / 3) * 3  # a whole number of CSS pixels
        self._finish()

    @property
    def text(self) -> str:
        return "".join(text.get_text() for text in self.figure.texts)

    @property
    def remarks(self) -> list[str]:
        """Sentences that explain its marks."""
        panels, remarks = self.chart.panels, []
        if any(panel.thresholds and all(region.row is None for region in panel.regions) for panel in panels):
            remarks.append("A line with a claim's name is its threshold, and is bold at the fits that the claim reads.")
        if any(len(series.void) for panel in panels for series in panel.series):
            remarks.append("A cross marks a void value, where a fit diverged or failed.")
        if beyond := [value for panel in panels for value in self._marks(panel).beyond()]:
            ends = " to ".join(dict.fromkeys(number(end(beyond), 3) for end in (min, max)))
            remarks.append(f"Triangles on the edge stand for values beyond the axis: {ends}.")
        return remarks

    def _marks(self, panel: Panel) -> Marks:
        places = Scale(len(panel.rows) - 0.5, -0.5) if panel.rows else self._scales[panel.place_axis]
        return Marks(panel, places, self._scales[panel.value_axis])

    def _fit_scales(self) -> dict[Axis, Scale]:
        fitted = {}
        for axis, panels in grouped(self.chart.panels, lambda panel: panel.place_axis).items():
            places = [part for panel in panels for series in panel.series for part in (series.places, series.void)]
            fitted[axis] = scales.fitted(axis, np.concatenate([[], *places]), np.empty(0), [], 0)
        for axis, panels in grouped(self.chart.panels, lambda panel: panel.value_axis).items():
            series = [each for panel in panels for each in panel.series]
            values = np.concatenate([[], *(each.values for each in series)])
            ends = np.concatenate([[], *(np.ravel(each.intervals) for each in series if not each.look.dashes)])
            marks = [each.value for panel in panels for each in panel.thresholds]
            marks += [end for panel in panels for each in panel.regions if each.row is None for end in each[1:3]]
            fitted[axis] = scales.fitted(axis, values, ends, list(dict.fromkeys(marks)), 8 if panels[0].rows else 14)
        if self.chart.is_square:
            fitted |= {panel.place_axis: fitted[panel.value_axis] for panel in self.chart.panels}
        return fitted

    def _finish(self) -> None:
        for (colour, weight), points in self._rules.items():
            xs, ys = zip(*points, strict=True)
            self.figure.add_artist(
                Line2D(xs, ys, lw=weight, color=colour, transform=self._page, zorder=-1 - (colour == SHADE))
            )
        font = typeface.font_for(self.text)
        for text in self.figure.texts:
            text.set_fontproperties(font)
        self._flip.translate(0, self.height / 72)
        self.figure.set_size_inches(self.width / 72, self.height / 72)
        for axes, box in self._boxes.items():
            shares = np.array([box.left, self.height - box.bottom, box.width, box.height]) / (
                (self.width, self.height) * 2
            )
            axes.set_position(tuple(shares.round(6)))

    # Text and rules

    def _lines(self, text: str, room: float, most: int = 3) -> list[str]:
        parts = (typeface.cleaned(part, spell=self.spell) for part in text.split("\n")[:4])
        return [line for part in parts for line in typeface.wrapped(part, room, most)]

    def _write(self, lines: Sequence[str], x: float, y: float, align: str, colour: str = INK, turn: int = 0) -> None:
        """From y downwards; or if turned, from x rightwards."""
        for index, line in enumerate(lines):
            shift = (index + 0.78) * LINE
            spot = (round(x + shift, 2), round(y, 2)) if turn else (round(x, 2), round(y + shift, 2))
            look: dict[str, Any] = {"ha": align, "rotation": turn, "rotation_mode": "anchor", "color": colour}
            self.figure.texts.append(Text(*spot, line, transform=self._page, figure=self.figure, **look))

    def _rule(self, start: tuple[float, float], end: tuple[float, float], colour: str, weight: float = 0.7) -> None:
        self._rules.setdefault((colour, weight), []).extend([start, end, (math.nan, math.nan)])

    def _axis_title(self, axis: Axis, room: float) -> list[str]:
        scale, words = self._scales[axis], {-1: "lower is better", 1: "higher is better"}
        if axis.has_origin:
            words = {-1: "negative is better", 1: "positive is better"}
        notes = [words[axis.better]] if axis.better else []
        notes += [f"log beyond ±{number(scale.linear_within)}"] if scale.linear_within else []
        joint = "; " if typeface.width("; ".join(notes)) <= room else "\n"
        return self._lines(axis.label, room) + self._lines(joint.join(notes), room)

    def _ticks(self, axis: Axis, length: float, *, is_upright: bool) -> dict[float, list[str]]:
        if axis.levels:
            every = math.ceil(len(axis.levels) * 34 / length)
            room = every * length / len(axis.levels) - 4
            return {place: self._lines(axis.levels[place], room) for place in range(0, len(axis.levels), every)}
        ticks = self._scales[axis].ticks(length, lambda text: LINE if is_upright else typeface.width(text) + 5)
        return {tick: [text] for tick, text in ticks.items()}

    # Panels

    def _draw_panels(self) -> float:
        """Returns where they end."""
        panels, columns = self.chart.panels, _columns(self.chart) if self.width > NARROW else 1
        self._height = 160 if len(panels) <= 2 else 135  # of a panel without rows
        gutters = [0.0] * columns
        sides = [self._side(panel, panels[i - 1] if i % columns else None) for i, panel in enumerate(panels)]
        for index, (title, labels) in enumerate(sides):
            needed = LINE * len(title) + 3 * bool(title) + _widest(labels.values()) + 6
            gutters[index % columns] = max(gutters[index % columns], needed)
        names = (lines for p in panels if not p.rows for lines in self._threshold_names(p, self._height).values())
        right = _widest(names) + 14
        width = (self.width - EDGE - sum(gutters)) / columns - right
        keys = [self._marks(panel).keys() for panel in panels]
        entries = (entry for each in keys for entry in each.items())
        shared = dict(sorted(entries, key=lambda entry: entry[1].colour in (INK, GREY, SHADE)))
        is_shared = len(set(shared.values())) == len(shared) and all(each.items() <= shared.items() for each in keys)
        top = float(EDGE)
        for first in range(0, len(panels), columns):
            row = range(first, min(first + columns, len(panels)))
            starts = [EDGE + sum(gutters[:column]) + column * (width + right) for column in range(columns)]
            boxes = {i: Box(starts[i - first] + gutters[i - first], 0, width, 0) for i in row}
            titles = {i: self._lines(panels[i].title, width + gutters[i - first] * bool(panels[i].rows)) for i in row}
            below_titles = top + LINE * max(map(len, titles.values())) + 3
            start = below_titles + max(self._headroom(panels[i], width) for i in row)
            ends = []
            for i in row:
                left = starts[i - first] if _widest([titles[i]]) > width else boxes[i].left
                self._write(titles[i], (left + boxes[i].right) / 2, top, "center")
                end = self._draw_panel(panels[i], boxes[i]._replace(top=start), starts[i - first], *sides[i])
                room = width + gutters[i - first] + right - EDGE
                ends.append(end if is_shared else self._legend(keys[i], Box(starts[i - first], end, room, 0)))
            top = max(ends) + 10
        return self._legend(shared if is_shared else {}, Box(EDGE, top - 10, self.width - 2 * EDGE, 0))

    def _side(self, panel: Panel, neighbour: Panel | None) -> tuple[list[str], dict[float, list[str]]]:
        """The title and labels on a panel's left, without what its neighbour says already."""
        if self.chart.is_diagram:
            return [], {}
        if panel.rows:
            return [], {} if neighbour else dict(enumerate(self._row_labels(panel)))
        title = self._axis_title(panel.value_axis, self._height + 24)
        is_said = neighbour and title == self._axis_title(neighbour.value_axis, self._height + 24)
        return [] if is_said else title, self._ticks(panel.value_axis, self._height, is_upright=True)

    def _row_labels(self, panel: Panel) -> list[list[str]]:
        share = _LABEL_SHARE if self.width == NARROW else 0.36 if _columns(self.chart) > 1 else 0.55
        return [self._lines(row, share * self.width, 4) for row in panel.rows]

    def _threshold_names(self, panel: Panel, length: float) -> dict[tuple[float, ...], list[str]]:
        """With the value, where that has no room for a tick. Neighbours share a label only if they must."""
        scale = self._scales[panel.value_axis]
        if not (shown := sorted(each for each in panel.thresholds if scale.low <= each.value <= scale.high)):
            return {}
        ticks, names = self._ticks(panel.value_axis, length, is_upright=not panel.rows), {}
        size, share = math.ceil(len(shown) / max(length // LINE, 1)), length / len(shown)
        room, most = (min(share - 9, 70), 4) if panel.rows else (52, min(int(share / LINE), 4))
        for group in (shown[start : start + size] for start in range(0, len(shown), size)):
            values = tuple(each.value for each in group)
            value = number(values[0]) * (len(values) == 1 and values[0] not in ticks)
            claims = " ".join(dict.fromkeys(claim for each in group for claim in each.claims))
            if _is_crowded(panel, length):
                names[values] = self._lines(f"{claims} {value}", 75, 1)
            else:
                names[values] = self._lines(claims, room, most - bool(value)) + self._lines(value, room, 1)
        return names

    def _headroom(self, panel: Panel, width: float) -> float:
        names = self._threshold_names(panel, width) if panel.rows else {}
        if not names:
            return 0
        return 7 + (_widest(names.values()) if _is_crowded(panel, width) else LINE * max(map(len, names.values())))

    def _draw_panel(
        self, panel: Panel, box: Box, left: float, title: list[str], labels: dict[float, list[str]]
    ) -> float:
        """Returns where its axis's title ends."""
        _, places, values = marks = self._marks(panel)
        if panel.rows:
            is_spread = any(np.any(np.mod(series.places, 1)) for series in panel.series)  # a place for each seed
            pitch = max(LINE * max(map(len, self._row_labels(panel))) + 3, 24 if is_spread else 17)
            box = box._replace(height=pitch * len(panel.rows))
        elif self.chart.is_diagram:
            box = box._replace(height=box.width * (values.high - values.low) / (places.high - places.low))
        else:
            box = box._replace(height=self._height)
        x, y = marks.as_xy(places, values)
        axes = self.figure.add_axes((0, 0, 1, 1), label=panel.title)
        self._boxes[axes] = box
        marks.draw(axes, (box.width, box.height))
        for note in panel.notes:
            lines, spot = note.text.split("\n"), box.bottom - float(y.share(note.y)) * box.height
            across = box.left + float(x.share(note.x)) * box.width
            self._write(lines, across, spot - LINE * len(lines) / 2, note.align, note.colour)
        if self.chart.is_diagram:
            return box.bottom
        self._write(title, left, box.top + max(box.height / 2, _widest([title]) / 2 - 4), "center", turn=90)
        for value in range(len(panel.rows)) if panel.rows else labels:
            spot, lines = box.bottom - float(y.share(value)) * box.height, labels.get(value, [])
            self._write(lines, box.left - 5, spot - LINE * len(lines) / 2, "right")
            self._rule((box.left - 3 * (not panel.rows), spot), (box.right, spot), SHADE)
        self._name_thresholds(panel, box)
        if panel.value_axis.has_origin and 0 < (origin := float(values.share(0))) < 1:
            self._rule(*_across(box, origin, is_upright=bool(panel.rows)), GREY)
        return self._draw_foot(panel.value_axis if panel.rows else panel.place_axis, box, left)

    def _draw_foot(self, axis: Axis, box: Box, left: float) -> float:
        self._rule((box.left, box.bottom), (box.right, box.bottom), GREY)
        ticks = self._ticks(axis, box.width, is_upright=False)
        for tick, lines in ticks.items():
            spot = box.left + float(self._scales[axis].share(tick)) * box.width
            if left <= spot - _widest([lines]) / 2 and spot + _widest([lines]) / 2 <= box.right + 11:
                self._rule((spot, box.top), (spot, box.bottom), SHADE)
                self._rule((spot, box.bottom), (spot, box.bottom + 3), GREY)
                self._write(lines, spot, box.bottom + 4, "center")
        top = box.bottom + 6 + LINE * max(map(len, ticks.values()), default=0)
        title = self._axis_title(axis, box.right - left if self.width == NARROW else box.width + 8)
        centre = min(box.left + box.width / 2, box.right + 8 - _widest([title]) / 2)
        self._write(title, centre, top, "center")
        return top + LINE * len(title)

    def _name_thresholds(self, panel: Panel, box: Box) -> None:
        """Each name stands at the end of its line, or as near as the others allow."""
        length = box.width if panel.rows else box.height
        names = self._threshold_names(panel, length)
        shares = [self._scales[panel.value_axis].share(values) for values in names]
        is_level = panel.rows and not _is_crowded(panel, length)
        sizes = [_widest([lines]) + 9 if is_level else LINE * len(lines) for lines in names.values()]
        spots = _spread([length * float(each.mean()) for each in shares], sizes, length)
        for lines, group, spot in zip(names.values(), shares, spots, strict=True):
            x, y = (box.left + spot, box.top - 5) if panel.rows else (box.right + 5, box.bottom - spot)
            for start, end in (_across(box, share, is_upright=bool(panel.rows)) for share in group):
                self._rule(start, end, FAINT)
                self._rule(end, (x, y), FAINT)
            if is_level:
                self._write(lines, x, y - LINE * len(lines), "center")
            elif panel.rows:
                self._write(lines, x - LINE / 2, y - 2, "left", turn=90)
            else:
                self._write(lines, x + 1, y - LINE * len(lines) / 2, "left")

    def _legend(self, keys: dict[str, Look], box: Box) -> float:
        """Returns where it ends."""
        left, top, height = box.left, box.top + 4 * bool(keys), 0.0
        labels = [self._lines(label, box.width - KEY) for label in keys]
        widths = [KEY + _widest([lines]) + 9 for lines in labels]
        left += max(box.width + 9 - math.fsum(widths), 0) / 2
        for lines, look, width in zip(labels, keys.values(), widths, strict=True):
            if left + width - 9 > box.right + 0.01:
                left, top, height = box.left, top + height, 0
            sample = [left, left + 8, left + 16], [top + LINE / 2] * 3
            self.figure.add_artist(Line2D(*sample, transform=self._page, markevery=[1], **style(look)))
            self._write(lines, left + KEY, top, "left")
            left, height = left + width, max(height, LINE * len(lines))
        return top + height


def _is_crowded(panel: Panel, length: float) -> bool:
    """Whether each threshold's name gets only one line, which runs along the threshold."""
    return 34 * len(panel.thresholds) > length


def _across(box: Box, share: float, *, is_upright: bool) -> tuple[tuple[float, float], tuple[float, float]]:
    x, y = box.left + share * box.width, box.bottom - share * box.height
    return ((x, box.bottom), (x, box.top)) if is_upright else ((box.left, y), (box.right, y))


def _widest(texts: Iterable[Sequence[str]]) -> float:
    return max((typeface.width(line) for lines in texts for line in lines), default=0.0)


def _spread(centres: Sequence[float], sizes: Sequence[float], length: float) -> list[float]:
    """Rising centres of things of these sizes, moved so that none overlaps another or passes the ends."""
    spots, edge = [], 0.0
    for centre, size in zip(centres, sizes, strict=True):
        spots.append(max(centre, edge + size / 2))
        edge = spots[-1] + size / 2
    edge = length
    for index in reversed(range(len(spots))):
        spots[index] = min(spots[index], edge - sizes[index] / 2)
        edge = spots[index] - sizes[index] / 2
    return spots

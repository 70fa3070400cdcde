"""What a figure shows, apart from how it is laid out: the same chart is drawn for a page and for a phone."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from numpy.typing import NDArray

# Okabe and Ito's palette, which stays distinct under colour blindness. Markers repeat the distinction.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9")
BLUE, VERMILION, GREEN, *_ = COLOURS
INK, GREY, FAINT, SHADE, PAPER = "#1f2328", "#6a7078", "#c4c8cd", "#e9ebee", "#ffffff"
IN_THE_DARK = {
    INK: "#e4e6ea", GREY: "#9ba2ab", FAINT: "#4d535c", SHADE: "#2b2f36", PAPER: "#16181d",
    BLUE: "#3d93e6", VERMILION: "#f0732a", GREEN: "#17b88c", COLOURS[5]: "#a8dcf7",
}  # fmt: skip
MARKERS = "osDPp*"  # triangles and crosses have meanings of their own
MOST_PANELS = 12
MOST_STEPS = 500  # points of a curve

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
Numbers = Sequence[float] | NDArray[Any]


class Look(NamedTuple):
    colour: str
    marker: str = ""
    dashes: str = ""  # none for points that no line joins
    weight: float = 1.0  # of lines and markers
    opacity: float = 1.0
    is_hollow: bool = False


def nth_look(index: int, dashes: str = "") -> Look:
    return Look(COLOURS[index % len(COLOURS)], MARKERS[(index + index // len(COLOURS)) % len(MARKERS)], dashes)


@dataclass(eq=False)
class Axis:
    """Panels that hold the same one share its range."""

    label: str = ""
    better: Literal[-1, 0, 1] = 0  # the direction in which values improve, if they have one
    spacing: Literal["linear", "log", "any"] = "any"
    has_origin: bool = False  # its values are differences, so it shows 0
    is_trimmed: bool = False  # values far worse than the rest may leave it
    holds: Numbers = ()  # values that it covers in any case
    marks: Sequence[float] = ()  # and those that get a tick too
    limits: Sequence[float] | None = None
    levels: Sequence[str] = ()  # names for 0, 1, …, where it holds no quantity


@dataclass
class Series:
    label: str  # none keeps it out of the legend
    look: Look
    places: Numbers  # x; or row numbers, in a panel of rows
    values: Numbers  # NaN breaks a line
    intervals: Sequence[tuple[float, float]] | NDArray[Any] = ()  # a band around a line, or a bar through each point
    void: Numbers = ()  # places at which a fit has no value


class Threshold(NamedTuple):
    value: float
    claims: Sequence[str]
    places: Sequence[float]  # of the fits that those claims hold to it


class Region(NamedTuple):
    label: str
    low: float
    high: float
    row: int | None = None  # by default it crosses the panel


class Note(NamedTuple):
    text: str
    x: float
    y: float
    align: Literal["left", "center", "right"] = "center"
    colour: str = INK


@dataclass
class Panel:
    title: str
    place_axis: Axis
    value_axis: Axis
    series: list[Series]
    rows: Sequence[str] = ()  # if given, each names a place, and values run from left to right
    thresholds: Sequence[Threshold] = ()
    regions: Sequence[Region] = ()
    notes: Sequence[Note] = ()


@dataclass
class Chart:
    caption: str
    panels: list[Panel]
    is_diagram: bool = False  # no axes, and one unit of length in both directions
    is_square: bool = False  # places are on the same scale as values
    remarks: list[str] = field(default_factory=list)  # sentences on what is left out

    def __post_init__(self) -> None:
        if len(self.panels) > MOST_PANELS:
            self.remarks.append(f"Only the first {MOST_PANELS} of {len(self.panels):,} panels are drawn.")
            del self.panels[MOST_PANELS:]


def number(value: float, digits: int = 6, *, as_power: bool = False) -> str:
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if value and (as_power or not 1e-4 <= abs(value) < 1e6):
        mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
        return f"{float(mantissa):.{digits}g}e{int(exponent)}".replace("-", "−")
    return f"{float(f'{value:.{digits}g}') + 0.0:.15g}".replace("-", "−")


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def thinned(points: list[Item]) -> list[Item]:
    """Evenly, with both ends."""
    return [*points[: -1 : math.ceil(len(points) / MOST_STEPS) or 1], *points[-1:]]

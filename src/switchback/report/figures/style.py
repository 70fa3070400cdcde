"""The look that all figures share."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from itertools import pairwise
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, MaxNLocator, NullLocator

from switchback.report.figures import typeface

# Okabe and Ito's palette, which stays distinct under colour blindness. Markers and dashes repeat the distinction.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#666666")
BLUE, VERMILION, GREEN, *_, GREY = COLOURS
MARKERS = "os^DvPX*"
DASHES = ("-", "--", ":")
BAND = "#E6E6E6"
VOID: dict[str, Any] = {"color": "black", "marker": "x", "linestyle": ""}
MOST_IN_LEGEND = 21
MOST_PANELS = 12

_PARAMETERS: dict[Any, Any] = {
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.2,
    "lines.markersize": 5,
    "text.parse_math": False,  # a $ in a user's text stays a $
    "text.hinting": "no_hinting",
    "svg.fonttype": "none",
    "svg.hashsalt": "switchback",
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "ps.fonttype": 42,  # the PDF writer reads this one too, and would embed the font again for characters past 255
}
_AXIS_LABELS = {
    "delta": "Δ validation (bits per character)",
    "test_delta": "Δ test (bits per character)",
    "val_bpc": "validation loss (bits per character)",
    "test_bpc": "test loss (bits per character)",
    "amplitude": "amplitude (distance in weight space)",
    "aspect": "aspect ratio (amplitude ÷ effective stride)",
    "eta_eff": "effective stride (distance per step)",
    "leg": "leg (steps)",
    "gradients": "gradient evaluations",
    "seconds": "share of wall time (s)",
}


def applied(*, cut: bool = True) -> AbstractContextManager[None]:
    typeface.install()
    faces = [typeface.CUT] * cut + matplotlib.rcParamsDefault["font.sans-serif"]  # only the first is drawn with
    return matplotlib.style.context(["default", _PARAMETERS | {"font.sans-serif": faces}])


def axis_label(column: str, metric: str) -> str:
    if metric != "val_bpc":
        return {"delta": f"Δ {metric} (cell − anchor)", "epoch": "trace entry"}.get(column, column)
    return _AXIS_LABELS.get(column, column)


def short(text: Any, width: int = 70) -> str:
    if isinstance(text, float):
        return number(text)
    line = " ".join(str(text).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def number(value: float, _: Any = None) -> str:
    return f"{round(value, 12) + 0.0 if abs(value) > 1e-9 else value:.6g}".replace("e-0", "e-").replace("-", "−")


def panels(count: int, *, height: float = 2.9, share: Any = "all") -> tuple[Figure, list[Axes]]:
    columns = count if count <= 3 else 2 if count == 4 else 3
    rows = math.ceil(count / columns)
    figure = Figure((4.6 if count == 1 else 7.2, 0.8 + (height - 0.5 * (rows > 1)) * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, sharex=share, sharey=share, squeeze=False).flat)
    for index in range(count, len(axes)):
        axes[index].remove()
        axes[index - columns].tick_params(labelbottom=True)
    return figure, axes[:count]


def title(axes: Axes, text: Any) -> None:
    axes.set_title(textwrap.fill(short(text), 32), y=1.0)


def label_axes(axes: Sequence[Axes], x: str, y: str) -> None:
    columns = axes[0].get_gridspec().ncols  # type: ignore[union-attr]
    for panel in axes[-columns:]:
        panel.set_xlabel(_wrapped(x, 46 if columns < 3 else 30))
    for panel in axes[::columns]:
        panel.set_ylabel(_wrapped(y, 42 if len(axes) == columns else 36))


def _wrapped(label: str, width: int) -> str:
    return "\n".join(textwrap.fill(short(line, 100), width) for line in label.split("\n"))


def plain_ticks(axis: Axis, *, whole: bool = False) -> None:
    axis.set_major_locator(MaxNLocator(7 if axis.axis_name == "y" else 5, steps=[1, 2, 2.5, 5, 10], integer=whole))  # type: ignore[attr-defined]
    axis.set_major_formatter(FuncFormatter(number))


def logarithmic(axes: Axes, which: str) -> None:
    """Call after plotting."""
    getattr(axes, f"set_{which}scale")("log", nonpositive="mask")
    axis: Axis = getattr(axes, f"{which}axis")
    low, high = axis.get_view_interval()
    axis.set_major_locator(
        LogLocator(subs=(1, 2, 5) if high < 60 * low else (1,), numticks=9 if high < 60 * low else 6)
    )
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(number))
    if high < 4 * low:
        plain_ticks(axis)


def tick_levels(axes: Axes, xs: Iterable[float]) -> None:
    """Where x takes a few whole values that lie well apart, as legs and seeds do, put its ticks at those."""
    levels = sorted(set(xs))
    places = axes.xaxis.get_transform().transform(levels)
    gaps = [after - before for before, after in pairwise(places)]
    if gaps and sum(gaps) / 7 <= min(gaps) < math.inf and all(level % 1 == 0 and 0 <= level < 1e4 for level in levels):
        axes.xaxis.set_major_locator(FixedLocator(levels))


def mark_void(axes: Axes, xs: Sequence[float]) -> None:
    """On the top edge, since there is no y to show."""
    if xs:
        axes.plot(xs, [1] * len(xs), transform=axes.get_xaxis_transform(), clip_on=False, **VOID)


def signed_scale(axes: Axes, which: str, values: Sequence[float], scale: float) -> str:
    """Linear if that shows differences the size of `scale`; otherwise logarithmic beyond it, as the result says."""
    axis: Axis = getattr(axes, f"{which}axis")
    largest = max(map(abs, values), default=0.0)
    if not scale or largest <= 30 * scale:
        plain_ticks(axis)
        return ""
    top = math.ceil(math.log10(largest))
    bottom = max(math.floor(math.log10(scale)), top - 40)
    signs = [sign for sign in (-1, 1) if any(sign * value >= 10.0**bottom for value in values)]
    stride = math.ceil((top - bottom + 1) * len(signs) / 6)
    getattr(axes, f"set_{which}scale")("symlog", linthresh=10.0**bottom, linscale=0.75 * stride)
    axis.set_major_locator(
        FixedLocator([0, *(sign * 10.0**e for sign in signs for e in range(bottom, top + 1, stride))])
    )
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(number))
    return f"\nlog scale beyond ±{number(10.0**bottom)}"


def point(index: int) -> dict[str, Any]:
    colour = COLOURS[index % len(COLOURS)]
    return {"color": colour, "marker": MARKERS[index % len(MARKERS)], "linestyle": "", "alpha": 0.85, "mew": 0}


def line(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index // len(COLOURS) % len(DASHES)]}


def key(style: dict[str, Any]) -> Line2D:
    return Line2D([], [], **style)


def legend_below(figure: Figure, entries: Iterable[tuple[Any, Any]]) -> None:
    """Outside the axes, where it can cover nothing. Entries are (label, handle)."""
    labelled = [(short(label, 60), handle) for label, handle in entries]
    if 0 < len(labelled) <= MOST_IN_LEGEND:
        labels, handles = zip(*labelled, strict=True)
        inches = [0.066 * len(label) + 0.55 for label in labels]
        room = figure.get_figwidth()
        columns = len(labels) if sum(inches) < room else max(int(room / max(inches)), 1)
        figure.set_figheight(figure.get_figheight() + 0.18 * math.ceil(len(labels) / columns))
        figure.legend(handles, labels, loc="outside lower center", ncols=columns)

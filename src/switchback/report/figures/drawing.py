"""Drawing a study's figures and saving each as SVG and PDF."""

import io
import logging
import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from matplotlib.figure import Figure

from switchback.report.figures import cells, diagrams, margins, requested, style, traces, typeface
from switchback.report.figures.requests import Request, load_requests
from switchback.lifecycle.recorded import RecordedStudy

Artist = Callable[[], tuple[Figure, str] | None]  # a figure and its caption, or None if there is nothing to show

_KINDS = {"scatter": requested.scatter, "traces": requested.traces, "versus": requested.versus}
_DIAGRAMS = {"traverse-step": diagrams.traverse_step, "probe-triangle": diagrams.probe_triangle}
_METADATA = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None, "Creator": None, "Producer": None}}
_ON_TEST = Request(
    x="delta",
    y="test_delta",
    caption="Δ on validation, where each fit's best epoch is chosen, against Δ on the untouched test split.",
)


class Drawn(NamedTuple):
    caption: str
    files: dict[str, bytes]  # by suffix


def artists(study: RecordedStudy) -> dict[str, Artist]:
    """By name, with the study's own requests first."""
    found: dict[str, Artist] = {
        name: partial(_fulfil, study, request) for name, request in load_requests(study).items()
    }
    usual: dict[str, Artist] = {
        "cells": partial(cells.draw, study),
        "margins": partial(margins.draw, study),
        "traces": partial(traces.draw, study),
        "validation-test": partial(_fulfil, study, _ON_TEST),
    }
    return found | {name: artist for name, artist in usual.items() if name not in found}


def _fulfil(study: RecordedStudy, request: Request) -> tuple[Figure, str] | None:
    figure = _DIAGRAMS[request.kind]() if request.kind in _DIAGRAMS else _KINDS[request.kind](study, request)
    return (figure, request.caption) if figure else None


def render(artist: Artist) -> Drawn | None:
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    try:
        return _render(artist, cut=True)
    except UserWarning:  # a character is not in the cut typeface
        return _render(artist, cut=False)


def _render(artist: Artist, *, cut: bool) -> Drawn | None:
    with style.applied(cut=cut), warnings.catch_warnings():
        # Text that even the whole font lacks stays in the SVG, for the viewer's fonts.
        warnings.filterwarnings("error" if cut else "ignore", "Glyph .* missing")
        if not (made := artist()):
            return None
        figure, caption = made
        if engine := figure.get_layout_engine():  # once, where each savefig would lay out and draw again
            engine.execute(figure)
            figure.set_layout_engine(None)
            for axes in figure.axes:  # the solver's last bits vary from run to run, and reach the SVG's ids
                left, bottom, width, height = (round(edge, 5) for edge in axes.get_position().bounds)
                axes.set_position((left, bottom, width, height))
        files = {}
        for suffix, metadata in _METADATA.items():
            content = io.BytesIO()
            figure.savefig(content, format=suffix, metadata=metadata)
            files[suffix] = content.getvalue()
    return Drawn(caption, files | {"svg": typeface.unnamed_in(files["svg"])})

"""Drawing a study's figures into its record's folder."""

import os
import sys
import threading
from contextlib import suppress

import numpy as np

# matplotlib will not be imported if MPLBACKEND names a backend that is not installed here, as a notebook's may.
# Figures need no backend, and one that does exist is still set for the user's own plots.
if "matplotlib" not in sys.modules and (_backend := os.environ.pop("MPLBACKEND", "")):
    try:
        import matplotlib
    finally:
        os.environ["MPLBACKEND"] = _backend
    with suppress(ValueError):
        matplotlib.rcParams["backend"] = _backend

from switchback.lifecycle.recorded import RecordedStudy
from switchback.report.figures import captions, rendering, requested, typeface
from switchback.report.figures.captions import Caption
from switchback.report.figures.chart import Chart
from switchback.report.figures.diagrams import DIAGRAMS
from switchback.report.figures.rendering import NARROW, WIDE, Layout
from switchback.report.figures.requests import load_requests
from switchback.report.figures.subject import Subject
from switchback.report.figures.usual import USUAL
from switchback.storage.files import write_atomically

_DRAWING = threading.Lock()  # matplotlib's settings belong to the whole process


def charts(study: RecordedStudy) -> dict[str, Chart]:
    """By name, with the study's own requests first."""
    subject, found = Subject(study), dict[str, Chart | None]()
    with np.errstate(all="ignore"):  # results may be infinite
        for name, request in load_requests(subject).items():
            if request and request.kind in DIAGRAMS:
                found[name] = Chart(request.caption, DIAGRAMS[request.kind](), is_diagram=True)
            else:
                found[name] = requested.KINDS[request.kind](subject, request) if request else None
        usual = USUAL | {"validation-test": requested.validation_test}
        found |= {name: build(subject) for name, build in usual.items() if name not in found}
    return {name: chart for name, chart in found.items() if chart}


def redraw(study: RecordedStudy) -> list[Caption]:
    listed = []
    for name, chart in charts(study).items():
        with _DRAWING, rendering.own_settings(), np.errstate(all="ignore"):
            caption, files = _drawn(name, chart)
        for suffix, content in files.items():
            write_atomically(study.record.folder / captions.FOLDER / f"{name}.{suffix}", content)
        listed.append(caption)
    captions.write(study.record.folder, listed)
    return listed


def _joined(sentences: list[str]) -> str:
    first, *others = sentences
    return " ".join([first + "." * bool(others and first[-1].isalnum()), *others])


def _drawn(name: str, chart: Chart) -> tuple[Caption, dict[str, bytes]]:
    is_wide = rendering.needs_a_page(chart)
    layout = for_print = Layout(chart, WIDE if is_wide else NARROW)
    files = {"svg": rendering.saved(layout.figure, "svg")}
    files |= {"narrow.svg": rendering.saved(Layout(chart, NARROW).figure, "svg")} if is_wide else {}
    sentences = [" ".join(chart.caption.split()), *chart.remarks, *layout.remarks]
    if lacking := sorted(filter(typeface.lacks, set(layout.text))):
        for_print = Layout(chart, layout.width, spell=True)
        sentences.append(
            f"The figures' font lacks {''.join(lacking[:20])}{'…' * (len(lacking) > 20)}: "
            "the PDF has code points instead, and the SVG relies on the reader's own fonts."
        )
    files["pdf"] = rendering.saved(for_print.figure, "pdf")
    width, height = (round(points * 4 / 3) for points in (layout.width, layout.height))
    return Caption(name=name, caption=_joined(sentences), width=width, height=height, narrow=is_wide), files

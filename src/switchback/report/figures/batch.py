"""Redrawing the figures of many studies, on several cores."""

import gc
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from switchback.storage.files import write_atomically
from switchback.report.figures import drawing, typeface
from switchback.lifecycle.recorded import RecordedStudy

_ARTISTS: list[drawing.Artist] = []  # forked workers inherit these, and the records that they have already loaded


def _start_worker() -> None:
    """matplotlib makes so many objects that collecting at the usual rate is much of a figure's time."""
    gc.freeze()
    gc.set_threshold(200_000)


def _render(index: int) -> drawing.Drawn | None:
    return drawing.render(_ARTISTS[index])


def redraw(studies: list[RecordedStudy], cores: int) -> list[dict[str, drawing.Drawn]]:
    """Redraw each study's figures/ folder."""
    for study in studies:
        _ = study.judged, study.traces  # loaded once, and a damaged record is refused here
    planned = [drawing.artists(study) for study in studies]
    typeface.install()
    _ARTISTS[:] = [artist for artists in planned for artist in artists.values()]
    with ProcessPoolExecutor(min(cores, len(_ARTISTS)), multiprocessing.get_context("fork"), _start_worker) as pool:
        results = iter(list(pool.map(_render, range(len(_ARTISTS)))))
    drawn = [{name: figure for name in artists if (figure := next(results))} for artists in planned]
    for study, figures in zip(studies, drawn, strict=True):
        folder = study.workspace.record_folder(study.lock) / "figures"
        for name, figure in figures.items():
            for suffix, content in figure.files.items():
                write_atomically(folder / f"{name}.{suffix}", content)
    return drawn

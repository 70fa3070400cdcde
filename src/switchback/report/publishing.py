"""Writing what derives from a record: its audit, figures, README and report. The record itself is only read.

Planning a run imports this module, so what only drawing and writing need is imported where it is used.
"""

import multiprocessing
import os
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Protocol

from switchback.lifecycle.recorded import RecordedStudy
from switchback.model.lock import Lock
from switchback.storage import locks, records
from switchback.storage.files import json_text, write_atomically
from switchback.storage.workspace import Workspace

AUDIT, RESCORING, README = "audit.json", "rescoring.json", "README.md"


class Version(Protocol):
    """One version of a study, such as a lock."""

    @property
    def study(self) -> str: ...
    @property
    def version(self) -> int: ...


def stem(lock: Version) -> str:
    """How the names of one version's files in reports/ begin."""
    return lock.study + (f".amendment-{lock.version}" if lock.version else "")


def page_name(lock: Version) -> str:
    return f"{stem(lock)}.study.html" if stem(lock).lower() == "index" else f"{stem(lock)}.html"


def page_path(workspace: Workspace, study: str) -> Path:
    """The page of a study's latest version."""
    return workspace.reports / page_name(locks.latest(workspace, study))


def is_published(workspace: Workspace, lock: Lock) -> bool:
    """Whether its record has a README and a page. A page from before the run has no copy of the record beside it."""
    page, copy = workspace.reports / page_name(lock), workspace.reports / stem(lock) / records.CELLS
    return all(map(Path.exists, (workspace.record_folder(lock) / README, page, copy)))


def recorded(workspace: Workspace, study: str) -> list[RecordedStudy]:
    """Every version of a study that has a record."""
    versions = locks.load_all(workspace, study)
    return [RecordedStudy(workspace, lock) for lock in versions if records.exists(workspace, lock)]


def publish(workspace: Workspace, studies: str | Sequence[str], cores: int = 1) -> None:
    names = [studies] if isinstance(studies, str) else studies
    draw(workspace, names, cores)
    for study in names:
        write_audit(workspace, study)
    write_pages(workspace, *names)


def write_audit(workspace: Workspace, study: str) -> None:
    from switchback.audit import auditing

    for version, place in records.folders(workspace, study).items():
        write_atomically(place / AUDIT, json_text(auditing.audit(workspace, study, version).model_dump(mode="json")))


def draw(workspace: Workspace, studies: Sequence[str], cores: int = 1) -> dict[Path, list[str]]:
    """Redraw these studies' figures, and name them for each folder."""
    names = [study for study in studies if records.folders(workspace, study)]
    os.environ.update(workspace.home_stand_in("MPLCONFIGDIR"))  # matplotlib reads it when imported
    workers, redraw = min(cores, len(names)), partial(_redraw, workspace)
    if workers < 2 or sys.platform != "linux" or threading.active_count() > 1:  # forking would not be safe
        return dict(chain.from_iterable(map(redraw, names)))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
        return dict(chain.from_iterable(pool.map(redraw, names)))


def _redraw(workspace: Workspace, study: str) -> list[tuple[Path, list[str]]]:
    from switchback.report.figures import captions, drawing

    return [
        (version.record.folder / captions.FOLDER, [figure.name for figure in drawing.redraw(version)])
        for version in recorded(workspace, study)
    ]


def write_pages(workspace: Workspace, *studies: str) -> None:
    """The pages of these studies, those that speak of them or are missing, and the index."""
    from switchback.report import folder

    folder.write(workspace, studies)


def write_index(workspace: Workspace) -> None:
    """results/README.md: every study's state, and the standing of each finding."""
    from switchback.report import folder

    folder.write_committed_index(workspace)

"""Writing what derives from a record: its audit, figures, README and report. The record itself is only read."""

import os
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from switchback.storage.files import json_text, write_atomically
from switchback.model.lock import Lock
from switchback.lifecycle import programme
from switchback.storage import records as record
from switchback.lifecycle.findings import ConfirmedFinding, confirmed_findings
from switchback.storage import locks as versions
from switchback.report import pages, tables
from switchback.report.index import write_index
from switchback.lifecycle.recorded import RecordedStudy
from switchback.storage.workspace import Workspace

if TYPE_CHECKING:
    from switchback.report.figures.drawing import Drawn


def recorded(workspace: Workspace, studies: list[str]) -> list[RecordedStudy]:
    """Every version of these studies that has a record."""
    locks = (lock for study in studies for lock in versions.load_all(workspace, study))
    return [RecordedStudy(workspace, lock) for lock in locks if record.exists(workspace, lock)]


def page_path(workspace: Workspace, lock: Lock, suffix: str = ".html") -> Path:
    version = f".amendment-{lock.version}" if lock.version else ""
    return workspace.root / "reports" / f"{lock.study}{version}{suffix}"


def draw_figures(studies: list[RecordedStudy], cores: int) -> list[dict[str, "Drawn"]]:
    if not studies:
        return []
    os.environ.update(studies[0].workspace.home_stand_in("MPLCONFIGDIR"))  # matplotlib reads it when imported
    from switchback.report.figures import batch

    return batch.redraw(studies, cores)


def publish(workspace: Workspace, names: list[str], cores: int) -> None:
    studies, standings = recorded(workspace, names), programme.standings(workspace)
    findings = confirmed_findings(standings)
    for study, figures in zip(studies, draw_figures(studies, cores), strict=True):
        lock, folder = study.lock, workspace.record_folder(study.lock)
        write_atomically(folder / "audit.json", json_text(study.audit))
        write_atomically(folder / "README.md", pages.study_page("study.md", study, figures, findings))
        write_atomically(page_path(workspace, lock), pages.study_page("study.html", study, figures, findings))
        for name in ("verdicts", "cells", "across_seeds"):
            if (sheet := getattr(tables, name)(study)).rows:
                write_atomically(page_path(workspace, lock, f".{name.replace('_', '-')}.tex"), sheet.latex())
    for lock in (lock for name in names for lock in versions.load_all(workspace, name)):
        write_atomically(page_path(workspace, lock, ".registration.md"), pages.registration_markdown(workspace, lock))
    _update_attempts(workspace, findings, fresh=names)
    links = {}
    for standing in standings:
        paths = [page_path(workspace, standing.lock, end) for end in (".html", ".registration.md") if standing.lock]
        if path := next(filter(Path.exists, paths), None):
            links[standing.study] = quote(path.name)
    write_atomically(workspace.root / "reports" / "index.html", pages.index_page("index.html", standings, links))
    write_index(workspace)


def _update_attempts(workspace: Workspace, findings: list[ConfirmedFinding], fresh: list[str]) -> None:
    """A failed replication must also show on the page of the study that promoted the finding."""
    for study in {attempt.study for finding in findings for attempt in finding.attempts} - set(fresh):
        for path in filter(Path.exists, (page_path(workspace, lock) for lock in versions.load_all(workspace, study))):
            page = path.read_text("utf-8", "replace")
            if (current := pages.with_current_findings(page, study, findings)) != page:
                write_atomically(path, current)

"""Keeping reports/ and the READMEs under results/ up to date. A page is always written whole."""

import filecmp
import shutil
from collections.abc import Sequence
from pathlib import Path

from switchback.model.errors import SwitchbackError
from switchback.report.pages import Index, StudyPage
from switchback.report.publishing import README, page_name
from switchback.storage import locks
from switchback.storage.files import mutex, write_atomically
from switchback.storage.workspace import Workspace


def write(workspace: Workspace, studies: Sequence[str]) -> None:
    with mutex(workspace.scratch / "pages.mutex"):  # or a page that another run has outdated could be written last
        index = Index(workspace)
        for study in studies:
            for page in _write_study(index, study):
                if page.study:
                    write_atomically(workspace.record_folder(page.lock) / README, page.render("study.md"))
        missing = {study for study, link in index.links.items() if not (workspace.reports / link).exists()}
        for other in sorted(missing.union(*map(index.related, studies)) & index.links.keys() - set(studies)):
            try:
                _write_study(index, other)
            except SwitchbackError as error:  # another study's damage must not fail this one's run
                index.faults[other] = str(error)
                del index.links[other]
        for study in index.statuses.keys() - index.links.keys():  # its old page would vouch for what is damaged or gone
            for page_file in workspace.reports.glob(f"{study}.*html"):
                page_file.unlink()
        write_atomically(workspace.reports / "index.html", index.render("index.html"))
        write_atomically(workspace.results / README, index.render("index.md"))


def write_committed_index(workspace: Workspace) -> None:
    write_atomically(workspace.results / README, Index(workspace).render("index.md"))


def _write_study(index: Index, study: str) -> list[StudyPage]:
    versions, reports = locks.load_all(index.workspace, study), index.workspace.reports
    pages = [StudyPage(index, lock, versions) for lock in versions]
    for page in pages:
        for name, source in page.copies.items():
            _copy(source, reports / page.stem / name)
        for figure in reports.glob(f"{page.stem}/figures/*"):
            if f"figures/{figure.name}" not in page.copies:
                figure.unlink()
        for name, text in page.exports.items():
            write_atomically(reports / name, text)
        write_atomically(reports / page_name(page.lock), page.render("study.html"))
    return pages


def _copy(source: Path, target: Path) -> None:
    if not (target.exists() and filecmp.cmp(source, target)):
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        shutil.copy2(source, target)

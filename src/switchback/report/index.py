"""results/README.md: every study's state, and the confirmed findings."""

from urllib.parse import quote

from switchback.storage.files import write_atomically
from switchback.lifecycle import programme
from switchback.report import pages
from switchback.storage.workspace import Workspace


def write_index(workspace: Workspace) -> None:
    write_atomically(workspace.results / "README.md", index_text(workspace))


def index_text(workspace: Workspace) -> str:
    standings = programme.standings(workspace)
    folders = {s.study: workspace.record_folder(s.lock) for s in standings if s.lock and s.judged}
    links = {study: quote(folder.relative_to(workspace.results).as_posix()) + "/" for study, folder in folders.items()}
    return pages.index_page("index.md", standings, links)

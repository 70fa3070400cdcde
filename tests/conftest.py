import os
import shutil
from pathlib import Path

import pytest

# One compile for all tests and the jobs that they start, and nothing in the user's own cache folder.
SCRATCH = Path(__file__).parents[1] / ".pytest_cache"
os.environ["SWITCHBACK_HOME"] = str(SCRATCH / "switchback")
os.environ["XDG_CACHE_HOME"] = str(SCRATCH / "home")
os.environ.pop("SWITCHBACK_CACHE", None)
os.environ |= {"COLUMNS": "140", "GIT_CONFIG_GLOBAL": os.devnull}
for role in ("AUTHOR", "COMMITTER"):
    os.environ |= {f"GIT_{role}_NAME": "Test", f"GIT_{role}_EMAIL": "test@example.org"}
# Under another name, so that only the test that asks for real text8 gets it.
TEXT8 = os.environ.setdefault("SWITCHBACK_TEST_CORPUS", os.environ.pop("SWITCHBACK_CORPUS", ""))

from hypothesis import settings  # noqa: E402
from support import REPOSITORY, SMALL, Project  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


def copy_of(folder, target):
    return Project(Path(shutil.copytree(folder, target)))


@pytest.fixture
def project(tmp_path):
    """An empty workspace in a git repository."""
    project = Project(tmp_path / "project")
    project.root.mkdir()
    project.git("init", "--initial-branch=main")
    return project


@pytest.fixture
def lab(tmp_path):
    """A workspace outside git, with a small corpus."""
    return Project(tmp_path / "lab").with_text()


@pytest.fixture
def other_lab(tmp_path):
    return Project(tmp_path / "another lab").with_text()


@pytest.fixture(scope="session")
def _recorded(tmp_path_factory):
    lab = Project(tmp_path_factory.mktemp("recorded") / "lab").with_text()
    lab.fit("small", SMALL)
    return lab


@pytest.fixture
def recorded(_recorded, tmp_path):
    """A workspace in which the study `small` has been frozen and run."""
    return copy_of(_recorded.root, tmp_path / "lab")


@pytest.fixture
def recorded_bytes(_recorded):
    """What an undisturbed run of `small` records."""
    return _recorded.record_bytes("small")


@pytest.fixture
def paper(tmp_path):
    """A copy of the repository's studies, with no corpus and no cache."""
    for folder in ("config", "registrations", "results", "plugins", "snapshots", "pilots"):
        if (REPOSITORY / folder).exists():
            shutil.copytree(REPOSITORY / folder, tmp_path / "paper" / folder)
    return Project(tmp_path / "paper")


@pytest.fixture
def released(tmp_path):
    """A copy of the workspace that format 1 wrote."""
    return copy_of(REPOSITORY / "tests" / "released" / "format-1", tmp_path / "released")


@pytest.fixture
def shared_data():
    """Public data sets that are not ours to commit."""
    folder = Path(os.environ.get("SWITCHBACK_TEST_DATA", REPOSITORY.parent / "shared" / "data"))
    return folder if folder.is_dir() else pytest.skip("set SWITCHBACK_TEST_DATA to the folder of public test data")


@pytest.fixture
def text8():
    return TEXT8 or pytest.skip("set SWITCHBACK_CORPUS to text8 or its first 10M characters")


@pytest.fixture
def interrupt_at_checkpoint(monkeypatch):
    """Presses Ctrl-C once, after that many of a readout's checkpoints. Gives the list of fits saved, which grows."""
    from switchback.experiments.readout import fitting

    def arrange(count):
        checkpoint, saved = fitting._Work.checkpoint, []

        def interrupt(work, fit, descent):
            checkpoint(work, fit, descent)
            saved.append(fit)
            if len(saved) == count:
                raise KeyboardInterrupt

        monkeypatch.setattr(fitting._Work, "checkpoint", interrupt)
        return saved

    return arrange

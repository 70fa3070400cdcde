import os
import shutil
from pathlib import Path

import pytest

# One compile for all tests and the jobs that they start. Set before Numba is imported.
os.environ.setdefault("NUMBA_CACHE_DIR", str(Path(__file__).parents[1] / ".pytest_cache" / "compiled"))
os.environ.pop("SWITCHBACK_CACHE", None)
os.environ |= {"COLUMNS": "140", "GIT_CONFIG_GLOBAL": os.devnull}
for role in ("AUTHOR", "COMMITTER"):
    os.environ |= {f"GIT_{role}_NAME": "Test", f"GIT_{role}_EMAIL": "test@example.org"}
# Under another name, so that only the test that asks for real text8 gets it.
TEXT8 = os.environ.setdefault("SWITCHBACK_TEST_CORPUS", os.environ.pop("SWITCHBACK_CORPUS", ""))

from hypothesis import settings  # noqa: E402
from support import REPOSITORY, SMALL, Lab  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture
def lab(tmp_path):
    """An empty workspace with a small corpus."""
    return Lab.create(tmp_path / "lab")


@pytest.fixture(scope="session")
def _recorded(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("recorded") / "lab")
    lab.record("small", SMALL)
    return lab


@pytest.fixture
def recorded(_recorded, tmp_path):
    """A workspace in which the study `small` has been frozen and run."""
    return Lab(Path(shutil.copytree(_recorded.root, tmp_path / "lab")))


@pytest.fixture
def shipped(tmp_path):
    """A copy of the repository's studies, with no corpus and no cache."""
    for folder in ("config", "registrations", "results", "plugins"):
        shutil.copytree(REPOSITORY / folder, tmp_path / "shipped" / folder)
    return Lab(tmp_path / "shipped")


@pytest.fixture
def text8():
    return TEXT8 or pytest.skip("set SWITCHBACK_CORPUS to text8 or its first 10M characters")


@pytest.fixture
def other_lab(tmp_path):
    return Lab.create(tmp_path / "another lab")


@pytest.fixture
def recorded_bytes(_recorded):
    """What an undisturbed run of `small` records."""
    return _recorded.record_bytes("small")

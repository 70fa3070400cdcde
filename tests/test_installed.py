"""Outside the checkout: a wheel in an environment whose path has a space, following the docs."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest
from support import ENGLISH, REPOSITORY, Project, follow, shell


def install(folder, source):
    """Switchback alone is installed; its dependencies are borrowed from the test environment."""
    venv.create(folder)
    python = folder / "bin" / "python"
    next(folder.glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--quiet", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    subprocess.run([python, "-m", "pip", "install", *options, source], check=True, capture_output=True)
    found = subprocess.check_output([python, "-c", "import switchback; print(switchback.__file__)"], text=True)
    assert found.startswith(str(folder))
    return os.environ | {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=REPOSITORY, check=True
    )
    return install(folder / "an environment", next(folder.glob("*.whl")))


def stand_in_for_text8(lab):
    """Point the workspace's preset at Python's documentation, so that a page's commands need no download."""
    text = " ".join(re.findall("[a-z]+", ENGLISH.lower())).encode()[:360_000]
    pins = f"length: 360000, sha256: {hashlib.sha256(text).hexdigest()}, valid_start: 324000, test_start: 342000"
    lab.write("config/presets.yaml", f"corpora: {{text8-10m: {{{pins}}}}}")
    return {"SWITCHBACK_CORPUS": str(lab.write("stand-in.txt", text))}


def test_the_add_a_study_page(installed, tmp_path):
    said = follow("add-a-study.md", tmp_path, installed, stand_in_for_text8)
    assert "short-legs: lock and record intact; lock committed first" in said
    assert "deviating; originally" in said


@pytest.mark.slow
def test_the_plugins_page(installed, tmp_path):
    said = follow("plugins.md", tmp_path, installed, stand_in_for_text8)
    assert "Recorded in results/lion" in said


@pytest.mark.slow
def test_the_demo_from_a_read_only_install_with_no_home(installed, tmp_path):
    package = next(
        (REPOSITORY / shutil.which("python", path=installed["PATH"])).parents[1].glob("lib/*/site-packages/switchback")
    )
    before = set(package.rglob("*"))
    environment = {
        key: value for key, value in installed.items() if not key.startswith(("NUMBA", "XDG", "MPL", "SWITCHBACK"))
    }
    subprocess.run(["chmod", "-R", "a-w", package], check=True)
    try:
        said = shell("switchback demo", tmp_path, environment | {"HOME": "/dev/null/nowhere", "TMPDIR": str(tmp_path)})
    finally:
        subprocess.run(["chmod", "-R", "u+w", package], check=True)
    assert set(package.rglob("*")) == before  # root ignores the mode, so check that nothing was written either
    assert "not the paper's budget" in said
    assert said.endswith("Report: switchback-demo/reports/index.html\n")
    assert Project(tmp_path / "switchback-demo").judged("demo-seed1")["claims"]["G1"]["verdict"] == "hit"


def test_an_install_from_a_git_url_works_in_an_empty_folder(tmp_path):
    source = Project(tmp_path / "source")
    for name in ("src", "config", "docs", "plugins", "registrations", "results", "snapshots", "pilots", "workflow"):
        shutil.copytree(REPOSITORY / name, source.root / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / name, source.root)
    source.commit()
    environment = install(tmp_path / "an environment", f"git+{source.root.as_uri()}")
    empty = Project(tmp_path / "empty")
    empty.root.mkdir()
    commands = "\n".join(
        f"switchback {each}" for each in ("new idea", "freeze idea", "run idea", "init ../w --paper", "-C ../w verify")
    )
    assert "Recorded in results/idea" in shell(commands, empty.root, environment)

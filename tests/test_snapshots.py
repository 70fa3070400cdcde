"""What runs is what was frozen."""

import hashlib
import os
import random
import shutil
import sys

import pytest
from support import words
from test_own_code import errors, run, study, values

from switchback.model.errors import InputError, SwitchbackError
from switchback.storage import snapshots

RUN = "\ndef run(settings, seed):\n    return X\n"
# Hides the workspace's path from `check`, so that the guard at run time is what is tested.
ROOT = "import os, sys\nROOT = os.environ['REVERSED'][::-1]\n"


@pytest.fixture
def project(project, monkeypatch):
    monkeypatch.setenv("REVERSED", str(project.root.resolve())[::-1])
    return project


def test_what_goes_into_a_snapshot(project):
    kept = {
        "train.py": "token_count = 12345\npassword = os.environ['PASSWORD']",
        "lib/model.py": "",
        "lib/outputs/__init__.py": "",
        "conf/tokenizer.json": '{"eos_token": "<|endoftext|>", "task": "task-with-a-long-name-that-goes-on-and-on"}',
        "run.sh": "#!/bin/sh",
        "small.csv": "1,2",
        "sub/keep.tmp": "",
        "images/labels.py": "",
    }
    left_out = {
        ".env": "KEY=1",
        "credentials.json": "{}",
        "hf_token.txt": "x",
        "deploy.py": "KEY = 'AKIA" + "A1" * 8 + "'",
        "conf/wandb.yaml": "api_key: " + "a1" * 20 + "\n",
        "conf/db.yaml": "url: postgres://me:" + "hunter22@db/x",
        "key.txt": "-----BEGIN OPENSSH PRIVATE" + " KEY-----",
        "big.csv": "1," * 600_000,
        "model.pt": "\0",
        "README.md": "",
        "a.tmp": "",
    }
    folders = {"env/": "pyvenv.cfg", "wandb/": "run/train.py", "private/": "x.py", "other/": "registrations/s.yaml"}
    unlisted = {
        ".gitignore": "*.tmp\n/private/",
        "sub/.gitignore": "!keep.tmp",
        "results/s/cells.csv": "",
        "cache/x": "",
    }
    images = {f"images/{number}.txt": "" for number in range(201)}
    for name, text in (kept | left_out | unlisted | images | {a + b: "" for a, b in folders.items()}).items():
        project.write(name, text)
    os.mkfifo(project.root / "pipe")
    (project.root / "loop").symlink_to(project.root)
    files = snapshots.collect(project.root, ["train.py"])
    assert files.snapshot == {name: hashlib.sha256(text.encode()).hexdigest() for name, text in kept.items()}
    assert files.left_out.keys() == {*left_out, *folders, "images/", "pipe", "loop/"}
    narrowed = snapshots.collect(project.root, ["train.py"], code=["lib", "a.tmp"], data=["small.csv", "images"])
    assert narrowed.snapshot.keys() == {"train.py", "lib/model.py", "lib/outputs/__init__.py", "a.tmp"}
    assert narrowed.pins.keys() == {"small.csv", "images"}
    with pytest.raises(InputError, match=r"deploy.py: .* on line 1"):
        snapshots.collect(project.root, ["deploy.py"])


def test_what_the_enclosing_repository_ignores_is_left_out(project):
    project.write(".gitignore", "*.csv\n/scratch/")
    project.write(".git/info/exclude", "mine.txt")
    for folder in ("study", "scratch"):
        for name in ("lib/a.py", "lib/people.csv", "mine.txt"):
            project.write(f"{folder}/{name}", "")
    assert snapshots.collect(project.root / "study").snapshot.keys() == {"lib/a.py"}
    assert snapshots.collect(project.root / "study", code=["lib"]).snapshot.keys() == {"lib/a.py"}
    assert "lib/a.py" in snapshots.collect(project.root / "scratch").snapshot


def test_a_pin_is_the_hash_of_the_file_with_uniform_line_ends(tmp_path):
    draw = random.Random(0)
    for edge in (b"\r\n", b"\r\r\n", b"\rx", b"\r"):
        content = draw.randbytes(2**20 - 1) + edge
        (path := tmp_path / edge.hex()).write_bytes(content)
        assert snapshots.pin_digest(path) == hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


@pytest.mark.parametrize(
    ("source", "file", "old", "new"),
    [
        ("import sys\nsys.path.insert(0, 'lib')\nfrom model import X", "lib/model.py", "X = 1", "X = -1"),
        (ROOT + "sys.path.insert(0, ROOT + '/lib')\nfrom model import X", "lib/model.py", "X = 1", "X = -1"),
        ("import os\nX = int(os.popen('sh step.sh').read())", "step.sh", "echo 1", "echo -1"),
        ("X = int(open('data.txt').read())", "data.txt", "1", "-1"),
    ],
    ids=["sys.path", "absolute sys.path", "script", "data"],
)
def test_a_study_runs_the_code_that_it_froze_and_a_new_one_the_new_code(project, source, file, old, new):
    project.write("own.py", source + RUN)
    project.write(file, old)
    project.freeze("old", study())
    project.write(file, new)
    assert words(project.fit("old")) == {"H": "hit"}
    assert words(project.fit("new", study())) == {"H": "miss"}
    assert snapshots.moved_on(project.root, project.lock("old")) == [file]
    (project.root / file).unlink()
    project.cli("verify")
    task = project.run_jobs(project.task("old", is_reproduction=True))
    assert values(task.outcomes().values()) == [1]


@pytest.mark.parametrize("how", ["PYTHONPATH", "path file", "finder"])
def test_an_editable_install_gives_the_frozen_code(project, tmp_path, monkeypatch, how):
    live = project.write("code/pkg/__init__.py", "from .part import X").parent
    project.write("code/pkg/part.py", "X = 1")
    project.write("own.py", "from pkg import X" + RUN)
    finder = f"""\
import importlib.util, sys

class Finder:
    def find_spec(name, path, target=None):
        return importlib.util.spec_from_file_location(name, "{live}/__init__.py") if name == "pkg" else None

sys.meta_path.append(Finder)
"""
    (tmp_path / "site").mkdir()
    start = {"PYTHONPATH": "", "path file": f"import sys; sys.path.append('{live.parent}')", "finder": finder}[how]
    (tmp_path / "site" / "sitecustomize.py").write_text(start)
    monkeypatch.setenv("PYTHONPATH", str(live.parent if how == "PYTHONPATH" else tmp_path / "site"))
    project.freeze("s", study())
    command = f"env '{sys.executable}' -c 'import pkg; print(pkg.X, {{n}})'"
    project.freeze("cold", study(command=command, printed="{x} 1"))
    project.write("code/pkg/part.py", "X = 2")
    assert values(run(project)) == values(run(project, name="cold")) == [1]


@pytest.mark.parametrize(
    ("source", "file"),
    [
        ("X = len(open(ROOT + '/later.txt').read())", "later.txt"),
        ("X = len(open(ROOT + '/edited.txt').read())", "edited.txt"),
        ("X = len(open('../../../../later.txt').read())", "later.txt"),
        ("try:\n    X = len(open(ROOT + '/later.txt').read())\nexcept OSError:\n    X = 1", "later.txt"),
        ("sys.path.append(ROOT)\nfrom later import X", "later.py"),
        ("X = 1 + os.system('cat ' + ROOT + '/later.txt')", "later.txt"),
        ("os.symlink(ROOT + '/later.txt', 'link')\nX = len(open('link').read())", "later.txt"),
        ("import sqlite3\nX = bool(sqlite3.connect(ROOT + '/later.txt'))", "later.txt"),
        ("X = 1 + os.system(repr(sys.executable) + ' child.py')", "later.txt"),
        ("X = len(open('data/../later.txt').read())", "later.txt"),
        ("X = len(open('later.txt').read())", "later.txt"),
    ],
    ids=[
        "absolute",
        "edited",
        "upwards",
        "caught",
        "import",
        "argument",
        "link",
        "sqlite",
        "child",
        "past a link",
        "relative",
    ],
)
def test_a_file_that_was_not_frozen_fails_the_fit_by_name(project, source, file):
    project.write("own.py", ROOT + source + RUN)
    project.write("child.py", ROOT + "open(ROOT + '/later.txt')")
    project.write("edited.txt", "1")
    project.write("data/pinned", "")
    project.freeze("s", study(data="data"))
    for name in ("later.txt", "edited.txt", "later.py"):
        project.write(name, "X = 22")
    (error,) = errors(run(project))
    assert f"read {file}" in error or f"{file} was not frozen" in error


def test_an_absolute_path_may_read_what_is_unchanged_or_pinned(project):
    project.write("own.py", ROOT + "X = sum(int(open(f'{ROOT}/{n}').read()) for n in ('a.txt', 'data/b'))" + RUN)
    project.write("a.txt", "1")
    project.write("data/b", "2")
    assert values(run(project, study(data="data"))) == [3]


def test_pinned_data_is_checked_before_the_run(project, tmp_path):
    (tmp_path / "scratch").mkdir()
    (tmp_path / "scratch" / "a").write_text("1\n")
    (project.root / "data").symlink_to(tmp_path / "scratch")
    project.write("own.py", "X = int(open('data/a').read())" + RUN)
    lock = project.freeze("s", study(data="data/"))
    assert lock.snapshot.keys() == {"own.py"}
    project.write("data/a", "1\r\n")
    assert values(run(project)) == [1]
    for name in ("data/b", "data/a"):
        project.write(name, "2")
        with pytest.raises(InputError, match="changed since it was frozen: data"):
            project.fit("s")
        (project.root / name).unlink()


def test_data_that_changes_during_a_run_stops_it(project):
    project.write("data.txt", "1")
    project.write("own.py", "def run(s, seed):\n    open('data.txt', 'a').write('1' * seed)\n    return 1")
    with pytest.raises(InputError, match=r"data\.txt changed while"):
        run(project, study(seeds=range(3), data="data.txt"))
    assert [fit.seed for fit in project.task("s").kept(project.lock("s").possible_fits)] == [0]


def test_large_data_is_hashed_again_only_when_it_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("SWITCHBACK_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(snapshots, "_WORTH_REMEMBERING", 0)
    hashed, original = [], snapshots._streamed_digest
    monkeypatch.setattr(snapshots, "_streamed_digest", lambda path: hashed.append(path) or original(path))
    (path := tmp_path / "data").write_text("1")
    before = path.stat()
    assert snapshots.pin_digest(path) == snapshots.pin_digest(path) == hashlib.sha256(b"1").hexdigest()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_text("2")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (snapshots.pin_digest(path), len(hashed)) == (hashlib.sha256(b"2").hexdigest(), 2)


def test_a_damaged_snapshot_is_never_run(project):
    project.write("own.py", "X = 1" + RUN)
    lock = project.freeze("s", study())
    stored = f"snapshots/{lock.snapshot['own.py']}"
    project.write(stored, project.read(stored).replace("\n", "\r\n"))
    project.cli("verify")
    project.edit(stored, "1", "2")
    project.cli("verify", status=1)
    with pytest.raises(SwitchbackError, match=r"copy of own\.py"):
        run(project)


def test_a_fit_is_reused_only_by_the_same_study_with_the_same_code_and_packages(project, tmp_path, monkeypatch):
    def keys(name="s"):
        return project.task(name).keys(project.lock(name).possible_fits[:1])

    def amend(registration):
        project.register("s", registration)
        project.cli("amend", "s", "--reason", "A test.")
        return keys()

    project.write("own.py", "X = 1" + RUN)
    project.freeze("s", study())
    first = keys()
    project.write("notes.md", "Prose is no code.")
    assert amend(study({"n": [1, 2]}, resources={"time": "1 h"})) == first
    project.freeze("other", study())
    seen = [first, keys("other"), amend(study({"n": 1.0})), amend(study(resources={"threads": 2}))]
    project.write("lib/new.py", "")
    seen.append(amend(study()))
    (tmp_path / "site" / "torch-99.0.dist-info").mkdir(parents=True)
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert len({key for (key,) in [*seen, keys()]}) == 6


def test_a_clone_without_the_code_reproduces(project, tmp_path):
    project.write("own.py", "from lib.model import X" + RUN)
    project.write("lib/model.py", "X = 3")
    project.fit("s", study())
    clone = type(project)(tmp_path / "a clone")
    for folder in ("registrations", "results", "snapshots"):
        shutil.copytree(project.root / folder, clone.root / folder)
    assert values(clone.run_jobs(clone.task("s", is_reproduction=True)).outcomes().values()) == [3]

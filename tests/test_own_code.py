"""Users' functions: what they return, how they are isolated, and real libraries."""

import json
import os
import pickle
import signal
import subprocess
import sys
import time
from importlib.metadata import version

import psutil
import pytest
from support import REPOSITORY, Project, follow, words

from switchback.experiments.own import Resources
from switchback.experiments.pool import Queue
from switchback.model.errors import InputError, SwitchbackError
from switchback.model.experiment import Capacity
from switchback.model.outcome import Fit
from switchback.workflow.jobs import FitJob
from switchback.workflow.progress import Reporter

GB = 10**9


def study(cells=None, seeds=(0,), **experiment):
    if "command" not in experiment:
        experiment.setdefault("function", "own.py:run")
    experiment.setdefault("metric", "x")
    claim = {"says": "It is positive.", "holds": f"all(`{experiment['metric']}` > 0)"}
    design = {"seeds": list(seeds), "cells": cells or {"n": 1}, "claims": {"H": claim}}
    return {"title": "A study", "seen": "Nothing.", "experiment": experiment, **design}


def run(project, registration=None, name="s", capacity=None, goes_on=True):
    """The outcomes of one job, in the order of the lock's fits."""
    if registration:
        project.freeze(name, registration)
    task = project.task(name)
    fits = task.lock.possible_fits
    job = FitJob(task, task.unfinished(fits), capacity or Capacity(1, 8 * GB), Reporter(), goes_on)
    if job.fits:
        task.lock.experiment.run(job)
    return list(task.kept(fits).values())


def folder_of(project, index=0):
    task = project.task("s")
    return task.folder(task.lock.possible_fits[index])


def errors(outcomes):
    return [outcome.provenance.get("error") for outcome in outcomes]


def values(outcomes, name="x"):
    assert errors(outcomes) == [None] * len(outcomes)
    return [outcome.values[name] for outcome in outcomes]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


# Results

MIXED = """\
import math, os

def run(settings, seed):
    if settings["method"] == "raises" and "MENDED" not in os.environ:
        raise MemoryError("on purpose")
    if settings["method"] == "crashes" and "MENDED" not in os.environ:
        os._exit(3)
    error = math.nan if settings["method"] == "=diverges" else settings["size"] + seed + len(settings["method"])
    return {"error": error, "extra": 7, "trace": [error + 1, error]}
"""
WITH_MIXED = """\
title: t
seen: s
experiment: {function: "own.py:run", metric: error}
seeds: [1, 2]
cells: {method: [mine, raises, crashes, =diverges], size: 0.1}
anchor: {method: base}
claims:
  Mine: {says: x, cells: method == 'mine', holds: all(delta == 0 and error > 1)}
  Raises: {says: x, cells: "method in ('raises', 'crashes')", holds: all(status == 'ok')}
  Diverges: {says: x, cells: method == '=diverges', holds: all(status == 'ok')}
"""


def test_a_failure_costs_one_fit_and_is_never_a_miss(project):
    project.write("own.py", MIXED)
    with pytest.raises(SwitchbackError, match=r"(?s)4 of 10.*MemoryError: on purpose \(own.py:5\).*status 3"):
        project.fit("s", WITH_MIXED)
    assert not (project.root / "results" / "s").exists()
    assert words(project.fit("s", record_failures=True)) == {"Mine": "hit", "Raises": "unjudgeable", "Diverges": "miss"}
    project.cli("audit", "s")


def test_failed_fits_are_retried_and_recorded_like_any_other(project, monkeypatch):
    project.write("own.py", MIXED)
    run(project, WITH_MIXED)
    monkeypatch.setenv("MENDED", "")
    assert words(project.fit("s"))["Raises"] == "hit"
    rows = project.rows("s")
    assert [row["delta"] and float(row["delta"]) for row in rows[:5]] == [0, 2, 3, "", ""]
    assert (rows[3]["extra"], rows[3]["method"], rows[3]["status"]) == ("7", "'=diverges", "diverged")
    assert [row["error"] for row in project.rows("s", "traces.csv")[:2]] == ["6.1", "5.1"]
    assert project.judged("s", "--table", "results/s/cells.csv")["claims"] == project.judged("s")["claims"]


def test_nothing_that_a_fit_returns_is_lost(project):
    project.write(
        "own.py",
        """\
import fractions, math, numpy as np

def run(settings, seed, folder):
    (folder / "best.pt").write_text("weights")
    return {
        "x": np.float32(0.5), "never": math.inf, "unknown": None, "checkpoint": folder / "best.pt", "note": "fine",
        "n": settings["n"], "seed": 99, "val": {"acc": np.array([0.25])}, "counts": np.arange(3), "features": 7,
        "third": fractions.Fraction(1, 4), "big": 2**60 + 1, "weights": np.ones(20_000), "model": {1, 2},
        "trace": [{"epoch": 10, "x": np.float64(2), "phase": "warm"}, {"epoch": 20, "x": 1}],
    }
""",
    )
    recorded = project.fit("s", study(metrics=["never", "unknown", "val.acc"]))
    assert project.rows("s") == [
        {"seed": "0", "cell": "c1", "n": "1", "status": "ok", "anchor": "", "delta": "", "x": "0.5", "never": "inf"}
        | {"unknown": "", "val.acc": "0.25", "checkpoint": "{folder}/best.pt", "note": "fine", "result.seed": "99"}
        | {"counts": "[0, 1, 2]", "features": "7", "third": "0.25", "big": str(2**60 + 1)}
        | {"weights": "{folder}/result.weights.pickle", "model": "{folder}/result.model.pickle"}
    ]
    assert [(row["epoch"], row["x"], row["phase"]) for row in project.rows("s", "traces.csv")] == [
        ("10", "2", "warm"),
        ("20", "1", ""),
    ]
    assert pickle.loads((folder_of(project) / "result.weights.pickle").read_bytes()).sum() == 20_000
    assert words(recorded) == {"H": "hit"}
    project.cli("audit", "s")


@pytest.mark.parametrize(
    ("returned", "status", "kept", "trace"),
    [
        (0.5, "ok", {"x": 0.5}, []),
        ({"x": "0.5"}, "ok", {"x": 0.5}, []),
        ({"x": True}, "ok", {"x": 1}, []),
        ({"x": 1, "trace": {"x": [3, 1], "y": [4]}}, "ok", {"x": 1}, [{"x": 3, "y": 4}, {"x": 1}]),
        ([{"x": 3, "y": 1}, {"x": 2}], "ok", {"x": 2, "y": 1}, [{"x": 3, "y": 1}, {"x": 2}]),
        ({"x": float("inf"), "y": 2}, "diverged", {"x": float("inf"), "y": 2}, []),
        ({"X": 1}, "failed", {"X": 1}, []),
        ({"x": [1, 2]}, "failed", {"result.x": [1, 2]}, []),
        ({"x": "high"}, "failed", {"result.x": "high"}, []),
        (None, "failed", {"result.x": None}, []),
    ],
)
def test_the_shapes_of_a_result(project, returned, status, kept, trace):
    project.write("own.py", "def run(settings, seed): ...")
    lock = project.freeze("s", study())
    outcome = lock.experiment.outcome(lock, returned)
    assert (outcome.status, outcome.values, outcome.trace) == (status, kept, trace)
    assert lock.experiment.reread(lock, outcome) == outcome


def test_a_misspelled_metric_is_amended_without_fitting_again(project, tmp_path):
    calls = tmp_path / "calls"
    project.write(
        "own.py", f"def run(s, seed):\n    open({str(calls)!r}, 'a').write('.')\n    return {{'accuracy': 3}}"
    )
    assert errors(run(project, study(metric="acuracy"))) == ["it gave no 'acuracy'; did you mean 'accuracy'?"]
    project.register("s", study(metric="accuracy"))
    project.cli("amend", "s", "--reason", "A typo.")
    assert words(project.fit("s")) == {"H": "hit"}
    assert calls.read_text() == "."


def test_settings_arrive_as_typed(project):
    project.write("own.py", "def run(settings, seed):\n    return {'x': 1, 'got': repr(settings)}")
    text = "{whole: 1, real: 1.0, none: null, cap: .inf, sizes: [[1, 2.0]], flag: true, optim.lr: 1e-3}"
    registration = "title: t\nseen: s\nexperiment: {function: 'own.py:run', metric: x}\nseeds: [0]\n"
    got = values(run(project, registration + f"cells: {text}\nclaims: {{H: {{says: s, holds: all(x > 0)}}}}"), "got")
    expected = {"cap": float("inf"), "flag": True, "none": None, "optim.lr": 0.001, "real": 1.0, "sizes": [1, 2.0]}
    assert got == [repr(expected | {"whole": 1})]


def test_a_format_1_lock_keeps_what_it_documented(released):
    released.fit("waiting")
    assert released.read("results/waiting/cells.csv") == released.read("waiting-cells.csv")
    assert not list(released.root.glob("plugins/__pycache__"))


# Ordinary code


def test_fits_share_neither_memory_nor_files(project):
    project.write("config.txt", "1")
    project.write(
        "own.py",
        """\
import json, os, pathlib, random

def run(settings, seed):
    here = pathlib.Path(__file__).parent
    found = hasattr(json, "marked") + os.path.exists("model.pt") + (here / "out").exists() + ("MARK" in os.environ)
    number = int(open("config.txt").read())
    json.marked = os.environ["MARK"] = "yes"
    open("model.pt", "w").write(str(seed))
    (here / "out").mkdir()
    if seed == 1:
        open("config.txt", "w").write("2")
    if seed == 2:
        os.remove("config.txt")
    return {"x": number + found, "draw": random.random()}
""",
    )
    outcomes = run(project, study(seeds=range(4)))
    assert values(outcomes) == [1] * 4
    assert len(set(values(outcomes, "draw"))) == 4
    assert project.read("config.txt") == "1"
    assert [(folder_of(project, seed) / "workspace" / "model.pt").read_text() for seed in range(4)] == list("0123")
    assert sorted(path.name for path in (folder_of(project) / "workspace").iterdir()) == ["model.pt", "out"]


@pytest.mark.parametrize(
    ("target", "files"),
    [
        ("own.py", {"own.py": "from pkg.model import X", "pkg/__init__.py": "", "pkg/model.py": "X = 5"}),
        ("scripts/own.py", {"scripts/own.py": "from pkg.model import X", "pkg/model.py": "X = 5"}),
        ("pkg/own.py", {"pkg/own.py": "from .model import X", "pkg/__init__.py": "", "pkg/model.py": "X = 5"}),
        ("pkg/own.py", {"pkg/own.py": "from .model import X", "pkg/model.py": "X = 5"}),
        ("src/a/b/own.py", {"src/a/b/own.py": "from a import X", "src/a/__init__.py": "X = 5"}),
        ("lib/my-train.v2.py", {"lib/my-train.v2.py": "from beside import X", "lib/beside.py": "X = 5"}),
        ("json.py", {"json.py": "X = 5"}),
        ("own.py", {"own.py": "import argparse\nX = 5 + len(vars(argparse.ArgumentParser().parse_args()))"}),
        ("own.py", {"own.py": "import threading\nthreading.Thread(target=threading.Event().wait).start()\nX = 5"}),
        (
            "own.py",
            {"own.py": "import multiprocessing as m, time\nm.Process(target=time.sleep, args=[999]).start()\nX = 5"},
        ),
        ("own.py", {"own.py": "import sys\nX = 5 + len(sys.stdin.read())"}),
    ],
    ids=[
        "root package",
        "script folder",
        "relative",
        "no __init__",
        "src",
        "odd name",
        "taken name",
        "parse_args",
        "thread",
        "process",
        "stdin",
    ],
)
def test_ordinary_code_runs(project, target, files):
    for name, text in files.items():
        project.write(
            name, text + "\ndef run(settings, seed, verbose=False):\n    return X + verbose" * (name == target)
        )
    assert values(run(project, study(function=f"{target}:run"))) == [5]


def test_a_spawned_process_finds_the_users_module(project):
    project.write(
        "lib/own.py",
        """\
import multiprocessing

def square(n):
    return n * n

def run(settings, seed):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return sum(pool.map(square, range(4)))
""",
    )
    assert values(run(project, study(function="lib/own.py:run"))) == [14]


def test_a_variable_that_is_set_before_an_import_takes_effect(project):
    project.write(
        "own.py",
        """\
import os, sys
os.environ["NUMPY_MADVISE_HUGEPAGE"] = "0"
WAS_LOADED = "numpy" in sys.modules
import numpy

def run(settings, seed):
    return 1 + WAS_LOADED + numpy._core.multiarray._get_madvise_hugepage()
""",
    )
    assert values(run(project, study(seeds=[0, 1]))) == [1, 1]


def test_libraries_are_imported_once_and_unseeded_draws_still_differ(project):
    project.write(
        "own.py",
        """\
import sys

def run(settings, seed):
    was_loaded = "numpy" in sys.modules
    import numpy.random
    return {"x": was_loaded, "draw": numpy.random.rand()}
""",
    )
    outcomes = run(project, study(seeds=range(4)))
    assert values(outcomes) == [0, *[sys.platform == "linux"] * 3]
    assert len(set(values(outcomes, "draw"))) == 4


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def run(settings, seed:", "own.py:1:"),
        ("def rn(settings, seed): ...", "did you mean 'rn'"),
        ("def run(args): ...", "own.py:1: run must take (settings, seed)"),
        ("if __name__ == '__main__':\n    def run(a, b): ...", "no function 'run'"),
        ("import not_installed\ndef run(a, b): ...", "own.py:1 imports not_installed"),
        ("import broken\ndef run(a, b): ...", "broken.py:2:"),
        ("import ignored\ndef run(a, b): ...", "own.py:1 imports ignored.py"),
        ("import numpy\ndef run(a, b):\n    numpy.load('x.npy')", "own.py:3 reads x.npy"),
        ("p.add_argument('--data', default='./x.npy')\ndef run(a, b): ...", "own.py:1 reads ./x.npy"),
        ("p.add_argument('--data', required=True)\nargs = p.parse_args()\ndef run(a, b): ...", "own.py:1 requires"),
    ],
)
def test_a_fault_that_reading_can_find_is_refused_before_the_freeze(project, source, cause):
    for name, text in {
        "own.py": source,
        "broken.py": "\n(",
        "ignored.py": "",
        ".gitignore": "ignored.py",
        "x.npy": "\0",
    }.items():
        project.write(name, text)
    with pytest.raises(InputError) as refusal:
        project.freeze("s", study())
    assert cause in str(refusal.value)


def test_an_earlier_runs_output_is_no_fault(project):
    project.write("model.pt", "\0")
    project.write("own.py", "def run(settings, seed):\n    return open('model.pt', 'w').write('abc')")
    assert values(run(project, study())) == [3]
    assert project.read("model.pt") == "\0"


def test_only_fitting_runs_the_users_code(project, tmp_path):
    project.write("own.py", f"open({str(tmp_path / 'loaded')!r}, 'w')\ndef run(settings, seed):\n    return 1")
    project.register("s", study())
    for command in ("check", "freeze"):
        project.cli(command, "s")
    assert not (tmp_path / "loaded").exists()
    project.fit("s")
    (tmp_path / "loaded").unlink()
    for command in ("check", "judge", "verify", "audit"):
        project.cli(command, "s")
    assert not (tmp_path / "loaded").exists()


# Real libraries

TORCH = """\
import torch


class Points(torch.utils.data.Dataset):
    def __len__(self):
        return 32

    def __getitem__(self, index):
        return torch.tensor([index / 32]), torch.tensor([index / 16])


def run(settings, seed):
    torch.manual_seed(seed)
    model = torch.nn.Sequential(torch.nn.Linear(1, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    spawned = {"num_workers": 1, "multiprocessing_context": "spawn"} if settings["spawn"] and not seed else {}
    trace = []
    for inputs, targets in torch.utils.data.DataLoader(Points(), batch_size=8, **spawned):
        loss = (model(inputs) - targets).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        trace.append(loss)
    return {"x": loss, "threads": torch.get_num_threads(), "trace": trace}
"""
JAX = """\
import jax, jax.numpy as jnp

INPUTS = jnp.linspace(0, 1, 8)


def run(settings, seed):
    slope = jax.grad(lambda w: jnp.sum((w * INPUTS) ** 2))(jnp.float32(seed + 1))
    return {"x": slope, "trace": jnp.stack([slope, slope / 2])}
"""


def test_pytorch_gives_the_bits_that_it_gives_by_itself(project):
    project.write("own.py", TORCH)
    outcomes = run(project, study({"spawn": [False, True]}, seeds=[0, 1], resources={"threads": 2}))
    alone = "import own; print([own.run({'spawn': False}, seed)['x'].item() for seed in (0, 0, 1, 1)])"
    assert values(outcomes) == json.loads(subprocess.check_output([sys.executable, "-c", alone], cwd=project.root))
    assert values(outcomes, "threads") == [2] * 4
    assert outcomes[0].trace[-1] == {"x": outcomes[0].values["x"]}
    assert outcomes[0].provenance["packages"]["torch"] == version("torch")


def test_a_jax_array_may_be_made_at_import(project):
    project.write("own.py", JAX)
    outcomes = run(project, study(seeds=range(3), resources={"time": "5 min"}))
    assert values(outcomes) == pytest.approx([2 * weight * 140 / 49 for weight in (1, 2, 3)])
    assert outcomes[0].trace[1]["x"] == pytest.approx(140 / 49)
    assert outcomes[0].provenance["packages"]["jaxlib"] == version("jaxlib")


def test_the_manual_takes_an_unchanged_script_to_a_verdict(tmp_path):
    follow("own-code.md", tmp_path)
    project = Project(tmp_path / "digits")
    assert words(project.load("averaging")) == {"H1": "hit"}
    row = project.rows("averaging")[0]
    alone = [sys.executable, "train.py", "--alpha", row["alpha"], "--seed", row["seed"], "--average"]
    printed = subprocess.check_output(alone, cwd=project.root, text=True)
    assert float(printed.split()[-1]) == float(row["test_accuracy"])
    assert project.load("averaging").provenance.environments[0].packages["scikit-learn"] == version("scikit-learn")


# Real jobs

WITH_CHILDREN = """\
import os, subprocess, time

def run(settings, seed, folder):
    if (folder / "pids").exists():
        return {"x": 1 + os.path.exists("checkpoint")}
    open("checkpoint", "w").close()
    plain = subprocess.Popen(["sleep", "999"])
    detached = subprocess.check_output("setsid sleep 999 >/dev/null 2>&1 & echo $!", shell=True, text=True)
    print("training")
    (folder / "pids.partial").write_text(f"{os.getppid()} {os.getpid()} {plain.pid} {detached}")
    (folder / "pids.partial").rename(folder / "pids")
    time.sleep(999)
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands a detached process back")


@on_linux
def test_a_fit_past_its_limit_is_stopped_with_its_children(project):
    project.write("own.py", WITH_CHILDREN)
    assert errors(run(project, study(resources={"time": "2 s"}))) == ["it was stopped at its time limit of 2 s"]
    assert not any(is_alive(int(pid)) for pid in (folder_of(project) / "pids").read_text().split())
    assert "training" in project.cli("logs", "s", "0/c1").out


@on_linux
def test_a_killed_job_leaves_no_orphans_and_its_fit_resumes(project):
    project.write("own.py", WITH_CHILDREN)
    project.freeze("s", study())
    program = f"import pathlib, support; support.Project(pathlib.Path({str(project.root)!r})).fit('s')"
    job = subprocess.Popen([sys.executable, "-c", program], cwd=REPOSITORY / "tests", start_new_session=True)
    try:
        wait_until((folder_of(project) / "pids").exists)
    finally:
        os.killpg(job.pid, signal.SIGKILL)
        job.wait()
    pids = list(map(int, (folder_of(project) / "pids").read_text().split()))
    wait_until(lambda: not any(map(is_alive, pids)))
    assert values(run(project)) == [2]


def test_a_finished_fits_checkpoint_is_never_resumed_from(project):
    project.write("own.py", "def run(s, seed, folder):\n    (folder / 'a').mkdir()\n    return 1")
    run(project, study())
    project.cli("cache", "prune", "--all")
    assert values(run(project)) == [1]


def test_a_run_whose_first_fits_all_fail_stops_there(project):
    project.write("own.py", "def run(settings, seed):\n    return 1 / (settings['n'] - 1)")
    assert len(run(project, study(seeds=range(20)), goes_on=False)) == 3
    assert len(run(project, study({"n": [1, 2]}, seeds=range(5)), name="half", goes_on=False)) == 10


def test_fits_side_by_side_get_their_own_gpus(project, tmp_path):
    """The ids are stand-ins: no GPU is used. Each fit waits for its neighbour, so both must be running."""
    project.write(
        "own.py",
        f"""\
import os, pathlib, time

def run(settings, seed):
    pathlib.Path({str(tmp_path)!r}, str(seed)).touch()
    while not os.path.exists({str(tmp_path)!r} + f"/{{seed ^ 1}}"):
        time.sleep(0.01)
    return {{"x": 1, "gpus": os.environ["CUDA_VISIBLE_DEVICES"], "threads": os.environ["OMP_NUM_THREADS"]}}
""",
    )
    capacity = Capacity(16, 8 * GB, gpus=("GPU-a", "3", "4", "7", "8"))
    outcomes = run(
        project, study(seeds=range(4), resources={"gpus": 2, "threads": 3, "time": "2 min"}), capacity=capacity
    )
    gpus = values(outcomes, "gpus")
    assert set(gpus[:2]) == set(gpus[2:]) == {"GPU-a,3", "4,7"}
    assert values(outcomes, "threads") == ["3"] * 4
    assert values(run(project, study(), name="none", capacity=capacity), "gpus") == [""]


def test_the_longest_cell_is_not_left_to_the_end():
    seconds = {"c1": 1, "c2": 100, "c3": 5}
    queue, order = Queue([Fit(seed, (), cell) for seed in range(3) for cell in seconds]), []
    while fit := queue.take():
        order.append(str(fit))
        queue.learn(fit, seconds[fit.cell])
    assert order == ["0/c1", "0/c2", "0/c3", "1/c2", "2/c2", "1/c3", "2/c3", "1/c1", "2/c1"]


@pytest.mark.parametrize(
    ("resources", "capacity", "count", "first"),
    [
        ({}, Capacity(64, 256 * GB), 1, (64, 0)),
        ({"threads": 4, "memory": "100 GB"}, Capacity(64, 256 * GB), 1, (8, 0)),
        ({"gpus": 1}, Capacity(64, 256 * GB, gpus=("0", "1")), 1, (2, 2)),
        ({"threads": 4, "gpus": 1}, Capacity(2, GB, cluster_jobs=100), 100, (4, 1)),
        ({}, Capacity(2, GB, cluster_jobs=1000), 300, (1, 0)),
    ],
)
def test_batches_fill_what_they_are_given(project, resources, capacity, count, first):
    project.write("own.py", "def run(settings, seed): ...")
    lock = project.freeze("s", study({"n": list(range(300))}, resources=resources | {"time": "10 min"}))
    batches = project.task("s").batches(lock.possible_fits, capacity)
    assert sorted(fit for batch in batches for fit in batch.fits) == sorted(lock.possible_fits)
    assert (len(batches), (batches[0].threads, batches[0].gpus)) == (count, first)
    at_once = batches[0].threads // lock.experiment.resources.threads
    assert batches[0].minutes >= 10 * len(batches[0].fits) / at_once


def test_amounts_need_units():
    times = ("90 s", "10min", "1 h 30 min", "2 hours", "1 day")
    assert [Resources(time=text).seconds for text in times] == [90, 600, 5400, 7200, 86400]
    assert [Resources(memory=text).bytes for text in ("2 GB", "500MB", "1.5 GiB", "4G")] == [2e9, 5e8, 1.5 * 2**30, 4e9]
    for key, text in (
        ("time", "10"),
        ("time", "1:30"),
        ("time", "0 s"),
        ("time", "5 ms"),
        ("memory", "2"),
        ("memory", "-2 GB"),
    ):
        with pytest.raises(ValueError, match="unit"):
            Resources(**{key: text})

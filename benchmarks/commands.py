"""Whole commands, as users call them. Studies run on Python's documentation, repeated, so they need no text8."""

import csv
import itertools
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import psutil
import timing

GRID = """
cells: {{optimizer: traverse, stride: 0.1, grade: {grades}, leg: {legs}}}
claims: {{H: {{says: s, holds: {holds}}}}}
"""
EXTERNAL = """
title: t
seen: s
experiment: {{external: Made up., metric: loss}}
cells: {grid}
anchor: {{x: 0}}
seeds: [0, 1]
claims:
  H: {{says: s, cells: x > 0, holds: "all(mean(delta) > 1, per=group)"}}
  E: {{says: s, cells: x > 0, estimate: mean(delta), above: 0}}
"""


def switchback(folder, *arguments):
    return [sys.executable, "-m", "switchback", "-C", str(folder), *arguments]


def call(command):
    subprocess.run(command, check=True, capture_output=True)
    return 1


def workspace(folder, characters=0):
    call(switchback(folder, "init", ".", "--paper"))
    (folder / "english.txt").write_text(" ".join(topics.values()) * (2 + characters // 160_000))


def freeze(folder, study, characters, epochs, body):
    sizes = f"train_chars: {characters}, valid_chars: {characters // 10 - 301}, test_chars: {characters // 10 - 301}"
    head = f"title: t\nseen: s\ncorpus: english.txt\nseeds: [900]\nprotocol: {{{sizes}, max_epochs: {epochs}}}\n"
    (folder / "registrations" / f"{study}.yaml").write_text(head + body)
    call(switchback(folder, "freeze", study))


def quick_commands(folder):
    workspace(folder)
    grades, legs = [grade / 101 for grade in range(1, 101)], list(range(1, 101))
    body = GRID.format(grades=grades, legs=legs, holds="count(abs(delta) < 0.01) >= 5000")
    large = folder / "large"
    (large / "registrations").mkdir(parents=True)
    head = "title: t\nseen: s\nfeatures: tanh\nseeds: [900]\nanchor: {optimizer: straight, stride: 0.01}"
    (large / "registrations" / "large.yaml").write_text(head + body)
    rows = [f"traverse,0.1,{grade},{leg},3.{leg:03}" for grade in grades for leg in legs]
    (large / "large.csv").write_text("\n".join(["optimizer,stride,grade,leg,val_bpc", "straight,0.01,,,3", *rows]))
    names = (
        "--help",
        "check traverse-seed0",
        "judge traverse-seed1",
        "status",
        "verify",
        "run traverse-seed0",
        "audit --no-weights",
        "figures",
        "report",
    )
    commands = {f"`{name}`": switchback(folder, *name.split()) for name in names}
    commands["`check`, 10,000 cells"] = switchback(large, "check", "large")
    commands["`judge --table`, 10,000 cells"] = switchback(large, "judge", "large", "--table", "large.csv")
    samples = timing.interleave({name: lambda command=command: call(command) for name, command in commands.items()}, 3)
    timing.header("command", "seconds")
    for name, each in samples.items():
        timing.row(name, timing.spread(each))
    timing.row("`demo`", timing.spread([timing.watch(switchback(folder, "demo"))[0]]))


def life_cycle(folder):
    """An external study of many cells, with a claim over groups of 20 and an estimate: by command and from Python."""
    import switchback as api

    sizes, rows = (20, 2_000, 20_000), {}
    for size in sizes:
        for interface in ("command", "Python"):
            root = api.init(folder / f"{interface}{size}")
            grid = f"{{group: {list(range(max(size // 20, 1)))}, x: {list(range(10))}}}"
            (root / "registrations" / "s.yaml").write_text(EXTERNAL.format(grid=grid))
            fits = itertools.product(range(2), range(max(size // 20, 1)), range(10))
            lines = [f"{seed},{group},{x},{x + (seed + group) % 7 * x / 100}" for seed, group, x in fits]
            (table := root / "results.csv").write_text("\n".join(["seed,group,x,loss", *lines]))
            for name in ("check", "freeze", "record", "judge", "audit", "verify"):
                options, started = {"table": table} if name == "record" else {}, time.perf_counter()
                if interface == "command":
                    call(switchback(root, name, "s", *(f"--{key}={value}" for key, value in options.items())))
                else:
                    getattr(api, name)("s", root, **options)
                rows.setdefault(name, []).append(f"{time.perf_counter() - started:.2f}")
    timing.header("seconds", *(f"{size:,} fits, {interface}" for size in sizes for interface in ("command", "Python")))
    for name, each in rows.items():
        timing.row(f"`{name}`", *each)


def tutorial(folder):
    """The study of docs/add-a-study.md, in a new workspace each time, with the kernels already compiled."""
    page = (Path(__file__).parents[1] / "docs" / "add-a-study.md").read_text()
    study, wholes, fitting = "corpus: english.txt\n" + page.split("```yaml\n")[1].split("```")[0], [], []
    for attempt in range(4):
        call(switchback(folder, "init", str(attempt)))
        root = folder / str(attempt)
        (root / "english.txt").write_text(" ".join(topics.values()) * 2)
        (root / "registrations" / "s.yaml").write_text(study)
        call(switchback(root, "freeze", "s"))
        started = time.perf_counter()
        call(switchback(root, "run", "s"))
        wholes.append(time.perf_counter() - started)
        fitting.append(json.loads((root / "results" / "s" / "provenance.json").read_text())["seconds"])
    timing.header("the tutorial's whole `run` (s)", "of which fitting")
    timing.row(timing.spread(wholes[1:]), timing.spread(fitting[1:]))


def study(folder, characters, rounds):
    """The paper's grid from a cold cache, each side as a fresh process."""
    workspace(folder, characters)
    freeze(folder, "grid", characters, 40, "extends: traverse-seed0")
    peer = [
        sys.executable,
        str(Path(__file__).with_name("peer_study.py")),
        str(folder),
        "grid",
        str(folder / "peer.json"),
    ]

    def ours():
        for name in ("cache", "results/grid"):
            shutil.rmtree(folder / name, ignore_errors=True)
        return call(switchback(folder, "run", "grid"))

    samples = timing.interleave({"ours": ours, "peer": lambda: call(peer)}, rounds)
    theirs = json.loads((folder / "peer.json").read_text())
    with (folder / "results" / "grid" / "cells.csv").open() as file:
        stable = [row for row in csv.DictReader(file) if float(row["stride"]) < 0.1]  # larger strides are chaotic
    gap = max(
        abs(float(row["val_bpc"]) - theirs[f"{row['seed']}/{row['features']}/{row['cell']}"][0]) for row in stable
    )
    assert gap < 1e-3, f"the peer pipeline computes something else: {gap} bits apart"
    fitting = json.loads((folder / "results" / "grid" / "provenance.json").read_text())["seconds"]
    timing.header("training characters", "Switchback (s)", "of which fitting", "reservoirpy + JAX (s)", "ratio")
    ours_time, peer_time = (timing.spread(each) for each in samples.values())
    timing.row(
        f"{characters:,}", ours_time, fitting, peer_time, f"{timing.ratio(samples['peer'], samples['ours']):.2f}"
    )


def _one_run(folder, name, characters, cells, features="tanh", epochs=2):
    body = f"features: {features}" + GRID.format(grades=0.1, legs=list(range(1, cells + 1)), holds="min(val_bpc) < 3")
    freeze(folder, name, characters, epochs, body)
    seconds, memory = timing.watch(switchback(folder, "run", name))
    return seconds, memory, json.loads((folder / "results" / name / "provenance.json").read_text())


def scaling(folder):
    workspace(folder, 2_000_000)
    _one_run(folder, "compile", 10_000, 1)
    timing.header("training characters", "cells", "whole `run` (s)", "fitting (s)", "memory beyond features (MB)")
    for characters, cells in ((200_000, 5), (2_000_000, 5), (200_000, 50)):
        shutil.rmtree(folder / "cache")
        seconds, memory, origin = _one_run(folder, f"s{characters}-{cells}", characters, cells)
        timing.row(f"{characters:,}", cells, f"{seconds:.1f}", origin["seconds"], memory // 10**6)


def paging(folder):
    """Fills this machine's memory, to leave less of it than the features take. Needs a machine without swap."""
    workspace(folder, 2_000_000)
    timing.header("memory left for 4.9 GB of features (GB)", "seconds for an epoch of 4 cells")
    ballast = []
    for index, room in enumerate((8e9, 3e9)):
        ballast.append(np.ones(int(max(psutil.virtual_memory().available - room, 0)), np.uint8))
        shutil.rmtree(folder / "cache" / "values" / "outcome", ignore_errors=True)
        fits = _one_run(folder, f"p{index}", 2_000_000, 4, "addressed")[2]["fits"].values()
        timing.row(f"{room / 1e9:.0f}", f"{sum(fit['epoch_seconds'][-1] for fit in fits):.1f}")

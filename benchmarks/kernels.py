"""A training step, the reservoir, and whole readout studies, beside their peers."""

import csv
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics
from unittest import mock

import numpy as np
import peers
import timing

from switchback import optimizer
from switchback.experiments.readout import gradients, reservoir, streams
from switchback.experiments.readout.features import Features, advise
from switchback.experiments.readout.kernels.threads import ThreadPool
from switchback.experiments.readout.keys import load_presets
from switchback.experiments.readout.settings import Corpus, FeatureSet, Protocol
from switchback.experiments.readout.training import Descent, Trainer
from switchback.model.experiment import Site
from switchback.storage.cache import Cache

ROUNDS = 5
BATCH = 8192
POOL_BYTES = 600_000_000  # far beyond the processor's caches, as real features are
PRESETS = load_presets(Path())
CORES = len(os.sched_getaffinity(0))
REFERENCE = Protocol(**PRESETS["protocols"]["reference"])
METHODS = {
    "traverse": (optimizer.Traverse, {"stride": 0.1, "grade": 0.1, "leg": 2}),
    "straight": (optimizer.Straight, {"stride": 0.01}),
    "sgd": (optimizer.SGD, {"lr": 0.1}),
    "momentum": (optimizer.Momentum, {"lr": 0.1}),
    "adam": (optimizer.Adam, {"lr": 0.001}),
    "angle": (optimizer.Angle, {"h": 0.001}),
}
STEP_COLUMNS = ("units", "cells", "cores", "optimizer", "Switchback", "JAX vmap", "PyTorch", "NumPy", "sgemm bound")
STEP_COLUMNS += ("× JAX", "× PyTorch", "× NumPy", "of sgemm")


def on_file(folder, shape):
    """Ours are mapped from a file, as in a run."""
    matrix = np.lib.format.open_memmap(Path(folder) / "features.npy", "w+", np.float16, shape)
    advise(matrix, "MADV_HUGEPAGE")
    return matrix


def problem(units, cells, method, folder):
    """A trainer on random features, its fits, and the same features as the peers take them."""
    rng, count = np.random.default_rng(0), POOL_BYTES // 4 // units
    distinct, picks = rng.uniform(-1, 1, (4099, units)).astype(np.float16), np.arange(count) % 4099
    padded, targets = on_file(folder, (count, -(-units // 32) * 32)), (picks % 27).astype(np.uint8)
    padded[:, :units] = distinct[picks]
    fits = [Descent.start(*METHODS[method], REFERENCE, (27, units + 1), 0) for _ in range(cells)]
    splits = {"train": gradients.Split(padded, targets)}
    trainer = Trainer(splits, REFERENCE, (27, units + 1), 0, cells, ThreadPool(CORES))
    return trainer, fits, streams.batches(0, 0, count, BATCH), lambda: (distinct.astype(np.float32)[picks], targets)


def time_steps(units, cells, method, folder):
    trainer, fits, batches, plain = problem(units, cells, method, folder)
    (features, targets), settings = plain(), METHODS[method][1]
    contestants = {"ours": (lambda rows: trainer.step(fits, rows), cells)}
    rivals = {"jax": peers.Jax(features, targets, method, [settings] * cells, 0)}
    rivals |= {
        n: peer(features, targets, method, [settings], 0)
        for n, peer in (("torch", peers.PyTorch), ("numpy", peers.NumPy))
    }
    contestants |= {name: (peer.step, len(peer.cells)) for name, peer in rivals.items()}
    for rows, (step, _) in itertools.product(batches[:3], contestants.values()):
        step(rows)
    for name, peer in rivals.items():
        error = np.linalg.norm(peer.weights() - fits[0].weights) / np.linalg.norm(peer.weights())
        assert error < 1e-3, f"{name} computes something else: relative difference {error}"

    def work(step, together):
        upcoming, steps = itertools.cycle(batches), max(2, 48 * 512 // units // max(together, 3))
        return lambda: together * len([step(next(upcoming)) for _ in range(steps)])

    square = np.random.default_rng(0).random((2048, 2048), np.float32)
    flops = 4 * BATCH * 27 * units * (2 if method == "angle" else 1)
    timed = {name: work(*contestant) for name, contestant in contestants.items()}
    samples = timing.interleave(timed | {"sgemm": lambda: 2 * 2048 * (square @ square).size / flops}, ROUNDS)
    ratios = [timing.ratio(samples[name], samples["ours"]) for name in (*rivals, "sgemm")]
    times = (timing.spread(each, 1e3) for each in samples.values())
    timing.row(units, cells, CORES, method, *times, *(f"{ratio:.2f}" for ratio in ratios[:-1]), f"{ratios[-1]:.0%}")


def time_features(name, folder):
    """Ours includes drawing the weights, writing the cache file, hashing it and flushing it."""
    settings, rows, theirs = FeatureSet(name=name, **PRESETS["features"][name]), 1_000_000, 20_000
    symbols = np.random.default_rng(0).integers(27, size=rows + 301).astype(np.uint8)
    corpus = Corpus(name="random", length=len(symbols), sha256="", valid_start=0, test_start=0)
    protocol = REFERENCE.revised(train_chars=rows, valid_chars=100, test_chars=100)
    wanted = Features("key", corpus, symbols.tobytes(), protocol, settings, 0, ThreadPool(CORES), len)
    network, cache = reservoir.draw(settings, 0, 27), Cache.at(Site(Path(), Path(folder), 10**10))
    runs = {backend: peers.reservoirpy_states(network, symbols[:theirs], backend) for backend in ("numpy", "jax")}

    def ours(check=()):
        cache.evict("key")
        with wanted.cached(cache, 0) as (splits, _):
            for run in check:
                np.testing.assert_allclose(splits["train"].features[: theirs - 300], run()[300:], atol=1e-2)
        return rows

    ours(runs.values())
    samples = timing.interleave({"ours": ours} | {key: lambda run=run: len(run()) for key, run in runs.items()}, 3)
    best = min(timing.ratio(samples[backend], samples["ours"]) for backend in runs)
    rates = (timing.spread([1 / sample for sample in each], 1e-3) for each in samples.values())
    timing.row(f"{name}, {settings.units} units", *rates, f"{best:.1f}")


def steps(one_core):
    cases = [(512, 1, "traverse"), (512, 12, "traverse")]
    if not one_core:
        print("\nMilliseconds for one step of one cell, at batch 8192.")
        timing.header(*STEP_COLUMNS)
        cases += [
            (512, 48, "traverse"),
            (600, 10, "traverse"),
            *((units, 12, "traverse") for units in (128, 333, 1024, 2048)),
        ]
        cases += [(512, 12, method) for method in METHODS if method != "traverse"]
    for case in cases:
        with tempfile.TemporaryDirectory() as folder:
            time_steps(*case, folder)


def features():
    print("\nThousands of characters a second.")
    timing.header("features", "Switchback", "reservoirpy, NumPy", "reservoirpy, JAX", "× the faster")
    for name in ("tanh", "addressed"):
        with tempfile.TemporaryDirectory() as folder:
            time_features(name, folder)


def serial_share():
    """What a step spends outside the pass that all threads share, as a share of its CPU time.

    A cell's update is one task of that pass, so with a single cell it is serial too, and is not counted here.
    """
    timing.header("units", "cells", "optimizer", "serial µs a cell", "share", "estimated speed-up on 16 cores")
    cases = [(512, 1, "traverse"), (512, 48, "traverse"), (600, 10, "traverse"), (1024, 12, "traverse")]
    for units, cells, method in [*cases, *((512, 12, method) for method in METHODS)]:
        with tempfile.TemporaryDirectory() as folder:
            trainer, fits, batches, _ = problem(units, cells, method, folder)
            samples = [_serial_and_shared(trainer, fits, rows) for rows in batches[: max(12, 60 // cells)]][2:]
        serial, shared = map(statistics.median, zip(*samples, strict=True))
        share = serial / (serial + shared * CORES)
        speed_up = 1 / (share + (1 - share) / 16)  # Amdahl's law
        timing.row(units, cells, method, f"{serial / cells * 1e6:.0f}", f"{share:.1%}", f"{speed_up:.1f}")


def _serial_and_shared(trainer, fits, rows):
    share, spent = gradients.share, []

    def timed(*arguments):
        started = time.perf_counter()
        share(*arguments)
        if not arguments[-1]:  # the calling thread, which stays until the pass is finished
            spent.append(time.perf_counter() - started)

    with mock.patch.object(gradients, "share", timed):
        started = time.perf_counter()
        trainer.step(fits, rows)
        return time.perf_counter() - started - sum(spent), sum(spent)


def _freeze(folder, study, *, characters, epochs, units, cells, seeds=1, corpus="english.txt"):
    if not (folder / "english.txt").exists():
        _switchback(folder, "init", ".")
        (folder / "english.txt").write_text(" ".join(topics.values()) * 8)
    protocol = {"train_chars": characters, "valid_chars": 20_000, "test_chars": 20_000}
    registration = {
        "title": study,
        "seen": "Nothing.",
        "corpus": corpus,
        "protocol": protocol | {"max_epochs": epochs, "patience": epochs},
        "features": {"preset": "tanh", "units": units},
        "seeds": list(range(900, 900 + seeds)),
        "cells": {"optimizer": "traverse", "stride": 0.04, "grade": 0.25, "leg": list(range(1, cells + 1))},
        "claims": {"H": {"says": "It learns.", "holds": "all(val_bpc < 4)"}},
    }
    (folder / "registrations" / f"{study}.yaml").write_text(json.dumps(registration))
    _switchback(folder, "freeze", study)


def _switchback(folder, *arguments):
    command = [sys.executable, "-m", "switchback", "-C", str(folder), *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.DEVNULL).returncode + 1


def rates(folder):
    """Through the command line: the products of an epoch, scoring included, over its median time in the record."""
    square, characters, epochs = np.random.default_rng(0).random((2048, 2048), np.float32), 1_000_000, 6
    timing.header("units", "cells", "symbols", "GFLOP/s", "sgemm", "of sgemm")
    for units, cells, alphabet in ((600, 10, "text8"), (600, 1, "text8"), (512, 1, "text8"), (600, 3, "own")):
        study, corpus = f"s{units}-{cells}", {"file": "english.txt", "alphabet": alphabet}
        _freeze(folder, study, characters=characters, epochs=epochs, units=units, cells=cells, corpus=corpus)
        _switchback(folder, "cache", "prune", "--all")  # or this study would reuse fits of the last
        _switchback(folder, "run", study)
        lock = json.loads((folder / "registrations" / f"{study}.lock.json").read_text())
        symbols = len(lock["experiment"]["corpus"]["alphabet"] or range(27))
        fits = json.loads((folder / "results" / study / "provenance.json").read_text())["fits"].values()
        seconds = statistics.median(map(sum, zip(*(fit["epoch_seconds"] for fit in fits), strict=True)))
        ours = 2 * symbols * units * cells * (2 * (characters - characters % BATCH) + 20_000) / seconds
        bound = 1 / statistics.median(timing.interleave({"": lambda: 4096 * (square @ square).size}, ROUNDS)[""])
        timing.row(units, cells, symbols, f"{ours / 1e9:.0f}", f"{bound / 1e9:.0f}", f"{ours / bound:.0%}")


def many_seeds(folder, seeds=10, cells=2):
    """From start to exit, features included."""
    _freeze(folder, "seeds", characters=200_000, epochs=10, units=512, cells=cells, seeds=seeds)
    peer = [sys.executable, str(Path(__file__).with_name("peer_study.py")), str(folder), "seeds", str(folder / "peer")]
    contestants = {"ours": lambda: _switchback(folder, "run", "seeds")}
    contestants["peer"] = lambda: subprocess.check_call(peer) + 1
    (ours,), (theirs,) = timing.interleave(contestants, 1).values()
    scores = json.loads((folder / "peer").read_text())
    with (folder / "results" / "seeds" / "cells.csv").open() as file:
        rows = list(csv.DictReader(file))
    gap = max(abs(float(row["val_bpc"]) - scores[f"{row['seed']}/tanh/{row['cell']}"][0]) for row in rows)
    assert gap < 1e-3, f"the peer pipeline computes something else: {gap} bits apart"
    timing.header("seeds", "cells", "Switchback (s)", "reservoirpy + JAX (s)", "ratio")
    timing.row(seeds, cells, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.2f}")


if __name__ == "__main__":
    for section in sys.argv[1:] or ["serial", "rates", "seeds"]:
        with tempfile.TemporaryDirectory() as scratch:
            {"serial": lambda _: serial_share(), "rates": rates, "seeds": many_seeds}[section](Path(scratch))

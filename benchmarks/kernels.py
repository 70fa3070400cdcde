"""A training step and the reservoir, beside their peers."""

import itertools
import os
import tempfile
from pathlib import Path

import numpy as np
import peers
import timing

from switchback import optimizer
from switchback.experiments.readout import paging
from switchback.experiments.readout import reservoir
from switchback.experiments.readout import streams
from switchback.storage.cache import Cache
from switchback.experiments.readout.thread_pool import Crew
from switchback.experiments.readout.features import FeatureRequest, open_features
from switchback.experiments.readout.descent import Fit, Progress
from switchback.experiments.readout.gradients import Split
from switchback.experiments.readout.training import Trainer
from switchback.experiments.readout.presets import load_presets
from switchback.experiments.readout.settings import ALPHABET, Corpus, FeatureSet, Protocol
from switchback.storage.workspace import Workspace

ROUNDS = 5
BATCH = 8192
POOL_BYTES = 600_000_000  # far beyond the processor's caches, as real features are
PRESETS = load_presets(Workspace(Path()))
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
    paging.advise(matrix, "MADV_HUGEPAGE")
    return matrix


def time_steps(units, cells, method, folder):
    rng, count, cores = np.random.default_rng(0), POOL_BYTES // 4 // units, len(os.sched_getaffinity(0))
    distinct, picks = rng.uniform(-1, 1, (4099, units)).astype(np.float16), np.arange(count) % 4099
    padded = on_file(folder, (count, -(-units // 32) * 32))
    padded[:, :units] = distinct[picks]
    features, targets = distinct.astype(np.float32)[picks], (picks % 27).astype(np.uint8)
    kind, settings = METHODS[method]
    size = 27 * (units + 1)
    fits = [Fit("", kind(size, 0, **settings), REFERENCE, Progress(np.zeros(size))) for _ in range(cells)]
    trainer = Trainer({"train": Split(padded, targets)}, units, 0, cells, Crew(cores))
    contestants = {"ours": (lambda rows: trainer.step(fits, rows), cells)}
    rivals = {"jax": peers.Jax(features, targets, method, [settings] * cells, 0)}
    rivals |= {
        n: peer(features, targets, method, [settings], 0)
        for n, peer in (("torch", peers.PyTorch), ("numpy", peers.NumPy))
    }
    contestants |= {name: (peer.step, len(peer.cells)) for name, peer in rivals.items()}
    batches = streams.batches(0, 0, count, BATCH)
    for rows, (step, _) in itertools.product(batches[:3], contestants.values()):
        step(rows)
    for name, peer in rivals.items():
        error = np.linalg.norm(peer.weights() - fits[0].progress.weights) / np.linalg.norm(peer.weights())
        assert error < 1e-3, f"{name} computes something else: relative difference {error}"

    def work(step, together):
        upcoming, steps = itertools.cycle(batches), max(2, 48 * 512 // units // max(together, 3))
        return lambda: together * len([step(next(upcoming)) for _ in range(steps)])

    square = rng.random((2048, 2048), np.float32)
    flops = 4 * BATCH * 27 * units * (2 if method == "angle" else 1)
    timed = {name: work(*contestant) for name, contestant in contestants.items()}
    samples = timing.interleave(timed | {"sgemm": lambda: 2 * 2048 * (square @ square).size / flops}, ROUNDS)
    ratios = [timing.ratio(samples[name], samples["ours"]) for name in (*rivals, "sgemm")]
    times = (timing.spread(each, 1e3) for each in samples.values())
    timing.row(units, cells, cores, method, *times, *(f"{ratio:.2f}" for ratio in ratios[:-1]), f"{ratios[-1]:.0%}")


def time_features(name, folder):
    """Ours includes drawing the weights, writing the cache file and hashing it."""
    settings, rows, theirs = FeatureSet(name=name, **PRESETS["features"][name]), 1_000_000, 20_000
    symbols = np.random.default_rng(0).integers(27, size=rows + 301).astype(np.uint8)
    text, crew = np.frombuffer(ALPHABET, np.uint8)[symbols].tobytes(), Crew(len(os.sched_getaffinity(0)))
    corpus = Corpus(name="random", length=len(text), sha256="", valid_start=0, test_start=0)
    protocol = REFERENCE.model_copy(update={"train_chars": rows, "valid_chars": 100, "test_chars": 100})
    network, cache = reservoir.draw(settings, 0), Cache(Path(folder), 10**10)
    runs = {backend: peers.reservoirpy_states(network, symbols[:theirs], backend) for backend in ("numpy", "jax")}

    def ours(check=()):
        cache.discard_features("key")
        with open_features(cache, FeatureRequest("key", corpus, protocol, settings, 0), text, crew, len) as (splits, _):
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
        cases += [(512, 48, "traverse"), *((units, 12, "traverse") for units in (128, 333, 1024, 2048))]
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

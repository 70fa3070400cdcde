import math
import os
import subprocess
from pathlib import Path

import numba
import numpy as np
import pytest
from support import SMALL

from switchback import optimizer
from switchback.experiments.readout.gradients import Readouts, Split
from switchback.experiments.readout.kernels import elementary, simd
from switchback.experiments.readout.kernels.threads import ThreadPool
from switchback.experiments.readout.keys import load_presets
from switchback.experiments.readout.settings import Protocol
from switchback.experiments.readout.training import Descent, Trainer


def problem(units, rows=1500, storage="float16", classes=27):
    rng = np.random.default_rng(units)
    features = np.zeros((rows, -(-units // 32) * 32), storage)
    features[:, :units] = rng.normal(size=(rows, units))
    return Split(features, rng.integers(classes, size=rows).astype(np.uint8)), rng


@pytest.mark.parametrize(
    ("units", "batch", "storage", "classes"),
    [
        (5, 1, "float16", 27),
        (32, 128, "float32", 2),
        (100, 1333, "float16", 256),
        (300, 257, "float32", 27),
        (130, 700, "float16", 40),
    ],
)
def test_loss_and_gradient_match_torch(units, batch, storage, classes):
    import torch

    split, rng = problem(units, storage=storage, classes=classes)
    readouts, rows = Readouts((classes, units + 1), 3, ThreadPool(2)), rng.choice(1500, batch, replace=False)
    vectors = list(rng.normal(size=(3, readouts.size)) * np.array([[0], [0.1], [1]]))
    scores, (gradients, nats) = (
        readouts.score(split, vectors),
        readouts.evaluate_batch(split, rows, vectors, with_loss=True),
    )
    inputs, targets = torch.tensor(split.features[:, :units]).double(), torch.tensor(split.targets).long()
    for vector, gradient, loss, (bpc, blocks) in zip(vectors, gradients, nats, scores, strict=True):
        weights = torch.tensor(vector.reshape(classes, -1), requires_grad=True)
        logits = inputs @ weights[:, :-1].T + weights[:, -1]
        losses = torch.nn.functional.cross_entropy(logits, targets, reduction="none")
        losses[rows].mean().backward()
        assert loss == pytest.approx(losses[rows].mean().item(), rel=1e-6)
        np.testing.assert_allclose(gradient, weights.grad.numpy().ravel(), atol=2e-6)
        expected = losses.detach().numpy().reshape(100, -1).mean(axis=1) / math.log(2)
        np.testing.assert_allclose([bpc, *blocks], [expected.mean(), *expected], rtol=2e-6)


@pytest.mark.parametrize("classes", [27, 100])
def test_bits_depend_on_neither_threads_nor_neighbours(classes):
    split, rng = problem(150, classes=classes)
    vector, results = rng.normal(size=classes * 151), set()
    for threads, slots, slot in [(1, 1, 0), (5, 1, 0), (2, 2, 1), (3, 17, 9), (20, 40, 39)]:
        readouts = Readouts((classes, 151), slots + 1, ThreadPool(threads))
        vectors = [np.full(readouts.size, [np.nan, 1e30, 1][other % 3]) for other in range(slots)]
        vectors[slot] = vector
        for _ in range(3):  # threads that are late for one pass must do no harm to the next
            gradients, losses = readouts.evaluate_batch(split, np.arange(1400), vectors, with_loss=True)
            results.add((gradients[slot].tobytes(), losses[slot], readouts.score(split, vectors)[slot][0]))
    assert len(results) == 1


@pytest.mark.parametrize(("clip", "threads"), [(0.05, 1), (100, 30)])
def test_steps_taken_inside_a_pass_equal_those_of_the_classes_to_the_bit(clip, threads):
    cells = [
        (optimizer.SGD, {"lr": 0.3}),
        (optimizer.SGD, {"lr": 1e300}),  # to infinity, and then to NaN
        (optimizer.Momentum, {"lr": 1, "beta": 0.7}),
        (optimizer.Adam, {"lr": 0.01, "beta1": 0.8, "beta2": 0.9, "epsilon": 0.001}),
        (optimizer.Straight, {"stride": 0.2}),
        (optimizer.Traverse, {"stride": 0.2, "grade": 0.3, "leg": 2}),
    ]
    (split, rng), shape = problem(37), (27, 38)
    protocol = Protocol(**load_presets(Path())["protocols"]["quick"] | {"clip": clip, "momentum": 0.8})
    subclasses = [(type("Subclass", (kind,), {}), settings) for kind, settings in cells]
    fits = [Descent.start(kind, settings, protocol, shape, 0) for kind, settings in cells + subclasses]
    in_place = [fit.weights for fit in fits]
    trainer = Trainer({"train": split}, protocol, shape, 0, len(fits), ThreadPool(threads))
    for _ in range(7):
        trainer.step(fits, rng.choice(1500, 200))
    assert [fit.weights is weights for fit, weights in zip(fits, in_place, strict=True)] == [True] * 6 + [False] * 6
    for compiled, plain in zip(fits[:6], fits[6:], strict=True):
        assert plain.weights.any()
        np.testing.assert_array_equal(compiled.weights, plain.weights)


def test_vectors_of_another_size_or_too_many_are_refused():
    split, readouts = problem(5)[0], Readouts((27, 6), 1, ThreadPool(1))
    for vectors in ([np.zeros(27 * 5)], [np.zeros(27 * 6)] * 2):
        with pytest.raises(ValueError, match=r"at most 1 vectors of shape \(162,\)"):
            readouts.score(split, vectors)


def test_own_exp_tanh_and_log_match_numpy():
    @numba.njit
    def apply(singles, doubles, sums):
        for at in range(0, singles.size, 8):
            simd.store(singles, at, elementary.exp_of_negative(simd.load(singles, at, 8)))
            simd.store(doubles, at, elementary.tanh(simd.load(doubles, at, 8)))
        for at in range(sums.size):
            sums[at] = elementary.log_of_sum(sums[at])

    given = np.linspace(-60, 0, 8000, dtype=np.float32), np.sinh(np.linspace(-8, 8, 8000)), np.linspace(1, 256, 8000)
    singles, doubles, sums = (values.copy() for values in given)
    apply(singles, doubles, sums)
    np.testing.assert_allclose(singles, np.exp(given[0].astype(float)), rtol=2e-7)
    np.testing.assert_allclose(doubles, np.tanh(given[1]), rtol=0, atol=1e-15)
    np.testing.assert_allclose(sums, np.log(given[2]), rtol=0, atol=1e-11)


@pytest.mark.slow
@pytest.mark.parametrize("features", ["", "+avx,+avx2,+fma,+f16c"], ids=["no vector extensions", "AVX2"])
def test_other_processors_give_the_same_record(lab, features):
    if features and "avx2" not in numba.core.codegen.get_host_cpu_features().replace("-avx2", ""):
        pytest.skip("this processor cannot run AVX2")
    cells = "cells:\n  - {optimizer: angle, accept: true}\n  - {optimizer: adam, lr: 0.01}\n"
    lab.fit("small", SMALL.replace("cells:\n  -", cells + "  -", 1).replace("max_epochs: 6", "max_epochs: 2"))
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    done = subprocess.run(lab.command("reproduce", "small"), env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

import math
import os
import subprocess

import numba
import numpy as np
import pytest
from support import SMALL

from switchback.experiments.readout.thread_pool import Crew
from switchback.experiments.readout.kernels import elementary, simd
from switchback.experiments.readout.gradients import Readouts, Split


def problem(units, rows=1500, storage="float16"):
    rng = np.random.default_rng(units)
    features = np.zeros((rows, -(-units // 32) * 32), storage)
    features[:, :units] = rng.normal(size=(rows, units))
    return Split(features, rng.integers(27, size=rows).astype(np.uint8)), rng


@pytest.mark.parametrize(
    ("units", "batch", "storage"),
    [(5, 1, "float16"), (32, 128, "float32"), (100, 1333, "float16"), (300, 257, "float32")],
)
def test_loss_and_gradient_match_torch(units, batch, storage):
    import torch

    split, rng = problem(units, storage=storage)
    readouts, rows = Readouts(units, 3, Crew(2)), rng.choice(1500, batch, replace=False)
    vectors = rng.normal(size=(3, readouts.size)) * np.array([[0], [0.1], [1]])
    for slot, vector in enumerate(vectors):
        readouts.place(slot, vector)
    readouts.evaluate_batch(split, rows, 3, with_loss=True)
    inputs, targets = torch.tensor(split.features[:, :units]).double(), torch.tensor(split.targets).long()
    for slot, vector in enumerate(vectors):
        weights = torch.tensor(vector.reshape(27, -1), requires_grad=True)
        losses = torch.nn.functional.cross_entropy(
            inputs @ weights[:, :-1].T + weights[:, -1], targets, reduction="none"
        )
        losses[rows].mean().backward()
        assert readouts.loss(slot) == pytest.approx(losses[rows].mean().item(), rel=1e-6)
        np.testing.assert_allclose(readouts.gradient(slot), weights.grad.numpy().ravel(), atol=2e-6)
        bpc, blocks = readouts.score(split, 3)[slot]
        expected = losses.detach().numpy().reshape(100, -1).mean(axis=1) / math.log(2)
        np.testing.assert_allclose([bpc, *blocks], [expected.mean(), *expected], rtol=1e-6)


def test_bits_depend_on_neither_threads_nor_neighbours():
    split, rng = problem(150)
    vector, results = rng.normal(size=27 * 151), set()
    for threads, slots, slot in [(1, 1, 0), (2, 2, 1), (3, 17, 9), (20, 40, 39)]:
        readouts = Readouts(150, slots, Crew(threads))
        for other in range(slots):
            readouts.place(other, vector if other == slot else np.full(readouts.size, [np.nan, 1e30, 1][other % 3]))
        readouts.evaluate_batch(split, np.arange(1400), slots, with_loss=True)
        results.add((readouts.gradient(slot).tobytes(), readouts.loss(slot), readouts.score(split, slots)[slot][0]))
    assert len(results) == 1


def test_own_exp_tanh_and_log_match_numpy():
    @numba.njit
    def apply(singles, doubles, sums):
        for at in range(0, singles.size, 8):
            simd.store(singles, at, elementary.exp_of_negative(simd.load(singles, at, 8)))
            simd.store(doubles, at, elementary.tanh(simd.load(doubles, at, 8)))
        for at in range(sums.size):
            sums[at] = elementary.log_of_sum(sums[at])

    given = np.linspace(-60, 0, 8000, dtype=np.float32), np.sinh(np.linspace(-8, 8, 8000)), np.linspace(1, 27, 8000)
    singles, doubles, sums = (values.copy() for values in given)
    apply(singles, doubles, sums)
    np.testing.assert_allclose(singles, np.exp(given[0].astype(float)), rtol=2e-7)
    np.testing.assert_allclose(doubles, np.tanh(given[1]), rtol=0, atol=1e-15)
    np.testing.assert_allclose(sums, np.log(given[2]), rtol=0, atol=1e-11)


def test_a_processor_without_vector_extensions_or_fma_gives_the_same_record(lab):
    cells = "cells:\n  - {optimizer: angle, accept: true}\n  - {optimizer: adam, lr: 0.01}\n"
    lab.record("small", SMALL.replace("cells:\n  -", cells + "  -", 1).replace("max_epochs: 6", "max_epochs: 2"))
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    done = subprocess.run(lab.command("reproduce", "small"), env=environment, capture_output=True, text=True)
    assert "identical to the record" in done.stdout, done.stderr

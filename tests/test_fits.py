"""Whole fits against a plain float64 loop written from the paper's equations."""

import math
import random

import numpy as np
import pytest
from support import SMALL

from switchback.experiments.readout import corpus as corpora
from switchback.experiments.readout import reservoir, streams
from switchback.experiments.readout.settings import Protocol
from switchback.experiments.readout.training import Descent
from switchback.model.experiment import Capacity
from switchback.optimizer import SGD
from switchback.workflow.jobs import FitJob
from switchback.workflow.progress import Reporter


def run(lab, study, fits, threads=1):
    FitJob(lab.task(study), fits, Capacity(threads, 10**10), Reporter()).fit()


def plain_features(network, text, start, rows):
    matrix, state = reservoir.dense(network.columns, network.values), np.zeros(network.settings.units)
    symbols, found = list(text[start : start + rows + 301]), []
    for symbol in symbols[:-1]:
        state = matrix @ state + network.inputs[symbol]
        state = np.tanh(state) if network.settings.activation == "tanh" else state
        found.append([*state.astype(np.float16), 1.0])
    return np.array(found[300:], float), np.eye(len(network.inputs))[symbols[301:]]


def plain_fit(splits, seed, stride, grade=1.0, leg=1):
    def probabilities(weights, inputs):
        exps = np.exp(inputs @ weights.T)
        return exps / exps.sum(axis=1, keepdims=True)

    def bpc(weights, split):
        return -np.log2((probabilities(weights, split[0]) * split[1]).sum(axis=1)).mean()

    (inputs, targets), valid, test = splits
    weights, momentum = np.zeros((2, targets.shape[1], inputs.shape[1]))
    across, step, trace, tests = streams.gaussian(streams.optimizer_stream(seed), weights.shape), 0, [], []
    for epoch in range(6):
        for rows in streams.batches(seed, epoch, 6000, 500):
            gradient = (probabilities(weights, inputs[rows]) - targets[rows]).T @ inputs[rows] / 500
            momentum = 0.9 * momentum + 0.1 * gradient * min(1, 1 / (np.linalg.norm(gradient) + 1e-6))
            down = momentum / np.linalg.norm(momentum)
            across = across - (across * down).sum() * down
            across /= np.linalg.norm(across)
            weights = weights - stride * (grade * down + math.sqrt(1 - grade**2) * (-1) ** (step // leg) * across)
            step += 1
        trace.append(bpc(weights, valid))
        tests.append(bpc(weights, test))
    return trace, tests[int(np.argmin(trace))]


@pytest.mark.parametrize("alphabet", ["text8", "own"])
def test_the_record_matches_a_plain_float64_loop(lab, alphabet):
    lab.fit("small", SMALL.replace("text.txt", f"{{file: text.txt, alphabet: {alphabet}}}"))
    lock, traces = lab.lock("small"), lab.rows("small", "traces.csv")
    corpus, characters = lock.experiment.corpus, lab.read("text.txt")
    numbers = {character: number for number, character in enumerate(sorted(set(characters)))}
    text = [numbers[c] for c in characters] if alphabet == "own" else corpora.symbols(corpus, lab.workspace.site)
    assert corpus.classes == (len(numbers) if alphabet == "own" else 27)
    for settings in lock.experiment.features:
        spans = (0, 6000), (corpus.valid_start, 1000), (corpus.test_start, 1000)
        splits = [plain_features(reservoir.draw(settings, 5, corpus.classes), text, *span) for span in spans]
        for row in (row for row in lab.rows("small") if row["features"] == settings.name):
            cell = {key: value for key, value in lock.cells[row["cell"]].settings.items() if key != "optimizer"}
            trace, test = plain_fit(splits, 5, **cell)
            ours = [float(t["val_bpc"]) for t in traces if (t["features"], t["cell"]) == (settings.name, row["cell"])]
            assert ours == pytest.approx(trace, abs=2e-6)
            assert float(row["test_bpc"]) == pytest.approx(test, abs=2e-6)


def test_grade_one_is_straight_to_the_bit(recorded):
    for name in ("traces.csv", "blocks.csv"):
        ours, theirs = (
            [r | {"cell": ""} for r in recorded.rows("small", name) if r["cell"] == c] for c in ("c3", "a1")
        )
        assert ours == theirs != []


def test_batches_are_a_fresh_permutation_without_the_partial_batch():
    first, second = (streams.batches(0, epoch, 1050, 100) for epoch in (0, 1))
    assert first.shape == (10, 100)
    assert len(set(first.ravel())) == 1000
    assert not np.array_equal(first, second)


@pytest.mark.parametrize(
    ("trace", "stopped", "expected"),
    [
        ([4, 3, 3.5, 3], "patience", {"best_epoch": 2, "val_bpc": 3, "swing": 1, "rebound": 0.5}),
        ([5, 4, 4.25, 3, 2], "max_epochs", {"best_epoch": 5, "val_bpc": 2, "swing": 3, "rebound": 0.25}),
        ([4, 9.6], "tripwire", None),
        ([math.nan], "tripwire", None),
    ],
)
def test_stopping_rules(trace, stopped, expected):
    protocol = Protocol.model_construct(max_epochs=5, patience=2, tripwire=9.5)
    fit = Descent(SGD(1, lr=1), protocol, np.zeros(1))
    for bpc in trace:
        assert fit.stopped is None
        fit.close_epoch(bpc, [])
    assert fit.stopped == stopped
    if expected:
        assert expected.items() <= fit.outcome((1.0, [])).values.items()


MIXED = SMALL.replace("max_epochs: 6", "max_epochs: 6, patience: 2").replace(
    "cells:\n",
    """cells:
  - {optimizer: angle, h: 0.002, accept: [false, true], max_gradients: 61}
  - {optimizer: [adam, sgd, momentum], lr: 0.3}
  - {optimizer: straight, stride: 500}
""",
    1,
)


def test_a_record_is_the_same_whatever_the_cores_and_the_companions(lab, other_lab):
    lab.fit("mixed", MIXED)
    other_lab.freeze("mixed", MIXED)
    fits = other_lab.lock("mixed").possible_fits
    random.Random(0).shuffle(fits)
    for part in (fits[:1], fits[1:4], fits[4:]):
        run(other_lab, "mixed", part, threads=3)
    other_lab.fit("mixed")
    assert lab.record_bytes("mixed") == other_lab.record_bytes("mixed")
    rows = {row["cell"]: row for row in lab.rows("mixed") if row["features"] == "addressed"}
    assert [(rows[c]["gradients"], rows[c]["stopped"]) for c in ("c1", "c2")] == [("61", "max_gradients")] * 2
    assert (rows["c1"]["epochs"], rows["c2"]["epochs"]) == ("3", "2")  # 12 steps an epoch, at 2 and 3 gradients
    assert 0 < float(rows["c1"]["theta"]) < 1
    assert (rows["c6"]["status"], rows["c6"]["val_bpc"], rows["c6"]["epochs"]) == ("diverged", "", "1")
    lab.cli("audit", "mixed")


def test_fits_resume_from_checkpoints_at_different_epochs(lab, recorded_bytes, interrupt_at_checkpoint):
    lab.freeze("small", SMALL)
    saved = interrupt_at_checkpoint(10)
    with pytest.raises(KeyboardInterrupt):
        lab.fit("small")
    lab.fit("small")
    assert len(saved) == 8 * 5  # no epoch was run twice
    assert lab.record_bytes("small") == recorded_bytes


@pytest.mark.parametrize(
    ("seeds", "protocol", "capacity", "expected"),
    [
        (1, "", Capacity(64, 10**11), [(4, 16, False)] * 2),
        (1, "", Capacity(2, 10**11, cells_per_job=3), [(2, 2, True)] * 4),
        (10, "", Capacity(2, 10**11), [(40, 1, False)] * 2),
        (10, "", Capacity(2, 10**9), [(80, 2, False)]),
        (2, "", Capacity(16, 10**11), [(4, 4, False)] * 4),
        (10, "", Capacity(2, 10**11, cluster_jobs=5), [(16, 1, False)] * 5),
        (3, "max_epochs: 100000", Capacity(2, 10**11), [(4, 2, True)] * 6),
    ],
)
def test_jobs_suit_the_study_and_the_machine(lab, seeds, protocol, capacity, expected):
    text = SMALL.replace("[5]", str(list(range(seeds)))).replace("max_epochs: 6", protocol or "max_epochs: 6")
    lock = lab.freeze("s", text)
    batches = lock.experiment.batches(lock, lab.workspace.site, lock.possible_fits, capacity)
    assert [(len(batch.fits), batch.threads, bool(batch.features)) for batch in batches] == expected
    assert sorted(fit for batch in batches for fit in batch.fits) == sorted(lock.possible_fits)


def test_seeds_fitted_in_turn_in_memory_give_what_cached_features_give(other_lab, recorded):
    lab = other_lab
    ours, theirs = lab.fit("many", SMALL.replace("[5]", "[4, 5]")), recorded.load("small")
    assert not list(lab.root.glob("cache/large/*"))
    assert [row for row in lab.rows("many") if row["seed"] == "5"] == recorded.rows("small")
    for fit, facts in theirs.record.provenance.fits.items():
        assert all(ours.record.provenance.fits[fit][key] == facts[key] for key in ours.lock.experiment.stage_hashes)

"""The audit can fail: each planted fault is named, even after the record's hashes have been forged to fit."""

import csv
import io
import json
import math
import shutil
import sys

import numpy as np
import pytest
from scipy import stats
from support import SMALL

from switchback.audit import auditing, uncertainty
from switchback.judge import estimates
from switchback.lifecycle import amending
from switchback.model.outcome import Fit, Outcome, Status
from switchback.storage import records

OWN = """\
title: Tuned
seen: Nothing.
experiment: {function: "train.py:run", metric: val/acc, goal: max, test_metric: test/acc, metrics: [seconds]}
cells: {optimizer: [new, old], lr: [1, 2, 4]}
tune: {over: lr, seeds: [100, 101]}
seeds: [0, 1, 2, 3]
anchor: {optimizer: old}
claims:
  Gain: {says: It gains., cells: optimizer == 'new', estimate: mean(delta), above: 0}
promote: Gain
"""
UNTUNED = OWN.replace("tune: {over: lr, seeds: [100, 101]}\n", "")
DIVERGED = Outcome(Status.DIVERGED)


def accuracy(settings, seed):
    """Both optimizers are best at 2. The new one gains on validation, and loses on test."""
    base, gain = 80 - abs(settings["lr"] - 2), (settings["optimizer"] == "new") * (10 + seed % 4)
    return {"val/acc": base + gain, "test/acc": base - gain, "seconds": 3}


def own(project, text=OWN, score=accuracy, study="small"):
    project.write("train.py", "def run(settings, seed): ...\n")
    project.freeze(study, text)
    return project.record(study, score)


def audit(project, study="small", version=None):
    return auditing.audit(project.workspace, study, version)


def failures(project):
    return [f"{note.kind}: {note.text}" for note in audit(project).failures]


def disclosed(project, study="small"):
    result = audit(project, study)
    assert result.failures == []
    return [note.kind for note in result.disclosures]


def rewrite(project, name, change):
    rows, text = change(project.rows("small", name)), io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    project.write(f"results/small/{name}", text.getvalue())
    project.rehash("small")


def rewrite_verdicts(project, change):
    change(content := json.loads(project.read("results/small/verdicts.json")))
    project.write("results/small/verdicts.json", json.dumps(content))
    project.rehash("small")


def first_row(**changes):
    return lambda rows: [rows[0] | changes, *rows[1:]]


def test_a_sound_record_passes_without_corpus_or_cache_and_is_left_alone(recorded):
    before = recorded.record_bytes("small")
    shutil.rmtree(recorded.root / "cache")
    (recorded.root / "text.txt").unlink()
    result = audit(recorded)
    assert (result.failures, result.checks["grade-1 identity"], result.can_rescore) == ([], 12, True)
    assert (auditing.rescore(recorded.workspace, "small"), recorded.record_bytes("small")) == (None, before)


@pytest.mark.parametrize(
    ("name", "change", "named"),
    [
        ("cells.csv", first_row(val_bpc="3.5"), "score: 5/tanh/c1: val_bpc is 3.5"),
        ("cells.csv", first_row(test_bpc="3.5"), "score: 5/tanh/c1: test_bpc is 3.5"),
        ("cells.csv", first_row(anchor="c2"), "anchor: 5/tanh/c1: its anchor is 'c2'"),
        ("cells.csv", first_row(delta="0.25"), "delta: 5/tanh/c1: delta is 0.25"),
        ("cells.csv", first_row(leg="3"), "setting: 5/tanh/c1: leg is 3"),
        ("cells.csv", first_row(amplitude="0.2"), "derived: 5/tanh/c1: amplitude is 0.2"),
        ("cells.csv", first_row(epochs="5"), "stopping: 5/tanh/c1"),
        ("cells.csv", first_row(status="diverged"), "stopping: 5/tanh/c1: its status is diverged"),
        ("cells.csv", first_row(val_bpc="x"), "integrity: the record is too damaged"),
        ("cells.csv", first_row(seed="x"), "integrity: the record is too damaged"),
        ("cells.csv", lambda rows: rows[1:], "completeness: 5/tanh/c1: 0 rows"),
        ("cells.csv", lambda rows: rows + rows[:1], "completeness: 5/tanh/c1: 2 rows"),
        ("blocks.csv", lambda rows: rows[1:], "score: 5/tanh/c1"),
        ("traces.csv", lambda rows: rows[1:], "completeness: 5/tanh/c1: its trace"),
        (
            "traces.csv",
            lambda rows: [
                row | {"val_bpc": "4.6"} if (row["cell"], row["epoch"]) == ("c3", "3") else row for row in rows
            ],
            "grade-1 identity: 5/tanh/c3 has 4.6 at epoch 3",
        ),
    ],
)
def test_an_edited_record(recorded, name, change, named):
    rewrite(recorded, name, change)
    assert any(failure.startswith(named) for failure in failures(recorded))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda v: v["claims"]["H2"].update(verdict="hit"), "verdict: H2: recorded as hit; derived again, it is miss"),
        (lambda v: v["claims"]["H2"].update(verdict="unjudgeable"), "verdict: H2: recorded as unjudgeable"),
        (lambda v: v["claims"]["H1"].update(alternative="hit"), "verdict: H1's alternative"),
        (lambda v: v["claims"]["H1"].update(thin=True), "margin: H1: thin"),
        (lambda v: v["claims"]["H2"]["cells"].pop(), "selection: H2: verdicts.json"),
        (lambda v: v["claims"].pop("H2"), "verdict: verdicts.json does not hold"),
        (lambda v: v.update(promoted=False), "promotion: promoted is False"),
    ],
)
def test_a_wrong_verdict(recorded, change, named):
    rewrite_verdicts(recorded, change)
    assert [failure[: len(named)] for failure in failures(recorded)] == [named]


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("<= 0.5", "<= 0.6", "margin: H1"),
        ('"anchor": "a1"', '"anchor": "c3"', "anchor: c1: the lock pairs it with c3"),
        ('"anchor": "a1"', '"anchor": null', "anchor: c1: the lock pairs it with None"),
        ('"leg": 16', '"leg": 17', "completeness: the lock lacks the cell"),
        ("stride * leg * sqrt(1 - grade ** 2)", "stride * leg", "derived: c1: the lock's amplitude"),
        ('"5/tanh/c2",\n', "", "selection: H2: the lock"),
    ],
)
def test_an_edited_lock(recorded, old, new, named):
    path = "registrations/small.lock.json"
    frozen = recorded.read(path)
    recorded.edit(path, old, new)
    assert "integrity: the lock was edited after it was frozen" in failures(recorded)
    recorded.write(path, frozen)
    recorded.forge_lock("small", old, new)
    assert any(failure.startswith(named) for failure in failures(recorded))


def test_cached_weights_are_scored_again(recorded):
    result = auditing.rescore(recorded.workspace, "small")
    assert (result.fits, result.failures) == (8, [])
    assert result.largest_difference < 1e-6
    first, second = (recorded.load("small").provenance.fits[f"5/tanh/{c}"]["weights_sha256"] for c in ("c1", "c2"))
    recorded.edit("results/small/provenance.json", first, second)
    found = auditing.rescore(recorded.workspace, "small").failures
    assert [note.text.split(" is ")[0] for note in found] == ["5/tanh/c1: val_bpc", "5/tanh/c1: test_bpc"]


def test_void_fits_and_several_seeds(lab):
    study = SMALL.replace("[5]", "[5, 6]").replace(">= 2", ">= 3")
    study = study.replace("cells:\n", "cells:\n  - {optimizer: traverse, stride: 90, grade: 0.001, leg: 2}\n", 1)
    cells = lab.fit("small", study).cells
    deltas = list(cells.query("features == 'tanh' and cell == 'c3'")["delta"])
    spreads = {(entry.features, entry.cell): entry for entry in audit(lab).across_seeds}
    assert (len(spreads), spreads["tanh", "c3"].sd) == (6, pytest.approx(np.std(deltas, ddof=1)))
    rewrite_verdicts(lab, lambda v: v["claims"]["H1"].update(verdict="hit"))
    assert failures(lab)[0] == "verdict: H1: recorded as hit; derived again, it is unjudgeable"


def test_every_shipped_record_passes_and_disclosures_are_not_failures(paper):
    ws = paper.workspace
    found = {(s, v): audit(paper, s, v) for s in ws.studies() for v in records.folders(ws, s)}
    assert len(found) >= 10
    assert [result.failures for result in found.values() if result.failures] == []
    notes = {note.kind: note.text for note in found["traverse-seed0", 0].disclosures}
    assert notes["match of opposite signs"].startswith("S3 counts 0/addressed/c7")
    assert {"cut off while improving", "rebound under the tripwire", "differs on the test split"} <= notes.keys()


def test_what_an_earlier_judge_rounded_is_a_disclosure_but_no_other_fault_of_its_records(released):
    assert "corrected verdict" in disclosed(released, "scores")
    assert audit(released, "scores").claims["Tie"].verdict == "hit"
    kept = released.read("results/scores/verdicts.json")
    released.write("results/scores/verdicts.json", kept.replace('"miss"', '"hit"'))  # Gap is a miss by 1
    released.rehash("scores")
    assert any(note.text.startswith("Gap: recorded as hit") for note in audit(released, "scores", 0).failures)


def test_todays_judge_has_no_such_excuse(project):
    claim = "  Tie: {says: A tie., holds: 'mean(seconds / 9) * 3 >= 1'}\npromote"
    assert own(project, UNTUNED.replace("promote", claim)).claims["Tie"].verdict == "hit"
    rewrite_verdicts(project, lambda v: v["claims"]["Tie"].update(verdict="miss", margin=-3e-50))
    assert failures(project) == ["verdict: Tie: recorded as miss; derived again, it is hit"]


def test_only_a_claim_whose_outcomes_all_have_a_counterpart_is_judged_on_test(project):
    claims = {
        "Metric": ("all(`val/acc` > anchor.`val/acc`)", "miss"),
        "Chosen": ("best(delta, by=seconds) != 0", "hit"),
        "Other": ("all(seconds < 5)", None),
        "Mixed": ("all(delta > seconds)", None),
        "Test": ("all(test_delta < 0)", None),
        "Status": ("all(status == 'ok')", None),
        "Curve": ("all(reach(`val/acc` > 0) < 9)", None),
    }
    lines = "".join(f'  {n}: {{says: x, cells: "optimizer == \'new\'", holds: "{c[0]}"}}\n' for n, c in claims.items())
    own(project, UNTUNED.replace("promote", f"{lines}promote"))
    found = {name: claim.on_test for name, claim in audit(project).claims.items()}
    assert found == {"Gain": "miss"} | {name: on_test for name, (_, on_test) in claims.items()}
    own(project, OWN.replace("test_metric: test/acc, ", ""), study="untested")
    assert audit(project, "untested").claims["Gain"].on_test is None


# Estimates and tuning


def test_the_t_quantile_is_scipys():
    for freedom in (1, 2, 3, 4, 9, 30, 101, 2000):
        for confidence in (0.5, 0.9, 0.95, 0.999, 0.99999):
            theirs = stats.t.isf((1 - confidence) / 2, freedom)
            assert uncertainty.t_quantile(confidence, freedom) == pytest.approx(theirs, rel=1e-9)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda v: v["claims"]["Gain"]["estimate"].update(low=9.45), "estimate: Gain"),  # 9.4457 is right
        (lambda v: v["claims"]["Gain"]["estimate"].update(n=5), "estimate: Gain"),
        (lambda v: v["claims"]["Gain"].update(estimate=None), "estimate: Gain"),
        (lambda v: v["claims"]["Gain"].update(verdict="inconclusive"), "verdict: Gain"),
        (lambda v: v["choices"][0].update(cell="c1"), "tuning: new: c1 was chosen; the scores give c2"),
        (lambda v: v["choices"][0]["means"].update(c1=None), "tuning: new: the recorded means"),
        (lambda v: v["choices"].pop(), "tuning: verdicts.json has not"),
    ],
)
def test_a_wrong_estimate_or_choice(project, change, named):
    own(project)
    assert failures(project) == []
    rewrite_verdicts(project, change)
    assert failures(project)[0].startswith(named)


@pytest.mark.parametrize(
    ("estimate", "scale", "verdict"),
    [
        ("mean(sqrt(`val/acc` / 7) ** 2 * 7 / `val/acc`) - 1", 1, "miss"),  # exactly on the bound, but for rounding
        ("mean(sqrt(`val/acc`) ** 2 / `val/acc`), below: 1", 1, "miss"),
        ("mean(delta)", 1e-200, "hit"),
        ("mean(delta)", 1e300, "hit"),
        ("mean(exp(delta))", 100, "unjudgeable"),  # past the range of a double
    ],
)
def test_estimates_at_the_limits_of_arithmetic(project, estimate, scale, verdict):
    text = OWN.replace("mean(delta)", estimate)
    found = own(project, text, lambda *fit: {name: value * scale for name, value in accuracy(*fit).items()})
    assert (found.claims["Gain"].verdict, failures(project)) == (verdict, [])


def test_a_judge_with_the_wrong_quantile_is_caught(project, monkeypatch):
    honest = estimates.t_quantile
    monkeypatch.setattr(estimates, "t_quantile", lambda confidence, seeds: honest(confidence, seeds + 1))
    assert own(project).claims["Gain"].verdict == "hit"
    assert [note.kind for note in audit(project).failures] == ["margin", "estimate"]


def test_the_choice_is_derived_from_the_tuning_rows_by_the_goal(project):
    own(project)
    rewrite(project, "cells.csv", first_row(**{"val/acc": "1000"}))
    assert "tuning: new: c2 was chosen; the scores give c1" in failures(project)
    assert "completeness: 0/c1: 0 rows in cells.csv; the lock has 1" in failures(project)


@pytest.mark.parametrize(
    "design",
    [
        "cells: {x: [0.5, 1.0]}\nanchor: {x: 1}",
        "cells: {x: [1, 1.0], y: [a, b]}\nanchor: {x: 1.0}",
        "cells: [{y: [1.0, 1]}, {x: [a], y: [1.0]}]\nanchor: {y: 1}",
        "cells: [{lr: [0.5]}, {x: a}, {x: b, lr: [0.5, 2]}]\nanchor: {x: c}\ntune: {over: lr, seeds: [9]}",
        "cells: {x: ['=1', '', a`b, 1e300, true, null, [1, null], {a: [1.0]}]}\nanchor: {x: null}",
    ],
)
def test_unusual_designs_pass(project, design):
    claims = "\nseeds: [0]\nclaims: {H: {says: x, holds: all(seconds < 1)}}"
    own(project, OWN[: OWN.index("cells:")] + design + claims, lambda *_: {"val/acc": 1, "test/acc": 1, "seconds": 1})
    assert failures(project) == []


def test_a_tuned_anchor_of_another_method_keeps_its_own_settings(lab):
    cells = "{optimizer: adam, lr: [0.01, 0.1]}, {optimizer: momentum, lr: [0.1, 1], beta: 0.5}"
    text = SMALL[: SMALL.index("cells:")] + f"cells: [{cells}]\ntune: {{over: lr, seeds: [9]}}\n"
    text += "anchor: {optimizer: momentum}\nclaims: {H: {says: x, cells: optimizer == 'adam', holds: all(delta < 0)}}"
    lab.fit("small", text.replace("max_epochs: 6", "max_epochs: 1"))
    assert failures(lab) == []
    lab.forge_lock("small", '"anchor": "g2"', '"anchor": "c3"')
    assert "anchor: c1: the lock pairs it with c3; the rule gives g2" in failures(lab)


def test_a_lock_whose_groups_hide_a_rival_is_caught(project):
    own(project)
    project.forge_lock("small", '"over": [\n   "lr"', '"over": [\n   "lr", "optimizer"')
    assert any(failure.startswith("tuning: the lock's groups") for failure in failures(project))


@pytest.mark.parametrize(
    ("old", "new", "score", "kinds"),
    [
        ("", "", accuracy, []),
        ("goal: max", "goal: min", accuracy, ["winner at the edge"] * 2),
        ("[1, 2, 4]", "[2, 3, 4]", accuracy, ["winner at the edge"] * 2),
        ("[100, 101]", "[3, 101]", accuracy, ["tuning seeds also judged"]),
        (
            "{optimizer: [new, old], lr: [1, 2, 4]}",
            "[{optimizer: new, lr: [1, 2, 3, 4]}, {optimizer: old, lr: [1, 2, 4]}]",
            accuracy,
            ["unequal tuning budgets"],
        ),
        ("", "", lambda s, seed: DIVERGED if (s["lr"], seed) == (4, 100) else accuracy(s, seed), []),
        ("", "", lambda s, seed: DIVERGED if seed == 100 else accuracy(s, seed), ["no sound setting"] * 2),
    ],
)
def test_what_tuning_discloses(project, old, new, score, kinds):
    own(project, OWN.replace(old, new).replace("mean(delta)", "mean(test_delta)"), score)
    assert disclosed(project) == kinds


@pytest.mark.parametrize(
    ("has_looked", "seeds", "kinds"),
    [
        (False, "[0, 1, 2, 3, 4]", []),
        (True, "[0, 1, 2, 3, 4]", ["seeds added after a look"]),
        (True, "[0, 1, 2]", ["seeds dropped after a look"]),
    ],
)
def test_seeds_changed_by_an_amendment(project, has_looked, seeds, kinds):
    text = UNTUNED.replace("mean(delta)", "mean(test_delta)")
    project.write("train.py", "def run(settings, seed): ...\n")
    project.freeze("small", text)
    if has_looked:
        project.record("small", accuracy)
    project.register("small", text.replace("[0, 1, 2, 3]", seeds))
    amending.amend(project.workspace, "small", "Other seeds.")
    project.record("small", accuracy)
    assert disclosed(project) == kinds


def test_seeds_added_under_a_new_name(project):
    text = UNTUNED.replace("mean(delta)", "mean(test_delta)")
    for study, seeds in (("first", "[0, 1, 2, 3]"), ("more", "[0, 1, 2, 3, 4]"), ("fresh", "[7, 8, 9]")):
        own(project, text.replace("[0, 1, 2, 3]", seeds), study=study)
    assert (disclosed(project, "more"), disclosed(project, "fresh")) == (["seeds added after a look"], [])


def test_a_record_made_elsewhere_is_disclosed_and_its_table_is_kept_under_a_hash(project):
    own(project, OWN.replace('function: "train.py:run"', "external: A cluster.").replace("(delta", "(test_delta"))
    assert disclosed(project) == ["not run by Switchback"]
    project.write("results/small/source.csv", "seed,other\n")
    assert failures(project) == ["integrity: source.csv was edited after recording"]


def test_the_work_grows_in_proportion_to_the_cells(project):
    """Counted in calls, since a timing would depend on the machine."""
    holds = "all(max(delta) - mean(delta) < 1, per=lr) and all(abs(delta - mean(delta)) < count() + 1)"
    calls = []
    for groups in (15, 60):
        text = UNTUNED.replace("[1, 2, 4]", f"{list(range(groups))}, width: [1, 2]").replace("[0, 1, 2, 3]", "[0]")
        text = text.replace("estimate: mean(delta), above: 0", f"holds: '{holds}'")
        own(project, text, lambda s, seed: DIVERGED if s["lr"] == 0 else accuracy(s, seed), f"s{groups}")
        assert audit(project, f"s{groups}").failures == []
        calls.append([])
        sys.setprofile(lambda *_: calls[-1].append(None))
        try:
            audit(project, f"s{groups}")
        finally:
            sys.setprofile(None)
    assert len(calls[1]) < 4.1 * len(calls[0])


# Intervals on Δ


def test_an_interval_is_the_t_interval_on_five_batch_means(recorded):
    blocks = {(r["features"], r["cell"], r["split"]): r for r in recorded.rows("small", "blocks.csv")}
    entry = next(entry for entry in audit(recorded).differences if entry.fit == "5/tanh/c2")
    for split, found in (("valid", entry.delta_interval), ("test", entry.test_delta_interval)):
        ours, theirs = (np.array([float(blocks["tanh", c, split][f"b{i}"]) for i in range(100)]) for c in ("c2", "a1"))
        expected = stats.ttest_1samp((ours - theirs).reshape(5, 20).mean(axis=1), 0).confidence_interval()
        assert found == pytest.approx(tuple(expected), rel=1e-5)
    assert uncertainty.intervals(recorded.load("small").record)[Fit(5, ("tanh",), "c2")] == entry.delta_interval


def coverage(series, truth):
    """Of our intervals, and of those that take the blocks for independent."""
    misses = np.abs(series.mean(axis=1) - truth)
    ours = np.mean(misses < [uncertainty.half_width(blocks) for blocks in series.tolist()])
    naive = np.mean(misses < 1.96 * series.std(axis=1) / math.sqrt(series.shape[1]))
    print(f"covered by batch means {ours:.1%}, by single blocks {naive:.1%}, of {len(series)}")
    return ours, naive


@pytest.mark.parametrize(("correlation", "singly"), [(0, 0.95), (0.18, 0.89), (0.3, 0.84), (0.43, 0.78), (0.6, 0.66)])
def test_intervals_cover_95_percent_when_neighbouring_blocks_are_correlated(correlation, singly):
    series = np.random.RandomState(1).normal(size=(10_000, 130))
    for block in range(1, 130):
        series[:, block] += correlation * series[:, block - 1]
    assert coverage(series[:, 30:], 0) == (pytest.approx(0.95, abs=0.01), pytest.approx(singly, abs=0.02))


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, 2, 3])
def test_coverage_of_a_whole_corpus_whose_topics_drift(shared_data, order):
    """What an n-gram model gains from one more character, on windows of text8 as long as a validation split."""
    text = np.maximum(np.fromfile(shared_data / "text8-10m.txt", np.uint8).astype(int) - 96, 0)

    def losses(length):
        context = sum((text[3 - back : -back] * 27 ** (back - 1) for back in range(1, length + 1)), text[3:] * 0)
        counts = np.bincount(context * 27 + text[3:], minlength=27 ** (length + 1)).reshape(-1, 27) + 0.5
        return -np.log2(counts / counts.sum(axis=1, keepdims=True))[context, text[3:]]

    gain = losses(order) - losses(order - 1)
    ours, naive = coverage(gain[:9_800_000].reshape(49, 100, 2000).mean(axis=2), gain.mean())
    assert ours > 0.75 > 0.6 > naive

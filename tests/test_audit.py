"""The audit can fail: each planted fault is named, even after the record's hashes have been forged to fit."""

import csv
import io
import json
import shutil

import numpy as np
import pytest
from support import SMALL

from switchback.expressions import values
from switchback.judge import verdicts
from switchback.pipeline import collection


def audit(lab, study="small", status=0, *options):
    return json.loads(lab.cli("audit", study, "--json", *(options or ["--no-weights"]), status=status).out)


def failures(lab):
    return [f"{failure['kind']}: {failure['text']}" for failure in audit(lab, status=1)["failures"]]


def rewrite(lab, name, change):
    rows = change(lab.rows("small", name))
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    lab.write(f"results/small/{name}", text.getvalue())
    lab.rehash("small")


def first_row(**changes):
    return lambda rows: [rows[0] | changes, *rows[1:]]


def test_a_sound_record_passes_without_corpus_or_cache_and_is_left_alone(recorded):
    before = recorded.record_bytes("small")
    shutil.rmtree(recorded.root / "cache")
    (recorded.root / "text.txt").unlink()
    result = audit(recorded, "small", 0, "--weights")
    assert (result["failures"], result["checks"]["grade-1 identity"], "rescoring" in result) == ([], 12, False)
    assert recorded.record_bytes("small") == before


@pytest.mark.parametrize(
    ("name", "change", "named"),
    [
        ("cells.csv", first_row(val_bpc="3.5"), "score: 5/tanh/c1: val_bpc is 3.5"),
        ("cells.csv", first_row(test_bpc="3.5"), "score: 5/tanh/c1: test_bpc is 3.5"),
        ("cells.csv", first_row(anchor="c2"), "anchor: 5/tanh/c1: its anchor is 'c2'"),
        ("cells.csv", first_row(delta="0.25"), "delta: 5/tanh/c1: delta is 0.25"),
        ("cells.csv", first_row(amplitude="0.2"), "derived: 5/tanh/c1: amplitude is 0.2"),
        ("cells.csv", first_row(epochs="5"), "stopping: 5/tanh/c1"),
        ("cells.csv", first_row(status="diverged"), "stopping: 5/tanh/c1: its status is diverged"),
        ("cells.csv", first_row(val_bpc="x"), "integrity: the record is too damaged"),
        ("cells.csv", lambda rows: rows[1:], "completeness: 5/tanh/c1: 0 rows"),
        ("cells.csv", lambda rows: rows + rows[:1], "completeness: 5/tanh/c1: 2 rows"),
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
    ("old", "new", "named"),
    [
        ('"verdict": "miss"', '"verdict": "hit"', "verdict: H2: recorded as hit; derived again, it is miss"),
        ('"alternative": "miss"', '"alternative": "hit"', "verdict: H1's alternative"),
        ('"promoted": true', '"promoted": false', "promotion: promoted is False"),
    ],
)
def test_a_wrong_verdict(recorded, old, new, named):
    recorded.edit("results/small/verdicts.json", old, new)
    recorded.rehash("small")
    assert [failure[: len(named)] for failure in failures(recorded)] == [named]


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("<= 0.5", "<= 0.6", "margin: H1"),
        ('"anchor": "a1"', '"anchor": "c3"', "anchor: c1: the lock pairs it with c3"),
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
    assert failures(recorded)[0].startswith(named)


@pytest.mark.parametrize(
    ("module", "name", "fault", "named"),
    [
        (values, "subtract", lambda a, b: values.add(b, values.negative(a)), "delta: "),
        (values, "conjunction", lambda truths: max(truths, key=lambda truth: truth.margin), "margin: H2"),
        (verdicts, "promotion", lambda rule, truths: False, "promotion: "),
    ],
)
def test_a_wrong_formula_in_the_judge(recorded, monkeypatch, module, name, fault, named):
    shutil.rmtree(recorded.root / "results")
    monkeypatch.setattr(module, name, fault)
    collection.record_study(recorded.fit("small"), with_failures=False)
    recorded.cli("verify")  # which uses the judge, and so cannot see it
    assert any(failure.startswith(named) for failure in failures(recorded))


def test_cached_weights_are_scored_again_and_the_pages_say_how_that_went(recorded):
    recorded.cli("report")
    result = audit(recorded, "small", 0, "--weights")["rescoring"]
    assert (result["fits"], result["failures"]) == (8, [])
    assert result["largest_difference"] < 1e-6
    assert "Failures: 0." in recorded.read("results/small/README.md")
    assert "the weights of 8 fits differ" in recorded.read("results/small/README.md")
    origin = json.loads(recorded.read("results/small/provenance.json"))
    first, second = (origin["fits"][fit]["weights_sha256"] for fit in ("5/tanh/c1", "5/tanh/c2"))
    recorded.edit("results/small/provenance.json", first, second)
    assert audit(recorded, "small", 1, "--weights")["rescoring"]["failures"][0]["text"].startswith("5/tanh/c1: val_bpc")
    assert all("Failures: 2." in recorded.read(page) for page in ("results/small/README.md", "reports/small.html"))


def test_intervals_match_the_normal_approximation(recorded):
    blocks = {(r["features"], r["cell"], r["split"]): r for r in recorded.rows("small", "blocks.csv")}
    ours, theirs = (
        np.array([float(blocks["tanh", cell, "valid"][f"b{i}"]) for i in range(100)]) for cell in ("c2", "a1")
    )
    centre, error = (ours - theirs).mean(), (ours - theirs).std() / 10
    entry = next(entry for entry in audit(recorded)["differences"] if entry["fit"] == "5/tanh/c2")
    assert entry["delta_interval"] == pytest.approx([centre - 1.96 * error, centre + 1.96 * error], abs=0.25 * error)


def test_void_fits_and_several_seeds(lab):
    study = SMALL.replace("[5]", "[5, 6]").replace(
        "cells:\n", "cells:\n  - {optimizer: traverse, stride: 90, grade: 0.001, leg: 2}\n", 1
    )
    assert lab.record("small", study.replace(">= 2", ">= 3"))["claims"]["H1"]["verdict"] == "unjudgeable"
    assert len(audit(lab)["across_seeds"]) == 6
    lab.edit("results/small/verdicts.json", '"verdict": "unjudgeable"', '"verdict": "hit"')
    lab.rehash("small")
    assert failures(lab)[0] == "verdict: H1: recorded as hit; derived again, it is unjudgeable"


def test_disclosures_are_not_failures(shipped, lab):
    result = audit(shipped, "traverse-seed0")
    found = {disclosure["kind"]: disclosure["text"] for disclosure in result["disclosures"]}
    assert result["failures"] == []
    assert found["match of opposite signs"].startswith("S3 counts 0/addressed/c7")
    assert {"cut off while improving", "rebound under the tripwire", "differs on the test split"} <= found.keys()
    lab.record("small", SMALL + "thin: 0.9\n")
    assert [d["text"][:11] for d in audit(lab)["disclosures"] if d["kind"] == "thin margin"] == ["H1 is a hit"]

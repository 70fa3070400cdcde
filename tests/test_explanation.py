import json
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import REPOSITORY, Project
from test_language import CLAIMS, COLUMN

from switchback.judge import corrections, explanation, table, verdicts
from switchback.model import wording
from switchback.model.errors import SwitchbackError
from switchback.model.outcome import Outcome, Status
from switchback.model.plan import Plan

PAPER = Project(REPOSITORY)
STUDY = """\
title: Four cells
seen: Nothing.
experiment: {external: By hand., metric: x, metrics: [y]}
cells: {paired: {n: [1, 2, 3, 4], g: [a, b, a, b]}}
seeds: [0]
claims:
  H: {says: It holds., holds: all(x > 0)}
"""


def rows_of(why):
    return [
        dict(zip(why.header, row.fields, strict=True)) | {"met": row.met, "decides": row.decides} for row in why.rows
    ]


@pytest.fixture(scope="module")
def four(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("four")).freeze("four", STUDY)


def table_for(lock, holds, xs, ys=None):
    """None stands for a fit that diverged."""
    lock = lock.revised(claims={"H": lock.claims["H"].revised(holds=holds)})
    outcomes = [
        Outcome(Status.DIVERGED) if x is None else Outcome(Status.OK, {"x": x, "y": y})
        for x, y in zip(xs, ys or xs, strict=True)
    ]
    return table.build(Plan(lock), dict(zip(lock.possible_fits, outcomes, strict=True)))


def test_a_miss_names_the_fit_that_fell_short_and_by_how_much():
    why = PAPER.load("traverse-seed0").explain("R1")
    assert why.sentence == "Missed: at stride 1, Δ is −0.0034, which is 0.0066 short of −0.01."
    recorded = {row["stride"]: row for row in PAPER.rows("traverse-seed0") if row["features"] == "addressed"}
    shown = {row["stride"]: row for row in rows_of(why)}
    assert {stride: (row["met"], row["decides"]) for stride, row in shown.items()} == {
        "0.4": (True, False),
        "1": (False, True),
    }
    for column in ("amplitude", "val_bpc"):
        assert float(shown["1"][column]) == pytest.approx(float(recorded["1"][column]), abs=1e-4)
    assert (why.value, shown["1"]["needed"]) == (float(recorded["1"]["delta"]), "< −0.01")


def test_an_unjudgeable_claim_names_what_diverged_and_where_it_holds():
    why = PAPER.load("angle-readout").explain("A1")
    cause, holds = why.sentence.split(";")
    assert all(part in cause for part in ("addressed", "angle", "h 0.01", "diverged")) and "tanh" in holds
    assert [(row.fields[0], row.met) for row in why.rows if not row.is_detail] == [("tanh", True), ("addressed", None)]


@pytest.mark.parametrize("study", sorted(path.parent.name for path in REPOSITORY.glob("results/*/verdicts.json")))
def test_every_shipped_claim_is_judged_as_recorded_and_shows_each_column_that_it_reads(study):
    loaded = PAPER.load(study)
    for name, recorded in json.loads(PAPER.read(f"results/{study}/verdicts.json"))["claims"].items():
        derived = loaded.claims[name].model_dump(mode="json")
        assert {key: derived[key] for key in recorded} == recorded
        claim, why = loaded.lock.claims[name], loaded.explain(name)
        read = set(f"{claim.cells} {claim.rule} {claim.gate}".translate(dict.fromkeys(map(ord, "(),="), " ")).split())
        columns = {"Δ" if column == "delta" else column for column in read & loaded.table.vocabulary.kinds.keys()}
        assert {column.replace("test_delta", "test Δ") for column in columns} <= set(why.header)
        assert any(row.decides for row in why.rows) or recorded["verdict"] == "unjudgeable"


@pytest.mark.parametrize(
    ("holds", "counted", "met", "deciding"),
    [
        ("all(x > 1.5)", "3 of 4 fits", [False, True, True, True], 1),
        ("not any(x < 1.5)", "3 of 4 fits", [False, True, True, True], 1),
        ("any(x > 3.5)", "1 of 4 fits, at least 1 needed", [False, False, False, True], 4),
        ("count(x > 1.5) > 2", "3 of 4 fits, at least 3 needed", [False, True, True, True], 2),
        ("2 > count(x > 3.5)", "1 of 4 fits, at most 1 allowed", [False, False, False, True], 3),
        ("all(mean(x) < 2.5, per=g)", "1 of 2 groups", [True, False], 3),
        ("any(x > 3.9) and any(x < 2)", "2 of 2 conditions", [False] * 3 + [True] * 2 + [False] * 3, 4),
        ("max(x) > 9 or min(x) < 2", "1 of 2 conditions, at least 1 needed", [False, True], 1),
    ],
)
def test_counts_and_rows_are_of_what_the_claim_tests(four, holds, counted, met, deciding):
    cells = table_for(four, holds, [1, 2, 3, 4])
    why = explanation.explain(cells, "H")
    assert wording.count(verdicts.judge_claim(cells, "H")) == counted
    assert ([row.met for row in why.rows if not row.is_detail], why.value) == (met, deciding)


def test_a_value_is_shown_with_enough_digits_to_differ_from_its_threshold(four):
    why = explanation.explain(table_for(four, "all(x <= 0.01)", [0, 0, 0, 0.0100003]), "H")
    assert "0.0100003" in why.sentence and "0.0100003" in why.rows[3].fields


@settings(suppress_health_check=[HealthCheck.too_slow])
@given(CLAIMS, COLUMN, COLUMN, st.sets(st.integers(0, 3), max_size=2))
def test_any_claim_can_be_explained_in_step_with_its_verdict(four, holds, xs, ys, void):
    cells = table_for(four, holds, [None if index in void else x for index, x in enumerate(xs)], ys)
    verdict, why = verdicts.judge_claim(cells, "H").verdict, explanation.explain(cells, "H")
    assert why.sentence.lower().startswith(verdict)
    assert why.rows and {len(row.fields) for row in why.rows} == {len(why.header)}
    assert any(row.decides for row in why.rows) == (verdict != "unjudgeable")


@pytest.mark.parametrize("holds", ["all(max(delta) > mean(x), per=g)", "all(x > mean(x) or count(x > 1) > 3)"])
def test_work_grows_in_proportion_to_the_cells_and_groups(project, holds):
    def calls(groups):
        grid = f"cells: {{g: {list(range(groups))}, n: [1, 2, 3, 4, 5]}}\nanchor: {{n: 0}}"
        text = STUDY.replace("cells: {paired: {n: [1, 2, 3, 4], g: [a, b, a, b]}}", grid)
        lock = project.freeze(f"g{groups}", text.replace("all(x > 0)", repr(holds)))
        outcomes = {fit: Outcome(Status.OK, {"x": index % 7 / 3}) for index, fit in enumerate(lock.possible_fits)}
        events = []
        sys.setprofile(lambda *_: events.append(None))
        try:
            explanation.explain(table.build(Plan(lock), outcomes), "H")
        finally:
            sys.setprofile(None)
        return len(events)

    assert calls(75) < 5.2 * calls(15)


def test_an_honest_record_of_the_first_judge_shows_both_verdicts(released):
    claims = released.load("scores").claims
    assert (claims["Tie"].verdict, claims["Tie"].margin, claims["Tie"].correction.recorded) == ("hit", 0, "miss")
    assert [name for name, claim in claims.items() if claim.correction] == ["Tie"]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("verdicts.json", '"margin": -3e-50', '"margin": -4e-50'),
        ("verdicts.json", '"verdict": "hit"', '"verdict": "miss"'),
        ("verdicts.json", '"promoted": true', '"promoted": false'),
        ("cells.csv", "a,3,1,ok,2,", "a,3,1,ok,3,"),
    ],
)
def test_a_correction_does_not_excuse_damage(released, name, old, new):
    folder = released.load("scores").record.folder.relative_to(released.root / "results")
    released.edit(f"results/{folder}/{name}", old, new)
    released.rehash(str(folder))
    with pytest.raises(SwitchbackError, match="not the verdicts"):
        _ = released.load("scores").verdicts


def test_a_record_of_todays_judge_gets_no_such_allowance(released):
    study = released.load("scores")
    derived, recorded = verdicts.judge(study.table), study.record.verdicts
    assert corrections.reconcile(study.table, derived, recorded, corrections.REVISION) is None


@pytest.mark.parametrize(("status", "mentioned"), [("ok", False), ("diverged", True)])
def test_a_rule_for_divergence_is_quoted_only_if_it_was_used(project, status, mentioned):
    claim = {"says": "s", "estimate": "the(9 if status == 'diverged' else loss)", "below": 99}
    study = {"title": "t", "seen": "s", "experiment": {"external": "e", "metric": "loss"}, "cells": {"x": 1}}
    project.freeze("s", study | {"seeds": [0, 1, 2], "claims": {"H": claim}})
    found = project.record("s", lambda _, seed: Outcome(Status(status if seed == 0 else "ok"), {"loss": seed}))
    assert found.claims["H"].estimate.value == (4 if mentioned else 1)
    assert ("diverged" in found.explain("H").sentence) == mentioned

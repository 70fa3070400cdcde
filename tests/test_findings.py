"""A claim's standing counts every attempt at it, and each seed once."""

import random
import shutil
from dataclasses import replace

import pytest

from switchback.lifecycle import amending, programme
from switchback.lifecycle.findings import Attempt, Finding, Standing, _count, findings, seed_list
from switchback.lifecycle.programme import State
from switchback.model.outcome import Outcome
from switchback.model.verdicts import Verdict

CODE = "def run(settings, seed):\n    return {'loss': settings['size'], 'other': 0}\n"
STUDY = {
    "title": "A gain",
    "seen": "Nothing.",
    "experiment": {"function": "own.py:run", "metric": "loss", "metrics": ["other"]},
    "seeds": [0],
    "cells": {"size": 2},
    "anchor": {"size": 1},
    "claims": {"H": {"says": "It gains.", "holds": "all(delta < 0)"}},
    "promote": "H",
}
ESTIMATE = {"H": {"says": "It gains.", "estimate": "mean(delta)", "below": 0}}


def attempt(project, study, deltas, **changes):
    """Freeze and record a study whose Δ on each seed is given. None is a failed fit."""
    project.write("own.py", CODE)
    project.write("else.py", CODE)
    project.freeze(study, STUDY | {"seeds": list(deltas)} | changes)
    return record(project, study, deltas)


def record(project, study, deltas):
    def score(settings, seed):
        if deltas[seed] is None:
            return Outcome.failure("crashed")
        return dict.fromkeys(("loss", "other"), 10.0 + deltas[seed] * (settings["size"] == 2))

    return project.record(study, score)


def finding(project, study="first", claim="H"):
    return findings(project.workspace).of(study)[claim]


def counted(found):
    return {each.study: each.counted_as for each in found.attempts if each.counts}


@pytest.mark.parametrize(
    ("studies", "standing", "held", "failed"),
    [
        ([{0: -1}], "held once", [0], []),
        ([{0: -1, 1: -1, 2: -1}], "held once", [0, 1, 2], []),
        ([{0: 1}, {1: 1}], "missed", [], [0, 1]),
        ([{0: None}], "undecided", [], []),
        ([{0: -1}, {1: None}], "held once", [0], []),
        ([{0: -1}, {1: -1}], "confirmed", [0, 1], []),
        ([{0: -1}, {0: -1}], "held once", [0], []),
        ([{0: -1}, {0: -1, 1: -1}], "held once", [0, 1], []),  # the second knew how seed 0 would go
        ([{0: -1}, {1: 1}], "not replicated", [0], [1]),
        ([{0: -1}, {1: 1, 2: -1, 3: -1}], "contested", [0, 2, 3], [1]),
        ([{0: -1}, {1: -1}, {2: 1}], "contested", [0, 1], [2]),
        ([{0: 1}, {0: -1}], "contested", [], [0]),
        ([{0: None}, {0: -1}], "exploratory", [0], []),
    ],
)
def test_standing(project, studies, standing, held, failed):
    for name, deltas in zip(("first", "second", "third"), studies, strict=False):
        attempt(project, name, deltas)
    found = finding(project)
    assert (found.standing, found.held_on, found.failed_on) == (standing, held, failed)
    assert len(found.attempts) == len(studies)


def test_studies_that_share_only_a_rule_are_no_attempts_at_each_other(project):
    attempt(project, "first", {0: -1})
    function = STUDY["experiment"]
    others = {
        "function": {"experiment": function | {"function": "else.py:run"}},
        "metric": {"experiment": function | {"metric": "other", "metrics": ["loss"]}},
        "cells": {"cells": {"size": 2, "depth": 3}},
        "anchor": {"anchor": {"size": 0}},
        "threshold": {"claims": {"H": {"says": "It gains.", "holds": "all(delta < 0.5)"}}},
    }
    for seed, (name, changes) in enumerate(others.items(), 1):
        attempt(project, name, {seed: -1}, **changes)
    assert [(each.standing, len(each.attempts)) for each in findings(project.workspace)] == [("held once", 1)] * 6


def test_another_name_wording_or_company_does_not_hide_an_attempt(project):
    attempt(project, "first", {0: -1})
    claims = {"K": {"says": "Other words.", "cells": "size < 3 and size > 1", "holds": "all( delta<0 )"}}
    attempt(project, "quiet", {1: 1}, cells={"size": [7, 2.0]}, claims=claims, promote="K")
    assert counted(finding(project)) == {"first": "hit", "quiet": "miss"}
    assert finding(project).promoted_by == ["first"]
    assert project.load("first").promoted is True


def test_a_derived_column_counts_by_its_definition(project):
    claims = {"H": {"says": "It gains.", "holds": "all(delta < bar)"}}
    for seed, (name, bar) in enumerate({"first": "size - 2", "same": "size - 2", "lax": "size + 9"}.items()):
        attempt(project, name, {seed: -1}, claims=claims, derived={"bar": bar})
    assert counted(finding(project)) == {"first": "hit", "same": "hit"}


def test_a_tuned_claim_is_the_same_if_it_chooses_among_the_same_cells(project):
    for seed, (name, rates) in enumerate({"first": [1, 2], "same": [2, 1], "wider": [1, 2, 3]}.items()):
        tuned = {"cells": {"size": [1, 2], "rate": rates}, "tune": {"over": "rate", "seeds": [9]}}
        claims = {"H": STUDY["claims"]["H"] | {"cells": "size == 2"}}
        attempt(project, name, {seed: -1, 9: -1}, seeds=[seed], claims=claims, **tuned)
    assert counted(finding(project)) == {"first": "hit", "same": "hit"}
    assert finding(project).standing == "confirmed"  # sharing the tuning seeds shows nothing of the judged ones


def test_a_declared_replication_of_something_else_is_shown_and_not_counted(project):
    attempt(project, "first", {0: -1})
    attempt(project, "bent", {1: 1}, replicates="first", anchor={"size": 0})
    project.freeze("waiting", STUDY | {"seeds": [2], "replicates": "first"})
    found = finding(project)
    assert found.standing == "held once"
    assert [(each.study, each.verdict, each.counts) for each in found.related] == [("bent", "miss", False)]
    assert [(each.study, each.state) for each in found.attempts if not each.verdict] == [("waiting", State.FROZEN)]


def test_an_attempt_on_other_data_is_shown_and_one_with_other_code_counts(project):
    experiment = STUDY["experiment"] | {"data": "set.bin"}
    for seed, (name, data) in enumerate({"first": "a", "recoded": "a", "elsewhere": "b"}.items()):
        project.write("set.bin", data)
        project.write("helper.py", f"# {name}")
        attempt(project, name, {seed: seed - 0.5}, experiment=experiment)
    found = finding(project)
    assert counted(found) == {"first": "hit", "recoded": "miss"}
    assert ["other code" in each.summary for each in found.attempts] == [False, True]
    assert [each.study for each in found.related] == ["elsewhere"]


def test_a_removed_estimate_keeps_its_seeds(project):
    project.commit()
    attempt(project, "first", {0: 1.0, 1: -0.1, 2: 1.1}, claims=ESTIMATE)
    project.commit()
    project.git("revert", "--no-edit", "HEAD")
    [found] = findings(project.workspace)
    assert (found.held_on, found.failed_on, found.attempts[0].is_removed) == ([1], [0, 2], True)


def test_an_estimate_has_seeds_and_is_not_confirmed_by_the_same_ones(project):
    deltas = dict(enumerate([-1.0, -1.1, -0.9, -1.2, -1.0, 0.1]))
    assert attempt(project, "first", deltas, claims=ESTIMATE).claims["H"].verdict == "hit"
    assert attempt(project, "more", deltas | {6: -1.0}, claims=ESTIMATE).claims["H"].verdict == "hit"
    attempt(project, "vague", {7: -1.0, 8: 1.0}, claims=ESTIMATE)
    found = finding(project)
    assert counted(found) == {"first": "hit", "vague": "inconclusive"}
    assert (found.standing, found.held_on, found.failed_on) == ("held once", [0, 1, 2, 3, 4, 6, 7], [5, 8])
    attempt(project, "fresh", {10: -1.0, 11: -1.1, 12: -0.9}, claims=ESTIMATE)
    assert finding(project).standing == "confirmed"


@pytest.mark.parametrize("how", ["revert", "rm", "rm the record", "rm in a merged branch"])
def test_a_failed_replication_still_counts_once_removed_from_git(project, how):
    attempt(project, "first", {0: -1})
    attempt(project, "second", {1: -1})
    project.commit()
    project.git("switch", "-c", "side")
    attempt(project, "failed", {2: 1, 3: -1})
    project.commit()
    if how == "revert":
        project.git("revert", "--no-edit", "HEAD")
    else:
        paths = ["results/failed", "results/ledger.d/failed.*"] + ["registrations/failed.*"] * (how != "rm the record")
        project.git("rm", "-r", *paths)
        project.commit()
    if "merged" in how:
        project.git("switch", "main")
        project.git("merge", "--no-ff", "--no-edit", "side")
    project.git("clone", ".", "../clone")
    clone = replace(project, root=project.root.parent / "clone")
    found = finding(clone)
    assert (found.standing, found.held_on, found.failed_on) == ("contested", [0, 1, 3], [2])
    assert [each.study for each in found.attempts if each.is_removed] == ["failed"]
    assert clone.freeze("again", STUDY | {"seeds": [3, 4]}).already_run == ["3/c1", "3/a1"]


def test_a_study_deleted_outside_git_leaves_a_caveat(project):
    attempt(project, "first", {0: -1})
    attempt(project, "failed", {1: 1})
    shutil.rmtree(project.root / "results/failed")
    assert finding(project).standing == "not replicated"
    for path in project.root.glob("registrations/failed.*"):
        path.unlink()
    status = programme.statuses(project.workspace)[-1]
    assert (status.study, status.state, "1 miss" in status.notes[0]) == ("failed", State.DELETED, True)
    assert ["failed" in caveat for caveat in findings(project.workspace).caveats] == [True]


def test_a_threshold_loosened_by_amendment_is_another_claim_and_exploratory(project):
    attempt(project, "first", {0: 1})
    project.edit("registrations/first.yaml", "delta < 0", "delta < 2")
    amending.amend(project.workspace, "first", "Too strict.")
    record(project, "first", {0: 1})
    assert [each.standing for each in findings(project.workspace)] == ["missed", "exploratory"]


def test_the_shipped_claims(paper):
    statuses = programme.statuses(paper.workspace)
    found = findings(paper.workspace, statuses)
    r1, r2 = (found.of("traverse-seed1")[name] for name in ("R1", "R2"))
    missed = [int(s) for s, each in paper.load("traverse-replication").claims["R1"].per_seed.items() if each.margin < 0]
    assert (r1.study, r1.standing, r1.failed_on, len(r1.held_on)) == ("traverse-seed0", "contested", [0, *missed], 4)
    assert counted(r1) == {"traverse-seed0": "miss", "traverse-seed1": "hit", "traverse-replication": "miss"}
    assert r1.promoted_by == ["traverse-seed1"]
    assert (r2.standing, r2.held_on) == ("confirmed", [0, 1, 3, 4, 5, 6])
    r3, v1 = found.of("traverse-seed1")["R3"], found.of("traverse-replication")["V1"]
    assert (r3.label, len(counted(r3)), r3.promoted_by) == ("S1 = R3", 3, ["traverse-seed1"])
    assert (v1.standing, v1.held_on, v1.seeds_sentence) == ("held once", [], "Held on seeds 3–6 taken together.")
    later = next(status.later for status in statuses if status.study == "traverse-seed0")
    assert {("traverse-seed1", "replicates"), ("traverse-replication", "reads")} <= set(later)
    assert not found.caveats


def test_a_study_that_extends_another_is_listed_with_it(project):
    attempt(project, "first", {0: -1})
    project.freeze("next", {"title": "More", "seen": "The first.", "extends": "first", "seeds": [1]})
    assert programme.statuses(project.workspace)[0].later == [("next", "extends")]


def test_repeating_attempts_changes_no_count_and_never_confirms():
    generator = random.Random(0)
    for _ in range(300):
        truth = {seed: generator.choice([Verdict.HIT, Verdict.HIT, Verdict.MISS]) for seed in range(6)}
        studies = [generator.sample(range(6), generator.randint(1, 3)) for _ in range(generator.randint(1, 4))]
        once, twice = (Finding("s", "H", "", is_pooled=False) for _ in range(2))
        for found, designs in ((once, studies), (twice, studies * 2)):
            for seeds in designs:
                on_seeds = {seed: truth[seed] for seed in seeds}
                verdict = Verdict.MISS if Verdict.MISS in on_seeds.values() else Verdict.HIT
                found.attempts.append(Attempt("s", 0, "H", seeds, verdict, on_seeds=on_seeds))
            _count(found)
        used = {seed for seeds in studies for seed in seeds}
        assert once.held_on == sorted(seed for seed in used if truth[seed] == Verdict.HIT)
        assert (once.standing, once.sentence) == (twice.standing, twice.sentence)
        assert once.standing != Standing.CONFIRMED or (len(used) > 1 and not once.failed_on)


def test_seeds_are_listed_in_runs():
    assert [seed_list(seeds) for seeds in ([4], [0, 1], [6, 1, 3, 4, 5])] == ["seed 4", "seeds 0, 1", "seeds 1, 3–6"]

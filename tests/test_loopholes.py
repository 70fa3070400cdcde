"""Each way of cheating that other pre-registration tools allow is refused or disclosed."""

import json
import shutil

import pytest
from support import SMALL, words
from test_findings import CODE, STUDY, attempt, finding, record

from switchback.lifecycle import amending, freezing, programme, verification
from switchback.lifecycle.programme import State
from switchback.lifecycle.verification import MarkKind, Order
from switchback.model.errors import InputError
from switchback.model.lock import Pilot
from switchback.model.values import digest_of
from switchback.registration import drafting
from switchback.storage import ledger, locks, seals
from switchback.storage.files import mutex

DRAFT, LOCK = "registrations/small.yaml", "registrations/small.lock.json"


def status(project, study):
    return next(each for each in programme.statuses(project.workspace) if each.study == study)


def problems(project, study):
    return " ".join(verification.verify(project.workspace, study).problems)


def marks(project, study):
    return [mark.kind for mark in verification.evidence(project.workspace, project.lock(study)).marks]


def amend(project, study):
    return amending.amend(project.workspace, study, "A reason.").amendment


def look(project, study):
    lock = project.lock(study)
    ledger.enter(project.workspace, lock, lock.possible_fits[:1])


# Amendments


def test_amending_after_a_look_is_marked_and_the_first_verdict_stays(recorded):
    before = recorded.record_bytes("small")
    recorded.edit(DRAFT, "all(delta < -1)", "all(delta < 1)")
    assert "H2" in recorded.cli("amend", "small", "--reason", "A wrong sign.").out
    assert words(recorded.judged("small"))["H2"] == "miss"  # until the amendment has been run
    judged = recorded.fit("small")
    assert [(c.verdict, c.deviating) for c in judged.claims.values()] == [("hit", False), ("hit", True)]
    assert [each.claims for each in judged.verdicts.amendment.earlier] == [{"H1": "hit", "H2": "miss"}]
    shown = " ".join(recorded.cli("judge", "small").out.split())
    assert "originally miss" in shown
    assert "A wrong sign." in shown
    assert "first judged 1 hit, 1 miss" in status(recorded, "small").notes
    assert recorded.record_bytes("small") == before
    recorded.cli("verify")
    recorded.cli("audit", "small", "--no-weights")


def test_a_withdrawn_claim_stays_on_show_and_a_later_amendment_clears_no_mark(recorded):
    recorded.register("small", SMALL[: SMALL.index("  H2")] + "promote: H1\n")
    amend(recorded, "small")
    recorded.edit(DRAFT, "A small study", "A study")
    assert amend(recorded, "small").deviating == ["H2"]
    recorded.fit("small")
    assert "H2 was withdrawn after results; originally miss" in recorded.cli("judge", "small").out


def test_a_look_counts_even_without_a_record_or_a_cache(project):
    project.write("own.py", CODE)
    project.freeze("first", STUDY)
    project.edit("registrations/first.yaml", "< 0", "< -2")
    assert amend(project, "first").deviating == []
    look(project, "first")
    shutil.rmtree(project.root / "cache")
    assert "started, but not finished" in status(project, "first").notes
    project.register("first", STUDY | {"seeds": [6]})
    assert amend(project, "first").deviating == ["H", "promote"]


def estimate(**keys):
    return {"says": "It gains.", "cells": "size == 3", "estimate": "mean(delta)", "below": 0} | keys


WIDE = STUDY | {
    "seeds": [0, 1, 2],
    "cells": [{"size": [2, 3], "rate": [0.1, 0.2]}],
    "tune": {"over": "rate", "seeds": [9]},
    "anchor": {"size": 2},
    "derived": {"bar": "size"},
    "claims": {
        "Bar": {"says": "It is low.", "cells": "size == 2", "holds": "all(loss < bar)"},
        "E1": estimate(family="f"),
        "E2": estimate(family="f", below=1),
        "E3": estimate(),
    },
    "promote": "Bar",
}
EVERY = "Bar E1 E2 E3 promote"


@pytest.mark.parametrize(
    ("changes", "deviating"),
    [
        ({"title": "Other words"}, ""),
        ({"seeds": [0, 1, 2, 3]}, EVERY),
        ({"code": CODE.replace("0}", "1}")}, EVERY),
        ({"tune": {"over": "rate", "seeds": [9, 10]}}, EVERY),
        ({"experiment": STUDY["experiment"] | {"goal": "max"}}, EVERY),
        ({"cells": [*WIDE["cells"], {"size": 3, "rate": 0.3}]}, "E1 E2 E3"),
        ({"cells": [*WIDE["cells"], {"size": 2, "rate": 0.3}]}, EVERY),  # their anchor has another rival
        ({"cells": [*WIDE["cells"], {"size": 4, "rate": 0.1}]}, ""),
        ({"derived": {"bar": "size + 1"}}, "Bar promote"),
        ({"promote": "Bar or E1"}, "promote"),
        ({"claims": WIDE["claims"] | {"E3": estimate(confidence=0.8)}}, "E3"),
        ({"claims": WIDE["claims"] | {"E2": estimate(below=1)}}, "E1 E2"),  # E1's interval is now narrower
    ],
)
def test_an_amendment_marks_the_claims_that_it_can_change(project, changes, deviating):
    project.write("own.py", CODE)
    project.freeze("first", WIDE)
    look(project, "first")
    project.write("own.py", changes.get("code", CODE))
    project.register("first", WIDE | {key: value for key, value in changes.items() if key != "code"})
    amendment = amend(project, "first")
    assert (amendment.after_results, amendment.deviating) == (True, deviating.split())
    assert amendment.changes


def test_an_amendment_keeps_the_round_of_sealed_seeds_and_knows_the_seeds_drawn(project):
    project.write("own.py", CODE)
    project.register("first", STUDY | {"seeds": {"sealed": 2}})
    attempt(project, "unsealed", {0: -1})  # on a seed with the number of a stand-in
    draft = freezing.with_history(project.workspace, drafting.draft(project.workspace, "first").lock)
    assert draft.already_run == []
    first = locks.write(project.workspace, draft.revised(sealed_seeds=draft.sealed_seeds.revised(round=7)))
    seals.write_signature(project.workspace, first, 7, b"signature")
    seeds = project.lock("first").seeds
    look(project, "first")
    project.register("first", STUDY | {"seeds": {"sealed": 3}})
    assert amend(project, "first").deviating == ["H", "promote"]
    lock = project.lock("first")
    assert (lock.sealed_seeds.round, lock.seeds[:2], lock.already_run) == (7, seeds, [f"{seeds[0]}/c1"])


def test_a_released_study_is_amended_with_only_the_change_that_was_made(released):
    released.edit("registrations/sign.yaml", "title: A plug-in", "title: One plug-in")
    amendment = amend(released, "sign")
    assert ([change.split(":")[0] for change in amendment.changes], amendment.deviating) == (["title"], [])
    assert not problems(released, "sign")


def test_an_amendment_needs_a_change_and_a_reason(recorded):
    assert "has not changed" in recorded.cli("amend", "small", "--reason", "x", status=2).err
    assert "needs a reason" in recorded.cli("amend", "small", "--reason", " ", status=2).err


def test_deleting_a_record_before_amending_hides_no_verdict(project):
    attempt(project, "first", {0: 1})
    shutil.rmtree(project.root / "results/first")
    project.edit("registrations/first.yaml", "< 0", "< 2")
    assert [each.claims for each in amend(project, "first").earlier] == [{"H": "miss"}]


def test_a_broken_chain_is_named(recorded):
    for old, new in (("< -1", "< 1"), ("< 1)", "< 2)")):
        recorded.edit(DRAFT, old, new)
        amend(recorded, "small")
    (recorded.root / "registrations/small.amendment-1.lock.json").unlink()
    assert "amendment-1.lock.json: missing from the chain" in problems(recorded, "small")


# Second tries


def test_a_lock_is_never_overwritten_nor_frozen_again_after_deleting_it(recorded):
    before = recorded.read(LOCK)
    recorded.edit(DRAFT, "< -1", "< 1")
    assert "never overwritten" in recorded.cli("freeze", "small", status=2).err
    assert recorded.read(LOCK) == before
    recorded.commit()
    (recorded.root / LOCK).unlink()
    assert "results/small exists" in recorded.cli("freeze", "small", status=2).err
    shutil.rmtree(recorded.root / "results/small")
    assert "the ledger shows" in recorded.cli("freeze", "small", status=2).err
    assert "a lock that is gone" in problems(recorded, "small")
    shutil.rmtree(recorded.root / "results")
    assert "git's history" in recorded.cli("freeze", "small", status=2).err


def test_of_two_freezes_at_once_the_later_one_loses(lab):
    lab.register("small", SMALL.replace("< -1", "< 1"))
    slower = drafting.draft(lab.workspace, "small").lock
    first = lab.freeze("small", SMALL)
    with pytest.raises(InputError, match="never overwritten"):
        locks.write(lab.workspace, slower)
    assert lab.lock("small") == first


def test_fits_seen_under_another_name_are_marked_even_after_pruning(recorded):
    for path in recorded.root.glob("registrations/small*"):
        path.unlink()
    for folder in ("results/small", "cache"):
        shutil.rmtree(recorded.root / folder)
    disguised = SMALL.replace("max_epochs: 6", "max_epochs: 5").replace("{preset: tanh", "{name: t, preset: tanh")
    judged = recorded.fit("fresh", disguised.replace("seen: Nothing.", "seen: Honestly nothing."))
    assert [claim.seen for claim in judged.claims.values()] == [True, True]
    assert "Honestly nothing." in recorded.cli("judge", "fresh").out
    assert status(recorded, "small").state == State.DELETED
    assert recorded.freeze("unseen", SMALL.replace("[5]", "[6]")).already_run == []


@pytest.mark.parametrize(("study", "lost"), [("first", "cache"), ("renamed", ".git/switchback")])
def test_git_clean_does_not_hide_a_first_try(project, study, lost):
    project.commit()
    assert attempt(project, "first", {0: 1}).promoted is False
    project.git("clean", "-fd")
    shutil.rmtree(project.root / lost)
    judged = attempt(project, study, {0: 1}, claims={"H": {"says": "It gains.", "holds": "all(delta < 2)"}})
    project.git("add", "registrations", "snapshots")
    project.git("commit", "-m", "Freeze")
    project.commit()
    assert (judged.promoted, judged.claims["H"].seen, judged.provenance.uncommitted_changes) == (True, True, True)
    assert verification.evidence(project.workspace, judged.lock).order == Order.RUN_FIRST
    assert marks(project, study) == [MarkKind.ALREADY_RUN]
    assert finding(project, study).standing == "exploratory"


@pytest.mark.parametrize("how", ["rm", "git clean", "git revert"])
def test_a_second_record_says_what_the_first_held(project, how):
    project.write("own.py", CODE)
    project.freeze("first", STUDY)
    project.commit()
    record(project, "first", {0: 1})
    if how == "rm":
        shutil.rmtree(project.root / "results/first")
    elif how == "git clean":
        project.git("clean", "-fdx")
    else:
        project.commit()
        project.git("revert", "--no-edit", "HEAD")
        shutil.rmtree(project.root / ".git/switchback")
    shutil.rmtree(project.root / "cache", ignore_errors=True)
    assert ("1 miss" in problems(project, "first")) == (how != "git clean")
    second = record(project, "first", {0: -1})
    project.commit()
    assert [each.claims for each in second.provenance.earlier_records] == [{"H": "miss"}]
    assert (problems(project, "first"), marks(project, "first")) == ("", [MarkKind.SECOND_RECORD])
    found = finding(project)
    assert (found.standing, found.held_on, found.failed_on) == ("contested", [], [0])


def test_a_claim_that_reads_only_a_recorded_study_is_seen(project):
    rules = {"Old": "all(old.delta < -0.02)", "Both": "all(delta < old.delta + 1)"}
    reader = {"references": {"old": "first"}, "claims": {k: {"says": k, "holds": v} for k, v in rules.items()}}
    reader |= {"promote": "Old"}
    project.write("own.py", CODE)
    project.freeze("first", STUDY)
    project.freeze("before", STUDY | reader | {"seeds": [1]})
    record(project, "first", {0: -1})
    assert [claim.seen for claim in record(project, "before", {1: -1}).claims.values()] == [False, False]
    assert [claim.seen for claim in attempt(project, "after", {2: -1}, **reader).claims.values()] == [True, False]
    project.cli("audit", "after")


def test_a_lock_discloses_the_pilots_of_its_study_or_experiment_even_if_deleted(project):
    project.commit()
    project.write("own.py", CODE)
    project.register("idea", STUDY)
    pilot = drafting.draft(project.workspace, "idea", pilot_seeds=[10**9, 10**9 + 1]).lock.with_digest()
    for fits in (pilot.possible_fits[:2], pilot.possible_fits):
        ledger.enter(project.workspace, pilot, fits)
    assert status(project, "idea").state == State.DRAFT
    project.git("clean", "-fdx")
    attempt(project, "renamed", {0: -1})
    elsewhere = {"experiment": STUDY["experiment"] | {"function": "else.py:run"}}
    expected = [Pilot(study="idea", digest=pilot.digest, seeds=[10**9, 10**9 + 1], fits=4)]
    assert project.lock("renamed").pilots == project.freeze("idea", STUDY | elsewhere).pilots == expected
    assert project.freeze("unrelated", STUDY | elsewhere).pilots == []
    assert marks(project, "renamed") == [MarkKind.PILOT]


def test_status_shows_a_study_under_way(recorded):
    recorded.freeze("next", SMALL.replace("[5]", "[6]"))
    with mutex(recorded.workspace.jobs_mutex("next"), shared=True):
        assert status(recorded, "next").state == State.RUNNING


# Edits


def test_the_lock_is_judged_and_not_the_live_file_or_presets(recorded):
    before = recorded.judged("small")
    recorded.write("config/presets.yaml", "protocols: {quick: {clip: 7}}")
    recorded.write(DRAFT, "# A comment.\r\n" + SMALL.replace("0.5", "5e-1"))
    recorded.cli("verify")
    recorded.edit(DRAFT, "< -1", "< 1")
    assert recorded.judged("small") == before
    assert "with no amendment" in problems(recorded, "small")
    shutil.rmtree(recorded.root / "results")
    assert "changed since it was frozen" in recorded.cli("run", "small", status=2).err
    recorded.register("unfrozen", SMALL)
    assert "not frozen" in recorded.cli("run", "unfrozen", status=2).err


def test_code_may_move_on_but_its_frozen_copy_may_not(project):
    lock = attempt(project, "first", {0: -1}).lock
    project.write("own.py", CODE + "# Later work.\n")
    result = verification.verify(project.workspace, "first")
    assert (result.problems, "own.py" in result.notes[-1]) == ([], True)
    project.write(f"snapshots/{lock.snapshot['own.py']}", CODE + "# Later work.\n")
    assert "own.py" in problems(project, "first")


def test_a_seal_that_does_not_check_fails_verify(project):
    lock = attempt(project, "first", {0: -1}).lock
    seals.timestamp_path(project.workspace, lock).write_bytes(b"no timestamp")
    assert "first.lock.tsr" in problems(project, "first")


def test_a_correction_of_the_judge_is_shown_and_is_no_damage(released):
    results = {each.study: each for each in verification.verify_all(released.workspace)}
    assert [each.problems for each in results.values()] == [[], [], []]
    assert any("Tie was recorded as miss, and is now judged hit" in note for note in results["scores"].notes)


def test_an_edited_lock_is_caught_even_with_a_fresh_digest(recorded):
    recorded.edit(LOCK, "< -1", "< 1")
    assert "does not match its digest" in recorded.cli("judge", "small", status=1).err
    content = {key: value for key, value in json.loads(recorded.read(LOCK)).items() if key != "digest"}
    recorded.write(LOCK, json.dumps(content | {"digest": digest_of(content)}))
    assert "but the lock is now" in problems(recorded, "small")
    shutil.rmtree(recorded.root / "results")
    assert "changed since it was frozen" in problems(recorded, "small")  # it no longer says what the YAML does


@pytest.mark.parametrize(
    ("old", "new"), [("< -1)", "<"), ("all(delta < -1", "every(delta < -1"), ('"5/tanh/c1"', '"5/tanh/c99"')]
)
def test_a_forged_lock_that_makes_no_sense_is_reported(recorded, old, new):
    recorded.forge_lock("small", old, new)
    assert "small" in recorded.cli("judge", "small", status=1).err
    assert problems(recorded, "small")
    assert status(recorded, "small").state == State.DAMAGED
    recorded.cli("status")


def test_a_verdict_typed_in_by_hand_is_caught(recorded):
    recorded.edit("results/small/verdicts.json", '"verdict": "miss"', '"verdict": "hit"')
    assert "altered since it was recorded" in recorded.cli("judge", "small", status=1).err
    recorded.rehash("small")
    assert "not the verdicts that the lock gives" in problems(recorded, "small")
    assert status(recorded, "small").state == State.DAMAGED


def test_the_denominator_comes_from_the_lock(recorded):
    lines = recorded.read("results/small/cells.csv").splitlines(keepends=True)
    recorded.write("results/small/cells.csv", "".join(lines[:2] + lines[3:]))
    recorded.rehash("small")
    assert "5/tanh/c2" in recorded.cli("judge", "small", status=1).err


def test_an_evaluation_error_is_not_a_miss(project):
    judged = attempt(project, "first", {0: -1}, claims={"H": {"says": "s", "holds": "all(log(1 - loss) < 0)"}})
    assert judged.claims["H"].verdict == "unjudgeable"
    assert "log of -" in judged.claims["H"].reason
    project.cli("audit", "first")


def test_a_claim_reads_the_version_of_another_study_that_it_pinned(lab):
    reader = SMALL.replace("[5]", "[6]\nreferences: {old: small}").replace(
        "all(delta < -1)", "all(abs(delta - old.delta) < 1)"
    )
    lab.register("small", SMALL)
    assert "freeze small first" in lab.refusal(reader)
    lab.freeze("small")
    assert "no single counterpart" in lab.refusal(
        reader.replace("[2, 16]", "[2, 16]}\n  - {optimizer: traverse, stride: 1, grade: 0.5, leg: 16")
    )
    assert lab.freeze("reader", reader).references["old"].digest == lab.lock("small").digest
    lab.fit("small")
    assert words(lab.fit("reader"))["H2"] == "hit"
    lab.cli("audit", "reader", "--no-weights")

"""Each way of cheating that other pre-registration tools allow is refused or disclosed."""

import json
import shutil
import subprocess

import pytest
from support import SMALL, Lab, words

from switchback.model.errors import InputError
from switchback.storage.files import digest_of, mutex
from switchback.records import activity
from switchback.lifecycle import freezing
from switchback.registration import drafting

DRAFT, LOCK = "registrations/small.yaml", "registrations/small.lock.json"


def test_amending_after_a_look_is_marked_and_the_first_verdict_stays(recorded):
    before = recorded.record_bytes("small")
    recorded.edit(DRAFT, "all(delta < -1)", "all(delta < 1)")
    assert "Marked as deviating: H2" in recorded.cli("amend", "small", "--reason", "A wrong sign.").out
    assert words(recorded.judged("small"))["H2"] == "miss"  # until the amendment has been run
    judged = recorded.record("small")
    assert [(c["verdict"], c["deviating"]) for c in judged["claims"].values()] == [("hit", False), ("hit", True)]
    shown = recorded.cli("judge", "small").out
    assert "deviating; originally miss" in shown
    assert "made after results: A wrong sign." in shown
    assert "first judged 1 hit, 1 miss" in recorded.cli("status").out
    assert recorded.record_bytes("small") == before
    assert (recorded.root / "results/small/amendment-1/cells.csv").exists()
    recorded.cli("verify")
    recorded.cli("audit", "small", "--no-weights")


def test_a_withdrawn_claim_stays_on_show_and_a_later_amendment_clears_no_mark(recorded):
    recorded.register("small", SMALL[: SMALL.index("  H2")] + "promote: H1\n")
    recorded.cli("amend", "small", "--reason", "Dropped.")
    recorded.edit(DRAFT, "A small study", "A study")
    recorded.cli("amend", "small", "--reason", "Retitled.")
    recorded.record("small")
    assert "H2 was withdrawn after results; originally miss" in recorded.cli("judge", "small").out


def test_a_look_counts_even_without_a_record_or_a_cache(lab):
    lab.freeze("small", SMALL)
    lab.edit(DRAFT, "< -1", "< -2")
    lab.cli("amend", "small", "--reason", "Before any fit.")
    assert lab.lock("small").amendment.deviating == []
    lab.fit("small")
    lab.cli("cache", "prune", "--all")
    assert "started, but not finished" in lab.cli("status").out
    lab.edit(DRAFT, "seeds: [5]", "seeds: [6]")
    lab.cli("amend", "small", "--reason", "Another seed.")
    assert lab.lock("small").amendment.deviating == ["H1", "H2", "promote"]


def test_an_amendment_needs_a_change_and_a_reason(recorded):
    assert "has not changed" in recorded.cli("amend", "small", "--reason", "x", status=2).err
    assert "needs a reason" in recorded.cli("amend", "small", "--reason", " ", status=2).err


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
    assert "a lock that is gone" in recorded.cli("verify", status=1).out
    shutil.rmtree(recorded.root / "results")
    assert "git's history" in recorded.cli("freeze", "small", status=2).err


def test_fits_seen_under_another_name_are_marked_even_after_pruning(recorded):
    recorded.cli("cache", "prune", "--all")
    for path in recorded.root.glob("registrations/small*"):
        path.unlink()
    shutil.rmtree(recorded.root / "results/small")
    disguised = SMALL.replace("max_epochs: 6", "max_epochs: 5").replace("{preset: tanh", "{name: t, preset: tanh")
    judged = recorded.record("fresh", disguised.replace("seen: Nothing.", "seen: Honestly nothing."))
    assert all(claim["seen"] for claim in judged["claims"].values())
    shown = recorded.cli("judge", "fresh").out
    assert "seen: rests on fits run before the freeze" in shown
    assert "Honestly nothing." in shown
    assert "small  deleted" in recorded.cli("status").out
    assert recorded.freeze("unseen", SMALL.replace("[5]", "[6]")).already_run == []


def test_the_lock_is_judged_and_not_the_live_file_or_presets(recorded):
    before = recorded.judged("small")
    recorded.write("config/presets.yaml", "protocols: {quick: {clip: 7}}")
    recorded.write(DRAFT, "# A comment.\r\n" + SMALL.replace("0.5", "5e-1"))
    recorded.cli("verify")
    recorded.edit(DRAFT, "< -1", "< 1")
    assert recorded.judged("small") == before
    assert "changed since it was frozen" in recorded.cli("run", "small", status=2).err
    assert "with no amendment" in recorded.cli("verify", status=1).out
    recorded.register("unfrozen", SMALL)
    assert "not frozen" in recorded.cli("run", "unfrozen", status=2).err


def test_an_edited_lock_is_caught_even_with_a_fresh_digest(recorded):
    recorded.edit(LOCK, "< -1", "< 1")
    assert "does not match its digest" in recorded.cli("judge", "small", status=1).err
    content = {key: value for key, value in json.loads(recorded.read(LOCK)).items() if key != "digest"}
    recorded.write(LOCK, json.dumps(content | {"digest": digest_of(content)}))
    assert "but the lock is now" in recorded.cli("verify", status=1).out
    shutil.rmtree(recorded.root / "results")
    assert "changed since it was frozen" in recorded.cli("verify", status=1).out  # it no longer says what the YAML does


@pytest.mark.parametrize(
    ("old", "new"), [("< -1)", "<"), ("all(delta < -1", "every(delta < -1"), ('"5/tanh/c1"', '"5/tanh/c9"')]
)
def test_a_forged_lock_that_makes_no_sense_is_named(recorded, old, new):
    recorded.forge_lock("small", old, new)
    assert "small.lock.json: it cannot be judged" in recorded.cli("judge", "small", status=1).err
    assert "it cannot be judged" in " ".join(recorded.cli("verify", status=1).out.split())
    assert "damaged" in recorded.cli("status").out


def test_a_verdict_typed_in_by_hand_is_caught(recorded):
    recorded.edit("results/small/verdicts.json", '"verdict": "miss"', '"verdict": "hit"')
    assert "altered since it was recorded" in recorded.cli("judge", "small", status=1).err
    recorded.rehash("small")
    assert "not the verdicts that the lock gives" in recorded.cli("verify", status=1).out
    assert "damaged" in recorded.cli("status").out


def test_the_denominator_comes_from_the_lock(recorded):
    lines = recorded.read("results/small/cells.csv").splitlines(keepends=True)
    recorded.write("results/small/cells.csv", "".join(lines[:2] + lines[3:]))
    recorded.rehash("small")
    assert "no result for 1 fit(s): 5/tanh/c2" in recorded.cli("judge", "small", status=1).err


def test_an_evaluation_error_is_not_a_miss(lab):
    judged = lab.record("small", SMALL.replace("all(delta < -1)", "all(log(1 - val_bpc) < 0)"))
    assert judged["claims"]["H2"]["verdict"] == "unjudgeable"
    assert "log of -" in judged["claims"]["H2"]["reason"]
    lab.cli("audit", "small", "--no-weights")


def test_a_finding_lists_every_attempt_declared_or_not(recorded):
    recorded.cli("new", "declared", "--from", "small")
    recorded.cli("freeze", "declared")
    assert words(recorded.record("quiet", SMALL.replace("0.1, grade: 0.1", "9, grade: 0.01")))["H1"] == "miss"
    recorded.cli("new", "idea")
    page = recorded.read("results/README.md")
    for row in (
        "| small | 5 | held | hit |",
        "| quiet | 5 | failed | miss |",
        "| declared | 0 | frozen |",
        "| idea | draft |",
    ):
        assert row in page
    assert "quiet" in recorded.cli("judge", "small").out
    with mutex(activity.running_lock(recorded.workspace, "declared"), shared=True):
        assert "declared  running" in recorded.cli("status").out


def test_a_claim_reads_the_version_of_another_study_that_it_pinned(lab):
    reader = SMALL.replace("[5]", "[6]\nreferences: {old: small}").replace(
        "all(delta < -1)", "all(abs(delta - old.delta) < 1)"
    )
    lab.register("small", SMALL)
    assert "freeze small first" in lab.refusal(reader)
    lab.cli("freeze", "small")
    assert "no single counterpart" in lab.refusal(
        reader.replace("[2, 16]", "[2, 16]}\n  - {optimizer: traverse, stride: 1, grade: 0.5, leg: 16")
    )
    assert lab.freeze("reader", reader).references["old"].digest == lab.lock("small").digest
    lab.record("small")
    assert words(lab.record("reader"))["H2"] == "hit"
    lab.cli("audit", "reader", "--no-weights")


@pytest.mark.parametrize("commit_the_lock_first", [True, False])
def test_verify_says_how_strong_the_evidence_of_order_is(lab, tmp_path, commit_the_lock_first):
    lab.freeze("small", SMALL)
    if commit_the_lock_first:
        lab.commit()
    lab.record("small")
    assert "order not provable" in lab.cli("verify").out
    lab.commit()
    assert ("lock committed first" if commit_the_lock_first else "committed together") in lab.cli("verify").out
    subprocess.run(["git", "clone", "--quiet", "--depth=1", lab.root.as_uri(), tmp_path / "shallow"], check=True)
    assert "not provable: a shallow clone" in Lab(tmp_path / "shallow").cli("verify").out
    lab.edit("results/small/traces.csv", ",1,12,4", ",1,12,3")
    lab.rehash("small")
    lab.commit()
    assert "rewritten since commit" in lab.cli("verify", status=1).out


def test_a_broken_chain_is_named(recorded):
    for old, new in (("< -1", "< 1"), ("< 1)", "< 2)")):
        recorded.edit(DRAFT, old, new)
        recorded.cli("amend", "small", "--reason", "x")
    (recorded.root / "registrations/small.amendment-1.lock.json").unlink()
    assert "amendment-1.lock.json: missing from the chain" in recorded.cli("verify", status=1).out


def test_a_finding_counts_the_seeds_on_which_its_whole_rule_held(lab):
    lab.write("own.py", "def run(settings, seed):\n    return {'error': seed}\n")
    study = (
        "title: t\nseen: s\nexperiment: {function: 'own.py:run', metric: error}\nseeds: [2]\ncells: {size: 1}\n"
        "claims: {A: {says: a, holds: the(error) > 1}, B: {says: b, holds: the(error) < 4}}\npromote: A and B"
    )
    lab.record("first", study)
    lab.cli("report")
    lab.record("again", study.replace("[2]", "[0, 1, 3, 4]"))
    shown = " ".join(lab.cli("status").out.split())
    assert "again failed (held on 1 of 4 seeds) A miss (hit on 2 of 4 seeds), B miss (hit on 3 of 4 seeds)" in shown
    assert "The rule held in 1 of 2 judged studies, and on 2 of 5 seeds." in shown
    lab.cli("report", "again")
    updated = lab.read("reports/first.html")
    assert "The rule held in 1 of 2 judged studies" in updated
    lab.cli("report", "first")
    assert lab.read("reports/first.html") == updated


def test_of_two_freezes_at_once_the_later_one_loses(lab):
    lab.register("small", SMALL.replace("< -1", "< 1"))
    slower = drafting.draft(lab.workspace, "small")
    first = lab.freeze("small", SMALL)
    with pytest.raises(InputError, match="never overwritten"):
        freezing.write_lock(lab.workspace, slower)
    assert lab.lock("small") == first

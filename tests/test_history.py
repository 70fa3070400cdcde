"""What git shows of the order of lock and record, in clones of every honest kind; and the ledger."""

import csv
import hashlib
import os
import shutil
import subprocess

import pytest
from support import REPOSITORY, Project
from test_findings import CODE, STUDY, attempt, record

from switchback.lifecycle import programme, verification
from switchback.lifecycle.findings import findings
from switchback.lifecycle.verification import Order
from switchback.model.errors import InputError, SwitchbackError
from switchback.model.values import digest_of, text_digest
from switchback.storage import git, ledger, locks, records

LOCK = "registrations/first.lock.json"


def frozen(project, study="first", **changes):
    project.write("own.py", CODE)
    return project.freeze(study, STUDY | changes)


def honest(project, study="first", seed=0):
    frozen(project, study, seeds=[seed])
    commit(project)
    record(project, study, {seed: -1})
    commit(project)
    return project


def commit(project):
    """Unlike `Project.commit`, this leaves a workspace in a subfolder in its repository."""
    project.write(".gitignore", "cache/\n.switchback/\n")
    project.git("add", "-A", ":/")
    project.git("commit", "--allow-empty", "-m", "Step")


def cloned(project, *options):
    target = project.root.parent / "clone"
    project.git("clone", *options, project.root.as_uri(), str(target))
    return Project(target)


def found(project, study="first"):
    """Whether it verifies, and the order shown."""
    result = verification.verify(project.workspace, study)
    return result.passed, result.evidence[-1].order if result.evidence else None


def forge(project):
    project.write("results/first/traces.csv", project.read("results/first/traces.csv") + "\n")
    project.rehash("first")


@pytest.mark.parametrize(
    ("steps", "order"),
    [
        ("freeze commit", Order.NO_RECORD),
        ("freeze commit run commit", Order.LOCK_FIRST),
        ("freeze commit run", Order.NOT_PROVABLE),
        ("freeze run", Order.NOT_PROVABLE),
        ("freeze run commit", Order.TOGETHER),
        ("freeze run results commit", Order.NOT_PROVABLE),
        ("freeze run registrations commit", Order.RUN_FIRST),
        ("commit freeze run registrations commit", Order.RUN_FIRST),
        ("commit freeze run reword registrations commit", Order.RUN_FIRST),
        ("commit freeze start commit run commit", Order.RUN_FIRST),
        ("freeze commit start reword run commit", Order.LOCK_FIRST),
        ("freeze commit run reword commit", Order.LOCK_FIRST),
    ],
)
def test_order(project, steps, order):
    actions = {
        "freeze": lambda: frozen(project),
        "commit": lambda: commit(project),
        "run": lambda: record(project, "first", {0: -1}),
        "start": lambda: ledger.enter(project.workspace, lock := project.lock("first"), lock.possible_fits[:1]),
        "reword": lambda: project.git("commit", "--amend", "-m", "Other words"),
    }
    for step in steps.split():
        if step in actions:
            actions[step]()
        else:
            project.git("add", step)
            project.git("commit", "-m", step)
    assert found(project) == (True, order)


def test_a_released_record_made_outside_git_does_not_follow_its_lock(released):
    released.git("init")
    released.git("add", "registrations")
    released.git("commit", "-m", "Freeze")
    released.commit()
    assert found(released, "sign") == (True, Order.NOT_PROVABLE)


def test_a_study_that_was_removed_fails_until_it_is_restored(project):
    honest(project).git("rm", "-r", "registrations", "results")
    commit(project)
    assert [(each.study, each.passed) for each in verification.verify_all(project.workspace)] == [("first", False)]
    project.git("revert", "--no-edit", "HEAD")
    assert found(project) == (True, Order.LOCK_FIRST)
    assert len(findings(project.workspace).of("first")["H"].attempts) == 1


def test_a_study_merged_after_the_workspace_moved_keeps_its_order(project):
    old = honest(Project(project.root / "old"))
    project.git("switch", "-c", "side")
    honest(old, "second", 1)
    project.git("switch", "main")
    project.git("mv", "old", "new")
    project.git("commit", "-m", "Move")
    project.git("-c", "merge.directoryRenames=true", "merge", "--no-commit", "side")
    project.git("mv", "old/results/second", "new/results")  # git does not carry a new folder along
    commit(project)
    assert [found(Project(project.root / "new"), each) for each in ("first", "second")] == [
        (True, Order.LOCK_FIRST)
    ] * 2


def test_an_external_record_proves_only_when_it_was_imported(project):
    project.freeze("first", STUDY | {"experiment": {"external": "Our cluster.", "metric": "loss"}})
    commit(project)
    project.record("first", lambda settings, seed: -settings["size"])
    commit(project)
    assert found(project) == (True, Order.IMPORTED_LATER)
    evidence = verification.evidence(project.workspace, project.lock("first"))
    assert [mark.kind for mark in evidence.marks] == ["run elsewhere"]
    assert Order.LOCK_FIRST not in evidence.order_sentence
    assert project.load("first").provenance.environments == []


def test_the_readers_settings_change_nothing(project):
    honest(honest(project), "second", 1)  # its files are so like the first's that git takes them for copies
    settings = {"log.follow": "true", "log.showRoot": "false", "diff.renames": "copies", "color.ui": "always"}
    settings |= {"core.abbrev": "5", "diff.relative": "true", "diff.orderFile": "absent", "core.autocrlf": "true"}
    clone = cloned(project, *(f"--config={key}={value}" for key, value in settings.items()))
    assert b"\r\n" in (clone.root / LOCK).read_bytes()
    assert [found(clone, study) for study in ("first", "second")] == [(True, Order.LOCK_FIRST)] * 2


def test_a_clone_without_the_pinned_data_verifies_but_other_data_does_not(project):
    project.write("data/large.bin", "0101")
    project.write("data/.gitignore", "*.bin\n")
    frozen(project, experiment=STUDY["experiment"] | {"data": "data/large.bin"})
    commit(project)
    record(project, "first", {0: -1})
    commit(project)
    clone = cloned(project)
    assert found(clone) == (True, Order.LOCK_FIRST)
    assert any("data/large.bin" in note for note in verification.verify(clone.workspace, "first").notes)
    clone.write("data/large.bin", "0110")
    assert not found(clone)[0]


def test_a_repository_with_sha256_ids(tmp_path):
    project = Project(tmp_path)
    project.git("init", "--object-format=sha256")
    assert found(honest(project)) == (True, Order.LOCK_FIRST)


def test_a_clean_filter_is_understood_without_being_run(project, tmp_path):
    trace = tmp_path / "filter ran"
    project.git("config", "filter.turn.clean", f"touch '{trace}'; tr a-z b-za")
    project.git("config", "filter.turn.smudge", "tr b-za a-z")
    project.write(".gitattributes", "*.csv filter=turn\n*.json filter=turn\n")
    honest(project)
    trace.unlink()
    assert found(project) == (True, Order.LOCK_FIRST)
    assert not trace.exists()
    os.utime(project.root / LOCK, (0, 10**9))
    assert found(project) == (True, Order.NOT_PROVABLE)
    project.git("status")
    assert found(project) == (True, Order.LOCK_FIRST)
    forge(project)
    assert found(project) == (False, Order.NOT_PROVABLE)
    commit(project)
    assert found(project) == (False, Order.NOT_PROVABLE)


def test_lfs_pointers_are_compared_by_their_hash(project):
    frozen(project)
    commit(project)
    record(project, "first", {0: -1})
    content = (project.root / "results/first/traces.csv").read_bytes()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{hashlib.sha256(content).hexdigest()}\n"
    project.write("results/first/traces.csv", f"{pointer}size {len(content)}\n")
    commit(project)
    project.write("results/first/traces.csv", content)
    assert found(project) == (True, Order.LOCK_FIRST)
    forge(project)
    assert found(project) == (False, Order.NOT_PROVABLE)


def test_a_refusal_by_git_is_shown_with_its_reason_and_fails(project, monkeypatch):
    honest(project)
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    [problem] = verification.verify(project.workspace, "first").problems
    assert "safe.directory" in problem
    assert "safe.directory" in findings(project.workspace).history_gap
    with pytest.raises(SwitchbackError, match=r"safe\.directory"):
        frozen(project, "second")


def test_without_git_the_order_is_not_provable(project, monkeypatch):
    honest(project)
    monkeypatch.setenv("PATH", "")
    assert found(project) == (True, Order.NOT_PROVABLE)


def test_a_shallow_clone_says_so_until_it_is_filled(project):
    clone = cloned(honest(project), "--depth=1")
    assert found(clone) == (True, Order.NOT_PROVABLE)
    assert "shallow" in verification.evidence(clone.workspace, clone.lock("first")).order_sentence
    assert "shallow" in findings(clone.workspace).history_gap
    clone.git("fetch", "--unshallow")
    assert found(clone) == (True, Order.LOCK_FIRST)
    assert findings(clone.workspace).history_gap is None


@pytest.mark.parametrize(("omitted", "order"), [("blob:none", Order.LOCK_FIRST), ("tree:0", Order.NOT_PROVABLE)])
def test_a_partial_clone_says_what_it_cannot_count(project, monkeypatch, omitted, order):
    monkeypatch.delenv("GIT_NO_LAZY_FETCH", raising=False)
    attempt(honest(project), "failed", {1: 1})
    commit(project)
    project.git("revert", "--no-edit", "HEAD")
    project.git("config", "uploadpack.allowFilter", "true")
    clone = cloned(project, f"--filter={omitted}")
    shutil.rmtree(project.root)
    assert found(clone) == (True, order)
    counted = findings(clone.workspace)
    assert counted.history_gap or "failed" in counted.caveats[0]


def test_the_shipped_studies_were_committed_before_their_records():
    shipped = Project(REPOSITORY).workspace
    if obstacle := git.history(REPOSITORY).obstacle:
        pytest.skip(obstacle)
    released = [lock for study in shipped.studies() for lock in locks.load_all(shipped, study) if lock.format == 1]
    recorded = [lock for lock in released if records.exists(shipped, lock)]
    assert len(recorded) >= 10
    assert {verification.evidence(shipped, lock).order for lock in recorded} == {Order.LOCK_FIRST}


def test_a_moved_workspace_keeps_its_history_and_leaves_none_behind(project):
    old, new = (Project(project.root / name) for name in ("paper", "päper [2]/v1"))
    honest(old)
    attempt(old, "failed", {1: 1})
    commit(old)
    old.git("revert", "--no-edit", "HEAD")
    new.root.parent.mkdir()
    project.git("mv", str(old.root), str(new.root))
    commit(project)
    assert found(new) == (True, Order.LOCK_FIRST)
    assert findings(new.workspace).of("first")["H"].standing == "not replicated"
    assert found(honest(old, seed=5)) == (True, Order.LOCK_FIRST)
    assert [status.study for status in programme.statuses(old.workspace)] == ["first"]
    forge(new)
    commit(project)
    assert found(new) == (False, Order.NOT_PROVABLE)


def test_a_study_moved_out_of_the_workspace_still_counts(project):
    honest(project)
    attempt(project, "failed", {1: 1})
    commit(project)
    for folder in ("registrations", "results"):
        (project.root / "attic" / folder).mkdir(parents=True)
        for path in project.root.glob(f"{folder}/failed*"):
            path.rename(project.root / "attic" / folder / path.name)
    commit(project)
    assert found(project) == (True, Order.LOCK_FIRST)
    assert findings(project.workspace).of("first")["H"].failed_on == [1]


def test_a_lock_deleted_on_a_merged_branch_cannot_be_frozen_again(project):
    commit(project)
    project.git("switch", "-c", "side")
    frozen(project)
    commit(project)
    project.git("rm", LOCK, "registrations/first.yaml")
    commit(project)
    project.git("switch", "main")
    project.git("merge", "--no-ff", "--no-edit", "side")
    with pytest.raises(InputError, match="git's history"):
        frozen(project)
    assert [result.passed for result in verification.verify_all(project.workspace)] == [True]  # it was never run


def test_two_authors_merge_without_a_conflict_or_a_merge_driver(project):
    honest(project)
    other = cloned(project)
    honest(project, "ours", 1)
    honest(other, "theirs", 2)
    project.git("pull", "--no-rebase", "--no-edit", str(other.root))
    results = verification.verify_all(project.workspace)
    assert [(each.passed, each.evidence[0].order) for each in results] == [(True, Order.LOCK_FIRST)] * 3
    assert len(frozen(project, "all", seeds=[0, 1, 2, 3]).already_run) == 6


def test_evidence_costs_one_call_of_git_once_the_history_is_read(project, monkeypatch):
    lock, calls, run = honest(project).lock("first"), [], subprocess.run
    git.history(project.root)
    monkeypatch.setattr(subprocess, "run", lambda command, **options: calls.append(command) or run(command, **options))
    assert verification.evidence(project.workspace, lock).order == Order.LOCK_FIRST
    assert len(calls) == 1


def test_new_files_are_uncommitted_changes_but_what_a_run_writes_is_not(project):
    assert honest(project).load("first").provenance.uncommitted_changes is False
    frozen(project, "second", seeds=[1])
    project.git("rm", ".gitignore")
    project.git("add", "registrations")
    project.git("commit", "-m", "Freeze")
    project.git("config", "status.showUntrackedFiles", "no")
    assert record(project, "second", {1: -1}).provenance.uncommitted_changes is False
    frozen(project, "third", seeds=[2])
    commit(project)
    project.write("lib/helper.py", "")
    assert record(project, "third", {2: -1}).provenance.uncommitted_changes is True


@pytest.mark.parametrize("folder", [".", "tests/released/format-1"])
def test_identities_are_those_that_format_1_entered(folder):
    workspace = Project(REPOSITORY / folder).workspace
    with (workspace.results / "ledger.csv").open() as stream:
        entered = {(row["fit"], row["lock"]) for row in csv.DictReader(stream)}
    derived = {
        (identity, lock.short_digest)
        for study in workspace.studies()
        for lock in locks.load_all(workspace, study)
        if lock.short_digest in {digest for _, digest in entered}
        for identity in ledger.identities(lock, lock.possible_fits).values()
    }
    assert derived == entered
    assert len(entered) > 20


def test_an_identity_depends_on_nothing_but_the_function_settings_and_seed(project):
    function = STUDY["experiment"] | {"goal": "max", "resources": {"threads": 2}}
    lock = frozen(project, experiment=function, cells={"size": 2.0, "unset": None})
    expected = text_digest(f"{digest_of(['own.py', 'run'])} {digest_of({'size': 2})} 0")[:20]
    assert next(iter(ledger.identities(lock, lock.possible_fits).values())) == expected
    lock = frozen(project, "odd", cells={"size": [float("inf"), float("-inf"), 1e20]})
    assert len(set(ledger.identities(lock, lock.possible_fits).values())) == 4


def test_the_released_ledger_is_read_and_left_as_it_is(released):
    before = released.read("results/ledger.csv")
    shutil.rmtree(released.root / "results/sign")
    lock = released.freeze("again", released.read("registrations/sign.yaml"))
    assert len(lock.already_run) == len(lock.possible_fits) == 6
    ledger.enter(released.workspace, lock, lock.possible_fits)
    assert released.read("results/ledger.csv") == before
    assert ledger.started(released.workspace).keys() == {"scores", "sign", "again"}


def test_entering_writes_only_what_is_new_and_damage_is_named(project):
    lock = frozen(project, seeds=list(range(500)))
    for fits in (lock.possible_fits[:990], lock.possible_fits, lock.possible_fits):
        ledger.enter(project.workspace, lock, fits)
    small, _ = sorted(project.root.glob("results/ledger.d/*"), key=lambda path: path.stat().st_size)
    assert len(ledger.Entry.model_validate_json(small.read_text()).fits) == 10
    assert len(ledger.fits_started(project.workspace)) == 1000
    small.write_text("{")
    with pytest.raises(SwitchbackError, match=small.name):
        frozen(project, "next")

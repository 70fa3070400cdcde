"""`verify`: every lock, snapshot, seal and record, and what the evidence shows of their order."""

from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import chain
from typing import NamedTuple

from switchback.lifecycle import amending, findings, programme, sealing
from switchback.lifecycle.recorded import RecordedStudy
from switchback.model import wording
from switchback.model.errors import SwitchbackError
from switchback.model.lock import Lock
from switchback.model.provenance import Provenance, RecordSummary
from switchback.storage import git, ledger, locks, records, snapshots
from switchback.storage.files import read_text
from switchback.storage.records import Record
from switchback.storage.workspace import Workspace


class Order(StrEnum):
    LOCK_FIRST = "lock committed first"
    IMPORTED_LATER = "lock committed before the table was imported"  # which may have been made at any time
    TOGETHER = "committed together"
    RUN_FIRST = "run before the lock was committed"
    NOT_PROVABLE = "order not provable"
    NO_RECORD = "no record"


class MarkKind(StrEnum):
    SECOND_RECORD = "second record"
    ALREADY_RUN = "already run"
    PILOT = "pilot"
    ELSEWHERE = "run elsewhere"


class Mark(NamedTuple):
    """Something that is no fault, but that a reader should weigh."""

    kind: MarkKind
    sentence: str


@dataclass
class Evidence:
    order: Order
    order_sentence: str
    seal: sealing.Seal | None
    marks: list[Mark]
    problems: list[str]

    @property
    def sentences(self) -> list[str]:
        seal = [self.seal.sentence] if self.seal and not self.seal.problem else []
        return [self.order_sentence, *seal, *(mark.sentence for mark in self.marks)]


@dataclass
class Verification:
    study: str
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)  # for each version

    @property
    def passed(self) -> bool:
        return not self.problems


def verify(workspace: Workspace, study: str) -> Verification:
    return verify_all(workspace, [study])[0]


def verify_all(workspace: Workspace, studies: list[str] | None = None) -> list[Verification]:
    """With no studies named, all of them, and any that have left a trace but no lock."""
    history, runs = git.history(workspace.root), ledger.started(workspace)
    folders = {path.name for path in workspace.results.glob("*") if path.is_dir() and "." not in path.name}
    everything = sorted({*workspace.studies(), *folders, *runs, *ledger.committed_studies(history)})
    found = [Verification(study) for study in studies or everything]
    for result in found:
        try:
            versions = locks.load_all(workspace, result.study)
            for lock in versions:
                _verify_version(workspace, lock, versions, result)
            _verify_whole(workspace, history, versions, runs.get(result.study, set()), result)
        except SwitchbackError as error:
            result.problems.append(str(error))
    return found


def _verify_version(workspace: Workspace, lock: Lock, versions: list[Lock], result: Verification) -> None:
    locks.referenced(workspace, lock)
    stated = {each.amendment: each for each in lock.amendment.earlier} if lock.amendment else {}
    for earlier in versions[: lock.version]:
        verdicts = amending.earlier_verdicts(workspace, earlier)
        if stated.get(earlier.version) != verdicts:
            raise SwitchbackError(f"amendment {lock.version} does not agree with the records of earlier versions")
    recorded = RecordedStudy(workspace, lock) if records.exists(workspace, lock) else None
    corrections = [
        f"{name} was recorded as {claim.correction.recorded}, and is now judged {claim.verdict}: {claim.correction.why}"
        for name, claim in (recorded.claims if recorded else {}).items()
        if claim.correction
    ]
    found = evidence(workspace, lock)
    problems = found.problems + snapshots.problems(workspace.root, lock)
    order, *others = found.sentences
    notes = [] if problems else [f"lock {'and record ' * bool(recorded)}intact; {order}"]
    prefix = f"amendment {lock.version}: " if lock.version else ""
    result.evidence.append(found)
    result.problems += [prefix + problem for problem in problems]
    result.notes += [prefix + note for note in notes + others + corrections]


def _verify_whole(
    workspace: Workspace,
    history: git.History,
    versions: list[Lock],
    runs: set[str],
    result: Verification,
) -> None:
    path, folder = (place(result.study, len(versions)) for place in (workspace.lock_path, workspace.version_folder))
    commits = history.versions(workspace.root, path)
    where = f"; commit {commits[-1].commit[:10]} has it" if commits else ""
    was_recorded = history.versions(workspace.root, folder / records.PROVENANCE)
    if was_recorded or folder.exists() or runs - {lock.short_digest for lock in versions}:
        result.problems.append(f"it was run under a lock that is gone: {path}{where}")
    elif commits:
        result.notes.append(f"{path.name} was removed, with no sign that it had been run{where}")
    elif not versions:
        result.notes.append("a draft; nothing to verify")
    if versions and (changed := programme.changes(workspace, versions[-1])):
        result.problems.append(f"changed since it was frozen, with no amendment: {', '.join(changed)}")
    if versions and (absent := [name for name in versions[-1].pins if not (workspace.root / name).exists()]):
        result.notes.append(f"pinned, but not here, and so not checked: {wording.some_of(absent)}")
    if versions and (moved := snapshots.moved_on(workspace.root, versions[-1])):
        result.notes.append(f"its fits run from the frozen copies, not from today's {wording.some_of(moved)}")


def evidence(workspace: Workspace, lock: Lock) -> Evidence:
    history, folder = git.history(workspace.root), workspace.record_folder(lock)
    provenance, others = None, ledger.other_records(workspace, history, lock)
    with suppress(SwitchbackError):  # there is none, or `records.read` reports its damage
        text = read_text(folder / records.PROVENANCE, records.MAX_FILE_BYTES)
        provenance = Record(lock, folder, {records.PROVENANCE: text}).provenance
    problems = [f"its history was not checked, because {history.obstacle}"] if history.is_refused else []
    # A record that says which it follows, or that the ledger saw written beside them, is a second try and no forgery.
    entered = {each.id for each in ledger.entered_records(workspace, lock.short_digest)}
    disclosed = {each.id for each in provenance.earlier_records} if provenance else set()
    is_second = bool(provenance and others) and (
        ledger.record_id(text) in entered or {each.id for each in others} <= disclosed
    )
    paths = [workspace.path_of(lock), *(folder / name for name in (*records.FILES, records.SOURCE_TABLE))]
    commits, unclear, altered = [], [], []
    for path in paths:
        versions = {each: history.is_same(each, path) for each in history.versions(workspace.root, path)}
        commits.append([each.commit for each, same in versions.items() if same])
        unclear += [path.name] if None in versions.values() else []
        changed = [each.commit[:10] for each, same in versions.items() if same is False]
        if changed and not (is_second and path.parent == folder):
            altered.append(f"{path}: {'rewritten' if path.exists() else 'removed'} since commit {changed[0]}")
    fate = "no longer as it was written" if provenance else "gone; restore it, or run again for a second record"
    problems += altered[:1]
    for each in [] if is_second else others:
        problems.append(
            f"{folder}: the record of {each.recorded_at}, with {programme.tally(each.claims.values())}, is {fate}"
        )
    seal = sealing.check(workspace, lock)
    problems += [seal.problem] if seal and seal.problem else []
    doubt = history.obstacle or ("a check has failed" if problems else None)
    if unclear and not doubt:
        doubt = (
            f"git's copy of {wording.some_of(unclear)} is filtered or not in this clone; try again after `git status`"
        )
    order, detail = _order(history, lock, provenance, commits[0], list(chain(*commits[1:])), doubt)
    marks = _marks(lock, provenance, others if is_second else [])
    return Evidence(order, f"{order}{detail}", seal, marks, problems)


def _order(
    history: git.History,
    lock: Lock,
    provenance: Provenance | None,
    locked: list[str],
    recorded: list[str],
    doubt: str | None,
) -> tuple[Order, str]:
    """`locked` and `recorded` are the commits that brought in the lock and the record's files, or restored them."""
    if not provenance:
        return Order.NO_RECORD, "" if locked or doubt else "; commit the lock before running"
    if doubt or not locked:
        return Order.NOT_PROVABLE, f": {doubt or 'the lock is not committed'}"
    commit, is_here = provenance.commit, lock.experiment.is_run_here
    is_known = commit in history.parents
    for each in dict.fromkeys(recorded):
        if not any(history.descends_from(parent, set(locked)) for parent in history.parents[each]):
            if each in locked:
                return Order.TOGETHER, f" ({each:.10}), which does not show that the lock came first"
            return Order.NOT_PROVABLE, ": the record was committed before the lock, or on another branch"
    lacks_lock = is_known and not history.descends_from(str(commit), set(locked))
    if lacks_lock or provenance.lock_committed is False:
        if not is_here:
            return Order.NOT_PROVABLE, ": the table was imported before the lock was committed"
        made = f": the record was made at commit {commit!s:.10}, which does not hold the lock"
        return Order.RUN_FIRST, made if lacks_lock else ": no commit held it when its first fit started"
    if not commit:
        return Order.NOT_PROVABLE, ": the record was made where git named no commit"
    if not recorded:
        return Order.NOT_PROVABLE, f" yet: the lock is in {locked[0]:.10}, the record is not committed"
    detail = f" ({locked[0]:.10}, then {recorded[0]:.10})"
    if not is_known:
        detail += f"; the record was made at commit {commit:.10}, which is not in this history"
    if is_here:
        return Order.LOCK_FIRST, detail
    return Order.IMPORTED_LATER, f"{detail}, which does not show when its runs were made or seen"


def _marks(lock: Lock, provenance: Provenance | None, others: list[RecordSummary]) -> list[Mark]:
    marks = []
    for other in others:
        is_equal = provenance and other.cells == provenance.files.get(records.CELLS)
        claims = wording.some_of([f"{name} {verdict}" for name, verdict in other.claims.items()], 12)
        sentence = (
            f"This is not the lock's only record. Another, of {other.recorded_at}, had "
            f"{'the same' if is_equal else 'other'} results: {claims}."
        )
        marks.append(Mark(MarkKind.SECOND_RECORD, sentence))
    if lock.already_run:
        share = f"{len(lock.already_run):,} of its fits"
        marks.append(Mark(MarkKind.ALREADY_RUN, f"{share} had been run before this lock was written."))
    for pilot in lock.pilots:
        fits = f"{pilot.fits:,} fit{'s' * (pilot.fits != 1)}"
        sentence = f"A pilot of {pilot.study} came first: {fits} on {findings.seed_list(pilot.seeds)}."
        marks.append(Mark(MarkKind.PILOT, sentence))
    if not lock.experiment.is_run_here:
        sentence = "It is not run by Switchback: its results come from the author's table, and cannot be reproduced."
        if lock.amendment and not lock.amendment.after_results:
            sentence += " Whether they had been seen before it was amended is not known."
        marks.append(Mark(MarkKind.ELSEWHERE, sentence))
    return marks

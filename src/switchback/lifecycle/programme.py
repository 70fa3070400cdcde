"""The state of every study in a workspace, deleted ones included."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from switchback.lifecycle.recorded import RecordedStudy
from switchback.model.errors import SwitchbackError
from switchback.model.lock import Lock
from switchback.model.provenance import RecordSummary
from switchback.model.verdicts import Verdict, Verdicts
from switchback.registration import edits
from switchback.storage import git, ledger, locks, records
from switchback.storage.workspace import Workspace

COLUMNS = ("study", "state", "hits", "misses", "inconclusive", "unjudgeable", "deviations", "notes")


class State(StrEnum):
    DRAFT = "draft"
    FROZEN = "frozen"
    RUNNING = "running"
    JUDGED = "judged"
    DAMAGED = "damaged"
    DELETED = "deleted"


class Relation(NamedTuple):
    study: str
    verb: str  # extends, replicates or reads


class Result(NamedTuple):
    """A record that was once written."""

    lock: Lock
    summary: RecordSummary
    recorded: RecordedStudy | None  # None if it is no longer in the workspace


@dataclass
class StudyStatus:
    study: str
    state: State
    lock: Lock | None = None  # its latest version
    recorded: RecordedStudy | None = None  # that version's
    results: list[Result] = field(default_factory=list)  # of every version
    has_gaps: bool = False  # it had a lock or a record that cannot be read
    notes: list[str] = field(default_factory=list)
    later: list[Relation] = field(default_factory=list)  # the frozen studies that build on it

    @property
    def verdicts(self) -> Verdicts | None:
        return self.recorded.verdicts if self.recorded else None

    @property
    def deviations(self) -> list[str]:
        return self.lock.amendment.deviating if self.lock and self.lock.amendment else []

    def row(self) -> list[str]:
        """Its fields under COLUMNS."""
        verdicts = self.verdicts
        counts = Counter(claim.verdict for claim in verdicts.claims.values()) if verdicts else None
        numbers = ["–" if counts is None else str(counts[verdict]) for verdict in Verdict]
        notes = ["promoted", *self.notes] if verdicts and verdicts.promoted else self.notes
        return [self.study, self.state, *numbers, str(len(self.deviations)) if self.lock else "–", "; ".join(notes)]


def tally(verdicts: Iterable[Verdict]) -> str:
    """Such as `1 hit, 1 miss`."""
    counts = Counter(verdicts)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict]) or "no claims"


def changes(workspace: Workspace, lock: Lock, *, pins: bool = True) -> list[str]:
    """What has been edited since the freeze. Pinned data that a clone simply lacks has not."""
    present = {name: digest for name, digest in lock.pins.items() if pins and (workspace.root / name).exists()}
    return edits.changes_since(workspace, lock if lock.snapshot is None else lock.revised(pins=present))


def statuses(workspace: Workspace) -> list[StudyStatus]:
    history, started = git.history(workspace.root), ledger.started(workspace)
    removed: dict[str, list[Lock]] = {}
    for lock in ledger.removed_locks(workspace, history):
        removed.setdefault(lock.study, []).append(lock)
    studies = workspace.studies()
    found = {}
    for study in studies + sorted({*started, *ledger.committed_studies(history)} - {*studies}):
        status = found[study] = StudyStatus(study, State.DRAFT if study in studies else State.DELETED)
        try:
            _fill(workspace, history, status, started.get(study, set()), removed.get(study, []))
        except SwitchbackError as error:
            status.state, status.recorded, status.notes, status.has_gaps = State.DAMAGED, None, [str(error)], True
    for lock in (status.lock for status in found.values() if status.lock):
        read = [(reference.study, "reads") for reference in lock.references.values()]
        for earlier, verb in dict.fromkeys([(lock.replicates, "replicates"), (lock.extends, "extends"), *read]):
            if earlier in found and earlier != lock.study:
                found[earlier].later.append(Relation(lock.study, verb))
    return list(found.values())


def _fill(workspace: Workspace, history: git.History, status: StudyStatus, runs: set[str], removed: list[Lock]) -> None:
    """What was removed is gathered first, so that damage to the rest cannot hide it."""

    def gather(lock: Lock) -> None:
        status.results += [Result(lock, each, None) for each in ledger.other_records(workspace, history, lock)]

    for lock in removed:
        gather(lock)
    versions = locks.load_all(workspace, status.study)
    lost = sorted(runs - {lock.short_digest for lock in versions + removed})
    if is_unfetched := ledger.lacks_history(workspace, history, status.study):
        status.notes.append("git's history has files of it that this clone cannot read")
    status.has_gaps = is_unfetched or bool(lost)
    status.lock = versions[-1] if versions else None
    for lock in versions:
        gather(lock)
    gone = [result.summary for result in status.results]
    gone += [summary for digest in lost for summary in ledger.entered_records(workspace, digest)]
    for lock in versions:
        status.recorded = RecordedStudy(workspace, lock) if records.exists(workspace, lock) else None
        if status.recorded:
            summary = ledger.summary(status.recorded.record, status.recorded.verdicts)
            status.results.append(Result(lock, summary, status.recorded))
    status.notes += [f"a record with {tally(summary.claims.values())} was removed" for summary in gone]
    if removed or lost:
        was_run = lost or gone or any(lock.short_digest in runs for lock in removed)
        status.notes.append(f"it was {'run under a lock that' if was_run else 'frozen, and the lock'} is gone")
        status.state = State.DELETED
    if status.lock:
        _describe(workspace, status, status.lock, was_started=status.lock.short_digest in runs and not gone)


def _describe(workspace: Workspace, status: StudyStatus, lock: Lock, *, was_started: bool) -> None:
    status.state = State.JUDGED if status.recorded else State.FROZEN
    if not status.recorded and workspace.is_running(lock.study):
        status.state = State.RUNNING
    elif not status.recorded and was_started:
        status.notes.append("started, but not finished")
    if not lock.experiment.is_run_here:
        status.notes.append("not run by Switchback")
    if lock.amendment:
        status.notes.append(f"amended {lock.version}×")
        status.notes += [f"first judged {tally(first.claims.values())}" for first in lock.amendment.earlier[:1]]
    if lock.already_run:
        status.notes.append(f"{len(lock.already_run)} of its fits had been run before the freeze")
    if changes(workspace, lock, pins=not status.recorded):  # hashing data is slow, and is left to `verify`
        status.notes.append("changed since it was frozen")

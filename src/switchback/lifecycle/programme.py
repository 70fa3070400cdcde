"""The state of every study in a workspace."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from switchback.model import wording
from switchback.model.errors import SwitchbackError
from switchback.model.lock import Lock
from switchback.storage import ledger
from switchback.storage import records as record
from switchback.records import activity
from switchback.storage import locks as versions
from switchback.registration import edits
from switchback.storage.workspace import Workspace

COLUMNS = ("study", "state", "hits", "misses", "unjudgeable", "deviations", "notes")


@dataclass
class Standing:
    study: str
    state: str  # draft, frozen, running, judged, damaged or deleted
    lock: Lock | None = None
    judged: dict[str, Any] | None = None
    notes: list[str] = field(default_factory=list)

    def row(self) -> list[str]:
        """Its fields under COLUMNS."""
        numbers = list(map(str, wording.totals(self.judged).values())) if self.judged else ["–"] * 3
        notes = ["promoted", *self.notes] if self.judged and self.judged["promoted"] else self.notes
        return [self.study, self.state, *numbers, str(len(self.deviations)) if self.lock else "–", "; ".join(notes)]

    @property
    def deviations(self) -> list[str]:
        return self.lock.amendment.deviating if self.lock and self.lock.amendment else []


def standings(workspace: Workspace) -> list[Standing]:
    started = ledger.started(workspace)
    studies = workspace.studies()
    gone = sorted(started.keys() - studies)
    found = [_standing(workspace, study, started.get(study, set())) for study in studies]
    return found + [Standing(study, "deleted", notes=["it was run, and its registration is gone"]) for study in gone]


def _standing(workspace: Workspace, study: str, started: set[str]) -> Standing:
    try:
        if not (lock := versions.latest_if_frozen(workspace, study)):
            return Standing(study, "draft")
        standing = Standing(study, "frozen", lock)
        if record.exists(workspace, lock):
            standing.state, standing.judged = "judged", record.checked_verdicts(workspace, lock)
        elif activity.is_running(workspace, study):
            standing.state = "running"
        elif lock.short_digest in started:
            standing.notes.append("started, but not finished")
    except SwitchbackError as error:
        return Standing(study, "damaged", notes=[str(error)])
    if lock.amendment:
        standing.notes.append(f"amended {lock.version}×")
        for earlier in lock.amendment.earlier[:1]:
            counts = Counter(earlier.claims.values())
            standing.notes.append(f"first judged {counts['hit']} hit, {counts['miss']} miss")
    if lock.already_run:
        standing.notes.append(f"{len(lock.already_run)} of {len(lock.fits)} fits had been run before the freeze")
    if edits.changes_since(workspace, lock):
        standing.notes.append("changed since it was frozen")
    return standing

"""`verify`: every lock, chain and record, and what git can show of their order."""

from collections.abc import Iterator
from dataclasses import dataclass

from switchback.model.errors import SwitchbackError
from switchback.model.lock import Lock
from switchback.storage import ledger
from switchback.storage import records as record
from switchback.storage.git import History
from switchback.lifecycle import amending
from switchback.storage import locks as versions
from switchback.registration import edits
from switchback.storage.workspace import Workspace


@dataclass(frozen=True)
class Check:
    subject: str
    passed: bool
    finding: str


def verify(workspace: Workspace, studies: list[str]) -> Iterator[Check]:
    """With no studies named, all of them, and any that have left a trace but no lock."""
    history, runs = History(workspace.root), ledger.started(workspace)
    folders = {path.name for path in workspace.results.glob("[!.]*") if path.is_dir()}
    for study in studies or sorted({*workspace.studies(), *folders, *runs}):
        try:
            locks = versions.load_all(workspace, study)
            for lock in locks:
                subject = f"{study}, amendment {lock.version}" if lock.version else study
                yield Check(subject, True, _verify_version(workspace, lock, locks, history))
            _verify_nothing_removed(workspace, study, locks, runs)
            if not locks:
                yield Check(study, True, "a draft; nothing to verify")
            elif changed := edits.changes_since(workspace, locks[-1]):
                raise SwitchbackError(f"changed since it was frozen, with no amendment: {', '.join(changed)}")
        except SwitchbackError as error:
            yield Check(study, False, str(error))


def _verify_version(workspace: Workspace, lock: Lock, locks: list[Lock], history: History) -> str:
    versions.referenced(workspace, lock)
    if lock.amendment:
        recorded = [earlier for earlier in locks[: lock.version] if record.exists(workspace, earlier)]
        if lock.amendment.earlier != [amending.earlier_verdicts(workspace, earlier) for earlier in recorded]:
            raise SwitchbackError(f"amendment {lock.version} does not agree with the records of earlier versions")
    lock_commit = history.first_commit(workspace.lock_path(lock.study, lock.version))
    record_commits = {history.first_commit(workspace.record_folder(lock) / name) for name in record.FILES}
    if not record.exists(workspace, lock):
        advice = "" if lock_commit or history.obstacle else "; commit the lock before running"
        return f"lock intact; no record{advice}"
    record.checked_verdicts(workspace, lock)
    return f"lock and record intact; {history.order(lock_commit, record_commits)}"


def _verify_nothing_removed(workspace: Workspace, study: str, locks: list[Lock], runs: dict[str, set[str]]) -> None:
    following = workspace.version_folder(study, len(locks))
    if following.exists() or ledger.ran_under_another(runs, study, locks):
        raise SwitchbackError(f"it was run under a lock that is gone: {workspace.lock_path(study, len(locks))}")

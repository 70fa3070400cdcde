"""Writing a study's lock, once."""

from switchback.model.errors import InputError
from switchback.storage.files import json_text, mutex, write_atomically
from switchback.model.lock import Lock
from switchback.storage import ledger
from switchback.storage.git import git
from switchback.storage import locks as versions
from switchback.registration import drafting
from switchback.storage.workspace import Workspace


def freeze(workspace: Workspace, study: str) -> Lock:
    if versions.load_all(workspace, study):
        raise InputError(
            f"{study} is already frozen, and a lock is never overwritten. To change it, edit the registration "
            f"and run `switchback amend {study} --reason TEXT`"
        )
    refuse_if_used(workspace, study, 0, [])
    return write_lock(workspace, with_history(workspace, drafting.draft(workspace, study)))


def refuse_if_used(workspace: Workspace, study: str, version: int, standing: list[Lock]) -> None:
    """Deleting a lock must not be a way to freeze it again."""
    path = workspace.lock_path(study, version)
    folder = workspace.version_folder(study, version)
    traces = {
        f"{folder} exists": folder.exists(),
        "the ledger shows that it was run": ledger.ran_under_another(ledger.started(workspace), study, standing),
        "it is in git's history": git(workspace.root, "log", "-1", "--format=%H", "--", str(path.absolute())),
    }
    if trace := next((trace for trace, found in traces.items() if found), None):
        raise InputError(
            f"{path} is missing, but {trace}. Restore the lock and amend it, or register a study under a new name"
        )


def with_history(workspace: Workspace, lock: Lock) -> Lock:
    return lock.model_copy(update={"already_run": [str(fit) for fit in ledger.already_run(workspace, lock)]})


def write_lock(workspace: Workspace, lock: Lock) -> Lock:
    lock = drafting.sealed(lock)
    path = workspace.lock_path(lock.study, lock.version)
    with mutex(workspace.scratch / "freezing.lock"):
        if path.exists():
            raise InputError(f"{path} already exists, and a lock is never overwritten")
        write_atomically(path, json_text(lock.model_dump()))
    return lock

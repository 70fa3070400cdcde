"""Reading and writing a study's locks: the original and its chain of amendments."""

import json
from functools import lru_cache
from pathlib import Path

from switchback.model.errors import InputError, SwitchbackError
from switchback.model.lock import Lock
from switchback.model.values import digest_of
from switchback.storage import migrations, seals, snapshots
from switchback.storage.files import json_text, mutex, read_text, write_atomically
from switchback.storage.workspace import Workspace

MAX_LOCK_BYTES = 500_000_000


def read(path: Path) -> Lock:
    return parse(read_text(path, MAX_LOCK_BYTES), path)


@lru_cache(maxsize=256)
def parse(text: str, path: Path, *, check_digest: bool = True) -> Lock:
    """`path` is for messages. Only the audit, which has its own check, leaves out that of the digest."""
    try:
        content = json.loads(text)
        current = migrations.lock(content, path)
        if not check_digest or content["digest"] == digest_of({k: v for k, v in content.items() if k != "digest"}):
            return Lock.model_validate(current)
        cause = "its content does not match its digest"
    except json.JSONDecodeError as error:
        cause = f"line {error.lineno} is not valid JSON"
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        cause = "it is not a lock"
    raise SwitchbackError(f"{path}: altered or damaged: {cause}; restore it from version control")


def write(workspace: Workspace, draft: Lock) -> Lock:
    """Give a draft its digest, and keep it with its snapshot."""
    lock = draft.with_digest()
    path = workspace.path_of(lock)
    with mutex(workspace.scratch / "freezing.mutex"):
        if path.exists():
            raise InputError(f"{path} already exists, and a lock is never overwritten")
        snapshots.keep(workspace.root, lock)
        write_atomically(path, json_text(lock.model_dump(mode="json")))
    return lock


def load_all(workspace: Workspace, study: str) -> list[Lock]:
    """Every version, oldest first, each checked against its digest and the one before. Empty for a draft."""
    count = len(list(workspace.registrations.glob(f"{study}.amendment-*.lock.json")))
    if not count and not workspace.lock_path(study, 0).exists():
        return []
    locks: list[Lock] = []
    for version in range(count + 1):
        path = workspace.lock_path(study, version)
        if not path.exists():
            raise SwitchbackError(f"{path}: missing from the chain of amendments; restore it from version control")
        lock = read(path)
        if (lock.study, lock.version, lock.is_pilot) != (study, version, False):
            raise SwitchbackError(f"{path}: this is version {lock.version} of '{lock.study}', under another name")
        if lock.amendment and lock.amendment.previous != locks[-1].digest:
            raise SwitchbackError(f"{path}: it amends a different lock from {workspace.lock_path(study, version - 1)}")
        locks.append(lock)
    return seals.with_drawn_seeds(workspace, locks)


def latest_if_frozen(workspace: Workspace, study: str) -> Lock | None:
    locks = load_all(workspace, study)
    return locks[-1] if locks else None


def latest(workspace: Workspace, study: str) -> Lock:
    if not (lock := latest_if_frozen(workspace, study)):
        raise InputError(f"{study} is not frozen; when its predictions are final, run `switchback freeze {study}`")
    return lock


def pilots(workspace: Workspace, study: str = "*") -> list[Lock]:
    """The locks of every pilot, in the order of their seeds, which is that in which they were made."""
    return sorted(map(read, workspace.root.glob(f"pilots/{study}/*.lock.json")), key=lambda lock: lock.seeds)


def referenced(workspace: Workspace, lock: Lock) -> dict[str, Lock]:
    """The exact versions of other studies that a lock's claims read."""
    found = {}
    for alias, reference in lock.references.items():
        matches = [other for other in load_all(workspace, reference.study) if other.digest == reference.digest]
        if not matches:
            raise SwitchbackError(
                f"{lock.study} reads {reference.study} at digest {reference.digest[:12]}, "
                f"but {workspace.registrations} holds no such lock"
            )
        found[alias] = matches[0]
    return found

"""Reading a study's locks: the original and its chain of amendments."""

import json
from pathlib import Path

from pydantic import ValidationError

from switchback.errors import InputError, SwitchbackError
from switchback.files import digest_of, read_text
from switchback.lock import FORMAT, Lock
from switchback.workspace import Workspace

MAX_LOCK_BYTES = 500_000_000


def read_lock(path: Path) -> Lock:
    try:
        content = json.loads(read_text(path, MAX_LOCK_BYTES))
        if content["format"] > FORMAT:
            raise InputError(f"{path}: written by a newer Switchback (format {content['format']}); upgrade to read it")
        if content["digest"] == digest_of({key: value for key, value in content.items() if key != "digest"}):
            return Lock.model_validate(content)
        cause = "its content does not match its digest"
    except json.JSONDecodeError as error:
        cause = f"line {error.lineno} is not valid JSON"
    except (ValidationError, ValueError, KeyError, TypeError, RecursionError):
        cause = "it is not a lock"
    raise SwitchbackError(f"{path}: altered or damaged: {cause}; restore it from version control")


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
        lock = read_lock(path)
        if (lock.study, lock.version) != (study, version):
            raise SwitchbackError(f"{path}: this is version {lock.version} of '{lock.study}', under another name")
        if lock.amendment and lock.amendment.previous != locks[-1].digest:
            raise SwitchbackError(f"{path}: it amends a different lock from {workspace.lock_path(study, version - 1)}")
        locks.append(lock)
    return locks


def latest_if_frozen(workspace: Workspace, study: str) -> Lock | None:
    locks = load_all(workspace, study)
    return locks[-1] if locks else None


def latest(workspace: Workspace, study: str) -> Lock:
    if not (lock := latest_if_frozen(workspace, study)):
        raise InputError(f"{study} is not frozen; when its predictions are final, run `switchback freeze {study}`")
    return lock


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

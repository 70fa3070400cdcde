"""Holding a study to its lock: noticing what has been edited since the freeze."""

from switchback.model.errors import InputError
from switchback.model.lock import Lock
from switchback.model.values import value_key
from switchback.registration import inheritance, reading
from switchback.storage import locks, snapshots
from switchback.storage.workspace import Workspace


def changes_since(workspace: Workspace, lock: Lock) -> list[str]:
    """The files that are no longer what was frozen. Comments, spelling and presets do not count."""
    path = workspace.registration_path(lock.study)
    changed = snapshots.changed_pins(workspace.root, lock)
    if path.exists():
        try:
            written = reading.read(path, lock)
            same = not written.document.problems and written.digest == lock.written and _agree(written.keys, lock)
        except InputError:
            same = False
        changed += [] if same else [str(path.relative_to(workspace.root))]
    return changed


def _agree(keys: reading.Keys, lock: Lock) -> bool:
    """A lock made by hand could carry the digest of an honest registration, and other rules."""
    frozen = inheritance.as_registration(lock)
    if tune := keys.get("tune"):
        keys = keys | {"tune": {key: sorted(set(values)) for key, values in tune.items()}}
    if isinstance(keys.get("seeds"), list):
        keys = keys | {"seeds": sorted(keys["seeds"])}
    compared = keys.keys() & {"seen", "cells", "seeds", "tune", "promote"}
    return all(value_key(keys[key]) == value_key(frozen[key]) for key in compared) and all(
        value is None or value == frozen["claims"].get(name, {}).get(key)
        for name, claim in keys.get("claims", {}).items()
        for key, value in claim.items()
    )


def unchanged_lock(workspace: Workspace, study: str) -> Lock:
    lock = locks.latest(workspace, study)
    if changed := changes_since(workspace, lock):
        raise InputError(
            f"{study} has changed since it was frozen: {', '.join(changed)}. Undo the change, "
            f"or disclose it with `switchback amend {study} --reason TEXT`"
        )
    return lock

"""Holding a study to its lock: noticing what has been edited since the freeze."""

from typing import Any

from switchback.model.errors import InputError
from switchback.model.lock import Lock
from switchback.storage import snapshots as pins
from switchback.storage import locks as versions
from switchback.registration import inheritance, reading
from switchback.storage.workspace import Workspace


def changes_since(workspace: Workspace, lock: Lock) -> list[str]:
    """The files that are no longer what was frozen. Comments, spelling and presets do not count."""
    path = workspace.registration_path(lock.study)
    changed = pins.changed_pins(workspace.root, lock)
    if path.exists():
        try:
            written = reading.read(path)
            same = (
                not written.document.problems and written.digest == lock.written and _says_the_same(written.keys, lock)
            )
        except InputError:
            same = False
        changed += [] if same else [str(path.relative_to(workspace.root))]
    return changed


def _says_the_same(keys: dict[str, Any], lock: Lock) -> bool:
    """A lock made by hand could carry the digest of an honest registration, and other rules."""
    frozen = inheritance.as_registration(lock)
    plain = all(keys[key] == frozen[key] for key in ("seen", "cells", "promote") if key in keys)
    return plain and all(
        value is None or value == frozen["claims"].get(name, {}).get(key)
        for name, claim in keys.get("claims", {}).items()
        for key, value in claim.items()
    )


def unchanged_lock(workspace: Workspace, study: str) -> Lock:
    lock = versions.latest(workspace, study)
    if changed := changes_since(workspace, lock):
        raise InputError(
            f"{study} has changed since it was frozen: {', '.join(changed)}. Undo the change, "
            f"or disclose it with `switchback amend {study} --reason TEXT`"
        )
    return lock

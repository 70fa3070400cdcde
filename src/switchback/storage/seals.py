"""Timestamps and beacon rounds, as they lie beside a lock."""

from switchback.model.lock import Lock
from switchback.storage.workspace import Workspace


def with_drawn_seeds(workspace: Workspace, locks: list[Lock]) -> list[Lock]:
    """A study's versions, with sealed seeds put in if their round has been fetched."""
    return locks

"""Which studies are being fitted right now."""

from pathlib import Path

from switchback.files import locked
from switchback.workspace import Workspace


def running_lock(workspace: Workspace, study: str) -> Path:
    """Every job of a study holds this, shared, for as long as it lives."""
    return workspace.scratch / "running" / study


def is_running(workspace: Workspace, study: str) -> bool:
    if not running_lock(workspace, study).exists():
        return False
    try:
        with locked(running_lock(workspace, study), wait=False):
            return False
    except BlockingIOError:
        return True

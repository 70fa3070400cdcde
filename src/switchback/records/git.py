"""Asking git about a workspace, which may have no repository and no git."""

import subprocess
from pathlib import Path


def git(root: Path, *arguments: str) -> str | None:
    """The command's output, or None if it fails."""
    # Somebody else's repository config must not get to run a program.
    command = ["git", "-c", "core.fsmonitor=false", "-c", "log.showSignature=false", *arguments]
    try:
        done = subprocess.run(command, cwd=root, capture_output=True, encoding="utf-8", errors="replace", check=False)
    except FileNotFoundError:
        return None
    return done.stdout.strip() if done.returncode == 0 else None

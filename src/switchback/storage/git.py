"""What git can show of a workspace, which may have no repository and no git."""

import subprocess
from pathlib import Path

from switchback.model.errors import SwitchbackError


def git(root: Path, *arguments: str) -> str | None:
    """The command's output, or None if it fails."""
    # Somebody else's repository config must not get to run a program.
    command = ["git", "-c", "core.fsmonitor=false", "-c", "log.showSignature=false", *arguments]
    try:
        done = subprocess.run(command, cwd=root, capture_output=True, encoding="utf-8", errors="replace", check=False)
    except FileNotFoundError:
        return None
    return done.stdout.strip() if done.returncode == 0 else None


class History:
    def __init__(self, root: Path) -> None:
        self._root = root
        shallow = git(root, "rev-parse", "--is-shallow-repository")
        self.obstacle = {None: "no git repository", "true": "a shallow clone"}.get(shallow)

    def first_commit(self, path: Path) -> str | None:
        """The commit that added a file, which must not have changed since."""
        name = f"./{path.relative_to(self._root).as_posix()}"
        added = ("log", "--topo-order", "--full-history", "--no-renames", "--diff-filter=A", "--format=%H", "--", name)
        commits = None if self.obstacle else git(self._root, *added)
        if not commits:
            return None
        first = commits.split()[-1]
        now = path.read_text(encoding="utf-8-sig", errors="replace").strip() if path.exists() else None
        if now != git(self._root, "cat-file", "blob", f"{first}:{name}"):
            raise SwitchbackError(f"{path}: {'removed' if now is None else 'rewritten'} since commit {first[:10]}")
        return first

    def order(self, lock_commit: str | None, record_commits: set[str | None]) -> str:
        committed = sorted(filter(None, record_commits))
        if self.obstacle:
            return f"order not provable: {self.obstacle}"
        if lock_commit is None:
            return "order not provable: the lock is not committed"
        if not committed:
            return f"order not provable yet: the lock is in {lock_commit[:10]}, the record is not committed"
        if any(git(self._root, "merge-base", "--is-ancestor", lock_commit, commit) is None for commit in committed):
            return "order not provable: the record was committed before the lock, or on another branch"
        if lock_commit in committed:
            return f"committed together ({lock_commit[:10]}), which does not show that the lock came first"
        return f"lock committed first ({lock_commit[:10]}, then {committed[0][:10]})"

"""What git can show of a workspace, which may have no repository and no git.

History is read with plumbing and object ids, which the reader's settings cannot change, and without running any
program that a repository's own config names.
"""

import hashlib
import os
import re
import subprocess
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

_ENVIRONMENT = {
    "LC_ALL": "C",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_LITERAL_PATHSPECS": "0",
    "GIT_NOGLOB_PATHSPECS": "0",
}
_NO_REPOSITORY = "no git repository"
_FOLLOWED = re.compile(r"(.*/|)(registrations/[^/]+\.lock\.json|results/[^/.]+/(amendment-\d+/)?\w+\.(csv|json))")
_CHANGE = re.compile(r":\d+ \d+ (\w+) (\w+) \w\0([^\0]*)\0|(\w+)\0")
_LFS_POINTER = re.compile(rb"version https://\S+/spec/v1\n(?:.*\n)*?oid sha256:([0-9a-f]{64})\n")


class GitError(Exception):
    """Git's own reason."""


def _git(folder: Path, *arguments: str, given: str = "", allowed: tuple[int, ...] = (0,)) -> bytes:
    command = ["git", "-c", "core.fsmonitor=false", *arguments]
    try:
        done = subprocess.run(
            command, cwd=folder, env=os.environ | _ENVIRONMENT, input=given.encode(), capture_output=True, check=False
        )
    except FileNotFoundError:
        raise GitError("git is not installed") from None
    if done.returncode not in allowed:
        raise GitError(" ".join(done.stderr.decode(errors="replace").removeprefix("fatal: ").split()))
    return done.stdout


@dataclass(frozen=True)
class Repository:
    top: Path
    home: str  # the workspace's path in it: empty, or ending in a slash
    folder: Path  # .git
    is_shallow: bool
    head: str | None

    def has_changes(self, ignored: Iterable[str]) -> bool:
        """Whether the workspace, outside these folders, has a file that is changed, or new and not ignored."""
        paths = [".", *(f":(exclude,literal){name}" for name in ignored)]
        return bool(_git(self.top / self.home, "status", "--porcelain", "--untracked-files=normal", "--", *paths))

    def has_locks(self, commit: str, home: str) -> bool:
        return b".lock.json\0" in _git(self.top, "ls-tree", "-z", commit, "--", f":(literal){home}registrations/")


def repository(root: Path) -> Repository:
    """Raises GitError, also where there is none."""
    asked = ("--show-toplevel", "--show-prefix", "--git-common-dir", "--is-shallow-repository")
    answer = _git(root, "rev-parse", *asked, "--verify", "--quiet", "HEAD", allowed=(0, 1))
    top, home, folder, shallow, head, *_ = os.fsdecode(answer).split("\n")
    return Repository(Path(top), home, (root / folder).resolve(), shallow == "true", head or None)


class Version(NamedTuple):
    """A file's content, and a commit that brought it in."""

    commit: str
    blob: str
    home: str  # where the workspace then lay


@dataclass(frozen=True)
class History:
    """The locks and records in the checked-out commit and all its ancestors, wherever the workspace lay."""

    repository: Repository | None = None
    obstacle: str | None = None  # why this is not the whole history
    is_refused: bool = False  # there is a repository, but git would not read it
    parents: dict[str, list[str]] = field(default_factory=dict)
    files: dict[str, list[Version]] = field(default_factory=dict)  # path in the workspace → versions, oldest first

    def versions(self, root: Path, path: Path) -> list[Version]:
        return self.files.get(_nfc(path.relative_to(root).as_posix()), [])

    def holds(self, root: Path, path: Path) -> bool | None:
        """Whether the file, as it is, has been committed. None if git cannot say."""
        if not self.repository or (self.repository.head and not self.parents):
            return False if self.obstacle == _NO_REPOSITORY else None
        return any(self.is_same(version, path) is not False for version in self.versions(root, path))

    def descends_from(self, commit: str, ancestors: set[str]) -> bool:
        """True of the commit itself too."""
        pending, met = [commit], {commit}
        for current in pending:
            if current in ancestors:
                return True
            pending += (new := [parent for parent in self.parents.get(current, []) if parent not in met])
            met.update(new)
        return False

    def text(self, version: Version, name: str) -> str | None:
        """A file of the workspace as that commit has it, if this clone can give it."""
        assert self.repository
        try:
            content = _git(self.repository.top, "cat-file", "blob", f"{version.commit}:{version.home}{name}")
            if key := _lfs_key(content):
                content = (self.repository.folder / "lfs" / "objects" / key[:2] / key[2:4] / key).read_bytes()
        except (GitError, OSError):
            return None
        return _uniform(content).decode(errors="replace")

    def is_same(self, version: Version, path: Path) -> bool | None:
        """Whether a file has that content, but for line ends. None if only running a filter could tell."""
        assert self.repository
        if not path.is_file():
            return False
        content = path.read_bytes()
        digest = hashlib.sha1 if len(version.blob) == 40 else hashlib.sha256
        if any(digest(b"blob %d\0" % len(c) + c).hexdigest() == version.blob for c in (content, _uniform(content))):
            return True
        try:
            committed = _git(self.repository.top, "cat-file", "blob", version.blob)
            if _uniform(committed) == _uniform(content):
                return True
            if key := _lfs_key(committed):
                return key == hashlib.sha256(content).hexdigest()
            return _is_same_through_filter(version.blob, path)
        except GitError:
            return None


def _is_same_through_filter(blob: str, path: Path) -> bool | None:
    """The index says what the filter made of the file, provided that nothing has touched it since."""
    if _git(path.parent, "check-attr", "-z", "filter", "--", path.name).split(b"\0")[2] in (b"unspecified", b"unset"):
        return False
    entry = _git(path.parent, "ls-files", "--stage", "--debug", "--", f":(literal){path.name}").decode(errors="replace")
    now = path.stat()
    times = {"ctime": now.st_ctime_ns, "mtime": now.st_mtime_ns}
    if all("{}: {}:{}\n".format(name, *divmod(time, 10**9)) in entry for name, time in times.items()):
        return blob in entry
    return None


def _uniform(content: bytes) -> bytes:
    return content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")


def _lfs_key(content: bytes) -> str | None:
    pointer = _LFS_POINTER.match(content[:1024])
    return pointer[1].decode() if pointer else None


def _nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def history(root: Path) -> History:
    """Four calls of git, and one while the same commit stays checked out."""
    try:
        return _history(repository(root))
    except GitError as error:
        if str(error).startswith("not a git repository (or any"):
            return History(obstacle=_NO_REPOSITORY)
        if isinstance(error.__context__, FileNotFoundError):
            return History(obstacle=str(error))
        return History(obstacle=f"git would not read the repository: {error}", is_refused=True)


Step = tuple[str, str]  # a commit and one of its parents, if it has any
Changes = dict[str, tuple[str | None, str | None]]  # path in the repository → blob before and after


@lru_cache(maxsize=8)
def _history(repository: Repository) -> History:
    obstacle = "a shallow clone; `git fetch --unshallow` gets the rest" if repository.is_shallow else None
    if not repository.head:
        return History(repository, obstacle)
    lines = _git(repository.top, "rev-list", "--topo-order", "--parents", repository.head, "--").decode().splitlines()
    parents = {commit: others for commit, *others in map(str.split, lines)}
    steps = [(commit, parent) for commit, others in parents.items() for parent in others or [""]]
    try:
        changes = _changes(repository, steps)
    except GitError as error:
        if "promisor remote" not in str(error):
            raise
        return History(repository, "a partial clone, made with --filter=tree")
    homes, files = {repository.head: repository.home}, dict[str, list[Version]]()
    for commit, others in parents.items():  # children before their parents
        if (home := homes.get(commit)) is None:
            continue
        brought_in = []
        for parent in others or [""]:
            changed = changes[commit, parent]
            if (before := _home_before(repository, commit, home, changed)) is not None:
                homes.setdefault(parent, before)
            inside = {path.removeprefix(home): new for path, (_, new) in changed.items() if path.startswith(home)}
            moved = {name for name, new in inside.items() if changed.get(f"{before}{name}") == (new, None)}
            brought_in.append({(name, new) for name, new in inside.items() if new and name not in moved})
        for name, blob in set.intersection(*brought_in):  # a merge brings in only what no parent had
            files.setdefault(_nfc(name), []).insert(0, Version(commit, blob, home))
    return History(repository, obstacle, parents=parents, files=files)


def _changes(repository: Repository, steps: list[Step]) -> dict[Step, Changes]:
    """A search of the whole tree is slow, so it is kept for the steps that touch a lock, and may have moved it."""
    homes = {repository.home}
    while True:
        folders = [f":(literal){home}{folder}" for home in homes for folder in ("registrations", "results")]
        changes = _differences(repository, steps, folders)
        touching = [step for step in steps if any(path.endswith(".lock.json") for path in changes[step])]
        changes |= _differences(repository, touching, [":(glob)**/registrations/*", ":(glob)**/results/**"])
        sources = {source for step in touching for source, target in _moves(changes[step]) if target in homes}
        if sources <= homes:
            return changes
        homes |= sources


def _differences(repository: Repository, steps: list[Step], paths: list[str]) -> dict[Step, Changes]:
    options = ("--stdin", "--always", "--root", "-r", "--raw", "-z", "--no-renames", "--no-abbrev")
    given = "".join(" ".join(step).strip() + "\n" for step in steps)
    output = os.fsdecode(_git(repository.top, "diff-tree", *options, "--", *paths, given=given))
    found: list[Changes] = []
    for old, new, path, commit in _CHANGE.findall(output):
        if commit:
            found.append({})
        elif _FOLLOWED.fullmatch(path):
            found[-1][path] = (old if old.strip("0") else None, new if new.strip("0") else None)
    return dict(zip(steps, found, strict=True))


def _moves(changed: Changes) -> set[tuple[str, str]]:
    """The workspaces that a lock left and reached."""
    locks = [(path.rpartition("registrations/")[0], *blobs) for path, blobs in changed.items() if ".lock." in path]
    left = {old: home for home, old, new in locks if not new}
    return {(left[new], home) for home, _, new in locks if new and left.get(new, home) != home}


def _home_before(repository: Repository, commit: str, home: str, changed: Changes) -> str | None:
    """Where the workspace lay before a commit that may have moved it. None if it moved another one out of its place."""
    for source, target in sorted(_moves(changed), key=lambda move: (move[1] != home, move)):
        if home in (source, target) and not repository.has_locks(commit, source):
            return source if target == home else None
    return home

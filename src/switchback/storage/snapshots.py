"""Freezing a workspace's files: code is copied to snapshots/ by content, and data is pinned by hash where it lies."""

import ast
import atexit
import hashlib
import os
import re
import shutil
import stat
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from switchback.model.errors import InputError, SwitchbackError
from switchback.model.experiment import Files
from switchback.model.lock import Lock
from switchback.storage.cache import user_folder
from switchback.storage.files import read_text, write_atomically
from switchback.storage.workspace import OWN_FOLDERS, Workspace

MAX_FILE_BYTES = 1_000_000
MAX_FILES, MAX_BYTES = 5_000, 50_000_000
_MAX_OTHER_FILES, _MAX_OTHER_BYTES = 200, 5_000_000  # in one top-level folder; more than that is a data set
_WORTH_REMEMBERING = 50_000_000  # bytes of pinned data, which every step of a run would otherwise hash again

PACKAGE = Path(__file__).resolve().parents[1]
_CODE = re.compile(r"\.(py[ix]?|sh|bash|[rR]|jl|lua|[cm]?js|ts|rb|pl|m|[ch](pp)?|cc|cuh?|rs|go|java|f90|stan|awk)$")
_DOCUMENT = re.compile(r"\.(md|rst|tex|bib|ipynb|html|svg|log|out)$|^(LICEN[CS]E|COPYING)")
_CLUTTER = re.compile(r"(__pycache__|\.DS_Store|\.ipynb_checkpoints|\.git.*|.*\.egg-info)$")
_OUTPUT_FOLDERS = ("wandb", "mlruns", "lightning_logs", "multirun", "outputs", "runs", "logs", "build", "dist")
_SECRET_NAME = re.compile(r"(?i)\.(pem|key|env)$|^id_(rsa|ed25519|ecdsa)|secret|credential|passw|(\b|_)token(\b|_)")
_SECRET_TEXT = re.compile(
    rb"-----BEGIN [A-Z ]*PRIVATE KEY|\bAKIA[0-9A-Z]{16}"
    rb"|\b(gh[pousr]_|github_pat_|hf_|sk-|xox[abp]-)(?=[\w-]*[A-Z])[\w-]{30,}"
    rb"|://\w+:[^\s@/{$]{6,}@"
    rb"|(?i:((api|access|wandb)_?key|login\(key|password|secret\w{0,12}|token)[\"'\]]{0,2} ?[:=] ?)"
    rb"([\"'](?=[^\s\"']*\d)(?=[^\s\"']*[a-zA-Z])[\w/+=!@#-]{12,}[\"']|(?=[\w/+-]*\d)[\w/+-]{24,}\s)"
)
SECRET = "it seems to hold a secret"


def syntax_tree(path: Path) -> ast.Module:
    try:
        return ast.parse(read_text(path, 2 * MAX_FILE_BYTES))
    except SyntaxError as error:
        raise InputError(f"{path}:{error.lineno}: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError):
        raise InputError(f"{path}: not readable as Python") from None


def _own_paths(root: Path) -> list[Path]:
    """What belongs to Switchback, and so is neither a study's code nor its data."""
    names = [*OWN_FOLDERS, ".git", "Snakefile", "workflow/Snakefile", "workflow/profiles"]
    names += ["config/config.yaml", "config/README.md"]
    return [*(root.resolve() / name for name in names), Workspace(root).site.cache.resolve(), PACKAGE]


def collect(
    root: Path,
    needed: Iterable[str] = (),
    *,
    code: Iterable[str] = (),
    data: Iterable[str] = (),
    skip: str | None = None,
) -> Files:
    """What freezing would keep: the `needed` files, and what is fit to keep under `code`, or else in the workspace."""
    needed, code, data = list(needed), list(code), sorted(data)
    for name in (name for name in (*needed, *code, *data) if not (root / name).exists()):
        raise InputError(f"{root / name}: no such file or folder")
    pins = {name: pin_digest(root / name) for name in data}
    tops = [top.removeprefix(".") if top == "." else top for top in code] or [""]
    passed_over = {*_own_paths(root), *(root.resolve() / name for name in [*pins, *filter(None, [skip])])}
    left_out: dict[str, str] = {}
    found: list[str] = []
    others: dict[str, list[str]] = defaultdict(list)
    for top in (top for top in tops if (root / top).is_dir()):
        for name, reason in _walk(root.resolve(), top, passed_over):
            if reason:
                left_out[name] = reason
            else:
                (found if _CODE.search(name) else others[name[: name.find("/") + 1]]).append(name)
    for folder, names in others.items():
        small = [name for name in names[: _MAX_OTHER_FILES + 1] if (root / name).stat().st_size <= MAX_FILE_BYTES]
        if len(names) > _MAX_OTHER_FILES or sum((root / name).stat().st_size for name in small) > _MAX_OTHER_BYTES:
            left_out[folder or "./"] = "it looks like a data set, so only its code is kept"
        else:
            found += names
    named = [name for name in (*needed, *tops) if (root / name).is_file() and not is_within(name, pins)]
    if len(found) > MAX_FILES or sum(min((root / n).stat().st_size, MAX_FILE_BYTES) for n in found) > MAX_BYTES:
        raise InputError(
            f"{root} holds more than {MAX_FILES:,} files or {MAX_BYTES // 10**6} MB of code, which is too much to "
            "freeze; name the folders that the experiment needs under `code`"
        )
    snapshot = {}
    for name in sorted({*found, *named}):
        digest, reason = _read(root / name)
        if not reason:
            snapshot[name] = digest
            left_out.pop(name, None)
        elif name not in named:
            left_out[name] = reason
        elif reason.startswith(SECRET):
            raise InputError(
                f"{root / name}: {reason}, and a snapshot is published with its study; "
                "read the secret from an environment variable, or list the file under `data` to keep only its hash"
            )
        else:
            pins[name] = pin_digest(root / name)  # such as a compiled program
    return Files(snapshot, pins, dict(sorted(left_out.items())))


def is_code(name: str) -> bool:
    return bool(_CODE.search(name))


def is_within(name: str, paths: Iterable[str]) -> bool:
    return any(PurePosixPath(name).is_relative_to(path) for path in paths)


def _walk(root: Path, top: str, passed_over: set[Path]) -> Iterator[tuple[str, str | None]]:
    """The files under `top`, and the folders not entered, each with any reason to leave it out."""
    skipped, start = {str(path) for path in passed_over}, root / top
    repository = next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), root)
    outer = [_ignore_rules(folder) for folder in start.parents if folder.is_relative_to(repository)]
    outer.append(_ignore_rules(repository, ".git/info/exclude"))
    pending = [(f"{top}/" if top else "", [] if _is_ignored(f"{start}/", outer) else outer)]
    while pending:
        folder, rules = pending.pop()
        rules = [rule for rule in (_ignore_rules(root / folder), *rules) if rule]
        for entry in sorted(os.scandir(root / folder), key=lambda entry: entry.name):
            if entry.path in skipped or _CLUTTER.match(entry.name):
                continue
            end = "/" * entry.is_dir()
            reason = _reason(entry) or ("git ignores it" if _is_ignored(entry.path + end, rules) else None)
            if end and not reason:
                pending.append((folder + entry.name + end, rules))
            else:
                yield (folder + entry.name + end).encode(errors="replace").decode(), reason


def _ignore_rules(folder: Path, name: str = ".gitignore") -> Callable[[str], bool | None] | None:
    """What one file of git's says of an absolute path, if anything."""
    from pathspec import GitIgnoreSpec

    if not (folder / name).is_file():
        return None
    try:
        spec = GitIgnoreSpec.from_lines((folder / name).read_text("utf-8-sig", "replace").splitlines())
    except (ValueError, re.error) as error:
        raise InputError(f"{folder / name}: {error}") from None
    return lambda path: spec.check_file(path.removeprefix(f"{folder}/")).include


def _is_ignored(path: str, nearest_first: Iterable[Callable[[str], bool | None] | None]) -> bool:
    rulings = (rule(path) for rule in nearest_first if rule)
    return next((ruling for ruling in rulings if ruling is not None), False)


def _reason(entry: os.DirEntry[str]) -> str | None:
    def holds(*names: str) -> bool:
        return any(Path(entry.path, name).exists() for name in names)

    if not entry.name.isprintable() or not os.access(entry.path, os.R_OK):
        return "it cannot be read"
    if entry.is_dir():
        if entry.name in ("node_modules", "site-packages") or holds("pyvenv.cfg", "conda-meta"):
            return "installed packages"
        if entry.is_symlink():
            return "a link to a folder"
        if holds("registrations"):
            return "another workspace"
        if entry.name in _OUTPUT_FOLDERS and not holds("__init__.py"):
            return "output of earlier runs"
    elif not entry.is_file():
        return "not a file"
    elif _SECRET_NAME.search(entry.name) and not _CODE.search(entry.name):
        return SECRET
    elif _DOCUMENT.search(entry.name):
        return "a document"
    return "hidden" if entry.name.startswith(".") else None


def _read(path: Path) -> tuple[str, str | None]:
    """A file's digest, or why it may not be copied."""
    if path.stat().st_size > MAX_FILE_BYTES:
        return "", f"larger than {MAX_FILE_BYTES // 10**6} MB"
    content = path.read_bytes()
    if b"\0" in content:
        return "", "not text"
    if secret := _SECRET_TEXT.search(content):
        return "", f"{SECRET} on line {len(content[: secret.start() + 1].splitlines())}"
    return hashlib.sha256(content).hexdigest(), None


Signature = tuple[tuple[str, int, int, int], ...]


def signature(path: Path) -> Signature:
    """Of a file, or the files in a folder. It is quick to take, and changes whenever their content does."""
    names = [] if path.is_dir() else [str(path)]
    for folder, folders, files in os.walk(path, followlinks=True):
        folders[:] = sorted(name for name in folders if not _CLUTTER.match(name))
        names += [f"{folder}/{name}" for name in sorted(files) if not _CLUTTER.match(name)]
    found = []
    for name in names:
        with suppress(FileNotFoundError, NotADirectoryError):
            if stat.S_ISREG((state := os.stat(name)).st_mode):  # noqa: PTH116
                found.append((name, state.st_size, state.st_mtime_ns, state.st_ctime_ns))
    return tuple(found)


def pin_digest(path: Path) -> str:
    """SHA-256 of a file; of a folder, that of its files' digests and names."""
    path = path.absolute()
    files = signature(path)
    is_slow = sum(size + 10_000 for _, size, *_ in files) > _WORTH_REMEMBERING
    known = user_folder() / "digests" / hashlib.sha256(repr((path, files)).encode()).hexdigest() if is_slow else None
    if known and known.exists():
        return known.read_text()
    if path.is_file():
        digest = _streamed_digest(path)
    else:
        lines = (f"{_streamed_digest(Path(name))}  {name.removeprefix(f'{path}/')}\n" for name, *_ in files)
        digest = hashlib.sha256(os.fsencode("".join(lines))).hexdigest()
    if known:
        write_atomically(known, digest)
    return digest


def _streamed_digest(path: Path) -> str:
    """CRLF is read as LF, since git and editors convert between the two."""
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        while block := stream.read(1 << 20):
            while block.endswith(b"\r") and (following := stream.read(1)):
                block += following
            digest.update(block.replace(b"\r\n", b"\n"))
    return digest.hexdigest()


def changed_pins(root: Path, lock: Lock) -> list[str]:
    """The pinned files and folders that are missing, or no longer as they were frozen."""
    return [
        name for name, digest in lock.pins.items() if not (root / name).exists() or pin_digest(root / name) != digest
    ]


def require_pins(root: Path, lock: Lock) -> None:
    if changed := changed_pins(root, lock):
        raise InputError(
            f"{lock.study}: missing or changed since it was frozen: {', '.join(changed)}; "
            f"put back what was frozen, or run `switchback amend {lock.study}`"
        )


def _content(path: Path, digest: str) -> bytes | None:
    """The frozen bytes, if the file holds them, even with its line ends converted."""
    content = path.read_bytes() if path.is_file() and path.stat().st_size <= 2 * MAX_FILE_BYTES else b""
    plain = content.replace(b"\r\n", b"\n")
    forms = (content, plain, plain.replace(b"\n", b"\r\n")) if path.is_file() else ()
    return next((form for form in forms if hashlib.sha256(form).hexdigest() == digest), None)


def _stored(root: Path, digest: str) -> Path:
    return root / "snapshots" / digest


def keep(root: Path, lock: Lock) -> None:
    """Store the lock's snapshot under snapshots/, by content."""
    for name, digest in (lock.snapshot or {}).items():
        if _content(_stored(root, digest), digest) is None:
            if (content := _content(root / name, digest)) is None:
                raise InputError(f"{root / name} changed while {lock.study} was being frozen; try again")
            write_atomically(_stored(root, digest), content)
    if lock.snapshot and not (attributes := root / "snapshots" / ".gitattributes").exists():
        write_atomically(attributes, "* -text\n")


def problems(root: Path, lock: Lock) -> list[str]:
    """A sentence for each stored copy that is missing or damaged."""
    return [
        f"{_stored(root, digest)}: the frozen copy of {name} is missing or damaged; restore it from version control"
        for name, digest in (lock.snapshot or {}).items()
        if _content(_stored(root, digest), digest) is None
    ]


def moved_on(root: Path, lock: Lock) -> list[str]:
    """The snapshot's files that have since been edited or removed in the workspace, which is no fault."""
    return [name for name, digest in (lock.snapshot or {}).items() if _content(root / name, digest) is None]


def materialise(root: Path, lock: Lock, folder: Path | None = None) -> Path:
    """Lay out the frozen files, with links to those pinned: in `folder`, or else in one that ends with this process."""
    if lock.snapshot is None:
        return root.resolve()
    if folder is None:
        folder = Path(tempfile.mkdtemp(prefix="switchback-")).resolve()
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for name in (*lock.snapshot, *lock.pins):
        if PurePosixPath(name).is_absolute() or ".." in name.split("/"):
            raise SwitchbackError(f"the lock of {lock.study} names {name}, which is outside the workspace")
    for name, digest in lock.snapshot.items():
        if (content := _content(_stored(root, digest), digest)) is None:
            raise SwitchbackError("\n".join(problems(root, lock)))
        _cleared(folder / name).write_bytes(content)
        if content.startswith(b"#!"):
            (folder / name).chmod(0o755)
    for name in lock.pins:
        if not is_within(name, lock.pins.keys() - {name}):
            _cleared(folder / name).symlink_to(root.resolve() / name)
    return folder


def _cleared(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    return path

"""Users' code: reading it without running it, loading it from a snapshot, and naming the packages that it uses."""

import ast
import importlib.metadata
import importlib.util
import os
import re
import sys
import sysconfig
import tempfile
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from switchback.experiments.isolation import switchback_call, switchback_guard
from switchback.model.errors import InputError
from switchback.model.experiment import Site
from switchback.model.lock import Lock
from switchback.model.values import digest_of
from switchback.storage import snapshots

# Reading


@dataclass(frozen=True)
class Import:
    module: str
    line: int
    is_certain: bool  # at the top of its file, and under no condition


def imports(tree: ast.Module) -> Iterator[Import]:
    """`from a import b` gives both a and a.b. A relative import's name starts with a dot."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (Import(alias.name, node.lineno, node in tree.body) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = "." * bool(node.level) + (node.module or "")
            for name in (base, *(f"{base}.{alias.name}" for alias in node.names)):
                yield Import(name, node.lineno, node in tree.body)


@dataclass
class Sources:
    """The frozen files that some entry points lead to, as far as reading them can tell."""

    folder: Path
    frozen: Iterable[str]
    entries: Iterable[str]
    trees: dict[str, ast.Module] = field(default_factory=dict)  # Python files
    texts: dict[str, str] = field(default_factory=dict)  # other files
    certain: set[str] = field(default_factory=set)  # the files that every fit loads
    outside: dict[str, str] = field(default_factory=dict)  # module that every fit imports from elsewhere → file:line

    def __post_init__(self) -> None:
        modules, by_name = _by_module(self.frozen), {PurePosixPath(name).name: name for name in self.frozen}
        pending = [(name, True) for name in self.entries if name in self.frozen]
        while pending:
            name, is_certain = pending.pop()
            if name in self.certain or (not is_certain and (name in self.trees or name in self.texts)):
                continue
            self.certain |= {name} if is_certain else set()
            if not name.endswith(".py"):
                text = self.texts[name] = (self.folder / name).read_text(errors="replace")
                pending += [(by_name[word], False) for word in re.findall(r"[\w.-]+", text) if word in by_name]
                continue
            try:
                tree = self.trees[name] = snapshots.syntax_tree(self.folder / name)
            except InputError:
                if is_certain:
                    raise
                continue
            for each in imports(tree):
                module, top = each.module.strip("."), each.module.partition(".")[0]
                found = modules.get(module, []) if top not in sys.stdlib_module_names else []
                is_sure = len(found) == 1 and (not top or "." in module or _is_beside(found[0], module, name))
                pending += [(file, is_certain and each.is_certain and is_sure) for file in found]
                if is_certain and each.is_certain and top and top not in modules:
                    self.outside.setdefault(module, f"{name}:{each.line}")
            pending += [(by_name[word], False) for _, text in strings(tree) if (word := text.split("/")[-1]) in by_name]


def _by_module(files: Iterable[str]) -> dict[str, list[str]]:
    """Every name by which a file could be imported, since code may put any folder on sys.path."""
    found: dict[str, list[str]] = {}
    for name in (name for name in files if name.endswith(".py")):
        parts = name.removesuffix(".py").removesuffix("/__init__").split("/")
        for start, part in enumerate(parts):
            found.setdefault(part, [])
            found.setdefault(".".join(parts[start:]), []).append(name)
    return found


def _is_beside(file: str, module: str, importer: str) -> bool:
    stem = PurePosixPath(file.removesuffix(".py").removesuffix("/__init__"))
    return stem in (PurePosixPath(module), PurePosixPath(importer).parent / module)


def strings(tree: ast.AST) -> Iterator[tuple[int, str]]:
    return ((n.lineno, n.value) for n in ast.walk(tree) if isinstance(n, ast.Constant) and isinstance(n.value, str))


def is_installed(module: str) -> bool:
    top = module.partition(".")[0]
    return top in sys.modules or importlib.util.find_spec(top) is not None


# Loading


def import_name(folder: Path, file: str) -> tuple[str, list[str]]:
    """A file's real name as a module, or "" if it has none; and the folders for sys.path, relative to `folder`."""
    path = PurePosixPath(file)
    top = path.parent
    if top.name and re.search(rb"(?m)^\s*from \.", (folder / file).read_bytes()):
        top = top.parent
    while top.name and any((folder / place / "__init__.py").exists() for place in (top, top.parent)[: len(top.parts)]):
        top = top.parent
    parts = path.with_suffix("").relative_to(top).parts
    name = "" if any("." in part for part in parts) else ".".join(parts).removesuffix(".__init__")
    return name, list(dict.fromkeys(map(str, (top, path.parent, ".", "src"))))


def rules(root: Path, lock: Lock, also_readable: Iterable[Path] = ()) -> dict[str, Any]:
    """What the guard needs to know."""
    root = root.resolve()
    readable = [root / ".git", snapshots.PACKAGE, *(root / name for name in lock.pins), *also_readable]
    readable += [Path.home() / name for name in (".cache", ".config", ".local")]
    readable += [Path(tempfile.gettempdir()), *map(Path, sysconfig.get_paths().values())]
    readable += [Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if name in os.environ]
    inside = {each for path in readable for each in (path, path.resolve()) if root in each.parents}
    return {"root": str(root), "snapshot": lock.snapshot, "readable": sorted(map(str, inside))}


def complaint(lock: Lock, name: str) -> str:
    """Of a fit that reached past the snapshot for a workspace's file."""
    if name in (lock.snapshot or {}):
        return f"it read {name} from the workspace, where that has changed since the freeze; use a relative path"
    return f"it read {name}, which was not frozen; list that under `data` or `code`"


@dataclass
class FrozenCode:
    lock: Lock
    folder: Path
    unfrozen: list[str] = field(default_factory=list)  # workspace files that the code tried to read

    def load(self, file: str, name: str) -> Any:
        module, path = import_name(self.folder, file)
        folders = [str(self.folder / place) for place in path]
        try:
            return getattr(switchback_call.import_file(str(self.folder / file), module, folders), name)
        except (Exception, SystemExit) as error:
            cause = self.complaint if self.unfrozen else f"it raised {describe_error(error)}"
            raise InputError(f"{file} cannot be loaded: {cause}") from None

    @property
    def complaint(self) -> str:
        return complaint(self.lock, self.unfrozen[0])


@contextmanager
def frozen(root: Path, lock: Lock, also_readable: Iterable[Path | None] = ()) -> Iterator[FrozenCode]:
    """Run a lock's code in this process, as plug-in optimizers are. Its modules are forgotten afterwards."""
    snapshots.require_pins(root, lock)
    code = FrozenCode(lock, snapshots.materialise(root, lock))
    readable = [root.resolve() / ".switchback", *(path.absolute() for path in also_readable if path)]
    guard = switchback_guard.Guard(rules(root, lock, readable), str(code.folder), code.unfrozen.append)
    path, modules, writes_bytecode = sys.path[:], set(sys.modules), sys.dont_write_bytecode
    if lock.snapshot is None:
        sys.dont_write_bytecode = True  # a stale .pyc must never stand in for a pinned file
    else:
        guard.start()
    try:
        yield code
    finally:
        if guard.is_on:
            guard.stop()
        sys.path[:], sys.dont_write_bytecode = path, writes_bytecode
        own = {str(code.folder / name) for name in (*(lock.snapshot or ()), *lock.pins)}
        own |= {str(Path(name).parent) for name in own}
        for name in sys.modules.keys() - modules:
            known = getattr(sys.modules[name], "__dict__", {})
            if own & {known.get("__file__"), *getattr(known.get("__path__"), "_path", ())}:
                del sys.modules[name]


def describe_error(error: BaseException) -> str:
    """The exception, and the last line of the user's own code that led to it."""
    libraries = (str(snapshots.PACKAGE), sys.prefix, sys.base_prefix, "<")
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(libraries)]
    return f"{type(error).__name__}: {error}" + "".join(f" ({Path(f.filename).name}:{f.lineno})" for f in own[-1:])


# Packages


def _installed_in(folder: str) -> list[str]:
    with suppress(OSError):
        return sorted(name for name in os.listdir(folder) if name.endswith(".dist-info"))  # noqa: PTH208
    return []


def installed_packages(also: Iterable[Path] = ()) -> str:
    """A digest of the names and versions of every package that this Python, or those folders, could supply."""
    folders = [*filter(os.path.isabs, sys.path), *map(str, also)]
    return digest_of([sys.version, sorted({name for folder in folders for name in _installed_in(folder)})])


def identity(lock: Lock, site: Site) -> str:
    """What must be the same for a fit of a user's code to be reused: the study, its files, and the packages."""
    code = lock.snapshot
    if code is None:  # it runs in the workspace, and could import anything there
        code = {name: digest for name, digest in snapshots.collect(site.root).snapshot.items() if name.endswith(".py")}
    return digest_of([lock.study, code, lock.pins, installed_packages(), site.namespace])


@cache
def _distributions(module: str, folder: str) -> dict[str, str]:
    """`importlib.metadata.packages_distributions` takes seconds, and knows only of this Python's packages."""
    for place in (folder, *sys.path):  # an editable install is described elsewhere than it lies
        known = {name: name.removesuffix(".dist-info").partition("-")[::2] for name in _installed_in(place)}
        found = [name for name, (title, _) in known.items() if title.lower() == module.lower()]
        found = found or [name for name in known if place == folder and module in _top_level(f"{place}/{name}")]
        if found:
            return {known[name][0].lower().replace("_", "-"): known[name][1] for name in found}
    return {} if module == "sitecustomize" else {module: "not installed as a package"}


@cache
def _top_level(folder: str) -> set[str]:
    listed = importlib.metadata.PathDistribution(Path(folder)).read_text("RECORD") or ""
    return set(re.findall(r"(?m)^\w+", listed))


def versions(imported: Mapping[str, str], own: Iterable[Path]) -> dict[str, str]:
    """Package → version, from module → folder. Modules in the `own` folders are the study's code, or Switchback's."""
    skipped = tuple(f"{folder}/" for folder in (*own, snapshots.PACKAGE))
    found: dict[str, str] = {}
    for module, folder in imported.items():
        if folder.endswith("-packages") or not f"{folder}/".startswith(skipped):
            found |= _distributions(module, folder)
    return dict(sorted(found.items()))


def imported_packages() -> dict[str, str]:
    """The installed packages that this process has imported, with their versions."""
    imported = {
        name: folder
        for name, folder in switchback_guard.imported([*sys.modules]).items()
        if folder.endswith("-packages")
    }
    return versions(imported, ())

"""Keeps Python code to what was frozen. A command may bring its own Python, so this is written for 3.8 and later."""

# This runs on every open() and import, and pathlib would triple its cost.
# ruff: noqa: PTH109, PTH110, PTH113, PTH114, PTH118, PTH120, PTH123

from __future__ import annotations

import atexit
import hashlib
import itertools
import json
import os
import re
import sys
from collections.abc import Callable, Container, Iterable, Sequence
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from typing import Any

RULES, FOLDER = "SWITCHBACK_RULES", "SWITCHBACK_FOLDER"  # environment variables
COPY, NOTES = "workspace", ".notes"  # in a fit's folder
_LOADS = {"ctypes.dlopen": 0, "sqlite3.connect": 0, "import": 1, "os.link": 0}  # event → which argument is a file
_INSTALLED = {os.path.realpath(prefix) for prefix in (sys.prefix, sys.base_prefix)}
_STARTS = ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.system")


class Guard:
    """The workspace's modules come from the frozen copy, and its files can be read only as they were frozen."""

    def __init__(self, rules: dict[str, Any], copy: str, tell: Callable[[str], None]) -> None:
        self.root, self.snapshot, self.copy, self.tell = rules["root"] + "/", rules["snapshot"], copy, tell
        readable = [*rules["readable"], copy, *(prefix for prefix in _INSTALLED if prefix.startswith(self.root))]
        self.readable = tuple(f"{path}/" for path in readable)
        self.written: set[str] = set()
        self._moved: dict[tuple[str, ...], list[str]] = {}
        self.is_on = False

    def start(self) -> None:
        self.is_on = True
        sys.meta_path.insert(0, self)
        sys.addaudithook(self._hear)

    def stop(self) -> None:
        self.is_on = False  # Python cannot remove an audit hook
        sys.meta_path.remove(self)

    def name_of(self, path: str) -> str | None:
        """The name in the workspace of a path that is guarded."""
        folder, _, name = (path if path.startswith("/") else f"{os.getcwd()}/{path}").rpartition("/")
        if name in ("", ".", ".."):
            folder, _, name = resolved(f"{folder}/{name}").rpartition("/")
        place = f"{resolved(folder)}/{name}"
        for full in (place, os.path.realpath(place)) if os.path.islink(place) else (place,):
            if (inner := full + "/").startswith(self.root) and not inner.startswith(self.readable):
                return None if "/site-packages/" in inner[len(self.root) :] else full[len(self.root) :]
        return None

    def in_copy(self, path: str) -> str:
        name = self.name_of(path)
        return path if name is None else os.path.join(self.copy, name).rstrip("/")

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        places = [place for place in (sys.path if path is None else path) if isinstance(place, str)]
        moved = self._moved.get(key := (os.getcwd(), *places)) or self._moved.setdefault(
            key, [*map(self.in_copy, places)]
        )
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = None
            if finder is PathFinder and moved != places:
                spec = PathFinder.find_spec(name, moved, target)
            if spec := spec or (hasattr(finder, "find_spec") and finder.find_spec(name, path, target)) or None:
                if spec.origin and spec.has_location and self.name_of(spec.origin) in self.snapshot:
                    return spec_from_file_location(name, self.in_copy(spec.origin))  # an editable install found it
                return spec
        return None

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._check(arguments[0], arguments[2])
        elif event in _LOADS:
            self._check(arguments[_LOADS[event]], os.O_RDONLY)
        elif event in _STARTS:
            for path in re.findall(re.escape(self.root) + r"[^\s'\",;|&<>]+", str(arguments[:2])):
                self._check(path, os.O_RDONLY)

    def _check(self, path: Any, flags: int) -> None:
        if not self.is_on or not isinstance(path, (str, bytes, os.PathLike)):
            return
        name = self.name_of(os.fsdecode(path))
        if name is None or name in self.written:
            return
        is_there = os.path.isfile(self.root + name)
        if flags & os.O_TRUNC or (flags & os.O_CREAT and not is_there):
            self.written.add(name)
        elif "__pycache__/" in name:
            raise FileNotFoundError(path)  # so Python turns to the source, which can be checked
        elif is_there and not flags & os.O_WRONLY and not self._is_frozen(name):
            self.tell(name)  # for the code may catch the error, and go on
            raise PermissionError(f"{name} is not as it was frozen")

    def _is_frozen(self, name: str) -> bool:
        if name not in self.snapshot:
            return False
        self.written.add(name)  # lets the next line through
        try:
            with open(self.root + name, "rb") as stream:
                return bool(hashlib.sha256(stream.read()).hexdigest() == self.snapshot[name])
        finally:
            self.written.discard(name)


@lru_cache(maxsize=4096)
def resolved(path: str) -> str:
    """As `os.path.realpath`, but each folder is looked at once, and the root of all is the empty text."""
    folder, _, name = path.rpartition("/")
    if name in ("", ".", ".."):
        return path and (resolved(folder).rpartition("/")[0] if name == ".." else resolved(folder))
    place = f"{resolved(folder)}/{name}"
    return os.path.realpath(place).rstrip("/") if os.path.islink(place) else place


@lru_cache(maxsize=None)  # noqa: UP033
def read_rules(path: str) -> dict[str, Any]:
    with open(path) as stream:
        return dict(json.load(stream))


def note(folder: str, **facts: Any) -> None:
    """Tell the job something. Any of a fit's processes may."""
    with open(os.path.join(folder, NOTES), "ab", buffering=0) as stream:
        stream.write(json.dumps(facts).encode() + b"\n")


def imported(names: Iterable[str]) -> dict[str, str]:
    """Those that are top-level modules and not Python's own, each with the folder that it was found in."""
    found, own = {}, os.path.dirname(os.__file__)
    for name in (name for name in names if "." not in name and not name.startswith("_")):
        if spec := getattr(sys.modules.get(name), "__dict__", {}).get("__spec__"):
            place = next(iter(spec.submodule_search_locations or ()), spec.origin if spec.has_location else None)
            if place and (folder := os.path.dirname(place)) not in (own, f"{own}/lib-dynload"):
                found[name] = folder
    return found


def guard_this_fit(preloaded: Container[str] = ()) -> None:
    if not (folder := os.environ.get(FOLDER)) or not os.path.exists(os.environ.get(RULES, "")):
        return

    @atexit.register
    def note_imports() -> None:
        """Only the new ones: in a fork, even reading an object copies its page."""
        names = list(itertools.takewhile(lambda name: name not in preloaded, reversed(sys.modules)))[::-1]
        note(folder, imported=imported(names), **({"modules": names} if preloaded else {}))

    rules = read_rules(os.environ[RULES])
    if rules["snapshot"] is not None:
        own = {**rules, "readable": [*rules["readable"], folder]}
        Guard(own, os.path.join(folder, COPY), lambda name: note(folder, unfrozen=name)).start()

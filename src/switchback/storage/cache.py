"""The disposable cache: small values and large files, each under a key of what made it.

A workspace may arrive with a cache that someone else wrote. So every value is signed with a secret that stays in the
user's own folder, and nothing is unpickled or believed without that signature.
"""

import hashlib
import hmac
import os
import pickle
import shutil
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from switchback.model.errors import InputError, SwitchbackError
from switchback.model.experiment import Site
from switchback.storage.files import mutex

SPARE_DISK = 200_000_000  # left free for the record
_VALUES, _LARGE, _LABELS = "values", "large", "label"
_UNSIGNED = ("features", "fits", "weights", "checkpoints", "compiled", "locks")  # as earlier releases wrote them
_SIGNATURE_BYTES = 32


def user_folder() -> Path:
    """What this user trusts, whatever the workspace: the cache's secret and compiled code."""
    import platformdirs

    # Not XDG_CACHE_HOME, which is pointed into the workspace for libraries' sake where there is no writable home.
    chosen = os.environ.get("SWITCHBACK_HOME")
    usual = Path(chosen).expanduser().absolute() if chosen else platformdirs.user_state_path("switchback")
    for folder in (usual, Path(tempfile.gettempdir()) / f"switchback-{os.geteuid()}"):
        with suppress(OSError):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            is_own = folder == usual or (folder.lstat().st_uid == os.geteuid() and not folder.lstat().st_mode & 0o077)
            if is_own and os.access(folder, os.W_OK):
                return folder
    raise SwitchbackError(f"cannot write to {usual}; set SWITCHBACK_HOME to a folder that only you can write to")


@cache
def _secret(*_folder_variables: str | None) -> bytes:
    path = user_folder() / "cache-secret"
    with mutex(path.with_suffix(".mutex")):
        if not path.exists() or path.stat().st_size != _SIGNATURE_BYTES:
            with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
                stream.write(os.urandom(_SIGNATURE_BYTES))
        return path.read_bytes()


@dataclass(frozen=True)
class Entry:
    """One large file, or all the small values of one name."""

    description: str
    size: int
    last_used: float | None = None  # of a large file
    count: int = 1


@dataclass(frozen=True)
class Cache:
    folder: Path
    limit: int  # bytes
    secret: bytes = field(repr=False)

    @staticmethod
    def at(site: Site) -> "Cache":
        secret = _secret(*map(os.environ.get, ("SWITCHBACK_HOME", "XDG_STATE_HOME", "HOME")))
        return Cache(site.cache, site.cache_limit, secret)

    def private_name(self, key: str) -> str:
        """A file name for a key, which nobody else can work out and so leave a file under."""
        return hashlib.blake2b(key.encode(), key=self.secret, digest_size=16, person=b"name").hexdigest()

    def mutex(self, name: str, *, shared: bool = False, wait: bool = True) -> AbstractContextManager[None]:
        """Every job holds "jobs", shared, so that `prune` leaves it what it needs."""
        return mutex(self.subfolder("mutexes") / name, shared=shared, wait=wait)

    def subfolder(self, *names: str) -> Path:
        """A folder of the cache. A link in its place, which could lead to the user's own files, is removed."""
        path = self.folder
        for name in names:
            if (path := path / name).is_symlink():
                path.unlink(missing_ok=True)
        return path

    # Small values

    @cached_property
    def _values(self) -> Path:
        return self.subfolder(_VALUES)

    def save(self, key: str, name: str, value: Any) -> None:
        """Not synced to disk, which is slow: a value that a power cut damages fails its signature."""
        path, payload = self._values / name / self.private_name(key), pickle.dumps(value)
        partial = path.with_suffix(f".{os.urandom(8).hex()}.partial")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(self._signature(name, path.name, payload) + payload)
            partial.replace(path)
        except OSError as error:
            with suppress(OSError):
                partial.unlink()
            raise OSError(error.errno, error.strerror, str(path)) from None  # a failed write() names no file

    def load(self, key: str, name: str) -> Any:
        """None if the value is absent, damaged, or not this user's."""
        return self._read(name, self.private_name(key))

    def discard(self, key: str, name: str) -> None:
        (self._values / name / self.private_name(key)).unlink(missing_ok=True)

    def _read(self, name: str, file: str) -> Any:
        try:
            with self._values.joinpath(name, file).open("rb") as stream:
                content = stream.read(os.fstat(stream.fileno()).st_size)  # a link to a device has no size
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None
        signature, payload = content[:_SIGNATURE_BYTES], content[_SIGNATURE_BYTES:]
        if hmac.compare_digest(signature, self._signature(name, file, payload)):
            with suppress(ImportError, AttributeError):  # of a class that another version of Switchback had
                return pickle.loads(payload)
        return None

    def _signature(self, name: str, file: str, payload: bytes) -> bytes:
        return hmac.digest(self.secret, f"{name}/{file}\n".encode() + payload, "sha256")

    # Large files, of which the least recently used are evicted to stay under the limit

    def large_path(self, key: str) -> Path:
        return self.subfolder(_LARGE) / self.private_name(key)

    def using(self, key: str) -> AbstractContextManager[None]:
        """The file is not evicted while the block runs."""
        return self.mutex(self.private_name(key), shared=True)

    def publish(self, key: str, description: str, facts: dict[str, Any]) -> None:
        """Vouch for a large file that is complete and flushed."""
        self.save(key, _LABELS, (description, _change_time(self.large_path(key)), facts))

    def published(self, key: str) -> dict[str, Any] | None:
        """The facts given with a file that has been neither changed nor replaced since. This counts as a use."""
        _, changed, facts = self.load(key, _LABELS) or (None, None, {})
        if changed != _change_time(self.large_path(key)):
            return None
        (self._values / _LABELS / self.private_name(key)).touch()
        return dict(facts)

    def evict(self, key: str, *, wait: bool = False) -> bool:
        """Remove a large file, once or unless no job is using it."""
        return self._evict(self.private_name(key), wait)

    def _evict(self, file: str, wait: bool = False) -> bool:
        try:
            with self.mutex(file, wait=wait):
                for folder in (self.subfolder(_VALUES, _LABELS), self.subfolder(_LARGE)):
                    _remove(folder / file)
        except BlockingIOError:
            return False
        return True

    @contextmanager
    def room_for(self, size: int, what: str, sparing: Collection[str] | None = None) -> Iterator[None]:
        """Evict until `size` bytes fit under the limit and on the disk; allocate them inside the block.

        This waits for jobs that use the rest. Given keys to spare, it raises BlockingIOError instead.
        """
        spared = set(map(self.private_name, sparing or ()))
        self._drop_unsigned()
        while True:
            with self.mutex("room"):
                if self._evict_oldest(self._excess(size, what), spared):
                    self.subfolder(_LARGE).mkdir(exist_ok=True)
                    yield
                    return
            if sparing is not None:
                raise BlockingIOError
            time.sleep(0.5)

    def _excess(self, size: int, what: str) -> int:
        evictable = sum(entry.size for entry in self._large().values())
        used, free = self.size(), shutil.disk_usage(self.folder).free - SPARE_DISK
        if used - evictable + size > self.limit:
            raise InputError(
                f"{what} needs {size / 1e9:.3g} GB, which does not fit under the cache's limit of "
                f"{self.limit / 1e9:.3g} GB; raise cache_limit_gb in config/config.yaml"
                + (", or run `switchback cache prune --all`" if size <= self.limit else "")
            )
        if size > free + evictable:
            raise SwitchbackError(
                f"{what} needs {size / 1e9:.3g} GB, but {self.folder} has {max(free, 0) / 1e9:.3g} GB to spare; "
                "free some disk or set SWITCHBACK_CACHE, then run the same command again"
            )
        return max(used + size - self.limit, size - free)

    def _evict_oldest(self, excess: int, spared: Collection[str] = ()) -> bool:
        for file, entry in self._large().items():
            if excess > 0 and file not in spared and self._evict(file):
                excess -= entry.size
        return excess <= 0

    def _large(self) -> dict[str, Entry]:
        """Least recently used first; those that nobody here vouches for before all."""
        found = {}
        for path in _children(self.subfolder(_LARGE)):
            with suppress(FileNotFoundError):  # another job has just evicted it
                label = self._read(_LABELS, path.name)
                used = (self._values / _LABELS / path.name).stat().st_mtime if label else 0.0
                found[path.name] = Entry(label[0] if label else "unfinished, or not yours", _size(path), used)
        return dict(sorted(found.items(), key=lambda item: item[1].last_used or 0.0))

    # Listing and pruning

    def size(self) -> int:
        return sum(map(_size, self._kinds()))

    def entries(self) -> list[Entry]:
        """The large files, most recently used first, then the rest by name."""
        small = [path for path in self._kinds() if path.name not in (_LARGE, _LABELS)]
        counted = [Entry(path.name, _size(path), count=len(_children(path))) for path in small]
        return [*reversed(self._large().values()), *(entry for entry in counted if entry.count)]

    def prune(self, keep: int = 0, *, everything: bool = False) -> int:
        """Evict idle large files down to `keep` bytes, or else remove everything. Returns the bytes freed."""
        self._drop_unsigned()
        before = self.size()
        if not everything:
            self._evict_oldest(sum(entry.size for entry in self._large().values()) - keep)
        elif self.folder.exists():
            try:
                with self.mutex("jobs", wait=False):
                    for path in self._kinds():
                        _remove(path)
            except BlockingIOError:
                raise SwitchbackError(f"a running job is using {self.folder}; without --all, idle files go") from None
        return before - self.size()

    def _kinds(self) -> list[Path]:
        """Only folders of Switchback's: `cache` may name a folder that holds other things too."""
        return [*_children(self._values), *(self.subfolder(name) for name in (_LARGE, "corpus"))]

    def _drop_unsigned(self) -> None:
        """They would take up room for ever, since they are never read."""
        if (self.folder / "locks" / "jobs.lock").is_file():
            for name in _UNSIGNED:
                _remove(self.folder / name)


def _children(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if folder.is_dir() and not folder.is_symlink() else []


def _size(path: Path) -> int:
    try:
        return sum(map(_size, _children(path))) if path.is_dir() and not path.is_symlink() else path.lstat().st_size
    except FileNotFoundError:
        return 0


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _change_time(path: Path) -> int:
    """Unlike the time of modification, no copy or archive can set it."""
    try:
        with path.open("rb") as stream:  # opening makes NFS ask the server
            return os.fstat(stream.fileno()).st_ctime_ns
    except (FileNotFoundError, IsADirectoryError):
        return -1

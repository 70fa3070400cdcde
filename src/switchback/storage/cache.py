"""The disposable cache: finished fits, checkpoints and feature matrices, each under a key of what made it."""

import hashlib
import json
import pickle
import shutil
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash

from switchback.model.errors import InputError, SwitchbackError
from switchback.storage.files import mutex, write_atomically

SPARE_DISK = 200_000_000  # left free for checkpoints and the record


@dataclass(frozen=True)
class FeatureEntry:
    key: str
    description: str
    size: int
    last_used: float


@dataclass(frozen=True)
class Cache:
    folder: Path
    limit: int  # bytes

    def lock(self, name: str, *, shared: bool = False, wait: bool = True) -> AbstractContextManager[None]:
        return mutex(self.folder / "locks" / f"{name}.lock", shared=shared, wait=wait)

    def save(self, kind: str, key: str, value: Any) -> None:
        payload = pickle.dumps(value)
        write_atomically(self.folder / kind / key, xxhash.xxh3_128_digest(key.encode() + payload) + payload)

    def load(self, kind: str, key: str) -> Any:
        """None if the entry is absent, cut short or altered."""
        try:
            content = (self.folder / kind / key).read_bytes()
        except FileNotFoundError:
            return None
        checksum, payload = content[:16], content[16:]
        return pickle.loads(payload) if xxhash.xxh3_128_digest(key.encode() + payload) == checksum else None

    def save_weights(self, content: bytes) -> None:
        """Never pickled: the audit reads them, and a stranger's workspace may come with a cache."""
        write_atomically(self.folder / "weights" / hashlib.sha256(content).hexdigest(), content)

    def load_weights(self, digest: str) -> bytes | None:
        path = self.folder / "weights" / digest
        content = path.read_bytes() if digest.isalnum() and path.is_file() else b""
        return content if content and hashlib.sha256(content).hexdigest() == digest else None

    def discard(self, kind: str, key: str) -> None:
        (self.folder / kind / key).unlink(missing_ok=True)

    def matrix_path(self, key: str) -> Path:
        return self.folder / "features" / f"{key}.npy"

    def manifest_path(self, key: str) -> Path:
        """Written once the matrix is complete; touched at each use."""
        return self.folder / "features" / f"{key}.json"

    def manifest(self, key: str) -> dict[str, Any]:
        try:
            content = json.loads(self.manifest_path(key).read_bytes())
        except (FileNotFoundError, ValueError):
            return {}
        return content if isinstance(content, dict) else {}

    def feature_entries(self) -> list[FeatureEntry]:
        """Least recently used first; unfinished ones before all."""
        entries = []
        for path in self.folder.glob("features/*.npy"):
            description = self.manifest(path.stem).get("description", "unfinished")
            used = _stat(self.manifest_path(path.stem), "st_mtime")
            entries.append(FeatureEntry(path.stem, description, int(_stat(path, "st_size")), used))
        return sorted(entries, key=lambda entry: entry.last_used)

    def size(self, kind: str = "") -> int:
        return int(sum(_stat(path, "st_size") for path in (self.folder / kind).rglob("*") if path.is_file()))

    def evict(self, key: str) -> bool:
        """Remove a feature matrix, unless a running job needs it."""
        try:
            with self.lock(f"use-{key}", wait=False):
                self.discard_features(key)
        except BlockingIOError:
            return False
        return True

    def evict_oldest(self, excess: int) -> bool:
        """Whether `excess` bytes of features could be freed."""
        for entry in self.feature_entries():
            if excess > 0 and self.evict(entry.key):
                excess -= entry.size
        return excess <= 0

    def discard_features(self, key: str) -> None:
        self.manifest_path(key).unlink(missing_ok=True)
        self.matrix_path(key).unlink(missing_ok=True)

    @contextmanager
    def room_for(self, size: int, what: str) -> Iterator[None]:
        """Evict until `size` bytes fit under the limit and on the disk; allocate them inside the block."""
        while True:
            with self.lock("room"):
                if self._make_room(size, what):
                    yield
                    return
            time.sleep(1)  # running jobs hold the rest, and will let go of it

    def _make_room(self, size: int, what: str) -> bool:
        evictable = sum(entry.size for entry in self.feature_entries())
        used, free = self.size(), shutil.disk_usage(self.folder).free - SPARE_DISK
        if used - evictable + size > self.limit:
            raise InputError(
                f"{what} needs {size / 1e9:.3g} GB, which does not fit under the cache's limit of "
                f"{self.limit / 1e9:.3g} GB; raise cache_limit_gb in config/config.yaml"
            )
        if size > free + evictable:
            raise SwitchbackError(
                f"{what} needs {size / 1e9:.3g} GB, but {self.folder} has {max(free, 0) / 1e9:.3g} GB to spare; "
                "free some disk or set SWITCHBACK_CACHE, then run the same command again"
            )
        return self.evict_oldest(max(used + size - self.limit, size - free))


def _stat(path: Path, attribute: str) -> float:
    """Zero for a file that another job has just removed."""
    try:
        return float(getattr(path.stat(), attribute))
    except FileNotFoundError:
        return 0.0

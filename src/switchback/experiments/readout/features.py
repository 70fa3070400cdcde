"""Feature matrices: built once, kept in the cache, memory-mapped, and checked against their hash at each use."""

import mmap
import os
import resource
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import xxhash

from switchback.experiments.readout import reservoir
from switchback.experiments.readout.gradients import Split, aligned_zeros
from switchback.experiments.readout.kernels.threads import ThreadPool
from switchback.experiments.readout.settings import SPLITS, Corpus, FeatureSet, Protocol
from switchback.storage.cache import Cache

_HASH_CHUNK = 1 << 26
# Disk blocks read in one step. Watching for them works where containers and Slurm hide their memory limit.
BLOCKS_THAT_SHOW_PAGING = 256

Opened = tuple[dict[str, Split], dict[str, str]]
"""The three splits, and the hashes of the reservoir and of its states."""


@dataclass(frozen=True)
class Features:
    """Those of one seed and feature set."""

    key: str
    corpus: Corpus
    symbols: bytes
    protocol: Protocol
    settings: FeatureSet
    seed: int
    pool: ThreadPool
    report: Callable[[str], None]

    @property
    def shape(self) -> tuple[int, int]:
        return sum(map(self.protocol.rows, SPLITS)), self.settings.width

    @property
    def description(self) -> str:
        return f"features {self.settings.name}, {self.settings.units} units, seed {self.seed}, {self.corpus.name}"

    def in_memory(self) -> Opened:
        matrix = aligned_zeros(self.shape, self.settings.storage)
        return self._splits(matrix), {"reservoir_sha256": self._fill(matrix), "features_xxh3": self._hash(matrix)}

    @contextmanager
    def cached(self, cache: Cache, beside: int, sparing: Collection[str] | None = None) -> Iterator[Opened]:
        """They cannot be evicted while the block runs. Room is made for `beside` bytes more, as `room_for` makes it."""
        with ExitStack() as use:
            with cache.mutex(f"build-{cache.private_name(self.key)}"):
                use.enter_context(cache.using(self.key))
                if not (found := self._open(cache)):
                    use.close()
                    cache.evict(self.key, wait=True)  # never from under another job, which on NFS would lose it
                    try:
                        use.enter_context(cache.using(self.key))
                        found = self._build(cache, beside, sparing)
                    except BaseException:
                        use.close()
                        cache.evict(self.key)
                        raise
            matrix, hashes = found
            splits = self._splits(matrix)
            yield splits | {"train": replace(splits["train"], expect=Pager(matrix).expect)}, hashes

    def _splits(self, matrix: np.ndarray) -> dict[str, Split]:
        return reservoir.splits(matrix, self.symbols, self.corpus, self.protocol)

    def _fill(self, matrix: np.ndarray) -> str:
        self.report("computing features")
        network = reservoir.draw(self.settings, self.seed, self.corpus.classes)
        reservoir.write_splits(network, matrix, self.symbols, self.corpus, self.protocol, self.pool)
        return network.digest()

    def _hash(self, matrix: np.ndarray) -> str:
        flat = matrix.reshape(-1).view(np.uint8)
        digests = dict.fromkeys(range(0, flat.size, _HASH_CHUNK), b"")

        def hash_chunk(start: int) -> None:
            digests[start] = xxhash.xxh3_128_digest(flat[start : start + _HASH_CHUNK].data)

        self.pool.each(hash_chunk, list(digests))
        return xxhash.xxh3_128_hexdigest(b"".join(digests.values()))

    def _open(self, cache: Cache) -> tuple[np.memmap, dict[str, str]] | None:
        if not (hashes := cache.published(self.key)):
            return None
        self.report("checking features")
        matrix = np.memmap(cache.large_path(self.key), self.settings.storage, "r", shape=self.shape)
        advise(matrix, "MADV_HUGEPAGE")
        return (matrix, hashes) if self._hash(matrix) == hashes["features_xxh3"] else None

    def _build(self, cache: Cache, beside: int, sparing: Collection[str] | None) -> tuple[np.memmap, dict[str, str]]:
        path, size = cache.large_path(self.key), self.protocol.feature_bytes(self.settings)
        self.report("making room for features")
        try:
            with cache.room_for(size + beside, f"{self.description},", sparing), path.open("x+b") as stream:
                stream.truncate(size)
                if hasattr(os, "posix_fallocate"):  # else a full disk would end the process with a bus error
                    os.posix_fallocate(stream.fileno(), 0, size)
            matrix = np.memmap(path, self.settings.storage, "r+", shape=self.shape)
            advise(matrix, "MADV_HUGEPAGE")
            hashes = {"reservoir_sha256": self._fill(matrix), "features_xxh3": self._hash(matrix)}
            matrix.flush()  # before it is published, or another node would read a matrix that seems damaged
        except OSError as error:
            error.filename = error.filename or str(path)
            raise
        cache.publish(self.key, self.description, hashes)
        return matrix, hashes


def _mapping(matrix: np.memmap) -> mmap.mmap:
    return cast(mmap.mmap, matrix.base)


def advise(matrix: np.memmap, advice: str) -> None:
    """Only a hint, and not every system knows each one."""
    with suppress(AttributeError, OSError):
        _mapping(matrix).madvise(getattr(mmap, advice))


def _blocks_read() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_inblock


class Pager:
    """Tells the system how a matrix is read, which is by random rows.

    In memory, huge pages save address translations. Out of it, each missing row would be served by a blocking read of
    its whole neighbourhood; asking for just the next batch's pages lets the disk work beside the arithmetic.
    """

    def __init__(self, matrix: np.memmap) -> None:
        self._matrix = matrix
        advise(matrix, "MADV_NOHUGEPAGE")  # those already mapped stay; a missing row must not read 2 MB
        advise(matrix, "MADV_RANDOM")
        self._blocks = _blocks_read()
        self._reader = ThreadPoolExecutor(1)
        self._reading: Future[None] | None = None

    def expect(self, rows: np.ndarray) -> None:
        """Call before each step with the rows of the step after it."""
        if self._reading:
            self._reading.result()
        before, self._blocks = self._blocks, _blocks_read()
        if self._blocks - before >= BLOCKS_THAT_SHOW_PAGING:
            self._reading = self._reader.submit(self._request, rows)

    def _request(self, rows: np.ndarray) -> None:
        mapping, row_bytes = _mapping(self._matrix), self._matrix.strides[0]
        for start in (rows * row_bytes).tolist():
            skipped = start % mmap.PAGESIZE
            mapping.madvise(mmap.MADV_WILLNEED, start - skipped, row_bytes + skipped)

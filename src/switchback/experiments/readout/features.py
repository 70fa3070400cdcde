"""Feature matrices in the cache: built once, memory-mapped, and checked against their hash at each use."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from switchback.experiments.readout import reservoir
from switchback.storage.cache import Cache
from switchback.experiments.readout.thread_pool import Crew
from switchback.experiments.readout.paging import Pager, advise
from switchback.experiments.readout.gradients import Split
from switchback.storage.files import json_text, write_atomically
from switchback.experiments.readout.settings import ALPHABET, SPLITS, Corpus, FeatureSet, Protocol

_SYMBOLS = bytes.maketrans(ALPHABET, bytes(range(len(ALPHABET))))
_HASH_CHUNK = 1 << 26


@dataclass(frozen=True)
class FeatureRequest:
    key: str
    corpus: Corpus
    protocol: Protocol
    settings: FeatureSet
    seed: int

    @property
    def shape(self) -> tuple[int, int]:
        return sum(map(self.protocol.rows, SPLITS)), self.settings.width

    @property
    def description(self) -> str:
        return f"{self.settings.name}, {self.settings.units} units, seed {self.seed}, {self.corpus.name}"


@contextmanager
def open_features(
    cache: Cache, request: FeatureRequest, text: bytes, crew: Crew, report: Callable[[str], None]
) -> Iterator[tuple[dict[str, Split], dict[str, Any]]]:
    """The three splits and their hashes. They cannot be evicted while the block runs."""
    key, protocol = request.key, request.protocol
    symbols = {
        split: np.frombuffer(bytearray(text[slice(*protocol.span(request.corpus, split))].translate(_SYMBOLS)), "u1")
        for split in SPLITS
    }
    with cache.lock(f"use-{key}", shared=True):
        with cache.lock(f"build-{key}"):
            report("checking features")
            matrix = _open_checked(cache, request, crew)
            if matrix is None:
                report("computing features")
                matrix = _build(cache, request, symbols, crew)
            cache.manifest_path(key).touch()
        parts = _by_split(matrix, protocol)
        hashes = {name: cache.manifest(key).get(name) for name in ("reservoir_sha256", "features_xxh3")}
        splits = {split: Split(parts[split], symbols[split][protocol.washout + 1 :]) for split in SPLITS}
        yield splits | {"train": replace(splits["train"], pager=Pager(matrix))}, hashes


def _by_split(matrix: np.ndarray, protocol: Protocol) -> dict[str, np.ndarray]:
    edges = np.cumsum([protocol.rows(split) for split in SPLITS])
    return dict(zip(SPLITS, np.split(matrix, edges[:-1]), strict=True))


def _hash(matrix: np.ndarray, crew: Crew) -> str:
    flat = matrix.reshape(-1).view(np.uint8)
    digests = dict.fromkeys(range(0, flat.size, _HASH_CHUNK), b"")

    def hash_chunk(start: int) -> None:
        digests[start] = xxhash.xxh3_128_digest(flat[start : start + _HASH_CHUNK].data)

    crew.each(hash_chunk, list(digests))
    return xxhash.xxh3_128_hexdigest(b"".join(digests.values()))


def _open_checked(cache: Cache, request: FeatureRequest, crew: Crew) -> np.memmap | None:
    expected = cache.manifest(request.key).get("features_xxh3")
    try:
        matrix = np.lib.format.open_memmap(cache.matrix_path(request.key), "r") if expected else None
    except Exception:  # a damaged header can fail in NumPy's parser in many ways
        return None
    if matrix is None or (matrix.shape, matrix.dtype) != (request.shape, np.dtype(request.settings.storage)):
        return None
    advise(matrix, "MADV_HUGEPAGE")
    return matrix if matrix.flags.c_contiguous and _hash(matrix, crew) == expected else None


def _build(cache: Cache, request: FeatureRequest, symbols: dict[str, np.ndarray], crew: Crew) -> np.memmap:
    settings, path = request.settings, cache.matrix_path(request.key)
    cache.discard_features(request.key)
    try:
        with cache.room_for(request.protocol.feature_bytes(settings), f"feature set {request.description},"):
            matrix = _allocate(path, request)
        network = reservoir.draw(settings, request.seed)
        for split, part in _by_split(matrix, request.protocol).items():
            reservoir.write_states(network, symbols[split], request.protocol.washout, part, crew)
    except BaseException:
        cache.discard_features(request.key)
        raise
    manifest = {
        "description": request.description,
        "reservoir_sha256": network.digest(),
        "features_xxh3": _hash(matrix, crew),
    }
    write_atomically(cache.manifest_path(request.key), json_text(manifest))
    return matrix


def _allocate(path: Path, request: FeatureRequest) -> np.memmap:
    path.parent.mkdir(parents=True, exist_ok=True)
    matrix = np.lib.format.open_memmap(path, "w+", request.settings.storage, request.shape)
    if hasattr(os, "posix_fallocate"):  # else a full disk would end the process with a bus error
        with path.open("r+b") as stream:
            os.posix_fallocate(stream.fileno(), 0, path.stat().st_size)
    advise(matrix, "MADV_HUGEPAGE")
    return matrix

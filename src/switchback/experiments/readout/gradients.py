"""Losses and gradients of several readouts at once, shared out over threads.

A batch is always cut into the same shards and they are always added in the same order, so a cell's result
depends on neither the number of threads nor the cells beside it.
"""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import DTypeLike

from switchback.experiments.readout.kernels.elementary import LN2
from switchback.experiments.readout.kernels.product import BLOCK
from switchback.experiments.readout.kernels.softmax import COUNTERS, LANES, share
from switchback.experiments.readout.kernels.threads import ThreadPool
from switchback.experiments.readout.kernels.updates import Update
from switchback.experiments.readout.settings import LOSS_BLOCKS

SHARDS = 8
CLASSES_PER_TASK = 16 * 27  # of all its cells; more would push a tile's logits out of the level-2 cache
LINGER = 2000  # looks, of about half a microsecond, before a thread with nothing to do goes to sleep


@dataclass(frozen=True)
class Split:
    features: np.ndarray  # [rows, width], float16 or float32
    targets: np.ndarray  # [rows], uint8
    expect: Callable[[np.ndarray], None] | None = None  # told of rows a step before they are read

    @cached_property
    def kernel_features(self) -> np.ndarray:
        view = as_kernel_input(self.features).view()
        view.flags.writeable = False  # one compiled version then serves fresh and cached features
        return view


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def as_kernel_input(features: np.ndarray) -> np.ndarray:
    return np.asarray(features.view(np.uint16) if features.dtype == np.float16 else features)


class Readouts:
    """Evaluates up to `slots` weight vectors at once. Each is [class, units + 1], flattened, with the bias last."""

    def __init__(self, shape: tuple[int, int], slots: int, pool: ThreadPool) -> None:
        classes, units = shape[0], shape[1] - 1
        self.size, self._classes, self._units = classes * (units + 1), classes, units
        padded = -(-classes // 3) * 3
        self._cells_per_task = CLASSES_PER_TASK // padded
        self._pool = pool
        self._weights = aligned_zeros((slots, -(-units // BLOCK) * padded * BLOCK))
        self._biases = np.zeros((slots, padded), np.float32)
        self._partials = aligned_zeros((SHARDS, slots, -(-units // LANES) + 1, padded, LANES))
        self._gradients = aligned_zeros((slots, self.size), np.float64)
        self._counters = np.zeros(COUNTERS, np.int64)
        self._local = threading.local()

    def evaluate_batch(
        self,
        split: Split,
        rows: np.ndarray,
        vectors: list[np.ndarray],
        updates: Sequence[Update | None] = (),
        *,
        with_loss: bool = False,
    ) -> tuple[np.ndarray, list[float]]:
        """Their gradients, which the next call overwrites; and if asked, their mean cross-entropies in nats.

        A vector that has an update is stepped in place, which uses up its gradient.
        """
        nats, gradients = np.zeros((SHARDS, len(vectors) * with_loss)), self._gradients[: len(vectors)]
        self._pass(split, rows, _shard_edges(len(rows)), vectors, nats, gradients, updates)
        return gradients, [sum_in_order(shards) / len(rows) for shards in nats.T]

    def score(self, split: Split, vectors: list[np.ndarray]) -> list[tuple[float, list[float]]]:
        """Their bits per character on a whole split, and on each of its LOSS_BLOCKS blocks."""
        edges = np.arange(LOSS_BLOCKS + 1) * len(split.targets) // LOSS_BLOCKS
        nats = np.zeros((LOSS_BLOCKS, len(vectors)))
        if vectors:
            self._pass(split, np.arange(edges[-1]), edges, vectors, nats, self._gradients[:0])
        return [
            (sum_in_order(blocks) / int(edges[-1]) / LN2, (blocks / np.diff(edges) / LN2).tolist()) for blocks in nats.T
        ]

    def _pass(
        self,
        split: Split,
        rows: np.ndarray,
        edges: np.ndarray,
        vectors: list[np.ndarray],
        nats: np.ndarray,
        gradients: np.ndarray,
        updates: Sequence[Update | None] = (),
    ) -> None:
        vectors, threads = [np.ascontiguousarray(vector, np.float64) for vector in vectors], self._pool.threads
        if len(vectors) > len(self._weights) or any(vector.shape != (self.size,) for vector in vectors):
            raise ValueError(f"expected at most {len(self._weights)} vectors of shape ({self.size},)")
        cells = len(vectors)
        addresses, numbers = np.zeros((cells, 3), np.int64), np.zeros((cells, 7))
        addresses[:, 0] = [vector.ctypes.data for vector in vectors]
        for cell, update in enumerate(updates):
            if update:
                addresses[cell, 1 : 1 + len(update.state)] = [vector.ctypes.data for vector in update.state]
                numbers[cell, : 2 + len(update.numbers)] = update.rule, update.clip, *update.numbers
        groups = min(cells, max(-(-cells // self._cells_per_task), -(-threads // (len(edges) - 1))))
        previous, self._counters = self._counters, np.zeros(COUNTERS + cells, np.int64)
        arguments = (
            (split.kernel_features, split.targets, rows, edges),
            (addresses, numbers, self._weights, self._biases, self._classes, self._units),
            (nats, self._partials, gradients),
            (groups, -(-threads // cells), self._counters, previous),
        )

        def take_part(linger: int = LINGER, _kept_alive: object = (vectors, updates)) -> None:
            share(*arguments, self._scratch(), linger)

        self._pool.invite(take_part)
        take_part(linger=0)

    def _scratch(self) -> tuple[np.ndarray, ...]:
        if not hasattr(self._local, "scratch"):
            floats = (aligned_zeros((size * BLOCK,)) for size in (CLASSES_PER_TASK, LANES, 3))
            self._local.scratch = (np.zeros(3 * BLOCK, np.int64), *floats, np.zeros(LANES))
        return self._local.scratch


@cache
def _shard_edges(rows: int) -> np.ndarray:
    return np.minimum(np.arange(SHARDS + 1) * -(-rows // (SHARDS * BLOCK)) * BLOCK, rows)


def sum_in_order(values: np.ndarray) -> float:
    return float(np.add.accumulate(values)[-1])

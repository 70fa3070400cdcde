"""Losses and gradients of several readouts at once, shared out over threads.

A batch is always cut into the same shards and they are always added in the same order, so a cell's result
depends on neither the number of threads nor the cells beside it.
"""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from switchback.experiments.readout.kernels.elementary import LN2
from switchback.experiments.readout.kernels.product import BLOCK
from switchback.experiments.readout.kernels.softmax import LANES, collect, pack, sweep
from switchback.experiments.readout.settings import LOSS_BLOCKS
from switchback.experiments.readout.thread_pool import ThreadPool

SHARDS = 8
CLASSES_PER_TASK = 16 * 27  # of all its cells; more would push a tile's logits out of the level-2 cache


@dataclass(frozen=True)
class Split:
    features: np.ndarray  # [rows, width], float16 or float32
    targets: np.ndarray  # [rows], uint8
    expect: Callable[[np.ndarray], None] | None = None  # told of rows a step before they are read


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def as_kernel_input(features: np.ndarray) -> np.ndarray:
    return np.asarray(features.view(np.uint16) if features.dtype == np.float16 else features)


class Readouts:
    """Slots that each hold a weight vector: [class, units + 1], flattened, with the bias last."""

    def __init__(self, classes: int, units: int, slots: int, pool: ThreadPool) -> None:
        self.size, self._classes = classes * (units + 1), classes
        padded = -(-classes // 3) * 3
        self._cells_per_task = CLASSES_PER_TASK // padded
        self._pool = pool
        self._weights = aligned_zeros((slots, -(-units // BLOCK) * padded * BLOCK))
        self._biases = np.zeros((slots, padded), np.float32)
        self._partials = aligned_zeros((SHARDS, slots, -(-units // LANES) + 1, padded, LANES))
        self._losses = np.zeros((SHARDS, slots))
        self._rows = 0
        self._local = threading.local()

    def place(self, slot: int, weights: np.ndarray) -> None:
        if weights.shape != (self.size,):
            raise ValueError(f"weights must have shape ({self.size},), not {weights.shape}")
        pack(np.ascontiguousarray(weights, np.float64), self._classes, self._weights[slot], self._biases[slot])

    def evaluate_batch(self, split: Split, rows: np.ndarray, slots: int, *, with_loss: bool = False) -> None:
        """Work out the gradient, and the loss if asked, of the first `slots` slots."""
        shard_rows = -(-len(rows) // (SHARDS * BLOCK)) * BLOCK
        self._rows = len(rows)
        self._losses.fill(0.0 if with_loss else math.nan)

        def run(task: tuple[int, slice]) -> None:
            shard, group = task
            losses = self._losses[shard, group if with_loss else slice(0)]
            own_rows = rows[shard * shard_rows : (shard + 1) * shard_rows]
            self._sweep(split, own_rows, group, losses, self._partials[shard, group])

        self._pool.each(run, self._tasks(SHARDS, slots))

    def gradient(self, slot: int) -> np.ndarray:
        gradient = np.empty(self.size)
        collect(self._partials, slot, self._classes, 1 / self._rows, gradient, np.empty(LANES))
        return gradient

    def loss(self, slot: int) -> float:
        """Mean cross-entropy in nats on the last batch."""
        return sum_in_order(self._losses[:, slot]) / self._rows

    def score(self, split: Split, slots: int) -> list[tuple[float, list[float]]]:
        """Each slot's bits per character on a whole split, and on each of its LOSS_BLOCKS blocks."""
        edges = np.arange(LOSS_BLOCKS + 1) * len(split.targets) // LOSS_BLOCKS
        nats = np.zeros((LOSS_BLOCKS, slots))

        def run(task: tuple[int, slice]) -> None:
            block, group = task
            rows = np.arange(edges[block], edges[block + 1])
            self._sweep(split, rows, group, nats[block, group], self._partials[0, :0])

        self._pool.each(run, self._tasks(LOSS_BLOCKS, slots))
        return [
            (sum_in_order(blocks) / int(edges[-1]) / LN2, (blocks / np.diff(edges) / LN2).tolist()) for blocks in nats.T
        ]

    def _tasks(self, parts: int, slots: int) -> list[tuple[int, slice]]:
        groups = min(slots, max(-(-slots // self._cells_per_task), -(-self._pool.threads // parts)))
        return [
            (part, slice(group * slots // groups, (group + 1) * slots // groups))
            for part in range(parts)
            for group in range(groups)
        ]

    def _sweep(self, split: Split, rows: np.ndarray, group: slice, losses: np.ndarray, out: np.ndarray) -> None:
        if not hasattr(self._local, "scratch"):
            self._local.scratch = (
                np.zeros(3 * BLOCK, np.int64),
                aligned_zeros((CLASSES_PER_TASK * BLOCK,)),
                aligned_zeros((BLOCK * LANES,)),
                aligned_zeros((3 * BLOCK,)),
            )
        features, weights = as_kernel_input(split.features).view(), self._weights[group].reshape(-1)
        features.flags.writeable = False  # one compiled version then serves fresh and cached features
        sweep(
            features, split.targets, rows, weights, self._biases[group], self._classes, losses, out, self._local.scratch
        )


def sum_in_order(values: np.ndarray) -> float:
    return float(np.add.accumulate(values)[-1])

"""The random streams of a seed. Each is spawned separately, so that using one never shifts another."""

import numpy as np


def _stream(seed: int, *spawn_key: int) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64(np.random.SeedSequence(seed, spawn_key=spawn_key)))


def recurrent_stream(seed: int) -> np.random.Generator:
    return _stream(seed, 0, 0)


def input_stream(seed: int) -> np.random.Generator:
    return _stream(seed, 0, 1)


def optimizer_stream(seed: int) -> np.random.Generator:
    return _stream(seed, 2)


def batches(seed: int, epoch: int, rows: int, batch_size: int) -> np.ndarray:
    """An epoch's batches [step, row]. Sorting within a batch keeps the same set and reads memory in order."""
    order = np.arange(rows, dtype=np.int32)  # the same permutation as of int64, in half the memory traffic
    _stream(seed, 1, epoch).shuffle(order)
    return np.sort(order[: rows - rows % batch_size].reshape(-1, batch_size), axis=1).astype(np.int64)


def gaussian(stream: np.random.Generator, shape: int | tuple[int, ...]) -> np.ndarray:
    """Normal draws rounded to float32, which hides last-bit differences in libm's tail sampling."""
    return stream.standard_normal(shape).astype(np.float32).astype(np.float64)

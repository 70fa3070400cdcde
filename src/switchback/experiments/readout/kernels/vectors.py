"""Arithmetic on whole weight vectors. Optimizers run between passes, on one thread, so this has to be quick."""

import math

import numpy as np

from switchback.experiments.readout.kernels.compiler import helper, kernel
from switchback.experiments.readout.kernels.simd import filled, fma, load, store

LANES = 16


def checked(*vectors: np.ndarray) -> list[np.ndarray]:
    """As a kernel needs them, since it checks nothing."""
    for vector in vectors:
        if vector.shape != vectors[0].shape or vector.ndim != 1:
            raise ValueError(f"expected vectors of one length, not shapes {vectors[0].shape} and {vector.shape}")
    return [np.ascontiguousarray(vector, np.float64) for vector in vectors]


@helper
def inner(a: np.ndarray, b: np.ndarray, lanes: np.ndarray) -> float:
    whole = a.size - a.size % LANES
    sums = filled(load(lanes, 0, LANES), 0.0)
    for start in range(0, whole, LANES):
        sums = fma(load(a, start, LANES), load(b, start, LANES), sums)
    store(lanes, 0, sums)
    total = 0.0
    for lane in range(LANES):
        total += lanes[lane]
    for index in range(whole, a.size):
        total += a[index] * b[index]
    return total


@kernel
def _dot(a: np.ndarray, b: np.ndarray, lanes: np.ndarray) -> float:
    return inner(a, b, lanes)


def dot(a: np.ndarray, b: np.ndarray) -> float:
    """a·b in float64, the same to the bit on every machine. NumPy's goes through BLAS, whose order varies."""
    return _dot(*checked(a, b), np.empty(LANES))


@helper
def inverse_length(vector: np.ndarray, lanes: np.ndarray) -> float:
    length = math.sqrt(inner(vector, vector, lanes))
    return 1 / length if length else 0.0

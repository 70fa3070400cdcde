"""The dot product, in a fixed order. NumPy's goes through BLAS, whose order depends on the machine."""

import numpy as np

from switchback.experiments.readout.kernels.compiler import kernel
from switchback.experiments.readout.kernels.simd import filled, fma, load, store

LANES = 16


@kernel
def _dot(a: np.ndarray, b: np.ndarray, lanes: np.ndarray) -> float:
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


def dot(a: np.ndarray, b: np.ndarray) -> float:
    """a·b in float64, the same to the bit on every machine."""
    if a.shape != b.shape or a.ndim != 1:
        raise ValueError(f"dot needs two vectors of one length, not shapes {a.shape} and {b.shape}")
    return _dot(np.ascontiguousarray(a, np.float64), np.ascontiguousarray(b, np.float64), np.empty(LANES))

"""The dot product, and the plainest optimizers' steps in a form that any thread can take inside a pass.

In Python, steps are taken one after another while the other threads wait. Each rule here gives the same bits as the
`step` of its class in optimizers/, which remains what subclasses run.
"""

import math
from typing import NamedTuple

import numpy as np

from switchback.experiments.readout.kernels.compiler import helper, kernel
from switchback.experiments.readout.kernels.simd import filled, fma, load, store

LANES = 16
NO_RULE, SGD, MOMENTUM, ADAM, STRAIGHT, TRAVERSE = range(6)


class Update(NamedTuple):
    """One step, to be taken in place on the weights and on up to two vectors of state."""

    rule: int
    clip: float
    numbers: tuple[float, ...]  # up to five
    state: tuple[np.ndarray, ...] = ()


@helper
def _inner(a: np.ndarray, b: np.ndarray, lanes: np.ndarray) -> float:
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
    return _inner(a, b, lanes)


def dot(a: np.ndarray, b: np.ndarray) -> float:
    """a·b in float64, the same to the bit on every machine. NumPy's goes through BLAS, whose order varies."""
    if a.shape != b.shape or a.ndim != 1:
        raise ValueError(f"dot needs two vectors of one length, not shapes {a.shape} and {b.shape}")
    return _dot(np.ascontiguousarray(a, np.float64), np.ascontiguousarray(b, np.float64), np.empty(LANES))


@helper
def _scale(vector: np.ndarray, factor: float, out: np.ndarray) -> None:
    for start in range(0, vector.size - LANES + 1, LANES):  # LLVM would not vectorise a loop whose `out` is `vector`
        store(out, start, load(vector, start, LANES) * factor)
    for i in range(vector.size - vector.size % LANES, vector.size):
        out[i] = vector[i] * factor


@helper
def _unit(vector: np.ndarray, out: np.ndarray, lanes: np.ndarray) -> None:
    length = math.sqrt(_inner(vector, vector, lanes))
    _scale(vector, 1 / length if length else 0.0, out)


@helper
def update(
    row: np.ndarray, weights: np.ndarray, gradient: np.ndarray, first: np.ndarray, second: np.ndarray, lanes: np.ndarray
) -> None:
    """`row` is an Update's rule, clip and numbers. The gradient is overwritten."""
    rule, size = row[0], weights.size
    scale = row[1] / (math.sqrt(_inner(gradient, gradient, lanes)) + 1e-6)
    if not scale >= 1:
        _scale(gradient, scale, gradient)
    rate, beta, direction = row[2], row[3], gradient
    if rule == ADAM:
        beta2, correction, epsilon = row[4], row[5], row[6]
        for i in range(size):
            first[i] += (1 - beta) * (gradient[i] - first[i])
            second[i] += (1 - beta2) * (gradient[i] * gradient[i] - second[i])
            weights[i] -= rate * first[i] / (math.sqrt(second[i] * correction) + epsilon)
        return
    if rule == MOMENTUM:
        for i in range(size):
            first[i] = beta * first[i] + gradient[i]
        direction = first
    elif rule != SGD:
        for i in range(size):
            first[i] = beta * first[i] + (1 - beta) * gradient[i]
        _unit(first, direction, lanes)
    if rule == TRAVERSE:
        grade, sideways, overlap = row[4], row[5], _inner(second, direction, lanes)
        for i in range(size):
            second[i] -= overlap * direction[i]
        _unit(second, second, lanes)
        for i in range(size):
            direction[i] = grade * direction[i] + sideways * second[i]
    for i in range(size):
        weights[i] -= rate * direction[i]

"""Descent by a fixed stride, straight or in switchbacks (traverse whitepaper, §2)."""

import math

import numpy as np

from switchback.experiments.readout.kernels.compiler import kernel
from switchback.experiments.readout.kernels.vectors import LANES, checked, inner, inverse_length
from switchback.experiments.readout.optimizers.base import Optimizer


class Straight(Optimizer):
    """m ← βm + (1 − β)g, W ← W − stride·m̂."""

    stride: float

    derived = {"grade": "1", "eta_eff": "stride", "amplitude": "0", "aspect": "0"}
    requires = ["stride > 0"]

    def start(self, size: int) -> None:
        self.average = np.zeros(size)

    def downhill(self, gradient: np.ndarray) -> np.ndarray:
        """Fold the gradient into the momentum, and return m̂."""
        gradient, self.average = checked(self.clipped(gradient), self.average)
        down = np.empty(gradient.size)
        _fold(gradient, self.average, float(self.protocol_momentum), down, np.empty(LANES))
        return down

    def step(self, weights: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        return weights - self.stride * self.downhill(gradient)


class Traverse(Straight):
    """W ← W − stride·(grade·m̂ + √(1 − grade²)·σ·û), with û kept orthogonal to m̂ and σ reversed every `leg` steps."""

    stride: float
    grade: float
    leg: int

    derived = {
        "eta_eff": "stride * grade",
        "amplitude": "stride * leg * sqrt(1 - grade ** 2)",
        "aspect": "leg * sqrt(1 - grade ** 2) / grade",
    }
    requires = ["stride > 0", "0 < grade <= 1", "leg >= 1"]

    def start(self, size: int) -> None:
        super().start(size)
        self.across = self.gaussian(size)
        self.steps = 0

    def step(self, weights: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        vectors = checked(weights, self.downhill(gradient), self.across)
        sign = -1 if self.steps // self.leg % 2 else 1
        self.steps += 1
        lengths = float(self.stride), float(self.grade), sign * math.sqrt(1 - self.grade * self.grade)
        moved, self.across = np.empty(weights.size), np.empty(weights.size)
        _traverse(*vectors, lengths, moved, self.across, np.empty(LANES))
        return moved


@kernel
def _fold(gradient: np.ndarray, average: np.ndarray, beta: float, down: np.ndarray, lanes: np.ndarray) -> None:
    for i in range(average.size):
        average[i] = beta * average[i] + (1 - beta) * gradient[i]
    scale = inverse_length(average, lanes)
    for i in range(average.size):
        down[i] = average[i] * scale


@kernel
def _traverse(
    weights: np.ndarray,
    down: np.ndarray,
    last_across: np.ndarray,
    lengths: tuple[float, float, float],
    moved: np.ndarray,
    across: np.ndarray,
    lanes: np.ndarray,
) -> None:
    (stride, grade, sideways), overlap = lengths, inner(last_across, down, lanes)
    for i in range(across.size):
        across[i] = last_across[i] - overlap * down[i]
    scale = inverse_length(across, lanes)
    for i in range(across.size):
        across[i] *= scale
        moved[i] = weights[i] - stride * (grade * down[i] + sideways * across[i])

"""Descent by a fixed stride, straight or in switchbacks (traverse whitepaper, §2)."""

import math

import numpy as np

from switchback.experiments.readout.kernels import updates
from switchback.experiments.readout.optimizers.base import Optimizer, dot, unit


class Straight(Optimizer):
    """m ← βm + (1 − β)g, W ← W − stride·m̂."""

    stride: float

    derived = {"grade": "1", "eta_eff": "stride", "amplitude": "0", "aspect": "0"}
    requires = ["stride > 0"]

    def start(self, size: int) -> None:
        self.average = np.zeros(size)

    def downhill(self, gradient: np.ndarray) -> np.ndarray:
        """Fold the gradient into the momentum, and return m̂."""
        self.average *= self.protocol_momentum
        self.average += (1 - self.protocol_momentum) * self.clipped(gradient)
        return unit(self.average)

    def step(self, weights: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        return weights - self.stride * self.downhill(gradient)

    def _as_update(self) -> updates.Update:
        numbers = self.stride, self.protocol_momentum
        return updates.Update(updates.STRAIGHT, self.protocol_clip, numbers, (self.average,))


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
        down = self.downhill(gradient)
        self.across = unit(self.across - dot(self.across, down) * down)
        return weights - self.stride * (self.grade * down + self._next_sideways() * self.across)

    def _next_sideways(self) -> float:
        sign = -1 if self.steps // self.leg % 2 else 1
        self.steps += 1
        return sign * math.sqrt(1 - self.grade * self.grade)

    def _as_update(self) -> updates.Update:
        numbers = self.stride, self.protocol_momentum, self.grade, self._next_sideways()
        return updates.Update(updates.TRAVERSE, self.protocol_clip, numbers, (self.average, self.across))

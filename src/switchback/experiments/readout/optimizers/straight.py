"""Normalized fixed-stride descent: m ← βm + (1 − β)g, W ← W − stride·m̂ (traverse whitepaper, §2)."""

import numpy as np

from switchback.experiments.readout.optimizers.base import Optimizer, unit


class Straight(Optimizer):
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

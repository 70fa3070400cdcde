"""Heavy ball (Polyak, 1964): v ← βv + g, W ← W − lr·v, as torch.optim.SGD, after the protocol's clip."""

import numpy as np

from switchback.experiments.readout.optimizers.base import Optimizer


class Momentum(Optimizer):
    lr: float
    beta: float = 0.9

    requires = ["lr > 0", "0 <= beta < 1"]

    def start(self, size: int) -> None:
        self.velocity = np.zeros(size)

    def step(self, weights: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        self.velocity = self.beta * self.velocity + self.clipped(gradient)
        return weights - self.lr * self.velocity

"""Stochastic gradient descent: W ← W − lr·g, as torch.optim.SGD, after the protocol's clip."""

import numpy as np

from switchback.experiments.readout.optimizers.base import Optimizer


class SGD(Optimizer):
    lr: float

    requires = ["lr > 0"]

    def step(self, weights: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        return weights - self.lr * self.clipped(gradient)

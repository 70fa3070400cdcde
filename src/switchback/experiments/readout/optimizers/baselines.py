"""The usual methods. Each gives what torch.optim does, after the protocol's clip."""

import math

import numpy as np

from switchback.experiments.readout.kernels.compiler import kernel
from switchback.experiments.readout.kernels.vectors import checked
from switchback.experiments.readout.optimizers.base import Optimizer


class SGD(Optimizer):
    """Stochastic gradient descent: W ← W − lr·g."""

    lr: float

    requires = ["lr > 0"]

    def step(self, weights: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        return weights - self.lr * self.clipped(gradient)


class Momentum(Optimizer):
    """Heavy ball (Polyak, 1964): v ← βv + g, W ← W − lr·v."""

    lr: float
    beta: float = 0.9

    requires = ["lr > 0", "0 <= beta < 1"]

    def start(self, size: int) -> None:
        self.velocity = np.zeros(size)

    def step(self, weights: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        self.velocity = self.beta * self.velocity + self.clipped(gradient)
        return weights - self.lr * self.velocity


class Adam(Optimizer):
    """Kingma and Ba (2015): W ← W − lr·m̂/(√v̂ + ε)."""

    lr: float
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

    requires = ["lr > 0", "0 <= beta1 < 1", "0 <= beta2 < 1", "epsilon > 0"]

    def start(self, size: int) -> None:
        self.mean, self.square = np.zeros(size), np.zeros(size)
        self.beta1_power = self.beta2_power = 1.0  # running products, since libm's pow varies by system

    def step(self, weights: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        self.beta1_power *= self.beta1
        self.beta2_power *= self.beta2
        *given, self.mean, self.square = checked(weights, self.clipped(gradient), self.mean, self.square)
        rates = 1.0 - self.beta1, 1.0 - self.beta2, self.lr / (1 - self.beta1_power), 1 / (1 - self.beta2_power)
        moved = np.empty(weights.size)
        _adam(*given, self.mean, self.square, moved, *rates, float(self.epsilon))
        return moved


@kernel
def _adam(
    weights: np.ndarray,
    gradient: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    moved: np.ndarray,
    mean_rate: float,
    square_rate: float,
    lr: float,
    correction: float,
    epsilon: float,
) -> None:
    for i in range(weights.size):
        mean[i] += mean_rate * (gradient[i] - mean[i])
        square[i] += square_rate * (gradient[i] * gradient[i] - square[i])
        moved[i] = weights[i] - lr * mean[i] / (math.sqrt(square[i] * correction) + epsilon)

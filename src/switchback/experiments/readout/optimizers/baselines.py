"""The usual methods. Each gives what torch.optim does, after the protocol's clip."""

import numpy as np

from switchback.experiments.readout.kernels import updates
from switchback.experiments.readout.optimizers.base import Optimizer


class SGD(Optimizer):
    """Stochastic gradient descent: W ← W − lr·g."""

    lr: float

    requires = ["lr > 0"]

    def step(self, weights: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        return weights - self.lr * self.clipped(gradient)

    def _as_update(self) -> updates.Update:
        return updates.Update(updates.SGD, self.protocol_clip, (self.lr,))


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

    def _as_update(self) -> updates.Update:
        return updates.Update(updates.MOMENTUM, self.protocol_clip, (self.lr, self.beta), (self.velocity,))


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
        gradient, (rate, correction) = self.clipped(gradient), self._next_corrections()
        self.mean += (1 - self.beta1) * (gradient - self.mean)
        self.square += (1 - self.beta2) * (gradient * gradient - self.square)
        return weights - rate * self.mean / (np.sqrt(self.square * correction) + self.epsilon)

    def _next_corrections(self) -> tuple[float, float]:
        self.beta1_power *= self.beta1
        self.beta2_power *= self.beta2
        return self.lr / (1 - self.beta1_power), 1 / (1 - self.beta2_power)

    def _as_update(self) -> updates.Update:
        rate, correction = self._next_corrections()
        numbers = rate, self.beta1, self.beta2, correction, self.epsilon
        return updates.Update(updates.ADAM, self.protocol_clip, numbers, (self.mean, self.square))

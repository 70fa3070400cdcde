import numpy as np

from switchback.optimizer import Optimizer


class Sign(Optimizer):
    lr: float

    derived = {"reach": "lr * 10"}
    records = ["zeros"]

    def step(self, weights, gradient):
        self.note(zeros=np.mean(gradient == 0))
        return weights - self.lr * np.sign(gradient)

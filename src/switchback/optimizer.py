"""What an optimizer's file imports. See docs/plugins.md."""

from switchback.experiments.readout.optimizers.angle import Angle
from switchback.experiments.readout.optimizers.base import Optimizer, Step, dot, norm, unit
from switchback.experiments.readout.optimizers.baselines import SGD, Adam, Momentum
from switchback.experiments.readout.optimizers.traverse import Straight, Traverse

__all__ = ["SGD", "Adam", "Angle", "Momentum", "Optimizer", "Step", "Straight", "Traverse", "dot", "norm", "unit"]

"""What an optimizer's file imports. See docs/plugins.md."""

from switchback.experiments.readout.optimizers.adam import Adam
from switchback.experiments.readout.optimizers.angle import Angle
from switchback.experiments.readout.optimizers.base import Optimizer, Step, dot, norm, unit
from switchback.experiments.readout.optimizers.momentum import Momentum
from switchback.experiments.readout.optimizers.sgd import SGD
from switchback.experiments.readout.optimizers.straight import Straight
from switchback.experiments.readout.optimizers.traverse import Traverse

__all__ = ["SGD", "Adam", "Angle", "Momentum", "Optimizer", "Step", "Straight", "Traverse", "dot", "norm", "unit"]

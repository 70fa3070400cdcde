"""What an optimizer's file imports. See docs/plugins.md."""

from switchback.experiment.optimizers.adam import Adam
from switchback.experiment.optimizers.angle import Angle
from switchback.experiment.optimizers.base import Optimizer, Step, dot, norm, unit
from switchback.experiment.optimizers.momentum import Momentum
from switchback.experiment.optimizers.sgd import SGD
from switchback.experiment.optimizers.straight import Straight
from switchback.experiment.optimizers.traverse import Traverse

__all__ = ["SGD", "Adam", "Angle", "Momentum", "Optimizer", "Step", "Straight", "Traverse", "dot", "norm", "unit"]

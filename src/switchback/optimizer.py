"""What an optimizer's file imports. See docs/plugins.md."""

from switchback.experiment.optimizers.base import Optimizer, Step, dot, norm, unit

__all__ = ["Optimizer", "Step", "dot", "norm", "unit"]

"""Linear readouts of an echo state network, trained to predict the next character. See docs/protocol.md."""

from switchback.experiments.readout.experiment import Readout

__all__ = ["Readout"]

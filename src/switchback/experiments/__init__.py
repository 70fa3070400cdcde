"""The kinds of experiment. Each is one module, named here, that defines a subclass of `Experiment`."""

DEFAULT_KIND = "readout"  # of a registration without an `experiment` key
OWN_KINDS = ("function", "command", "external")  # each is chosen by the key of its name under `experiment`

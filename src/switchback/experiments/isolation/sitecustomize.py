"""Python imports this as it starts, so each Python process that a fit starts is guarded too."""

import importlib.machinery
import importlib.util
import sys

import switchback_guard

switchback_guard.guard_this_fit()

_elsewhere = [entry for entry in sys.path if entry != __file__.rpartition("/")[0]]
if (_hidden := importlib.machinery.PathFinder.find_spec("sitecustomize", _elsewhere)) and _hidden.loader:
    _hidden.loader.exec_module(importlib.util.module_from_spec(_hidden))

"""Pre-registered optimizer experiments: freeze predictions, fit a grid, judge it. docs/python.md describes this API."""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

__all__ = [
    "SNAKEFILE", "InputError", "Interrupted", "JudgedStudy", "RecordedStudy", "SwitchbackError", "Verdict", "amend",
    "audit", "check", "freeze", "init", "judge", "load", "new", "pilot", "power", "record", "report", "reproduce",
    "run", "seal", "status", "verify",
]  # fmt: skip
_SOURCES = ("model.errors", "model.verdicts", "storage.workspace", "api")

if TYPE_CHECKING:
    from switchback.api import (  # isort: skip
        amend, audit, check, freeze, init, judge, load, new, pilot, power, record, report, reproduce, run, seal,
        status, verify,
    )  # fmt: skip
    from switchback.lifecycle.recorded import JudgedStudy, RecordedStudy
    from switchback.model.errors import InputError, Interrupted, SwitchbackError
    from switchback.model.verdicts import Verdict
    from switchback.storage.workspace import SNAKEFILE


class _Package(ModuleType):
    """The API is imported at its first use, so that plug-ins and jobs do not wait for it."""

    def __getattr__(self, name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'switchback' has no attribute '{name}'")
        modules = (import_module(f"switchback.{source}") for source in _SOURCES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))

    def __setattr__(self, name: str, value: Any) -> None:
        # `judge`, `audit` and `report` name subpackages too, which importing would put in the functions' place.
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return sorted(__all__)


sys.modules[__name__].__class__ = _Package

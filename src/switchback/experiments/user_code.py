"""Loading optimizers and users' experiments. Only fitting does this; no other command runs their code."""

import importlib
import sys
import types
from functools import cache
from pathlib import Path
from typing import Any

from switchback.model.errors import InputError
from switchback.model.outcome import describe_error


@cache
def _run_file(path: Path) -> types.ModuleType:
    # Compiled from source, and with no .pyc for its neighbours, so that what runs is what was pinned.
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(path.parent))
    module = types.ModuleType(f"switchback_plugin_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(f"{path}: loading it raised {describe_error(error)}") from None
    return module


def load(root: Path, file: str | None, name: str) -> Any:
    """The class or function `name` from a workspace's file, or the built-in optimizer if there is no file."""
    if file is None:
        return getattr(importlib.import_module(f"switchback.experiment.optimizers.{name.lower()}"), name)
    return getattr(_run_file(root.absolute() / file), name)

"""Numba decorators, with a compile cache that is never stale and never raced on."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from switchback.experiments.readout.source import numerical_source_hash
from switchback.storage.files import mutex

# Numba notices an edit to a kernel's own file but not to what it calls, so the folder is named by all sources.
_base = os.environ.get("NUMBA_CACHE_DIR")
_folder = Path(_base or "") / numerical_source_hash()[:16]


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return numba.njit(error_model="numpy", forceinline=True, no_cpython_wrapper=True, _nrt=False)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile, at its first call, a function that Python threads may run side by side."""
    if not _base:
        return numba.njit(nogil=True, error_model="numpy", _nrt=False)(function)
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_folder)
    dispatcher = numba.njit(nogil=True, error_model="numpy", _nrt=False, cache=True)(function)
    numba.config.CACHE_DIR = previous
    compile_unlocked = dispatcher.compile

    def compile_locked(signature: Any) -> Any:
        with mutex(_folder / f"{function.__name__}.lock"):
            return compile_unlocked(signature)

    dispatcher.compile = compile_locked
    return dispatcher

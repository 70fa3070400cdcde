"""Numba decorators, with a compile cache that is never stale and never raced on."""

from collections.abc import Callable
from typing import Any

import numba

from switchback.experiments.readout.settings import KERNEL_SOURCES, source_hash
from switchback.storage.cache import user_folder
from switchback.storage.files import mutex

# Compiled code is the user's own, since a workspace's could be anyone's, and so every workspace shares it.
# Numba notices an edit to a kernel's own file but not to what it calls, so the folder is named by all their sources.
_folder = user_folder() / "kernels" / source_hash(KERNEL_SOURCES)[:16]


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return numba.njit(error_model="numpy", forceinline=True, no_cpython_wrapper=True, _nrt=False)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile, at its first call, a function that Python threads may run side by side."""
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_folder)
    dispatcher = numba.njit(nogil=True, error_model="numpy", _nrt=False, cache=True)(function)
    numba.config.CACHE_DIR = previous
    compile_unguarded = dispatcher.compile

    def compile_guarded(signature: Any) -> Any:
        with mutex(_folder / f"{function.__name__}.mutex"):
            return compile_unguarded(signature)

    dispatcher.compile = compile_guarded
    return dispatcher

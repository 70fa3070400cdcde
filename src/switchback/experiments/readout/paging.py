"""Telling the kernel how feature matrices are read, which is by random rows.

In memory, huge pages save address translations. Out of it, the kernel would serve each missing row with a blocking
read of its whole neighbourhood; asking for just the next batch's pages lets the disk work beside the arithmetic.
"""

import mmap
import resource
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import cast

import numpy as np

# Disk blocks read in one step. Watching for them works where containers and Slurm hide their memory limit.
BLOCKS_THAT_SHOW_PAGING = 256


def _mapping(matrix: np.memmap) -> mmap.mmap:
    return cast(mmap.mmap, matrix.base)


def advise(matrix: np.memmap, advice: str) -> None:
    """Only a hint, and not every system knows each one."""
    with suppress(AttributeError, OSError):
        _mapping(matrix).madvise(getattr(mmap, advice))


def _blocks_read() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_inblock


class Pager:
    def __init__(self, matrix: np.memmap) -> None:
        self._matrix = matrix
        advise(matrix, "MADV_NOHUGEPAGE")  # those already mapped stay; a missing row must not read 2 MB
        advise(matrix, "MADV_RANDOM")
        self._blocks = _blocks_read()
        self._reader = ThreadPoolExecutor(1)
        self._reading: Future[None] | None = None

    def expect(self, rows: np.ndarray) -> None:
        """Call before each step with the rows of the step after it."""
        if self._reading:
            self._reading.result()
        before, self._blocks = self._blocks, _blocks_read()
        if self._blocks - before >= BLOCKS_THAT_SHOW_PAGING:
            self._reading = self._reader.submit(self._request, rows)

    def _request(self, rows: np.ndarray) -> None:
        mapping, row_bytes = _mapping(self._matrix), self._matrix.strides[0]
        for start in (rows * row_bytes + self._matrix.offset).tolist():
            skipped = start % mmap.PAGESIZE
            mapping.madvise(mmap.MADV_WILLNEED, start - skipped, row_bytes + skipped)

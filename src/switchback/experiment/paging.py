"""Reading batches ahead when the features do not fit in memory.

Left alone, the kernel serves each missing row with a blocking read of its whole neighbourhood, which evicts rows
that are still needed. Asking for just the next batch's pages lets the disk work in parallel with the arithmetic.
"""

import mmap
import resource
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

FAULTS_THAT_SHOW_PAGING = 20  # in one step; seen directly, because containers and Slurm hide their memory limit


class Pager:
    def __init__(self, matrix: np.memmap) -> None:
        assert isinstance(matrix.base, mmap.mmap)
        self._map: mmap.mmap = matrix.base
        self._offset: int = matrix.offset
        self._row_bytes: int = matrix.strides[0]
        self._faults: int | None = None
        self._reader: ThreadPoolExecutor | None = None
        self._reading: Future[None] | None = None

    def expect(self, rows: np.ndarray) -> None:
        """Call before each step with the rows of the step after it."""
        if self._reader is None:
            before, self._faults = self._faults, resource.getrusage(resource.RUSAGE_SELF).ru_majflt
            if before is None or self._faults - before < FAULTS_THAT_SHOW_PAGING:
                return
            self._reader = ThreadPoolExecutor(1)
        if self._reading:
            self._reading.result()
        self._reading = self._reader.submit(self._request, rows)

    def _request(self, rows: np.ndarray) -> None:
        for start in (rows * self._row_bytes + self._offset).tolist():
            skipped = start % mmap.PAGESIZE
            self._map.madvise(mmap.MADV_WILLNEED, start - skipped, self._row_bytes + skipped)

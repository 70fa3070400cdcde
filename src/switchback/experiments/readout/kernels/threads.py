"""Sharing out work, in Python and inside a kernel. Which thread takes which task never affects a result."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from switchback.experiments.readout.kernels.compiler import helper
from switchback.experiments.readout.kernels.simd import address

Task = TypeVar("Task")
Result = TypeVar("Result")


class ThreadPool:
    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._helpers = ThreadPoolExecutor(max(threads - 1, 1))

    def invite(self, work: Callable[[], object]) -> None:
        """Have every other thread call `work`, which the caller does too and could finish alone."""
        for _ in range(self.threads - 1):
            self._helpers.submit(work)

    def ahead(self, work: Callable[[], Result]) -> Callable[[], Result]:
        """Start `work` on another thread, if there is one. Call what is returned for its result."""
        return self._helpers.submit(work).result if self.threads > 1 else work

    def each(self, work: Callable[[Task], object], tasks: Sequence[Task]) -> None:
        """Run `work` on every task. The calling thread takes part, which saves waking one."""
        remaining = iter(tasks)

        def drain() -> None:
            for task in remaining:
                work(task)

        helpers = [self._helpers.submit(drain) for _ in range(min(self.threads, len(tasks)) - 1)]
        try:
            drain()
        finally:
            list(remaining)  # after an error or Ctrl-C, leave the helpers nothing more to start
            wait(helpers)
        for future in helpers:
            future.result()


@intrinsic
def fetch_add(_: Any, counters: Any, index: Any, amount: Any) -> Any:
    """Add atomically, and return what the counter held before."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", address(context, builder, counters, args[0], args[1]), args[2], "seq_cst")

    return types.int64(counters, types.intp, types.int64), codegen


@intrinsic
def doubles_at(_: Any, place: Any, size: Any) -> Any:
    """The vector at an address, which is how a kernel is given any number of them without a copy."""
    kind = types.float64[::1]

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array, eight = context.make_array(kind)(context, builder), context.get_constant(types.intp, 8)
        data = builder.inttoptr(args[0], array.data.type)
        context.populate_array(array, data=data, shape=[args[1]], strides=[eight], itemsize=eight, meminfo=None)
        return array._getvalue()

    return kind(types.intp, types.intp), codegen


@intrinsic
def _give_way(_: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.IntType(32), [])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "sched_yield"), [])

    return types.void(), codegen


@helper
def wait_for(counters: Any, index: int, count: int, tries: int) -> None:
    """Stay awake, since waking takes longer than these waits do, but let any other thread have the core."""
    while tries != 0 and fetch_add(counters, index, 0) < count:
        _give_way()
        tries -= 1

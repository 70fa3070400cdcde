"""Threads that share a list of tasks. Which thread takes which task never affects a result."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

Task = TypeVar("Task")


class ThreadPool:
    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._helpers = ThreadPoolExecutor(max(threads - 1, 1))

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
        for helper in helpers:
            helper.result()

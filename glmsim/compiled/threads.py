"""Threads for kernels, which release the GIL."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Generic, TypeVar

import numba

from .blas import inherited_blas_limit

Item = TypeVar("Item")
Result = TypeVar("Result")

# Numba's default follows the CPU affinity, and NUMBA_NUM_THREADS overrides it.
_limit: ContextVar[int] = ContextVar("threads", default=numba.config.NUMBA_NUM_THREADS)


def available_threads() -> int:
    """Return how many threads the calling thread may use."""
    return _limit.get()


@contextmanager
def limit_threads(threads: int) -> Iterator[None]:
    """Let what the calling thread runs inside the block use at most `threads` threads."""
    token = _limit.set(threads)
    try:
        yield
    finally:
        _limit.reset(token)


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `function` to each item on the available threads. Starting them costs about 0.2 ms."""
    return Threads(items).map(function)


class Threads(Generic[Item]):
    """Threads for one list of items. They wait between calls of `map`, and end with this object."""

    def __init__(self, items: Iterable[Item]) -> None:
        self.items = list(items)
        self._helpers = min(available_threads(), len(self.items)) - 1
        self._pool = ThreadPoolExecutor(self._helpers) if self._helpers > 0 else None

    def map(self, function: Callable[[Item], Result]) -> list[Result]:
        """Apply `function` to each item, on the thread that reaches it first."""
        if self._pool is None:
            return [function(item) for item in self.items]
        waiting, results = enumerate(self.items), dict[int, Result]()

        def work() -> None:
            try:
                with inherited_blas_limit():
                    results.update((k, function(item)) for k, item in waiting)
            finally:
                list(waiting)  # after an error or Ctrl-C, no thread begins another item

        with limit_threads(1):
            helpers = [self._pool.submit(copy_context().run, work) for _ in range(self._helpers)]
            try:
                work()
            finally:
                for helper in helpers:
                    if not helper.cancel():
                        helper.result()
        return [results[k] for k in range(len(self.items))]

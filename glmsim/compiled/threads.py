"""Threads for kernels, which release the GIL."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import numba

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
    items = list(items)
    threads = min(available_threads(), len(items))
    if threads <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads, initializer=_limit.set, initargs=(1,)) as pool:
        return list(pool.map(function, items))

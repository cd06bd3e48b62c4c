"""Threads for kernels, which release the GIL."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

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


class Crew:
    """Threads for a list of jobs that is run again and again, too briefly to start them each time.

    They wait between runs, and end with the crew.
    """

    def __init__(self, jobs: Iterable[tuple[Any, ...]]) -> None:
        self._jobs = list(jobs)
        self._helpers = min(available_threads(), len(self._jobs)) - 1
        self._pool = ThreadPoolExecutor(self._helpers) if self._helpers else None

    def run(self, function: Callable[..., None], *arguments: Any) -> None:
        """Call ``function(*job, *arguments)`` for each job, on the thread that reaches it first."""
        if self._pool is None:
            _work(function, self._jobs, arguments)
            return
        jobs = iter(self._jobs)
        helping = [
            self._pool.submit(_work, function, jobs, arguments) for _ in range(self._helpers)
        ]
        _work(function, jobs, arguments)
        for helper in helping:
            if not helper.cancel():
                helper.result()


def _work(
    function: Callable[..., None], jobs: Iterable[tuple[Any, ...]], arguments: tuple[Any, ...]
) -> None:
    for job in jobs:
        function(*job + arguments)

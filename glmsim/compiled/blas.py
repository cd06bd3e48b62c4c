"""One thread for BLAS and OpenMP in every task, since their sums depend on the number of threads.

OpenMP and MKL keep a limit for each thread, so each task must set its own. OpenBLAS keeps one for
the whole process, so a task that ends must not lift it while another is running.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from queue import SimpleQueue

import threadpoolctl

_limited = ContextVar("one_blas_thread", default=False)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit all the libraries that are loaded by now, for the calling thread and this block."""
    holder = _holders.get(os.getpid()) or _holders.setdefault(os.getpid(), _Holder())
    with ExitStack() as limits:
        holder.count(+1)
        limits.callback(holder.count, -1)
        limits.callback(_limited.reset, _limited.set(True))
        _limit(limits)
        yield


@contextmanager
def inherited_blas_limit() -> Iterator[None]:
    """Limit a helper thread too, if its context was copied inside `one_blas_thread`."""
    with ExitStack() as limits:
        if _limited.get():
            _limit(limits)
        yield


def _limit(limits: ExitStack) -> None:
    """Limit the libraries until `limits` is closed.

    Those that have one thread already are left alone: whoever set that limit may lift it meanwhile.
    """
    loaded = threadpoolctl.get_cached_controller()
    if paths := [found.filepath for found in loaded.lib_controllers if found.num_threads != 1]:
        limits.enter_context(loaded.select(filepath=paths).limit(limits=1))


class _Holder:
    """Holds the limit of the process from the start of the first task to the end of the last.

    It has a thread for this, since threadpoolctl lets only the thread that set a limit lift it.
    """

    def __init__(self) -> None:
        self._requests = SimpleQueue[tuple[int, threading.Event]]()
        threading.Thread(target=self._serve, daemon=True).start()

    def count(self, change: int) -> None:
        """Count a task that starts or ends, and wait until the limit is as it should be."""
        done = threading.Event()
        self._requests.put((change, done))
        done.wait()

    def _serve(self) -> None:
        tasks, limits = 0, ExitStack()
        while True:
            change, done = self._requests.get()
            tasks += change
            if change > 0:
                _limit(limits)
            elif not tasks:
                limits.close()
            done.set()


# By process id, because a forked process inherits no threads.
_holders: dict[int, _Holder] = {}

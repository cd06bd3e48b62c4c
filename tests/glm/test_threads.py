"""Helper threads keep the order of results, pass errors on, and share the caller's limits."""

import threading

import pytest
import sklearn.utils._openmp_helpers  # noqa: F401 (loads OpenMP, whose limit is one thread's own)
import threadpoolctl

from glmsim.compiled.blas import one_blas_thread
from glmsim.compiled.threads import available_threads, limit_threads, thread_map


def test_helpers_keep_the_callers_limits():
    meeting = threading.Barrier(3, timeout=60)

    def limits(item):
        meeting.wait()
        most = max(library["num_threads"] for library in threadpoolctl.threadpool_info())
        return item, most, available_threads()

    with limit_threads(3), one_blas_thread():
        assert thread_map(limits, "abc") == [("a", 1, 1), ("b", 1, 1), ("c", 1, 1)]


def test_an_error_on_any_thread_reaches_the_caller():
    with limit_threads(3), pytest.raises(ZeroDivisionError):
        thread_map(lambda k: 1 / k, range(-50, 50))

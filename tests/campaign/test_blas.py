"""Every task has one BLAS and one OpenMP thread, and the user's own settings come back."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy  # noqa: F401 (loads a BLAS)
import pytest
import threadpoolctl

from glmsim.compiled.blas import one_blas_thread

# In a new process, so that scikit-learn loads OpenMP only after the first campaigns.
SCRIPT = """
from concurrent.futures import ThreadPoolExecutor
import threadpoolctl, xarray as xr, glmsim as gs

def threads():
    return max(library["num_threads"] for library in threadpoolctl.threadpool_info())

class Count:
    def run(self, instance, seed):
        return xr.Dataset({"threads": threads()})

class Remote:
    def submit(self, function, parcel):
        return pool.submit(function, parcel)

pool, model = ThreadPoolExecutor(1), gs.Model(gs.priors.Binary(), gs.channels.Sign())
campaign = gs.Campaign(model, {"count": Count()}, n=8, alpha=1.0, instances=1)
campaign.run("first.h5", executor=Remote())
import sklearn.utils._openmp_helpers
for name, executor in {"own": None, "borrowed": pool, "remote": Remote()}.items():
    campaign.run(f"{name}.h5", executor=executor, workers=1)
    print(gs.load(f"{name}.h5")["count"].threads.item())
print(pool.submit(threads).result(), threads())
"""


def blas_threads():
    found = threadpoolctl.threadpool_info()
    return {library["num_threads"] for library in found if library["user_api"] == "blas"}


def test_the_limit_reaches_every_worker_and_a_library_loaded_late(tmp_path):
    environment = os.environ | {"OMP_NUM_THREADS": "3", "OPENBLAS_NUM_THREADS": "2"}
    said = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment)
    assert said.split() == [b"1", b"1", b"1", b"3", b"3"]


@pytest.fixture
def two_threads():
    # Not a block, inside which threadpoolctl would ignore all other threads.
    users = threadpoolctl.threadpool_limits(2, "blas")
    threadpoolctl.OpenBLASController.clear_controlling_thread()
    yield
    users.restore_original_limits()
    threadpoolctl.OpenBLASController.clear_controlling_thread()


def threads_of_a_task_that_outlasts(block):
    began, ended = threading.Event(), threading.Event()

    def task():
        with one_blas_thread():
            began.set()
            ended.wait(60)
            return blas_threads()

    with ThreadPoolExecutor(1) as pool:
        with block:
            reply = pool.submit(task)
            began.wait(60)
        ended.set()
        return reply.result()


def test_a_task_that_ends_leaves_the_limit_to_one_that_goes_on(two_threads):
    assert threads_of_a_task_that_outlasts(one_blas_thread()) == {1}
    assert blas_threads() == {2}


def test_an_abandoned_task_does_not_bring_back_a_limit_that_was_lifted(two_threads):
    threads_of_a_task_that_outlasts(threadpoolctl.threadpool_limits(1))
    assert blas_threads() == {2}

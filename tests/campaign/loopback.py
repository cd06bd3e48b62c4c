"""A real Dask scheduler and worker processes that listen on this machine only."""

import time
from contextlib import contextmanager

from distributed import Client, LocalCluster


@contextmanager
def dask_client(workers=2, allowed_failures=3, **options):
    # A scheduler serves HTTP even without a dashboard, by default on every interface.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    scheduler["allowed_failures"] = allowed_failures
    options |= {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": scheduler}
    with (
        LocalCluster(
            n_workers=workers, threads_per_worker=1, silence_logs=50, **options
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)

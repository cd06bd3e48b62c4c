"""A real Dask scheduler and worker processes that listen on this machine only."""

from contextlib import contextmanager

from distributed import Client, LocalCluster


@contextmanager
def dask_client(workers=2):
    # A scheduler serves HTTP even without a dashboard, by default on every interface.
    http = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": http}
    with (
        LocalCluster(
            n_workers=workers, threads_per_worker=1, silence_logs=50, **options
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client

"""Dask workers in Slurm jobs, which admit only their owner and are replaced when they end.

This module needs the ``cluster`` extra.
"""

import asyncio
import math
import shlex
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
from dask_jobqueue import SLURMCluster
from dask_jobqueue.slurm import SLURMJob
from distributed import Client, SchedulerPlugin, Security, Status

from .. import checks
from .errors import CampaignError

# Dask always starts an HTTP server, which asks for no certificate. `dask_setup` closes it, and
# until then it is kept off the network.
_HTTP_ADDRESS = "127.0.0.1:0"


@contextmanager
def slurm_client(jobs: int, cores: int, job_hours: float = 4.0, **options: Any) -> Iterator[Client]:
    """Keep Slurm jobs running, and yield a Dask client to pass to `Campaign.run` as `executor`.

    Every connection needs a TLS key that is made for this call. It lies in a private folder in the
    working directory, which the nodes must share. Leaving the block cancels the jobs and deletes
    the key.

    Parameters
    ----------
    jobs
        How many jobs to keep running or queued.
    cores
        The workers in each job, with one core each.
    job_hours
        The time limit of each job. Its workers retire shortly before, and a new job follows.
    options
        Arguments of `dask_jobqueue.SLURMCluster`, such as `queue`, `account`, `interface`, and
        `memory` for a whole job, which is 2 GB a core by default.
    """
    jobs, cores = checks.count("jobs", jobs), checks.count("cores", cores)
    minutes = 60 * checks.number("job_hours", job_hours, above=0)
    options.setdefault("memory", f"{2 * cores}GB")
    options["scheduler_options"] = {
        "dashboard": False,
        "dashboard_address": _HTTP_ADDRESS,
        "preload": [__name__],
    } | options.get("scheduler_options", {})
    options["worker_extra_args"] = [
        "--no-dashboard",
        f"--dashboard-address={_HTTP_ADDRESS}",
        f"--preload={__name__}",
        # Dask holds a worker that Slurm kills against its task, but not one that retires.
        f"--lifetime={0.96 * minutes:f}m",
        f"--lifetime-stagger={0.02 * minutes:f}m",
        # Slurm limits the memory. Dask would pause a worker for good if its instance were large.
        "--memory-limit=0",
        *options.get("worker_extra_args", []),
    ]
    size = {"cores": cores, "processes": cores, "walltime": str(math.ceil(minutes))}
    with (
        _private_key() as key,
        SLURMCluster(job_cls=_Job, security=_tls(key), **size, **options) as cluster,
    ):
        if refusal := cluster.sync(_submit, cluster, jobs):
            raise CampaignError(refusal)
        stop = threading.Event()
        renewal = asyncio.run_coroutine_threadsafe(
            _renew(cluster, jobs, stop), cluster.loop.asyncio_loop
        )
        try:
            with Client(cluster) as client:
                yield client
        finally:
            # To cancel it instead could lose track of a job that is being submitted.
            stop.set()
            renewal.result()


def dask_setup(server: Any) -> None:
    """Close the HTTP port of a scheduler or a worker. Dask calls this as each of them starts."""
    server.http_server.stop()


@contextmanager
def _private_key() -> Iterator[str]:
    """Yield the path of a new key with its certificate, which only this user can read."""
    made: Any = Security.temporary()
    with tempfile.TemporaryDirectory(prefix=".glmsim-tls-", dir=Path.cwd()) as folder:
        path = Path(folder, "key.pem")
        path.touch(mode=0o600)
        path.write_text(made.tls_worker_key + made.tls_worker_cert)
        yield str(path)


def _tls(key: str) -> Security:
    """Settings under which both ends of every connection must hold the key at this path."""
    roles = ("client", "scheduler", "worker")
    files = {f"tls_{role}_{part}": key for role in roles for part in ("key", "cert")}
    return Security(require_encryption=True, tls_ca_file=key, **files)


class _Job(SLURMJob):  # type: ignore[misc]
    """A Slurm job, which keeps the reason in `refusal` if it could not be submitted."""

    refusal = ""

    def __init__(self, *arguments: Any, security: Security, **options: Any) -> None:
        # dask-jobqueue pastes the key's path into the job's script without quoting it.
        quoted = _tls(shlex.quote(security.get_tls_config_for_role("worker")["key"]))
        super().__init__(*arguments, security=quoted, **options)

    async def start(self) -> None:
        try:
            await super().start()
        except (OSError, RuntimeError, ValueError) as error:
            self.refusal = f"sbatch did not accept a job: {' '.join(str(error).split())}"
            self.status = Status.running

    async def close(self) -> None:
        await super().close()
        # dask-jobqueue omits this, and Dask asserts it when the cluster closes.
        self.status = Status.closed


class _Arrivals(SchedulerPlugin):
    """Collects the names of workers as they connect, since one may be gone by the next check."""

    def __init__(self) -> None:
        self.names: set[Any] = set()

    def add_worker(self, scheduler: Any, worker: str) -> None:
        self.names.add(scheduler.workers[worker].name)


async def _submit(cluster: SLURMCluster, jobs: int) -> str:
    """Submit jobs until there are `jobs` of them, and return the reason if one was refused."""
    cluster.scale(jobs=jobs)
    await cluster
    return next((job.refusal for job in cluster.workers.values() if job.refusal), "")


async def _renew(cluster: SLURMCluster, jobs: int, stop: threading.Event) -> None:
    """Replace each job whose workers have all ended, or that Slurm did not accept.

    Dask's `adapt` does so only for jobs with a single worker (dask/distributed#9102).
    """
    # A worker that crashed gets this long to restart within its job.
    patience = dask.utils.parse_timedelta(dask.config.get("distributed.deploy.lost-worker-timeout"))
    last_seen: dict[str, float] = {}
    cluster.scheduler.add_plugin(arrivals := _Arrivals())
    while not stop.is_set():
        now, connected = time.monotonic(), cluster.observed | arrivals.names
        arrivals.names.clear()
        for name, job in cluster.workers.items():
            if not connected.isdisjoint([name, *(f"{name}-{i}" for i in range(job.worker_cores))]):
                last_seen[name] = now
            elif job.refusal:
                last_seen.setdefault(name, now)
        if ended := [name for name, seen in last_seen.items() if now - seen > patience]:
            last_seen = {name: seen for name, seen in last_seen.items() if name not in ended}
            await cluster.scale_down(ended)
            if refusal := await _submit(cluster, jobs):
                print(f"{refusal} (trying again in {patience:g} s)", file=sys.stderr)
        await asyncio.sleep(0.5)

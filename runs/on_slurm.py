"""How does recovery depend on α and N, at sizes that need a cluster?

Start this where it may keep running: on a login node, or as a small job of its own. It asks Slurm
for workers and is the only process that writes. Run it again to resume. Needs glmsim[cluster].
"""

import argparse

from dask_jobqueue import SLURMCluster
from distributed import Client

import glmsim as gs

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", default="results/on_slurm.h5")
    parser.add_argument("--n", type=int, nargs="+", default=[2000, 4000, 8000])
    parser.add_argument("--instances", type=int, default=100)
    parser.add_argument("--sweeps", type=int, default=100_000)
    parser.add_argument("--queue", help="the Slurm partition")
    parser.add_argument("--account")
    parser.add_argument("--interface", help="the network between the nodes, such as ib0")
    parser.add_argument("--jobs", type=int, default=16, help="Slurm jobs to keep running")
    parser.add_argument("--cores", type=int, default=8, help="workers in each job, with 2 GB each")
    parser.add_argument("--hours", type=float, default=23.5, help="save and stop after this long")
    args = parser.parse_args()

    campaign = gs.Campaign(
        gs.Model(gs.priors.Binary(), gs.channels.Sign()),
        algorithms={"gamp": gs.GAMP(), "annealing": gs.Annealing(sweeps=args.sweeps)},
        n=args.n,
        alpha=[1.5, 1.55, 1.6, 1.7],
        instances=args.instances,
    )
    # Dask otherwise serves its status pages to everyone on the network.
    no_dashboard = ["--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    cluster = SLURMCluster(
        queue=args.queue,
        account=args.account,
        interface=args.interface,
        cores=args.cores,
        processes=args.cores,
        memory=f"{2 * args.cores}GB",
        walltime="04:00:00",
        # Workers retire before Slurm kills them, and `adapt` replaces them.
        worker_extra_args=["--lifetime=230m", "--lifetime-stagger=5m", *no_dashboard],
        scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    cluster.adapt(minimum_jobs=args.jobs, maximum_jobs=args.jobs)
    with cluster, Client(cluster) as client:
        campaign.run(args.output, executor=client, max_time=3600 * args.hours)

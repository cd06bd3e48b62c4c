"""How does recovery depend on α and N, at sizes that need a cluster?

Start this in a folder that the nodes share, and where it may keep running: on a login node, or as a
small job of its own. It asks Slurm for workers, talks to them over TLS, and is the only process
that writes. Run it again to resume. Needs glmsim[cluster].
"""

import argparse

import glmsim as gs
from glmsim.campaign.slurm import slurm_client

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
    parser.add_argument("--job-hours", type=float, default=4, help="the time limit of each job")
    parser.add_argument("--hours", type=float, default=23.5, help="save and stop after this long")
    args = parser.parse_args()

    campaign = gs.Campaign(
        gs.Model(gs.priors.Binary(), gs.channels.Sign()),
        algorithms={"gamp": gs.GAMP(), "annealing": gs.Annealing(sweeps=args.sweeps)},
        n=args.n,
        alpha=[1.5, 1.55, 1.6, 1.7],
        instances=args.instances,
    )
    site = {"queue": args.queue, "account": args.account, "interface": args.interface}
    with slurm_client(args.jobs, args.cores, args.job_hours, **site) as client:
        campaign.run(args.output, executor=client, max_time=3600 * args.hours)

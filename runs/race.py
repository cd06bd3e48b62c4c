"""Can anything match GAMP? Give each sampler the same number of single-chain sweeps.

Each budget has a file of its own, since a schedule cannot be continued.
"""

from arguments import parse

import glmsim as gs

args = parse(
    __doc__,
    n=[251, 501, 1001],
    alpha=[1.3, 1.4, 1.45, 1.5, 1.55, 1.6, 1.65, 1.7, 1.8, 2.0],
    instances=16,
    budgets=[1600, 16_000],
    quick={"n": [31, 51], "alpha": [1.0, 1.6, 2.5], "instances": 2, "budgets": [160]},
)
model = gs.Model(gs.priors.Binary(), gs.channels.Sign())
replicas, ladder = 8, [0.085, 0.098, 0.113, 0.13]
# Sites are tried in turn, which wastes fewer moves than the default random order.
shared = {"loss": "hinge", "order": "sequential", "stop_at_recovery": True}
for budget in args.budgets:
    algorithms = {
        "GAMP": gs.GAMP(iterations=300),
        "annealing": gs.Annealing(budget, **shared),
        "tempering": gs.ParallelTempering(budget // len(ladder), ladder, **shared),
        "replicas": gs.ReplicatedAnnealing(budget // replicas, replicas=replicas, **shared),
        "mean field": gs.MeanField(iterations=300, loss="hinge"),
    }
    campaign = gs.Campaign(model, algorithms, args.n, args.alpha, args.instances, seed=7)
    campaign.run(args.results / f"race_{budget}.h5", workers=args.workers)

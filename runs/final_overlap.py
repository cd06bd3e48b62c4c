"""Does GAMP stay on the metastable branch past the transition, and where do the samplers end?"""

from arguments import parse

import glmsim as gs

args = parse(
    __doc__,
    n=2001,
    alpha=[0.8, 1.0, 1.1, 1.2, 1.3, 1.35, 1.4, 1.45, 1.5, 1.55, 1.6, 1.65, 1.7, 1.8, 1.9],
    instances=10,
    sweeps=2000,
    quick={"n": 51, "alpha": [1.0, 1.4, 1.9], "instances": 3, "sweeps": 50},
)
model = gs.Model(gs.priors.Binary(), gs.channels.Sign())
algorithms = {
    "GAMP": gs.GAMP(),
    "Metropolis": gs.Metropolis(args.sweeps, temperature=0.1, loss="hinge"),
    "annealing": gs.Annealing(args.sweeps, loss="hinge"),
}
campaign = gs.Campaign(model, algorithms, args.n, args.alpha, args.instances, seed=2)
campaign.run(args.results / "final_overlap.h5", workers=args.workers)

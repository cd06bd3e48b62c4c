"""How does the overlap grow in time where learning is impossible, hard, glassy and easy?"""

from arguments import parse

import glmsim as gs

args = parse(
    __doc__,
    n=2001,
    alpha=[1.1, 1.4, 1.55, 2.0],
    instances=12,
    sweeps=10_000,
    quick={"n": 51, "instances": 3, "sweeps": 50},
)
model = gs.Model(gs.priors.Binary(), gs.channels.Sign())
algorithms = {
    "GAMP": gs.GAMP(),
    "Metropolis": gs.Metropolis(args.sweeps, temperature=0.1, loss="hinge"),
    "annealing": gs.Annealing(args.sweeps, loss="hinge"),
}
campaign = gs.Campaign(model, algorithms, args.n, args.alpha, args.instances, seed=1)
campaign.run(args.results / "regimes.h5", workers=args.workers)

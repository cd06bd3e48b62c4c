"""Does a chain in the metastable region slow down, and then age, as T falls through the glass?"""

from arguments import parse

import glmsim as gs

args = parse(
    __doc__,
    n=1001,
    alpha=1.4,
    temperatures=[0.04, 0.055, 0.065, 0.075, 0.085, 0.1, 0.12, 0.15],
    waits=[10, 100, 1000, 10_000],
    instances=10,
    chains=2,
    sweeps=50_000,
    quick={"n": 51, "temperatures": [0.04, 0.15], "waits": [3, 30], "instances": 3, "sweeps": 100},
)
model = gs.Model(gs.priors.Binary(), gs.channels.Sign())
metropolis = gs.Metropolis(
    args.sweeps,
    temperature=gs.Scan(args.temperatures),
    loss="hinge",
    chains=args.chains,
    waiting_times=args.waits,
)
campaign = gs.Campaign(
    model, {"Metropolis": metropolis}, args.n, args.alpha, args.instances, seed=5
)
campaign.run(args.results / "ageing.h5", workers=args.workers)

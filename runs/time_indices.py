"""Do the time indices matter? Iterate the TAP equations as GAMP does, and as was first tried."""

from arguments import parse

import glmsim as gs

args = parse(
    __doc__,
    n=2001,
    alpha=[1.2, 1.7],
    instances=12,
    iterations=100,
    quick={"n": 51, "instances": 3, "iterations": 20},
)
model = gs.Model(gs.priors.Binary(), gs.channels.Sign())
# Damping would hide the difference, so neither has any.
algorithms = {
    "GAMP": gs.GAMP(args.iterations, damping=0),
    "TAP, wrong time indices": gs.GAMP(args.iterations, damping=0, time_indices="historical"),
}
campaign = gs.Campaign(model, algorithms, args.n, args.alpha, args.instances, seed=9)
campaign.run(args.results / "time_indices.h5", workers=args.workers)

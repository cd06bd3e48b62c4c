"""At which α does the time to find the teacher blow up, and how does it grow with N?"""

from arguments import parse

import glmsim as gs

args = parse(
    __doc__,
    n=[251, 501, 1001, 2001],
    alpha=[1.45, 1.5, 1.55, 1.6, 1.65, 1.7, 1.8, 2.0, 2.2],
    instances=[60, 40, 24, 12],
    sweeps=30_000,
    temperature=0.1,
    quick={"n": [31, 51], "alpha": [1.45, 1.6, 2.2], "instances": [3, 3], "sweeps": 200},
)
model = gs.Model(gs.priors.Binary(), gs.channels.Sign())
algorithms = {
    "GAMP": gs.GAMP(iterations=300),
    "Metropolis": gs.Metropolis(args.sweeps, args.temperature, loss="hinge", stop_at_recovery=True),
}
campaign = gs.Campaign(model, algorithms, args.n, args.alpha, args.instances, seed=3)
campaign.run(args.results / "recovery_time.h5", workers=args.workers)

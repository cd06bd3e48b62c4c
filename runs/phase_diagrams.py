"""Where in the (α, T) plane does a chain find the teacher, with the step loss and the hinge?"""

from arguments import parse

import glmsim as gs

args = parse(
    __doc__,
    n=[101, 1001],
    alpha=[1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9, 2.0, 2.1],
    step=[0.15, 0.3, 0.45, 0.6, 0.75],
    hinge=[0.03, 0.055, 0.08, 0.105, 0.13, 0.155, 0.18],
    instances=[24, 8],
    sweeps=10_000,
    quick={"n": [31], "alpha": [1.4, 2.0], "instances": [1], "sweeps": 50},
)
model = gs.Model(gs.priors.Binary(), gs.channels.Sign())
algorithms = {
    loss: gs.Metropolis(args.sweeps, gs.Scan(temperatures), loss=loss, stop_at_recovery=True)
    for loss, temperatures in {"step": args.step, "hinge": args.hinge}.items()
}
campaign = gs.Campaign(model, algorithms, args.n, args.alpha, args.instances, seed=4)
campaign.run(args.results / "phase_diagrams.h5", workers=args.workers)

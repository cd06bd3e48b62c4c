"""Is the stall the glass, or just the loss? Anneal both losses, at growing N and on to easy α.

The step loss is cooled from far above its useful range, so that no N starts frozen.
"""

from arguments import parse

import glmsim as gs

args = parse(
    __doc__,
    n=[51, 101, 201, 401, 801, 1601, 3201],
    alpha=[1.0, 2.0, 4.0],
    instances=[24, 24, 24, 16, 12, 8, 6],
    sweeps=1000,
    quick={"n": [31, 51], "alpha": [1.0, 4.0], "instances": [2, 2], "sweeps": 50},
)
model = gs.Model(gs.priors.Binary(), gs.channels.Sign())
ranges = {"step": (10.0, 0.3), "hinge": (0.5, 0.06)}
algorithms = {
    f"annealing, {loss}": gs.Annealing(
        args.sweeps, loss=loss, initial_temperature=first, final_temperature=last
    )
    for loss, (first, last) in ranges.items()
}
# At α = 1 the theory gives these two nearly the same equilibrium overlap, 0.42 and 0.43.
algorithms["Metropolis, step"] = gs.Metropolis(args.sweeps, temperature=0.5, loss="step")
algorithms["Metropolis, hinge"] = gs.Metropolis(args.sweeps, temperature=0.3, loss="hinge")
campaign = gs.Campaign(model, algorithms, args.n, args.alpha, args.instances, seed=6)
campaign.run(args.results / "control.h5", workers=args.workers)

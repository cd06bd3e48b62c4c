"""Is the stall the glass, or just the loss? The step loss against the hinge, as N grows."""

from folders import parse

import glmsim as gs

data, figures = parse(__doc__)
results = gs.load(data / "control.h5")
smallest = results["Metropolis, step"].alpha.values[0]

figure, axes = gs.plot.panels(2, 2, sharey="row")
for loss, top, bottom in zip(("step", "hinge"), axes[:2], axes[2:], strict=True):
    annealed, fixed = results[f"annealing, {loss}"], results[f"Metropolis, {loss}"]
    gs.plot.final(annealed.to_dataset(), against="n", ax=top).set_ylim(0, 1.05)
    gs.plot.plateau(fixed.to_dataset(), against="n", alpha=smallest, ax=bottom).set_ylim(0, 0.55)
figure.savefig(figures / "control.png", dpi=150)
print(gs.diagnostics.summary(results))

"""Where in the (α, T) plane does a chain find the teacher, with the step loss and the hinge?"""

from folders import parse

import glmsim as gs

data, figures = parse(__doc__)
results = gs.load(data / "phase_diagrams.h5")
model = gs.campaign.stored_model(results)
cases = [(loss, n) for loss in ("step", "hinge") for n in results[loss].n.values[[0, -1]]]

figure, axes = gs.plot.panels(2, 2)
for ax, (loss, n) in zip(axes, cases, strict=True):
    gs.plot.phase_diagram(model, loss, names=False, ax=ax)
    gs.plot.recovery_map(results[loss].to_dataset(), n=n, ax=ax)
gs.plot.share_legend(figure, columns=4)
figure.savefig(figures / "phase_diagrams.png", dpi=150)

"""Do the time indices matter? The TAP equations iterated as GAMP does, and as was first tried."""

from folders import parse

import glmsim as gs

data, figures = parse(__doc__)
results = gs.load(data / "time_indices.h5")
alphas = results["GAMP"].alpha.values

figure, axes = gs.plot.panels(1, len(alphas), sharey=True)
for ax, alpha in zip(axes, alphas, strict=True):
    gs.plot.overlap_vs_time(results, alpha=alpha, ax=ax).set_ylim(0, 1.03)
    ax.get_legend().set_loc("lower left")
figure.savefig(figures / "time_indices.png", dpi=150)
print(gs.diagnostics.summary(results))

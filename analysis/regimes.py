"""How does the overlap grow in time where learning is impossible, hard, glassy and easy?"""

from folders import parse

import glmsim as gs

data, figures = parse(__doc__)
results = gs.load(data / "regimes.h5")
alphas = results["GAMP"].alpha.values

figure, axes = gs.plot.panels((len(alphas) + 1) // 2, 2, sharey=True)
for ax, alpha in zip(axes, alphas, strict=False):
    gs.plot.overlap_vs_time(results, alpha=alpha, ax=ax).set_ylim(0, 1.03)
figure.savefig(figures / "regimes.png", dpi=150)
print(gs.diagnostics.summary(results))

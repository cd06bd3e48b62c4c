"""At which α does the time to find the teacher blow up, and how does it grow with N?"""

from folders import parse

import glmsim as gs

data, figures = parse(__doc__)
results = gs.load(data / "recovery_time.h5")

figure, (left, right) = gs.plot.panels(1, 2, sharey=True)
gs.plot.time_to_recovery(results["GAMP"], ax=left)
gs.plot.time_to_recovery(results["Metropolis"], ax=right)
left.set_ylim(2, 6e4)
gs.plot.share_legend(figure)
figure.savefig(figures / "recovery_time.png", dpi=150)
print(gs.diagnostics.summary(results))

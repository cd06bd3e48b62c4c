"""Who finds the teacher just above GAMP's threshold? This is the figure of `glmsim demo`."""

from folders import parse

import glmsim as gs

data, figures = parse(__doc__)
results = gs.load(data / "overlap_vs_time.h5")

gs.plot.overlap_vs_time(results).figure.savefig(figures / "overlap_vs_time.png", dpi=180)
print(gs.diagnostics.summary(results))

"""Does GAMP stay on the metastable branch past the transition, and where do the samplers end?"""

from folders import parse

import glmsim as gs

data, figures = parse(__doc__)
results = gs.load(data / "final_overlap.h5")

gs.plot.overlap_vs_alpha(results).figure.savefig(figures / "final_overlap.png", dpi=180)
print(gs.diagnostics.summary(results))

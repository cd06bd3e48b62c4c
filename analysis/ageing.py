"""Does a chain in the metastable region slow down, and then age, as T falls through the glass?"""

from folders import parse

import glmsim as gs

data, figures = parse(__doc__)
chains = gs.load(data / "ageing.h5")["Metropolis"]
warm, cold = chains.temperature.sel(temperature=[0.12, 0.04], method="nearest").values

figure, axes = gs.plot.panels(3, 2)
gs.plot.correlation(chains, temperature=warm, ax=axes[0]).set_ylim(0.5, 1.01)
gs.plot.correlation(chains, temperature=cold, ax=axes[1]).set_ylim(0.5, 1.01)
gs.plot.relaxation_time(chains, ax=axes[2])
gs.plot.plateau(chains, against="temperature", ax=axes[3])
gs.plot.mean_replica_overlap(chains, ax=axes[4])
gs.plot.replica_overlaps(chains, temperature=[warm, cold], bins=5, ax=axes[5])
figure.savefig(figures / "ageing.png", dpi=150)
print(gs.diagnostics.relaxation_time(chains).value.to_series().unstack().round())

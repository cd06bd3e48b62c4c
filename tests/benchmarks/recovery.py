"""How often replicated annealing finds the teacher at N = 2000, in 8000 single-chain sweeps.

    python tests/benchmarks/recovery.py

It takes about four minutes of one core, and resumes if it is stopped.
"""

from pathlib import Path

import glmsim as gs

path = Path("results/replicas_against_gamp.h5")
path.parent.mkdir(exist_ok=True)
model = gs.Model(gs.priors.Binary(), gs.channels.Sign())
algorithms = {"GAMP": gs.GAMP(), "replicas": gs.ReplicatedAnnealing(1000, stop_at_recovery=True)}
gs.Campaign(model, algorithms, n=2000, alpha=[1.55, 1.6], instances=100, seed=2029).run(path)
print(gs.diagnostics.summary(gs.load(path)))

"""Bayes-posterior chains at N = 1000 beside state evolution and GAMP, on noisy channels.

python tests/benchmarks/posterior.py
"""

import numpy as np
from scipy.stats import sem

import glmsim as gs
from glmsim import channels, priors

for model, sampler, instances in (
    (gs.Model(priors.Binary(), channels.Probit(0.1)), gs.Metropolis(300, chains=2), 8),
    (gs.Model(priors.Binary(), channels.Logistic(3)), gs.Gibbs(150, chains=2), 8),
    (gs.Model(priors.Gaussian(), channels.Probit(0.5)), gs.Gibbs(400, chains=2), 16),
    (gs.Model(priors.GaussBernoulli(0.2), channels.Linear(0.1)), gs.Metropolis(600, chains=2), 16),
):
    rows = []
    for seed in range(instances):
        instance = model.sample(1000, 1.5, seed)
        run = sampler.run(instance, seed)
        late, means = run.sel(time=slice(sampler.sweeps // 3, None)), run.posterior_mean.values
        # Two chains' errors are independent, so their product leaves only a real difference.
        errors = means - gs.GAMP().run(instance).estimate.values
        gaps = np.mean(errors.mean(0) ** 2), np.mean(errors[0] * errors[1])
        rows.append([late.overlap.mean(), late.chain_overlap[0, 1].mean(), *gaps])
    mean, error = np.mean(rows, 0), sem(rows)
    print(
        f"{type(sampler).__name__} on {model}\n"
        f"  m = {mean[0]:.4f} ± {error[0]:.4f}, q = {mean[1]:.4f} ± {error[1]:.4f}, "
        f"theory {gs.theory.fixed_point(model, 1.5).overlap:.4f}; mean squared difference from "
        f"GAMP {mean[2]:.4f}, of which not Monte Carlo noise {mean[3]:.4f} ± {error[3]:.4f}",
        flush=True,
    )

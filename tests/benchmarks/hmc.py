"""HMC's effective samples a second: the median over the weights, after tuning, on one core.

python tests/benchmarks/hmc.py
"""

import arviz
import numpy as np
import xarray as xr
from sklearn.datasets import load_breast_cancer
from timing import timed

import glmsim as gs
from glmsim import channels, priors

TUNING, DRAWS = 128, 2000


def posteriors():
    for channel in (channels.Logistic(4), channels.Probit(0.01)):
        yield repr(channel), gs.Model(priors.Gaussian(), channel).sample(500, 3, seed=0)
    X, y = load_breast_cancer(return_X_y=True)
    model = gs.Model(priors.Gaussian(), channels.Logistic())
    yield "breast cancer", gs.Instance((X - X.mean(0)) / X.std(0), y, model)


def effective_samples(draws):
    return float(arviz.ess(xr.Dataset({"x": (("chain", "draw", "site"), draws[None])})).x.median())


def measure(instance, seed):
    """Return the effective samples a second, the gradients for each, and the seconds of tuning."""
    short, long = (gs.HMC(k, record=1, snapshots=True) for k in (TUNING, TUNING + DRAWS))
    tuning, state = timed(short.advance, instance, short.begin(instance, seed), np.inf)
    seconds, run = timed(lambda: long.finish(instance, long.advance(instance, state, np.inf)))
    samples = effective_samples(run.snapshots.values[0, -DRAWS:])
    return samples / seconds, (run.cost[0, -1] - run.cost[0, TUNING]).item() / samples, tuning


if __name__ == "__main__":
    for name, instance in posteriors():
        rate, cost, tuning = np.median([measure(instance, seed) for seed in range(4)][1:], axis=0)
        print(f"{name:<20} {rate:7.0f} a second, {cost:4.1f} gradients each; tuning {tuning:.2f} s")

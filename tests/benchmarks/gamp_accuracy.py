"""GAMP at large N, beside the theory. Errors are standard errors over instances.

python tests/benchmarks/gamp_accuracy.py [evolution] [classes] [regression] [recovery]
"""

import sys

import numpy as np
import xarray as xr

import glmsim as gs
from glmsim.model.channels import Abs, Door, Linear, Logistic, Probit, ReLU, Sign
from glmsim.model.priors import Binary, GaussBernoulli, Gaussian

PERCEPTRON = gs.Model(Binary(), Sign())

# Where a model has an algorithmic threshold, the values of α lie on both sides of it.
CLASSES = [
    (Binary(), Sign(), (1.3, 1.7)),
    (Binary(), Door(), (1.0, 1.8)),
    (Binary(), Sign(0.05), (1.5, 3.5)),
    (Binary(), Probit(0.01), (1.3, 1.9)),
    (Binary(0.7), Probit(0.1), (1.5,)),
    (Gaussian(), Sign(), (0.5, 2.0)),
    (Gaussian(), Logistic(3), (2.0,)),
    (GaussBernoulli(0.2), Sign(), (1.0,)),
]
REGRESSION = [
    (Binary(), Linear(), (0.4, 0.55)),
    (GaussBernoulli(0.2), Linear(), (0.28, 0.42)),
    (GaussBernoulli(0.2), ReLU(), (0.45, 0.7)),
    (Gaussian(), Abs(), (0.4, 0.9, 1.3)),
    (Gaussian(0.5, 2), Linear(0.1), (0.8,)),
]


def runs(algorithm, model, n, alpha, instances):
    results = [algorithm.run(model.sample(n, alpha, seed), seed) for seed in range(instances)]
    return xr.concat(results, "instance").isel(chain=0)


def with_error(values):
    return f"{values.mean():.4f} ± {values.std(ddof=1) / np.sqrt(values.size):.4f}"


def evolution():
    for alpha, iterations in ((1.4, 200), (1.6, 8)):
        results = runs(gs.GAMP(iterations), PERCEPTRON, 4000, alpha, 20)
        theory = gs.theory.state_evolution(PERCEPTRON, alpha).overlap
        gap = results.overlap.mean("instance") - theory.reindex(time=results.time, method="ffill")
        print(f"α={alpha}: largest gap from state evolution {abs(gap).max():.4f}")


def compare(cases, instances=5):
    for prior, channel, alphas in cases:
        model = gs.Model(prior, channel)
        for alpha in alphas:
            algorithm = gs.GAMP(iterations=300, tolerance=1e-4, test_examples=20_000)
            end = runs(algorithm, model, 4000, alpha, instances).isel(time=-1)
            theory = gs.theory.fixed_point(model, alpha)
            error = theory.bayes_error if channel.binary else theory.label_mse
            print(
                f"{prior} {channel} α={alpha}: {int((end.status == 'converged').sum())} of "
                f"{instances} converged\n"
                f"    overlap {with_error(abs(end.overlap))} (theory {theory.overlap:.4f}); "
                f"test error {with_error(end.test_error)}, "
                f"leave-one-out {with_error(end.leave_one_out_error)} (theory {error:.4f})",
                flush=True,
            )


def classes():
    compare(CLASSES)


def regression():
    compare(REGRESSION)


def recovery(instances=40):
    algorithms = {
        "GAMP": gs.GAMP(300),
        "undamped GAMP": gs.GAMP(300, damping=0),
        "mean field": gs.MeanField(300, tolerance=1e-4),
    }
    for name, algorithm in algorithms.items():
        for alpha in (1.55, 1.6):
            times = runs(algorithm, PERCEPTRON, 2000, alpha, instances).recovery_time.values
            found = times[np.isfinite(times)]
            median = f", in a median of {np.median(found):g} iterations" if found.size else ""
            print(f"N=2000 α={alpha} {name}: {found.size} of {instances}{median}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (evolution, classes, regression, recovery)}
    for name in sys.argv[1:] or parts:
        parts[name]()

"""The yardstick for samplers: plain float64 loops in Numba, which vectorise."""

import functools
import math

import numpy as np
from numba import njit
from timing import once

# Each takes the label and the pre-activation. For sign labels the label is folded into the
# columns, so that the second argument is the margin.
LOSSES = {
    "step": lambda y, h: 1.0 if h < 0 else 0.0,
    "hinge": lambda y, h: max(-h, 0.0),
    "squared_hinge": lambda y, h: 0.5 * max(-h, 0.0) ** 2,
    "logistic": lambda y, h: math.log1p(math.exp(-h)),
    "probit": lambda y, h: -math.log(0.5 * math.erfc(-h / math.sqrt(0.2))),
    "linear": lambda y, z: (y - z) ** 2 / 0.2,
    "door": lambda y, z: max(y * (0.6745 - abs(z)), 0.0),
    "abs": lambda y, z: abs(y - abs(z)),
    "relu": lambda y, z: abs(y - z) if y > 0 else max(z, 0.0),
}
UNFOLDED = {"linear", "door", "abs", "relu"}


@functools.cache
def _chain(name, binary):
    loss = njit(fastmath=True)(LOSSES[name])

    @njit(fastmath=True)
    def energy_after(y, z, entries, step):
        total = 0.0
        for mu in range(z.size):
            total += loss(y[mu], z[mu] + step * entries[mu])
        return total

    @njit(fastmath=True)
    def chain(columns, y, z, x, temperature, attempts, rng):
        energy = energy_after(y, z, columns[0], 0.0)
        for _ in range(attempts):
            site = int(rng.random() * x.size)
            step = -2 * x[site] if binary else rng.normal()
            trial = energy_after(y, z, columns[site], step)
            cost = (trial - energy) / temperature + step * (x[site] + step / 2)
            if cost <= 0 or rng.random() < math.exp(-cost):
                entries = columns[site]
                for mu in range(z.size):
                    z[mu] += step * entries[mu]
                x[site] += step
                energy = trial

    return chain


@njit(fastmath=True)
def _linear_gibbs(columns, y, z, x, temperature, attempts, rng):
    """Exact draws for standard normal weights, and labels with noise of variance 0.1."""
    residuals, beta = y - z, 10 / temperature
    for _ in range(attempts):
        site = int(rng.random() * x.size)
        entries, pull, square = columns[site], 0.0, 0.0
        for mu in range(z.size):
            pull += entries[mu] * residuals[mu]
            square += entries[mu] * entries[mu]
        precision = 1 + beta * square
        step = (beta * pull - x[site] + rng.normal() * math.sqrt(precision)) / precision
        for mu in range(z.size):
            residuals[mu] -= step * entries[mu]
        x[site] += step
    z[:] = y - residuals


def _sorting_gibbs(hinge, columns, y, h, x, temperature, attempts, rng):
    """The least that a draw under sign labels takes by sorting: the energy at each crossing."""
    for site in rng.integers(x.size, size=attempts):
        crossings = -h / columns[site]
        order = np.argsort(crossings)
        changes = np.abs(columns[site]) if hinge else -np.sign(columns[site])
        energy = np.cumsum(changes[order])
        if hinge:
            energy = np.cumsum(energy[:-1] * np.diff(crossings[order]))
        np.exp((energy.min() - energy) / temperature).cumsum()


GIBBS = {
    "linear gibbs": _linear_gibbs,
    "hinge gibbs": functools.partial(_sorting_gibbs, True),
    "step gibbs": functools.partial(_sorting_gibbs, False),
}


def timer(instance, name, temperature, start):
    """Return a function that times the loop alone, from the weights `start`, per attempt."""
    folded = instance.F.T if name.split()[0] in UNFOLDED else instance.F.T * instance.y
    columns, x = np.array(folded, np.float64, order="C"), np.array(start, np.float64)
    chain = GIBBS.get(name) or _chain(name, instance.model.prior.binary)
    run = functools.partial(chain, columns, instance.y, x @ columns, x, temperature)
    attempts, rng = 1, np.random.default_rng(0)
    run(attempts, rng)
    while once(run, attempts, rng) < 0.08:
        attempts *= 2
    return lambda: once(run, attempts, rng) / attempts

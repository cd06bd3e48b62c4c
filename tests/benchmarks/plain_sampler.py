"""The yardstick for samplers: float64 Metropolis in plain Numba loops, which vectorise."""

import functools
import math
import time

import numpy as np
from numba import njit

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


def seconds_per_attempt(instance, name, temperature, start, seconds=0.15):
    """Time the loop alone, from the weights `start`."""
    folded = instance.F.T if name in UNFOLDED else instance.F.T * instance.y
    columns, x = np.array(folded, np.float64, order="C"), np.array(start, np.float64)
    chain, z, rng = _chain(name, instance.model.prior.binary), x @ columns, np.random.default_rng(0)
    attempts, elapsed = 1, 0.0
    chain(columns, instance.y, z, x, temperature, attempts, rng)
    while elapsed < seconds:
        attempts, begun = 2 * attempts, time.perf_counter()
        chain(columns, instance.y, z, x, temperature, attempts, rng)
        elapsed = time.perf_counter() - begun
    return elapsed / attempts

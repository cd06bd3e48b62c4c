"""A user's script for glmsim 0.2.0. Do not edit it: `written.zip` holds what it wrote there.

That is ``finished.h5``, from ``campaign().run``, and ``stopped.h5.work``, in which
``stopped().run`` had reached its `max_time`. Both were written under Python 3.11.
"""

import math
from dataclasses import dataclass

import numpy as np
import xarray as xr
from campaign.fakes import MODEL, Walk

import glmsim as gs

HOTTEST = 0.5


@dataclass(frozen=True)
class Coin(gs.priors.Prior):
    bias: float = 0.5

    @property
    def atoms(self):
        return {-1.0: 1 - self.bias, 1.0: self.bias}

    def draw(self, rng, size):
        return np.where(rng.random(size) < self.bias, 1.0, -1.0)

    def tilted(self, precision, field):
        plus, minus = self.bias * math.exp(field), (1 - self.bias) * math.exp(-field)
        mean = (plus - minus) / (plus + minus)
        return math.log(plus + minus) - precision / 2, mean, 1 - mean**2


class Wrapper:
    """Reports the setting of a built-in algorithm that it holds."""

    def __init__(self, weigh):
        self.weigh, self.inner = weigh, [gs.GAMP()]

    def run(self, instance, seed):
        return xr.Dataset({"value": self.weigh(seed), "target": self.inner[0].target})


def cooling(done):
    return HOTTEST * (1 - done)


def campaign(instances=1, sweeps=4, schedule=cooling):
    starts = gs.Scan(["prior", gs.GAMP()])
    algorithms = {
        "chain": gs.Metropolis(sweeps, temperature=0.2, start=starts),
        "cool": gs.Annealing(4, schedule=gs.Scan([schedule, lambda done: 0.3])),
        "own": Wrapper(lambda seed: seed % 7),
    }
    return gs.Campaign(MODEL, algorithms, n=9, alpha=1.0, instances=instances)


def stopped(instances=1):
    model = gs.Model(Coin(), gs.channels.Sign())
    return gs.Campaign(model, {"walk": Walk(30, pause=0.01)}, n=5, alpha=1.0, instances=instances)

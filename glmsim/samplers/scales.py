"""The sizes, on one instance, that default temperatures are measured against."""

import math

import numpy as np

from ..model import Instance, losses


def size_of_z(instance: Instance) -> float:
    """Return the typical size of z under the prior, to the nearest power of √2.

    Rounding makes it exactly 1 for ±1 weights and entries of variance 1/N.
    """
    norm = math.hypot(*instance.matrix.column_norms)
    size = norm * math.sqrt(instance.model.prior.second_moment / instance.m)
    return float(2 ** (round(2 * math.log2(size or 1.0)) / 2))


def spread_of_loss(instance: Instance, loss: str) -> float:
    """Return how much the loss varies between examples, for weights that are a random guess."""
    z = size_of_z(instance) * np.random.default_rng(0).standard_normal(instance.m)
    guess = losses.values(loss, instance.model.channel, instance.y, z)
    guess = guess[np.isfinite(guess)]
    return (float(guess.std()) if guess.size else 0.0) or 1.0

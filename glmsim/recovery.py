"""What it means to have found the teacher, for every algorithm.

Weights x have found it once their cosine with it, x·x*/(|x| |x*|), reaches a target. A run that
was handed such weights as its start is *planted*: it has found nothing, whatever it does later.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import glmsim

from . import checks
from .compiled.jit import formula, kernel
from .model import Instance, Model
from .model.matrix import dot

# Allowed values of 1 − cosine, for a centred prior.
_FEW_FLIPS = 0.01  # discrete weights, of which a chain at T > 0 always has some wrong
_CLOSE = 1e-4  # continuous weights: an error of 1.4%
_EXACT = 1e-9


class Recovery(NamedTuple):
    """The test of recovery on one instance."""

    #: Rows of unit length: the teacher, and whatever the data cannot tell from it. Or no rows.
    directions: NDArray[np.float64]
    target: float

    @classmethod
    def of(cls, instance: Instance, target: float | None) -> "Recovery":
        """Return the test for a `target`, or for the model's default if that is None."""
        if instance.teacher is None:
            return cls(np.zeros((0, instance.n)), math.inf)
        teachers = np.outer([1.0, -1.0] if instance.model.symmetric else [1.0], instance.teacher)
        length = np.sqrt(np.square(instance.teacher).sum()) or 1.0
        return cls(teachers / length, target or default_target(instance.model, instance.alpha))

    def reached(self, weights: NDArray[np.float64]) -> bool:
        """Return whether `weights` have the target's cosine with the teacher."""
        return _reached(self, weights)


def checked_target(target: object) -> float | None:
    """Return a user's `target`: a cosine, or None for the default."""
    return None if target is None else checks.number("target", target, above=0, at_most=1)


@formula
def has_reached(recovery: Recovery, weights: NDArray[np.float64]) -> bool:
    """`Recovery.reached`, for kernels."""
    for k in range(len(recovery.directions)):
        cosine = dot(weights, recovery.directions[k]) / math.sqrt(dot(weights, weights))
        if cosine >= recovery.target - 1e-12:
            return True
    return False


@kernel
def _reached(recovery: Recovery, weights: NDArray[np.float64]) -> bool:
    return has_reached(recovery, weights)


@functools.lru_cache(maxsize=256)
def default_target(model: Model, alpha: float) -> float:
    """Return the cosine that tells recovery from mere learning, or infinity if none does.

    A cosine can be high without any recovery: it tends to 1 as α grows, in every model. So only
    the teacher itself counts, unless the theory has the posterior on the teacher's branch.
    """
    prior, channel = model.prior, model.channel
    if not (prior.discrete and channel.noiseless) and alpha < _information_threshold(model):
        allowed = _EXACT if prior.discrete or channel.noiseless else -math.inf
    elif prior.discrete or channel.noiseless:
        allowed = _FEW_FLIPS if prior.discrete else _CLOSE
    else:
        # A sample of the posterior has 1 − cosine = error.
        error = glmsim.theory.fixed_point(model, alpha, "informed").mmse / prior.moments[1]
        allowed = min(max(_CLOSE, 3 * error), _FEW_FLIPS)
    # The prior's mean gives a part of the cosine for nothing.
    return 1 - allowed * (prior.moments[1] / prior.second_moment)


@functools.lru_cache(maxsize=256)
def _information_threshold(model: Model) -> float:
    """Return the α from which the teacher can be found, rounded down, or infinity."""
    try:
        # `glmsim.theory` is imported on first use, which the binary perceptron never waits for.
        threshold = glmsim.theory.thresholds(model).information
    except (TypeError, ValueError):
        return math.inf  # the theory does not cover a user's class
    return math.inf if threshold is None else threshold * (1 - 1e-6)

"""The means and variances from which an iteration starts."""

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..arrays import Array
from ..starts import start_name
from .instance import Instance, clean_weights

# A start is what a glimpse of some weights through Gaussian noise would teach, so that its errors
# are as large as its variances say. These are the glimpses' signal-to-noise ratios.
_INFORMED = 1e4
_NUDGED = 1e-3  # a glimpse of nothing, which only breaks the symmetry between x and −x


def checked_start(start: object) -> str | tuple[float, ...]:
    """Return `start` as a name, or as a tuple of weights."""
    if isinstance(start, str):
        return checks.choice("start", start, ("prior", "teacher"))
    return tuple(checks.array("start", start, 1).astype(float).tolist())


def starting_moments(
    instance: Instance, start: str | ArrayLike, seed: np.random.SeedSequence
) -> Array:
    """Return two rows: the mean and the variance of each weight."""
    prior, name = instance.model.prior, start_name(start)
    if name == "prior":
        if not instance.model.symmetric:
            return np.repeat(np.array(prior.moments)[:, None], instance.n, axis=1)
        ratio, weights = _NUDGED, np.full(instance.n, prior.moments[0])
    elif name == "teacher":
        if instance.teacher is None:
            raise ValueError("start='teacher' needs an instance with a teacher")
        ratio, weights = _INFORMED, instance.teacher
    else:
        ratio, weights = _INFORMED, clean_weights("start", start, prior, instance.n)
    precision = ratio / prior.moments[1]
    noise = np.random.default_rng(seed).normal(0, np.sqrt(precision), instance.n)
    return prior.evaluate("tilted", precision, precision * weights + noise)[1:]

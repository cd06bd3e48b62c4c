"""The weights' side of the replica equations: a ±1 weight in the field h = m̂ + √q̂ z."""

import math
from typing import NamedTuple

import numpy as np

from ....arrays import Floats
from .examples import REACH, log_normal


class Moments(NamedTuple):
    """Averages over h. Those that vanish at the teacher are summed directly, not by subtraction."""

    overlap: float
    """m = E tanh h."""
    variance: float
    """v = 1 − q = E sech² h."""
    scatter: float
    """q − m², the variance of tanh h."""


def weight_fields(m_hat: float, q_hat: float) -> tuple[Floats, Floats]:
    """Return nodes h − m̂ and their Gaussian weights.

    The averages that vanish at the teacher come from the far left tail, anywhere between the
    mean and h = 0, so the nodes are even. That rule converges exponentially in the ratio of the
    distance to the poles of tanh to the spacing.
    """
    spread = math.sqrt(q_hat)
    step = 0.25 / max(0.5, spread)
    tail = min(4 * spread, m_hat / spread)
    z = step * np.arange(-math.ceil((REACH + tail) / step), REACH / step + 1, dtype=np.float64)
    return spread * z, step * np.exp(log_normal(z))


def moments(m_hat: float, q_hat: float) -> Moments:
    """Return m, 1 − q and q − m²."""
    noise, weight = weight_fields(m_hat, q_hat)
    sech = 1 / np.cosh(m_hat + noise)
    shift = np.sinh(noise) * sech / math.cosh(m_hat)  # tanh h − tanh m̂
    mean = weight @ shift
    variance, scatter = weight @ sech**2, weight @ (shift - mean) ** 2
    return Moments(float(math.tanh(m_hat) + mean), float(variance), float(scatter))

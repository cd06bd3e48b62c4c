"""The examples' side of the replica equations: one example seen through a Gaussian field.

An example with label +1 and margin z ~ N(ω, v) has the partition function
``Z = E exp(−loss(z)/T)``. Each loss is a power (its degree) of the distance −z on the wrong side,
so Z depends only on ``u = ω/√v`` and on the strength ``b = v^(degree/2)/T``. Working in u and b
keeps every number of order one as v → 0.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx, log_ndtr

from ....arrays import Floats
from ....quadrature import graded_rule

REACH = 9.0
"""Standard deviations beyond which a Gaussian weight is below rounding."""


class Response(NamedTuple):
    """ln Z, its first two derivatives in u, and the mean of loss/T."""

    log_z: Floats
    slope: Floats
    curvature: Floats
    heat: Floats


class Loss(NamedTuple):
    """A loss as the theory sees it."""

    degree: int
    response: Callable[[Floats, float], Response]

    def strength(self, variance: float, temperature: float) -> float:
        """Return b: loss/T at one standard deviation, up to the loss's constant factor."""
        return math.sqrt(variance) ** self.degree / temperature


def log_normal(x: Floats) -> Floats:
    """Return the logarithm of the standard normal density."""
    return -0.5 * x * x - 0.5 * math.log(2 * math.pi)


def _tail(x: Floats) -> tuple[Floats, Floats]:
    """Return ln(Φ(−x)/φ(x)), and the mean of w − x over standard normal w > x."""
    # Φ(−x) is 1 below −20, where erfcx heads for overflow. Above 100 the mean would cancel.
    near, far = np.maximum(x, -20.0), np.maximum(x, 100.0)
    log_mills = np.log(math.sqrt(math.pi / 2) * erfcx(near / math.sqrt(2))) + (x * x - near**2) / 2
    fraction = 1 / (far + 2 / (far + 3 / (far + 4 / far)))
    return log_mills, np.where(x < 100, np.exp(-log_mills) - x, fraction)


def _split(u: Floats, log_wrong: Floats) -> tuple[Floats, Floats]:
    """Return ln Z and the probability of an error, from the wrong side's part of Z."""
    log_z = np.logaddexp(log_ndtr(u), log_wrong)
    return log_z, np.exp(log_wrong - log_z)


def _step(u: Floats, b: float) -> Response:
    log_z, error = _split(u, log_ndtr(-u) - b)
    slope = -math.expm1(-b) * np.exp(log_normal(u) - log_z)
    return Response(log_z, slope, -slope * (u + slope), b * error)


def _hinge(u: Floats, b: float) -> Response:
    log_mills, excess = _tail(u + b)
    log_z, error = _split(u, log_normal(u) + log_mills)
    slope = b * error
    return Response(log_z, slope, -slope * (u + excess + slope), slope * excess)


def _squared_hinge(u: Floats, b: float) -> Response:
    scale = math.sqrt(1 + b)
    x = u / scale
    log_mills, excess = _tail(x)
    log_z, error = _split(u, log_normal(u) + log_mills - math.log(scale))
    share = error * b / (1 + b)
    slope = share * scale * excess
    curvature = -share * (1 + b * x * excess) - slope * slope
    return Response(log_z, slope, curvature, share * (1 - x * excess) / 2)


LOSSES = {
    "step": Loss(0, _step),
    "hinge": Loss(1, _hinge),
    "squared_hinge": Loss(2, _squared_hinge),
}


def student_fields(reach: float, tilt: float) -> tuple[Floats, Floats]:
    """Return nodes u and the logarithms of their weights in the average over examples.

    The density is that of N(0, reach²) times ``2Φ(tilt·u)``, the chance that the teacher agrees.
    """
    # Z is 1 above u = REACH. Detail finer than 10⁻⁷ of the range is odd in u, and averages out.
    width = min(1.0, reach, max(1 / tilt, 1e-7 * min(1.0, reach)))
    u, du = graded_rule(-REACH * min(reach, 1 / tilt) - width, REACH * min(reach, 1.0), width)
    return u, np.log(2 * du / reach) + log_normal(u / reach) + log_ndtr(tilt * u)


def boundary_fields(spread: float) -> tuple[Floats, Floats]:
    """Return nodes u and weights for N(0, spread²): examples on the teacher's boundary."""
    u, du = graded_rule(-REACH * spread, REACH * spread, min(1.0, spread))
    return u, du / spread * np.exp(log_normal(u / spread))

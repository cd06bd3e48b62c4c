"""Logistic regression."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import checks
from ...arrays import Floats
from ...compiled.jit import summation
from ...compiled.special import exp, log, softplus
from ..normal import TINY_VARIANCE, half_line
from .base import SignChannel


def _normal_mixture() -> tuple[Floats, Floats]:
    """Return variances κ² and weights such that 1/(1 + e^−x) = Σ weight Φ(x/κ), to 1e-10.

    Logistic noise is normal with a random scale κ, of density 2 κ Σ (−1)^(n−1) n² e^(−n² κ²/2).
    This is the trapezoid rule for it in ln κ.
    """
    variances, n = np.geomspace(0.47, 7.8, 16) ** 2, np.arange(1, 40)[:, None]
    weights = variances * np.sum((-1.0) ** (n - 1) * n**2 * np.exp(-0.5 * n**2 * variances), axis=0)
    return variances, weights / weights.sum()


_VARIANCES, _WEIGHTS = _normal_mixture()


@summation
def _smoothed_sigmoid(u: float, variance: float) -> tuple[float, float, float]:
    """Return ln Z and two derivatives in u, where Z = Σ weight Φ(u/√(variance + κ²))."""
    # Terms are taken relative to the widest one, so that nothing underflows or cancels.
    scale = 1 / math.sqrt(variance + _VARIANCES[-1])
    log_widest, slope, _ = half_line(u * scale)
    slope_widest = slope * scale
    total = first = second = 0.0
    for k in range(_WEIGHTS.size):
        scale = 1 / math.sqrt(variance + _VARIANCES[k])
        log_term, slope, curvature = half_line(u * scale)
        term, excess = _WEIGHTS[k] * exp(log_term - log_widest), slope * scale - slope_widest
        total += term
        first += term * excess
        second += term * (excess * excess - curvature * scale * scale)
    first /= total
    return log_widest + log(total), slope_widest + first, second / total - first * first


@dataclass(frozen=True)
class Logistic(SignChannel):
    """y = +1 with probability 1/(1 + e^(−gain z)), and otherwise −1."""

    gain: float = 1.0

    def _checked(self) -> dict[str, Any]:
        return {"gain": checks.number("gain", self.gain, above=0)}

    def draw(self, rng: np.random.Generator, z: Floats) -> Floats:
        return np.where(rng.logistic(self.gain * z) < 0, -1.0, 1.0)

    def log_likelihood(self, y: float, z: float) -> float:
        return -softplus(-self.gain * y * z)

    def slopes(self, y: float, z: float) -> tuple[float, float]:
        wrong = 1 / (1 + exp(self.gain * y * z))
        return self.gain * y * wrong, -self.gain * self.gain * wrong * (1 - wrong)

    @property
    def roughness(self) -> float:
        return self.gain * self.gain * self.gain / (6 * math.sqrt(3))

    def tilted(self, y: float, omega: float, variance: float) -> tuple[float, float, float]:
        """With u = gain y ω and v = gain² variance, Z(u) = e^(u + v/2) Z(−u − v).

        That identity gives the left tail, which is exponential and so no finite mixture of normals.
        """
        u, v = self.gain * y * omega, self.gain * self.gain * variance
        left = u < -0.5 * v
        log_z, slope, curvature = _smoothed_sigmoid(-u - v if left else u, v)
        if left:
            log_z, slope = log_z + (u + 0.5 * v), 1 - slope
        # The likelihood is log-concave, so the variance of z lies between 0 and what it was.
        curvature = min(
            0.0, max(self.gain * self.gain * curvature, -1 / (variance + TINY_VARIANCE))
        )
        return log_z, self.gain * y * slope, curvature

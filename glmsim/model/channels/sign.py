"""The perceptron's labels."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import checks
from ...arrays import Floats
from ...compiled.special import exp, log
from ..normal import tilted_sign
from .base import SignChannel


@dataclass(frozen=True)
class Sign(SignChannel):
    """y = sign(z), reversed with probability `flip`."""

    flip: float = 0.0

    def _checked(self) -> dict[str, Any]:
        return {"flip": checks.number("flip", self.flip, at_least=0, below=0.5)}

    @property
    def noiseless(self) -> bool:
        return self.flip == 0

    def draw(self, rng: np.random.Generator, z: Floats) -> Floats:
        return np.where((z < 0) == (rng.random(z.shape) < self.flip), 1.0, -1.0)

    def log_likelihood(self, y: float, z: float) -> float:
        wrong, right = math.log(self.flip), math.log1p(-self.flip)
        return wrong if (z < 0) != (y < 0) else right

    def tilted(self, y: float, omega: float, variance: float) -> tuple[float, float, float]:
        """Z = flip + (1 − 2 flip) Φ(y ω/√variance)."""
        log_z, slope, curvature = tilted_sign(y, omega, variance)
        if self.flip == 0:
            return log_z, slope, curvature
        informed = (1 - 2 * self.flip) * exp(log_z)
        z = self.flip + informed
        share = informed / z
        return log(z), share * slope, share * curvature + share * slope * slope * (self.flip / z)

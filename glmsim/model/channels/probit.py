"""Probit regression: the sign of a noisy pre-activation."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import checks
from ...arrays import Floats
from ...compiled.special import log_ndtr
from ..normal import half_line, tilted_sign
from .base import SignChannel


@dataclass(frozen=True)
class Probit(SignChannel):
    """y = sign(z + ξ), where ξ is normal with variance `noise`."""

    noise: float

    def _checked(self) -> dict[str, Any]:
        return {"noise": checks.number("noise", self.noise, at_least=0)}

    @property
    def noiseless(self) -> bool:
        return self.noise == 0

    def draw(self, rng: np.random.Generator, z: Floats) -> Floats:
        return np.where(rng.normal(z, math.sqrt(self.noise)) < 0, -1.0, 1.0)

    def log_likelihood(self, y: float, z: float) -> float:
        return log_ndtr(y * z * (1 / math.sqrt(self.noise)))

    def slopes(self, y: float, z: float) -> tuple[float, float]:
        scale = 1 / math.sqrt(self.noise)
        _, slope, curvature = half_line(y * z * scale)
        return y * slope * scale, -curvature * scale * scale

    @property
    def roughness(self) -> float:
        """The third derivative of ln Φ peaks at 0.2957, near 1."""
        return 0.3 / self.noise / math.sqrt(self.noise)

    def tilted(self, y: float, omega: float, variance: float) -> tuple[float, float, float]:
        return tilted_sign(y, omega, variance + self.noise)

"""Linear regression and compressed sensing."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import checks
from ...arrays import Floats
from ..normal import log_normal, tilted_value
from .base import Channel


@dataclass(frozen=True)
class Linear(Channel):
    """y = z + ξ, where ξ is normal with variance `noise`."""

    noise: float = 0.0

    def _checked(self) -> dict[str, Any]:
        return {"noise": checks.number("noise", self.noise, at_least=0)}

    @property
    def noiseless(self) -> bool:
        return self.noise == 0

    def draw(self, rng: np.random.Generator, z: Floats) -> Floats:
        return rng.normal(z, math.sqrt(self.noise))

    def log_likelihood(self, y: float, z: float) -> float:
        return log_normal(y, z, self.noise)

    def distance(self, y: float, z: float) -> float:
        return abs(y - z)

    def tilted(self, y: float, omega: float, variance: float) -> tuple[float, float, float]:
        return tilted_value(y, omega, variance + self.noise)

    def label_moments(self, omega: Floats, variance: Floats) -> tuple[Floats, Floats]:
        return omega, variance + self.noise

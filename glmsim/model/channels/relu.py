"""The rectified linear unit."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from ..normal import tilted_sign, tilted_value
from .base import Channel


@dataclass(frozen=True)
class ReLU(Channel):
    """y = max(z, 0)."""

    lowest_label = 0.0

    @property
    def noiseless(self) -> bool:
        return True

    @property
    def kinks(self) -> tuple[float, ...]:
        return (0.0,)

    @property
    def atoms(self) -> tuple[float, ...]:
        return (0.0,)

    def draw(self, rng: np.random.Generator, z: Floats) -> Floats:
        return np.maximum(z, 0.0)

    def distance(self, y: float, z: float) -> float:
        return abs(y - z) if (y > 0) | (z > 0) else 0.0

    def tilted(self, y: float, omega: float, variance: float) -> tuple[float, float, float]:
        """Z is a density at y > 0, and at y = 0 the probability that z is negative."""
        return tilted_value(y, omega, variance) if y > 0 else tilted_sign(-1.0, omega, variance)

    def label_moments(self, omega: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """From the moments of z given that it is positive, which is −z given the label 0."""
        log_z, slope, curvature = self.evaluate("tilted", 0.0, -omega, variance)
        mean = np.maximum(omega - variance * slope, 0.0)
        spread = np.maximum(variance * (1 + variance * curvature), 0.0)
        return np.exp(log_z) * mean, np.exp(log_z) * (spread - np.expm1(log_z) * mean**2)

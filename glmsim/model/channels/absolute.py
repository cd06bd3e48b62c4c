"""Real phase retrieval."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from ...compiled.special import exp, log1p
from ..normal import tilted_value
from .base import Channel
from .relu import ReLU


@dataclass(frozen=True)
class Abs(Channel):
    """y = |z|."""

    even = True
    lowest_label = 0.0

    @property
    def noiseless(self) -> bool:
        return True

    @property
    def kinks(self) -> tuple[float, ...]:
        return (0.0,)

    def draw(self, rng: np.random.Generator, z: Floats) -> Floats:
        return np.abs(z)

    def distance(self, y: float, z: float) -> float:
        return abs(y - abs(z))

    def tilted(self, y: float, omega: float, variance: float) -> tuple[float, float, float]:
        """z is ±y, and the sign that ω does not have is e^(−2 y |ω|/variance) times as likely."""
        log_z, slope, curvature = tilted_value(y, abs(omega), variance)
        gap = -2 * y * curvature
        odds = exp(-gap * abs(omega))
        minor = odds / (1 + odds)
        slope -= minor * gap
        curvature += minor * (1 - minor) * gap * gap
        return log_z + log1p(odds), -slope if omega < 0 else slope, curvature

    def label_moments(self, omega: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """The mean exceeds |ω| by twice that of the part of z on the other side of 0."""
        excess = 2 * ReLU().label_moments(-np.abs(omega), variance)[0]
        return np.abs(omega) + excess, variance - excess * (2 * np.abs(omega) + excess)

"""The perceptron's labels."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import checks
from ...compiled.special import erfcx, log_ndtr, ndtr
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

    def draw(self, rng: np.random.Generator, z: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.where((z < 0) == (rng.random(z.shape) < self.flip), 1.0, -1.0)

    def log_likelihood(self, y: float, z: float) -> float:
        wrong, right = math.log(self.flip), math.log1p(-self.flip)
        return wrong if (z < 0) != (y < 0) else right

    def tilted(self, y: float, omega: float, variance: float) -> tuple[float, float, float]:
        """Z = flip + (1 − 2 flip) Φ(u), with u = y ω/√variance."""
        std = math.sqrt(variance)
        u = y * omega / std
        if self.flip == 0:
            log_z, ratio = log_ndtr(u), math.sqrt(2 / math.pi) / erfcx(-u * math.sqrt(0.5))
        else:
            z = self.flip + (1 - 2 * self.flip) * ndtr(u)
            log_z = math.log(z)
            ratio = (1 - 2 * self.flip) * math.exp(-0.5 * u * u) / (math.sqrt(2 * math.pi) * z)
        return log_z, y * ratio / std, -ratio * (ratio + u) / variance

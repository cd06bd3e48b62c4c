"""Weights of ±1."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import checks
from .base import Prior


@dataclass(frozen=True)
class Binary(Prior):
    """Each weight is +1 with probability `p`, and otherwise −1."""

    p: float = 0.5

    def _checked(self) -> dict[str, Any]:
        return {"p": checks.number("p", self.p, above=0, below=1)}

    @property
    def atoms(self) -> dict[float, float]:
        return {-1.0: 1 - self.p, 1.0: self.p}

    def draw(self, rng: np.random.Generator, size: int) -> NDArray[np.float64]:
        return np.where(rng.random(size) < self.p, 1.0, -1.0)

    def tilted(self, precision: float, field: float) -> tuple[float, float, float]:
        """With h = field + ½ ln(p/(1 − p)), the mean is tanh h and the variance sech² h."""
        h = field + 0.5 * math.log(self.p / (1 - self.p))
        odds = math.exp(-2 * abs(h))
        log_z = abs(h) + math.log1p(odds) + 0.5 * (math.log(self.p * (1 - self.p)) - precision)
        return log_z, math.tanh(h), 4 * odds / (1 + odds) ** 2

"""Weights of ±1."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import checks
from ...arrays import Floats
from ...compiled.special import exp, log, log1p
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

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        return np.where(rng.random(size) < self.p, 1.0, -1.0)

    def tilted(self, precision: float, field: float) -> tuple[float, float, float]:
        """With h = field + ½ ln(p/(1 − p)), the mean is tanh h and the variance sech² h."""
        log_plus, log_minus = log(self.p), log(1 - self.p)
        h = field + 0.5 * (log_plus - log_minus)
        odds = exp(-2 * abs(h))
        major = 1 / (1 + odds)
        log_z = abs(h) + log1p(odds) + 0.5 * (log_plus + log_minus - precision)
        return log_z, math.copysign((1 - odds) * major, h), 4 * odds * major * major

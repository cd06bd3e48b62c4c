"""Metropolis-Hastings chains at one temperature.

One variable is proposed a new value, x → x′, and with u uniform in (0, 1) the move is accepted if

    u < exp(−ΔE/T − c),    c = ln[prior(x) proposal(x → x′) / prior(x′) proposal(x′ → x)].

This is the rule of Metropolis et al. (1953) and Hastings (1970), and `accepts` below applies it.
Each family proposes its own moves: the GLM's are in `glm.moves`.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..compiled.jit import formula
from ..protocols import Dynamics, Family, Measure
from .sampler import Sampler
from .temperatures import checked_temperature

_ONE_BITS = 1023 << 52
_CHORD_ERROR = 0.06


@formula
def accepts(u: float, temperature: float, change: float, extra: float) -> bool:
    """Return whether u accepts a `change` of energy, with the `extra` cost c."""
    most = temperature * (above_minus_log(u) - extra)
    # Few changes are so close to the limit as to need the exact logarithm.
    if most - _CHORD_ERROR * temperature <= change < most:
        return change < temperature * (-math.log(u) - extra)
    return not change >= most


@formula
def above_minus_log(x: float) -> float:
    """Return a little more than −ln x: the bits of a float are a chord of its logarithm."""
    high = np.int32((_ONE_BITS - np.float64(x).view(np.int64)) >> 32)
    return float((np.float64(high) + 1) * (math.log(2) * 2.0**-20))


@dataclass(frozen=True)
class AtOneTemperature(Sampler):
    """What `Metropolis` and `Gibbs` share."""

    temperature: float | None = None

    dynamics = "fixed temperature"

    def _checked(self) -> dict[str, Any]:
        clean = super()._checked()
        if self.temperature is not None:
            clean["temperature"] = checked_temperature("temperature", self.temperature)
        return clean

    def _dynamics(self, model: Family) -> Dynamics:
        temperature = self.temperature
        if temperature is None and (temperature := model.bayes_temperature(self.loss)) is None:
            raise ValueError(
                f"{type(self).__name__} needs a temperature: with this loss and model, no T above "
                "0 gives the posterior. Give one, or use Annealing"
            )
        return super()._dynamics(model)._replace(temperature=temperature)

    def _schedule(self, measure: Measure, dynamics: Dynamics) -> float:
        assert dynamics.temperature is not None
        return float(dynamics.temperature)


@dataclass(frozen=True)
class Metropolis(AtOneTemperature):
    """Metropolis-Hastings chains, which accept a move with probability min(1, e^(−ΔE/T)).

    Parameters
    ----------
    sweeps
        The length of a run. A sweep is N attempted moves.
    temperature
        T, from 0 (a quench) to infinity. With the likelihood it defaults to 1, which gives the
        Bayes posterior.

    For the other parameters, see `Sampler`.
    """

"""Annealing of coupled replicas (Catania, Decelle and Seoane, arXiv:2308.03743).

R copies of the weights have the joint measure

    Π_a prior(xᵃ) exp(−E(xᵃ)/T) · exp(γ/(R − 1) Σ_{a<b} xᵃ·xᵇ).

They are swept in turn, each in the field γ/(R − 1) Σ_{b≠a} xᵇ that `machinery.driver` sets.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import checks
from ..arrays import Floats
from ..protocols import Dynamics, Family
from .annealing import Annealing


@dataclass(frozen=True, kw_only=True)
class ReplicatedAnnealing(Annealing):
    """Annealing of R copies of binary weights that attract each other.

    The answer at each time is the copy of least energy.

    Parameters
    ----------
    sweeps
        Sweeps of each copy, so a run costs R times as many.
    replicas
        R.
    coupling
        γ, in the factor exp(γ/(R − 1) Σ_{a<b} xᵃ·xᵇ).
    order
        Sequential by default, which gets about twice as far in a sweep.

    For the other parameters, see `Annealing` and `Sampler`.
    """

    replicas: int = 8
    coupling: float = 0.4
    order: str = "sequential"

    dynamics = "coupled replicas"

    def _checked(self) -> dict[str, Any]:
        return super()._checked() | {
            "replicas": checks.count("replicas", self.replicas, at_least=2, at_most=10**4),
            "coupling": checks.number("coupling", self.coupling, at_least=0),
        }

    def _dynamics(self, model: Family) -> Dynamics:
        return super()._dynamics(model)._replace(coupled=True)

    @property
    def _ladder(self) -> Floats:
        return np.ones(self.replicas)

    @property
    def _walker_dimension(self) -> str:
        return "replica"

    def _interaction(self) -> tuple[float, bool]:
        return self.coupling / (self.replicas - 1), False

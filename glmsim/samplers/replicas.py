"""Annealing of coupled replicas."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import checks
from ..model import Model
from ..model.channels import SignChannel
from .annealing import Annealing
from .chain import Floats

_RANGES = {"step": (3.0, 0.4), "hinge": (0.18, 0.11), "squared_hinge": (0.07, 0.01)}


@dataclass(frozen=True, kw_only=True)
class ReplicatedAnnealing(Annealing):
    """Annealing of R copies of binary weights that attract each other.

    The measure is the product of the copies' own, times exp(γ/(R − 1) Σ_{a<b} xᵃ·xᵇ). The answer
    at each time is the copy of least energy. Catania, Decelle and Seoane (arXiv:2308.03743) study
    such replicas on the binary perceptron.

    Parameters
    ----------
    sweeps
        Sweeps of each copy, so a run costs R times as many.
    replicas
        R.
    coupling
        γ.
    order
        Sequential by default, which gets about twice as far in a sweep.

    For the other parameters, see `Annealing` and `Sampler`.
    """

    replicas: int = 8
    coupling: float = 0.4
    order: str = "sequential"

    def _checked(self) -> dict[str, Any]:
        return super()._checked() | {
            "replicas": checks.count("replicas", self.replicas, at_least=2, at_most=10**4),
            "coupling": checks.number("coupling", self.coupling, at_least=0),
        }

    def check(self, model: Model) -> None:
        if not model.prior.binary:
            raise ValueError(
                f"ReplicatedAnnealing couples weights of ±1, not {model.prior!r}; "
                "use Annealing or ParallelTempering"
            )
        super().check(model)

    def _unit_ranges(self, model: Model) -> dict[str, tuple[float, float]]:
        return _RANGES if isinstance(model.channel, SignChannel) else super()._unit_ranges(model)

    @property
    def _ladder(self) -> Floats:
        return np.ones(self.replicas)

    @property
    def _walker_dimension(self) -> str:
        return "replica"

    def _interaction(self) -> tuple[float, bool]:
        return self.coupling / (self.replicas - 1), False

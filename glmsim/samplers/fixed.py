"""Samplers at one temperature."""

from dataclasses import dataclass
from typing import Any

from ..model import Instance, Model, losses
from .sampler import Sampler
from .temperatures import checked_temperature


@dataclass(frozen=True)
class _AtOneTemperature(Sampler):
    temperature: float | None = None

    def _checked(self) -> dict[str, Any]:
        clean = super()._checked()
        if self.temperature is not None:
            clean["temperature"] = checked_temperature("temperature", self.temperature)
        return clean

    def check(self, model: Model) -> None:
        loss = losses.resolve(self.loss, model.channel)
        if self.temperature is None and loss != "likelihood":
            raise ValueError(
                f"{type(self).__name__} needs a temperature with loss={loss!r}, whose posterior "
                "is the limit T → 0; give one, or use Annealing"
            )
        super().check(model)

    def _schedule(self, instance: Instance, loss: str) -> float:
        return 1.0 if self.temperature is None else self.temperature

    @property
    def _bayesian(self) -> bool:
        return self.temperature in (None, 1)


@dataclass(frozen=True)
class Metropolis(_AtOneTemperature):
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


@dataclass(frozen=True)
class Gibbs(_AtOneTemperature):
    """Chains that draw one weight at a time from its exact conditional distribution.

    They run for binary weights with any channel, and for Gaussian and Gauss-Bernoulli weights
    with linear, probit and sign labels. The parameters are those of `Metropolis`.
    """

    @property
    def _gibbs(self) -> bool:
        return True

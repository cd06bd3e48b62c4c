"""Chains under a falling temperature."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import checks
from ..model import Instance, Model
from ..model.channels import SignChannel
from .chain import Floats, Integers
from .sampler import Sampler
from .scales import size_of_z, spread_of_loss
from .temperatures import checked_temperature, checked_temperatures

# First and last temperatures where z is of size 1. The perceptron's bracket the narrow range in
# which it finds its teacher. Continuous weights do not freeze, and go on to almost no noise.
_PERCEPTRON_RANGES = {"step": (2.0, 0.4), "hinge": (0.15, 0.075), "squared_hinge": (0.05, 0.008)}
_DISCRETE_RANGES = {"step": (2.0, 0.4), "hinge": (1.0, 0.075), "squared_hinge": (0.5, 0.008)}
_CONTINUOUS_RANGES = {"step": (1.0, 0.1), "hinge": (1.0, 0.003), "squared_hinge": (0.5, 1e-5)}
_POWER_OF_Z = {"step": 0, "hinge": 1, "squared_hinge": 2}


@dataclass(frozen=True, kw_only=True)
class Annealing(Sampler):
    """Simulated annealing: a chain whose temperature changes from sweep to sweep.

    Parameters
    ----------
    sweeps
        The length of a run. A sweep is N attempted moves.
    schedule
        ``"geometric"`` or ``"linear"`` between the two temperatures below. Or your own: a list of
        temperatures, each held for an equal share of the run, or a function that gives the
        temperature for the share of the run that is done, from 0 to 1.
    initial_temperature, final_temperature
        The defaults suit the model, the loss and the scale of F. The likelihood ends at 1, the
        Bayes posterior.
    rule
        ``"metropolis"`` or ``"gibbs"``.

    For the other parameters, see `Sampler`.
    """

    schedule: str | Sequence[float] | Callable[[float], float] = "geometric"
    initial_temperature: float | None = None
    final_temperature: float | None = None
    rule: str = "metropolis"

    def _checked(self) -> dict[str, Any]:
        clean = super()._checked()
        clean["rule"] = checks.choice("rule", self.rule, ("metropolis", "gibbs"))
        if isinstance(self.schedule, str):
            checks.choice("schedule", self.schedule, ("geometric", "linear"))
        elif callable(self.schedule):
            _call_schedule(self.schedule, np.linspace(0, 1, min(clean["sweeps"], 101)))
        else:
            stages = checked_temperatures("schedule", self.schedule)
            if len(stages) > clean["sweeps"]:
                raise ValueError(
                    f"schedule has {len(stages)} temperatures, but sweeps={clean['sweeps']}"
                )
            clean["schedule"] = stages
        for name in ("initial_temperature", "final_temperature"):
            if (value := getattr(self, name)) is None:
                continue
            if not isinstance(self.schedule, str):
                raise ValueError(f"{name} has no use beside a schedule of your own; leave one out")
            clean[name] = checks.number(name, value, at_least=0)
            if clean[name] == 0 and self.schedule == "geometric":
                raise ValueError(f"{name} must be above 0 unless schedule='linear'")
        return clean

    @property
    def _steady(self) -> bool:
        return False

    @property
    def _gibbs(self) -> bool:
        return self.rule == "gibbs"

    def _unit_ranges(self, model: Model) -> dict[str, tuple[float, float]]:
        if not model.prior.discrete:
            return _CONTINUOUS_RANGES
        return _PERCEPTRON_RANGES if isinstance(model.channel, SignChannel) else _DISCRETE_RANGES

    def _default_range(self, instance: Instance, loss: str) -> tuple[float, float]:
        if loss == "likelihood":
            return max(3.0, 4 * spread_of_loss(instance, loss)), 1.0
        first, last = self._unit_ranges(instance.model)[loss]
        unit = size_of_z(instance) ** _POWER_OF_Z[loss]
        return unit * first, unit * last

    def _range(self, instance: Instance, loss: str) -> tuple[float, float]:
        """Return the first and last temperatures. A default never turns cooling into heating."""
        first, last = self.initial_temperature, self.final_temperature
        usual_first, usual_last = self._default_range(instance, loss)
        if first is None:
            first = max(usual_first, last or 0.0)
        return first, min(usual_last, first) if last is None else last

    def _schedule(self, instance: Instance, loss: str) -> Callable[[Integers], Floats]:
        schedule, (first, last) = self.schedule, self._range(instance, loss)
        stages = np.array(schedule if isinstance(schedule, tuple) else ())

        def temperatures(sweeps: Integers) -> Floats:
            sweeps = np.minimum(sweeps, self.sweeps - 1)
            done = sweeps / (self.sweeps - 1) if self.sweeps > 1 else np.ones(sweeps.shape)
            if schedule == "geometric":
                values = first ** (1 - done) * last**done
            elif schedule == "linear":
                values = first * (1 - done) + last * done
            elif callable(schedule):
                values = _call_schedule(schedule, done)
            else:
                values = stages[sweeps * stages.size // self.sweeps]
            return values

        return temperatures


def _call_schedule(schedule: Callable[[float], float], done: Floats) -> Floats:
    values = [checked_temperature(f"schedule({x:g})", schedule(x)) for x in done.ravel().tolist()]
    return np.reshape(values, done.shape)

"""What all algorithms share: how they are called, and the form of what they return."""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from .checks import Seed
from .model import Instance

#: All that a run needs in order to go on: arrays of numbers, and no matrix.
State = dict[str, NDArray[Any]]

#: The cosine with the teacher from which it counts as found.
DEFAULT_TARGET = 0.99


@runtime_checkable
class Algorithm(Protocol):
    """Anything that can join a campaign."""

    def run(self, instance: Instance, seed: Seed = None) -> xr.Dataset:
        """Run on `instance` and return the trajectory."""


@runtime_checkable
class Resumable(Algorithm, Protocol):
    """An algorithm whose run can be cut into slices, with no effect on its result."""

    def begin(self, instance: Instance, seed: Seed = None) -> State:
        """Return the state at time 0."""

    def advance(self, instance: Instance, state: State, seconds: float) -> State:
        """Go on for about `seconds` of wall time. The arrays of `state` may be reused."""

    def finished(self, state: State) -> bool:
        """Return whether nothing is left to do."""

    def progress(self, state: State) -> float:
        """Return the share of the work that is done."""

    def finish(self, instance: Instance, state: State) -> xr.Dataset:
        """Return the trajectory of a finished state."""

    def continues(self, earlier: object) -> bool:
        """Return whether advancing a state of `earlier` gives what a run of this one would."""

    def result_bytes(self, n: int) -> int:
        """Return about how large a trajectory on `n` weights is."""


def check_instance(instance: object) -> None:
    """Raise unless `instance` is an `Instance`."""
    if not isinstance(instance, Instance):
        raise TypeError(
            "instance must come from Model.sample(...) or Instance(F, y, model), "
            f"but is a {type(instance).__name__}"
        )


def cosine(instance: Instance, weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the cosine with the teacher along the last axis; its size, for symmetric models."""
    assert instance.teacher is not None
    norms = np.sqrt(np.square(weights).sum(-1) * np.square(instance.teacher).sum())
    value = (weights * instance.teacher).sum(-1) / np.where(norms > 0, norms, 1.0)
    return np.asarray(np.abs(value) if instance.model.symmetric else value)


def trajectory(
    algorithm: object,
    instance: Instance,
    time_unit: str,
    variables: Mapping[str, Any],
    coords: Mapping[str, Any],
    **attrs: str | float,
) -> xr.Dataset:
    """Label the results of a run. `variables` maps each name to its dimensions and values."""
    common = {
        "algorithm": type(algorithm).__name__,
        "time_unit": time_unit,
        "symmetric": int(instance.model.symmetric),
    }
    return xr.Dataset(variables, coords, common | attrs)

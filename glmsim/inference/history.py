"""The records of an algorithm that iterates means, and their form as a trajectory."""

import functools
import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from ..model import Instance
from ..trajectory import cosine, trajectory
from .passes import Array

_BATCH = 2**14  # weights compared with the teacher at a time, which spreads NumPy's overhead


class History:
    """Collects one record for each iteration, from time 0."""

    def __init__(self, instance: Instance, iterations: int, target: float) -> None:
        self._instance, self._iterations, self._target = instance, iterations, target
        self._series: dict[str, list[Any]] = defaultdict(list)
        self._estimate = np.zeros(0)
        self._unscored: list[Array] = []
        self._time, self._recovery_time = -1, math.inf

    def add(self, mean: Array, **records: Any) -> None:
        """Record an iterate, with further numbers, or arrays over sites, under their names."""
        self._time, self._estimate = self._time + 1, mean
        if self._instance.teacher is not None:
            self._unscored.append(mean)
            if len(self._unscored) * mean.size >= _BATCH:
                self._score()
        for name, value in records.items():
            self._series[name].append(value)

    def trajectory(
        self, algorithm: object, status: str, final: Mapping[str, Any], **attrs: str | float
    ) -> xr.Dataset:
        """Return the trajectory of one chain. `final` maps names to dimensions and values."""
        if self._unscored:
            self._score()
        time = np.arange(self._iterations + 1)
        held = np.minimum(time, self._time)
        chain: dict[str, Any] = {
            "estimate": (("site",), self._estimate),
            "status": ((), status),
            "stop_time": ((), float(self._time)),
            **final,
        }
        if self._instance.teacher is not None:
            chain["recovery_time"] = ((), float(self._recovery_time))
        for name, series in self._series.items():
            values = np.array(series)
            chain[name] = (("time", "site")[: values.ndim], values[held])
        variables = {k: (("chain", *dims), np.asarray(v)[None]) for k, (dims, v) in chain.items()}
        variables["cost"] = (("time",), time.astype(float))
        coords: Any = _coordinates(self._iterations)
        return trajectory(algorithm, self._instance, "iterations", variables, coords, **attrs)

    def _score(self) -> None:
        """Compare the latest iterates with the teacher."""
        means, self._unscored = np.array(self._unscored), []
        if self._recovery_time == math.inf:
            found = np.flatnonzero(cosine(self._instance, means) >= self._target)
            if found.size:
                self._recovery_time = len(self._series["overlap"]) + found[0]
        overlaps = np.einsum("ti,i->t", means, np.asarray(self._instance.teacher))
        self._series["overlap"].extend(overlaps / self._instance.n)


@functools.lru_cache(maxsize=4)
def _coordinates(iterations: int) -> xr.Coordinates:
    """Build the indexes, which take longer than a small run. A Dataset makes its own copy."""
    return xr.Coordinates({"time": np.arange(iterations + 1), "chain": [0]})

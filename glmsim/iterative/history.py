"""The records of an algorithm that iterates means, and their form as a trajectory."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..arrays import Array
from ..protocols import Problem
from ..recovery import Recovery
from ..starts import start_name
from ..trajectory import trajectory
from .sums import dot


class History:
    """Collects one record for each iteration, from time 0."""

    def __init__(
        self, instance: Problem, iterations: int, target: float | None, start: str | ArrayLike
    ) -> None:
        self._instance, self._iterations, self._teacher = instance, iterations, instance.teacher
        self._recovery, self._start = Recovery.of(instance, target), start_name(start)
        self._planted = self._start == "teacher" or (
            self._start == "weights" and self._recovery.reached(np.array(start, float))
        )
        self._records: list[dict[str, Any]] = []
        self._estimate, self._recovery_time = np.zeros(0), math.inf

    def add(self, mean: Array, record: dict[str, Any]) -> None:
        """Record an iterate. `record` names further numbers, or arrays over sites."""
        if self._teacher is not None:
            record["overlap"] = dot(mean, self._teacher) / mean.size
            searching = not self._planted and self._recovery_time == math.inf
            if searching and self._recovery.reached(mean):
                self._recovery_time = len(self._records)
        self._estimate = mean
        self._records.append(record)

    def trajectory(
        self, algorithm: object, status: str, final: Mapping[str, Any], **attrs: str | float
    ) -> xr.Dataset:
        """Return the trajectory of one chain. `final` maps names to dimensions and values."""
        time, last = np.arange(self._iterations + 1), len(self._records) - 1
        held = np.minimum(time, last)
        chain: dict[str, Any] = {
            "estimate": (("site",), self._estimate),
            "status": ((), status),
            "stop_time": ((), float(last)),
            **final,
        }
        if self._teacher is not None:
            chain["recovery_time"] = ((), float(self._recovery_time))
        for name in self._records[0]:
            values = np.array([record[name] for record in self._records])
            chain[name] = (("time", "site")[: values.ndim], values[held])
        variables = {k: (("chain", *dims), np.asarray(v)[None]) for k, (dims, v) in chain.items()}
        variables["cost"] = (("time",), time.astype(float))
        coords = {"time": time, "chain": np.arange(1)}
        attrs["start"] = self._start
        if self._planted:
            attrs["planted"] = 1
        return trajectory(algorithm, self._instance, "iterations", variables, coords, **attrs)

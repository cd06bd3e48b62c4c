"""The loop of a fixed-point iteration, with damping that sets in only once it is unstable."""

from abc import abstractmethod
from typing import Any

import numpy as np

from ..arrays import Array
from ..compiled.jit import formula, kernel
from ..compiled.loops import dot
from .algorithm import Iterates, Solver

_MOST_RESTARTS = 4
_WINDOW = 8  # full steps over which progress is judged
_SLOWDOWN = 0.7
_SLOWEST = 0.05


@formula
def blend(old: Any, new: Any, rate: float) -> Any:
    """Move the share `rate` of the way from `old` to `new`."""
    return (1 - rate) * old + rate * new


class DampedSolver(Solver):
    """An iteration with a fixed `damping`, or if that is None with as much as it needs.

    Then oscillations shorten the steps, and a blow-up restarts the run with steps half as long.
    """

    def __init__(self, damping: float | None) -> None:
        self._adaptive, self._damper = damping is None, Damper(1 - (damping or 0.0))

    def iterates(self) -> Iterates:
        for attempt in range(1 + _MOST_RESTARTS * self._adaptive):
            self._restart()
            rate = 1.0  # the first step has no earlier fields to keep
            if not attempt:
                yield self._record(damping=0.0)
            while outcome := self._step(rate):
                step, ending = outcome
                self.status = ending or self.status
                yield self._record(damping=1 - rate)
                if ending:
                    return
                if self._adaptive:
                    self._damper.observe(step)
                rate = self._damper.rate
            self.status, self._damper = "diverged", Damper(self._damper.rate / 2)

    @abstractmethod
    def _restart(self) -> None:
        """Go to the start."""

    @abstractmethod
    def _step(self, rate: float) -> tuple[Array, str | None] | None:
        """Take the share `rate` of a step. Return it and any final status, or None on a blow-up."""

    @abstractmethod
    def _record(self, **record: Any) -> tuple[Array, dict[str, Any]]:
        """Return the latest means, and `record` with what else is recorded of them."""


class Damper:
    """Chooses `rate`, the share of a full step to take, from the steps so far.

    Where state evolution holds, successive steps are nearly orthogonal: the square of the distance
    covered is the sum of the squares of the steps. Steps that reverse or cancel, and that do not
    die out by themselves, therefore mean an instability.
    """

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self._steps: list[float] = []
        self._last, self._distance = np.zeros(0), np.zeros(0)

    def observe(self, step: Array) -> None:
        """Take note of the latest change in the iterate."""
        steps = self._steps
        if not steps:
            self._last, self._distance = step, np.zeros(step.size)
        square, along_last, distance = _follow(step, self._last, self._distance)
        self._last = step
        steps.append(square)
        reverses = along_last < 0 and self._reverses(along_last)
        window_ends = len(steps) * self.rate >= _WINDOW
        if reverses or (window_ends and self._circles(distance)):
            self.rate, self._steps = max(self.rate * _SLOWDOWN, _SLOWEST), []
        elif window_ends:
            self._steps = []

    def _reverses(self, along_last: float) -> bool:
        if len(self._steps) < 2 / self.rate:
            return False
        before, now = self._steps[-2:]
        return now > 0.8 * max(self._steps[-3:-1]) and along_last < -0.6 * (before * now) ** 0.5

    def _circles(self, distance: float) -> bool:
        half = len(self._steps) // 2
        persists = sum(self._steps[-half:]) > 0.5 * sum(self._steps[:half])
        return persists and distance < 0.5 * sum(self._steps)


@kernel
def _follow(step: Array, last: Array, distance: Array) -> tuple[float, float, float]:
    """Add `step` to `distance`. Return step·step, step·last and distance·distance."""
    for k in range(step.size):
        distance[k] += step[k]
    return dot(step, step), dot(step, last), dot(distance, distance)

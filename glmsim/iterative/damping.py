"""Damping that sets in when an iteration goes round in circles, and not before."""

import numpy as np

from ..arrays import Array
from .sums import dot

_WINDOW = 8  # full steps over which progress is judged
_SLOWDOWN = 0.7
_SLOWEST = 0.05


class Damper:
    """Chooses `rate`, the share of a full step to take, from the steps so far.

    Where state evolution holds, successive steps are nearly orthogonal: the square of the distance
    covered is the sum of the squares of the steps. Steps that reverse or cancel, and that do not
    die out by themselves, therefore mean an instability.
    """

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self._steps: list[float] = []
        self._last = self._distance = np.zeros(0)

    def observe(self, step: Array) -> None:
        """Take note of the latest change in the iterate."""
        last, self._last = self._last, step
        self._distance = self._distance + step if self._steps else step
        self._steps.append(dot(step, step))
        window_ends = len(self._steps) * self.rate >= _WINDOW
        if self._reverses(step, last) or (window_ends and self._circles()):
            self.rate = max(self.rate * _SLOWDOWN, _SLOWEST)
            self._steps = []
        elif window_ends:
            self._steps = []

    def _reverses(self, step: Array, last: Array) -> bool:
        if len(self._steps) < 2 / self.rate:
            return False
        before, now = self._steps[-2:]
        persists = now > 0.8 * max(self._steps[-3:-1])
        return persists and dot(step, last) < -0.6 * (before * now) ** 0.5

    def _circles(self) -> bool:
        half = len(self._steps) // 2
        persists = sum(self._steps[-half:]) > 0.5 * sum(self._steps[:half])
        return persists and dot(self._distance, self._distance) < 0.5 * sum(self._steps)

"""The decision that an iteration has reached its fixed point.

A step that is small beside the means proves little: the means may be huge, the data very precise,
or the approach very slow. So once the steps are small, they are measured again, in posterior
deviations. Two successive steps s and s′ of a geometric sequence then leave the distance
|s′|²/|s′ − s| to go (Aitken's extrapolation), however they were damped.
"""

import math

import numpy as np

from ..arrays import Array
from ..compiled.jit import kernel, summation

TINY = 1e-300
ROUNDING = float(np.finfo(float).eps)

_PATIENCE = 10  # steps without a new smallest one, after which only rounding may be left
_SLACK = 10.0  # how much further from the fixed point rounding may keep a run


class Convergence:
    """Follows the steps of one attempt, from the given means and variances.

    `tolerance` is for the relative change in a full step, and its square root for the distance.
    `power` weighs each variable by its effect on the data.
    """

    def __init__(self, tolerance: float, power: Array, mean: Array, variance: Array) -> None:
        self._tolerance, self._reach = tolerance, math.sqrt(tolerance)
        self._power, self._last, self._rates = power, (mean, variance), (1.0, 1.0)
        self._smallest, self._idle = math.inf, 0
        #: The size of the latest step, as a full one, relative to the means and deviations.
        self.change = math.inf
        #: Whether that is within the tolerance; and whether it has ceased to shrink, not far above.
        self.small = self.stalled = False

    def add(self, mean: Array, variance: Array, rate: float) -> Array:
        """Take note of an iterate. Return the step to it, in which to look for oscillations."""
        step = np.empty(2 * mean.size)
        self.change = change = _change(*self._last, mean, variance, self._power, step) / rate
        self._last, self._rates = (mean, variance), (self._rates[1], rate)
        self._smallest, self._idle = (
            (change, 0) if change < self._smallest else (self._smallest, self._idle + 1)
        )
        self.small = change < self._tolerance
        self.stalled = self._idle >= _PATIENCE and change < self._reach
        return step

    def reached(self, positions: Array, rounding: float, slowness: Array) -> bool:
        """Return whether the latest iterate, which is `small` or `stalled`, is at a fixed point.

        `positions` has the last three iterates as rows, in posterior deviations, and `rounding` is
        their error. The first entries may have `slowness` times their latest step left to go.
        """
        first, second, third = positions
        before, step = (second - first) / self._rates[0], (third - second) / self._rates[1]
        moves, errors = np.abs(step), ROUNDING * np.abs(third)
        size, bend, rounding = moves.max(), np.abs(step - before).max(), max(rounding, errors.max())
        hidden = (np.maximum(moves, errors)[: slowness.size] * slowness).max(initial=0)
        if not max(rounding, hidden) < _SLACK * self._reach:
            return False
        if size <= 4 * rounding or (self.stalled and bend >= size):  # the steps are only rounding
            return bool(size < _SLACK * self._reach)
        return bool(self.small and size * max(1.0, size * self._rates[0] / bend) < self._reach)


@kernel
def _change(old_a: Array, old_v: Array, a: Array, v: Array, power: Array, step: Array) -> float:
    """Fill `step` with the changes in means and standard deviations; return their relative size."""
    of_means, of_deviations = step[: a.size], step[a.size :]
    for i in range(a.size):
        of_means[i], of_deviations[i] = a[i] - old_a[i], np.sqrt(v[i]) - np.sqrt(old_v[i])
    return _relative_size(of_means, of_deviations, a, v, power)


@summation
def _relative_size(
    of_means: Array, of_deviations: Array, a: Array, v: Array, power: Array
) -> float:
    """Scales may be uneven, so take the larger of two: for the weights, and for their effect."""
    moved, moved_z, size, size_z = 0.0, 0.0, TINY, TINY
    for i in range(a.size):
        move, square = of_means[i] ** 2 + of_deviations[i] ** 2, a[i] ** 2 + v[i]
        moved, moved_z = moved + move, moved_z + power[i] * move
        size, size_z = size + square, size_z + power[i] * square
    return float(np.sqrt(np.maximum(moved / size, moved_z / size_z)))

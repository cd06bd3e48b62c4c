"""The decision that an iteration has reached its fixed point.

A step that is small beside the means proves little: the means may be huge, the labels very precise,
or the approach very slow. So once the steps are small, they are measured again, in posterior
deviations of each weight and each pre-activation. Two successive steps s and s′ of a geometric
sequence then leave the distance |s′|²/|s′ − s| to go (Aitken), however they were damped.
"""

import math
from collections import deque

import numpy as np

from ...arrays import Array
from ...compiled.jit import kernel, summation
from ..instance import Instance
from .beliefs import Beliefs, Response
from .matrix_structure import Features

Iterate = tuple[Beliefs, Response]

_TINY = 1e-300
_ROUNDING = float(np.finfo(float).eps)
_PATIENCE = 10  # steps without a new smallest one, after which only rounding may be left
_SLACK = 10.0  # how much further from the fixed point rounding may keep a run


class Convergence:
    """Follows the iterates of one attempt.

    `tolerance` is for the relative change in a full step, and its square root for the distance.
    """

    def __init__(
        self, instance: Instance, features: Features, tolerance: float, start: Iterate
    ) -> None:
        self._features, self._power = features, features.power * instance.matrix.scale**2
        self._tolerance, self._reach = tolerance, math.sqrt(tolerance)
        self._prior, self._hard = instance.model.prior, instance.model.channel.noiseless
        self._iterates, self._rates = deque([start], maxlen=3), deque([1.0], maxlen=2)
        self._smallest, self._idle = math.inf, 0
        #: The size of the latest step, as a full one, relative to the means and deviations.
        self.change = math.inf

    def add(self, beliefs: Beliefs, response: Response, rate: float) -> Array:
        """Take note of an iterate. Return the step to it, in which to look for oscillations."""
        old, step = self._iterates[-1][0], np.empty(2 * self._power.size)
        self.change = _change(*old[:2], *beliefs[:2], self._power, step) / rate
        self._idle = 0 if self.change < self._smallest else self._idle + 1
        self._smallest = min(self._smallest, self.change)
        self._iterates.append((beliefs, response))
        self._rates.append(rate)
        return step

    @property
    def small(self) -> bool:
        """Whether the latest step is within the tolerance."""
        return self.change < self._tolerance

    def reached(self) -> bool:
        """Return whether the latest iterate is next to a fixed point."""
        stalled = self._idle >= _PATIENCE and self.change < self._reach
        if not (self.small or stalled) or len(self._iterates) < 3:
            return False
        units, rounding = self._units()
        first, second, third = (self._position(*iterate) / units for iterate in self._iterates)
        before, step = (second - first) / self._rates[0], (third - second) / self._rates[1]
        size, bend = np.abs(step).max(), np.abs(step - before).max()
        moves = np.maximum(np.abs(step), _ROUNDING * np.abs(third))
        rounding = max(rounding, _ROUNDING * np.abs(third).max())
        if not max(rounding, self._hidden(moves)) < _SLACK * self._reach:
            return False
        if size <= 4 * rounding or (stalled and bend >= size):  # steps that lead nowhere
            return bool(size < _SLACK * self._reach)
        return bool(self.small and size * max(1.0, size * self._rates[0] / bend) < self._reach)

    def _position(self, beliefs: Beliefs, response: Response) -> Array:
        """Return all that has to come to rest, with the weights' means first."""
        weights = [beliefs.mean, np.sqrt(beliefs.variance)]
        if self._prior.discrete:
            return np.concatenate(weights)
        if beliefs.z is None or beliefs.z_variance is None:
            return np.concatenate([*weights, response.g])
        return np.concatenate([*weights, beliefs.z, np.sqrt(beliefs.z_variance)])

    def _units(self) -> tuple[Array | float, float]:
        """Return the posterior deviation for each entry of `_position`, and z's rounding in it."""
        if self._prior.discrete:  # variances vanish, but the possible values stay apart
            return math.sqrt(self._prior.moments[1] + _TINY), 0.0
        beliefs, response = self._iterates[-1]
        of_weights = np.sqrt(beliefs.variance + _TINY)
        if beliefs.z_variance is not None:
            of_z = np.sqrt(beliefs.z_variance + _TINY)
            units = [of_z, of_z]
        else:
            # A label leaves the share 1 − V d of V, and a change of g moves z by V times as much.
            left = 1.0 if self._hard else np.maximum(1 - response.V * response.d - 4 * _ROUNDING, 0)
            of_z = np.sqrt(response.V * left + _TINY)
            units = [of_z / response.V]
        terms = self._features.term_sizes(np.square(beliefs.mean) + beliefs.variance)
        return np.concatenate([of_weights, of_weights, *units]), _ROUNDING * (terms / of_z).max()

    def _hidden(self, moves: Array) -> float:
        """Return the distance that could be left along a mode too slow to show in the steps.

        The diagonal forms overlook a combination of weights on which the labels are silent. Only
        the prior moves it, at the rate v over the prior's variance. A drawn matrix has none such.
        """
        beliefs, drawn = self._iterates[-1][0], self._features.matrix.independent
        if drawn or self._hard or self._prior.discrete or beliefs.z is not None:
            return 0.0
        slowness = np.sqrt(self._prior.moments[1] / (beliefs.variance + _TINY))
        return float((moves[: slowness.size] * slowness).max())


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
    moved, moved_z, size, size_z = 0.0, 0.0, _TINY, _TINY
    for i in range(a.size):
        move, square = of_means[i] ** 2 + of_deviations[i] ** 2, a[i] ** 2 + v[i]
        moved, moved_z = moved + move, moved_z + power[i] * move
        size, size_z = size + square, size_z + power[i] * square
    return float(np.sqrt(np.maximum(moved / size, moved_z / size_z)))

"""The course of a GAMP run: its steps, and the decision that it has converged or broken down."""

import functools
import itertools
from collections.abc import Callable, Generator, Iterator
from typing import Any

import numpy as np

from ..compiled.jit import Formula, kernel, specialised, summation
from ..compiled.vectors import private
from ..model import Instance, matrix
from .beliefs import Beliefs, Iteration, Response
from .damping import Damper
from .features import Features
from .passes import Array
from .sums import average, total
from .ties import is_whole, jumps, tie_shifts

_MOST_RESTARTS = 4
_TINY = 1e-300
_BLOWN_UP = 1e8  # in mean square pre-activation, relative to the start
_VANISHED = 1e-20  # likewise
_RESOLUTION = 1e-11  # a variance, relative to that mean square, still above float32 rounding
_CONTRADICTION = 50.0  # squared standard deviations between a label and its prediction
_WRONG_CLASS = 4.0  # likewise; a tie with the threshold scores 2/π


class Course:
    """Iterating over a course runs it, and yields each good iterate with the labels' response.

    Parameters
    ----------
    begin
        Returns the iteration at its start.
    rate
        The share of a full step to take, or None to adapt it.
    """

    def __init__(
        self,
        instance: Instance,
        features: Features,
        begin: Callable[[], Iteration],
        rate: float | None,
        tolerance: float,
    ) -> None:
        self._instance, self._begin, self._tolerance = instance, begin, tolerance
        self._adaptive, self._damper = rate is None, Damper(rate or 1.0)
        self._power = features.power * instance.matrix.scale**2
        channel = instance.model.channel
        self._hard = channel.noiseless
        tied = jumps(instance.model) and is_whole(instance.matrix)
        shifts = (
            tie_shifts(instance.matrix, features.row_totals[0]) if tied else np.zeros(instance.m)
        )
        loop = _respond(channel.compiled("tilted"))
        self._tilt = functools.partial(loop, channel.parameters, self._hard, instance.y, shifts)
        self._one_weight = _one_weight_of_variance(instance, self._power, tied)
        #: The status if the run were to end here.
        self.status = "completed"
        #: The share of a full step that led to the latest iterate.
        self.rate = 1.0

    def __iter__(self) -> Iterator[tuple[Beliefs, Response]]:
        iteration = self._begin()
        response, size = self._respond(iteration.beliefs, self._one_weight)
        yield iteration.beliefs, response
        for _ in range(1 + _MOST_RESTARTS * self._adaptive):
            if (yield from self._attempt(iteration, response, size)):
                return
            self.status, self._damper = "diverged", Damper(self._damper.rate / 2)
            iteration = self._begin()

    def _attempt(
        self, iteration: Iteration, response: Response, start_size: float
    ) -> Generator[tuple[Beliefs, Response], None, bool]:
        """Step until the run ends, and return True, or until it blows up, and return False."""
        ceiling = _BLOWN_UP * max(start_size, average(np.square(self._instance.y)))
        self.rate = 1.0  # the first step has no earlier fields to keep
        while True:
            earlier = iteration.beliefs
            iteration.step(response, self.rate)
            beliefs, step = iteration.beliefs, np.empty(2 * self._power.size)
            change = _change(*earlier[:2], *beliefs[:2], self._power, step) / self.rate
            response, size = self._respond(beliefs, self._one_weight)
            if not (size <= ceiling and change < np.inf):
                return False
            settled = change < self._tolerance
            vanished = size < _VANISHED * start_size and _surprise(response).mean() > 1e-3
            contradicted = settled and self._contradicted(beliefs, size)
            if contradicted and self._adaptive and self.rate < 1 and self.status != "diverged":
                return False  # an oscillation, not the data, may have led here
            if settled or vanished:
                self.status = "diverged" if vanished or contradicted else "converged"
            yield beliefs, response
            if settled or vanished:
                return True
            if self._adaptive:
                self._damper.observe(step)
            self.rate = self._damper.rate

    def _respond(self, beliefs: Beliefs, floor: float) -> tuple[Response, float]:
        """Evaluate the channel, with V above `floor`. Also return the mean square of z."""
        results = np.empty((4, beliefs.V.size))
        size = self._tilt(beliefs.omega, beliefs.V, floor or _TINY, results)
        return Response(results[0], results[1], results[2], results[3]), size

    def _contradicted(self, beliefs: Beliefs, size: float) -> bool:
        """Return whether the weights have become certain, yet break a hard constraint."""
        channel, resolution = self._instance.model.channel, _RESOLUTION * size
        exact = np.less(beliefs.V, 1e3 * resolution)
        certain = exact | np.less(beliefs.V, self._one_weight)
        if not (self._hard and certain.any()):
            return False
        surprise = _surprise(self._respond(beliefs, 0.0)[0])
        # Weights can shrink until the resolution passes for noise, and explains wrong classes away.
        limit = np.where(exact & channel.binary, _WRONG_CLASS, _CONTRADICTION)
        return bool((certain & (surprise > limit)).any())


@specialised
def _respond(tilted: Formula) -> Callable[..., float]:
    @kernel
    def respond(
        channel: Any, hard: bool, y: Array, shifts: Array, omega: Array, V: Array, floor: float,
        results: Array,
    ) -> float:  # fmt: skip
        spread = total(V) / V.size
        size = matrix.dot(omega, omega) / V.size + spread
        # What is added to V acts as noise, and is no part of a reaction.
        noise = _RESOLUTION * (size if hard else spread)
        parameters = private(channel)
        for mu in range(y.size):
            variance = max(V[mu] + noise, floor)
            log_z, g, curvature = tilted(parameters, y[mu], omega[mu] + shifts[mu], variance)
            results[0, mu], results[1, mu] = log_z, g
            results[2, mu], results[3, mu] = -curvature, variance
        return size

    return respond


def _one_weight_of_variance(instance: Instance, power: Array, tied: bool) -> float:
    """Return about what one undecided discrete weight adds to V; for other priors, zero.

    A smaller V no longer describes a Gaussian. It would also leave no example within reach of its
    threshold, so that all fields vanish and GAMP forgets the teacher that it has just found.
    Where z keeps to a lattice, the reach must be a step of it, however sparse the columns are.
    """
    prior, used = instance.model.prior, power[power > 1e-20 * power.max()]
    if not prior.discrete or len(prior.atoms) < 2 or not used.size:
        return 0.0
    gap = min(high - low for low, high in itertools.pairwise(sorted(prior.atoms)))
    square = max(used.min(), instance.matrix.scale**2 if tied else 0.0)
    return float(gap**2 / 8 * square)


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


def _surprise(response: Response) -> Array:
    """Return the square of each label's pull on its pre-activation, in standard deviations."""
    return np.asarray(np.square(response.g) * response.V)

"""The course of a GAMP run: its steps, and the decision that it has converged or broken down."""

import functools
import itertools
from collections.abc import Callable, Generator, Iterator
from typing import Any

import numpy as np

from ...arrays import Array
from ...compiled.jit import Formula, kernel, specialised
from ...compiled.loops import dot
from ...compiled.vectors import private
from ...iterative.damping import Damper
from ...iterative.sums import average, total
from ...model.channels import Sign
from ..continuity_correction import is_whole, jumps, tie_shifts
from ..instance import Instance
from .beliefs import Beliefs, Iteration, Response
from .convergence import Convergence
from .matrix_structure import Features

_MOST_RESTARTS = 4
_TINY = 1e-300
_BLOWN_UP = 1e8  # in mean square pre-activation, relative to the start
_VANISHED = 1e-20  # likewise
_RESOLUTION = 1e-11  # a variance, relative to that mean square, still above float32 rounding
_FINEST = 1e-28  # likewise for float64
_UNEVEN = 1e3  # a variance this far above another counts as being on another scale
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
        self._features, power = features, features.power * instance.matrix.scale**2
        channel = instance.model.channel
        self._hard = channel.noiseless
        tied = jumps(instance.model) and is_whole(instance.matrix)
        shifts = (
            tie_shifts(instance.matrix, features.row_totals[0]) if tied else np.zeros(instance.m)
        )
        # Only labels that ignore the size of z let all weights shrink to nothing.
        self._may_vanish = self._hard or isinstance(channel, Sign)
        self._sizes = _size_limits(instance, features)
        loop = _respond(channel.compiled("tilted"))
        self._tilt = functools.partial(
            loop, channel.parameters, self._hard, instance.y, shifts, self._sizes
        )
        self._one_weight = _one_weight_of_variance(instance, power, tied)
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
        least = _VANISHED * min(start_size, average(self._sizes[1])) * self._may_vanish
        self.rate = 1.0  # the first step has no earlier fields to keep
        start = iteration.beliefs, response
        convergence = Convergence(self._instance, self._features, self._tolerance, start)
        while True:
            iteration.step(response, self.rate)
            beliefs = iteration.beliefs
            response, size = self._respond(beliefs, self._one_weight)
            step = convergence.add(beliefs, response, self.rate)
            if not (size <= ceiling and convergence.change < np.inf):
                return False
            # Where the labels fix every weight, errors and deviations shrink together for ever.
            settled = (convergence.small and self._exact(beliefs, size).all()) or (
                convergence.reached()
            )
            vanished = size < least and _surprise(response).mean() > 1e-3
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

    def _exact(self, beliefs: Beliefs, size: float) -> Array:
        """Return for each noiseless label whether the others have fixed its z."""
        resolution = _RESOLUTION * np.minimum(np.maximum(size, self._sizes[0]), self._sizes[1])
        return np.asarray(self._hard & (1e3 * resolution > beliefs.V))

    def _contradicted(self, beliefs: Beliefs, size: float) -> bool:
        """Return whether the weights have become certain, yet break a hard constraint."""
        channel, exact = self._instance.model.channel, self._exact(beliefs, size)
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
        channel: Any, hard: bool, y: Array, shifts: Array, sizes: Array, omega: Array, V: Array,
        floor: float, results: Array,
    ) -> float:  # fmt: skip
        spread = total(V) / V.size
        size = dot(omega, omega) / V.size + spread
        parameters = private(channel)
        for mu in range(y.size):
            # What is added to V acts as noise, and is no part of a reaction. No example's share
            # of it may be set by others on a far larger scale.
            if hard:
                scale = min(max(size, sizes[0, mu]), sizes[1, mu])
            else:
                scale = min(spread, _UNEVEN * V[mu]) if V[mu] > 0 else spread
            variance = max(V[mu] + _RESOLUTION * scale, floor)
            log_z, g, curvature = tilted(parameters, y[mu], omega[mu] + shifts[mu], variance)
            results[0, mu], results[1, mu] = log_z, g
            results[2, mu], results[3, mu] = -curvature, variance
        return size

    return respond


def _size_limits(instance: Instance, features: Features) -> Array:
    """Return for each example the least and the most that its resolution may be relative to.

    A huge entry, column or prior mean inflates the mean square of z. The resolution must stay
    below what the weakest column adds to z, as long as float64 can tell that from rounding.
    """
    limits, rows = np.zeros((2, instance.m)), features.row_totals[1]
    if not instance.model.channel.binary:  # a real label tells the size of its z
        limits[0] = _FINEST / _RESOLUTION * np.square(instance.y)
    weakest = instance.n * features.power[features.varying].min(initial=np.inf)
    squares = np.minimum(np.where(rows > 0, rows, average(rows) or 1.0), weakest)
    variance = instance.model.prior.moments[1] * instance.matrix.scale**2
    limits[1] = np.maximum(10 * variance * squares, limits[0])
    return limits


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


def _surprise(response: Response) -> Array:
    """Return the square of each label's pull on its pre-activation, in standard deviations."""
    return np.asarray(np.square(response.g) * response.V)

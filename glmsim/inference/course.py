"""The course of a GAMP run: its steps, and the decision that it has converged or broken down."""

from collections.abc import Callable, Generator, Iterator

import numpy as np

from ..model import Instance
from .beliefs import Beliefs, Iteration, Response
from .damping import Damper
from .features import Features
from .passes import Array

_MOST_RESTARTS = 4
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
        power = features.power * instance.matrix.scale**2
        self._one_weight = _one_weight_of_variance(instance, power)
        self._sensitivity = np.tile(power, 2)
        #: The status if the run were to end here.
        self.status = "completed"
        #: The share of a full step that led to the latest iterate.
        self.rate = 1.0

    def __iter__(self) -> Iterator[tuple[Beliefs, Response]]:
        iteration = self._begin()
        response = self._respond(iteration.beliefs)
        yield iteration.beliefs, response
        for _ in range(1 + _MOST_RESTARTS * self._adaptive):
            if (yield from self._attempt(iteration, response)):
                return
            self.status, self._damper = "diverged", Damper(self._damper.rate / 2)
            iteration = self._begin()

    def _attempt(
        self, iteration: Iteration, response: Response
    ) -> Generator[tuple[Beliefs, Response], None, bool]:
        """Step until the run ends, and return True, or until it blows up, and return False."""
        start_size, position = _size(iteration.beliefs), _position(iteration.beliefs)
        labels = self._instance.y
        ceiling = _BLOWN_UP * max(start_size, float(np.square(labels).mean()))
        self.rate = 1.0  # the first step has no earlier fields to keep
        while True:
            iteration.step(response, self.rate)
            beliefs, earlier = iteration.beliefs, position
            position, size, response = _position(beliefs), _size(beliefs), self._respond(beliefs)
            if not (size <= ceiling and np.isfinite(position.sum() + response.g.sum())):
                return False
            step = position - earlier
            settled = self._settled(step, position)
            vanished = size < _VANISHED * start_size and _surprise(response).mean() > 1e-3
            contradicted = settled and self._contradicted(beliefs)
            if contradicted and self._adaptive and 0.2 < self.rate < 1:
                return False  # an oscillation, not the data, may have led here
            if vanished or contradicted:
                self.status = "diverged"
            elif settled:
                self.status = "converged"
            yield beliefs, response
            if settled or vanished:
                return True
            if self._adaptive:
                self._damper.observe(step)
            self.rate = self._damper.rate

    def _respond(self, beliefs: Beliefs) -> Response:
        """Evaluate the channel. What is added to V acts as noise, and is no part of a reaction."""
        scale = _size(beliefs) if self._instance.model.channel.noiseless else beliefs.V.mean()
        V = np.maximum(beliefs.V + _RESOLUTION * scale, self._one_weight)
        return _response(self._instance, beliefs.omega, V)

    def _settled(self, step: Array, position: Array) -> bool:
        """Test the weights as they are, and by their effect on z, since scales may be uneven."""
        excess = np.square(step) - np.square(self._tolerance * self.rate * position)
        return bool(excess.sum() < 0 and (excess * self._sensitivity).sum() <= 0)

    def _contradicted(self, beliefs: Beliefs) -> bool:
        """Return whether the weights have become certain, yet break a hard constraint."""
        channel, resolution = self._instance.model.channel, _RESOLUTION * _size(beliefs)
        exact = beliefs.V < 1e3 * resolution
        certain = exact | (beliefs.V < self._one_weight)
        if not (channel.noiseless and certain.any()):
            return False
        surprise = _surprise(_response(self._instance, beliefs.omega, beliefs.V + resolution))
        # Weights can shrink until the resolution passes for noise, and explains wrong classes away.
        limit = np.where(exact & channel.binary, _WRONG_CLASS, _CONTRADICTION)
        return bool((certain & (surprise > limit)).any())


def _response(instance: Instance, omega: Array, V: Array) -> Response:
    V = np.maximum(V, 1e-300)
    log_z, g, curvature = instance.model.channel.evaluate("tilted", instance.y, omega, V)
    return Response(log_z, g, -curvature, V)


def _one_weight_of_variance(instance: Instance, power: Array) -> float:
    """Return about what one undecided discrete weight adds to V; for other priors, zero.

    A smaller V no longer describes a Gaussian. It would also leave no example within reach of its
    threshold, so that all fields vanish and GAMP forgets the teacher that it has just found.
    """
    prior, used = instance.model.prior, power[power > 1e-20 * power.max()]
    if not prior.discrete or len(prior.atoms) < 2 or not used.size:
        return 0.0
    return float(np.diff(sorted(prior.atoms)).min() ** 2 / 8 * used.min())


def _position(beliefs: Beliefs) -> Array:
    return np.concatenate([beliefs.mean, np.sqrt(beliefs.variance)])


def _size(beliefs: Beliefs) -> float:
    """Return the mean square pre-activation."""
    return float((np.square(beliefs.omega) + beliefs.V).mean())


def _surprise(response: Response) -> Array:
    """Return the square of each label's pull on its pre-activation, in standard deviations."""
    return np.asarray(np.square(response.g) * response.V)

"""Points and lines in the (α, T) plane."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from ....arrays import Floats

_TOLERANCE = 2e-5
_MOST_HALVINGS = 8
_POINTS_PER_KNOT = 64


class Point(NamedTuple):
    """A point of the (α, T) plane."""

    alpha: float
    temperature: float


@dataclass(frozen=True, eq=False)
class Line:
    """A line of the (α, T) plane, from T = 0 to its end.

    Attributes
    ----------
    alpha, temperature
        Its points, in order, close enough for linear interpolation to hold to 10⁻⁵.
    """

    alpha: Floats
    temperature: Floats

    def __post_init__(self) -> None:
        # Diagrams are cached, so one caller's edit would reach the next.
        self.alpha.flags.writeable = self.temperature.flags.writeable = False

    def __repr__(self) -> str:
        first, last = (f"({self.alpha[i]:.5g}, {self.temperature[i]:.5g})" for i in (0, -1))
        return f"Line(from (α, T) = {first} to {last})"

    def alpha_at(self, temperature: ArrayLike) -> Floats:
        """Return α where the line first reaches each temperature, or NaN if it never does."""
        return _first_crossing(temperature, self.temperature, self.alpha)

    def temperature_at(self, alpha: ArrayLike) -> Floats:
        """Return T where the line first reaches each α, or NaN if it never does."""
        return _first_crossing(alpha, self.alpha, self.temperature)


def _first_crossing(where: ArrayLike, x: Floats, y: Floats) -> Floats:
    rising = x > np.maximum.accumulate(np.append(-np.inf, x[:-1]))
    crossing: Floats = np.interp(np.asarray(where, float), x[rising], y[rising], np.nan, np.nan)
    return crossing


def trace(point: Callable[[float], Point], start: float, end: float, *, origin: float) -> Line:
    """Return the line that `point` draws as its argument grows, preceded by α = `origin` at T = 0.

    Each interval is halved until a spline through the other points, in ln α and ln T, predicts
    its middle. The line is read off the spline through all of them.
    """
    known = {x: np.log(point(x)) for x in np.linspace(start, end, 9).tolist()}

    def spline() -> CubicSpline:
        return CubicSpline(sorted(known), [known[x] for x in sorted(known)])

    half = (end - start) / 16
    middles = [x + half for x in sorted(known)[:-1]]
    for _ in range(_MOST_HALVINGS):
        predict = spline()
        known |= {x: np.log(point(x)) for x in middles}
        missed = [x for x in middles if math.dist(predict(x), known[x]) > _TOLERANCE]
        half /= 2
        middles = [x + side for x in missed for side in (-half, half)]

    knots = np.array(sorted(known))
    dense = np.linspace(knots[:-1], knots[1:], _POINTS_PER_KNOT, endpoint=False, axis=1)
    # The end is exact, so that the line contains the point where it meets another.
    alpha, temperature = np.vstack([(origin, 0.0), np.exp(spline()(dense.ravel())), point(end)]).T
    return Line(alpha, temperature)

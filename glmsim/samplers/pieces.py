"""Exact draws from a density that is Gaussian on each of several adjoining intervals."""

import math
from typing import NamedTuple

from ..compiled.jit import formula
from ..compiled.random import Stream, normal, uniform
from ..compiled.special import erfcx, ndtr
from .chain import Floats

_NEGLIGIBLE = 70.0  # a piece whose peak is e^−70 of the highest adds nothing to a float64 sum


class Pieces(NamedTuple):
    """From ``edges[k]`` to ``edges[k + 1]``, the log density is c + b t − a t²/2 with a > 0.

    The pieces in use cover the whole line.
    """

    edges: Floats
    a: Floats
    b: Floats
    c: Floats
    mass: Floats  # scratch


class Slab(NamedTuple):
    """A prior: a point mass of e^`log_spike` at zero, and the log density c + b t − a t²/2."""

    a: float
    b: float
    c: float
    log_spike: float


@formula
def set_piece(
    pieces: Pieces, k: int, slab: Slab, beta: float, square: float, slope: float, base: float
) -> None:
    """Make piece `k` the slab times exp(−beta E), for E = base + slope · t + square · t²."""
    pieces.a[k] = slab.a + 2 * beta * square
    pieces.b[k], pieces.c[k] = slab.b - beta * slope, slab.c - beta * base


@formula
def draw_from_pieces(pieces: Pieces, count: int, log_spike: float, stream: Stream) -> float:
    """Draw from the first `count` pieces, joined by a point mass of e^`log_spike` at zero."""
    edges, a, b, mass = pieces.edges, pieces.a, pieces.b, pieces.mass
    if count == 1 and log_spike == -math.inf:
        return float(b[0] / a[0] + normal(stream) / math.sqrt(a[0]))
    highest = log_spike
    for k in range(count):
        peak = min(max(b[k] / a[k], edges[k]), edges[k + 1])
        empty = edges[k] == edges[k + 1]
        mass[k] = -math.inf if empty else pieces.c[k] + peak * (b[k] - 0.5 * a[k] * peak)
        highest = max(highest, mass[k])
    total = math.exp(log_spike - highest)
    for k in range(count):
        height, mass[k] = mass[k] - highest, 0.0
        if height > -_NEGLIGIBLE:
            low, high = _standardised(pieces, k)
            mass[k] = math.exp(height) * _area_over_peak(low, high) / math.sqrt(a[k])
            total += mass[k]
    point, chosen = uniform(stream) * total - math.exp(log_spike - highest), 0
    if point < 0:
        return 0.0
    for k in range(count):
        if point >= 0 and mass[k] > 0:
            point, chosen = point - mass[k], k
    low, high = _standardised(pieces, chosen)
    return float(b[chosen] / a[chosen] + truncated_normal(low, high, stream) / math.sqrt(a[chosen]))


@formula
def _standardised(pieces: Pieces, k: int) -> tuple[float, float]:
    mean, root = pieces.b[k] / pieces.a[k], math.sqrt(pieces.a[k])
    return (pieces.edges[k] - mean) * root, (pieces.edges[k + 1] - mean) * root


@formula
def _area_over_peak(low: float, high: float) -> float:
    """Return ∫ e^(−t²/2) dt over the interval, divided by the largest value there."""
    if low < 0 < high:
        return math.sqrt(2 * math.pi) * (ndtr(high) - ndtr(low))
    near, far = min(abs(low), abs(high)) * math.sqrt(0.5), max(abs(low), abs(high)) * math.sqrt(0.5)
    area = erfcx(near) - erfcx(far) * math.exp((near - far) * (near + far))
    return math.sqrt(math.pi / 2) * max(area, 0.0)


@formula
def truncated_normal(low: float, high: float, stream: Stream) -> float:
    """Draw a standard normal variate between `low` and `high`, by rejection."""
    if low < 0 < high:
        while True:
            if high - low > 2.5:
                t = normal(stream)
                if low <= t <= high:
                    return t
            else:
                t = low + (high - low) * uniform(stream)
                if uniform(stream) < math.exp(-0.5 * t * t):
                    return t
    # In a tail, propose from an exponential cut to the interval (Robert, 1995).
    near, far = min(abs(low), abs(high)), max(abs(low), abs(high))
    rate = 0.5 * (near + math.sqrt(near * near + 4))
    while True:
        t = near - math.log1p(uniform(stream) * math.expm1(rate * (near - far))) / rate
        if not uniform(stream) > math.exp(-0.5 * (t - rate) ** 2):
            return t if low >= 0 else -t

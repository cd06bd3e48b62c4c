"""Exact draws from a density that is Gaussian on each of several adjoining intervals."""

import math
from typing import NamedTuple

from ...arrays import Floats
from ...compiled.jit import formula
from ...compiled.random import Stream, normal, uniform
from ...compiled.special import erfcx, ndtr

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
            mass[k] = (
                math.exp(height) * _area_over_peak(*_standardised(pieces, k)) / math.sqrt(a[k])
            )
            total += mass[k]
    point, chosen = uniform(stream) * total - math.exp(log_spike - highest), 0
    if point < 0:
        return 0.0
    for k in range(count):
        if point >= 0 and mass[k] > 0:
            point, chosen = point - mass[k], k
    (low, high, width), root = _standardised(pieces, chosen), math.sqrt(a[chosen])
    # A steep piece has its mean far away, so a draw is measured from the nearer edge.
    if low >= 0:
        return float(edges[chosen] + _tail_excess(low, width, stream) / root)
    if high <= 0:
        return float(edges[chosen + 1] - _tail_excess(-high, width, stream) / root)
    return float(b[chosen] / a[chosen] + _central_normal(low, high, stream) / root)


@formula
def normal_above(low: float, stream: Stream) -> float:
    """Draw a standard normal variate above `low`."""
    if low < 0:
        return _central_normal(low, math.inf, stream)
    return low + _tail_excess(low, math.inf, stream)


@formula
def _standardised(pieces: Pieces, k: int) -> tuple[float, float, float]:
    """Return a piece's two edges and its width, in deviations from its mean."""
    mean, root = pieces.b[k] / pieces.a[k], math.sqrt(pieces.a[k])
    left, right = pieces.edges[k], pieces.edges[k + 1]
    return (left - mean) * root, (right - mean) * root, (right - left) * root


@formula
def _area_over_peak(low: float, high: float, width: float) -> float:
    """Return ∫ e^(−t²/2) dt over the interval, divided by the largest value there."""
    if low < 0 < high:
        return math.sqrt(2 * math.pi) * (ndtr(high) - ndtr(low))
    near, half = min(abs(low), abs(high)), math.sqrt(0.5)
    beyond = erfcx(half * (near + width)) * math.exp(-width * (near + 0.5 * width))
    return math.sqrt(math.pi / 2) * max(erfcx(half * near) - beyond, 0.0)


@formula
def _central_normal(low: float, high: float, stream: Stream) -> float:
    """Draw a standard normal variate between `low` < 0 and `high` > 0, by rejection."""
    while True:
        if high - low > 2.5:
            t = normal(stream)
            if low <= t <= high:
                return t
        else:
            t = low + (high - low) * uniform(stream)
            if uniform(stream) < math.exp(-0.5 * t * t):
                return t


@formula
def _tail_excess(near: float, width: float, stream: Stream) -> float:
    """Draw by how much a standard normal variate exceeds `near` ≥ 0, if by less than `width`.

    The proposal is an exponential, cut to the interval (Robert, 1995).
    """
    lead = 2 / (near + math.hypot(near, 2))
    rate = near + lead
    while True:
        excess = -math.log1p(uniform(stream) * math.expm1(-rate * width)) / rate
        if not uniform(stream) > math.exp(-0.5 * (excess - lead) ** 2):
            return excess

"""Exact draws of one Gaussian or sparse weight under either hinge, by adaptive rejection.

The energy is convex in the weight, so every tangent lies below it. The highest of a few tangents,
with the prior, makes a density that `pieces` can draw from. A rejected value adds its own tangent
(Gilks and Wild, 1992), and a handful suffice however many examples there are.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..compiled.jit import formula, summation
from ..compiled.random import Stream, exponential
from .chain import Floats
from .pieces import Pieces, Slab, draw_from_pieces, set_piece

#: A draw that has needed this many starts afresh.
MOST_TANGENTS = 128


class Tangents(NamedTuple):
    """In the order of their `points`."""

    points: Floats
    energies: Floats
    slopes: Floats


class Line(NamedTuple):
    """The examples along one weight t. Each falls short by d = −y (margin + (t − now) entry)."""

    y: Floats
    margins: Floats
    entries: Any
    now: float
    linear: float  # the loss is (linear + square · d) d, for d > 0
    square: float


@formula
def draw_by_tangents(
    line: Line, tangents: Tangents, pieces: Pieces, slab: Slab, beta: float, stream: Stream
) -> float:
    """Draw t in proportion to the prior times exp(−beta E(t))."""
    t, count, below = line.now, 0, -math.inf
    log_spike, spike_known = slab.log_spike, slab.log_spike == -math.inf
    while True:
        if not spike_known:
            t = 0.0
        energy, slope = _tangent(line, t)
        if not beta * (energy - below) > exponential(stream):
            return t
        count = _insert(tangents, count % MOST_TANGENTS, t, energy, slope)
        if not spike_known:
            log_spike, spike_known = log_spike - beta * energy, True
            if line.now:
                t = line.now
                continue
        _envelope(tangents, count, pieces, slab, beta)
        t = draw_from_pieces(pieces, count, log_spike, stream)
        if t == 0:
            return 0.0  # the spike has its exact weight
        k = 0
        while k < count - 1 and t > pieces.edges[k + 1]:
            k += 1
        below = tangents.energies[k] + tangents.slopes[k] * (t - tangents.points[k])


@summation
def _tangent(line: Line, t: float) -> tuple[float, float]:
    """Return E(t) and its slope."""
    y, margins, entries, step = line.y, line.margins, line.entries, t - line.now
    energy = slope = 0.0
    for mu in range(y.size):
        rate = y[mu] * np.float64(entries[mu])
        d = -y[mu] * margins[mu] - step * rate
        mean_slope = line.linear + line.square * d if d > 0 else 0.0
        energy += mean_slope * d
        slope -= rate * (2 * mean_slope - line.linear if d > 0 else 0.0)
    return energy, slope


@formula
def _insert(tangents: Tangents, count: int, t: float, energy: float, slope: float) -> int:
    points, energies, slopes = tangents
    k = count
    while k > 0 and points[k - 1] > t:
        points[k], energies[k], slopes[k] = points[k - 1], energies[k - 1], slopes[k - 1]
        k -= 1
    points[k], energies[k], slopes[k] = t, energy, slope
    return count + 1


@formula
def _envelope(tangents: Tangents, count: int, pieces: Pieces, slab: Slab, beta: float) -> None:
    """Give each tangent a piece. They are best cut where they cross, but any cut is exact."""
    points, energies, slopes = tangents
    pieces.edges[0], pieces.edges[count] = -math.inf, math.inf
    for k in range(count):
        set_piece(pieces, k, slab, beta, 0.0, slopes[k], energies[k] - slopes[k] * points[k])
    for k in range(1, count):
        width, turn = points[k] - points[k - 1], slopes[k] - slopes[k - 1]
        gap = energies[k - 1] - energies[k] + slopes[k] * width
        pieces.edges[k] = points[k - 1] + (min(max(gap / turn, 0.0), width) if turn > 0 else 0.0)

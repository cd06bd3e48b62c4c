"""The attempts of one sweep over weights of ±1: a site for each, and the cost that it can afford.

One random word gives both the site and a uniform u. A flip is accepted if its cost, in units of T,
is below −ln u under the Metropolis rule, or −ln(u/(1 − u)) under the Gibbs rule. Drawing them all
first keeps the loops short, and tells which columns to prefetch.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiled.jit import formula
from ..compiled.random import fill_choices
from .chain import Floats, Integers, Walker

_ONE_BITS = 1023 << 52
_CHORD_ERROR = 0.06


class Attempts(NamedTuple):
    gibbs: bool
    sequential: bool
    bias: float  # the prior is ∝ exp(bias · x)
    coupled: bool  # whether there may be a field
    # Scratch, by position in the sweep.
    sites: Integers  # with one more, so that the last has a next to prefetch for
    uniforms: Floats
    ceilings: Floats  # no larger change of energy is accepted: for a weight of +1, and of −1


def attempt_arrays(n: int) -> tuple[Integers, Floats, Floats]:
    """Return the scratch of one chain's `Attempts`."""
    return np.zeros(n + 1, np.int64), np.zeros(n), np.zeros((2, n))


@formula
def draw_attempts(attempts: Attempts, walker: Walker, temperature: float, first: int) -> None:
    """Draw the attempts from position `first` to the end of the sweep."""
    n = attempts.uniforms.size
    sites, uniforms = attempts.sites[first:n], attempts.uniforms[first:]
    plus, minus = attempts.ceilings[0][first:], attempts.ceilings[1][first:]
    fill_choices(walker.stream, n, sites, uniforms)
    if attempts.sequential:
        for k in range(sites.size):
            sites[k] = first + k
    for k in range(sites.size):
        most = _chord(uniforms[k]) - attempts.gibbs * uniforms[k]  # ln(1 − u) is below −u
        pull = _pull(attempts, walker, sites[k])
        plus[k], minus[k] = temperature * (most - pull), temperature * (most + pull)


@formula
def prior_cost(attempts: Attempts, walker: Walker, site: int) -> float:
    """Return what a flip costs apart from its energy, in units of T."""
    return float(walker.weights[site] * _pull(attempts, walker, site))


@formula
def accepts(attempts: Attempts, u: float, temperature: float, change: float, extra: float) -> bool:
    """Return whether u accepts a `change` of energy, with an `extra` cost in units of T."""
    odds = u / (1 - u) if attempts.gibbs else u
    most = temperature * (_chord(odds) - extra)
    if most - _CHORD_ERROR * temperature <= change < most:
        return change < temperature * (-math.log(odds) - extra)
    return not change >= most


@formula
def _pull(attempts: Attempts, walker: Walker, site: int) -> float:
    return float(2 * (attempts.bias + (walker.field[site] if attempts.coupled else 0.0)))


@formula
def _chord(x: float) -> float:
    """Return a little more than −ln x: the bits of a float are a chord of its logarithm."""
    high = np.int32((_ONE_BITS - np.float64(x).view(np.int64)) >> 32)
    return float((np.float64(high) + 1) * (math.log(2) * 2.0**-20))

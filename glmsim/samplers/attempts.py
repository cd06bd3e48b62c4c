"""The attempts to flip weights of ±1: a site for each, and the cost that it can afford.

One random word gives both the site and the u of `acceptance`. Drawing a block of them first keeps
the loops short, and tells which columns to prefetch.
"""

from typing import NamedTuple

import numpy as np

from ..compiled.jit import formula
from ..compiled.random import fill_choices
from .acceptance import above_minus_log
from .chain import Floats, Integers, Walker

_BLOCK = 256  # few enough to stay in the fastest cache


class Attempts(NamedTuple):
    gibbs: bool
    sequential: bool
    bias: float  # the prior is ∝ exp(bias · x)
    coupled: bool  # whether there may be a field
    # Scratch, for each attempt of a block.
    sites: Integers  # with one more, so that the last has a next to prefetch for
    uniforms: Floats
    ceilings: Floats  # no larger change of energy is accepted: for a weight of +1, and of −1


def attempt_arrays() -> tuple[Integers, Floats, Floats]:
    """Return the scratch of one chain's `Attempts`."""
    return np.zeros(_BLOCK + 1, np.int64), np.zeros(_BLOCK), np.zeros((2, _BLOCK))


@formula
def draw_attempts(attempts: Attempts, walker: Walker, temperature: float, first: int) -> int:
    """Draw a block of attempts from position `first` of a sweep, and return where it ends."""
    n, uniforms = walker.weights.size, attempts.uniforms
    sites = attempts.sites[: min(_BLOCK, n - first)]
    plus, minus = attempts.ceilings[0], attempts.ceilings[1]
    fill_choices(walker.stream, n, sites, uniforms)
    if attempts.sequential:
        for k in range(sites.size):
            sites[k] = first + k
    for k in range(sites.size):
        # ln(1 − u) is below −u.
        most = above_minus_log(uniforms[k]) - attempts.gibbs * uniforms[k]
        pull = _pull(attempts, walker, sites[k])
        plus[k], minus[k] = temperature * (most - pull), temperature * (most + pull)
    return first + sites.size


@formula
def prior_cost(attempts: Attempts, walker: Walker, site: int) -> float:
    """Return what a flip costs apart from its energy, in units of T."""
    return float(walker.weights[site] * _pull(attempts, walker, site))


@formula
def _pull(attempts: Attempts, walker: Walker, site: int) -> float:
    return float(2 * (attempts.bias + (walker.field[site] if attempts.coupled else 0.0)))

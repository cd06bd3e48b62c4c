"""The attempts of one sweep over weights of ±1: a site for each, and the cost that it can afford.

One random word gives both the site and the u of `acceptance`. Drawing them all first keeps the
loops short, and tells which columns to prefetch.
"""

from typing import NamedTuple

import numpy as np

from ..compiled.jit import formula
from ..compiled.random import fill_choices
from .acceptance import above_minus_log
from .chain import Floats, Integers, Walker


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
        # ln(1 − u) is below −u.
        most = above_minus_log(uniforms[k]) - attempts.gibbs * uniforms[k]
        pull = _pull(attempts, walker, sites[k])
        plus[k], minus[k] = temperature * (most - pull), temperature * (most + pull)


@formula
def prior_cost(attempts: Attempts, walker: Walker, site: int) -> float:
    """Return what a flip costs apart from its energy, in units of T."""
    return float(walker.weights[site] * _pull(attempts, walker, site))


@formula
def _pull(attempts: Attempts, walker: Walker, site: int) -> float:
    return float(2 * (attempts.bias + (walker.field[site] if attempts.coupled else 0.0)))

"""Skipping the rejections of a frozen chain, without changing its law.

An attempt draws a site i and a uniform u, and can succeed only if u < e^(−Δ_i), where Δ_i is the
cost of the flip in units of T. While no weight changes, a table of rates r_i ≥ e^(−Δ_i) stays
valid. Attempts with u ≥ r_i are sure to fail, so the chain jumps over a geometric number of them
to a candidate: a site drawn in proportion to r_i, with u uniform below r_i. The candidate is then
judged like any attempt.

A table starts from the screen's bounds, and takes the exact cost of each candidate that fails. It
is made only after two sweeps without a flip. The latest tables are kept, because a frozen
chain mostly flickers between a few states.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..compiled.jit import formula
from ..compiled.random import Stream, exponential, uniform
from ..trajectory import State
from .chain import Floats, Integers

PATIENCE = 2.0  # sweeps without a flip before a table is made
NEVER = 2**60  # in waits and distances

_KEPT = 32
_GROUP = 32
_GRADES_PER_UNIT = 4
_RATES = np.exp(-np.arange(256) / _GRADES_PER_UNIT)
_COOLING = 0.85  # tables are too wasteful below this share of their temperature


class Tables(NamedTuple):
    states: NDArray[np.int8]  # (site, table): the weights for which each table holds
    grades: NDArray[np.uint8]  # (table, site): a rate is _RATES[grade]
    sums: Floats  # (table, group): the sum of the rates in each group of sites, then of all
    distances: Integers  # flips between the present weights and each table's
    ceiling: Floats  # one number: the tables hold up to this temperature


def initial_tables(n: int) -> State:
    """Return empty tables for `n` sites. Their ceiling belongs to every chain's state."""
    return {
        "states": np.zeros((n, _KEPT), np.int8),
        "grades": np.zeros((_KEPT, n), np.uint8),
        "sums": np.zeros((_KEPT, -(-n // _GROUP) + 1)),
        "distances": np.full(_KEPT, NEVER),
    }


@formula
def tables_hold(ceiling: float, temperature: float) -> bool:
    """Return whether tables made for `ceiling` are valid, and worth using, at `temperature`."""
    return _COOLING * ceiling <= temperature <= ceiling


@formula
def forget_tables(tables: Tables, clock: Any, ceiling: float) -> None:
    """Drop all tables, and any wait. A geometric wait has no memory, so that is no bias."""
    clock.table, clock.wait, tables.ceiling[0] = -1, 0, ceiling
    for table in range(_KEPT):
        tables.distances[table] = NEVER


@formula
def open_table(tables: Tables, clock: Any, weights: Floats) -> None:
    """Give the oldest table to the present weights. The caller then grades every site."""
    clock.table = clock.tables % _KEPT
    clock.tables += 1
    tables.distances[clock.table] = 0
    for site in range(weights.size):
        tables.states[site, clock.table] = weights[site]


@formula
def grade(tables: Tables, clock: Any, site: int, change: float, prior_cost: float) -> None:
    """Set a rate that holds up to the ceiling, for a flip whose energy is at least `change`."""
    cost = change / tables.ceiling[0] + prior_cost if change >= 0 else 0.0
    tables.grades[clock.table, site] = int(min(max(cost * _GRADES_PER_UNIT, 0.0), 255.0))


@formula
def resume(tables: Tables, clock: Any, first: int, last: int, stream: Stream) -> None:
    """Sum the rates again after the sites from `first` to `last` were graded, and wait."""
    grades, sums = tables.grades[clock.table], tables.sums[clock.table]
    for group in range(first // _GROUP, last // _GROUP + 1):
        total = 0.0
        for site in range(group * _GROUP, min((group + 1) * _GROUP, grades.size)):
            total += _RATES[grades[site]]
        sums[group] = total
    total = 0.0
    for group in range(sums.size - 1):
        total += sums[group]
    sums[-1] = total
    _draw_wait(tables, clock, stream)


@formula
def follow_flip(tables: Tables, clock: Any, site: int, weight: float, stream: Stream) -> None:
    """Note that `site` now has `weight`, and go on skipping if the new state has a table."""
    states, distances, found = tables.states[site], tables.distances, -1
    for table in range(min(clock.tables, _KEPT)):
        distances[table] += 1 if (states[table] < 0) != (weight < 0) else -1
        found = max(found, table if distances[table] == 0 else -1)
    clock.table, clock.wait = found, 0
    if clock.table >= 0:
        _draw_wait(tables, clock, stream)


@formula
def draw_candidate(tables: Tables, clock: Any, stream: Stream) -> tuple[int, float]:
    """Return the site and the u of the next attempt that may succeed."""
    grades, sums = tables.grades[clock.table], tables.sums[clock.table]
    point, group = uniform(stream) * sums[-1], 0
    while group < sums.size - 2 and point >= sums[group]:
        point, group = point - sums[group], group + 1
    site = group * _GROUP
    while site < grades.size - 1 and point >= _RATES[grades[site]]:
        point, site = point - _RATES[grades[site]], site + 1
    return site, uniform(stream) * _RATES[grades[site]]


@formula
def _draw_wait(tables: Tables, clock: Any, stream: Stream) -> None:
    chance = tables.sums[clock.table, -1] / tables.grades.shape[1]
    clock.wait = int(min(exponential(stream) / -math.log1p(-chance), float(NEVER)))

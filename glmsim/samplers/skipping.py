"""Skipping the rejections of a frozen chain, without changing its law.

An attempt draws a site i and a uniform u, and can succeed only if u < e^(−Δ_i), where Δ_i is the
cost of the flip in units of T. While no weight changes, a table of rates r_i ≥ e^(−Δ_i) stays
valid. Attempts with u ≥ r_i are sure to fail, so the chain jumps over a geometric number of them
to a candidate: a site drawn in proportion to r_i, with u uniform below r_i. The candidate is then
judged like any attempt.

A table costs about one sweep, so it is made only after more rejections than that. The latest
tables are kept, because a frozen chain mostly flickers between a few states.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..compiled.jit import formula
from ..compiled.random import Stream, exponential, uniform
from ..trajectory import State
from .chain import Floats, Integers

PATIENCE = 1.5  # sweeps without a flip before a table is made

_KEPT = 32
_GRADES_PER_UNIT = 4
_RATES = np.exp(-np.arange(256) / _GRADES_PER_UNIT)
_COOLING = 0.85  # tables are too wasteful below this share of their temperature
_FAR = 2**60  # stands for never, in waits and distances


class Tables(NamedTuple):
    states: NDArray[np.int8]  # (site, table): the weights for which each table holds
    grades: NDArray[np.uint8]  # (table, site): a rate is _RATES[grade]
    distances: Integers  # flips between the present weights and each table's
    ceiling: Floats  # one number: the tables hold up to this temperature
    cumulative: Floats  # scratch: running sums of the rates in use


def initial_tables(n: int) -> State:
    """Return empty tables for `n` sites."""
    return {
        "states": np.zeros((n, _KEPT), np.int8),
        "grades": np.zeros((_KEPT, n), np.uint8),
        "distances": np.full(_KEPT, _FAR),
    }


def tables_of(chain: State) -> Tables:
    """Return the tables that `chain` carries, ready for use."""
    grades = chain["grades"]
    cumulative = _RATES[grades[chain["clock"]["table"]]].cumsum()
    return Tables(chain["states"], grades, chain["distances"], chain["ceiling"], cumulative)


@formula
def tables_hold(ceiling: float, temperature: float) -> bool:
    """Return whether tables made for `ceiling` are valid, and worth using, at `temperature`."""
    return _COOLING * ceiling <= temperature <= ceiling


@formula
def forget_tables(tables: Tables, clock: Any, ceiling: float) -> None:
    """Drop all tables, and any wait. A geometric wait has no memory, so that is no bias."""
    clock.table, clock.wait, tables.ceiling[0] = -1, 0, ceiling
    for table in range(_KEPT):
        tables.distances[table] = _FAR


@formula
def new_table(tables: Tables, clock: Any, weights: Floats) -> int:
    """Give the oldest table to the present weights. The caller fills in its grades."""
    table: int = clock.tables % _KEPT
    clock.tables += 1
    tables.distances[table] = 0
    for site in range(weights.size):
        tables.states[site, table] = weights[site]
    return table


@formula
def grade(change: float, prior_cost: float, ceiling: float) -> int:
    """Return a grade whose rate holds up to `ceiling`, if the flip's energy is at least `change`."""
    cost = change / ceiling + prior_cost if change >= 0 else 0.0
    return int(min(max(cost * _GRADES_PER_UNIT, 0.0), 255.0))


@formula
def use_table(tables: Tables, clock: Any, table: int, stream: Stream) -> None:
    """Start to skip by `table`."""
    grades, total = tables.grades[table], 0.0
    for site in range(grades.size):
        total += _RATES[grades[site]]
        tables.cumulative[site] = total
    clock.table = table
    _draw_wait(tables, clock, stream)


@formula
def follow_flip(tables: Tables, clock: Any, site: int, weight: float, stream: Stream) -> None:
    """Note that `site` now has `weight`, and go on skipping if the new state has a table."""
    clock.table, clock.wait = -1, 0
    states, distances, sign, nearest = tables.states[site], tables.distances, int(weight), _FAR
    for table in range(_KEPT):
        distances[table] -= sign * states[table]
        nearest = min(nearest, distances[table])
    if nearest == 0:
        for table in range(_KEPT):
            if distances[table] == 0:
                use_table(tables, clock, table, stream)


@formula
def draw_candidate(tables: Tables, clock: Any, stream: Stream) -> tuple[int, float]:
    """Return the site and the u of the next attempt that may succeed, and draw the wait after it."""
    cumulative = tables.cumulative
    point = uniform(stream) * cumulative[-1]
    low, high = 0, cumulative.size - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if point < cumulative[middle] else (middle + 1, high)
    u = uniform(stream) * _RATES[tables.grades[clock.table, low]]
    _draw_wait(tables, clock, stream)
    return low, u


@formula
def _draw_wait(tables: Tables, clock: Any, stream: Stream) -> None:
    chance = tables.cumulative[-1] / tables.cumulative.size
    clock.wait = int(min(exponential(stream) / -math.log1p(-chance), float(_FAR)))

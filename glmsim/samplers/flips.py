"""The sweep for weights of ±1, under the Metropolis or the Gibbs rule."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..compiled.jit import Formula, formula, specialised
from ..compiled.random import random_bits, split_bits
from ..compiled.vectors import aligned_zeros
from ..model import Instance
from ..trajectory import State
from . import skipping
from .chain import Floats, Integers, Walker
from .margins import choose_ledger, rescale
from .screens import choose_screen

_ONE_BITS = 1023 << 52


class FlipTools(NamedTuple):
    problem: Any
    grid: float
    bias: float  # the prior is ∝ exp(bias · x)
    gibbs: bool
    sequential: bool
    patience: int  # rejections in a row after which they are skipped
    headroom: float  # tables are made for this multiple of the temperature
    tables: skipping.Tables
    # Scratch.
    screen: Any
    margins: NDArray[Any]  # two rows, in units of `grid`: the present ones and a spare
    bounds: Floats  # a bound stays valid until the next flip
    bounds_made: Integers  # the value of `epoch` for which each was made
    epoch: Integers  # one number, raised when the weights may have changed
    last_gain: Floats  # one number: what the screen last gained by tightening


class Flips:
    """Flips of one weight at a time. `lone` says that the chain has no replicas or rungs."""

    def __init__(
        self,
        instance: Instance,
        loss: str,
        *,
        gibbs: bool,
        sequential: bool,
        lone: bool,
        steady: bool,
    ) -> None:
        self._screen, self._ledger = choose_screen(instance, loss), choose_ledger(instance, loss)
        self.sweep = _flip_sweep(*self._ledger[:2], *self._screen[:3])
        atoms, skips = instance.model.prior.atoms, lone and not sequential
        self._table_size = instance.n if skips else 0
        self._settings = (
            self._ledger.problem,
            self._ledger.grid,
            0.5 * math.log(atoms[1] / atoms[-1]),
            gibbs,
            sequential,
            int(min(skipping.PATIENCE * instance.n, skipping.NEVER)) if skips else skipping.NEVER,
            1.0 if steady else 1.03,
        )

    def initial(self, walkers: int) -> State:
        return skipping.initial_tables(self._table_size)

    def tools(self, chain: State) -> FlipTools:
        n, width = chain["weights"].shape[1], chain["margins"].shape[1]
        return FlipTools(
            *self._settings,
            skipping.Tables(*(chain[name] for name in skipping.Tables._fields)),
            self._screen.data(),
            aligned_zeros((2, width), self._ledger.dtype),
            np.zeros(n),
            np.zeros(n, np.int64),
            np.ones(1, np.int64),
            np.zeros(1),
        )


@formula
def _odds(tools: FlipTools, u: float) -> float:
    """A flip whose cost, in units of T, is below −ln(odds) is accepted."""
    return u / (1 - u) if tools.gibbs else u


@formula
def _prior_cost(tools: FlipTools, walker: Walker, site: int) -> float:
    return float(2 * walker.weights[site] * (tools.bias + walker.field[site]))


@formula
def _above_minus_log(x: float) -> float:
    """Return at least −ln x, within 0.06: the bits of a float are a chord of its logarithm."""
    return float(_ONE_BITS - np.float64(x).view(np.int64)) * (math.log(2) * 2.0**-52)


@specialised
def _flip_sweep(
    attempt: Formula, accept: Formula, refresh: Formula, bound: Formula, tighten: Formula
) -> Formula:
    @formula
    def known_bound(tools: FlipTools, site: int, ahead: int, weight: float) -> float:
        if tools.bounds_made[site] != tools.epoch[0]:
            tools.bounds[site] = bound(tools.screen, site, ahead, weight)
            tools.bounds_made[site] = tools.epoch[0]
        return float(tools.bounds[site])

    @formula
    def screen_attempts(
        tools: FlipTools, walker: Walker, temperature: float, offset: float, left: int, most: int
    ) -> tuple[int, Any, float]:
        """Make up to `most` attempts, of the `left` in this sweep, until the screen passes one.

        Return how many were made, and that one's site (or −1) and odds. Each attempt takes one
        random word for both, drawn two attempts early so that its column can be prefetched.
        """
        x, clock, n = walker.weights, walker.clock, walker.weights.size
        for made in range(1, most + 1):
            site, u = split_bits(clock.next_bits, n)
            clock.next_bits, clock.later_bits = clock.later_bits, random_bits(walker.stream)
            ahead = split_bits(clock.later_bits, n)[0]
            if tools.sequential:
                site, ahead = (
                    np.uint64(n - left + made - 1),
                    np.uint64(min(n - left + made + 1, n - 1)),
                )
            odds = _odds(tools, u)
            allowed = temperature * (_above_minus_log(odds) - _prior_cost(tools, walker, site))
            at_least = known_bound(tools, site, ahead, x[site]) + offset
            if at_least > allowed:
                continue
            # Tightening gains much the same each time, so it is tried only where that would do.
            if at_least + 1.2 * tools.last_gain[0] > allowed:
                tools.last_gain[0] = tighten(tools.screen, site, x[site])
                if at_least + tools.last_gain[0] > allowed:
                    continue
            return made, np.int64(site), odds
        return most, -1, 1.0

    @formula
    def start_skipping(tools: FlipTools, walker: Walker, offset: float) -> None:
        x, clock = walker.weights, walker.clock
        skipping.open_table(tools.tables, clock, x)
        for site in range(x.size):
            at_least = known_bound(tools, site, site, x[site]) + offset
            skipping.grade(tools.tables, clock, site, at_least, _prior_cost(tools, walker, site))
        skipping.resume(tools.tables, clock, 0, x.size - 1, walker.stream)

    @formula
    def sweep(
        problem: Any, tools: FlipTools, walker: Walker, temperature: float
    ) -> tuple[int, int]:
        x, clock, stream, tables = walker.weights, walker.clock, walker.stream, tools.tables
        margins, spare, energy = tools.margins[0], tools.margins[1], walker.energy[0]
        skips = tools.patience < skipping.NEVER
        if not skips:
            tools.epoch[0] += 1  # another walker may have used the bounds
        elif not skipping.tables_hold(tables.ceiling[0], temperature):
            skipping.forget_tables(tables, clock, tools.headroom * temperature)
        rescale(walker.margins, 1 / tools.grid, margins)
        offset = refresh(tools.screen, margins, tools.grid, energy)
        left, accepted, work, tools.last_gain[0] = x.size, 0, 0, np.finfo(np.float32).max
        while left > 0:
            if clock.table < 0 and clock.rejections >= tools.patience:
                start_skipping(tools, walker, offset)
                work += x.size
            if clock.table < 0:
                most = min(left, tools.patience - clock.rejections)
                made, site, odds = screen_attempts(tools, walker, temperature, offset, left, most)
                left, work = left - made, work + made
                clock.rejections += made
            elif clock.wait < left:
                left, work = left - clock.wait - 1, work + 1
                site, u = skipping.draw_candidate(tables, clock, stream)
                odds = _odds(tools, u)
            else:
                clock.wait -= left
                break
            if site < 0:
                continue
            step = -2 * x[site] / tools.grid
            proposed = attempt(tools.problem, site, step, margins, spare, walker.unpacked)
            prior_cost = _prior_cost(tools, walker, site)
            if proposed - energy >= temperature * (-math.log(odds) - prior_cost):
                if clock.table >= 0:
                    skipping.grade(tables, clock, site, proposed - energy, prior_cost)
                    skipping.resume(tables, clock, site, site, stream)
                continue
            margins, spare = accept(tools.problem, site, step, margins, spare, walker.unpacked)
            x[site], energy = -x[site], proposed
            accepted, clock.rejections = accepted + 1, 0
            tools.epoch[0] += 1
            offset = refresh(tools.screen, margins, tools.grid, energy)
            if skips:
                skipping.follow_flip(tables, clock, site, x[site], stream)
        if accepted:
            rescale(margins, tools.grid, walker.margins)
            walker.energy[0] = energy
        return accepted, work

    return sweep

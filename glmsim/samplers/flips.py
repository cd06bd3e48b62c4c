"""The sweep for weights of ±1, under the Metropolis or the Gibbs rule."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..compiled.jit import Formula, formula, specialised
from ..compiled.vectors import aligned_zeros, prefetch, prefetch_item
from ..model import Instance
from ..trajectory import State
from . import skipping
from .acceptance import accepts
from .attempts import Attempts, attempt_arrays, draw_attempts, prior_cost
from .chain import Floats, Integers, Walker
from .margins import choose_ledger, rescale
from .screens import choose_screen
from .sieve import Sieve, new_sieve, note_flip, sifter, take_up


class FlipTools(NamedTuple):
    grid: float
    patience: int  # rejections in a row after which they are skipped
    headroom: float  # tables are made for this multiple of the temperature
    tables: skipping.Tables
    # Scratch.
    attempts: Attempts
    sieve: Sieve
    ledger: Any
    margins: NDArray[Any]  # two rows, in units of `grid`: the present ones, and a spare
    present: Integers  # one number: the row of the present ones
    flips: Floats  # (rung,): about how many a sweep has made of late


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
        self._screen = choose_screen(instance, loss)
        self._ledger = choose_ledger(instance, loss, screened=self._screen.busiest > 0)
        self.sweep = _flip_sweep(*self._ledger.formulas, *sifter(*self._screen.formulas))
        atoms, skips = instance.model.prior.atoms, lone and not sequential
        self._table_size = instance.n if skips else 0
        self._rule = gibbs, sequential, 0.5 * math.log(atoms[1] / atoms[-1]), not lone
        self._settings = (
            self._ledger.grid,
            int(min(skipping.PATIENCE * instance.n, skipping.NEVER)) if skips else skipping.NEVER,
            1.0 if steady else 1.03,
        )

    def initial(self, walkers: int) -> State:
        return skipping.initial_tables(self._table_size)

    def tools(self, chain: State) -> FlipTools:
        (walkers, n), width = chain["weights"].shape, chain["margins"].shape[1]
        return FlipTools(
            *self._settings,
            skipping.Tables(*(chain[name] for name in skipping.Tables._fields)),
            Attempts(*self._rule, *attempt_arrays()),
            new_sieve(self._screen, n),
            self._ledger.data(),
            aligned_zeros((2, width), self._ledger.dtype),
            aligned_zeros((1,), np.int64),
            aligned_zeros((walkers,), np.float64),
        )


@specialised
def _flip_sweep(
    load: Formula, attempt: Formula, accept: Formula,
    prepare: Formula, sift: Formula, least_change: Formula,
) -> Formula:  # fmt: skip
    @formula
    def start_skipping(tools: FlipTools, walker: Walker) -> None:
        tables, clock, n = tools.tables, walker.clock, walker.weights.size
        skipping.open_table(tables, clock, walker.weights)
        for site in range(n):
            change = least_change(tools.sieve, site, min(site + 1, n - 1))
            skipping.grade(tables, clock, site, change, prior_cost(tools.attempts, walker, site))
        skipping.resume(tables, clock, 0, n - 1, walker.stream)

    @formula
    def try_flip(
        tools: FlipTools, walker: Walker, temperature: float, site: int, u: float, ahead: int
    ) -> bool:
        """Judge one attempt by its exact energy, and return whether it flipped."""
        x, clock, tables, row = walker.weights, walker.clock, tools.tables, tools.present[0]
        margins, spare = tools.margins[row], tools.margins[1 - row]
        step, extra = -2 * x[site] / tools.grid, prior_cost(tools.attempts, walker, site)
        proposed = attempt(tools.ledger, site, ahead, step, margins, spare, walker.unpacked)
        change = proposed - walker.energy[0]
        if not accepts(tools.attempts.gibbs, u, temperature, change, extra):
            if clock.table >= 0:
                skipping.grade(tables, clock, site, change, extra)
                skipping.resume(tables, clock, site, site, walker.stream)
            return False
        tools.present[0] ^= accept(tools.ledger, site, step, margins, walker.unpacked)
        x[site], walker.energy[0], clock.rejections = -x[site], proposed, 0
        note_flip(tools.sieve, site)
        skipping.follow_flip(tables, clock, site, x[site], walker.stream)
        return True

    @formula
    def sweep(
        problem: Any, tools: FlipTools, walker: Walker, temperature: float
    ) -> tuple[int, int]:
        n, clock, attempts, sieve = walker.weights.size, walker.clock, tools.attempts, tools.sieve
        if sieve.status.epoch == 0 or tools.flips.size > 1:  # new tools, or another walker
            load(tools.ledger, walker.margins, tools.grid, tools.margins[tools.present[0]])
            take_up(sieve, walker.weights)
        if not skipping.tables_hold(tools.tables.ceiling[0], temperature):
            skipping.forget_tables(tools.tables, clock, tools.headroom * temperature)
        position = first = end = 0  # in the sweep; the block of attempts runs from `first` to `end`
        accepted, work, usual = 0, 0, tools.flips[walker.rung]
        sieve.status.last_gain = np.finfo(np.float32).max
        while position < n:
            frozen = clock.rejections >= tools.patience
            flips = 0.0 if frozen else max(usual, accepted)
            screened = frozen or flips < sieve.busiest
            if clock.table < 0 and screened:
                margins = tools.margins[tools.present[0]]
                ahead = int(attempts.sites[min(position + 1, end) - first])
                prepare(sieve, margins, tools.grid, walker.energy[0], flips, ahead)
                if frozen:
                    start_skipping(tools, walker)
                    work += n
            if clock.table >= 0:
                if clock.wait >= n - position:
                    clock.wait -= n - position
                    break
                position, work = position + clock.wait + 1, work + 1
                site, u = skipping.draw_candidate(tools.tables, clock, walker.stream)
                ahead = site
            else:
                if position >= end:
                    first, end = position, draw_attempts(attempts, walker, temperature, position)
                k = position - first
                stop = k + min(end - position, tools.patience - clock.rejections)
                passed = sift(sieve, attempts, k, stop) if screened else k
                made = min(passed + 1, stop) - k
                position, work = position + made, work + made
                clock.rejections += made
                if passed == stop:
                    continue
                site, u = int(attempts.sites[passed]), float(attempts.uniforms[passed])
                ahead = site if screened else attempts.sites[passed + 1]
                if screened:
                    prefetch(problem.columns[site])
                prefetch_item(walker.weights, ahead)
            accepted += try_flip(tools, walker, temperature, site, u, ahead)
        if accepted:
            rescale(tools.margins[tools.present[0]], tools.grid, walker.margins)
        # A small count is mostly noise, and so has less weight.
        tools.flips[walker.rung] += (accepted - usual) * (accepted + 10) / (accepted + 40)
        return accepted, work

    return sweep

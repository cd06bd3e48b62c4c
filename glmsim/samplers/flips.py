"""The sweep for weights of ±1, under the Metropolis or the Gibbs rule."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..compiled.jit import Formula, formula, specialised
from ..compiled.random import uniform
from ..model import Instance, losses
from ..trajectory import State
from . import skipping
from .chain import Floats, Problem, Walker, copy, pick_site, trial_energy
from .screens import choose_screen

_ONE_BITS = 1023 << 52


class FlipTools(NamedTuple):
    screen: Any
    tables: skipping.Tables
    bias: float  # the prior is ∝ exp(bias · x)
    gibbs: bool
    sequential: bool
    patience: float  # rejections in a row after which they are skipped
    headroom: float  # tables are made for this multiple of the temperature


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
        shifted = trial_energy(losses.loss_formula(loss, instance.model.channel), False)
        self.sweep = _flip_sweep(shifted, self._screen.refresh, self._screen.bound)
        atoms = instance.model.prior.atoms
        skips = lone and not sequential
        self._table_size = instance.n if skips else 0
        self._settings = (
            0.5 * math.log(atoms[1] / atoms[-1]),
            gibbs,
            sequential,
            skipping.PATIENCE * instance.n if skips else math.inf,
            1.0 if steady else 1.03,
        )

    def initial(self, walkers: int) -> State:
        return skipping.initial_tables(self._table_size)

    def tools(self, chain: State) -> FlipTools:
        return FlipTools(self._screen.data(), skipping.tables_of(chain), *self._settings)


@formula
def _above_minus_log(x: float) -> float:
    """Return at least −ln x, within 0.06: the bits of a float are a chord of its logarithm."""
    return float(_ONE_BITS - np.float64(x).view(np.int64)) * (math.log(2) * 2.0**-52)


@specialised
def _flip_sweep(shifted: Formula, refresh: Formula, bound: Formula) -> Formula:
    @formula
    def tabulate(
        problem: Problem, tools: FlipTools, walker: Walker,
        margins: Floats, trial: Floats, energy: float, offset: float,
    ) -> None:  # fmt: skip
        """Start to skip rejections, with exact rates for the flips that are not far too rare."""
        x, tables, ceiling = walker.weights, tools.tables, tools.tables.ceiling[0]
        table = skipping.new_table(tables, walker.clock, x)
        negligible = ceiling * math.log(100 * x.size)
        for site in range(x.size):
            change = bound(tools.screen, site, min(site + 1, x.size - 1), x[site]) + offset
            if change < negligible:
                change = (
                    shifted(problem, site, -2 * x[site], margins, trial, walker.unpacked) - energy
                )
            tables.grades[table, site] = skipping.grade(change, 2 * tools.bias * x[site], ceiling)
        skipping.use_table(tables, walker.clock, table, walker.stream)

    @formula
    def sweep(
        problem: Problem, tools: FlipTools, walker: Walker, temperature: float
    ) -> tuple[int, int]:
        """Accept a flip of cost Δ if Δ < −ln(odds), with odds u (Metropolis) or u/(1 − u) (Gibbs)."""
        x, clock, stream, tables = walker.weights, walker.clock, walker.stream, tools.tables
        margins, trial, energy = walker.margins, walker.trial, walker.energy[0]
        skips = tools.patience < math.inf
        if skips and not skipping.tables_hold(tables.ceiling[0], temperature):
            skipping.forget_tables(tables, clock, tools.headroom * temperature)
        offset = refresh(tools.screen, margins, energy)
        left, accepted, work = x.size, 0, 0
        upcoming, rejections = clock.upcoming, clock.rejections
        if upcoming < 0:
            upcoming = pick_site(0, x.size, tools.sequential, stream)
        while left > 0:
            if clock.table < 0 and rejections >= tools.patience:
                tabulate(problem, tools, walker, margins, trial, energy, offset)
                work += x.size
            if clock.table < 0:
                site, u = upcoming, uniform(stream)
                upcoming = pick_site(site + 1, x.size, tools.sequential, stream)
            elif clock.wait < left:
                left -= clock.wait
                site, u = skipping.draw_candidate(tables, clock, stream)
            else:
                clock.wait -= left
                break
            left, rejections, work = left - 1, rejections + 1, work + 1

            weight = x[np.uint64(site)]
            odds = u / (1 - u) if tools.gibbs else u
            prior_cost = 2 * weight * (tools.bias + walker.field[np.uint64(site)])
            at_least = bound(tools.screen, np.uint64(site), np.uint64(upcoming), weight) + offset
            if at_least > temperature * (_above_minus_log(odds) - prior_cost):
                continue
            proposed = shifted(problem, site, -2 * weight, margins, trial, walker.unpacked)
            if proposed - energy >= temperature * (-math.log(odds) - prior_cost):
                continue

            x[site], energy, margins, trial = -weight, proposed, trial, margins
            accepted, rejections = accepted + 1, 0
            offset = refresh(tools.screen, margins, energy)
            if skips:
                skipping.follow_flip(tables, clock, site, -weight, stream)

        if accepted % 2:
            copy(margins, walker.margins)
        walker.energy[0], clock.upcoming, clock.rejections = energy, upcoming, rejections
        return accepted, work

    return sweep

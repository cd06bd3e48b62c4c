"""The compiled loop over sweeps: temperatures, replicas, swaps, recovery and the log."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..compiled.jit import Formula, formula, kernel, specialised
from ..compiled.random import Stream, uniform
from ..recovery import Recovery, has_reached
from .chain import SEARCHING, Floats, Integers, Problem, Walker, copy
from .skipping import tables_hold


class Chain(NamedTuple):
    """Views of one chain's state. Replicas count as rungs that never swap."""

    clock: Any
    stream: Stream
    weights: Floats  # (walker, site)
    margins: Floats  # (walker, example)
    energy: Floats  # (walker,)
    occupant: Integers  # (rung,): the walker on each rung
    accepted: Integers  # (rung,)
    swaps: Integers  # (rung,): accepted swaps with the next rung
    legs: Integers  # (walker,): visits to the first and the last rung, in turn
    totals: Floats  # the answer summed over sweeps: until now, and until the last two burn-ins
    ceiling: Floats  # the temperature of the skipping tables
    # The log: a row for each stop, in the order of the rungs.
    log_weights: NDArray[Any]
    log_energy: Floats
    log_accepted: Integers
    log_answer: Integers
    # Scratch.
    field: Floats
    unpacked: NDArray[np.float32]


class Rules(NamedTuple):
    """How the walkers of a chain interact, and when it has found the teacher."""

    ladder: Floats  # the temperature of each rung, as a multiple of the schedule's
    coupling: float  # each pair of walkers has a factor exp(coupling · xᵃ·xᵇ)
    swapping: bool
    recovery: Recovery
    halts: bool  # at recovery
    burn_in: int  # −1 if any power of two may turn out to be the burn-in


@specialised
def driver(sweep: Formula) -> Callable[..., None]:
    """Return the kernel that runs a chain by `sweep`."""

    @kernel
    def drive(
        problem: Problem, tools: Any, chain: Chain, rules: Rules,
        temperatures: Floats, stops: Integers, end: int, budget: int,
    ) -> None:  # fmt: skip
        """Run until time `end`, or until about `budget` columns are read. Log at each of `stops`.

        `temperatures` has one value for all sweeps to come, or one for each.
        """
        clock, first = chain.clock, chain.clock.time
        steady = temperatures.size == 1
        if first == 0:
            _judge(chain, rules)
        while True:
            halted = rules.halts and clock.recovered >= 0
            while clock.stops < stops.size and (halted or stops[clock.stops] == clock.time):
                _log(chain)
            if halted or clock.time >= end or budget <= 0:
                return
            coming = temperatures if steady else temperatures[clock.time - first :]
            limit = (stops[clock.stops] if clock.stops < stops.size else end) - clock.time
            sweeps = _skip_sweeps(chain, coming, min(limit, end - clock.time))
            if sweeps == 0:
                sweeps = 1
                for rung, k in enumerate(chain.occupant):
                    if rules.coupling:
                        _couple(chain, rules.coupling, k)
                    walker = Walker(
                        chain.weights[k], chain.margins[k], chain.energy[k:], chain.field, rung,
                        chain.stream, clock, chain.unpacked,
                    )  # fmt: skip
                    accepted, work = sweep(problem, tools, walker, coming[0] * rules.ladder[rung])
                    chain.accepted[rung] += accepted
                    budget -= work
                if rules.swapping:
                    _swap(chain, rules, coming[0])
            clock.time += sweeps
            budget -= 8
            answer = chain.weights[_judge(chain, rules)]
            _add_to_totals(chain.totals, answer, sweeps, clock.time, rules.burn_in)

    return drive


@formula
def _skip_sweeps(chain: Chain, coming: Floats, limit: int) -> int:
    """Pass over the whole sweeps, up to `limit`, in which a frozen chain has no candidate."""
    n = chain.field.size
    sweeps: int = min(chain.clock.wait // n, limit)
    for k in range(min(sweeps, coming.size)):
        if not tables_hold(chain.ceiling[0], coming[k]):
            sweeps = k
            break
    chain.clock.wait -= sweeps * n
    return sweeps


@formula
def _swap(chain: Chain, rules: Rules, temperature: float) -> None:
    """Offer swaps to the even pairs of rungs and to the odd pairs, on alternate sweeps."""
    occupant, ladder = chain.occupant, rules.ladder
    for rung in range(chain.clock.time % 2, occupant.size - 1, 2):
        cold, hot = occupant[rung], occupant[rung + 1]
        gain = (1 / ladder[rung] - 1 / ladder[rung + 1]) * (chain.energy[cold] - chain.energy[hot])
        if uniform(chain.stream) < math.exp(gain / temperature):
            occupant[rung], occupant[rung + 1] = hot, cold
            chain.swaps[rung] += 1
    chain.legs[occupant[0]] += chain.legs[occupant[0]] % 2 == 0
    chain.legs[occupant[-1]] += chain.legs[occupant[-1]] % 2 == 1


@formula
def _judge(chain: Chain, rules: Rules) -> int:
    """Return the walker that is the answer, and note if it is the first to reach the teacher.

    The answer is the coldest rung, or the replica of least energy: the teacher has no say.
    """
    clock, best = chain.clock, 0
    if not rules.swapping:
        for rung in range(1, chain.energy.size):
            if chain.energy[rung] < chain.energy[best]:
                best = rung
    clock.answer = best
    walker: int = chain.occupant[best]
    if clock.recovered == SEARCHING and has_reached(rules.recovery, chain.weights[walker]):
        clock.recovered = clock.time
    return walker


@formula
def _add_to_totals(totals: Floats, answer: Floats, sweeps: int, time: int, burn_in: int) -> None:
    total = totals[0]
    for site in range(answer.size):
        total[site] += sweeps * answer[site]
    if time == burn_in or (burn_in < 0 and time & (time - 1) == 0):
        copy(totals[1], totals[2])
        copy(total, totals[1])


@formula
def _couple(chain: Chain, coupling: float, own: int) -> None:
    """Set the field that the other replicas exert on replica `own`."""
    field = chain.field
    for site in range(field.size):
        field[site] = -chain.weights[own, site]
    for walker in range(len(chain.weights)):
        weights = chain.weights[walker]
        for site in range(field.size):
            field[site] += weights[site]
    for site in range(field.size):
        field[site] *= coupling


@formula
def _log(chain: Chain) -> None:
    row = chain.clock.stops
    for rung, walker in enumerate(chain.occupant):
        copy(chain.weights[walker], chain.log_weights[row, rung])
        chain.log_energy[row, rung] = chain.energy[walker]
        chain.log_accepted[row, rung] = chain.accepted[rung]
    chain.log_answer[row] = chain.clock.answer
    chain.clock.stops += 1

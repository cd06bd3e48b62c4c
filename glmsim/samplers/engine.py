"""Running chains: making their state, calling the kernel in short bursts, and keeping records."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..compiled import random
from ..compiled.threads import thread_map
from ..compiled.vectors import BIT_LANES, aligned_copy, padded
from ..model import Instance, losses
from ..trajectory import State
from . import records
from .chain import CLOCK, PLANTED, Floats, Integers, Moves, Problem
from .driver import Chain, Rules, driver
from .records import Log
from .temperatures import for_kernels
from .timetable import Timetable

_BURST = 2**27  # matrix entries read in one call of the kernel, which Ctrl-C has to wait for
_LOG_SIZE = 2**18  # weights that a chain logs before they are turned into records
_SCHEDULE_CHUNK = 2**12
_WORTH_THREADS = 2**24  # matrix entries to read for each chain


def clocks(state: State) -> Any:
    """Return the chains' counters as a structured view."""
    return state["clock"].view(CLOCK)[:, 0]


@dataclass(frozen=True)
class Engine:
    """One sampler's settings, resolved for one instance."""

    instance: Instance
    loss: str
    moves: Moves
    rules: Rules
    timetable: Timetable
    snapshots: bool
    #: The temperature of each of the given sweeps, counted from 0, or one number for all.
    schedule: Callable[[Integers], Floats] | float

    def begin(self, starts: Floats, seeds: list[np.random.SeedSequence], planted: Any) -> State:
        """Return the state of chains at `starts`, whose axes are (chain, walker, site)."""
        chains = [self._new_chain(*pair) for pair in zip(starts, seeds, strict=True)]
        state = {name: np.stack([chain[name] for chain in chains]) for name in chains[0]}
        clocks(state)["recovered"][planted] = PLANTED
        state["kept"] = np.zeros(1, np.int64)  # stops already turned into records
        return state | _log_arrays(self.now(state).rows(slice(0)))

    def advance(self, state: State, seconds: float) -> State:
        """Run the chains for about `seconds`, and for at least one burst."""
        deadline = time.monotonic() + seconds
        state = {
            name: np.require(values, requirements=["C", "A", "W"]) for name, values in state.items()
        }
        state["margins"] = aligned_copy(state["margins"])
        records.make_room(state, self.timetable, self.instance, self.now(state), self.snapshots)
        log, clock, sweeps = self._roomy_log(state), clocks(state), self.timetable.sweeps
        while True:
            stops = self.timetable.stops[state["kept"][0] :]
            end = sweeps if stops.size <= log.answer.shape[1] else stops[log.answer.shape[1] - 1]
            stops = stops[: log.answer.shape[1]]
            self._run_chains(state, log, stops, int(end), deadline)
            self._keep_common_rows(state, log, stops)
            if finished(state, self.timetable, self.rules.halts) or time.monotonic() >= deadline:
                break
        if np.isnan(state["energy"]).any():
            raise FloatingPointError(
                f"the {self.loss} loss of {self.instance.model.channel!r} is NaN"
            )
        return state | _log_arrays(log.rows(slice(clock["stops"].max())))

    def now(self, state: State) -> Log:
        """Return the present state as a log of one row."""
        order, binary = state["occupant"], self.instance.model.prior.binary
        weights = np.take_along_axis(state["weights"], order[:, :, None], 1)
        energy = np.take_along_axis(state["energy"], order, 1)
        rows = weights.astype(np.int8) if binary else weights, energy, state["accepted"]
        return Log._make(values[:, None] for values in (*rows, clocks(state)["answer"]))

    def temperatures(self, sweeps: Integers) -> Floats:
        """Return the temperature of each of the given sweeps."""
        return (
            self.schedule(sweeps)
            if callable(self.schedule)
            else np.full(sweeps.shape, self.schedule)
        )

    def _new_chain(self, weights: Floats, seed: np.random.SeedSequence) -> State:
        instance, (walkers, n) = self.instance, weights.shape
        margins = np.zeros((walkers, padded(instance.m, BIT_LANES)))
        margins[:, : instance.m] = [instance.matrix.unscaled_times(x) for x in weights]
        z = instance.matrix.scale * margins[:, : instance.m]
        clock = np.zeros(1, CLOCK)
        clock["recovered"] = clock["table"] = -1
        return {
            "clock": clock.view(np.int64),
            "stream": random.stream(np.random.SFC64(seed)),
            "weights": weights,
            "margins": margins,
            "energy": losses.values(self.loss, instance.model.channel, instance.y, z).sum(-1),
            "occupant": np.arange(walkers),
            **{name: np.zeros(walkers, np.int64) for name in ("accepted", "swaps", "legs")},
            "totals": np.zeros((3, n)),
            "ceiling": np.zeros(1),
            **self.moves.initial(walkers),
        }

    def _roomy_log(self, state: State) -> Log:
        """Return a log with the rows that `state` carries, and space for more."""
        carried = Log(*(state[f"log_{name}"] for name in Log._fields))
        rows = min(max(1, _LOG_SIZE // state["weights"][0].size), self.timetable.stops.size)
        log = Log(*(np.zeros((len(v), rows, *v.shape[2:]), v.dtype) for v in carried))
        for target, values in zip(log, carried, strict=True):
            target[:, : values.shape[1]] = values
        return log

    def _run_chains(
        self, state: State, log: Log, stops: Integers, end: int, deadline: float
    ) -> None:
        """Run each chain to time `end`, or until `deadline`. The first always gets one burst."""
        arrays = {name: values for name, values in state.items() if name != "kept"}
        arrays |= {f"log_{name}": values for name, values in log._asdict().items()}
        clock = clocks(state)
        waiting = [k for k in range(len(clock)) if self._behind(clock[k], stops, end)]

        def run(k: int) -> None:
            if k == waiting[0] or time.monotonic() < deadline:
                own = {name: values[k] for name, values in arrays.items()}
                # Moves write these all the time, so they must not share a cache line with another
                # thread's.
                hot = {name: aligned_copy(own[name]) for name in ("clock", "stream", "energy")}
                self._run_chain(own | hot, stops, end, deadline)
                for name, values in hot.items():
                    own[name][:] = values

        work = (end - int(clock["time"].min())) * state["weights"][0].size
        threaded = work * padded(self.instance.m + 256) > _WORTH_THREADS
        list((thread_map if threaded else map)(run, waiting))

    def _run_chain(self, own: State, stops: Integers, end: int, deadline: float) -> None:
        matrix, clock = self.instance.matrix, own["clock"].view(CLOCK)[0]
        own |= {"clock": clock, "field": np.zeros(matrix.n), "unpacked": matrix.scratch()}
        chain, tools = Chain._make(own[name] for name in Chain._fields), self.moves.tools(own)
        drive, problem = driver(self.moves.sweep), Problem.of(self.instance)
        budget, steady = _BURST // padded(matrix.m + 64), not callable(self.schedule)
        while self._behind(clock, stops, end):
            now = int(clock["time"])
            until = end if steady else min(end, now + _SCHEDULE_CHUNK)
            coming = for_kernels(
                self.temperatures(now + np.arange(1 if steady else max(until - now, 1)))
            )
            drive(problem, tools, chain, self.rules, coming, stops, until, budget)
            if time.monotonic() >= deadline:
                return

    def _behind(self, clock: Any, stops: Integers, end: int) -> bool:
        stopped = self.rules.halts and clock["recovered"] >= 0
        return bool(clock["stops"] < stops.size or (clock["time"] < end and not stopped))

    def _keep_common_rows(self, state: State, log: Log, stops: Integers) -> None:
        """Turn the rows that every chain has reached into records, and move the others up."""
        clock = clocks(state)
        common, filled = clock["stops"].min(), clock["stops"].max()
        if common:
            rows = log.rows(slice(common))
            records.keep(state, self.timetable, self.instance, rows, stops[:common], self.snapshots)
            for values in log:
                values[:, : filled - common] = values[:, common:filled]
            clock["stops"] -= common
            state["kept"] += common


def halted(state: State, halts: bool) -> Any:
    """Return which chains have stopped at recovery."""
    return (clocks(state)["recovered"] >= 0) & halts


def finished(state: State, timetable: Timetable, halts: bool) -> bool:
    """Return whether every chain has ended and all records are kept."""
    ended = halted(state, halts) | (clocks(state)["time"] >= timetable.sweeps)
    return bool(ended.all() and state["kept"][0] == timetable.stops.size)


def _log_arrays(log: Log) -> State:
    return {f"log_{name}": values.copy() for name, values in log._asdict().items()}

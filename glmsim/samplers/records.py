"""From the weights that kernels log to the variables of a trajectory.

Every array here has the chain on its first axis. Sums over sites run along a contiguous last axis
and avoid BLAS, so that their bits do not depend on how many rows are handled at once.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..model import Instance
from ..trajectory import State
from .chain import Floats, Integers
from .timetable import Timetable

#: Overlaps between chains are kept against this many of them, so that their size is not quadratic.
COMPARED_CHAINS = 64


class Log(NamedTuple):
    """What kernels wrote at some stops, on axes (chain, stop, rung)."""

    weights: NDArray[Any]
    energy: Floats
    accepted: Integers
    answer: Integers  # (chain, stop)

    def rows(self, chosen: slice | NDArray[np.bool_]) -> "Log":
        """Return the log of some of the stops."""
        return Log._make(values[:, chosen] for values in self)

    def answers(self) -> NDArray[Any]:
        """Return the weights that stand for each chain, on axes (chain, stop, site)."""
        return np.take_along_axis(self.weights, self.answer[:, :, None, None], 2)[:, :, 0]


def observe(instance: Instance, log: Log, snapshots: bool) -> State:
    """Return the observables at the stops of `log`, on axes (chain, stop, ...)."""
    seen: State = {
        "energy": log.energy / instance.n,
        "accepted": log.accepted,
        "answer": log.answer,
    }
    if instance.teacher is not None:
        seen["overlap"] = _overlap(log.weights, instance.teacher)
    if len(log.weights) > 1:
        answers = log.answers()
        against = [_overlap(answers, other) for other in answers[:COMPARED_CHAINS]]
        seen["chain_overlap"] = np.stack(against, -1)
    if snapshots:
        seen["snapshots"] = log.weights
    return seen


def make_room(
    state: State, timetable: Timetable, instance: Instance, now: Log, snapshots: bool
) -> None:
    """Add to `state` the arrays that records fill, or lengthen them if `sweeps` was raised."""
    chains, _, _, n = now.weights.shape
    for name, values in observe(instance, now, snapshots).items():
        shape = (chains, timetable.times.size, *values.shape[2:])
        _lengthen(state, f"seen_{name}", shape, values.dtype, 0)
    waits = len(timetable.waiting_times)
    _lengthen(state, "correlation", (chains, timetable.lags.size, waits), np.float64, np.nan)
    _lengthen(state, "references", (chains, waits, n), now.weights.dtype, 0)
    _lengthen(state, "samples", (chains, timetable.samples, n), now.weights.dtype, 0)


def keep(
    state: State,
    timetable: Timetable,
    instance: Instance,
    log: Log,
    stops: Integers,
    snapshots: bool,
) -> None:
    """Store in `state` what the trajectory needs of `log`, whose rows are at the times `stops`."""
    rows, places = _matches(stops, timetable.times)
    for name, values in observe(instance, log.rows(rows), snapshots).items():
        state[f"seen_{name}"][:, places] = values
    answers = log.answers()
    for k, wait in enumerate(timetable.waiting_times):
        if wait in stops:
            state["references"][:, k] = answers[:, stops.searchsorted(wait)]
        rows, places = _matches(stops - wait, timetable.lags)
        reference = state["references"][:, k, None]
        state["correlation"][:, places, k] = _overlap(answers[:, rows], reference)
    if ring := timetable.samples:
        rows, places = _matches(stops, timetable.sample_times)
        state["samples"][:, places[-ring:] % ring] = answers[:, rows.nonzero()[0][-ring:]]


def series(
    state: State, timetable: Timetable, instance: Instance, now: Log, snapshots: bool
) -> State:
    """Return each observable over all records and the last sweep, with those times as "time"."""
    last = observe(instance, now, snapshots)
    seen = {name: state[f"seen_{name}"] for name in last} | {"time": timetable.times}
    if timetable.times[-1] < timetable.sweeps:
        last["time"] = np.array([timetable.sweeps])
        seen = {
            name: np.concatenate([v, last[name]], min(1, v.ndim - 1)) for name, v in seen.items()
        }
    return seen


def latest_samples(state: State, timetable: Timetable) -> NDArray[np.float32]:
    """Return the samples after the burn-in, oldest first."""
    places = np.flatnonzero(timetable.sample_times > timetable.discarded)[-timetable.samples :]
    return np.asarray(state["samples"][:, places % timetable.samples], np.float32)


def acceptance(accepted: Integers, elapsed: Integers, n: int) -> Floats:
    """Return the accepted share since the record before: 0 at first, and held after a halt."""
    sweeps = np.diff(elapsed, axis=1, prepend=0)
    share = np.diff(accepted, axis=1, prepend=0) / (n * np.maximum(sweeps, 1.0))[:, :, None]
    latest = np.maximum.accumulate(np.where(sweeps > 0, np.arange(sweeps.shape[1]), 0), axis=1)
    return np.take_along_axis(share, latest[:, :, None], 1)


def _overlap(first: NDArray[Any], second: NDArray[Any]) -> Floats:
    return np.asarray(np.multiply(first, second, order="C").mean(-1))


def _matches(stops: Integers, wanted: Integers) -> tuple[NDArray[np.bool_], Integers]:
    """Return which of `stops` are in the sorted array `wanted`, and where."""
    places = wanted.searchsorted(stops)
    rows = wanted.searchsorted(stops, "right") > places
    return rows, places[rows]


def _lengthen(state: State, name: str, shape: tuple[int, ...], dtype: Any, blank: float) -> None:
    old = state.get(name)
    if old is None or old.shape != shape:
        state[name] = np.full(shape, blank, dtype)
        if old is not None:
            state[name][:, : old.shape[1]] = old

"""The variables of a sampler's trajectory, named and laid out on their dimensions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..trajectory import State
from . import records
from .chain import Floats
from .engine import Engine, clocks, halted
from .temperatures import for_kernels


def variables(
    engine: Engine, state: State, walker_dimension: str | None, coldest_rung: float
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the variables and the coordinates for a finished state."""
    instance, timetable, clock = engine.instance, engine.timetable, clocks(state)
    now = engine.now(state)
    seen = records.series(state, timetable, instance, now, engine.snapshots)
    stopped, time = halted(state, engine.rules.halts), seen["time"]
    elapsed = np.minimum(time, clock["time"][:, None])
    seen["acceptance"] = records.acceptance(seen["accepted"], elapsed, instance.n)
    if engine.snapshots and instance.model.prior.binary:
        # Not int8, in which a user's own dot product would overflow.
        seen["snapshots"] = seen["snapshots"].astype(np.float32)
    estimate = now.answers()[:, 0].astype(np.float64)
    temperature = coldest_rung * engine.temperatures(np.maximum(elapsed - 1, 0))
    found: dict[str, Any] = {"cost": ("time", time * engine.rules.ladder.size)}
    coords: dict[str, Any] = {"chain": np.arange(len(clock)), "time": time}

    for name in ("overlap", "energy", "acceptance", "snapshots"):
        if name in seen:
            site = ("site",) * (name == "snapshots")
            found[name] = (("chain", "time", *site), _of_answer(seen[name], seen["answer"]))
            if walker_dimension:
                dimensions = ("chain", walker_dimension, "time", *site)
                found[f"{name}_by_{walker_dimension}"] = (dimensions, seen[name].swapaxes(1, 2))
    found["current_temperature"] = (("chain", "time"), temperature)
    if instance.teacher is not None:
        found["recovery_time"] = (
            "chain",
            np.where(clock["recovered"] < 0, np.inf, clock["recovered"]),
        )
    if "chain_overlap" in seen:
        found["chain_overlap"] = (
            ("chain", "other_chain", "time"),
            seen["chain_overlap"].swapaxes(1, 2),
        )
        coords["other_chain"] = np.arange(seen["chain_overlap"].shape[-1])
    if timetable.waiting_times:
        found["correlation"] = (
            ("chain", "waiting_time", "lag"),
            state["correlation"].swapaxes(1, 2),
        )
        coords |= {"waiting_time": list(timetable.waiting_times), "lag": timetable.lags}
    found["estimate"] = (("chain", "site"), estimate)
    found |= _averages(engine, state, estimate, stopped)
    found["status"] = ("chain", np.where(stopped, "recovered", "completed"))
    return found, coords


def _of_answer(values: NDArray[Any], answer: NDArray[np.int64]) -> NDArray[Any]:
    """Pick, from axes (chain, time, rung, ...), the rung that was the answer at each time."""
    if values.shape[2] > 1:
        values = np.take_along_axis(
            values, answer.reshape(answer.shape + (1,) * (values.ndim - 2)), 2
        )
    return values[:, :, 0]


def _averages(engine: Engine, state: State, estimate: Floats, stopped: Any) -> dict[str, Any]:
    """Return the mean and the samples after the burn-in.

    Weights from before a halt, or from other temperatures, do not describe where a chain ended.
    Its last weights then stand in for them.
    """
    timetable, totals = engine.timetable, state["totals"]
    later = np.linspace(timetable.discarded, timetable.sweeps - 1, 101).astype(np.int64)
    if np.ptp(np.log(for_kernels(engine.temperatures(later)))) > 1e-9:
        return {"posterior_mean": (("chain", "site"), estimate)}
    before = totals[:, 2 if timetable.burn_in is None else 1]
    mean = (totals[:, 0] - before) / (timetable.sweeps - timetable.discarded)
    found: dict[str, Any] = {
        "posterior_mean": (("chain", "site"), np.where(stopped[:, None], estimate, mean))
    }
    if (timetable.sample_times > timetable.discarded).any():
        samples = records.latest_samples(state, timetable)
        samples[stopped] = estimate[stopped, None]
        found["samples"] = (("chain", "sample", "site"), samples)
    return found

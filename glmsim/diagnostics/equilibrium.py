"""A verdict on equilibration that asks for evidence, rather than for no sign of trouble."""

import numpy as np
import xarray as xr

from .intervals import count_runs, grouped, student_interval
from .runs import (
    Results,
    after_burn_in,
    end_time,
    in_kind,
    late_times,
    pair_overlaps,
    recorded,
    time_mean,
    where_recorded,
)
from .status import finished, has_status, missing, on_any_run, planned
from .weights import MOST_MEMORY, with_spread

# Each chain must have moved each weight once on average.
_FEWEST_MOVES = 1.0
_DRIFT_CONFIDENCE = 0.999
# How often chains that only just mix well enough may fail by the luck of their worst weight.
_FALSE_ALARMS = 0.01


def equilibration(results: Results, *, burn_in: float = 0.5) -> xr.Dataset | xr.DataTree:
    """Whether the chains have equilibrated, and if not, why.

    A chain that is frozen or ageing has a steady energy and a short autocorrelation time, so the
    verdict rests on comparing independent chains, weight by weight. It holds only if it holds for
    every weight on every instance, and no run is missing; select an instance with
    ``.sel(instance=...)`` to judge it alone. Chains that all explore one metastable state pass: no
    finite run can tell that from full equilibrium. The arguments are those of `plateau`.

    Returns
    -------
    xarray.Dataset
        ``equilibrated``, the ``reason`` in words, and three of its grounds, each for the worst
        instance. ``moves`` counts accepted moves per weight after burn-in. ``memory`` is the share
        of a weight's thermal variance left in its time average: about one over the number of
        independent samples, and near 1 in a glass. ``worst_memory`` is that of the worst single
        weight, and far noisier. For a campaign, a tree of these.
    """
    named = with_spread(results)
    return in_kind(where_recorded(lambda name: judge(named[name], burn_in), named), results)


def judge(runs: xr.Dataset, burn_in: float = 0.5) -> xr.Dataset:
    """The verdict on one algorithm's runs from `with_spread`."""
    dims = ["sample", "repeat"]
    temperature = recorded(runs, "current_temperature")
    records = late_times(runs, temperature, burn_in).sum("time")
    temperature = after_burn_in(runs, temperature, burn_in)
    moves = grouped(_moves(runs, burn_in)).min(dims)
    memory, nothing = _memory(runs, burn_in), xr.DataArray(np.nan)
    chance = runs.get("worst_chance", nothing)
    instances = planned(runs).any({"chain"} & set(planned(runs).dims))
    # A NaN or an infinity would hide any drift.
    levels = sum(time_mean(x, late_times(runs, x, burn_in)) for x in _series(runs))
    not_finite = memory.isnull() | ~np.isfinite(levels)
    unmixed = chance * count_runs(instances) < _FALSE_ALARMS
    objections = {
        "no run has finished": ~on_any_run(finished(runs)),
        "the temperature changes": on_any_run(temperature.max("time") > temperature.min("time")),
        "stopped at recovery": on_any_run(has_status(runs, "recovered")),
        "undecided: too few records after burn-in": records < 2,
        "frozen: too few moves were accepted": ~(moves >= _FEWEST_MOVES),
        "undecided: needs the posterior means of two or more chains": ~on_any_run(memory.notnull()),
        "slow or ageing: the chains' averages disagree": on_any_run(memory > MOST_MEMORY),
        "slow: some weights have not mixed": on_any_run(unmixed),
        "ageing: the energy or the overlap still drifts": _drifts(runs, burn_in),
        "undecided: some runs are pending or failed": on_any_run(missing(runs)),
        "undecided: some records are not finite": on_any_run(planned(runs) & not_finite),
        "undecided: needs samples=2 or more to judge each weight": on_any_run(
            instances & chance.isnull()
        ),
    }
    reason = xr.DataArray("equilibrated")
    for objection, holds in reversed(objections.items()):
        reason = reason.where(~holds, objection)
    grounds = {"memory": memory, "worst_memory": runs.get("worst_memory", nothing)}
    worst = {name: grouped(each).max(dims).broadcast_like(moves) for name, each in grounds.items()}
    verdict = {"equilibrated": reason == "equilibrated", "reason": reason}
    return xr.Dataset(verdict | worst | {"moves": moves})


def _series(runs: xr.Dataset) -> list[xr.DataArray]:
    """The variables that must have settled."""
    return [recorded(runs, name) for name in ("energy", "overlap") if name in runs]


def _moves(runs: xr.Dataset, burn_in: float) -> xr.DataArray:
    """Accepted moves per weight after burn-in. A sweep attempts one."""
    acceptance = after_burn_in(runs, recorded(runs, "acceptance"), burn_in)
    return acceptance.mean("time") * end_time(acceptance) * (1 - burn_in)


def _memory(runs: xr.Dataset, burn_in: float) -> xr.DataArray:
    """The spread of the time averages over that of single configurations, x·x/N − q."""
    if "spread" not in runs or runs.sizes.get("chain", 1) < 2:
        return xr.DataArray(np.nan)
    overlaps = after_burn_in(runs, recorded(runs, "chain_overlap"), burn_in)
    dims = ["chain", "other_chain", "time"]
    own = overlaps.where(overlaps["chain"] == overlaps["other_chain"]).mean(dims)
    variance = own - pair_overlaps(runs, burn_in).mean(dims)
    # Chains that always coincide have explored nothing.
    return (runs["spread"] / variance).where(variance != 0, 1.0)


def _drifts(runs: xr.Dataset, burn_in: float) -> xr.DataArray:
    """Whether the two halves of the time after burn-in differ by more than chance allows."""
    drifts = xr.DataArray(False)
    for whole in _series(runs):
        values = after_burn_in(runs, whole, burn_in)
        second = after_burn_in(runs, whole, (1 + burn_in) / 2)
        change = second.mean("time") - values.where(second.isnull()).mean("time")
        interval = student_interval(change, _DRIFT_CONFIDENCE)
        drifts = drifts | (interval["low"] > 0) | (interval["high"] < 0)
    return drifts

"""A verdict on equilibration that asks for evidence, rather than for no sign of trouble."""

import numpy as np
import xarray as xr

from .intervals import grouped, mean_interval
from .runs import (
    REPEATS,
    Results,
    after_burn_in,
    by_algorithm,
    end_time,
    finished,
    in_kind,
    pair_overlaps,
    recorded,
    where_recorded,
)

# Each chain must hold ten independent samples, and have moved each weight once on average.
MOST_MEMORY = 0.1
_FEWEST_MOVES = 1.0
_DRIFT_CONFIDENCE = 0.999


def equilibration(results: Results, *, burn_in: float = 0.5) -> xr.Dataset | xr.DataTree:
    """Whether the chains have equilibrated, and if not, why.

    A chain that is frozen or ageing has a steady energy and a short autocorrelation time, so the
    verdict rests on comparing independent chains, weight by weight. It holds only if it holds on
    every instance; select one with ``.sel(instance=...)`` to judge it alone. Chains that all
    explore one metastable state pass: no finite run can tell that from full equilibrium.

    Parameters
    ----------
    results
        A sampler's trajectory, one algorithm of a campaign, or a whole campaign.
    burn_in
        The share of each run to discard.

    Returns
    -------
    xarray.Dataset
        ``equilibrated``, the ``reason`` in words, and two of its grounds, each for the worst
        instance. ``moves`` counts accepted moves per weight after burn-in. ``memory`` is the share
        of a weight's thermal variance left in its time average: about one over the number of
        independent samples, and near 1 in a glass. For a campaign, a tree of these.
    """
    answers = where_recorded(lambda runs: judge(runs, burn_in), with_spread(results))
    return in_kind(answers, results)


def with_spread(results: Results) -> dict[str, xr.Dataset]:
    """Each algorithm's runs, with the `spread` between the time averages of their chains.

    A campaign keeps those averages in a group for each N. They are read one instance at a time.
    """
    named = by_algorithm(results)
    for name, runs in named.items():
        if "posterior_mean" in runs:
            named[name] = runs.assign(spread=_spread(runs["posterior_mean"], runs))
        elif isinstance(results, xr.DataTree) and "n" in runs.coords:
            node = results if results.data_vars else results[name]
            spreads = [
                _spread(group.dataset["posterior_mean"], runs).expand_dims(n=[n])
                for n in np.ravel(runs["n"])
                if (group := node.children.get(f"n={n}")) and "posterior_mean" in group
            ]
            if spreads:
                spread = xr.concat(spreads, "n", join="outer")
                named[name] = runs.assign(spread=spread if runs["n"].dims else spread.squeeze("n"))
    return named


def _spread(means: xr.DataArray, runs: xr.Dataset) -> xr.DataArray:
    """The variance between chains of a weight's time average, averaged over the weights."""
    if means.sizes.get("chain", 1) < 2:
        return xr.DataArray(np.nan)
    means = means.transpose(..., "chain", "site")
    spread = xr.DataArray(np.empty(means.shape[:-2]), dims=means.dims[:-2])
    for index in np.ndindex(spread.shape):
        chains = means.variable[index].values.astype(float)
        if runs.attrs.get("symmetric"):
            chains *= np.where(chains @ chains[0] < 0, -1, 1)[:, None]
        spread.values[index] = chains.var(axis=0, ddof=1).mean()
    return spread.assign_coords({dim: means[dim].values for dim in spread.dims})


def judge(runs: xr.Dataset, burn_in: float = 0.5) -> xr.Dataset:
    """The verdict on one algorithm's runs from `with_spread`."""

    def on_any_run(flags: xr.DataArray) -> xr.DataArray:
        return flags.any([dim for dim in REPEATS if dim in flags.dims])

    temperature = after_burn_in(recorded(runs, "current_temperature"), burn_in)
    moves = grouped(_moves(runs, burn_in)).min(["sample", "repeat"])
    memory = grouped(_memory(runs, burn_in)).max(["sample", "repeat"])
    objections = {
        "no run has finished": ~on_any_run(finished(runs)),
        "the temperature changes": on_any_run(temperature.max("time") > temperature.min("time")),
        "stopped at recovery": on_any_run(runs["status"] == "recovered"),
        "frozen: too few moves were accepted": ~(moves >= _FEWEST_MOVES),
        "undecided: needs the posterior means of two or more chains": memory.isnull(),
        "slow or ageing: the chains' averages disagree": memory > MOST_MEMORY,
        "ageing: the energy or the overlap still drifts": _drifts(runs, burn_in),
    }
    reason = xr.DataArray("equilibrated")
    for objection, holds in reversed(objections.items()):
        reason = reason.where(~holds, objection)
    verdict = {"equilibrated": reason == "equilibrated", "reason": reason}
    return xr.Dataset(verdict | {"memory": memory.broadcast_like(moves), "moves": moves})


def _moves(runs: xr.Dataset, burn_in: float) -> xr.DataArray:
    """Accepted moves per weight after burn-in. A sweep attempts one."""
    acceptance = after_burn_in(recorded(runs, "acceptance"), burn_in)
    return acceptance.mean("time") * end_time(acceptance) * (1 - burn_in)


def _memory(runs: xr.Dataset, burn_in: float) -> xr.DataArray:
    """The spread of the time averages over that of single configurations, x·x/N − q."""
    if "spread" not in runs or runs.sizes.get("chain", 1) < 2:
        return xr.DataArray(np.nan)
    overlaps = after_burn_in(recorded(runs, "chain_overlap"), burn_in)
    dims = ["chain", "other_chain", "time"]
    own = overlaps.where(overlaps["chain"] == overlaps["other_chain"]).mean(dims)
    variance = own - pair_overlaps(runs, burn_in).mean(dims)
    # Chains that always coincide have explored nothing.
    return (runs["spread"] / variance).where(variance != 0, 1.0)


def _drifts(runs: xr.Dataset, burn_in: float) -> xr.DataArray:
    """Whether the two halves of the time after burn-in differ by more than chance allows."""
    drifts = xr.DataArray(False)
    for variable in {"energy", "overlap"} & set(runs.data_vars):
        values = after_burn_in(recorded(runs, str(variable)), burn_in)
        second = after_burn_in(values, (1 + burn_in) / 2)
        change = second.mean("time") - values.where(second.isnull()).mean("time")
        interval = mean_interval(change, _DRIFT_CONFIDENCE)
        drifts = drifts | (interval["low"] > 0) | (interval["high"] < 0)
    return drifts

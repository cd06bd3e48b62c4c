"""Who finds the teacher, and how soon."""

import bisect
import functools
from collections.abc import Sequence

import numpy as np
import xarray as xr

from .. import checks
from .intervals import Array, binomial_interval, each_cell, grouped, tail
from .runs import end_time, last, per_algorithm, recorded

Budget = float | Sequence[float] | None


@per_algorithm
def recovery_probability(
    runs: xr.Dataset, /, *, budget: Budget = None, confidence: float = 0.95
) -> xr.Dataset:
    """The probability that one chain on a fresh instance finds the teacher.

    Parameters
    ----------
    runs
        A trajectory, one algorithm of a campaign, or a whole campaign.
    budget
        Count only recoveries within this cost, in single-chain sweeps or GAMP iterations. A list
        gives a ``budget`` dimension. By default every run has its whole budget.
    confidence
        The least rate at which the interval covers the true probability.

    Returns
    -------
    xarray.Dataset
        ``value``, the Clopper-Pearson interval from ``low`` to ``high``, and the counts of
        independent ``samples``, of ``runs``, of those that ``found`` the teacher, and of those
        ``undecided`` because they ended before `budget`. Undecided runs are failures for ``value``
        and ``low``, and successes for ``high``.
    """
    found, undecided = outcomes(runs, budget)
    interval = functools.partial(binomial_interval, outside=tail(confidence))
    dims, names = ["sample", "repeat"], ["value", "low", "high"]
    answer = each_cell(interval, [found], dims, names)
    if undecided.any():
        answer["high"] = each_cell(interval, [found + undecided], dims, names)["high"]
    return answer.assign(
        samples=found.notnull().any("repeat").sum("sample"),
        runs=found.count(dims),
        found=(found == 1).sum(dims),
        undecided=undecided.sum(dims),
    )


@per_algorithm
def time_to_recovery(
    runs: xr.Dataset, /, *, quantile: float = 0.5, cost: bool = False, confidence: float = 0.95
) -> xr.Dataset:
    """The time by which half of all runs have found the teacher.

    A run that ends without the teacher is censored: it counts as slower than its budget, by an
    unknown amount. Runs at one point of a campaign share a budget, so this is the Kaplan-Meier
    quantile, and its interval inverts that of `recovery_probability`.

    Parameters
    ----------
    runs
        A trajectory, one algorithm of a campaign, or a whole campaign.
    quantile
        The share of runs to wait for. Lower it where few succeed.
    cost
        Measure in single-chain sweeps, which is fair to algorithms with replicas or rungs.
    confidence
        The least rate at which the interval covers the true quantile.

    Returns
    -------
    xarray.Dataset
        ``value``, ``low``, ``high``, the number of independent ``samples``, and the ``budget``
        up to which runs were watched. An infinite ``value`` or ``high`` means "beyond ``budget``".
    """
    quantile = checks.number("quantile", quantile, above=0, at_most=1)
    times, ends = map(grouped, _times_and_ends(runs, checks.flag("cost", cost)))
    estimator = functools.partial(_censored_quantile, quantile=quantile, outside=tail(confidence))
    names = ["value", "low", "high", "budget"]
    answer = each_cell(estimator, [times, ends], ["sample", "repeat"], names)
    return answer.assign(samples=times.notnull().any("repeat").sum("sample"))


def outcomes(runs: xr.Dataset, budget: Budget) -> tuple[xr.DataArray, xr.DataArray]:
    """Whether each run found the teacher (1, 0, or NaN if missing), and whether it is undecided."""
    if budget is None:
        times = recorded(runs, "recovery_time")
        found, undecided = times < np.inf, xr.zeros_like(times, bool)
    else:
        times, ends = _times_and_ends(runs, cost=True)
        limit = _budgets(budget)
        found, undecided = times <= limit, (times == np.inf) & (ends < limit)
        if "status" in runs:
            # A run that converged or diverged would gain nothing from more time.
            undecided &= runs["status"] == "completed"
    return grouped(found.where(times.notnull())), grouped(undecided)


def _budgets(budget: float | Sequence[float]) -> xr.DataArray:
    values = [checks.number("budget", value, at_least=0) for value in np.ravel(budget).tolist()]
    if not values:
        raise ValueError("budget must hold at least one value")
    limits = xr.DataArray(values, coords={"budget": values})
    return limits if np.ndim(budget) else limits.squeeze()


def _times_and_ends(runs: xr.Dataset, cost: bool) -> tuple[xr.DataArray, xr.DataArray]:
    """When each run found the teacher and when it ended, in time or in cost."""
    times, overlap = recorded(runs, "recovery_time"), recorded(runs, "overlap")
    if "time" not in overlap.dims:
        ends = xr.full_like(times, np.inf)
    elif cost and "cost" in runs:
        costs = recorded(runs, "cost")
        clocks = [[], ["time"], ["time"]]
        times = xr.apply_ufunc(
            _cost_at, times, runs["time"], costs, input_core_dims=clocks, vectorize=True
        )
        ends = last(costs)
    else:
        ends = end_time(overlap)
    return times, ends.broadcast_like(times)


def _cost_at(moment: float, time: Array, cost: Array) -> float:
    known = np.isfinite(cost)
    return float(np.interp(moment, time[known], cost[known]) if np.isfinite(moment) else moment)


def _censored_quantile(
    times: Array, ends: Array, quantile: float, outside: float
) -> tuple[float, float, float, float]:
    present = ~np.isnan(times)
    if not present.any():
        return np.nan, np.nan, np.nan, np.nan
    # Up to the first censoring every run is in view, so the share recovered needs no correction.
    censored = np.isinf(times)
    horizon = ends[censored].min() if censored.any() else ends[present].max()
    moments = np.unique(np.append(times[~censored & (times <= horizon)], 0.0))

    def first_reaching(which: int) -> float:
        def share(moment: float) -> float:
            return binomial_interval(np.where(present, times <= moment, np.nan), outside)[which]

        index = bisect.bisect_left(moments, quantile - 1e-12, key=share)
        return float(moments[index]) if index < moments.size else np.inf

    # The highest plausible share reaches the quantile first, and so gives the lowest time.
    return first_reaching(0), min(first_reaching(2), horizon), first_reaching(1), horizon

"""How long a chain takes to forget where it was."""

import functools
import math

import numpy as np
import xarray as xr
from scipy import fft, special

from .. import checks
from .intervals import Array, each_cell, grouped, mean_interval, tail
from .runs import NotRecordedError, after_burn_in, pair_overlaps, per_algorithm, recorded

# Sokal's window, and the shortest series that is trusted, both in autocorrelation times.
_WINDOW = 5
_SHORTEST = 50


@per_algorithm
def relaxation_time(
    runs: xr.Dataset,
    /,
    *,
    limit: float | xr.DataArray | None = None,
    burn_in: float = 0.5,
    confidence: float = 0.95,
) -> xr.Dataset:
    """The lag at which C(t_w, t_w + t) has come within 1/e of its limit, for each waiting time.

    C does not decay to zero: a chain that has forgotten its past still shares with it the
    overlap q of any two chains. A time that grows with t_w is the mark of ageing.

    Parameters
    ----------
    runs
        Runs of a sampler with ``waiting_times=``, or a campaign that has some.
    limit
        The limit q, such as ``thermal_state(...).replica_overlap``. By default it is measured
        between the chains of each instance, which needs two or more.
    burn_in
        The share of each run to discard before measuring q.
    confidence
        The rate at which the interval covers the true time.

    Returns
    -------
    xarray.Dataset
        ``value``, ``low``, ``high``, the number of independent ``samples``, and the longest lag,
        ``budget``. An infinite ``value`` or ``high`` means "beyond ``budget``".
    """
    correlation = recorded(runs, "correlation").sortby("lag")
    if limit is None:
        limit = pair_overlaps(runs, burn_in).mean(["chain", "other_chain", "time"])
    elif not isinstance(limit, xr.DataArray):
        limit = checks.number("limit", limit)
    decaying: xr.DataArray = correlation - limit
    excess = mean_interval(decaying - decaying.isel(lag=0, drop=True) / math.e, confidence)
    inputs = [excess["value"], excess["low"], excess["high"], excess["lag"]]
    answer = each_cell(_crossings, inputs, ["lag"], ["value", "low", "high", "budget"])
    return answer.assign(samples=excess["samples"].max("lag"))


@per_algorithm
def autocorrelation_time(
    runs: xr.Dataset, /, variable: str = "energy", *, burn_in: float = 0.5, confidence: float = 0.95
) -> xr.Dataset:
    """The sweeps per independent sample of a variable: τ = 1 + 2 Σ ρ(t), times the record spacing.

    The sum stops at five times τ (Sokal's window). Fluctuations are taken about the mean of all
    chains on the instance, so chains that are stuck in different places never look decorrelated.

    Parameters
    ----------
    runs
        Runs with evenly spaced records (``record=k``), or a campaign that has some.
    variable
        A variable recorded against time.
    burn_in
        The share of each run to discard.
    confidence
        The rate at which the interval covers the true time.

    Returns
    -------
    xarray.Dataset
        The mean ``value`` over instances, ``low``, ``high``, the number of ``samples``, and how
        many of them are ``unresolved``: frozen, or shorter than fifty times τ. One such instance
        makes ``value`` infinite, since leaving out the slowest would flatter the rest.
    """
    series = after_burn_in(recorded(runs, variable), burn_in)
    series = series.expand_dims([dim for dim in ("instance", "chain") if dim not in series.dims])
    estimator = functools.partial(_integrated_time, time=series["time"].values)
    each = each_cell(estimator, [series], ["chain", "time"], ["time", "relative_error"])
    unresolved = (grouped(each["time"]) == np.inf).sum(["sample", "repeat"])
    answer = mean_interval(each["time"].where(each["time"] < np.inf), confidence)
    # One instance has no scatter to show, but the estimator's own variance is known.
    factor = np.exp(-special.ndtri(tail(confidence)) * each["relative_error"].max("instance"))
    several, value = answer["samples"] > 1, answer["value"]
    low = answer["low"].where(several, value / factor).clip(min=0)
    high = answer["high"].where(several, value * factor)
    return xr.Dataset(
        {
            "value": value.where(unresolved == 0, np.inf),
            "low": low.where(unresolved == 0),
            "high": high.where(unresolved == 0, np.inf),
            "samples": answer["samples"] + unresolved,
            "unresolved": unresolved,
        }
    )


def _crossings(mean: Array, low: Array, high: Array, lag: Array) -> tuple[float, ...]:
    """Where the mean and the two edges of its band first fall to zero, and the longest lag."""
    known = np.isfinite(mean)
    if not known.any():
        return np.nan, np.nan, np.nan, np.nan
    value, earliest, latest = (_first_zero(c[known], lag[known]) for c in (mean, low, high))
    return value, np.minimum(earliest, lag[known][-1]), latest, lag[known][-1]


def _first_zero(curve: Array, lag: Array) -> float:
    if np.isnan(curve).all():
        return np.nan
    # The test is strict, so that a chain which never moves never counts as relaxed.
    below = np.flatnonzero(curve < -1e-12)
    if below.size == 0:
        return np.inf
    ends = [below[0], max(below[0] - 1, 0)]
    return float(np.interp(0.0, curve[ends], lag[ends]))


def _integrated_time(chains: Array, time: Array) -> tuple[float, float]:
    """τ of one instance's chains, and its relative standard error (Madras and Sokal)."""
    chains = chains[np.isfinite(chains).any(axis=1)]
    if chains.size == 0:
        return np.nan, np.nan
    known = np.isfinite(chains).all(axis=0)
    chains, spacing = _evenly_spaced(chains[:, known], time[known])
    length = chains.shape[1]
    if (np.ptp(chains, axis=1) == 0).any():
        return np.inf, np.nan
    size = fft.next_fast_len(2 * length, real=True)
    power = (abs(fft.rfft(chains - chains.mean(), size)) ** 2).mean(axis=0)
    covariance = fft.irfft(power, size)[:length] / (length - np.arange(length))
    sums = 2 * np.cumsum(covariance) / covariance[0] - 1
    window = int(np.argmax(np.arange(length) >= _WINDOW * np.maximum(sums, 1)))
    share = (2 * window + 1) / chains.size
    # Subtracting the measured mean lowers the sum by this share of itself.
    tau = sums[window] * (1 + share)
    if window == 0 or length < _SHORTEST * max(tau, 1):
        return np.inf, np.nan
    return tau * spacing, np.sqrt(2 * share)


def _evenly_spaced(chains: Array, time: Array) -> tuple[Array, float]:
    """The records without the last sweep if it is off the beat, and their spacing."""
    steps = np.diff(time)
    if steps.size < 3 or not np.allclose(steps[:-1], steps[0]):
        raise NotRecordedError(
            "an autocorrelation time needs many evenly spaced records: run a sampler with record=1"
        )
    return (chains if np.isclose(steps[-1], steps[0]) else chains[:, :-1]), float(steps[0])

"""Averages over instances, with error bars."""

import xarray as xr

from .intervals import mean_interval
from .runs import after_burn_in, last, per_algorithm, recorded


@per_algorithm
def average(
    runs: xr.Dataset, /, variable: str = "overlap", *, confidence: float = 0.95
) -> xr.Dataset:
    """The mean of a recorded variable over instances, at every time.

    Parameters
    ----------
    runs
        A trajectory, one algorithm of a campaign, or a whole campaign.
    variable
        The name of any variable of the runs.
    confidence
        The rate at which the interval covers the true mean.

    Returns
    -------
    xarray.Dataset
        ``value``, its standard ``error``, Student's interval from ``low`` to ``high``, and the
        number of independent ``samples``. One sample gives no interval (NaN).
    """
    return mean_interval(recorded(runs, variable), confidence)


@per_algorithm
def final(
    runs: xr.Dataset, /, variable: str = "overlap", *, confidence: float = 0.95
) -> xr.Dataset:
    """The mean over instances of each run's last record. See `average` for the arguments."""
    return mean_interval(last(recorded(runs, variable)), confidence)


@per_algorithm
def plateau(
    runs: xr.Dataset,
    /,
    variable: str = "overlap",
    *,
    burn_in: float = 0.5,
    confidence: float = 0.95,
) -> xr.Dataset:
    """The level at which runs stall: the late-time mean of those that never found the teacher.

    Runs that escaped would pull the mean to a value at which no chain ever sat. `burn_in` is the
    share of each run to discard; see `average` for the other arguments.

    Returns
    -------
    xarray.Dataset
        As `average`, and NaN where every run found the teacher.
    """
    levels = after_burn_in(recorded(runs, variable), burn_in).mean("time")
    if "recovery_time" in runs:
        levels = levels.where(~(runs["recovery_time"] < float("inf")))
    return mean_interval(levels, confidence)

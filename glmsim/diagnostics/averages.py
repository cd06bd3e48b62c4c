"""Averages over instances, with error bars."""

import numpy as np
import xarray as xr

from .intervals import mean_interval
from .runs import (
    fitted,
    late_times,
    need_records,
    per_algorithm,
    record_times,
    recorded,
    time_mean,
    value_range,
)
from .status import has_status, planned, planted

_FEWEST_RECORDS = 2  # one record cannot show that a run has stalled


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
        number of independent ``samples``. One sample gives no interval (NaN). ``missing`` counts
        the runs that are pending, failed or NaN there. They are left out of ``value``, and the
        interval allows for anything that they could hold: it is infinite unless the variable is
        bounded, as the overlap of ±1 weights is.
    """
    values = recorded(runs, variable)
    return mean_interval(values, confidence, planned(runs), value_range(runs, variable))


@per_algorithm
def final(
    runs: xr.Dataset, /, variable: str = "overlap", *, confidence: float = 0.95
) -> xr.Dataset:
    """The mean over instances of each run's last record. See `average` for the arguments."""
    values = recorded(runs, variable)
    if "time" in values.dims:
        times = record_times(runs, values)
        values = time_mean(values, times == times.max("time"))
    return mean_interval(values, confidence, planned(runs), value_range(runs, variable))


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

    Runs that escaped would pull the mean to a value at which no chain ever sat. A run that started
    on the teacher has not found it, and counts. `burn_in` is the share of each run to discard; see
    `average` for the other arguments.

    Returns
    -------
    xarray.Dataset
        As `average`, and NaN where every run found the teacher.
    """
    values = recorded(runs, variable)
    late = late_times(runs, values, burn_in)
    need_records(runs, late, _FEWEST_RECORDS, "a plateau")
    levels = time_mean(values, late).where(late.sum("time") >= _FEWEST_RECORDS)
    escaped = has_status(runs, "recovered")
    if "recovery_time" in runs:
        escaped = escaped | ((recorded(runs, "recovery_time") < np.inf) & ~planted(runs))
    stalled = fitted(planned(runs) & ~escaped, levels)
    return mean_interval(levels.where(stalled), confidence, stalled, value_range(runs, variable))

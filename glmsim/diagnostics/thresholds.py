"""An algorithm's threshold, from its success curves."""

import functools
from collections.abc import Callable

import numpy as np
import xarray as xr
from scipy import optimize, special

from .. import checks
from .intervals import Array, each_cell, effective_trials, tail
from .recovery import Budget, outcomes
from .runs import NotRecordedError, per_algorithm


@per_algorithm
def threshold(
    runs: xr.Dataset, /, *, budget: Budget = None, confidence: float = 0.95
) -> xr.Dataset:
    """The α at which half of the runs find the teacher, for each N, budget and scanned value.

    The success curve is fitted with 1 / (1 + exp(−(α − value) / width)) by maximum likelihood.
    The interval is that of the profile likelihood, which stays honest when the curve jumps from
    0 to 1 between two grid points: it then spans most of the gap. `extrapolate` takes the
    answer to infinite N or budget.

    Parameters
    ----------
    runs
        One algorithm of a campaign over several α, or the whole campaign.
    budget, confidence
        As in `recovery_probability`.

    Returns
    -------
    xarray.Dataset
        ``value``, ``low``, ``high``, ``width``, and the fewest ``samples`` at any α. Nothing is
        extrapolated in α: what lies beyond the grid is ±∞, and with no runs it is NaN.
    """
    if runs.sizes.get("alpha", 1) < 2:
        raise NotRecordedError("a threshold needs a campaign with at least two values of alpha")
    found = outcomes(runs, budget)[0].sortby("alpha")
    curves = each_cell(effective_trials, [found], ["sample", "repeat"], ["share", "trials"])
    fit = functools.partial(_fit, drop=special.ndtri(tail(confidence)) ** 2 / 2)
    inputs = [curves["share"], curves["trials"], curves["alpha"]]
    answer = each_cell(fit, inputs, ["alpha"], ["value", "low", "high", "width"])
    return answer.assign(samples=found.notnull().any("repeat").sum("sample").min("alpha"))


@per_algorithm
def extrapolate(
    estimates: xr.Dataset, /, over: str = "n", *, exponent: float = 0.5, confidence: float = 0.95
) -> xr.Dataset:
    """The limit of an estimate as N or the budget grows, by fitting limit + slope · x^−exponent.

    The interval is statistical: it takes the exponent as known. Try others to see its effect.

    Parameters
    ----------
    estimates
        The answer of `threshold`, or of any diagnostic with ``value``, ``low`` and ``high``.
    over
        The dimension x that grows: ``"n"``, ``"budget"``, or a scan such as ``"sweeps"``.
    exponent
        How fast the estimate approaches its limit.
    confidence
        That of the intervals in `estimates`, and so of the answer.

    Returns
    -------
    xarray.Dataset
        ``value``, ``low``, ``high`` and ``slope``; NaN with fewer than two bounded estimates.
    """
    exponent = checks.number("exponent", exponent, above=0)
    if "value" not in estimates:
        raise TypeError("extrapolate takes the answer of a diagnostic, such as threshold(results)")
    if estimates.sizes.get(over, 1) < 2:
        raise NotRecordedError(f"extrapolation needs at least two values of {over!r}")
    margins = (estimates["high"] - estimates["low"]) / 2
    inputs = [estimates["value"], margins, estimates[over] ** -exponent]
    # Each N has instances of its own, whereas budgets and scans share theirs.
    fit = functools.partial(_limit, z=-special.ndtri(tail(confidence)), independent=over == "n")
    return each_cell(fit, inputs, [over], ["value", "low", "high", "slope"])


def _fit(share: Array, trials: Array, alpha: Array, drop: float) -> tuple[float, ...]:
    """The midpoint, its interval and the width. The log-likelihood falls by `drop` at the ends."""
    share, trials, alpha = share[trials > 0], trials[trials > 0], alpha[trials > 0]
    if alpha.size < 2:
        return np.nan, np.nan, np.nan, np.nan
    span = alpha[-1] - alpha[0]
    # The search for the best width is a plain scan, from a step to an almost flat curve.
    widths = span * np.geomspace(1e-5, 1e2, 1500)

    def log_likelihoods(midpoint: float) -> Array:
        odds = (alpha - midpoint) / widths[:, None]
        return np.asarray((special.log_expit(odds) - (1 - share) * odds) @ trials)

    def profile(midpoint: float) -> float:
        return float(log_likelihoods(midpoint).max())

    if (share == 1).all():
        best = alpha[0] - 1e-3 * span
    elif (share == 0).all():
        best = alpha[-1] + 1e-3 * span
    elif np.isin(share, (0, 1)).all() and (np.diff(share) >= 0).all():
        best = (alpha[share == 0][-1] + alpha[share == 1][0]) / 2
    else:
        best = _maximum(profile, np.concatenate([[alpha[0] - span], alpha, [alpha[-1] + span]]))
    floor = profile(best) - drop

    def end(edge: float, beyond: float) -> float:
        if profile(edge) >= floor or (edge - best) * beyond < 0:
            return beyond
        return float(optimize.brentq(lambda a: profile(a) - floor, best, edge, xtol=1e-6 * span))

    low, high = end(alpha[0], -np.inf), end(alpha[-1], np.inf)
    if best < alpha[0]:
        return -np.inf, -np.inf, max(high, alpha[0]), np.nan
    if best > alpha[-1]:
        return np.inf, min(low, alpha[-1]), np.inf, np.nan
    return best, low, high, widths[log_likelihoods(best).argmax()]


def _maximum(function: Callable[[float], float], grid: Array) -> float:
    """Where a function with one peak is largest, searching round the best inner grid point."""
    peak = 1 + int(np.argmax([function(point) for point in grid[1:-1]]))
    bounds = grid[peak - 1], grid[peak + 1]
    return float(optimize.minimize_scalar(lambda a: -function(a), bounds=bounds).x)


def _limit(
    values: Array, margins: Array, x: Array, z: float, independent: bool
) -> tuple[float, ...]:
    """A weighted straight line, and the interval of its intercept."""
    known = np.isfinite(values) & np.isfinite(margins) & np.isfinite(x) & (margins > 0)
    if known.sum() < 2:
        return np.nan, np.nan, np.nan, np.nan
    design = np.stack([np.ones_like(x), x], axis=1)[known] / margins[known, None]
    scaled = values[known] / margins[known]
    solver = np.linalg.pinv(design)
    limit, slope = solver @ scaled
    # Errors add in squares when independent, and at worst linearly when not.
    margin = np.linalg.norm(solver[0], 2 if independent else 1)
    if known.sum() > 2:
        misfit = z * np.linalg.norm(design @ (limit, slope) - scaled) / np.sqrt(known.sum() - 2)
        margin *= max(1.0, misfit)
    return limit, limit - margin, limit + margin, slope

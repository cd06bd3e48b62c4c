"""An algorithm's threshold, from its success curves."""

import functools
from collections.abc import Callable

import numpy as np
import xarray as xr
from scipy import optimize, special

from .. import checks
from .intervals import Array, clopper_pearson, each_cell, effective_trials, tail
from .recovery import Budget, outcomes
from .runs import NotRecordedError, per_algorithm

# The logistic curve is given up if data drawn from it would fit worse less often than this.
_MISFIT = 0.1


@per_algorithm
def threshold(
    runs: xr.Dataset, /, *, budget: Budget = None, confidence: float = 0.95
) -> xr.Dataset:
    """The α at which half of the runs find the teacher, for each N, budget and scanned value.

    The success curve is fitted with 1 / (1 + exp(−(α − value) / width)) by maximum likelihood.
    The interval is that of the profile likelihood, which stays honest when the curve jumps from
    0 to 1 between two grid points: it then spans most of the gap. `extrapolate` takes the
    answer to infinite N or budget.

    If the data reject that curve, as when success levels off below 1, the interval runs from the
    last α with surely less than half to the first with surely more, and ``width`` is NaN. If
    success falls with α, or falls back below half, there is no threshold: ``value`` is NaN and the
    interval unbounded. Undecided runs count as successes for ``low`` and as failures for ``high``.

    Parameters
    ----------
    runs
        One algorithm of a campaign over several α, or the whole campaign.
    budget, confidence
        As in `recovery_probability`.

    Returns
    -------
    xarray.Dataset
        ``value``, ``low``, ``high``, ``width``, the fewest ``samples`` at any α, and the number of
        ``undecided`` runs. Nothing is extrapolated in α: what lies beyond the grid is ±∞, and with
        no runs it is NaN.
    """
    if runs.sizes.get("alpha", 1) < 2:
        raise NotRecordedError("a threshold needs a campaign with at least two values of alpha")
    fit = functools.partial(_threshold, outside=tail(confidence))

    def fitted(found: xr.DataArray) -> xr.Dataset:
        found = found.sortby("alpha")
        curves = each_cell(effective_trials, [found], ["sample", "repeat"], ["share", "trials"])
        inputs = [curves["share"], curves["trials"], curves["alpha"]]
        return each_cell(fit, inputs, ["alpha"], ["value", "low", "high", "width"])

    trials = outcomes(runs, budget)
    answer, counts = fitted(trials.seen), trials.counts()
    if counts["undecided"].any():
        for extreme in (fitted(trials.best), fitted(trials.worst)):
            answer["low"] = np.fmin(answer["low"], extreme["low"])
            answer["high"] = np.fmax(answer["high"], extreme["high"])
    return answer.assign(
        samples=counts["samples"].min("alpha"), undecided=counts["undecided"].sum("alpha")
    )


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
        ``value``, ``low``, ``high`` and ``slope``, and the number of ``unresolved`` estimates:
        those that are infinite, NaN or open-ended. The rest would be a biased sample, so one of
        these makes ``value`` NaN and the interval unbounded. Leave it out with ``.sel`` to fit
        the others.
    """
    exponent = checks.number("exponent", exponent, above=0)
    if "value" not in estimates:
        raise TypeError("extrapolate takes the answer of a diagnostic, such as threshold(results)")
    if estimates.sizes.get(over, 1) < 2:
        raise NotRecordedError(f"extrapolation needs at least two values of {over!r}")
    if estimates[over].dtype.kind not in "iuf" or not (estimates[over] > 0).all():
        raise ValueError(f"extrapolation needs positive numbers as the values of {over!r}")
    value = estimates["value"]
    margins = np.maximum(estimates["high"] - value, value - estimates["low"])
    # Each N has instances of its own, whereas budgets and scans share theirs. Nor do the margins
    # of missing runs average out, since those may all err in the same direction.
    independent = xr.DataArray(over == "n")
    for name in {"missing", "undecided"} & set(estimates.data_vars):
        independent = independent & (estimates[name] == 0)
    inputs = [value, margins, estimates[over] ** -exponent, independent]
    fit = functools.partial(_limit, z=-special.ndtri(tail(confidence)))
    answer = each_cell(fit, inputs, [over], ["value", "low", "high", "slope"])
    return answer.assign(unresolved=(~np.isfinite(margins)).sum(over))


def _threshold(share: Array, trials: Array, alpha: Array, outside: float) -> tuple[float, ...]:
    """The threshold of one success curve, its interval and the width."""
    share, trials, alpha = share[trials > 0], trials[trials > 0], alpha[trials > 0]
    if alpha.size < 2:
        return np.nan, np.nan, np.nan, np.nan
    _, lows, highs = np.vectorize(clopper_pearson)(share, trials, outside)
    below = alpha[highs < 0.5].max(initial=-np.inf)
    above = alpha[lows > 0.5].min(initial=np.inf)
    if above < below or _falls(share, trials, alpha, outside):
        return np.nan, -np.inf, np.inf, np.nan
    value, low, high, width, fits = _fit(share, trials, alpha, special.ndtri(outside) ** 2 / 2)
    if fits:
        return value, low, high, width
    return float(np.clip(_crossing(share, trials, alpha), below, above)), below, above, np.nan


def _falls(share: Array, trials: Array, alpha: Array, outside: float) -> bool:
    """Whether success falls with α by more than chance allows (Cochran and Armitage's test)."""
    offset, mean = alpha - np.average(alpha, weights=trials), np.average(share, weights=trials)
    deviation = np.sqrt(max(mean * (1 - mean), 0) * trials @ offset**2)
    return bool(deviation > 0 and trials @ (offset * share) < special.ndtri(outside) * deviation)


def _crossing(share: Array, trials: Array, alpha: Array) -> float:
    """Where the rising curve that is nearest to the shares passes one half."""
    first = int(np.argmin(np.append(0, np.cumsum(trials * (share - 0.5)))))
    if first in (0, alpha.size):
        return np.inf if first else -np.inf
    return float(np.interp(0.5, share[first - 1 : first + 1], alpha[first - 1 : first + 1]))


def _fit(share: Array, trials: Array, alpha: Array, drop: float) -> tuple[float, ...]:
    """The logistic midpoint, its interval, the width, and whether the curve describes the data.

    The log-likelihood falls by `drop` at the ends of the interval.
    """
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
    width = widths[log_likelihoods(best).argmax()]
    fits = _describes(special.expit((alpha - best) / width), share, trials)
    if best < alpha[0]:
        return -np.inf, -np.inf, max(high, alpha[0]), np.nan, fits
    if best > alpha[-1]:
        return np.inf, min(low, alpha[-1]), np.inf, np.nan, fits
    return best, low, high, width, fits


def _describes(curve: Array, share: Array, trials: Array) -> bool:
    """Whether the shares scatter about a curve of two parameters as chance would have them."""
    deviance = (
        2 * trials @ (special.rel_entr(share, curve) + special.rel_entr(1 - share, 1 - curve))
    )
    # A point that is all but certain to be 0 or 1 cannot scatter, and would only blunt the test.
    freedom = np.minimum(2 * trials * curve * (1 - curve), 1).sum() - 2
    return bool(special.chdtrc(max(freedom, 1), max(deviance, 0)) > _MISFIT)


def _maximum(function: Callable[[float], float], grid: Array) -> float:
    """Where a function with one peak is largest, searching round the best inner grid point."""
    peak = 1 + int(np.argmax([function(point) for point in grid[1:-1]]))
    bounds = grid[peak - 1], grid[peak + 1]
    return float(optimize.minimize_scalar(lambda a: -function(a), bounds=bounds).x)


def _limit(
    values: Array, margins: Array, x: Array, independent: Array, z: float
) -> tuple[float, ...]:
    """A weighted straight line, and the interval of its intercept."""
    if not np.isfinite(margins).all():
        return np.nan, -np.inf, np.inf, np.nan
    # An estimate whose samples all agree has no margin. It weighs as much as the best other one.
    margins = np.maximum(margins, min(margins[margins > 0], default=1e-12))
    design = np.stack([np.ones_like(x), x], axis=1) / margins[:, None]
    scaled = values / margins
    solver = np.linalg.pinv(design)
    limit, slope = solver @ scaled
    # Errors add in squares when independent, and at worst linearly when not.
    margin = np.linalg.norm(solver[0], 2 if independent.all() else 1)
    if x.size > 2:
        misfit = z * np.linalg.norm(design @ (limit, slope) - scaled) / np.sqrt(x.size - 2)
        margin *= max(1.0, misfit)
    return limit, limit - margin, limit + margin, slope

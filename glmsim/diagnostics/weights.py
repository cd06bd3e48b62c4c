"""How well each single weight has mixed, from the time averages and samples of several chains.

An average over the weights lets many that mix outvote a few that are stuck. Each weight is
therefore tested alone, against the noise that the worst of N such tests has.
"""

import numpy as np
import xarray as xr
from scipy import special

from ..arrays import Floats
from .runs import Results, by_algorithm

#: Each chain must hold ten independent samples.
MOST_MEMORY = 0.1
# Sixteen samples over half a run are 1/32 of it apart. With a memory of a tenth, neighbours then
# have a correlation of about one half at most, which also halves their degrees of freedom.
_SAMPLES = 16
_MOST_CORRELATION = 0.5
_NAMES = ("spread", "worst_memory", "worst_chance")


def with_spread(results: Results) -> dict[str, xr.Dataset]:
    """Each algorithm's runs, with three numbers for each instance that compare its chains.

    ``spread`` is the variance between chains of a weight's time average, averaged over the weights.
    ``worst_memory`` is the largest share of any weight's variance that lies between chains.
    ``worst_chance`` bounds the probability that a weight would look as slow as the slowest does, if
    all had a memory of `MOST_MEMORY`. A campaign keeps the weights in a group for each N.
    """
    named = by_algorithm(results)
    for name, runs in named.items():
        if "posterior_mean" in runs:
            named[name] = runs.assign(_compare(runs, runs))
        elif isinstance(results, xr.DataTree) and "n" in runs.coords:
            node = results if results.data_vars else results[name]
            parts = [
                _compare(group.to_dataset(), runs).expand_dims(n=[n])
                for n in np.ravel(runs["n"])
                if (group := node.children.get(f"n={n}")) and "posterior_mean" in group
            ]
            if parts:
                whole = xr.concat(parts, "n", join="outer")
                named[name] = runs.assign(whole if runs["n"].dims else whole.squeeze("n"))
    return named


def _compare(sites: xr.Dataset, runs: xr.Dataset) -> xr.Dataset:
    """The three numbers, from per-site arrays that are read one instance at a time."""
    means = sites["posterior_mean"]
    if means.sizes.get("chain", 1) < 2 or "chain_overlap" not in runs:
        return xr.Dataset(dict.fromkeys(_NAMES, np.nan))
    dims = [dim for dim in means.dims if dim not in ("chain", "site")]
    own = runs["chain_overlap"].sel(other_chain=runs["chain"][0], chain=runs["chain"][0])
    binary = bool((own.fillna(1) == 1).all())
    numbers = np.full((len(_NAMES), *(means.sizes[dim] for dim in dims)), np.nan)
    for index in np.ndindex(numbers.shape[1:]):
        place = dict(zip(dims, index, strict=True))
        chains = means.variable.isel(place).transpose("chain", "site").values.astype(float)
        samples = np.empty((len(chains), 0, chains.shape[1]))
        if "samples" in sites and not binary:
            kept = sites["samples"].variable.isel(place)
            samples = kept.transpose("chain", "sample", "site").values
        # Scans over the number of chains or of samples pad both with NaN.
        there = ~np.isnan(chains).all(axis=1)
        chains, samples = chains[there], samples[there].astype(float)
        samples = samples[:, ~np.isnan(samples).all(axis=(0, 2))]
        if len(chains) < 2 or not (np.isfinite(chains).all() and np.isfinite(samples).all()):
            continue
        # Independent draws from the prior cannot all stick at one value that is not an atom of it.
        stuck = runs.attrs.get("start") != "prior" and samples.shape[1] > 1 and _stuck(samples)
        if runs.attrs.get("symmetric"):
            signs = np.where(chains @ chains[0] < 0, -1, 1)[:, None]
            chains, samples = chains * signs, samples * signs[:, None]
        numbers[0, *index] = chains.var(axis=0, ddof=1).mean()
        if binary or samples.shape[1] > 1:
            worst = _worst_weight(chains, None if binary else samples)
            numbers[1:, *index] = (1, 0) if stuck else worst
    coords = {dim: means[dim].values for dim in dims}
    return xr.Dataset({name: (dims, x) for name, x in zip(_NAMES, numbers, strict=True)}, coords)


def _stuck(samples: Floats) -> bool:
    """Whether a weight has one value in every sample, and that value is no atom of the prior.

    An atom is a value that moving weights visit, or the 0 of a fifth or more of the weights.
    """
    still = np.ptp(samples, axis=(0, 1)) == 0
    held = samples[0, 0, still]
    sparse = np.count_nonzero(held == 0) >= still.size / 5
    return not (np.isin(held, samples[..., ~still]) | (sparse & (held == 0))).all()


def _worst_weight(means: Floats, samples: Floats | None) -> tuple[float, float]:
    """``worst_memory`` and ``worst_chance`` of one instance. Weights ±1 need no samples."""
    chains, n = means.shape
    between = means.var(axis=0, ddof=1)
    if samples is None:
        within, freedom, chance = (1 - means**2).mean(axis=0), chains / MOST_MEMORY**2, 1.0
    else:
        count = min(samples.shape[1], _SAMPLES)
        samples = samples[:, np.linspace(0, samples.shape[1] - 1, count).round().astype(int)]
        within = samples.var(axis=1, ddof=1).mean(axis=0)
        freedom = chains * (count - 1) * (1 - _MOST_CORRELATION)
        # A sparse weight may be zero in every sample and not in its averages, so the samples must
        # show the disagreement too.
        between = np.minimum(between, samples.mean(axis=1).var(axis=0, ddof=1))
        # Chains that creep away from one start can agree with each other. Their steps from sample
        # to sample are then small beside the range that they cover (von Neumann's ratio).
        steps = (np.diff(samples, axis=1) ** 2).mean(axis=(0, 1)) / 2
        creep = _largest_ratio(samples.var(axis=(0, 1)), steps) * (1 - _MOST_CORRELATION)
        chance = special.fdtrc(2 * freedom, 2 * freedom, creep)
    ratio = _largest_ratio(between, within)
    chance = min(chance, special.fdtrc(chains - 1, freedom, ratio / MOST_MEMORY))
    return 1 - 1 / (1 + ratio), n * chance


def _largest_ratio(above: Floats, below: Floats) -> float:
    """The largest of some ratios of variances. A weight that no chain ever moved has none."""
    with np.errstate(divide="ignore"):
        return float((above[above > 0] / np.maximum(below[above > 0], 0)).max(initial=0))

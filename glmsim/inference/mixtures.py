"""What a run knows of the weights, and the pre-activations of new examples that follow."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from ..model.matrix import Matrix
from .passes import Array, Passes

_BLOCK = 2**20  # entries of a temporary array
_TILE = 2**15  # entries of F that stay in the cache beside their squares
_ROUNDING = 1e-15
_ABOVE_ZERO = 1e-30


class Mixture(NamedTuple):
    """Gaussians at several centres, each with the covariance diagonal + rootᵀ signs root."""

    centres: Array
    diagonal: Array
    root: Array
    signs: Array

    def preactivations(self, sums: Array, squares: Array) -> tuple[Array, Array]:
        """Return the mean and the variance of z, for each centre and example.

        `sums` holds F times the centres and then the root. `squares` is F² times the diagonal, or
        times ones if that is zero.
        """
        omega = sums[: len(self.centres)]
        V = self.signs @ np.square(sums[len(self.centres) :])
        if self.diagonal.any():
            V += squares
        else:
            # For known weights a z of zero, give or take rounding, has the sign +1.
            lengths = np.linalg.norm(self.centres, axis=1)[:, None] * np.sqrt(squares)
            omega = np.where(np.abs(omega) <= _ROUNDING * lengths, _ABOVE_ZERO, omega)
        return omega, np.broadcast_to(np.maximum(V, 0), omega.shape)


def by_chain(run: xr.Dataset, name: str, *dims: str) -> Array:
    """Return a variable with the axes ``chain`` and `dims`, also if one chain was selected."""
    values = run.variables[name].transpose(..., *dims).to_numpy()
    return values if values.ndim > len(dims) else values[None]


def posterior(run: xr.Dataset) -> list[Mixture]:
    """Return what each chain knows at its end."""
    means = by_chain(run, "estimate", "site")
    variances = by_chain(run, "variance", "site") if "variance" in run else np.zeros(means.shape)
    mixtures = gaussians(run, means, variances)
    for k, samples in enumerate(
        by_chain(run, "samples", "sample", "site") if "samples" in run else ()
    ):
        if (drawn := np.isfinite(samples).all(axis=1)).any():
            none = np.zeros((0, means.shape[1]))
            mixtures[k] = Mixture(samples[drawn], np.zeros(means.shape[1]), none, np.zeros(0))
    return mixtures


def gaussians(run: xr.Dataset, means: Array, variances: Array) -> list[Mixture]:
    """Return one Gaussian for each chain, with these moments and the correlations of `run`."""
    chains, n = means.shape
    modes, signs = np.zeros((chains, 0, n)), np.zeros((chains, 0))
    if "covariance_modes" in run:
        modes = np.nan_to_num(by_chain(run, "covariance_modes", "mode", "site"))
        signs = np.nan_to_num(by_chain(run, "covariance_signs", "mode"))
    roots = modes * np.sqrt(variances)[:, None]
    return [
        Mixture(mean[None], variance - sign @ np.square(root), root, sign)
        for mean, variance, root, sign in zip(means, variances, roots, signs, strict=True)
    ]


def preactivations(mixtures: Sequence[Mixture], F: Array) -> Iterator[tuple[slice, Array, Array]]:
    """Yield blocks of examples, with the mean and the variance of z for all centres in turn."""
    linear = np.vstack(
        [rows for each in mixtures for rows in (each.centres, each.root)], dtype=float
    )
    diagonals = np.array([each.diagonal + (not each.diagonal.any()) for each in mixtures])
    ends = np.cumsum([len(each.centres) + len(each.root) for each in mixtures])
    step = max(1, _BLOCK // len(linear))
    for start in range(0, len(F), step):
        block = slice(start, start + step)
        sums, squares = _products(F[block], linear, diagonals)
        parts = map(Mixture.preactivations, mixtures, np.split(sums, ends[:-1]), squares)
        omega, V = np.concatenate(list(parts), axis=1)
        yield block, omega, V


def _products(F: Array, linear: Array, diagonals: Array) -> tuple[Array, Array]:
    """Return `linear` Fᵀ and `diagonals` (F²)ᵀ in float64, reading F once in any memory order."""
    m, n = F.shape
    if len(linear) > 1 or F.dtype not in (np.float32, np.float64) or not F.flags.forc:
        return _tiled_products(F, linear, diagonals)
    # For one Gaussian these are GAMP's own passes, over F or over its transpose.
    if F.flags.f_contiguous:
        sums = Passes(Matrix(F.T, m), np.float64).scatter(linear[0], diagonals[0])
    else:
        sums = Passes(Matrix(F.view(), n), np.float64).gather(linear[0], diagonals[0])
    return sums[:1], sums[1:]


def _tiled_products(F: Array, linear: Array, diagonals: Array) -> tuple[Array, Array]:
    m, n = F.shape
    # Tiles are long in the direction of memory, and larger where many rows share their reading.
    size = min(_TILE * len(linear), _BLOCK)
    width = max(1, size // min(m, 2048)) if F.flags.f_contiguous else min(n, 2048)
    height = max(1, size // min(width, n))
    sums, squares = np.zeros((len(linear), m)), np.zeros((len(diagonals), m))
    for top in range(0, m, height):
        for left in range(0, n, width):
            examples, sites = slice(top, top + height), slice(left, left + width)
            tile = np.asarray(F[examples, sites], np.float64).T
            sums[:, examples] += linear[:, sites] @ tile
            squares[:, examples] += diagonals[:, sites] @ np.square(tile)
    return sums, squares

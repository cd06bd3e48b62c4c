"""Labels for new examples, and how often they are wrong."""

import math
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from .. import checks
from ..model import Instance, Model
from ..model.channels import Channel
from ..model.instance import clean_labels
from ..trajectory import check_instance
from .beliefs import Beliefs, Response
from .passes import Array

_BLOCK = 2**20  # entries of a temporary array
_ROUNDING = 1e-15
_ABOVE_ZERO = 1e-30
_TIE = 1e-12  # a label's mean this close to zero favours neither class


def predict(model: Model, trajectory: xr.Dataset, F: ArrayLike) -> xr.Dataset:
    """Predict the labels of new examples from one run of any algorithm.

    The prediction averages over what the trajectory knows of the posterior: its ``samples``, or
    else its ``estimate`` with any ``variance`` and covariance. Chains are pooled.

    Parameters
    ----------
    model
        The model that the algorithm was run with.
    trajectory
        What ``run`` returned.
    F
        One new example in each row, on the scale of the training matrix.

    Returns
    -------
    xarray.Dataset
        Over ``example``: ``label_mean`` and ``label_variance``; ``label``, which for two classes
        is the likelier of ±1 and otherwise the mean; and for two classes the ``probability`` of +1.
    """
    run = _one_run(model, trajectory)
    means, variances = _label_moments(model.channel, _new_examples(F, run), run)
    variables = {"label_mean": means, "label_variance": variances, "label": means}
    if model.channel.binary:
        variables |= {"label": np.where(means > -_TIE, 1.0, -1.0), "probability": (1 + means) / 2}
    return xr.Dataset({name: ("example", values) for name, values in variables.items()})


def prediction_error(
    model: Model, trajectory: xr.Dataset, F: ArrayLike, y: ArrayLike
) -> xr.DataArray:
    """Return the error of `predict` on held-out examples `F` with labels `y`.

    It is the share of wrong labels for two classes, with a tie as half wrong, and otherwise the
    mean squared error. For ``GAMP(snapshots=True)`` it is given at every ``time``.
    """
    run = _one_run(model, trajectory)
    examples = _new_examples(F, run)
    labels = clean_labels("y", y, model.channel, len(examples))

    def error(state: xr.Dataset) -> float:
        return _error(model.channel, labels, _label_moments(model.channel, examples, state)[0])

    if "variance_snapshots" not in run or "time" not in run.dims:
        return xr.DataArray(error(run), name="test_error")
    moving = run.sel(time=slice(None, float(run.stop_time.max())))
    states = (moving.isel(time=k) for k in range(moving.sizes["time"]))
    errors = [error(s.assign(estimate=s.snapshots, variance=s.variance_snapshots)) for s in states]
    held = np.pad(errors, (0, run.sizes["time"] - len(errors)), mode="edge")
    return xr.DataArray(held, {"time": run.time.values}, ["time"], "test_error")


def generalisation_error(
    instance: Instance,
    weights: ArrayLike,
    variance: ArrayLike = 0.0,
    examples: int = 10_000,
    seed: checks.Seed = None,
) -> float:
    """Return the error of `weights` on fresh examples labelled by the instance's teacher.

    The examples have independent Gaussian features of variance 1/N, and the error is defined as in
    `prediction_error`. `variance` is that of each weight, if known.
    """
    check_instance(instance)
    mean = checks.array("weights", weights, 1).astype(np.float64)
    spread = checks.array("variance", np.ravel(variance), 1)
    if mean.size != instance.n or spread.size not in (1, instance.n) or spread.min() < 0:
        raise ValueError(f"weights must have {instance.n} entries, and variance none below zero")
    fresh = FreshExamples(instance, checks.count("examples", examples), checks.seed(seed))
    return fresh.error(mean, spread)


class FreshExamples:
    """Gaussian examples labelled by the teacher, each reduced to the two numbers that matter.

    Any estimate sees an example only through its components along the teacher and along the rest
    of the estimate, so no matrix is drawn.
    """

    def __init__(self, instance: Instance, size: int, seed: np.random.SeedSequence) -> None:
        if instance.teacher is None:
            raise ValueError("fresh test examples need an instance with a teacher to label them")
        checks.fits_in_memory(f"A test on {size} examples", 100 * size)
        rng, self._channel = np.random.default_rng(seed), instance.model.channel
        length = np.sqrt(np.square(instance.teacher).mean())
        self._direction = instance.teacher / (length or 1.0)
        self._along, self._across = rng.standard_normal((2, size))
        self._labels = self._channel.draw(rng, length * self._along)

    def error(self, mean: Array, variance: Array) -> float:
        """Return the error of the best prediction from these means and variances."""
        along = (mean * self._direction).mean()
        across = np.sqrt(np.square(mean - along * self._direction).mean())
        z = along * self._along + across * self._across
        means, _ = self._channel.label_moments(z, np.full_like(z, variance.mean()))
        return _error(self._channel, self._labels, means)


def leave_one_out_error(instance: Instance, beliefs: Beliefs, response: Response) -> float | None:
    """Return the error of predicting each label from all others (Opper and Winther, 1996).

    GAMP's ω and V are just such a prediction. A channel without label moments gives None.
    """
    channel = instance.model.channel
    if channel.binary:
        # Z is the probability given to the true label, so ln 2Z has the sign of y · mean.
        return _share_wrong(response.log_z + math.log(2))
    if not channel.discrete and type(channel).label_moments is Channel.label_moments:
        return None
    return _error(channel, instance.y, channel.label_moments(beliefs.omega, beliefs.V)[0])


def _one_run(model: Model, trajectory: xr.Dataset) -> xr.Dataset:
    """Return `trajectory` with a ``chain`` dimension, if it is a single run with weights."""
    if not isinstance(model, Model):
        raise TypeError(f"model must be a Model, not {type(model).__name__}")
    model.refuse_scans()
    run = trajectory.to_dataset() if isinstance(trajectory, xr.DataTree) else trajectory
    if not isinstance(run, xr.Dataset) or "estimate" not in run:
        raise TypeError("trajectory must be the Dataset of one run, with its estimate")
    if extra := set(run.estimate.dims) - {"chain", "site"}:
        raise ValueError(
            f"trajectory holds several runs; select one along {sorted(map(str, extra))}"
        )
    if not np.isfinite(run.estimate.values).all():
        raise ValueError("trajectory has no finite estimate; is its run pending or failed?")
    return run if "chain" in run.dims else run.expand_dims("chain")


def _new_examples(F: ArrayLike, run: xr.Dataset) -> Array:
    examples = checks.array("F", np.atleast_2d(F) if np.ndim(F) == 1 else F, 2)
    if examples.shape[1] != run.sizes["site"]:
        raise ValueError(
            f"F has {examples.shape[1]} columns, but the trajectory has {run.sizes['site']} weights"
        )
    return examples


def _label_moments(channel: Channel, F: Array, run: xr.Dataset) -> Array:
    """Return two rows: the mean and the variance of each example's label, with chains pooled."""
    chains = [_posterior(run.isel(chain=k)) for k in range(run.sizes["chain"])]
    step = max(1, _BLOCK // max(F.shape[1], sum(len(chain.centres) for chain in chains)))
    moments = np.empty((2, len(F)))
    for start in range(0, len(F), step):
        block = np.asarray(F[start : start + step], np.float64)
        parts = [channel.label_moments(*chain.preactivations(block)) for chain in chains]
        means, variances = np.concatenate(parts, axis=1)
        moments[:, start : start + step] = means.mean(0), variances.mean(0) + means.var(0)
    return moments


class _Mixture(NamedTuple):
    """Gaussians at several centres, each with the covariance diagonal + rootᵀ signs root."""

    centres: Array
    diagonal: Array
    root: Array
    signs: Array

    def preactivations(self, F: Array) -> tuple[Array, Array]:
        """Return the mean and the variance of z, for each centre and example."""
        omega = self.centres @ F.T
        V = np.einsum("mi,mi,i->m", F, F, self.diagonal) + np.square(F @ self.root.T) @ self.signs
        # For known weights a z of zero, give or take rounding, has the sign +1.
        if not self.diagonal.any():
            lengths = np.linalg.norm(self.centres, axis=1)[:, None] * np.linalg.norm(F, axis=1)
            omega = np.where(np.abs(omega) <= _ROUNDING * lengths, _ABOVE_ZERO, omega)
        return omega, np.broadcast_to(np.maximum(V, 0), omega.shape)


def _posterior(chain: xr.Dataset) -> _Mixture:
    """Return what one chain knows of the weights."""
    n = chain.sizes["site"]
    variance, modes, signs = np.zeros(n), np.zeros((0, n)), np.zeros(0)
    if "samples" in chain:
        samples = chain.samples.transpose("sample", "site").values
        if (drawn := np.isfinite(samples).all(axis=1)).any():
            return _Mixture(samples[drawn].astype(np.float64), variance, modes, signs)
    if "variance" in chain:
        variance = chain["variance"].values
    if "covariance_modes" in chain:
        modes = np.nan_to_num(chain.covariance_modes.transpose("mode", "site").values)
        signs = np.nan_to_num(chain.covariance_signs.values)
    root = modes * np.sqrt(variance)
    return _Mixture(chain.estimate.values[None], variance - signs @ np.square(root), root, signs)


def _error(channel: Channel, labels: Array, means: Array) -> float:
    if channel.binary:
        return _share_wrong(labels * means)
    return float(np.square(labels - means).mean())


def _share_wrong(agreement: Array) -> float:
    wrong, not_right = np.count_nonzero(agreement < -_TIE), np.count_nonzero(agreement <= _TIE)
    return float((wrong + not_right) / (2 * agreement.size))

"""Which runs meet the assumptions of the theory: their instances, their start, their iteration."""

import functools

import numpy as np
import xarray as xr

from ..campaign import stored_model
from ..diagnostics.status import finished, planted, setting
from ..glm.model import MATRICES, Model

# A larger matrix than this is not drawn again only to see where it came from.
_MOST_ENTRIES = 2e8


def model_of(runs: xr.Dataset, given: Model | None) -> Model | None:
    """The model whose theory applies to `runs`, if it is known and has a teacher.

    The theory assumes independent entries and labels from the model. Only instances that the
    campaign drew are known to have those; for any others the caller must give the model.
    """
    if given is not None and not isinstance(given, Model):
        raise TypeError(f"model must be a Model, not {given!r}")
    model = given
    if model is None and runs.attrs.get("matrix") in MATRICES:
        model = _stored_model(runs)
    return model if model is not None and model.channel.has_teacher else None


def with_matrix(runs: xr.Dataset) -> xr.Dataset:
    """The runs with the attribute ``matrix``, if it can be told how their instances were made.

    A selection from a group has lost the file's root, which says so. But only an instance that the
    campaign drew comes back from its seed, so the smallest is drawn again and compared.
    """
    if "matrix" in runs.attrs or not {"n", "alpha", "instance_seed", "instance_checksum"} <= set(
        runs.variables
    ):
        return runs
    checksums = runs["instance_checksum"]
    entries = (runs["n"] ** 2 * runs["alpha"]).where(checksums != "", np.inf)
    if not entries.min() <= _MOST_ENTRIES:
        return runs
    smallest = np.unravel_index(entries.values.argmin(), entries.shape)
    run = runs.isel(dict(zip(entries.dims, smallest, strict=True)))
    if (model := _stored_model(run)) is None:
        return runs
    recipe = (run[name].item() for name in ("n", "alpha", "instance_seed", "instance_checksum"))
    return runs.assign_attrs(matrix=_matrix(model, *recipe))


def start_of(runs: xr.Dataset) -> str:
    """Where all these runs began: ``"prior"``, ``"teacher"``, or else ``"other"``."""
    on_teacher, done = planted(runs), finished(runs)
    if (on_teacher & done).any():
        return "teacher" if (on_teacher | ~done).all() else "other"
    return "prior" if setting(runs, "start") in (None, "prior") else "other"


def follows_state_evolution(runs: xr.Dataset) -> bool:
    """Whether these are runs of the very iteration that state evolution describes step by step."""
    # A lone trajectory has no settings, but damping that was asked for shows from the second step.
    steps = runs.data_vars.get("damping", xr.DataArray(0))
    damped = steps.sizes.get("time", 0) > 2 and (steps.isel(time=slice(2, None)) != 0).all()
    return (
        runs.attrs.get("algorithm") == "GAMP"
        and start_of(runs) != "other"
        and not damped
        and setting(runs, "damping") in (None, "None", 0)
        and setting(runs, "time_indices") in (None, "correct")
        and setting(runs, "covariance") != "full"
    )


def _stored_model(runs: xr.Dataset) -> Model | None:
    try:
        return stored_model(runs) if "model" in runs.attrs else None
    except ValueError:
        # The file cannot rebuild a user's own class, or the runs span a scan of the model.
        return None


@functools.lru_cache(maxsize=64)
def _matrix(model: Model, n: int, alpha: float, seed: int, checksum: str) -> str:
    same = (kind for kind in MATRICES if model.sample(n, alpha, seed, kind).checksum == checksum)
    return next(same, "own")

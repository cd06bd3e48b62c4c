"""Where chains start: the prior, the teacher, given weights or another algorithm's answer."""

from typing import Any

import numpy as np
import xarray as xr

from .. import checks
from ..model import Instance
from ..model.instance import clean_weights
from ..trajectory import Algorithm
from .chain import Floats


class _Found(tuple[Any, ...]):
    """The last weights of an earlier run that found the teacher by itself."""


def is_given(start: Any) -> bool:
    """Return whether `start` is weights that no run is known to have found."""
    return type(start) is tuple


def is_the_teacher(start: Any) -> bool:
    """Return whether `start` is the teacher, or an algorithm that starts there."""
    return start == "teacher" or (hasattr(start, "start") and is_the_teacher(start.start))


def checked_start(start: Any) -> Any:
    """Return `start` in a form that cannot change: weights become tuples, a row for each chain."""
    if isinstance(start, str):
        return checks.choice("start", start, ("prior", "teacher"))
    kind = _Found if isinstance(start, _Found) else tuple
    if isinstance(start, xr.Dataset):
        kind = _Found if np.isfinite(start.get("recovery_time", np.inf)).any() else tuple
        start = start["estimate"]
    elif isinstance(start, type):
        raise TypeError(f"start must be an algorithm such as {start.__name__}(), not its class")
    elif isinstance(start, Algorithm):
        return start
    rows = np.ndim(start) == 2 and np.shape(start)[1] > 1
    weights = checks.array("start", start, 2 if rows else 1).astype(np.float64)
    return kind(map(tuple, np.atleast_2d(weights).tolist()))


def starting_weights(
    start: Any, instance: Instance, seeds: list[np.random.SeedSequence], walkers: int
) -> Floats:
    """Return weights on axes (chain, walker, site). There is a seed for each chain."""
    prior, n = instance.model.prior, instance.n
    if start == "prior":
        draws = [prior.draw(np.random.default_rng(seed), walkers * n) for seed in seeds]
        return np.array(draws, np.float64).reshape(len(seeds), walkers, n)
    if start == "teacher":
        if instance.teacher is None:
            raise ValueError("start='teacher' needs an instance that has a teacher")
        rows = instance.teacher[None]
    elif isinstance(start, tuple):
        rows = np.array(start)
    else:
        # A run for each chain, so that a random start leaves the chains independent.
        rows = np.array([np.atleast_2d(start.run(instance, seed=s)["estimate"])[0] for s in seeds])
    if len(rows) not in (1, len(seeds)):
        raise ValueError(f"start has {len(rows)} rows of weights, but chains={len(seeds)}")
    if prior.discrete:
        rows = _nearest_atoms(rows, np.array(sorted(prior.atoms, reverse=True)), start)
    rows = np.array([clean_weights("start", row, prior, n) for row in rows])
    return np.broadcast_to(rows[:, None], (len(seeds), walkers, n)).copy()


def _nearest_atoms(rows: Floats, atoms: Floats, start: Any) -> Floats:
    """Round posterior means. Weights written as 0 and 1 are no such thing, and are left to fail."""
    if isinstance(start, tuple) and (
        np.isin(rows, (0, 1)).all() or np.abs(rows).max() > np.abs(atoms).max()
    ):
        return rows
    return np.asarray(atoms[np.abs(rows[..., None] - atoms).argmin(-1)])

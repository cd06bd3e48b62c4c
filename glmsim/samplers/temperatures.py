"""Temperatures from 0 to infinity, and the finite numbers that stand for those two in kernels."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..arrays import Floats

# With these, a move that leaves the energy alone still heeds the prior and the rule at T = 0, and
# an infinite energy is still forbidden at T = ∞.
_COLDEST, _HOTTEST = 1e-100, 1e100


def checked_temperature(name: str, value: object) -> float:
    """Return `value` as a float from 0 to infinity."""
    if np.ndim(value) == 0 and value == math.inf:  # type: ignore[arg-type]
        return math.inf
    return checks.number(name, value, at_least=0)


def checked_temperatures(name: str, values: object) -> tuple[float, ...]:
    """Return a list of temperatures as a tuple."""
    given = checks.real_array(name, values, 1).astype(np.float64)
    checked_temperature(f"each temperature in {name}", given.min())
    return tuple(given.tolist())


def for_kernels(temperatures: ArrayLike) -> Floats:
    """Return `temperatures` with stand-ins for 0 and infinity."""
    return np.clip(np.asarray(temperatures, np.float64), _COLDEST, _HOTTEST)

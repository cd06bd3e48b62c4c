"""The loops over one vector that kernels share. Numba's own would allocate, or call BLAS."""

from collections.abc import Callable
from typing import cast

import numpy as np

from ..arrays import Array
from .jit import summation

#: Casts that mypy takes for ints. An unsigned index spares Numba the test for a negative one.
unsigned, signed = (cast(Callable[[int], int], kind) for kind in (np.uint64, np.int64))


@summation
def dot(first: Array, second: Array) -> float:
    """Return the sum of products over the length of `first`, in float64."""
    total = 0.0
    for k in range(first.size):
        total += np.float64(first[k]) * second[k]
    return total


@summation
def copy(source: Array, target: Array) -> None:
    """Copy `source` into the start of `target`."""
    for k in range(source.size):
        target[k] = source[k]


@summation
def add(factor: float, source: Array, target: Array) -> None:
    """Add factor · source to the start of `target`."""
    for k in range(source.size):
        target[k] += factor * source[k]

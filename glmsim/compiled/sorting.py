"""Sorting inside kernels. Numba's own allocates, and mispredicts half its branches."""

import numpy as np

from ..arrays import Floats, Integers
from .jit import formula

_DIGITS = 8
_RADIX = 256


def sorting_space(size: int) -> Integers:
    """Return the scratch that `argsort` needs for `size` numbers."""
    return np.empty((3, max(size, _RADIX)), np.int64)


@formula
def argsort(values: Floats, order: Integers, space: Integers) -> None:
    """Fill `order` with the indices that sort `values`, one byte at a time from the lowest."""
    keys, starts, source, target = space[0], space[1], order, space[2]
    for k in range(values.size):
        # As unsigned words, these are in the order of the floats.
        bits = np.float64(values[k]).view(np.int64)
        keys[k], order[k] = bits ^ (bits >> 63 | -(2**63)), k
    for shift in range(0, 8 * _DIGITS, 8):
        for digit in range(_RADIX):
            starts[digit] = 0
        for k in range(values.size):
            starts[keys[k] >> shift & 255] += 1
        total = 0
        for digit in range(_RADIX):
            starts[digit], total = total, total + starts[digit]
        for k in range(values.size):
            digit = keys[np.uint64(source[k])] >> shift & 255
            target[np.uint64(starts[digit])] = source[k]
            starts[digit] += 1
        source, target = target, source

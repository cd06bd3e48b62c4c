"""The screen for the squared hinge, on the same copy of the matrix in bytes.

An example's loss after the flip is max(0, c − h)²/2. That is at least the same of ĉ rounded down
and ĥ rounded up. A violation matters however deep it is, so the margins get 16 bits.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compiled.jit import summation
from ...compiled.vectors import ZERO, prefetch
from ...model import Instance
from ..chain import Floats
from .base import Screen, break_even, loss_at
from .copy import ByteCopy, byte_copy

_DEEPEST = 2**11  # clipping a deeper violation to this only lowers the bound


class SquareData(NamedTuple):
    copy: ByteCopy
    y: Floats
    unit: float  # the loss of a violation by one quantum
    levels: NDArray[np.int16]  # scratch: ZERO + ĥ
    steepest: Floats  # scratch, one number: the most that raising one ĉ by 1 can add


def square_screen(instance: Instance) -> Screen:
    """Return the screen for the squared hinge."""
    copy = byte_copy(instance)
    unit = float(loss_at(instance, "squared_hinge", -copy.quantum))

    def data() -> SquareData:
        return SquareData(copy, instance.y, unit, np.zeros(instance.m, np.int16), np.zeros(1))

    return Screen(data, break_even(instance.m, 0.42), _refresh, _bound)


@summation
def _refresh(data: SquareData, margins: NDArray[Any], grid: float, energy: float) -> float:
    y, levels, factor = data.y, data.levels, grid / data.copy.quantum
    for mu in range(y.size):
        level = np.ceil(y[mu] * margins[mu] * factor)
        level = level if level < ZERO else ZERO
        levels[mu] = np.int32(level if level > -_DEEPEST else -_DEEPEST) + ZERO
    # An under-clipped ĉ is −ZERO, so only a violation deeper than that can feel it.
    lowest: Any = np.int16(0)
    for level in levels:
        lowest = min(lowest, level)
    data.steepest[0] = -2 * lowest
    return -energy * (1 + 1e-12)


@summation
def _bound(data: SquareData, site: int, ahead: int, negative: int) -> float:
    row, levels, invert = data.copy.rows[site], data.levels, np.uint8(255 if negative else 0)
    prefetch(data.copy.rows[ahead])
    total: Any = np.uint32(0)  # if it wraps round, the bound is lower and so still holds
    for mu in range(levels.size):
        excess = np.int32(max(np.int16(np.uint8(row[mu] ^ invert) - levels[mu]), np.int16(0)))
        total = np.uint32(total + np.uint32(excess * excess))
    slack = data.copy.slack[negative, site]
    return float(data.unit * (np.uint32(total) - data.steepest[0] * slack))

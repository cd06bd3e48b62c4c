"""The bound for the squared hinge, on the `quantised_matrix`.

An example's loss after the flip is max(0, c − h)²/2. That is at least the same of ĉ rounded down
and ĥ rounded up. A violation matters however deep it is, so the margins get 16 bits.
"""

from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array, Floats
from ...compiled.jit import formula
from ...compiled.vectors import ZERO, aligned_zeros, square_excess
from ...model.losses import Term
from ..instance import Instance
from .base import Bound, loss_at
from .quantised_matrix import QuantisedMatrix, quantised_matrix

_DEEPEST = 2.0**11  # clipping a deeper violation to this only lowers the bound
_TO_LOW_BITS = 1.5 * 2**52  # adding it leaves a whole number in the low bits


class SquareData(NamedTuple):
    copy: QuantisedMatrix
    y: Floats
    unit: float  # the loss of a violation by one quantum
    levels: Array  # scratch: ZERO + ĥ
    steepest: Floats  # scratch, one number: the most that raising one ĉ by 1 can add


def squared_hinge_bound(instance: Instance, term: Term) -> Bound[SquareData]:
    """Return the bound for the squared hinge."""
    copy = quantised_matrix(instance)
    unit = float(loss_at(instance, term, -copy.quantum))

    def data() -> SquareData:
        levels = aligned_zeros(copy.rows.shape[1:], np.int16)
        levels[:] = 2 * ZERO
        return SquareData(copy, instance.y, unit, levels, aligned_zeros((1,), np.float64))

    return Bound(data, _refresh, _least)


@formula
def _refresh(data: SquareData, margins: Array, grid: float, energy: float, ahead: int) -> float:
    y, levels, factor = data.y, data.levels, grid / data.copy.quantum
    for mu in range(y.size):
        level = np.ceil(y[mu] * margins[mu] * factor) + ZERO
        level = level if level < 2 * ZERO else 2.0 * ZERO
        level = level if level > -_DEEPEST else -_DEEPEST
        levels[mu] = np.float64(level + _TO_LOW_BITS).view(np.int64)
    # An under-clipped ĉ is −ZERO, so only a violation deeper than that can feel it.
    lowest: Any = np.int16(0)
    for mu in range(levels.size):
        lowest = min(lowest, levels[mu])
    data.steepest[0] = -2 * lowest
    return -energy * (1 + 1e-12)


@formula
def _least(data: SquareData, site: int, ahead: int, negative: int) -> float:
    rows = data.copy.rows
    total = square_excess(rows[site], rows[ahead], negative > 0, data.levels)
    return float(data.unit * (total - data.steepest[0] * data.copy.slack[negative, site]))

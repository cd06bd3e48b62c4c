"""The bound for a smooth, convex loss, such as a likelihood, whose every evaluation is costly.

If z moves by d, an example's loss rises by at least g d + max(0, κ d²/2 − K |d|³/6). Here g and κ
are its present slope and curvature, and K bounds its third derivative. This is Taylor's theorem,
and by convexity the remainder after g d is never negative.
"""

from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array, Floats
from ...compiled.jit import formula, specialised, summation
from ...compiled.vectors import aligned_zeros, prefetch, private
from ...model.losses import Slopes, Term
from ..instance import Instance
from ..matrix import column
from .base import Bound, Refresh

_ROUNDING = 1e-9  # of the energy and of each example; both formulas are far more exact


class TaylorData(NamedTuple):
    columns: Array
    scale: float
    y: Floats
    parameters: Any
    # The coefficients of a flip's effect, in powers of an entry of `columns`.
    cubic: float
    linear: Floats  # scratch
    square: Floats  # scratch
    unpacked: Array  # scratch


def taylor_bound(instance: Instance, term: Term, slopes: Slopes) -> Bound[TaylorData]:
    """Return the bound for a loss with the given `slopes`."""
    matrix = instance.matrix

    def data() -> TaylorData:
        return TaylorData(
            columns=matrix.columns,
            scale=matrix.scale,
            y=instance.y,
            parameters=term.parameters,
            cubic=term.roughness * (2 * matrix.scale) ** 3 / 6,
            linear=aligned_zeros((matrix.m,), np.float64),
            square=aligned_zeros((matrix.m,), np.float64),
            unpacked=matrix.scratch(),
        )

    return Bound(data, _refresh(slopes), _least)


@specialised
def _refresh(slopes: Slopes) -> Refresh[TaylorData]:
    @formula
    def refresh(data: TaylorData, margins: Floats, grid: float, energy: float, ahead: int) -> float:
        y, linear, square, scale = data.y, data.linear, data.square, data.scale
        parameters = private(data.parameters)
        for mu in range(y.size):
            first, second = slopes(parameters, y[mu], scale * margins[mu])
            linear[mu], square[mu] = -2 * scale * first, 2 * scale * scale * second
        return float(-_ROUNDING * (abs(energy) + y.size))

    return refresh


@summation
def _least(data: TaylorData, site: int, ahead: int, negative: int) -> float:
    entries, linear, square = column(data.columns, site, data.unpacked), data.linear, data.square
    prefetch(data.columns[ahead])
    odd = even = 0.0
    for mu in range(linear.size):
        entry = np.float64(entries[mu])
        bend = square[mu] - data.cubic * abs(entry)
        odd += linear[mu] * entry
        even += entry * entry * (bend if bend > 0 else 0.0)
    return (1 - _ROUNDING) * even + (-odd if negative else odd)

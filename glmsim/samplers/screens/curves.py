"""The screen for a smooth, log-concave likelihood, whose every evaluation is costly.

If z moves by d, an example's loss rises by at least g d + max(0, κ d²/2 − K |d|³/6). Here g and κ
are its present slope and curvature, and K bounds its third derivative. This is Taylor's theorem,
and by convexity the remainder after g d is never negative.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compiled.jit import Formula, formula, specialised, summation
from ...compiled.vectors import aligned_zeros, prefetch, private
from ...model import Instance
from ...model.matrix import Columns, column
from ..chain import Floats
from .base import Screen

_ROUNDING = 1e-9  # of the energy and of each example; both formulas are far more exact


class CurveData(NamedTuple):
    columns: Columns
    scale: float
    y: Floats
    channel: Any
    # The coefficients of a flip's effect, in powers of an entry of `columns`.
    cubic: float
    linear: Floats  # scratch
    square: Floats  # scratch
    unpacked: NDArray[np.float32]  # scratch


def is_curved(instance: Instance, loss: str) -> bool:
    """Return whether `loss` is a likelihood whose own class states how it bends."""
    owners = [
        next((kind for kind in type(instance.model.channel).__mro__ if name in vars(kind)), None)
        for name in ("log_likelihood", "slopes", "roughness")
    ]
    return loss == "likelihood" and len(set(owners)) == 1


def curve_screen(instance: Instance) -> Screen:
    """Return the screen for a likelihood that `is_curved`."""
    matrix, channel = instance.matrix, instance.model.channel
    cubic = channel.roughness * (2 * matrix.scale) ** 3 / 6  # type: ignore[attr-defined]
    shared = matrix.columns, matrix.scale, instance.y, channel.parameters, cubic

    def data() -> CurveData:
        linear, square = (aligned_zeros((matrix.m,), np.float64) for _ in range(2))
        return CurveData(*shared, linear, square, matrix.scratch())

    return Screen(data, _refresh(channel.compiled("slopes")), _bound)


@specialised
def _refresh(slopes: Formula) -> Formula:
    @formula
    def refresh(data: CurveData, margins: Floats, grid: float, energy: float, ahead: int) -> float:
        y, linear, square, scale = data.y, data.linear, data.square, data.scale
        channel = private(data.channel)
        for mu in range(y.size):
            first, second = slopes(channel, y[mu], scale * margins[mu])
            linear[mu], square[mu] = 2 * scale * first, -2 * scale * scale * second
        return float(-_ROUNDING * (energy + y.size))

    return refresh


@summation
def _bound(data: CurveData, site: int, ahead: int, negative: int) -> float:
    entries, linear, square = column(data.columns, site, data.unpacked), data.linear, data.square
    prefetch(data.columns[ahead])
    odd = even = 0.0
    for mu in range(linear.size):
        entry = np.float64(entries[mu])
        bend = square[mu] - data.cubic * abs(entry)
        odd += linear[mu] * entry
        even += entry * entry * (bend if bend > 0 else 0.0)
    return (1 - _ROUNDING) * even + (-odd if negative else odd)

"""A fixed quadrature rule for integrands with one sharp place."""

import math

import numpy as np

from ..quadrature import Array


def graded_rule(low: float, high: float, finest: float) -> tuple[Array, Array]:
    """Return fixed nodes and weights for a smooth function that has died out at `low` and `high`.

    This is the trapezoid rule in t, with ``x = finest·sinh t``: it resolves widths from `finest`
    upwards around x = 0, and converges exponentially.
    """
    step = 0.1
    first, last = math.asinh(low / finest) / step, math.asinh(high / finest) / step
    t = step * np.arange(math.floor(first), math.ceil(last) + 1)
    return finest * np.sinh(t), finest * step * np.cosh(t)

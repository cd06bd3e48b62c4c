"""The rules by which a uniform u accepts a move.

Its cost, in units of T, must be below −ln u under the Metropolis rule, and below −ln(u/(1 − u))
under the Gibbs rule. Few costs are so close to that as to need the logarithm.
"""

import math

import numpy as np

from ..compiled.jit import formula

_ONE_BITS = 1023 << 52
_CHORD_ERROR = 0.06


@formula
def accepts(gibbs: bool, u: float, temperature: float, change: float, extra: float) -> bool:
    """Return whether u accepts a `change` of energy, with an `extra` cost in units of T."""
    odds = u / (1 - u) if gibbs else u
    most = temperature * (above_minus_log(odds) - extra)
    if most - _CHORD_ERROR * temperature <= change < most:
        return change < temperature * (-math.log(odds) - extra)
    return not change >= most


@formula
def above_minus_log(x: float) -> float:
    """Return a little more than −ln x: the bits of a float are a chord of its logarithm."""
    high = np.int32((_ONE_BITS - np.float64(x).view(np.int64)) >> 32)
    return float((np.float64(high) + 1) * (math.log(2) * 2.0**-20))

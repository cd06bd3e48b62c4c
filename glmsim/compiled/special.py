"""Special functions in plain arithmetic, with no calls or jumps, so that loops over them vectorise.

Each is a scalar formula, accurate to a few units in the last place of a float64 unless it says
otherwise. Subnormal numbers count as zero.
"""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from .jit import formula
from .vectors import polynomial

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # k * high is exact
_ROUNDER = 1.5 * 2.0**52  # adding it rounds to an integer, which lands in the low bits
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ONE_BITS = int(np.float64(1.0).view(np.int64))
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_SMALLEST = float(np.finfo(np.float64).tiny)


def _shortened(series: list[float], terms: int, low: float, high: float) -> tuple[float, ...]:
    """Return the first terms of a power series' Chebyshev expansion on an interval, as powers."""
    expansion = Polynomial(series).convert([low, high], Chebyshev)
    expansion.coef[:terms] = 0
    excess = expansion.convert(kind=Polynomial).coef
    return tuple((np.array(series[:terms]) - excess[:terms]).astype(float).tolist())


_EXP = _shortened([1 / math.factorial(k) for k in range(15)], 12, -0.35, 0.35)
_WIDE_ATANH = _shortened([2 / (2 * k + 1) for k in range(18)], 11, 0, 1 / 9)
_ATANH = tuple(2 / (2 * k + 1) for k in range(10))
# Chebyshev fit of (x + 4) erfcx(x) over all x ≥ 0, in powers of t = (x − 4)/(x + 4).
_ERFCX = (
    1.095995661000491, -0.9765487290808824, 0.7732087022652361, -0.5408538313131965,
    0.33085158787810337, -0.17401093724091568, 0.07638151490700863, -0.026370053328949945,
    0.0061120556821152045, -0.0002809589371945609, -0.0004550528495048933,
    0.00017681308475719695, -3.634558037436345e-06, -1.8861481777975764e-05,
    4.693043799316667e-06, 1.42495728038385e-06, -8.444415138513227e-07, -7.597760874906101e-08,
    1.231160742255897e-07, 8.276487613621898e-10, -1.5522062791612513e-08,
    2.6471770049944693e-10, 1.252169228211782e-09,
)  # fmt: skip


@formula
def _exp_in_range(x: float) -> float:
    """Split e^x as 2^k e^r with r small, and add k to the exponent bits."""
    shifted = x * (1 / math.log(2)) + _ROUNDER
    k = shifted - _ROUNDER
    value = np.float64(polynomial(x - k * _LN2_HIGH - k * _LN2_LOW, _EXP))
    return float(
        np.int64(value.view(np.int64) + (np.float64(shifted).view(np.int64) << 52)).view(np.float64)
    )


@formula
def _decay(x: float) -> float:
    """Return e^(−x) for x ≥ 0."""
    return 0.0 if x > 708.0 else _exp_in_range(-x)


@formula
def exp(x: float) -> float:
    """Return e^x: 0 below −708 and infinity above 709."""
    return 0.0 if x < -708.0 else (_exp_in_range(x) if x <= 709.0 else x * math.inf)


@formula
def _log_of_normal(x: float) -> float:
    """Split x as 2^k m with m near 1, and use ln m = 2 atanh((m − 1)/(m + 1))."""
    bits = np.float64(x).view(np.int64) + (_ONE_BITS - _SQRT_HALF_BITS)
    k = np.int64((bits >> 52 & 2047) + _ROUNDER_BITS).view(np.float64) - (_ROUNDER + 1023)
    m = np.int64((bits & (2**52 - 1)) + _SQRT_HALF_BITS).view(np.float64)
    s = (m - 1) / (m + 1)
    return float(k * math.log(2) + s * polynomial(s * s, _ATANH))


@formula
def log(x: float) -> float:
    """Return ln x: −infinity at 0, and NaN below."""
    value = _log_of_normal(x)
    value = value if x < math.inf else x
    return value if x >= _SMALLEST else (-math.inf if x >= 0 else math.nan)


@formula
def log1p(x: float) -> float:
    """Return ln(1 + x) for finite x > −1."""
    total = 1 + x
    return _log_of_normal(total) + (x - (total - 1)) / total


@formula
def softplus(x: float) -> float:
    """Return ln(1 + e^x)."""
    small = _decay(abs(x))
    s = small / (2 + small)
    return (0.0 if x < 0 else x) + s * polynomial(s * s, _WIDE_ATANH)


@formula
def _erfcx_of_positive(x: float) -> float:
    inverse = 1 / (x + 4)
    return polynomial(1 - 8 * inverse, _ERFCX) * inverse


@formula
def erfcx(x: float) -> float:
    """Return e^(x²) erfc(x)."""
    value = _erfcx_of_positive(abs(x))
    return value if x >= 0 else 2 * exp(x * x) - value


@formula
def ndtr(x: float) -> float:
    """Return Φ(x), the standard normal distribution function."""
    tail = 0.5 * _erfcx_of_positive(abs(x) * math.sqrt(0.5)) * _decay(0.5 * x * x)
    return tail if x < 0 else 1 - tail


@formula
def log_ndtr(x: float) -> float:
    """Return ln Φ(x)."""
    scaled = 0.5 * _erfcx_of_positive(abs(x) * math.sqrt(0.5))
    tail = scaled * _decay(0.5 * x * x)
    # One logarithm serves both signs. On the right, what 1 − tail lost in rounding is put back.
    rest = 1 - tail
    return _log_of_normal(scaled if x < 0 else rest) + (
        -0.5 * x * x if x < 0 else (1 - rest) - tail
    )

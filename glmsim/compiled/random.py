"""Random numbers inside kernels.

The generator is NumPy's SFC64, stepped inline: its state is four integers that a chain carries in
an array, and a draw costs no call.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .jit import formula, kernel
from .special import log
from .vectors import polynomial

Stream = NDArray[np.uint64]

_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(7))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(8))


def stream(seed: np.random.SeedSequence) -> Stream:
    """Return the state of a new generator."""
    return np.array(np.random.SFC64(seed).state["state"]["state"], np.uint64)


@formula
def random_bits(state: Stream) -> np.uint64:
    """Return 64 random bits."""
    a, b, c, counter = state[0], state[1], state[2], state[3]
    result = np.uint64(a + b + counter)
    state[0] = b ^ (b >> np.uint64(11))
    state[1] = c + (c << np.uint64(3))
    state[2] = ((c << np.uint64(24)) | (c >> np.uint64(40))) + result
    state[3] = counter + np.uint64(1)
    return result


@formula
def uniform(state: Stream) -> float:
    """Return a number in [0, 1): the one that NumPy's ``Generator.random`` would."""
    return float(np.int64(random_bits(state) >> np.uint64(11))) * 2.0**-53


@formula
def exponential(state: Stream) -> float:
    """Return an exponential variate of mean 1."""
    return -math.log(1 - uniform(state))


@formula
def normal(state: Stream) -> float:
    """Return a standard normal variate."""
    return math.sqrt(2 * exponential(state)) * math.cos(2 * math.pi * uniform(state))


@kernel
def fill_normal(state: Stream, rows: NDArray[np.float32], std: float, scratch: Stream) -> None:
    """Fill `rows` with centred normal variates. `scratch` is half a row long, rounded up.

    This is the Box-Muller transform, two variates from each 64 bits: 39 for the radius, 24 for
    an angle in a half turn, and one for the half. Drawing the bits first lets it vectorise.
    """
    half = rows.shape[1] // 2
    for row in rows:
        for k in range(scratch.size):
            scratch[k] = random_bits(state)
        first, second = row[:half], row[half:]
        for k in range(half):
            first[k], second[k] = _normal_pair(np.int64(scratch[k]), std)
        if scratch.size > half:
            second[half] = _normal_pair(np.int64(scratch[half]), std)[0]


@formula
def _unit_interval(bits: np.int64, width: int) -> float:
    """Return the midpoint of cell number `bits` among 2^width equal cells of (0, 1)."""
    mantissa = (bits & ((1 << width) - 1)) << (52 - width) | 1 << (51 - width)
    return float(np.int64(mantissa | 1023 << 52).view(np.float64)) - 1


@formula
def _normal_pair(bits: np.int64, std: float) -> tuple[float, float]:
    radius = (std if bits < 0 else -std) * math.sqrt(-2 * log(_unit_interval(bits >> 24, 39)))
    angle = math.pi * (_unit_interval(bits, 24) - 0.5)
    square = angle * angle
    return radius * polynomial(square, _COSINE), radius * angle * polynomial(square, _SINE)

"""The screen for any matrix, on a copy of it in bytes.

Lengths are in units of one quantum, a power of two. A row holds ĉ = ⌊c⌋ for a weight of +1.
Inverting its bits gives −ĉ − 1 ≤ −c, which serves a weight of −1.
"""

import math
import weakref
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compiled import vectors
from ...compiled.jit import formula, kernel
from ...compiled.vectors import ZERO, aligned_zeros, padded
from ...model import Instance
from ..chain import Floats
from .base import Bytes, Screen, Words, loss_at, mirror_of, no_tighter

_RANGE = 3.0  # a byte spans between this many deviations of a typical column and twice as many


class ByteCopy(NamedTuple):
    rows: Bytes  # ĉ, a row for each site
    fractions: Words  # (site, 2, word): the next two bits of c, worth 1/2 and 1/4
    constants: Floats  # (site, sign of the weight): ½ Σ ĉ, less what clipping added to Σ ĉ
    quantum: float


class ByteData(NamedTuple):
    copy: ByteCopy
    mirror: Bytes
    zeros: Bytes
    inverters: Words  # a row of zeros and a row of ones
    unit: float  # the energy of one quantum of the hinge, or of one violation of the step
    floor: float  # the energy with no violation
    levels: Bytes  # scratch: ĥ
    marks: Words  # scratch


def byte_screen(instance: Instance, loss: str) -> Screen:
    """Return the screen for a hinge or a step."""
    if instance not in _copies:
        _copies[instance] = _copy_in_bytes(instance)
    copy = _copies[instance]
    width, words = copy.rows.shape[1], copy.fractions.shape[2]
    right, wrong = loss_at(instance, loss, [copy.quantum, -copy.quantum])
    inverters = np.zeros((2, words), np.uint64)
    inverters[1] = ~inverters[0]
    shared = (copy, mirror_of(instance.y, width), np.full(width, ZERO, np.uint8), inverters)

    def data() -> ByteData:
        scratch = aligned_zeros((width,), np.uint8), np.zeros(words, np.uint64)
        return ByteData(*shared, wrong - right, right * instance.m, *scratch)

    if loss == "hinge":
        return Screen(_refresh_hinge, _bound_hinge, _tighten_hinge, data)
    return Screen(_refresh_step, _bound_step, no_tighter, data)


@formula
def _shift(data: ByteData, grid: float) -> int:
    """Return log₂(quantum / grid), which is a whole number."""
    return int(np.float64(data.copy.quantum / grid).view(np.int64) >> 52) - 1023


@formula
def _refresh_hinge(data: ByteData, margins: NDArray[Any], grid: float, energy: float) -> float:
    """An example adds max(0, c − h) − max(0, −h) = max(c, h) − max(0, h) to ΔE.

    That rises with c and falls with |h|, so it is at least the same of ĉ and of ĥ, rounded away
    from zero. Clipping h changes nothing while c is in range, clipping c from above only lowers
    the term, and the constants pay for clipping it from below. Last, the term equals
    (|ĉ − ĥ| − |ĥ| + ĉ)/2, so its sum is made of distances between rows of bytes.
    """
    levels = data.levels
    vectors.quantise(margins, _shift(data, grid), data.mirror, ZERO, levels)
    sizes: int = vectors.distance(data.zeros, data.zeros, False, levels)
    return -data.unit * (0.5 * sizes + vectors.QUANTISATION_ERROR * levels.size)


@formula
def _bound_hinge(data: ByteData, site: int, ahead: int, weight: float) -> float:
    rows, constant = data.copy.rows, data.copy.constants[site, int(weight < 0)]
    distance = vectors.distance(rows[site], rows[ahead], weight < 0, data.levels)
    return float(data.unit * (0.5 * distance + constant))


@formula
def _tighten_hinge(data: ByteData, site: int, weight: float) -> float:
    """Where ĉ > ĥ the term rises one for one with c, so what ĉ dropped can be put back."""
    row, fractions = data.copy.rows[site], data.copy.fractions[site]
    inverter = data.inverters[int(weight < 0)]
    vectors.mark_above(row, fractions, weight < 0, data.levels, data.marks)
    halves = vectors.count_bits(fractions[0], inverter, inverter, data.marks)
    quarters = vectors.count_bits(fractions[1], inverter, inverter, data.marks)
    return float(data.unit * (0.5 * halves + 0.25 * quarters))


@formula
def _refresh_step(data: ByteData, margins: NDArray[Any], grid: float, energy: float) -> float:
    """With ĥ rounded up, ĉ > ĥ proves a violation after the flip, however either was clipped."""
    vectors.quantise(margins, _shift(data, grid), data.mirror, 0, data.levels)
    return data.floor - energy


@formula
def _bound_step(data: ByteData, site: int, ahead: int, weight: float) -> float:
    rows = data.copy.rows
    violations = vectors.mark_above(rows[site], rows[ahead], weight < 0, data.levels, data.marks)
    return float(data.unit * violations)


_copies: weakref.WeakKeyDictionary[Instance, ByteCopy] = weakref.WeakKeyDictionary()


def _copy_in_bytes(instance: Instance) -> ByteCopy:
    matrix, width = instance.matrix, padded(instance.m)
    norms = matrix.column_norms / matrix.scale
    typical = float(np.median(norms)) / math.sqrt(matrix.m)
    # No margin exceeds the sum of the norms, so the second term keeps all within 32 bits.
    least = max(2 * _RANGE * typical / ZERO, float(norms.sum()) / 2**27, matrix.grid or 0.0)
    quantum = 2.0 ** math.ceil(math.log2(least or 1.0))
    copy = ByteCopy(
        aligned_zeros((matrix.n, width), np.uint8),
        aligned_zeros((matrix.n, 2, padded(matrix.m, vectors.BIT_LANES) // 64), np.uint64),
        np.empty((matrix.n, 2)),
        quantum,
    )
    _fill(matrix.columns, 8 * instance.y / quantum, copy, np.zeros((3, width), np.uint8))
    return copy


@kernel
def _fill(columns: NDArray[Any], factors: Floats, copy: ByteCopy, scratch: Bytes) -> None:
    """`factors` turn an entry into c in quarters of a quantum."""
    halves, quarters, zeros = scratch[0], scratch[1], scratch[2]
    for site in range(len(columns)):
        entries, row, under, over = columns[site], copy.rows[site], 0, 0
        for mu in range(factors.size):
            fine: Any = np.int32(np.floor(entries[mu] * factors[mu]) + 4 * ZERO)
            clipped = min(max(fine, 0), 1023)
            row[mu], halves[mu], quarters[mu] = clipped >> 2, clipped & 2, clipped & 1
            under += max(-(fine >> 2), 0)
            over += max((fine >> 2) - 255, 0)
        for mu in range(factors.size, row.size):
            row[mu] = ZERO
        vectors.mark_above(halves, halves, False, zeros, copy.fractions[site, 0])
        vectors.mark_above(quarters, quarters, False, zeros, copy.fractions[site, 1])
        total = vectors.distance(row, row, False, zeros) - ZERO * row.size
        copy.constants[site, 0] = 0.5 * total - under
        copy.constants[site, 1] = 0.5 * (-total - row.size) - over

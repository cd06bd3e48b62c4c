"""The screens for the hinge and the step on any matrix. Lengths are in quanta of its byte copy."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compiled import vectors
from ...compiled.jit import formula
from ...compiled.vectors import ZERO, aligned_zeros
from ...model import Instance
from .base import Bytes, Screen, Words, loss_at, mirror_of, no_tighter
from .copy import ByteCopy, byte_copy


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
    copy = byte_copy(instance)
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

"""The screens for the hinge and the step on any matrix. Lengths are in quanta of its byte copy."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compiled import vectors
from ...compiled.jit import formula
from ...compiled.vectors import ZERO, aligned_zeros
from ...model import Instance
from .base import Bytes, Screen, Words, loss_at, mirror_of
from .copy import ByteCopy, byte_copy
from .survey import Survey, least_change, new_survey, take_survey


class ByteData(NamedTuple):
    copy: ByteCopy
    mirror: Bytes
    no_bits: Words
    unit: float  # the energy of one quantum of the hinge, or of one violation of the step
    floor: float  # the energy with no violation
    levels: Bytes  # scratch: ĥ, and ĥ with its bits inverted
    marks: Words  # scratch
    survey: Survey | None


def byte_screen(instance: Instance, loss: str) -> Screen:
    """Return the screen for a hinge or a step."""
    copy = byte_copy(instance)
    width, words = copy.rows.shape[1], copy.fractions.shape[2]
    right, wrong = loss_at(instance, loss, [copy.quantum, -copy.quantum])
    shared = copy, mirror_of(instance.y, width), np.zeros(words, np.uint64)

    def data() -> ByteData:
        scratch = aligned_zeros((2, width), np.uint8), np.zeros(words, np.uint64)
        survey = new_survey(instance) if loss == "hinge" else None
        return ByteData(*shared, wrong - right, right * instance.m, *scratch, survey)

    if loss == "hinge":
        formulas = _refresh_hinge, _bound_hinge, _tighten_hinge, _survey_hinge, _glance_hinge
        return Screen(data, *formulas)
    return Screen(data, _refresh_step, _bound_step)


@formula
def _shift(data: ByteData, grid: float) -> int:
    """Return log₂(quantum / grid), which is a whole number."""
    return int(np.float64(data.copy.quantum / grid).view(np.int64) >> 52) - 1023


@formula
def _refresh_hinge(
    data: ByteData, margins: NDArray[Any], grid: float, energy: float, ahead: int
) -> float:
    """An example adds max(0, c − h) − max(0, −h) = max(c, h) − max(0, h) to ΔE.

    That rises with c and falls with |h|, so it is at least the same of ĉ and of ĥ, rounded away
    from zero. Clipping h changes nothing while c is in range, clipping c from above only lowers
    the term, and the constants pay for clipping it from below. Last, the term equals
    (|ĉ − ĥ| − |ĥ| + ĉ)/2, so its sum is made of distances between rows of bytes.
    """
    coming, shift = data.copy.rows[ahead], _shift(data, grid)
    sizes: int = vectors.quantise(margins, coming, shift, data.mirror, ZERO, data.levels)
    return -data.unit * (0.5 * sizes + vectors.QUANTISATION_ERROR * data.mirror.size)


@formula
def _bound_hinge(data: ByteData, site: int, ahead: int, negative: int) -> float:
    rows, constant = data.copy.rows, data.copy.constants[site, negative]
    vectors.prefetch_item(data.copy.constants[ahead], 0)
    distance = vectors.distance(rows[site], rows[ahead], data.levels[negative])
    return float(0.5 * data.unit * distance + data.unit * constant)


@formula
def _tighten_hinge(data: ByteData, site: int, negative: int) -> float:
    """Where ĉ > ĥ the term rises one for one with c, so what ĉ dropped can be put back."""
    row, fractions = data.copy.rows[site], data.copy.fractions[site]
    above = vectors.mark_above(row, fractions, negative > 0, data.levels[0], data.marks)
    quarters = vectors.count_bits(data.marks, data.marks, data.no_bits, fractions, (2, 1))
    return float(0.25 * data.unit * (3 * above - quarters if negative else quarters))


@formula
def _survey_hinge(data: Any, mirror: Bytes, budget: float) -> bool:
    return take_survey(data.survey, data.levels[0], mirror, budget)


@formula
def _glance_hinge(data: Any, site: int, negative: int) -> float:
    rounding = vectors.QUANTISATION_ERROR * data.mirror.size
    return float(data.unit * least_change(data.survey, site, negative) - data.unit * rounding)


@formula
def _refresh_step(
    data: ByteData, margins: NDArray[Any], grid: float, energy: float, ahead: int
) -> float:
    """With ĥ rounded up, ĉ > ĥ proves a violation after the flip, however either was clipped."""
    vectors.quantise(
        margins, data.copy.rows[ahead], _shift(data, grid), data.mirror, 0, data.levels
    )
    return data.floor - energy


@formula
def _bound_step(data: ByteData, site: int, ahead: int, negative: int) -> float:
    rows = data.copy.rows
    violations = vectors.mark_above(
        rows[site], rows[ahead], negative > 0, data.levels[0], data.marks
    )
    return float(data.unit * violations)

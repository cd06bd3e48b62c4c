"""Cheap lower bounds on the energy of a flip, which settle most rejections.

A screen serves sign labels. With the margin h = y z of an example, flipping weight i lowers h by
c = 2 x_i y F_i. The screen keeps a small sketch of all the h, and reads a small copy of column i.
It only ever rejects a flip that the exact energy would reject too, so the chain is unchanged.
"""

import math
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..compiled import vectors
from ..compiled.jit import Formula, formula, kernel, specialised
from ..compiled.vectors import aligned_zeros, padded
from ..model import Instance, channels, losses
from .chain import Floats

Bytes = NDArray[np.uint8]
Words = NDArray[np.uint64]

_ZERO = 128  # the byte that stands for 0
_RANGE = 3.5  # standard deviations of a typical column that fit in a byte


class Screen(NamedTuple):
    """``refresh(data, margins, energy)`` sketches the margins, and returns an offset. Then
    ``bound(data, site, ahead, weight) + offset`` is at most the change of energy in a flip."""

    refresh: Formula
    bound: Formula
    data: Callable[[], Any]  # makes `data`, with scratch space of its own


def loss_is_of_sign(channel: channels.Channel, loss: str) -> bool:
    """Return whether `loss` is a step or a hinge at z = 0. So is the likelihood of flipped signs."""
    owner = channels.Sign if loss == "likelihood" else channels.SignChannel
    method = losses.LOSSES[loss]
    return getattr(type(channel), method) is getattr(owner, method)


def choose_screen(instance: Instance, loss: str) -> Screen:
    """Return the best screen there is for `loss` on `instance`."""
    if loss == "squared_hinge" or not loss_is_of_sign(instance.model.channel, loss):
        return Screen(_no_sketch, _no_bound, lambda: 0)
    if instance.matrix.packed:
        return Screen(_refresh_bands, _bound_by_bands, _band_data(instance, loss))
    if loss == "hinge":
        return Screen(_refresh_hinge, _bound_hinge, _byte_data(instance, loss))
    return Screen(_refresh_step, _bound_step, _byte_data(instance, loss))


@formula
def _no_sketch(data: int, margins: Floats, energy: float) -> float:
    return 0.0


@formula
def _no_bound(data: int, site: int, ahead: int, weight: float) -> float:
    return -math.inf


# Any matrix, in bytes. Lengths are in units of one quantum, ĉ ≤ c is rounded down, and inverting
# the bits of a byte gives −ĉ − 1 ≤ −c, which serves the other sign of the weight.


class ByteData(NamedTuple):
    rows: Bytes  # ĉ for a weight of +1, a row for each site
    slack: Floats  # by how much clipping raised Σ ĉ, for each site and sign of the weight
    factors: Floats  # y / quantum
    zeros: Bytes
    levels: Bytes  # ĥ
    unit: float  # the energy of one quantum, or of one violation
    floor: float  # the energy with no violation


@specialised
def _over_stretches(counting: bool) -> Formula:
    total = vectors.count_excess if counting else vectors.sum_excess

    @formula
    def whole(row: Bytes, ahead: Bytes, invert: bool, levels: Bytes) -> int:
        if levels.size <= vectors.STRETCH:
            return int(total(row, ahead, invert, levels))
        result = 0
        for start in range(0, levels.size, vectors.STRETCH):
            stop = start + vectors.STRETCH
            result += total(row[start:], ahead[start:], invert, levels[start:stop])
        return result

    return whole


_sum_excess, _count_excess = _over_stretches(False), _over_stretches(True)


@formula
def _refresh_hinge(data: ByteData, margins: Floats, energy: float) -> float:
    """An example adds max(0, c − h) − max(0, −h) to ΔE, which is max(c, h) − max(0, h).

    That rises with c and falls with |h|, so ĥ is rounded away from zero. Clipping h changes
    nothing while c is within range. Clipping c from above is safe, and `slack` pays for below.
    """
    levels = data.levels
    vectors.quantise(margins, data.factors, -0.5, levels)
    for mu in range(levels.size):
        levels[mu] += np.uint8(levels[mu] - _ZERO) < np.uint8(127)
    return -data.unit * float(_sum_excess(data.zeros, data.zeros, False, levels))


@formula
def _bound_hinge(data: ByteData, site: int, ahead: int, weight: float) -> float:
    excess = _sum_excess(data.rows[site], data.rows[ahead], weight < 0, data.levels)
    return float(data.unit * (excess - data.slack[site, int(weight < 0)]))


@formula
def _refresh_step(data: ByteData, margins: Floats, energy: float) -> float:
    """With ĥ rounded up, ĉ > ĥ proves a violation after the flip, however either was clipped."""
    vectors.quantise(margins, data.factors, 0.5, data.levels)
    return data.floor - energy


@formula
def _bound_step(data: ByteData, site: int, ahead: int, weight: float) -> float:
    violations = _count_excess(data.rows[site], data.rows[ahead], weight < 0, data.levels)
    return data.unit * float(violations)


def _byte_data(instance: Instance, loss: str) -> Callable[[], ByteData]:
    if instance not in _byte_copies:
        _byte_copies[instance] = _copy_in_bytes(instance)
    rows, slack, quantum = _byte_copies[instance]
    width = rows.shape[1]
    factors, zeros = aligned_zeros((width,), np.float64), np.full(width, _ZERO, np.uint8)
    factors[: instance.m] = instance.y / quantum
    right, wrong = _loss_at(instance, loss, 1.0, np.array([1.0, -1.0]))
    unit = (wrong - right) * (quantum if loss == "hinge" else 1)
    floor = right * instance.m
    return lambda: ByteData(
        rows, slack, factors, zeros, aligned_zeros((width,), np.uint8), unit, floor
    )


_byte_copies: weakref.WeakKeyDictionary[Instance, tuple[Bytes, Floats, float]]
_byte_copies = weakref.WeakKeyDictionary()


def _copy_in_bytes(instance: Instance) -> tuple[Bytes, Floats, float]:
    columns = instance.matrix.columns
    sizes = instance.matrix.column_norms / instance.matrix.scale
    typical = float(np.median(sizes)) / math.sqrt(instance.m)
    # No margin exceeds the sum of the norms, so the second term keeps them all within 32 bits.
    quantum = max(2 * _RANGE * typical / _ZERO, float(sizes.sum()) / 2**29) or 1.0
    rows = aligned_zeros((instance.n, padded(instance.m)), np.uint8)
    rows[:, instance.m :] = _ZERO
    slack = np.empty((instance.n, 2))
    _fill_bytes(columns, 2 * instance.y / quantum, rows, slack)
    return rows, slack, quantum


@kernel
def _fill_bytes(columns: NDArray[Any], factors: Floats, rows: Bytes, slack: Floats) -> None:
    for site in range(len(columns)):
        entries, row, under, over = columns[site], rows[site], 0, 0
        for mu in range(factors.size):
            level = np.int32(np.floor(entries[mu] * factors[mu]) + _ZERO)
            row[mu] = min(max(level, 0), 255)
            under += max(-level, 0)
            over += max(level - 255, 0)
        slack[site, 0], slack[site, 1] = under, over


# ±1 matrices, in bits. Here c is ±2, and what an example adds to ΔE depends only on that sign and
# on the band that h lies in: h ≥ 2 adds nothing. So population counts give ΔE itself.


class BandData(NamedTuple):
    columns: Words
    labels: Words  # row 0 differs from a column where c = +2 for a weight of +1; row 1, for −1
    factors: Floats  # 2 y
    ties: Bytes  # 1 where z = 0 is a violation
    valid: Words
    nothing: Words
    levels: Bytes  # 2 h − tie
    bands: Words  # the examples with −2 ≤ h < 2, with −2 ≤ h < 0, and with h < −2
    rising: tuple[float, float, float]  # what each band adds to ΔE where c = −2
    falling: tuple[float, float, float]  # and how much more where c = +2


@formula
def _refresh_bands(data: BandData, margins: Floats, energy: float) -> float:
    levels, ties, bands = data.levels, data.ties, data.bands
    vectors.quantise(margins, data.factors, 0.0, levels)
    for mu in range(levels.size):
        levels[mu] = max(levels[mu], ties[mu]) - ties[mu]
    for band in range(3):
        vectors.pack_below(levels, _ZERO + 4 - 4 * band, bands[band])
    for word in range(data.valid.size):
        bands[0, word] &= data.valid[word] & ~bands[2, word]
        bands[1, word] &= ~bands[2, word]
    offset = 0.0
    for band in range(3):
        offset += data.rising[band] * vectors.count_bits(data.valid, data.nothing, bands[band])
    return offset - 1e-9  # a margin for rounding, as this bound is otherwise attained


@formula
def _bound_by_bands(data: BandData, site: int, ahead: int, weight: float) -> float:
    signs, labels, total = data.columns[site], data.labels[int(weight < 0)], 0.0
    for band in range(3):
        if data.falling[band]:
            total += data.falling[band] * vectors.count_bits(signs, labels, data.bands[band])
    return total


def _band_data(instance: Instance, loss: str) -> Callable[[], BandData]:
    columns, y = instance.matrix.columns, instance.y
    width = 64 * columns.shape[1]
    factors, ties = aligned_zeros((width,), np.float64), np.zeros(width, np.uint8)
    factors[: y.size] = 2 * y
    ties[: y.size] = _loss_at(instance, loss, y, 0.0) > _loss_at(instance, loss, 1.0, 0.0)
    negative, positive, valid = (
        np.packbits(chosen, bitorder="little").view(np.uint64)
        for chosen in (factors < 0, factors > 0, factors != 0)
    )
    # One margin from each of 0 ≤ h < 2, −2 ≤ h < 0 and h < −2; they have the parity of N.
    h = np.array([0.0, -2.0, -4.0]) + instance.n % 2
    above, here, below = (_loss_at(instance, loss, 1.0, h + shift) for shift in (2, 0, -2))
    rising, falling = ((a, b - a, c) for a, b, c in (above - here, below - above))
    labels, nothing = np.stack([negative, positive]), np.zeros_like(valid)
    return lambda: BandData(
        columns, labels, factors, ties, valid, nothing,
        aligned_zeros((width,), np.uint8), aligned_zeros((3, valid.size), np.uint64),
        rising, falling,
    )  # fmt: skip


def _loss_at(instance: Instance, loss: str, y: Any, margins: Any) -> Floats:
    return losses.values(loss, instance.model.channel, y, instance.matrix.scale * margins)

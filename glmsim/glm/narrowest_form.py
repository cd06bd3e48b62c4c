"""A user's array on its way into columns: the narrowest form that keeps its values, and a copy."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..compiled.jit import kernel

_LARGEST_MULTIPLE = 2**12
_FIRST_PART, _PART = 2**10, 2**17  # entries; real numbers show what they are within the first
_WORD = 64
_BAND = 512  # rows that are turned into columns together, while the cache holds a line of each
_MAGNITUDE = 2**63 - 1


class Form(NamedTuple):
    """The type of the stored entries, and the number of which they are whole multiples, if any."""

    dtype: type[np.generic]
    unit: float | None = None


def narrowest_form(F: Array) -> Form:
    """Return the form for a finite array. It depends on the values, not on dtype or order."""
    unit, largest, zeros, single = np.inf, 0.0, False, True
    for part in _parts(F):
        low, high, has_zeros, is_single = _survey(part)
        unit, largest = min(unit, low), max(largest, high)
        zeros, single = zeros or has_zeros, single and is_single
        if largest > _LARGEST_MULTIPLE * unit and (not single or F.dtype == np.float32):
            break
    real = np.float32 if single else np.float64
    eps = float(np.finfo(real).eps)
    if not 0 < largest <= _LARGEST_MULTIPLE * unit or (
        largest > unit and not all(_are_multiples(part, unit, eps) for part in _parts(F))
    ):
        return Form(real)
    return Form(np.float32 if zeros or largest / unit > 1.5 else np.uint64, unit)


def copy_into(columns: Array, F: Array, form: Form) -> None:
    """Store the transpose of `F` in `columns`, which have the given form."""
    (m, n), packed = F.shape, form.dtype is np.uint64
    band = _WORD if packed else _BAND
    width = min(n, _PART // band)
    height = _PART // width // band * band
    for top, left in itertools.product(range(0, m, height), range(0, n, width)):
        tile, target = F[top : top + height, left : left + width], columns[left : left + width]
        if packed:
            words = np.empty(len(target), np.int64)
            _pack(_floats(np.ascontiguousarray(tile)), target, top // _WORD, words)
        else:
            _transpose(_floats(np.rint(tile / form.unit) if form.unit else tile), target, top)


def _floats(values: Array) -> Array:
    """Return a read-only array of one of the two types for which the kernels are compiled."""
    floats = np.asarray(values, np.float32 if values.dtype == np.float32 else np.float64).view()
    floats.flags.writeable = False
    return floats


def _parts(F: Array) -> Iterator[Array]:
    """Yield all entries, in the order of memory and in vectors that fit the cache."""
    rows, start, size = F.T if F.flags.f_contiguous else F, 0, _FIRST_PART
    while start < len(rows):
        stop = start + 1 + size // rows.shape[1]
        yield _floats(rows[start:stop].ravel())
        start, size = stop, min(4 * size, _PART)


@kernel
def _survey(values: Array) -> tuple[float, float, bool, bool]:
    """Return the least and the greatest size but zero, and whether any is 0 and all are float32.

    Sizes are ordered as their bits are, and only the extremes of integers vectorise.
    """
    low, high, zeros, single = np.float64(np.inf).view(np.int64), np.int64(0), False, True
    for k in range(values.size):
        value = np.float64(values[k])
        size = value.view(np.int64) & _MAGNITUDE
        low, high = min(low, size if size else np.int64(_MAGNITUDE)), max(high, size)
        zeros |= size == 0
        single &= np.float32(value) == value
    return np.int64(low).view(np.float64), np.int64(high).view(np.float64), zeros, single


@kernel
def _are_multiples(values: Array, unit: float, eps: float) -> bool:
    whole = True
    for k in range(values.size):
        multiple = values[k] / unit
        whole &= abs(multiple - np.rint(multiple)) <= 2 * eps * abs(multiple)
    return whole


@kernel
def _transpose(tile: Array, columns: Array, top: int) -> None:
    for start in range(0, len(tile), _BAND):
        band = tile[start : start + _BAND]
        for site in range(len(columns)):
            entries = columns[site, top + start :]
            for k in range(len(band)):
                entries[k] = band[k, site]


@kernel
def _pack(tile: Array, columns: Array, first_word: int, words: Array) -> None:
    for start in range(0, len(tile), _WORD):
        words[:] = 0
        for k in range(min(_WORD, len(tile) - start)):
            row, bit = tile[start + k], 1 << k
            for site in range(words.size):
                words[site] |= bit if row[site] > 0 else 0
        for site in range(words.size):
            columns[site, first_word + start // _WORD] = words[site]

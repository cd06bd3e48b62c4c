"""Bounds on all flips at once under the hinge, from the few examples near the boundary.

An example adds max(ĉ, ĥ) − max(0, ĥ) to the bound in `bytes`. If ĥ > 0, that is the excess
max(0, ĉ − ĥ). If ĥ < 0, it is ĉ plus the excess max(0, ĥ − ĉ). No excess is negative, so those of
examples far from the boundary can be left out. Σ ĉ over the violated examples changes only by those
that have crossed. A survey thus reads of order √N rows of the matrix, and serves until the next
flip.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compiled import vectors
from ...compiled.jit import formula, kernel
from ...compiled.vectors import BATCH, LANES, ZERO, aligned_zeros, padded
from ...model import Instance
from ..chain import Floats, Integers, copy, per_instance
from .base import Bytes, Words
from .copy import byte_copy

_REACH = 0.8  # in deviations of c; the excesses from beyond it are a fifth of all
_LARGEST = 2**28  # bytes; a larger matrix is not worth a second copy


class Survey(NamedTuple):
    examples: Bytes  # ĉ, a row for each example and then one of zeros; or no rows
    slack: Floats
    limits: Bytes  # three constant rows: the levels of −reach, 0 and reach
    satisfied: Words  # the examples that were, at the last survey
    violated: Integers  # one number: how many others there were
    # The sums for site i are at [i % k, i // k].
    linear: NDArray[np.int32]  # Σ ĉ over those others
    excess: NDArray[np.uint16]
    # Scratch.
    marks: Words  # the examples above each limit
    chosen: Integers  # a list of examples
    levels: Bytes  # their |ĥ|


def new_survey(instance: Instance) -> Survey:
    """Return one chain's survey, as if no example were violated."""
    columns, sites = byte_copy(instance), padded(instance.n)
    reach, width = min(math.ceil(_REACH * columns.deviation), ZERO - 2), columns.rows.shape[1]
    return Survey(
        _by_example(instance),
        columns.slack,
        np.repeat(np.array([[ZERO - reach - 1], [ZERO], [ZERO + reach]], np.uint8), width, 1),
        np.full(width // LANES, 2**64 - 1, np.uint64),
        aligned_zeros((1,), np.int64),
        aligned_zeros((4, sites // 4), np.int32),
        aligned_zeros((2, sites // 2), np.uint16),
        np.zeros((3, width // LANES), np.uint64),
        np.zeros(instance.m + BATCH, np.int64),
        np.zeros(instance.m + BATCH, np.uint8),
    )


@formula
def take_survey(survey: Survey, levels: Bytes, mirror: Bytes, budget: float) -> bool:
    """Prepare `least_change` for the margins `levels`, if that fits in `budget`."""
    m, n, marks, excess = (
        len(survey.examples) - 1,
        survey.slack.shape[1],
        survey.marks,
        survey.excess,
    )
    near = vectors.mark_above(levels, levels, False, survey.limits[0], marks[0])
    near -= vectors.mark_above(levels, levels, False, survey.limits[2], marks[2])
    # Both sides count bytes, and the constants stand for overheads.
    if m < 0 or 1.6 * near * (n + 200) + 20 * (n + m + 750) > budget * n * (m + 400):
        return False
    satisfied, earlier = marks[1], survey.satisfied
    above = vectors.mark_above(levels, levels, False, survey.limits[1], satisfied)
    for k in range(excess.shape[1]):
        excess[0, k] = excess[1, k] = 0
    for side in range(2):
        wrong = side == 0
        _add_excesses(survey, levels, mirror, _choose(survey, marks[side], marks[side + 1]), wrong)
        crossed = _choose(survey, earlier if wrong else satisfied, satisfied if wrong else earlier)
        for k in range(0, crossed, BATCH):
            vectors.add_rows(survey.examples, survey.chosen[k:], not wrong, survey.linear)
    copy(satisfied, earlier)
    survey.violated[0] = levels.size - above
    return True


@formula
def least_change(survey: Survey, site: Any, negative: int) -> float:
    """Return a lower bound on ΔE, in quanta. For a weight of −1, each ĉ becomes −ĉ − 1."""
    two, four, violated = np.uint64(2), np.uint64(4), survey.violated[0]
    linear = survey.linear[site % four, site // four]
    total = (-linear - violated if negative else linear) + survey.excess[site % two, site // two]
    return float(total - survey.slack[negative, site])


@formula
def _add_excesses(survey: Survey, levels: Bytes, mirror: Bytes, count: int, wrong: bool) -> None:
    """Add the excesses of `count` chosen examples, on the `wrong` side or on the right one."""
    chosen, sizes = survey.chosen, survey.levels
    for k in range(count):
        sizes[k] = levels[np.uint64(chosen[k])] ^ (255 if wrong else 0)
    for k in range(count, count + BATCH):
        sizes[k] = 255
    for k in range(0, count, BATCH):
        vectors.add_excesses(survey.examples, chosen[k:], mirror, wrong, sizes[k:], survey.excess)


@formula
def _choose(survey: Survey, marked: Words, unmarked: Words) -> Any:
    """List the examples in the first marks and not the second, then zeros. Return their number."""
    chosen, count = survey.chosen, np.uint64(0)
    for word in range(marked.size):
        bits = marked[word] & ~unmarked[word]
        while bits:
            chosen[count] = LANES * word + vectors.lowest_bit(bits)
            count, bits = count + np.uint64(1), bits & (bits - np.uint64(1))
    for k in range(BATCH):
        chosen[np.int64(count) + k] = len(survey.examples) - 1
    return np.int64(count)


@per_instance
def _by_example(instance: Instance) -> Bytes:
    if instance.m * padded(instance.n) > _LARGEST:
        return np.zeros((0, 0), np.uint8)
    transposed = aligned_zeros((instance.m + 1, padded(instance.n)), np.uint8)
    transposed[-1] = ZERO
    _transpose(byte_copy(instance).rows, transposed[:-1])
    return transposed


@kernel
def _transpose(source: Bytes, target: Bytes) -> None:
    for first in range(0, len(source), LANES):
        tile = source[first : first + LANES]
        for mu in range(len(target)):
            row = target[mu][first:]
            for k in range(len(tile)):
                row[k] = tile[k, mu]

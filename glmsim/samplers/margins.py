"""The margins that flips work on: 32-bit integers where that is exact, and otherwise float64.

If all entries of a matrix lie on one grid, so do the margins of ±1 weights. Counting them in grid
steps gives the very numbers that float64 would, in half the space and twice as many to a vector.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..compiled.jit import Formula, specialised, summation
from ..model import Instance, losses
from ..model.matrix import Columns, column
from .chain import Problem, trial_energy
from .screens import loss_is_of_sign

_MOST_EXAMPLES = 2**16  # below this, sums of 16-bit numbers fit in 32 bits


class Tally(NamedTuple):
    """A problem whose energy is floor + unit · (a sum of whole numbers)."""

    columns: Columns
    y: NDArray[np.int32]
    channel: Any
    floor: float
    unit: float


class Ledger(NamedTuple):
    """``shifted(problem, ...)`` is as `trial_energy` makes it, with lengths in units of `grid`."""

    shifted: Formula
    problem: Problem | Tally
    dtype: type[np.generic]
    grid: float


def choose_ledger(instance: Instance, loss: str) -> Ledger:
    """Return the fastest exact way to try flips under `loss`."""
    channel, matrix = instance.model.channel, instance.matrix
    countable = loss != "squared_hinge" and loss_is_of_sign(channel, loss)
    if not (countable and matrix.m < _MOST_EXAMPLES and matrix.grid):
        shifted = trial_energy(losses.loss_formula(loss, channel), False)
        return Ledger(shifted, Problem.of(instance), np.float64, 1.0)
    right, wrong = losses.values(loss, channel, 1.0, matrix.scale * matrix.grid * np.array([1, -1]))
    y = instance.y.astype(np.int32)
    tally = Tally(matrix.columns, y, channel.parameters, right * matrix.m, wrong - right)
    term = channel.compiled("distance" if loss == "hinge" else "violates")
    return Ledger(_trial_tally(term), tally, np.int32, matrix.grid)


@specialised
def _trial_tally(term: Formula) -> Formula:
    @summation
    def shifted(
        tally: Tally,
        site: int,
        step: float,
        margins: NDArray[Any],
        trial: NDArray[Any],
        unpacked: Any,
    ) -> float:
        # Numba would widen all of this to 64 bits but for the casts. The sum is kept
        # as its high halves and its remainder modulo 2³².
        entries, y, single = column(tally.columns, site, unpacked), tally.y, np.float32(step)
        whole, high = np.uint32(0), np.uint32(0)
        for mu in range(y.size):
            margin = np.int32(margins[mu] + np.int32(single * entries[mu]))
            trial[mu] = margin
            size = np.uint32(term(tally.channel, y[mu], margin))
            whole, high = np.uint32(whole + size), np.uint32(high + (size >> np.uint32(16)))
        total = (np.int64(np.uint32(high)) << 16) + np.int64(
            np.uint32(whole - (high << np.uint32(16)))
        )
        return float(tally.floor + tally.unit * total)

    return shifted


@summation
def rescale(source: NDArray[Any], factor: float, target: NDArray[Any]) -> None:
    """Set `target` to factor · source, which is exact for a power of two."""
    for mu in range(target.size):
        target[mu] = factor * source[mu]

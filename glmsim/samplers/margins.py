"""The margins that flips work on: 32-bit integers where that is exact, and otherwise float64.

If all entries of a matrix lie on one grid, so do the margins of ±1 weights. Counting them in grid
steps gives the very numbers that float64 would, in half the space and twice as many to a vector.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..compiled.jit import Formula, formula, specialised, summation
from ..model import Instance
from ..model.matrix import Columns, column
from .chain import Problem, mover_for
from .screens import loss_at, loss_is_of_sign

_MOST_EXAMPLES = 2**16  # below this, sums of 16-bit numbers fit in 32 bits


class Tally(NamedTuple):
    """A problem whose energy is floor + unit · (a sum of whole numbers)."""

    columns: Columns
    y: NDArray[np.int32]
    channel: Any
    floor: float
    unit: float


class Ledger(NamedTuple):
    """Two formulas of ``(problem, site, step, margins, spare, unpacked)``, in units of `grid`."""

    attempt: Formula  # returns the energy after a flip, and may write to `spare`
    accept: Formula  # makes the flip just attempted, and returns the new margins and spare
    problem: Problem | Tally
    dtype: type[np.generic]
    grid: float


def choose_ledger(instance: Instance, loss: str) -> Ledger:
    """Return the fastest exact way to try flips under `loss`."""
    channel, matrix = instance.model.channel, instance.matrix
    countable = loss != "squared_hinge" and loss_is_of_sign(channel, loss)
    if not (countable and matrix.m < _MOST_EXAMPLES and matrix.grid):
        return Ledger(
            *_in_floats(*mover_for(instance, loss)), Problem.of(instance), np.float64, 1.0
        )
    right, wrong = loss_at(instance, loss, [matrix.grid, -matrix.grid])
    y = instance.y.astype(np.int32)
    tally = Tally(matrix.columns, y, channel.parameters, right * matrix.m, wrong - right)
    term = channel.compiled("distance" if loss == "hinge" else "violates")
    return Ledger(_attempt_in_integers(term), _swap, tally, np.int32, matrix.grid)


@specialised
def _in_floats(energy_after: Formula, move: Formula) -> tuple[Formula, Formula]:
    @formula
    def attempt(
        problem: Problem, site: int, step: float, margins: Any, spare: Any, unpacked: Any
    ) -> Any:
        return energy_after(problem, site, step, margins, unpacked)

    @formula
    def accept(
        problem: Problem, site: int, step: float, margins: Any, spare: Any, unpacked: Any
    ) -> Any:
        move(problem, site, step, margins, unpacked)
        return margins, spare

    return attempt, accept


@formula
def _swap(tally: Tally, site: int, step: float, margins: Any, spare: Any, unpacked: Any) -> Any:
    return spare, margins


@specialised
def _attempt_in_integers(term: Formula) -> Formula:
    @summation
    def attempt(
        tally: Tally, site: int, step: float, margins: Any, spare: Any, unpacked: Any
    ) -> float:
        # Numba would widen all of this to 64 bits but for the casts. The sum is kept
        # as its high halves and its remainder modulo 2³².
        entries, y, single = column(tally.columns, site, unpacked), tally.y, np.float32(step)
        whole, high = np.uint32(0), np.uint32(0)
        for mu in range(y.size):
            margin = np.int32(margins[mu] + np.int32(single * entries[mu]))
            spare[mu] = margin
            size = np.uint32(term(tally.channel, y[mu], margin))
            whole, high = np.uint32(whole + size), np.uint32(high + (size >> np.uint32(16)))
        total = (np.int64(np.uint32(high)) << 16) + np.int64(
            np.uint32(whole - (high << np.uint32(16)))
        )
        return float(tally.floor + tally.unit * total)

    return attempt


@summation
def rescale(source: NDArray[Any], factor: float, target: NDArray[Any]) -> None:
    """Set `target` to factor · source, which is exact for a power of two."""
    for mu in range(target.size):
        target[mu] = factor * source[mu]

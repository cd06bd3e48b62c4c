"""The margins that flips work on: 32-bit integers where that is exact, and otherwise float64.

If all entries of a matrix lie on one grid, so do the margins of ±1 weights. Counting them in grid
steps gives the very numbers that float64 would, in half the space and twice as many to a vector.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..compiled.jit import Formula, formula, kernel, specialised, summation
from ..compiled.vectors import add_multiple, aligned_zeros, prefetch, prefetch_item
from ..model import Instance
from ..model.matrix import Columns, column, dot
from .chain import Floats, Problem, mover_for, per_instance
from .screens import loss_at, loss_is_of_sign

_MOST_EXAMPLES = 2**16  # below this, sums of 16-bit numbers fit in 32 bits


class Tally(NamedTuple):
    """A problem whose energy is floor + unit · (a sum of whole numbers)."""

    columns: Columns
    y: NDArray[np.int32]
    channel: Any
    floor: float
    unit: float
    pulls: Floats  # (site,): Σ y F, for the hinge
    alignment: Floats  # scratch, one number: Σ y z, for the hinge


class Ledger(NamedTuple):
    """Formulas for margins in units of `grid`.

    ``load(data, source, grid, margins)`` converts a walker's margins. ``attempt(data, site, ahead,
    step, margins, spare, unpacked)`` returns the energy after a flip; it may write to `spare`, and
    prefetch for the site `ahead`. ``accept(data, site, step, margins, unpacked)`` makes the flip
    just attempted, and returns whether the new margins are in `spare`.
    """

    data: Callable[[], Problem | Tally]  # makes `data`, with scratch space of its own
    dtype: type[np.generic]
    grid: float
    load: Formula
    attempt: Formula
    accept: Formula

    @property
    def formulas(self) -> tuple[Formula, Formula, Formula]:
        return self.load, self.attempt, self.accept


def choose_ledger(instance: Instance, loss: str, *, screened: bool) -> Ledger:
    """Return the fastest exact way to try flips under `loss`, which may first be `screened`."""
    channel, matrix = instance.model.channel, instance.matrix
    countable = loss != "squared_hinge" and loss_is_of_sign(channel, loss)
    if not (countable and matrix.m < _MOST_EXAMPLES and matrix.grid):
        formulas = _in_floats(*mover_for(instance, loss), screened)
        return Ledger(lambda: Problem.of(instance), np.float64, 1.0, _load, *formulas)
    right, wrong = loss_at(instance, loss, [matrix.grid, -matrix.grid])
    y, pulls = instance.y.astype(np.int32), _pulls(instance) if loss == "hinge" else np.zeros(0)

    def data() -> Tally:
        floor, unit, alignment = right * matrix.m, wrong - right, aligned_zeros((1,), np.float64)
        return Tally(matrix.columns, y, channel.parameters, floor, unit, pulls, alignment)

    if loss == "hinge":
        return Ledger(data, np.int32, matrix.grid, _load_hinge, _attempt_hinge, _accept_hinge)
    attempt = _attempt_step(channel.compiled("violates"))
    return Ledger(data, np.int32, matrix.grid, _load, attempt, _swap)


@summation
def rescale(source: NDArray[Any], factor: float, target: NDArray[Any]) -> None:
    """Set `target` to factor · source, which is exact for a power of two."""
    for mu in range(target.size):
        target[mu] = factor * source[mu]


@formula
def _load(data: Any, source: Floats, grid: float, margins: NDArray[Any]) -> None:
    rescale(source, 1 / grid, margins)


@specialised
def _in_floats(energy_after: Formula, move: Formula, hopeful: bool) -> tuple[Formula, Formula]:
    """If `hopeful`, most attempts succeed, and so each makes its new margins on the way."""

    @formula
    def attempt(
        problem: Problem, site: int, ahead: int, step: float, margins: Any, spare: Any,
        unpacked: Any,
    ) -> Any:  # fmt: skip
        prefetch(problem.columns[ahead])
        if hopeful:
            return energy_after(problem, site, step, margins, spare, unpacked)
        return energy_after(problem, site, step, margins, None, unpacked)

    @formula
    def accept(problem: Problem, site: int, step: float, margins: Any, unpacked: Any) -> bool:
        if not hopeful:
            move(problem, site, step, margins, unpacked)
        return hopeful

    return attempt, accept


@formula
def _swap(tally: Tally, site: int, step: float, margins: Any, unpacked: Any) -> bool:
    return True


@specialised
def _attempt_step(violates: Formula) -> Formula:
    @summation
    def attempt(
        tally: Tally, site: int, ahead: int, step: float, margins: Any, spare: Any, unpacked: Any
    ) -> float:
        # Numba would widen all of this to 64 bits but for the casts.
        entries, y, single = column(tally.columns, site, unpacked), tally.y, np.float32(step)
        count = np.int32(0)
        for mu in range(y.size):
            margin = np.int32(margins[mu] + np.int32(single * entries[mu]))
            spare[mu] = margin
            count = np.int32(count + violates(tally.channel, y[mu], margin))
        return float(tally.floor + tally.unit * np.int32(count))

    return attempt


# The hinge is (|z| − y z)/2. The second part is linear in the weights, so that the pass over the
# examples has no labels to read. All sums are of whole numbers, and exact.


@per_instance
def _pulls(instance: Instance) -> Floats:
    pulls = np.empty(instance.n)
    _fill_pulls(instance.matrix.columns, instance.y, instance.matrix.scratch(), pulls)
    return pulls


@kernel
def _fill_pulls(columns: Columns, y: Floats, unpacked: Any, pulls: Floats) -> None:
    for site in range(pulls.size):
        pulls[site] = dot(y, column(columns, site, unpacked))


@formula
def _load_hinge(tally: Tally, source: Floats, grid: float, margins: Any) -> None:
    _load(tally, source, grid, margins)
    tally.alignment[0] = dot(tally.y, source) / grid


@formula
def _attempt_hinge(
    tally: Tally, site: int, ahead: int, step: float, margins: Any, spare: Any, unpacked: Any
) -> float:
    entries, coming = column(tally.columns, site, unpacked), tally.columns[ahead]
    prefetch_item(tally.pulls, ahead)
    sizes = add_multiple(entries, coming, tally.y.size, np.float32(step), margins, spare)
    return float(0.5 * tally.unit * (sizes - (tally.alignment[0] + step * tally.pulls[site])))


@formula
def _accept_hinge(tally: Tally, site: int, step: float, margins: Any, unpacked: Any) -> bool:
    tally.alignment[0] += step * tally.pulls[site]
    return True

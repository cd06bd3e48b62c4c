"""The data that compiled sweeps work on, and the one step they all share: moving a weight."""

import functools
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..compiled.jit import Formula, formula, specialised, summation
from ..compiled.random import Stream, uniform
from ..compiled.vectors import aligned_copy, private
from ..model import Instance, losses
from ..model.matrix import TIE, Columns, column, snapped_sum
from ..trajectory import State

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Derived = TypeVar("Derived")

# The death of a small weight must still cancel the rounding that larger steps left behind.
_SPARSE_TIE = 1e-7

#: In place of a time of recovery: not yet, and never, since the chain started there.
SEARCHING, PLANTED = -1, -2

#: The counters of one chain. A state stores them as a row of int64.
CLOCK = np.dtype(
    [
        ("time", np.int64),  # sweeps done
        ("recovered", np.int64),  # when the teacher was first found, or −1
        ("stops", np.int64),  # rows of the log that are filled
        ("answer", np.int64),  # the rung that stands for the chain
        ("unused", np.int64, 2),  # stored states have two more words here
        ("rejections", np.int64),  # attempts since the last flip
        ("table", np.int64),  # the table by which rejections are being skipped, or −1
        ("tables", np.int64),  # how many tables were ever made
        ("wait", np.int64),  # attempts to skip before the next candidate
    ],
    align=True,
)


class Problem(NamedTuple):
    """An instance, as kernels read it."""

    columns: Columns
    scale: float
    y: Floats
    channel: Any

    @classmethod
    def of(cls, instance: Instance) -> "Problem":
        matrix = instance.matrix
        return cls(
            matrix.columns,
            matrix.scale,
            aligned_copy(instance.y),
            instance.model.channel.parameters,
        )


class Walker(NamedTuple):
    """One vector of weights, as a sweep sees it. A chain has one, or one per replica or rung."""

    weights: Floats
    margins: Floats  # F x / scale, padded
    energy: Floats  # one number
    field: Floats  # the measure has a factor exp(field · x), from other replicas
    rung: int
    stream: Stream
    clock: Any
    unpacked: NDArray[np.float32]  # scratch: one column


class Moves(Protocol):
    """One way to sweep, set up for one instance."""

    #: ``sweep(problem, tools, walker, temperature)`` makes N attempts. It returns how many were
    #: accepted, and about how many columns it read.
    sweep: Formula

    def initial(self, walkers: int) -> State:
        """Return what one chain must carry for these moves."""

    def tools(self, chain: State) -> Any:
        """Return the named tuple that `sweep` takes, with views of `chain` and fresh scratch."""


class Mover(NamedTuple):
    """Formulas for one weight moved by `step`.

    ``energy_after(problem, site, step, margins, moved, unpacked)`` returns the energy, and puts the
    new margins in `moved`, unless that is None. ``move(problem, site, step, margins, unpacked)``
    only updates the margins.
    """

    energy_after: Formula
    move: Formula


def per_instance(derive: Callable[[Instance], Derived]) -> Callable[[Instance], Derived]:
    """Memoise `derive`, for as long as each instance lives."""
    made: weakref.WeakKeyDictionary[Instance, Derived] = weakref.WeakKeyDictionary()

    @functools.wraps(derive)
    def remembered(instance: Instance) -> Derived:
        if instance not in made:
            made[instance] = derive(instance)
        return made[instance]

    return remembered


def mover_for(instance: Instance, loss: str) -> Mover:
    """Return the formulas that try and make moves under `loss`."""
    prior, channel = instance.model.prior, instance.model.channel
    may_jump = loss == "step" or (loss == "likelihood" and (channel.binary or channel.kinks))
    tolerance = 0.0
    if may_jump and prior.atoms:
        tolerance = TIE if prior.discrete else _SPARSE_TIE
    term = losses.loss_formula(loss, channel)
    return Mover(_energy_after(term, tolerance, instance.matrix.scale != 1), _move(tolerance))


@specialised
def _energy_after(loss: Formula, tolerance: float, scaled: bool) -> Formula:
    @summation
    def energy_after(
        problem: Problem, site: int, step: float, margins: Floats, moved: Any, unpacked: Any
    ) -> float:
        entries, y, total = column(problem.columns, site, unpacked), problem.y, 0.0
        channel = private(problem.channel)
        for mu in range(y.size):
            z = snapped_sum(margins[mu], step * entries[mu], tolerance)
            if moved is not None:
                moved[mu] = z
            total += loss(channel, y[mu], problem.scale * z if scaled else z)
        return total

    return energy_after


@specialised
def _move(tolerance: float) -> Formula:
    @formula
    def move(problem: Problem, site: int, step: float, margins: Floats, unpacked: Any) -> None:
        entries = column(problem.columns, site, unpacked)
        for mu in range(problem.y.size):
            margins[mu] = snapped_sum(margins[mu], step * entries[mu], tolerance)

    return move


@formula
def pick_site(attempt: int, n: int, sequential: bool, stream: Stream) -> int:
    """Return the site for an attempt of a sweep, or for the first of the next."""
    return attempt % n if sequential else int(uniform(stream) * n)


@summation
def copy(source: NDArray[Any], target: NDArray[Any]) -> None:
    """Copy `source` into the start of `target`."""
    for k in range(source.size):
        target[k] = source[k]

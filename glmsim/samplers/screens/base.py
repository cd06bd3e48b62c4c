"""What every screen provides."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compiled.jit import Formula, formula
from ...compiled.vectors import ZERO, aligned_copy
from ...model import Instance, channels, losses
from ..chain import Floats

Bytes = NDArray[np.uint8]
Words = NDArray[np.uint64]


@formula
def _no_sketch(data: Any, margins: NDArray[Any], grid: float, energy: float, ahead: int) -> float:
    return 0.0


@formula
def _no_bound(data: Any, site: int, ahead: int, negative: int) -> float:
    return -math.inf


@formula
def _no_tighter(data: Any, site: int, negative: int) -> float:
    return 0.0


@formula
def _no_survey(data: Any, mirror: Bytes, budget: float) -> bool:
    return False


@formula
def _no_glance(data: Any, site: int, negative: int) -> float:
    return -math.inf


class Screen(NamedTuple):
    """Formulas such that refresh + bound + tighten is at most the change of energy in a flip.

    ``refresh(data, margins, grid, energy, ahead)`` is called when the margins, in units of `grid`,
    have changed. ``bound(data, site, ahead, negative)`` is called for each attempt, with `negative`
    1 for a weight of −1 and otherwise 0. Both may prefetch for the site `ahead`. ``tighten(data,
    site, negative)`` is at least 0, and is called only if the other two leave the attempt open.

    ``survey(data, mirror, budget)`` may follow a refresh, with a byte of 255 in `mirror` for each
    weight of −1. It returns False if it would cost more than the share `budget` of calling `bound`
    for every site. Otherwise ``glance(data, site, negative)`` is then a looser bound by itself,
    which reads no column.
    """

    data: Callable[[], Any]  # makes `data`, with scratch space of its own
    refresh: Formula
    bound: Formula
    tighten: Formula = _no_tighter
    survey: Formula = _no_survey
    glance: Formula = _no_glance
    busiest: float = 0.38  # the acceptance above which the screen costs more than it saves

    @property
    def formulas(self) -> tuple[Formula, ...]:
        return self.refresh, self.bound, self.tighten, self.survey, self.glance


NO_SCREEN = Screen(lambda: 0, _no_sketch, _no_bound, busiest=0.0)


def loss_is_of_sign(channel: channels.Channel, loss: str) -> bool:
    """Return whether `loss` is a step or a hinge at z = 0. Flipped signs' likelihood is a step."""
    owner = channels.Sign if loss == "likelihood" else channels.SignChannel
    method = losses.LOSSES[loss]
    return getattr(type(channel), method) is getattr(owner, method)


def loss_at(instance: Instance, loss: str, margins: Any, y: float = 1.0) -> Floats:
    """Return the loss of one label at unscaled `margins`."""
    z = instance.matrix.scale * np.asarray(margins)
    return losses.values(loss, instance.model.channel, y, z)


def constant_rows(values: Any, width: int) -> Bytes:
    """Return a row of bytes for each of `values`."""
    return aligned_copy(np.repeat(np.array(values, np.uint8)[:, None], width, 1))


def mirror_of(y: Floats, width: int) -> Bytes:
    """Return the bits to invert so that a byte for z becomes one for h = y z.

    Inverting all the bits of ⌊z⌋ gives −⌊z⌋ − 1, which is within 1 below −z. In the padding
    z is 0, and becomes a margin too large to matter.
    """
    mirror: Bytes = constant_rows([ZERO ^ 255], width)[0]
    mirror[: y.size] = np.where(y < 0, 255, 0)
    return mirror

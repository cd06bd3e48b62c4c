"""Sifting a sweep's attempts through a screen, in the way that suits how often the chain flips.

A busy chain goes without the screen. A warm one bounds each attempt. A cold one first surveys all
sites at once, if the screen can. This decides how soon a rejection is known, and never which flips
are made, so none of it belongs to a chain's state.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..compiled.jit import Formula, formula, specialised
from ..compiled.vectors import aligned_zeros, padded
from .attempts import Attempts
from .chain import Floats
from .screens import Screen

_STATUS = np.dtype(
    [
        ("epoch", np.int64),  # raised whenever the weights change
        ("refreshed", np.int64),  # the epoch of the screen's last refresh
        ("surveyed", np.int64),  # and of its last survey
        ("offset", np.float64),  # what that refresh returned
        ("last_gain", np.float64),  # what tightening last added to a bound
    ],
    align=True,
)


class Sieve(NamedTuple):
    screen: Any
    busiest: float  # flips in a sweep, from which the screen is left out
    few: float  # flips in a sweep, below which the chain is cold
    status: Any
    mirror: NDArray[np.uint8]  # 255 where the weight is −1


class Sifter(NamedTuple):
    """The formulas that `sifter` describes."""

    prepare: Formula
    sift: Formula
    least_change: Formula


def new_sieve(screen: Screen, n: int) -> Sieve:
    """Return one chain's sieve, which `take_up` must give its weights."""
    return Sieve(
        screen.data(),
        screen.busiest * n,
        0.3 * math.sqrt(n),
        aligned_zeros((1,), _STATUS)[0],
        aligned_zeros((padded(n),), np.uint8),
    )


@formula
def take_up(sieve: Sieve, weights: Floats) -> None:
    """Turn to other weights."""
    mirror = sieve.mirror
    for site in range(weights.size):
        mirror[site] = 255 if weights[site] < 0 else 0
    sieve.status.epoch += 1


@formula
def note_flip(sieve: Sieve, site: int) -> None:
    """Follow the flip of one weight."""
    sieve.mirror[site] ^= 255
    sieve.status.epoch += 1


@specialised
def sifter(
    refresh: Formula, bound: Formula, tighten: Formula, survey: Formula, glance: Formula
) -> Sifter:
    """Return the formulas that use one screen. `flips` is about how many a sweep makes."""

    @formula
    def prepare(
        sieve: Sieve, margins: Any, grid: float, energy: float, flips: float, ahead: int
    ) -> None:
        """Bring the screen up to date. At 0 `flips`, its bounds depend on the weights alone."""
        status = sieve.status
        if status.refreshed != status.epoch:
            status.offset = refresh(sieve.screen, margins, grid, energy, ahead)
            status.refreshed = status.epoch
        elif flips or status.surveyed == status.epoch:
            return
        if flips < sieve.few and survey(sieve.screen, sieve.mirror, 1 / (1 + flips)):
            status.surveyed = status.epoch

    @formula
    def sift(sieve: Sieve, attempts: Attempts, first: int, stop: int) -> Any:
        """Return the position of the first attempt that may succeed, from `first`, or `stop`."""
        status = sieve.status
        surveyed, offset = status.surveyed == status.epoch, status.offset
        for position in range(np.uint64(first), np.uint64(stop)):
            site = ahead = np.uint64(attempts.sites[position])
            negative = np.uint64(sieve.mirror[site] & 1)
            ceiling = attempts.ceilings[negative, position]
            if not surveyed:
                ahead = np.uint64(attempts.sites[position + np.uint64(1)])
            elif glance(sieve.screen, site, negative) > ceiling:
                continue
            at_least = bound(sieve.screen, site, ahead, negative)
            if at_least > ceiling - offset:
                continue
            # Tightening gains much the same each time, so it is tried only where that would do.
            if at_least + 1.2 * status.last_gain > ceiling - offset:
                status.last_gain = tighten(sieve.screen, site, negative)
                if at_least + status.last_gain > ceiling - offset:
                    continue
            return np.int64(position)
        return stop

    @formula
    def least_change(sieve: Sieve, site: int, ahead: int) -> Any:
        """Return a lower bound on the change of energy in one flip."""
        index, negative = np.uint64(site), np.uint64(sieve.mirror[site] & 1)
        if sieve.status.surveyed == sieve.status.epoch:
            return glance(sieve.screen, index, negative)
        return bound(sieve.screen, index, ahead, negative) + sieve.status.offset

    return Sifter(prepare, sift, least_change)

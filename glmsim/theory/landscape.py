"""Every branch of fixed points of a model: those on its curve, and those at either end of it."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from .curve import branches, precision_below, precision_beyond
from .potential import Potential


class Phase(NamedTuple):
    """Fixed points that vary smoothly with α, from `low` to `high`."""

    low: float
    high: float
    stable: bool  #: Locally, under state evolution.
    precision: Callable[[float], float]  #: As a function of α.


def phases(potential: Potential) -> list[Phase]:
    """Return all phases in order of rising overlap."""
    found = [Phase(b.low, b.high, b.stable, b.precision) for b in branches(potential)]
    first, last = found[0], found[-1]
    beyond = partial(precision_beyond, potential)
    if potential.teacher_alpha < math.inf:
        # Along the curve α reaches the teacher's own threshold only in the limit.
        end = {"high" if last.stable else "low": potential.teacher_alpha}
        found[-1:] = last._replace(**end), Phase(potential.teacher_alpha, math.inf, True, beyond)
    else:
        found[-1] = _joined(last, Phase(last.high, math.inf, True, beyond))
    start = first.low if first.stable else first.high
    below = Phase(0.0, start, True, partial(precision_below, potential))
    if potential.has_blind_point:
        return [below, below._replace(low=start, high=math.inf, stable=False), *found]
    return [_joined(below, found[0]), *found[1:]]


def _joined(lower: Phase, upper: Phase) -> Phase:
    def precision(alpha: float) -> float:
        return (lower if alpha < lower.high else upper).precision(alpha)

    return Phase(lower.low, upper.high, True, precision)

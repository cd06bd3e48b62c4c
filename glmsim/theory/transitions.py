"""The values of α at which Bayes-optimal learning changes its nature."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from ..model import Model
from .landscape import Phase, phases
from .potential import Potential, check_model


@dataclass(frozen=True)
class Thresholds:
    """The thresholds of a model. One that it does not have is None.

    The *good* branch is the teacher if that is ever a stable fixed point, and otherwise the last
    branch, on the far side of a jump in the overlap.

    Attributes
    ----------
    information
        The α above which the posterior is on the good branch.
    algorithmic
        The α above which state evolution, and so GAMP, reaches the good branch: the spinodal.
    stability
        The α above which the uninformative fixed point of a symmetric model is unstable.
    informed_spinodal
        The α below which the good branch does not exist. None if it always does.
    overlap_at_spinodal
        The overlap from which state evolution jumps at the algorithmic threshold.
    """

    information: float | None = None
    algorithmic: float | None = None
    stability: float | None = None
    informed_spinodal: float | None = None
    overlap_at_spinodal: float | None = None


def thresholds(model: Model) -> Thresholds:
    """Return the thresholds in α of the Bayes-optimal theory of `model`."""
    if not check_model(model).channel.has_teacher:
        return Thresholds()
    potential = Potential(model)
    found = phases(potential)
    stability = found[0].high if potential.has_blind_point else None
    *rivals, good = (phase for phase in found if phase.stable)
    jumps = any(not phase.stable and phase.high < math.inf for phase in found)
    if not jumps:
        # The overlap grows smoothly, and may reach the teacher's all the same.
        perfect = potential.teacher_alpha if potential.teacher_alpha < math.inf else None
        return Thresholds(perfect, perfect, stability)
    last = max(rivals, key=lambda phase: phase.high)
    spinodal = potential.denoise(np.array([last.precision(last.high)]))
    return Thresholds(
        information=_first_order_transition(potential, rivals, good, last.high),
        algorithmic=last.high,
        stability=stability,
        informed_spinodal=good.low or None,
        overlap_at_spinodal=float(spinodal.overlap[0]),
    )


def _first_order_transition(
    potential: Potential, rivals: list[Phase], good: Phase, spinodal: float
) -> float:
    """Return the α at which the good branch takes the highest free entropy."""
    if potential.sharpness == 1:
        return potential.teacher_alpha

    def lead(alpha: float) -> float:
        present = [good, *(phase for phase in rivals if phase.low <= alpha <= phase.high)]
        precision = np.array([phase.precision(alpha) for phase in present])
        ours, *others = potential.states(np.full(len(present), alpha), precision)["free_entropy"]
        return float(ours - max(others))

    low = good.low or 1e-9 * spinodal
    # Next to a critical point the free entropies agree to rounding error, but so do the two ends.
    if lead(low) * lead(spinodal) >= 0:
        return (low + spinodal) / 2
    return float(brentq(lead, low, spinodal, xtol=1e-300, rtol=1e-10))

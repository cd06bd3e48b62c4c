"""The state of a sampler at one α and T, and the temperature at which it turns into a glass."""

import math
from dataclasses import dataclass

from .... import checks
from ...model import Model
from .examples import LOSSES
from .glass import dynamical_temperature, zero_entropy_temperature
from .isotherm import Isotherm
from .scope import LARGEST, checked_alpha, checked_loss
from .solution import DEEPEST


@dataclass(frozen=True)
class ThermalState:
    """A replica-symmetric state at large N. Its numbers are NaN if it does not exist.

    Attributes
    ----------
    overlap, replica_overlap
        m, the overlap of a sample with the teacher, and q, that of two samples.
    energy, entropy, free_entropy
        Per weight. The free entropy is ``entropy − energy/T``; the higher one is the equilibrium.
    replicon
        ``1 − α ⟨g′²⟩ E sech⁴ h``, the margin of local stability.
    exists
        Whether the branch reaches this α and T.
    physical
        Whether it exists with an entropy that is not negative.
    stable
        Whether it exists with a positive replicon. A chain may still fail to reach a stable
        state: see `glass_temperature`.
    """

    overlap: float
    replica_overlap: float
    energy: float
    entropy: float
    free_entropy: float
    replicon: float
    exists: bool = True
    physical: bool = True
    stable: bool = True


_TEACHER = ThermalState(1.0, 1.0, 0.0, 0.0, 0.0, 1.0)
_ABSENT = ThermalState(*(math.nan,) * 6, exists=False, physical=False, stable=False)


def thermal_state(
    model: Model, alpha: float, temperature: float, loss: str | None = None, branch: str = "poor"
) -> ThermalState:
    """Return the large-N state of the Boltzmann distribution of the binary perceptron.

    Parameters
    ----------
    model
        ``Model(Binary(), Sign())``.
    alpha
        Examples per weight, from 10⁻⁹ to 10¹².
    temperature
        Above 0, and at most 10¹².
    loss
        ``"step"``, ``"hinge"`` (the default) or ``"squared_hinge"``.
    branch
        ``"poor"``, where a chain from a random start settles, or ``"good"``, where a chain started
        at the teacher does. Above a hinge's critical temperature they are the same state.
    """
    shape = LOSSES[checked_loss(model, loss)]
    alpha = checked_alpha(alpha)
    temperature = checks.number("temperature", temperature, above=0, at_most=LARGEST)
    good = checks.choice("branch", branch, ("poor", "good")) == "good"
    if good and shape.degree == 0:
        return _TEACHER
    isotherm = Isotherm(shape, temperature)
    found = isotherm.good(alpha) if good else isotherm.poor(alpha)
    if found is None:
        return _ABSENT
    if found.depth == DEEPEST:
        return _TEACHER
    entropy, replicon = found.entropy, found.replicon
    return ThermalState(
        overlap=found.overlap,
        replica_overlap=found.replica_overlap,
        energy=temperature * found.heat,
        entropy=entropy,
        free_entropy=found.free_entropy,
        replicon=replicon,
        physical=entropy >= 0,
        stable=replicon > 0,
    )


def glass_temperature(
    model: Model, alpha: float, loss: str | None = None, kind: str = "dynamical"
) -> float | None:
    """Return the temperature below which the poor state of the binary perceptron is a glass.

    Parameters
    ----------
    model, alpha, loss
        As for `thermal_state`.
    kind
        ``"dynamical"``: the highest T at which the state splits into clusters that trap a chain.
        It is infinite for the step loss. ``"zero_entropy"``: the lower T at which the
        replica-symmetric entropy vanishes.

    Returns
    -------
    float or None
        None if the line does not reach this α.
    """
    shape = LOSSES[checked_loss(model, loss)]
    lines = {"dynamical": dynamical_temperature, "zero_entropy": zero_entropy_temperature}
    return lines[checks.choice("kind", kind, lines)](shape, checked_alpha(alpha))

"""State evolution: the overlap of GAMP at each iteration, at large N."""

import numpy as np
import xarray as xr

from ... import checks
from ...arrays import Floats
from ..model import Model
from .potential import RESOLUTION, Potential
from .stationary import STARTS

# How far, in units of the prior's variance, a start keeps from a fixed point that may be unstable.
_NUDGE = 1e-6
_MOST_ITERATIONS = 2000


def state_evolution(
    model: Model, alpha: float, iterations: int | None = None, start: str | float = "uninformed"
) -> xr.Dataset:
    """Iterate the state evolution of GAMP.

    Parameters
    ----------
    model
        The prior and the channel, of teacher and student alike.
    alpha
        Examples per weight.
    iterations
        How many to report; the last value is held after convergence. By default the iteration
        ends when it has converged, or after 2000 steps. `fixed_point` gives the limit directly.
    start
        ``"uninformed"`` is the prior, ``"informed"`` an MMSE of 10⁻⁶ times the prior's variance,
        and a number is an overlap. Where a ± symmetry makes the prior a fixed point,
        ``"uninformed"`` has an overlap of 10⁻⁶ ρ, as GAMP has by chance at N = 10⁶.

    Returns
    -------
    xarray.Dataset
        ``overlap`` and ``mmse`` over ``time``, and ``status``: ``"converged"`` or ``"completed"``.
    """
    alpha = checks.number("alpha", alpha, above=0)
    budget = _MOST_ITERATIONS
    if iterations is not None:
        budget = checks.count("iterations", iterations, at_least=0)
        checks.fits_in_memory(f"iterations={budget}", 48 * budget)
    potential = Potential(model)
    path = [_first_state(potential, start)]
    converged = path[0][0] == 0 and potential.has_blind_point
    while len(path) <= budget and not converged:
        overlap, mmse = path[-1][:, None]
        after = potential.denoise(alpha * potential.label(overlap, mmse).gain)
        path.append(np.concatenate([after.overlap, after.mmse]))
        # Progress is judged on the smaller of the two, since either may be growing from near 0.
        smaller, before = path[-1].min(), path[-2][path[-1].argmin()]
        settled = abs(smaller - before) <= 1e-10 * smaller
        converged = settled or smaller < min(before, RESOLUTION * potential.rho)
    held = 0 if iterations is None else budget + 1 - len(path)
    overlaps, mmses = np.pad(np.array(path), [(0, held), (0, 0)], mode="edge").T
    return xr.Dataset(
        {
            "overlap": ("time", overlaps),
            "mmse": ("time", mmses),
            "status": "converged" if converged else "completed",
        },
        coords={"time": np.arange(len(overlaps))},
        attrs={"alpha": alpha, "time_unit": "iterations"},
    )


def _first_state(potential: Potential, start: str | float) -> Floats:
    """Return the overlap and the MMSE at time 0."""
    nudge = _NUDGE * potential.variance
    if not isinstance(start, str):
        overlap = checks.number("start", start, at_least=0, at_most=potential.rho)
        return np.array([overlap, potential.rho - overlap])
    if checks.choice("start", start, STARTS) == "informed":
        return np.array([potential.rho - nudge, nudge])
    nudge *= potential.has_blind_point
    return np.array([potential.first_overlap + nudge, potential.variance - nudge])

"""Searches for the roots and peaks of functions that are smooth but costly."""

from collections.abc import Callable, Sequence

from scipy import optimize


def root(
    function: Callable[[float], float], low: float, high: float, tolerance: float = 1e-11
) -> float:
    """Return the root between two points where the signs differ."""
    return float(optimize.brentq(function, low, high, xtol=tolerance))


def peak(function: Callable[[float], float], low: float, high: float) -> float:
    """Return the place of a function's one maximum in an interval."""
    found = optimize.minimize_scalar(
        lambda x: -function(x), bounds=(low, high), method="bounded", options={"xatol": 1e-6}
    )
    return float(found.x)


def joint_root(
    equations: Callable[..., Sequence[float]], guess: Sequence[float], tolerance: float
) -> list[float]:
    """Return the common root near `guess` of as many equations as there are unknowns."""
    # The solver scales its steps by each unknown's size, so it is handed unknowns near 1.
    found = optimize.root(
        lambda x: equations(*(x - 1 + guess)),
        [1.0] * len(guess),
        options={"xtol": tolerance, "eps": 1e-8, "factor": 0.5},
    )
    if max(abs(found.fun)) > 100 * tolerance:
        raise ArithmeticError(f"the replica equations did not converge: {found.message}")
    return [float(x) for x in found.x - 1 + guess]

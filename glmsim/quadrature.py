"""Adaptive Gauss-Legendre quadrature of many integrals at once."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray

from .arrays import Floats

Rows = NDArray[np.intp]
Integrand = Callable[[Rows, Floats], Floats]

#: Edges that suit a standard normal density.
NORMAL_EDGES = np.array([-8.5, -3.0, 0.0, 3.0, 8.5])

_ORDER = 16
_NODES, _WEIGHTS = legendre.leggauss(_ORDER)
# From values at the nodes to the integral over [-1, 1] and the last two Legendre coefficients.
_RULES = np.column_stack([_WEIGHTS, np.linalg.inv(legendre.legvander(_NODES, _ORDER - 1))[-2:].T])

_BLOCK = 256  # panels evaluated together: few enough to stay in the cache
_NEGLIGIBLE = 1e-40
_MOST_HALVINGS = 30
# A sharp feature keeps one or two panels unsettled. Rounding noise keeps doubling their number.
_MOST_UNSETTLED = 12


def integrate(integrand: Integrand, edges: Floats, tolerance: float = 1e-5) -> Floats:
    """Integrate several functions over each row of panels.

    Parameters
    ----------
    integrand
        Given the row of each panel, shape (panels, 1), and the points in it, shape (panels, nodes),
        returns the functions' values, shape (functions, panels, nodes).
    edges
        Shape (rows, edges), in any order, repeats allowed. A feature much narrower than its panel
        can pass unseen, so the edges should close in on those that are known.
    tolerance
        A panel is halved until its last Legendre coefficients are below this share of the integral.
        The rule is exact to twice their degree, so the error of a smooth function is about the
        square of the tolerance, and that of a kink about the tolerance itself.

    Returns
    -------
    numpy.ndarray
        Shape (functions, rows).
    """
    edges = np.sort(edges, axis=1)
    count = len(edges)
    rows, columns = np.nonzero(edges[:, 1:] > edges[:, :-1])
    half = (edges[rows, columns + 1] - edges[rows, columns]) / 2
    middle = edges[rows, columns] + half
    total = np.zeros(1)
    for _ in range(_MOST_HALVINGS):
        sums = _apply_rules(integrand, rows[:, None], middle[:, None], half[:, None])
        estimate = total + _sum_by_row(sums[..., 0], rows, count)
        size = np.abs(total) + _sum_by_row(np.abs(sums[..., 0]), rows, count) + _NEGLIGIBLE
        tail = np.abs(sums[..., 1]) + np.abs(sums[..., 2])
        rough = (tail > tolerance * size[:, rows]).any(axis=0)
        rough &= np.bincount(rows[rough], minlength=count)[rows] <= _MOST_UNSETTLED
        if not rough.any():
            break
        total = total + _sum_by_row(sums[:, ~rough, 0], rows[~rough], count)
        rows, middle, half = rows[rough], middle[rough], half[rough] / 2
        middle = np.concatenate([middle - half, middle + half])
        rows, half = np.tile(rows, 2), np.tile(half, 2)
    return estimate


def normalised(integrals: Callable[[bool], Floats], source: object) -> Floats:
    """Return all of `integrals` but the first, which is a total probability and checks the rest.

    Their argument says whether to use many more panels, which is tried if mass was missed.
    Should that fail too, the error names `source`.
    """
    for thorough in (False, True):
        # A formula may overflow far out in a tail, where its value carries no weight.
        with np.errstate(all="ignore"):
            totals = integrals(thorough)
        missing = np.abs(1 - totals[0]).max()
        if missing < 1e-7 and np.isfinite(totals).all():
            return totals[1:]
    raise ValueError(
        f"the probabilities of {source!r} do not add up to 1 (they are off by {missing:.2g}); "
        "check that its tilted method is normalised and does not overflow, "
        "and that its atoms and kinks are declared"
    )


def weighted(density: Floats, *functions: Floats) -> Floats:
    """Stack `density` and its products with `functions`, with zeros where any is not finite."""
    values = np.empty((1 + len(functions), *density.shape))
    values[0] = density
    for product, function in zip(values[1:], functions, strict=True):
        np.multiply(density, function, out=product)
    if not np.isfinite(values.sum()):
        values[:, ~np.isfinite(values).all(axis=0)] = 0
    return values


def normal_density(x: Floats) -> Floats:
    """Return the standard normal density."""
    return np.asarray(np.exp(-0.5 * x * x - 0.5 * np.log(2 * np.pi)))


def graded_edges(centres: Floats, finest: Floats, reach: Floats, ratio: float = 3.0) -> Floats:
    """Return edges at each centre, and either side of it at distances from `finest` to `reach`.

    `centres` has shape (centres,) or (rows, centres), and the distances have shape (rows,).
    Each distance is `ratio` times the one before.
    """
    steps = max(0, int(np.ceil(np.log(np.max(reach / finest)) / np.log(ratio) - 1e-9)))
    distances = np.minimum(finest[:, None] * ratio ** np.arange(steps + 1), reach[:, None])
    offsets = np.hstack([-distances, np.zeros((len(finest), 1)), distances])
    return np.reshape(centres[..., None] + offsets[:, None, :], (len(finest), -1))


def graded_rule(low: float, high: float, finest: float) -> tuple[Floats, Floats]:
    """Return fixed nodes and weights for a smooth function that has died out at `low` and `high`.

    This is the trapezoid rule in t, with ``x = finest·sinh t``: it resolves widths from `finest`
    upwards around x = 0, and converges exponentially.
    """
    step = 0.1
    first, last = np.arcsinh(low / finest) / step, np.arcsinh(high / finest) / step
    t = step * np.arange(np.floor(first), np.ceil(last) + 1)
    return finest * np.sinh(t), finest * step * np.cosh(t)


def _apply_rules(integrand: Integrand, rows: Rows, middle: Floats, half: Floats) -> Floats:
    blocks = (slice(start, start + _BLOCK) for start in range(0, len(rows), _BLOCK))
    sums = [integrand(rows[k], middle[k] + half[k] * _NODES) @ _RULES for k in blocks]
    return np.asarray(np.concatenate(sums, axis=1) * half)


def _sum_by_row(terms: Floats, rows: Rows, count: int) -> Floats:
    return np.array([np.bincount(rows, function, count) for function in terms], dtype=np.float64)

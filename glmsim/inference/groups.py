"""The inner loops of a pass over the matrix, each over a group of four columns.

Four columns share each load and store of the vectors, and still leave their sums in registers.
Squares are formed on the way, so F² is never stored. Arithmetic is in the vectors' precision.
"""

from typing import Any

from numpy.typing import NDArray

from ..compiled.jit import formula, summation
from ..model.matrix import Columns, column

Array = NDArray[Any]

GROUP = 4

_NEGLIGIBLE = 1e-25  # keeps single precision clear of subnormal numbers, which are slow


@formula
def narrowed(value: float, like: Array) -> Any:
    """Return `value` in the precision of `like`."""
    return like.dtype.type(0.0 if like.itemsize == 4 and abs(value) < _NEGLIGIBLE else value)


@formula
def four_values(values: Array, first: int, stop: int, like: Array) -> Any:
    """Return four values from `first` on, with zeros in place of those from `stop` on."""
    return (
        narrowed(values[first] if first < stop else 0.0, like),
        narrowed(values[first + 1] if first + 1 < stop else 0.0, like),
        narrowed(values[first + 2] if first + 2 < stop else 0.0, like),
        narrowed(values[first + 3] if first + 3 < stop else 0.0, like),
    )


@formula
def four_columns(columns: Columns, first: int, stop: int, scratch: Array) -> Any:
    """Return four columns from `first` on. A short group repeats its last column."""
    return (
        column(columns, first, scratch[0]),
        column(columns, min(first + 1, stop - 1), scratch[1]),
        column(columns, min(first + 2, stop - 1), scratch[2]),
        column(columns, min(first + 3, stop - 1), scratch[3]),
    )


@summation
def gather(group: Any, centre: Any, m: int, g: Array, d: Array) -> Any:
    """Return Σ_μ F g and Σ_μ F² d for each column."""
    linear = square = _zeros(g)
    for mu in range(m):
        linear, square = _gather_row(linear, square, _row(group, centre, mu, g), g[mu], d[mu])
    return linear, square


@summation
def scatter(group: Any, centre: Any, m: int, a: Any, v: Any, z: Array, V: Array) -> None:
    """Add the group's share of F a to z, and of F² v to V."""
    for mu in range(m):
        z[mu], V[mu] = _scatter_row(z[mu], V[mu], _row(group, centre, mu, z), a, v)


@summation
def exchange(
    ahead: Any, behind: Any, m: int, g: Array, d: Array, a: Any, v: Any, z: Array, V: Array
) -> Any:
    """Gather one group while scattering another, which is work to do while memory delivers."""
    linear = square = _zeros(g)
    for mu in range(m):
        linear, square = _gather_row(linear, square, _row(ahead, None, mu, g), g[mu], d[mu])
        z[mu], V[mu] = _scatter_row(z[mu], V[mu], _row(behind, None, mu, z), a, v)
    return linear, square


@summation
def tally(group: Any, m: int, used: int, z: Array, V: Array) -> Any:
    """Gather and scatter with all weights 1. Only the first `used` columns are scattered."""
    real = z.dtype.type
    linear = square = _zeros(z)
    counted = real(1), real(used > 1), real(used > 2), real(used > 3)
    for mu in range(m):
        row = _row(group, None, mu, z)
        linear, square = _gather_row(linear, square, row, real(1), real(1))
        z[mu], V[mu] = _scatter_row(z[mu], V[mu], row, counted, counted)
    return linear, square


@formula
def _zeros(like: Array) -> Any:
    zero = like.dtype.type(0)
    return zero, zero, zero, zero


@formula
def _row(group: Any, centre: Any, mu: int, like: Array) -> Any:
    real = like.dtype.type
    p, q, r, s = real(group[0][mu]), real(group[1][mu]), real(group[2][mu]), real(group[3][mu])
    if centre is None:
        return p, q, r, s
    return p - centre[0], q - centre[1], r - centre[2], s - centre[3]


@summation
def _gather_row(b: Any, a: Any, row: Any, g: float, d: float) -> Any:
    p, q, r, s = row
    return (
        (b[0] + p * g, b[1] + q * g, b[2] + r * g, b[3] + s * g),
        (a[0] + p * p * d, a[1] + q * q * d, a[2] + r * r * d, a[3] + s * s * d),
    )


@formula
def _scatter_row(z: float, V: float, row: Any, a: Any, v: Any) -> tuple[float, float]:
    p, q, r, s = row
    return (
        z + p * a[0] + q * a[1] + r * a[2] + s * a[3],
        V + p * p * v[0] + q * q * v[1] + r * r * v[2] + s * s * v[3],
    )

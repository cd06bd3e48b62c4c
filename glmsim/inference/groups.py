"""The inner loops of a pass over the matrix, each over a group of four columns.

Four columns share each load and store of the vectors, and still leave their sums in registers.
Squares are formed on the way, so F² is never stored. Arithmetic is in the vectors' precision.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..compiled.jit import formula, summation
from ..compiled.vectors import aligned_zeros, padded
from ..model.matrix import Columns, Matrix, column

Array = NDArray[Any]

GROUP = 4
#: The entries that are worth a thread's while.
CHUNK_ENTRIES = 2**18

_NEGLIGIBLE = 1e-25  # keeps single precision clear of subnormal numbers, which are slow


class Workspace(NamedTuple):
    """What the loops over some columns work with.

    Attributes
    ----------
    inputs
        The rows g and d, to be gathered. Beyond `m` they are zero.
    sums
        The rows z and V, to be scattered into.
    """

    columns: Columns
    m: int
    inputs: Array
    sums: Array
    scratch: Array


def prepare(matrix: Matrix, dtype: DTypeLike, chunks: int) -> tuple[Columns, Array]:
    """Return the columns as these loops read them, and scratch space for each chunk."""
    width = padded(matrix.m) if matrix.packed else 0
    return matrix.columns, aligned_zeros((chunks, GROUP, width), np.float32)


@formula
def narrowed(value: float, like: Array) -> Any:
    """Return `value` in the precision of `like`."""
    return like.dtype.type(0.0 if like.itemsize == 4 and abs(value) < _NEGLIGIBLE else value)


@formula
def count_groups(columns: int) -> int:
    """Return into how many groups so many columns fall."""
    return (columns + GROUP - 1) // GROUP


@summation
def gather(work: Workspace, group: range, centre: Any, sites: Array) -> None:
    """Set the first two rows of `sites` to Σ_μ F g and Σ_μ F² d, for the group's columns."""
    g, d = work.inputs[0], work.inputs[1]
    four, shift = _four_columns(work, group), _four_values(centre, group, g)
    linear = square = _four_values(None, group, g)
    for mu in range(work.m):
        entries, squares = _row(four, shift, mu, g)
        linear, square = _added(linear, entries, g[mu]), _added(square, squares, d[mu])
    _store(linear, square, group, sites)


@summation
def scatter(work: Workspace, group: range, centre: Any, means: Array, variances: Array) -> None:
    """Add the group's share of F a to z, and of F² v to V."""
    z, V = work.sums[0], work.sums[1]
    four, shift = _four_columns(work, group), _four_values(centre, group, z)
    a, v = _four_values(means, group, z), _four_values(variances, group, z)
    if a == v == _four_values(None, group, z):
        return  # as it is once the weights are certain
    for mu in range(work.m):
        entries, squares = _row(four, shift, mu, z)
        z[mu], V[mu] = _plus_dot(z[mu], entries, a), _plus_dot(V[mu], squares, v)


@summation
def tally(work: Workspace, group: range, sites: Array) -> None:
    """Gather and scatter with all weights 1."""
    z, V, real = work.sums[0], work.sums[1], work.sums.dtype.type
    four = _four_columns(work, group)
    linear = square = zeros = _four_values(None, group, z)
    counted = real(1), real(len(group) > 1), real(len(group) > 2), real(len(group) > 3)
    for mu in range(work.m):
        entries, squares = _row(four, zeros, mu, z)
        linear, square = _added(linear, entries, real(1)), _added(square, squares, real(1))
        z[mu], V[mu] = _plus_dot(z[mu], entries, counted), _plus_dot(V[mu], squares, counted)
    _store(linear, square, group, sites)


@formula
def _four_values(values: Any, group: range, like: Array) -> Any:
    """Return the values at the group's sites. Zeros fill a short group, and stand for None."""
    first, stop, step, zero = group.start, group.stop, group.step, like.dtype.type(0)
    if values is None:
        return zero, zero, zero, zero
    return (
        narrowed(values[first], like),
        narrowed(values[first + step], like) if first + step < stop else zero,
        narrowed(values[first + 2 * step], like) if first + 2 * step < stop else zero,
        narrowed(values[first + 3 * step], like) if first + 3 * step < stop else zero,
    )


@formula
def _four_columns(work: Workspace, group: range) -> Any:
    """Return the group's columns. The last before its stop fills a short group."""
    first, last, step = group.start, group.stop - 1, group.step
    return (
        column(work.columns, first, work.scratch[0]),
        column(work.columns, min(first + step, last), work.scratch[1]),
        column(work.columns, min(first + 2 * step, last), work.scratch[2]),
        column(work.columns, min(first + 3 * step, last), work.scratch[3]),
    )


@formula
def _row(four: Any, centre: Any, mu: int, like: Array) -> Any:
    """Return four entries less their `centre`, and the squares of those."""
    real = like.dtype.type
    p, q = real(four[0][mu]) - centre[0], real(four[1][mu]) - centre[1]
    r, s = real(four[2][mu]) - centre[2], real(four[3][mu]) - centre[3]
    return (p, q, r, s), (p * p, q * q, r * r, s * s)


@summation
def _added(sums: Any, row: Any, weight: float) -> Any:
    p, q, r, s = row
    return sums[0] + p * weight, sums[1] + q * weight, sums[2] + r * weight, sums[3] + s * weight


@formula
def _plus_dot(total: float, row: Any, weights: Any) -> Any:
    p, q, r, s = row
    return total + p * weights[0] + q * weights[1] + r * weights[2] + s * weights[3]


@formula
def _store(linear: Any, square: Any, group: range, sites: Array) -> None:
    for k, site in enumerate(group):
        sites[0, site], sites[1, site] = linear[k], square[k]

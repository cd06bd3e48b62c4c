"""The inner loops of a pass over the matrix, each over a group of six columns.

Six columns share each load and store of the vectors, and just leave their sums in 16 registers.
Squares are formed on the way, so F² is never stored. Arithmetic is in the vectors' precision.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ...arrays import Array
from ...compiled.jit import formula, summation
from ...compiled.vectors import aligned_zeros, padded
from ..matrix import Matrix, column

GROUP = 6
LANES = 8  # float64 in the widest vectors
#: The entries that are worth a thread's while.
CHUNK_ENTRIES = 2**18

_NEGLIGIBLE = 1e-25  # keeps single precision clear of subnormal numbers, which are slow


class Workspace(NamedTuple):
    """What the loops over some columns work with.

    Attributes
    ----------
    inputs
        The rows g and d of `backward`. Beyond `m` they are zero.
    sums
        The rows z and V, to which `forward` adds.
    staging
        Two rows of float64, with room for a group's sites side by side.
    """

    columns: Array
    m: int
    inputs: Array
    sums: Array
    scratch: Array
    staging: Array


#: The types of `backward` and `forward`, here and in `packed`.
Backward = Callable[[Workspace, range, Any, Array], None]
Forward = Callable[[Workspace, range, Any, Array, Array], None]


def prepare(matrix: Matrix, dtype: DTypeLike, chunks: int) -> tuple[Array, Array]:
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
def backward(work: Workspace, group: range, centre: Any, sites: Array) -> None:
    """Set the first two rows of `sites` to Σ_μ F g and Σ_μ F² d, for the group's columns."""
    g, d = work.inputs[0], work.inputs[1]
    columns, shift = _columns(work, group), _values(centre, group, g)
    sums = _no_sums(g)
    for mu in range(work.m):
        sums = _backward_terms(sums, _row(columns, shift, mu, g), g[mu], d[mu])
    _store(sums, group, sites)


@summation
def forward(work: Workspace, group: range, centre: Any, means: Array, variances: Array) -> None:
    """Add the group's share of F a to z, and of F² v to V."""
    z, V = work.sums[0], work.sums[1]
    columns, shift = _columns(work, group), _values(centre, group, z)
    a, v = _values(means, group, z), _values(variances, group, z)
    for mu in range(work.m):
        z[mu], V[mu] = _forward_terms(z[mu], V[mu], _row(columns, shift, mu, z), a, v)


@summation
def totals(work: Workspace, group: range, ones: Array, sites: Array) -> None:
    """Do `backward` and `forward` at once, on vectors of ones."""
    z, V, one = work.sums[0], work.sums[1], work.sums.dtype.type(1)
    columns, shift, sums = _columns(work, group), _values(None, group, z), _no_sums(z)
    counted = _values(ones, group, z)
    for mu in range(work.m):
        row = _row(columns, shift, mu, z)
        sums = _backward_terms(sums, row, one, one)
        z[mu], V[mu] = _forward_terms(z[mu], V[mu], row, counted, counted)
    _store(sums, group, sites)


@formula
def _values(values: Any, group: range, like: Array) -> Any:
    """Return the values at the group's sites. Zeros fill a short group, and stand for None."""
    zero = like.dtype.type(0)
    if values is None:
        return zero, zero, zero, zero, zero, zero

    def at(k: int) -> Any:
        site = group.start + k * group.step
        return narrowed(values[site], like) if site < group.stop else zero

    return at(0), at(1), at(2), at(3), at(4), at(5)


@formula
def _columns(work: Workspace, group: range) -> Any:
    """Return the group's columns. The last before its stop fills a short group."""

    def at(k: int) -> Any:
        site = min(group.start + k * group.step, group.stop - 1)
        return column(work.columns, site, work.scratch[k])

    return at(0), at(1), at(2), at(3), at(4), at(5)


@formula
def _row(columns: Any, centre: Any, mu: int, like: Array) -> Any:
    """Return the entries of one example less their `centre`."""

    def at(k: int) -> Any:
        return like.dtype.type(columns[k][mu]) - centre[k]

    return at(0), at(1), at(2), at(3), at(4), at(5)


@formula
def _no_sums(like: Array) -> Any:
    pair = like.dtype.type(0), like.dtype.type(0)
    return pair, pair, pair, pair, pair, pair


@summation
def _backward_terms(sums: Any, row: Any, g: float, d: float) -> Any:
    # Finishing with one entry before the next leaves just enough registers.
    def at(k: int) -> Any:
        return sums[k][0] + row[k] * g, sums[k][1] + row[k] * row[k] * d

    return at(0), at(1), at(2), at(3), at(4), at(5)


@formula
def _forward_terms(z: float, V: float, row: Any, a: Any, v: Any) -> tuple[float, float]:
    for k in range(GROUP):
        z, V = z + row[k] * a[k], V + row[k] * row[k] * v[k]
    return z, V


@formula
def _store(sums: Any, group: range, sites: Array) -> None:
    for k, site in enumerate(group):
        sites[0, site], sites[1, site] = sums[k]

"""The inner loops of a pass over a ±1 matrix, which take a byte of eight entries in one step.

A byte has 256 values. For Fᵀ g, tabulate the signed sum of eight g for each value, and let the
columns look theirs up. For F a, add each column's weight to the tally of its value, and turn
the tallies into eight z at the end. All squares are 1.

These are the functions of `dense`, for one group of many columns, which share the cost of the
tables. They take no centre.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...arrays import Array
from ...compiled.jit import formula, summation
from ...compiled.vectors import aligned_zeros
from ..matrix import Matrix
from .dense import Workspace, narrowed

_BYTES = 16  # of a column are read together, and their tables fit the fastest cache
_VALUES = 256

#: The examples that are read together. Vectors are padded to a multiple.
BLOCK = 8 * _BYTES
#: The entries that are worth a thread's while, and tables of their own.
CHUNK_ENTRIES = 2**20
#: Fewer columns are unpacked sooner than the tables are built.
FEWEST_COLUMNS = 256

_SIGNS = np.where(np.arange(_VALUES) >> np.arange(8)[:, None] & 1, np.float32(1), np.float32(-1))


def prepare(matrix: Matrix, dtype: DTypeLike, chunks: int) -> tuple[Array, Array]:
    """Return the columns as these loops read them, and scratch space for each chunk."""
    blocks = matrix.columns.view(np.uint8).reshape(matrix.n, -1, _BYTES)
    return blocks, aligned_zeros((chunks, _BYTES * _VALUES), dtype)


@formula
def count_groups(columns: int) -> int:
    """Return into how many groups so many columns fall."""
    return 1


@summation
def backward(work: Workspace, group: range, centre: Any, sites: Array) -> None:
    """Set the first two rows of `sites` to Σ_μ F g and Σ_μ F² d, for the group's columns."""
    g, d, tables = work.inputs[0], work.inputs[1], work.scratch
    linear, square = sites[0][group.start : group.stop], sites[1][group.start : group.stop]
    total = d.dtype.type(0)
    for mu in range(work.m):
        total += d[mu]
    for i in range(linear.size):
        linear[i], square[i] = 0, total
    columns = work.columns[group.start : group.stop]
    for block in range(_count_blocks(work.m)):
        for k in range(_BYTES):
            _tabulate(g[BLOCK * block + 8 * k :], tables[_VALUES * k :])
        for i in range(linear.size):
            values, found = columns[i, block], g.dtype.type(0)
            for k in range(_BYTES):
                found += tables[_VALUES * k + values[k]]
            linear[i] += found


@summation
def forward(work: Workspace, group: range, centre: Any, means: Array, variances: Array) -> None:
    """Add the group's share of F a to z, and of F² v to V."""
    z, V, tallies = work.sums[0], work.sums[1], work.scratch
    a, total = means[group.start : group.stop], 0.0
    for site in group:
        total += variances[site]
    for mu in range(work.m):
        V[mu] += narrowed(total, V)
    columns = work.columns[group.start : group.stop]
    for block in range(_count_blocks(work.m)):
        for k in range(_BYTES * _VALUES):
            tallies[k] = 0
        for i in range(a.size):
            values, weight = columns[i, block], narrowed(a[i], z)
            for k in range(_BYTES):
                tallies[_VALUES * k + values[k]] += weight
        for k in range(_BYTES):
            _spread(tallies[_VALUES * k :], z[BLOCK * block + 8 * k :])


@formula
def _count_blocks(m: int) -> int:
    return (m + BLOCK - 1) // BLOCK


@summation
def _tabulate(g: Array, table: Array) -> None:
    for value in range(_VALUES):
        total = table.dtype.type(0)
        for bit in range(8):
            total += _SIGNS[bit, value] * g[bit]
        table[value] = total


@summation
def _spread(tally: Array, z: Array) -> None:
    for bit in range(8):
        total = tally.dtype.type(0)
        for value in range(_VALUES):
            total += _SIGNS[bit, value] * tally[value]
        z[bit] += total

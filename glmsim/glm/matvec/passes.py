"""Passes over the matrix, the only work of order N·M in an iteration.

`gather` sums over examples, giving Fᵀ g and (F²)ᵀ d. `scatter` sums over weights, giving F a and
F² v. `sweep` does both in one reading of the matrix, with the prior's update in between. All but
`sweep` leave the matrix's scale to the caller. The inner loops are those of `groups`, or for a
wide ±1 matrix those of `tables`.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...arrays import Array
from ...compiled.jit import Formula, formula, kernel, specialised
from ...compiled.threads import Crew
from ...compiled.vectors import aligned_zeros, padded
from ...model.priors import Prior
from ..matrix import Matrix
from . import dense as groups
from . import packed as tables
from .dense import GROUP, Workspace, narrowed

#: The rows of the table that a sweep updates.
SITE_ROWS = range(9)
LINEAR, SQUARE, GATHERED, FIELD, PRECISION, MEAN, VARIANCE, CHANGE, DAMPED_MEAN = SITE_ROWS

_CHUNK_COLUMNS = 32  # the sums of a chunk take as much room as up to four columns
_MOST_CHUNKS = 64
_LANES = 8  # float64 in the widest vectors


class Passes:
    """Products with `matrix`, in the arithmetic of `dtype`.

    The columns are cut into chunks that depend on the shape alone, and the chunks' sums are added
    in order. The result is therefore the same on any number of threads. `gather` and `scatter`
    subtract `centre` from the columns.
    """

    def __init__(self, matrix: Matrix, dtype: DTypeLike, centre: Array | None = None) -> None:
        self.matrix, n, m = matrix, matrix.n, matrix.m
        self._centre = np.zeros(n) if centre is None else centre
        tabulate = matrix.packed and centre is None and n >= tables.FEWEST_COLUMNS
        self._loops = tables if tabulate else groups
        chunks, width = _chunks(n, m, self._loops.CHUNK_ENTRIES), padded(m, tables.BLOCK)
        vectors = aligned_zeros((1 + len(chunks), 2, width), dtype)
        self._inputs, self._sums = vectors[0], vectors[1:]
        columns, scratch = self._loops.prepare(matrix, dtype, len(chunks))
        staging = np.zeros((len(chunks), 2, padded(chunks[0][1], _LANES)))
        self._crew = Crew(
            (columns, m, self._inputs, self._sums[k], scratch[k], staging[k], *chunk)
            for k, chunk in enumerate(chunks)
        )

    def gather(self, g: Array, d: Array) -> Array:
        """Return the rows Fᵀ g and (F²)ᵀ d."""
        _load(g, d, np.zeros(g.size), self._inputs)
        sites = np.empty((2, self.matrix.n))
        self._crew.run(self._kernel(self._loops.gather), self._centre, sites)
        return sites

    def scatter(self, a: Array, v: Array) -> Array:
        """Return the rows F a and F² v."""
        weights = np.array(a, np.float64), np.array(v, np.float64)
        self._crew.run(self._kernel(self._loops.scatter), self._centre, *weights)
        return self._total()

    def totals(self) -> tuple[Array, Array]:
        """Return the sums of F and of F² down each column, and those along each row."""
        ones = np.ones(self.matrix.n)
        if self._loops is tables:
            g = np.ones(self.matrix.m)
            return self.gather(g, g), self.scatter(ones, ones)
        sites = np.empty((2, self.matrix.n))
        self._crew.run(self._kernel(groups.tally), ones, sites)
        return sites, self._total()

    def sweeper(
        self, prior: Prior, sites: Array, total: Array
    ) -> Callable[[Array, Array, float], None]:
        """Return a function of g, d and a rate that updates `sites`, as `_sweep` describes.

        It also keeps the rows F a and F² v of `total` up to date.
        """
        visit = _sweep(self._loops.gather, self._loops.scatter, prior.compiled("tilted"))
        loop, parameters, scale = self._kernel(visit), prior.parameters, self.matrix.scale
        last_g = np.zeros(self.matrix.m)

        def sweep(g: Array, d: Array, rate: float) -> None:
            _load(g, d, last_g, self._inputs)
            self._crew.run(loop, parameters, sites, rate, scale)
            _collect(self._sums, scale, total)

        return sweep

    def _kernel(self, visit: Formula) -> Callable[..., None]:
        return _over_chunk(self._loops.count_groups, visit)

    def _total(self) -> Array:
        total = np.zeros((2, self.matrix.m))
        _collect(self._sums, 1.0, total)
        return total


@formula
def blend(old: Any, new: Any, rate: float) -> Any:
    """Move the share `rate` of the way from `old` to `new`."""
    return (1 - rate) * old + rate * new


def _chunks(n: int, m: int, entries: int) -> list[tuple[int, int]]:
    """Cut the columns into a power of two of ranges, which any usual number of cores divides.

    A matrix of k² times `entries` gets k of them.
    """
    most = max(1, min(math.isqrt(n * m // entries), n // _CHUNK_COLUMNS, _MOST_CHUNKS))
    size = padded(-(-n // 2 ** (most.bit_length() - 1)), GROUP)
    return [(start, min(start + size, n)) for start in range(0, n, size)]


@kernel
def _load(g: Array, d: Array, last_g: Array, inputs: Array) -> None:
    """Set `inputs` to the change in g, and d."""
    for mu in range(g.size):
        inputs[0, mu], inputs[1, mu] = narrowed(g[mu] - last_g[mu], inputs), narrowed(d[mu], inputs)
        last_g[mu] = g[mu]


@kernel
def _collect(sums: Array, scale: float, total: Array) -> None:
    """Add the chunks' z to that of `total`, replace its V by theirs, and clear them."""
    z, V = total[0], total[1]
    for mu in range(V.size):
        V[mu] = 0
    for chunk in range(len(sums)):
        for row, (whole, factor) in enumerate(((z, scale), (V, scale * scale))):
            part = sums[chunk, row]
            for mu in range(whole.size):
                whole[mu], part[mu] = whole[mu] + factor * part[mu], 0


@specialised
def _over_chunk(count_groups: Formula, visit: Formula) -> Callable[..., None]:
    """Build the kernel that calls `visit` on each group of the columns from `start` to `stop`.

    A group's columns are evenly spread. Each then ends in memory where one of the next group's
    begins, and the processor's prefetcher never has to start anew.
    """

    @kernel
    def over_chunk(
        columns: Array, m: int, inputs: Array, sums: Array, scratch: Array, staging: Array,
        start: int, stop: int, *arguments: Any,
    ) -> None:  # fmt: skip
        work = Workspace(columns, m, inputs, sums, scratch, staging)
        step = count_groups(stop - start)
        for first in range(start, start + step):
            visit(work, range(first, stop, step), *arguments)

    return over_chunk


@specialised
def _sweep(gather: Formula, scatter: Formula, tilted: Formula) -> Formula:
    """Build the visit that takes the change in g, and d, and updates each weight.

    Only changes go through the linear sums, and `GATHERED` adds them up to Fᵀ g. Rounding then
    shrinks with the changes, so that single precision does not keep a run from converging.
    """

    @formula
    def denoise(prior: Any, first: Array, second: Array, count: int) -> None:
        """Replace A and B by the mean and the variance, in whole vectors."""
        lanes = (count + _LANES - 1) // _LANES * _LANES
        for k in range(count, lanes):
            first[k], second[k] = first[0], second[0]
        for k in range(lanes):
            _, first[k], second[k] = tilted(prior, first[k], second[k])

    @formula
    def sweep(
        work: Workspace, group: range, prior: Any, sites: Array, rate: float, scale: float
    ) -> None:
        gather(work, group, None, sites)
        first, second = work.staging[0], work.staging[1]
        for k, site in enumerate(group):
            i = np.uint64(site)  # unsigned: no wraparound test
            sites[GATHERED, i] += scale * sites[LINEAR, i]
            reaction = max(scale * scale * sites[SQUARE, i], 0.0)
            field = sites[GATHERED, i] + reaction * sites[DAMPED_MEAN, i]
            sites[PRECISION, i] = first[k] = blend(sites[PRECISION, i], reaction, rate)
            sites[FIELD, i] = second[k] = blend(sites[FIELD, i], field, rate)
        denoise(prior, first, second, len(group))
        certain = True
        for k, site in enumerate(group):
            i, mean = np.uint64(site), first[k]
            sites[CHANGE, i] = mean - sites[MEAN, i]
            sites[MEAN, i], sites[VARIANCE, i] = mean, second[k]
            sites[DAMPED_MEAN, i] = blend(sites[DAMPED_MEAN, i], mean, rate)
            certain &= narrowed(abs(sites[CHANGE, i]) + second[k], work.sums) == 0
        if not certain:
            scatter(work, group, None, sites[CHANGE], sites[VARIANCE])

    return sweep

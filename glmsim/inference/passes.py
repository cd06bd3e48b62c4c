"""Passes over the matrix, the only work of order N·M in an iteration.

`gather` sums over examples, giving Fᵀ g and (F²)ᵀ d. `scatter` sums over weights, giving F a and
F² v. `sweep` does both in one reading of the matrix, with the prior's update in between. All but
`sweep` leave the matrix's scale to the caller.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..compiled.jit import Formula, formula, kernel, specialised
from ..compiled.threads import available_threads
from ..compiled.vectors import aligned_zeros, padded
from ..model.matrix import Columns, Matrix
from ..model.priors import Prior
from .groups import GROUP, exchange, four_columns, four_values, gather, narrowed, scatter, tally
from .groups import Array as Array

#: The rows of the table that a sweep updates.
SITE_ROWS = range(9)
LINEAR, SQUARE, GATHERED, FIELD, PRECISION, MEAN, VARIANCE, CHANGE, DAMPED_MEAN = SITE_ROWS

_CHUNK_ENTRIES = 2**18  # a matrix of k² times this many entries is cut into k chunks
_CHUNK_COLUMNS = 32  # the sums of a chunk take as much room as up to four columns
_MOST_CHUNKS = 64


class Passes:
    """Products with `matrix`, in the arithmetic of `dtype`.

    The columns are cut into chunks that depend on the shape alone, and the chunks' sums are added
    in order. The result is therefore the same on any number of threads. `gather` and `scatter`
    subtract `centre` from the columns.
    """

    def __init__(self, matrix: Matrix, dtype: DTypeLike, centre: Array | None = None) -> None:
        self.matrix = matrix
        self._centre = np.zeros(matrix.n) if centre is None else centre
        chunks, width = _chunks(matrix.n, matrix.m), padded(matrix.m)
        vectors = aligned_zeros((1 + len(chunks), 2, width), dtype)
        self._inputs, self._sums = vectors[0], vectors[1:]
        scratch = aligned_zeros((len(chunks), 2, GROUP, width * matrix.packed), np.float32)
        self._jobs = [
            (matrix.columns, matrix.m, *chunk, self._inputs, self._sums[k], scratch[k])
            for k, chunk in enumerate(chunks)
        ]
        # A pass is too short to start threads for. These wait between passes, and end with `self`.
        self._helpers = range(min(available_threads(), len(chunks)) - 1)
        self._pool = ThreadPoolExecutor(len(self._helpers)) if self._helpers else None

    def gather(self, g: Array, d: Array) -> Array:
        """Return the rows Fᵀ g and (F²)ᵀ d."""
        _load(g, d, self._inputs)
        sites = np.empty((2, self.matrix.n))
        self._run(_gather, self._centre, sites)
        return sites

    def scatter(self, a: Array, v: Array) -> Array:
        """Return the rows F a and F² v."""
        self._run(_scatter, self._centre, np.array([a, v]))
        return self._total(1.0)

    def totals(self) -> tuple[Array, Array]:
        """Return the sums of F and of F² down each column, and those along each row."""
        sites = np.empty((2, self.matrix.n))
        self._run(_totals, sites)
        return sites, self._total(1.0)

    def sweeper(self, prior: Prior, sites: Array) -> Callable[[Array, Array, float], Array]:
        """Return a function of δg, d and a rate that gives the rows F δa and F² v.

        It updates `sites` in place, as `_sweep` describes.
        """
        loop, scale = _sweep(prior.compiled("tilted")), self.matrix.scale

        def sweep(change: Array, d: Array, rate: float) -> Array:
            _load(change, d, self._inputs)
            self._run(loop, prior.parameters, sites, rate, scale)
            return self._total(scale)

        return sweep

    def _run(self, loop: Callable[..., None], *arguments: Any) -> None:
        """Run `loop` on each chunk, by whichever thread comes to it first."""
        jobs = iter(self._jobs)

        def work() -> None:
            for job in jobs:
                loop(*job, *arguments)

        helping = [self._pool.submit(work) for _ in self._helpers] if self._pool else ()
        work()
        for helper in helping:
            if not helper.cancel():
                helper.result()

    def _total(self, scale: float) -> Array:
        total = np.zeros((2, self.matrix.m))
        _collect(self._sums, scale, total)
        return total


@formula
def blend(old: Any, new: Any, rate: float) -> Any:
    """Move the share `rate` of the way from `old` to `new`."""
    return (1 - rate) * old + rate * new


def _chunks(n: int, m: int) -> list[tuple[int, int]]:
    """Cut the columns into a power of two of ranges, which any usual number of cores divides."""
    most = max(1, min(math.isqrt(n * m // _CHUNK_ENTRIES), n // _CHUNK_COLUMNS, _MOST_CHUNKS))
    size = padded(-(-n // 2 ** (most.bit_length() - 1)), GROUP)
    return [(start, min(start + size, n)) for start in range(0, n, size)]


@kernel
def _load(g: Array, d: Array, inputs: Array) -> None:
    for mu in range(g.size):
        inputs[0, mu], inputs[1, mu] = narrowed(g[mu], inputs), narrowed(d[mu], inputs)


@kernel
def _collect(sums: Array, scale: float, total: Array) -> None:
    """Add up the chunks' sums, and clear them for the next pass."""
    for chunk in range(len(sums)):
        for row, factor in enumerate((scale, scale * scale)):
            part, whole = sums[chunk, row], total[row]
            for mu in range(whole.size):
                whole[mu], part[mu] = whole[mu] + factor * part[mu], 0


@formula
def _store(sums: Any, first: int, stop: int, sites: Array) -> None:
    for k in range(min(GROUP, stop - first)):
        sites[LINEAR, first + k], sites[SQUARE, first + k] = sums[0][k], sums[1][k]


@formula
def _weights(means: Array, variances: Array, first: int, stop: int, like: Array) -> Any:
    return four_values(means, first, stop, like), four_values(variances, first, stop, like)


@kernel
def _gather(
    columns: Columns, m: int, start: int, stop: int, inputs: Array, sums: Array, scratch: Array,
    centre: Array, sites: Array,
) -> None:  # fmt: skip
    for first in range(start, stop, GROUP):
        group = four_columns(columns, first, stop, scratch[0])
        shift = four_values(centre, first, stop, inputs)
        _store(gather(group, shift, m, inputs[0], inputs[1]), first, stop, sites)


@kernel
def _scatter(
    columns: Columns, m: int, start: int, stop: int, inputs: Array, sums: Array, scratch: Array,
    centre: Array, sites: Array,
) -> None:  # fmt: skip
    for first in range(start, stop, GROUP):
        group = four_columns(columns, first, stop, scratch[0])
        a, v = _weights(sites[0], sites[1], first, stop, sums)
        scatter(group, four_values(centre, first, stop, sums), m, a, v, sums[0], sums[1])


@kernel
def _totals(
    columns: Columns, m: int, start: int, stop: int, inputs: Array, sums: Array, scratch: Array,
    sites: Array,
) -> None:  # fmt: skip
    for first in range(start, stop, GROUP):
        group = four_columns(columns, first, stop, scratch[0])
        _store(tally(group, m, stop - first, sums[0], sums[1]), first, stop, sites)


@specialised
def _sweep(tilted: Formula) -> Callable[..., None]:
    """Build the kernel that takes the change in g, and d, and updates each weight.

    Only changes go through the linear sums, and `GATHERED` adds them up to Fᵀ g. Rounding then
    shrinks with the changes, so that single precision does not keep a run from converging.
    """

    @formula
    def denoise(prior: Any, A: Array, B: Array, mean: Array, variance: Array) -> None:
        # With a loop to itself, the prior's formula is evaluated for a whole group at once.
        for k in range(A.size):
            _, mean[k], variance[k] = tilted(prior, A[k], B[k])

    @formula
    def update(prior: Any, sites: Array, first: int, stop: int, rate: float, scale: float) -> None:
        group = range(np.uint64(first), np.uint64(stop))  # unsigned: no wraparound test
        for i in group:
            sites[GATHERED, i] += scale * sites[LINEAR, i]
            reaction = max(scale * scale * sites[SQUARE, i], 0.0)
            field = sites[GATHERED, i] + reaction * sites[DAMPED_MEAN, i]
            sites[PRECISION, i] = blend(sites[PRECISION, i], reaction, rate)
            sites[FIELD, i] = blend(sites[FIELD, i], field, rate)
            sites[CHANGE, i] = -sites[MEAN, i]
        A, B = sites[PRECISION][first:stop], sites[FIELD][first:stop]
        denoise(prior, A, B, sites[MEAN][first:stop], sites[VARIANCE][first:stop])
        for i in group:
            sites[CHANGE, i] += sites[MEAN, i]
            sites[DAMPED_MEAN, i] = blend(sites[DAMPED_MEAN, i], sites[MEAN, i], rate)

    @kernel
    def sweep(
        columns: Columns, m: int, start: int, stop: int, inputs: Array, sums: Array,
        scratch: Array, prior: Any, sites: Array, rate: float, scale: float,
    ) -> None:  # fmt: skip
        # Scattering runs one group behind gathering, and begins with weights of zero.
        behind = four_columns(columns, start, stop, scratch[0])
        a, v = _weights(sites[CHANGE], sites[VARIANCE], stop, stop, sums)
        for turn, first in enumerate(range(start, stop, GROUP)):
            ahead = four_columns(columns, first, stop, scratch[turn % 2])
            gathered = exchange(ahead, behind, m, inputs[0], inputs[1], a, v, sums[0], sums[1])
            _store(gathered, first, stop, sites)
            update(prior, sites, first, min(first + GROUP, stop), rate, scale)
            behind, (a, v) = ahead, _weights(sites[CHANGE], sites[VARIANCE], first, stop, sums)
        scatter(behind, None, m, a, v, sums[0], sums[1])

    return sweep

"""Products of F and F² with vectors, the only work of order N·M in an iteration.

`forward` sums over weights, giving F a and F² v. `backward` sums over examples, giving Fᵀ g and
(F²)ᵀ d. Both leave the matrix's scale to the caller. `fused` does the two in one reading of F.
The inner loops are those of `dense`, or for a wide ±1 matrix those of `packed`.
"""

import math
from collections.abc import Callable
from typing import Any, Concatenate

import numpy as np
from numpy.typing import DTypeLike

from ...arrays import Array
from ...compiled.jit import kernel, specialised
from ...compiled.threads import Threads
from ...compiled.vectors import aligned_zeros, padded
from ..matrix import Matrix
from . import dense, packed
from .dense import GROUP, LANES, Workspace, narrowed

#: A formula that works on one group of columns.
Visit = Callable[Concatenate[Workspace, range, ...], None]

_CHUNK_COLUMNS = 32  # the sums of a chunk take as much room as up to four columns
_MOST_CHUNKS = 64


class Products:
    """Products with `matrix`, in the arithmetic of `dtype`.

    The columns are cut into chunks that depend on the shape alone, and the chunks' sums are added
    in order. The result is therefore the same on any number of threads. `backward` and `forward`
    subtract `centre` from the columns.
    """

    def __init__(self, matrix: Matrix, dtype: DTypeLike, centre: Array | None = None) -> None:
        self.matrix, self.dtype, n, m = matrix, dtype, matrix.n, matrix.m
        self._centre = np.zeros(n) if centre is None else centre
        in_bits = matrix.packed and centre is None and n >= packed.FEWEST_COLUMNS
        self.loops = packed if in_bits else dense
        chunks, width = _chunks(n, m, self.loops.CHUNK_ENTRIES), padded(m, packed.BLOCK)
        vectors = aligned_zeros((1 + len(chunks), 2, width), dtype)
        self._inputs, self._sums = vectors[0], vectors[1:]
        columns, scratch = self.loops.prepare(matrix, dtype, len(chunks))
        staging = np.zeros((len(chunks), 2, padded(chunks[0][1], LANES)))
        self._chunks = Threads(
            (columns, m, self._inputs, self._sums[k], scratch[k], staging[k], *chunk)
            for k, chunk in enumerate(chunks)
        )

    def backward(self, g: Array, d: Array) -> Array:
        """Return the rows Fᵀ g and (F²)ᵀ d."""
        _load(g, d, np.zeros(g.size), self._inputs)
        sites = np.empty((2, self.matrix.n))
        self._run(self.loops.backward, self._centre, sites)
        return sites

    def forward(self, a: Array, v: Array) -> Array:
        """Return the rows F a and F² v."""
        weights = np.array(a, np.float64), np.array(v, np.float64)
        self._run(self.loops.forward, self._centre, *weights)
        return self._total()

    def totals(self) -> tuple[Array, Array]:
        """Return the sums of F and of F² down each column, and those along each row."""
        ones = np.ones(self.matrix.n)
        if self.loops is packed:
            g = np.ones(self.matrix.m)
            return self.backward(g, g), self.forward(ones, ones)
        sites = np.empty((2, self.matrix.n))
        self._run(dense.totals, ones, sites)
        return sites, self._total()

    def fused(
        self, visit: Visit, total: Array, *arguments: Any
    ) -> Callable[[Array, Array, float], None]:
        """Return a function of g, d and a rate that calls `visit` with `arguments` and the rate.

        `visit` is given the change in g since the last call, and d. It must pass the change in a,
        and v, to `forward`; the rows F a and F² v of `total` are then kept up to date.
        """
        loop, last_g = _over_chunk(self.loops.count_groups, visit), np.zeros(self.matrix.m)
        first = (*self._chunks.items[0], *arguments)

        def update(g: Array, d: Array, rate: float) -> None:
            _load(g, d, last_g, self._inputs)
            if len(self._sums) == 1:  # on so small a matrix, Python's calls take most of the time
                loop(*first, rate)
            else:
                self._chunks.map(lambda chunk: loop(*chunk, *arguments, rate))
            _collect(self._sums, self.matrix.scale, total)

        return update

    def _run(self, visit: Visit, *arguments: Any) -> None:
        loop = _over_chunk(self.loops.count_groups, visit)
        self._chunks.map(lambda chunk: loop(*chunk, *arguments))

    def _total(self) -> Array:
        total = np.zeros((2, self.matrix.m))
        _collect(self._sums, 1.0, total)
        return total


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
def _over_chunk(count_groups: Callable[[int], int], visit: Visit) -> Callable[..., None]:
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

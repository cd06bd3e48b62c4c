"""Passes over the matrix, the only work of order N·M in an iteration.

`gather` sums over examples, giving Fᵀ g and (F²)ᵀ d. `scatter` sums over weights, giving F a and
F² v. `sweep` does both in one reading of the matrix, with the prior's update in between. Squares
are formed in registers, and columns go four at a time, so that they share each load and store of
the vectors. The matrix's scale is left to the caller.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..compiled.jit import Formula, formula, kernel, specialised, summation
from ..compiled.threads import thread_map
from ..compiled.vectors import aligned_zeros, padded
from ..model.matrix import Columns, Matrix, column
from ..model.priors import Prior

Array = NDArray[Any]

_GROUP = 4
_CHUNK_ENTRIES = 2**21  # less work than this does not repay a thread
_CHUNK_COLUMNS = 32  # a chunk's sums and scratch take as much room as six columns
_MOST_CHUNKS = 64
_NEGLIGIBLE = 1e-25  # keeps single precision clear of subnormal numbers, which are slow


class Passes:
    """Products with `matrix`, less `centre` in each column, in the arithmetic of `dtype`.

    The columns are cut into chunks that depend on the shape alone, and the chunks' sums are added
    in order. The result is therefore the same on any number of threads.
    """

    def __init__(self, matrix: Matrix, dtype: DTypeLike, centre: Array | None = None) -> None:
        self.matrix = matrix
        self._centre = np.zeros(matrix.n) if centre is None else centre
        self._chunks = _chunks(matrix.n, matrix.m)
        width = padded(matrix.m)
        self._inputs = aligned_zeros((2, width), dtype)
        self._sums = aligned_zeros((len(self._chunks), 2, width), dtype)
        self._scratch = aligned_zeros((len(self._chunks), _GROUP, width * matrix.packed), "f4")

    def gather(self, g: Array, d: Array) -> Array:
        """Return the rows Fᵀ g and (F²)ᵀ d."""
        self._load(g, d)
        sites = np.empty((2, self.matrix.n))
        self._run(_gather, self._centre, sites)
        return sites

    def scatter(self, a: Array, v: Array) -> Array:
        """Return the rows F a and F² v."""
        self._run(_scatter, self._centre, np.stack([a, v]))
        return self._total()

    def sweep(self, g: Array, d: Array, prior: Prior, sites: Array, rate: float) -> Array:
        """Update `sites` in place, as `_sweep` describes, and return the rows F δa and F² v."""
        self._load(g, d)
        loop = _sweep(prior.compiled("tilted"))
        self._run(loop, prior.parameters, sites, rate, self.matrix.scale)
        return self._total()

    def _load(self, g: Array, d: Array) -> None:
        _narrow(g, self._inputs[0])
        _narrow(d, self._inputs[1])

    def _total(self) -> Array:
        return np.asarray(self._sums[:, :, : self.matrix.m].sum(axis=0, dtype=np.float64))

    def _run(self, loop: Callable[..., None], *arguments: Any) -> None:
        def run_chunk(k: int) -> None:
            self._sums[k] = 0
            space = (self._inputs, self._sums[k], self._scratch[k])
            loop(self.matrix.columns, self.matrix.m, *self._chunks[k], *space, *arguments)

        thread_map(run_chunk, range(len(self._chunks)))


def _chunks(n: int, m: int) -> list[tuple[int, int]]:
    """Cut the columns into a power of two of ranges, which any usual number of cores divides."""
    most = max(1, min(n * m // _CHUNK_ENTRIES, n // _CHUNK_COLUMNS, _MOST_CHUNKS))
    size = padded(-(-n // 2 ** (most.bit_length() - 1)), _GROUP)
    return [(start, min(start + size, n)) for start in range(0, n, size)]


@formula
def _narrowed(value: float, like: Array) -> Any:
    return like.dtype.type(0.0 if like.itemsize == 4 and abs(value) < _NEGLIGIBLE else value)


@kernel
def _narrow(values: Array, out: Array) -> None:
    for k in range(values.size):
        out[k] = _narrowed(values[k], out)


@formula
def _four(values: Array, first: int, stop: int, like: Array) -> Any:
    """Return four values from `first` on, with zeros in place of those from `stop` on."""
    return (
        _narrowed(values[first], like),
        _narrowed(values[first + 1] if first + 1 < stop else 0.0, like),
        _narrowed(values[first + 2] if first + 2 < stop else 0.0, like),
        _narrowed(values[first + 3] if first + 3 < stop else 0.0, like),
    )


@formula
def _group(columns: Columns, first: int, stop: int, scratch: Array) -> Any:
    """Return four columns from `first` on. A short group repeats its last column."""
    return (
        column(columns, first, scratch[0]),
        column(columns, min(first + 1, stop - 1), scratch[1]),
        column(columns, min(first + 2, stop - 1), scratch[2]),
        column(columns, min(first + 3, stop - 1), scratch[3]),
    )


@formula
def _entries(group: Any, centre: Any, mu: int, like: Array) -> Any:
    real = like.dtype.type
    p, q, r, s = real(group[0][mu]), real(group[1][mu]), real(group[2][mu]), real(group[3][mu])
    if centre is None:
        return p, q, r, s
    return p - centre[0], q - centre[1], r - centre[2], s - centre[3]


@summation
def _gather_group(group: Any, centre: Any, m: int, g: Array, d: Array) -> Any:
    b0 = b1 = b2 = b3 = a0 = a1 = a2 = a3 = g.dtype.type(0)
    for mu in range(m):
        p, q, r, s = _entries(group, centre, mu, g)
        b0, b1, b2, b3 = b0 + p * g[mu], b1 + q * g[mu], b2 + r * g[mu], b3 + s * g[mu]
        a0, a1 = a0 + p * p * d[mu], a1 + q * q * d[mu]
        a2, a3 = a2 + r * r * d[mu], a3 + s * s * d[mu]
    return (b0, b1, b2, b3), (a0, a1, a2, a3)


@summation
def _scatter_group(group: Any, centre: Any, m: int, a: Any, v: Any, z: Array, V: Array) -> None:
    for mu in range(m):
        p, q, r, s = _entries(group, centre, mu, z)
        z[mu] += p * a[0] + q * a[1] + r * a[2] + s * a[3]
        V[mu] += p * p * v[0] + q * q * v[1] + r * r * v[2] + s * s * v[3]


@kernel
def _gather(
    columns: Columns, m: int, start: int, stop: int, inputs: Array, sums: Array, scratch: Array,
    centre: Array, sites: Array,
) -> None:  # fmt: skip
    for first in range(start, stop, _GROUP):
        group = _group(columns, first, stop, scratch)
        shift = _four(centre, first, stop, inputs)
        linear, square = _gather_group(group, shift, m, inputs[0], inputs[1])
        for k in range(min(_GROUP, stop - first)):
            sites[0, first + k], sites[1, first + k] = linear[k], square[k]


@kernel
def _scatter(
    columns: Columns, m: int, start: int, stop: int, inputs: Array, sums: Array, scratch: Array,
    centre: Array, sites: Array,
) -> None:  # fmt: skip
    for first in range(start, stop, _GROUP):
        group = _group(columns, first, stop, scratch)
        shift = _four(centre, first, stop, sums)
        a, v = _four(sites[0], first, stop, sums), _four(sites[1], first, stop, sums)
        _scatter_group(group, shift, m, a, v, sums[0], sums[1])


#: The rows of the table that `Passes.sweep` updates.
MEAN, VARIANCE, FIELD, PRECISION, DAMPED_MEAN, GATHERED, CHANGE = SITE_ROWS = range(7)


@specialised
def _sweep(tilted: Formula) -> Callable[..., None]:
    """Build the kernel that takes the change in g, and d, and updates each weight.

    Only changes go through the linear sums, and `GATHERED` adds them up to Fᵀ g. Rounding then
    shrinks with the changes, so that single precision does not keep a run from converging.
    """

    @kernel
    def sweep(
        columns: Columns, m: int, start: int, stop: int, inputs: Array, sums: Array,
        scratch: Array, prior: Any, sites: Array, rate: float, scale: float,
    ) -> None:  # fmt: skip
        for first in range(start, stop, _GROUP):
            group = _group(columns, first, stop, scratch)
            linear, square = _gather_group(group, None, m, inputs[0], inputs[1])
            for k in range(min(_GROUP, stop - first)):
                site = sites[:, first + k]
                site[GATHERED] += scale * linear[k]
                precision = max(scale * scale * square[k], 0.0)
                field = site[GATHERED] + precision * site[DAMPED_MEAN]
                site[FIELD] = blend(site[FIELD], field, rate)
                site[PRECISION] = blend(site[PRECISION], precision, rate)
                _, mean, site[VARIANCE] = tilted(prior, site[PRECISION], site[FIELD])
                site[CHANGE], site[MEAN] = mean - site[MEAN], mean
                site[DAMPED_MEAN] = blend(site[DAMPED_MEAN], mean, rate)
            a = _four(sites[CHANGE], first, stop, sums)
            v = _four(sites[VARIANCE], first, stop, sums)
            _scatter_group(group, None, m, a, v, sums[0], sums[1])

    return sweep


@formula
def blend(old: Any, new: Any, rate: float) -> Any:
    """Move the share `rate` of the way from `old` to `new`."""
    return (1 - rate) * old + rate * new

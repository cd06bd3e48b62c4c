"""Least squares that stays accurate when rows and columns differ in scale by many orders.

The normal equations are quick, but they square the condition number. Where that would lose too
many digits, Householder's QR takes over. With sorted rows and pivoted columns, its rounding is
small beside each row and each column, however large the others are.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from ...arrays import Array
from ...compiled.threads import available_threads, thread_map

_BLOCK_ROWS = 1024
_MOST_INFLATION = 1e6  # of a coefficient's variance, by the correlations between the columns
_MOST_CANCELLATION = 1e10  # times the rounding unit, this is the relative error of a complement


class Projection(NamedTuple):
    """The fit of a vector b by the columns of a tall matrix S.

    Attributes
    ----------
    basis
        Q, whose orthonormal columns span those of S.
    fitted, residual
        Q Qᵀ b, and b less that.
    leverage, complement
        The diagonals of Q Qᵀ and of 1 − Q Qᵀ. Each is accurate also where it is tiny.
    outside
        Applies 1 − Q Qᵀ to the columns of a matrix, as accurately.
    """

    basis: Array
    fitted: Array
    residual: Array
    leverage: Array
    complement: Array
    outside: Callable[[Array], Array]


def project(S: Array, b: Array) -> Projection:
    """Fit `b` by the columns of `S`, which must be independent."""
    return _by_normal_equations(S, b) or _by_reflections(S, b)


def _by_normal_equations(S: Array, b: Array) -> Projection | None:
    """Return None if rounding would spoil the result."""
    blocks, gram = _blocks(len(S)), np.zeros((S.shape[1],) * 2)
    # One round of threads at a time bounds the memory; adding in order fixes the bits.
    threads = available_threads()
    for k in range(0, len(blocks), threads):
        for part in thread_map(lambda rows: S[rows].T @ S[rows], blocks[k : k + threads]):
            gram += part
    lengths = np.sqrt(gram.diagonal())
    upper, failed = lapack.dpotrf(gram.T, overwrite_a=True)
    if failed:
        return None
    inverse = lapack.dtrtri(upper, overwrite_c=True)[0]
    scaled = lengths[:, None] * inverse
    if not row_squares(scaled).max() < _MOST_INFLATION:
        return None
    basis = _times(S, inverse)
    leverage = row_squares(basis)
    close = leverage > 1 - _MOST_INFLATION / _MOST_CANCELLATION
    errors = row_squares(basis[close] @ scaled.T)
    if (errors > _MOST_CANCELLATION * (1 - leverage[close])).any():
        return None

    def outside(vectors: Array) -> Array:
        return np.asarray(vectors - basis @ (basis.T @ vectors))

    fitted = basis @ (b @ basis)
    return Projection(basis, fitted, b - fitted, leverage, 1 - leverage, outside)


def _by_reflections(S: Array, b: Array) -> Projection:
    count, width = S.shape
    sizes = np.maximum(S.max(axis=1), -S.min(axis=1))
    order = np.argsort(-sizes, kind="stable")
    place = np.argsort(order)
    (reflections, tau), upper, pivots = scipy.linalg.qr(
        S.T.take(order, axis=1).T, overwrite_a=True, mode="raw", pivoting=True, check_finite=False
    )
    # S R⁻¹ keeps the digits of small rows, which a product of reflections would not.
    basis = _times(S, lapack.dtrtri(upper)[0][np.argsort(pivots)])
    leverage = row_squares(basis)

    def outside(vectors: Array) -> Array:
        """Apply 1 − Q Qᵀ without a subtraction."""
        work = 64 * (vectors.shape[1] + 65)
        turned = lapack.dormqr("L", "T", reflections, tau, vectors[order], work)[0]
        turned[:width] = 0
        return np.asarray(lapack.dormqr("L", "N", reflections, tau, turned, work)[0][place])

    complement, close = 1 - leverage, np.flatnonzero(leverage > 0.9)
    if close.size:
        complement[close] = row_squares(outside(unit_vectors(count, close)).T)
    fitted, residual = basis @ (b @ basis), outside(b[:, None])[:, 0]
    return Projection(basis, fitted, residual, leverage, complement, outside)


def row_squares(matrix: Array) -> Array:
    """Return the sum of squares along each row."""
    return np.asarray(np.einsum("ij,ij->i", matrix, matrix))


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + _BLOCK_ROWS) for start in range(0, count, _BLOCK_ROWS)]


def _times(S: Array, square: Array) -> Array:
    product = np.empty(S.shape)
    thread_map(lambda rows: np.matmul(S[rows], square, out=product[rows]), _blocks(len(S)))
    return product


def unit_vectors(count: int, rows: Array) -> Array:
    """Return the columns `rows` of the identity of size `count`."""
    return np.asarray(np.arange(count)[:, None] == rows, float)

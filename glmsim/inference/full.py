"""The iteration for correlated features, which keeps the whole covariance of the weights.

This is adaptive TAP, also known as expectation propagation. Each prior factor and each label is
replaced by a Gaussian factor exp(B u − A u²/2), chosen to match two moments. The cavity fields
that GAMP takes from the independence of the entries then come from linear algebra instead.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from .. import checks
from ..compiled.threads import available_threads, thread_map
from ..model import Instance
from .beliefs import Beliefs, Response
from .features import examples
from .passes import Array, Passes, blend

# A factor may be this much more precise than its cavity. Recovering the cavity cancels as much.
_SHARPEST = 1e7
_BROADEST = 0.05  # the least precision of a weight's factor, relative to the prior's
_BLOCK_EXAMPLES = 1024


class _Gaussian(NamedTuple):
    """The product of all factors. Off its diagonal, the covariance is sign · rootᵀ root."""

    mean: Array
    variance: Array
    z: Array
    z_variance: Array
    root: Array
    sign: float


class Full:
    """Adaptive TAP, at a cost of order N·M·min(N, M) a step."""

    def __init__(self, instance: Instance, mean: Array, variance: Array) -> None:
        self._matrix, self._prior = instance.matrix, instance.model.prior
        n, m, scale = instance.n, instance.m, instance.matrix.scale
        checks.fits_in_memory(
            "The covariance of correlated features, which covariance='diagonal' goes without,",
            8 * (6 + available_threads()) * n * min(n, m),
        )
        self._weight_factors = np.stack([np.ones(n), mean]) / self._sharpened(variance, 0.0)
        self._label_factors = np.zeros((2, m))
        z, V = Passes(instance.matrix, np.float64).scatter(mean, variance)
        self.beliefs = Beliefs(mean, variance, scale * z, scale**2 * V)

    def step(self, response: Response, rate: float) -> None:
        self._label_factors = blend(self._label_factors, self._match_labels(response), rate)
        joint = self._solve_wide() if self._matrix.m < self._matrix.n else self._solve_tall()

        A, B = self._label_factors
        V = joint.z_variance / np.maximum(1 - A * joint.z_variance, 1e-3 / _SHARPEST)
        omega = joint.z - V * (B - A * joint.z)

        A = np.maximum(1 / joint.variance - self._weight_factors[0], 0)
        B = joint.mean / joint.variance - self._weight_factors[1]
        _, mean, variance = self._prior.evaluate("tilted", A, B)
        matched = self._match_weights(A, B, mean, variance)
        self._weight_factors = blend(self._weight_factors, matched, rate)

        modes = joint.root / np.sqrt(joint.variance)
        self.beliefs = Beliefs(mean, variance, omega, V, modes, np.full(len(modes), joint.sign))

    def _match_labels(self, response: Response) -> Array:
        # A label that widens its cavity would need a negative precision. Such labels get next to
        # none, and the others give up as much, which keeps the total right.
        V = np.maximum(self.beliefs.V, response.V / _SHARPEST)
        gain = V * response.d
        positive = np.maximum(gain, 0)
        if positive.any():
            positive *= max(gain.sum(), 0) / positive.sum()
        A = np.maximum(positive / np.maximum(1 - positive, 1 / _SHARPEST), 1e-12) / V
        return np.stack([A, A * (self.beliefs.omega + V * response.g) + response.g])

    def _match_weights(self, A: Array, B: Array, mean: Array, variance: Array) -> Array:
        # So would a weight that hesitates between two modes. The others take on its excess.
        widest = 1 / (A + np.maximum(A / _SHARPEST, _BROADEST / self._prior.moments[1]))
        room = widest - self._sharpened(variance, A)
        spare = np.maximum(room, 0)
        if (total := (A * spare).sum()) > 0:
            spare *= max((A * room).sum(), 0) / total
        precision = (
            1 / np.maximum(widest - spare, self._sharpened(variance, A).clip(max=widest)) - A
        )
        return np.stack([precision, mean * (A + precision) - B])

    def _sharpened(self, variance: Array, A: Array | float) -> Array:
        return np.asarray(np.maximum(variance, 1 / (_SHARPEST * (A + 1 / self._prior.moments[1]))))

    def _examples(self, start: int, stop: int) -> Array:
        return np.multiply(examples(self._matrix, start, stop), self._matrix.scale, dtype=float)

    def _solve_tall(self) -> _Gaussian:
        """Invert the N × N precision, reading the matrix in blocks of examples."""
        A, B = self._label_factors
        starts = range(0, self._matrix.m, _BLOCK_EXAMPLES)

        def contribution(start: int) -> tuple[Array, Array]:
            block = slice(start, start + _BLOCK_EXAMPLES)
            Ft = self._examples(block.start, block.stop)
            field = Ft @ B[block]
            Ft *= np.sqrt(A[block])
            return Ft @ Ft.T, field

        def preactivations(start: int) -> Array:
            Ft = self._examples(start, start + _BLOCK_EXAMPLES)
            return np.stack([mean @ Ft, _column_squares(root @ Ft)])

        precision, field = np.diag(self._weight_factors[0]), self._weight_factors[1].copy()
        # One round of threads at a time bounds the memory; adding in order fixes the bits.
        threads = available_threads()
        for k in range(0, len(starts), threads):
            for more_precision, more_field in thread_map(contribution, starts[k : k + threads]):
                precision += more_precision
                field += more_field
        root = _inverse_root(precision)
        mean = root.T @ (root @ field)
        z, z_variance = np.hstack(thread_map(preactivations, starts))
        return _Gaussian(mean, _column_squares(root), z, z_variance, root, 1.0)

    def _solve_wide(self) -> _Gaussian:
        """Invert an M × M matrix instead, by Woodbury's identity."""
        A, B = self._label_factors
        free_variance = 1 / self._weight_factors[0]
        free_mean = self._weight_factors[1] * free_variance
        F, weight = self._examples(0, self._matrix.m).T, np.sqrt(A)
        cross = F * free_variance
        gram = cross @ F.T
        whiten = _inverse_root(np.eye(len(F)) + weight[:, None] * gram * weight) * weight
        root = whiten @ cross
        mean = free_mean + root.T @ (whiten @ (B / A - F @ free_mean))
        variance = free_variance - _column_squares(root)
        z_variance = np.maximum(gram.diagonal() - _column_squares(whiten @ gram), 0)
        return _Gaussian(mean, variance, F @ mean, z_variance, root, -1.0)


def _inverse_root(matrix: Array) -> Array:
    """Return W with Wᵀ W the inverse of `matrix`, or NaN if rounding has made it indefinite."""
    lower, failed = scipy.linalg.lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        return np.full_like(matrix, np.nan)
    return np.asarray(scipy.linalg.lapack.dtrtri(lower, lower=True, overwrite_c=True)[0])


def _column_squares(matrix: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->j", matrix, matrix))

"""The iterations that treat the weights as uncorrelated, at a cost of order N·M.

Damping acts on the fields, (ω, V) and (B, A). A weight has then heard a running average of past
g, and an example one of past a, so those averages are what the reaction terms subtract. Damping
a and g alone would leave part of the reaction in, which stalls phase retrieval.
"""

import numpy as np
from numpy.typing import DTypeLike

from ...arrays import Array
from ...compiled.jit import kernel
from ..instance import Instance
from ..matvec.passes import DAMPED_MEAN, MEAN, SITE_ROWS, VARIANCE, Passes, blend
from .beliefs import Beliefs, Response
from .matrix_structure import Features

_MOST_NEWTON_STEPS = 100


class Textbook:
    """GAMP as published, in one pass over the matrix.

    With `lagged`, ω and V come from the weights of the step before. Every right-hand side of the
    TAP equations then has the same time index, as when they were first iterated.
    """

    def __init__(
        self, instance: Instance, mean: Array, variance: Array, features: Features,
        dtype: DTypeLike, lagged: bool,
    ) -> None:  # fmt: skip
        self._lagged, scale = lagged, instance.matrix.scale
        passes, sites = Passes(instance.matrix, dtype), np.zeros((len(SITE_ROWS), instance.n))
        sites[MEAN] = sites[DAMPED_MEAN] = mean
        # The totals may have been summed in float32, which can be too coarse for a mean.
        rough = dtype is np.float32 or mean[0] == 0
        if rough and (mean == mean[0]).all() and (variance == variance[0]).all():
            unscaled = features.row_totals * [[mean[0]], [variance[0]]]
        else:
            unscaled = passes.scatter(mean, variance)
        self._sums, self._damped_g = unscaled * [[scale], [scale**2]], np.zeros(instance.m)
        self._sweep = passes.sweeper(instance.model.prior, sites, self._sums)
        self._mean, self._variance = sites[MEAN], sites[VARIANCE]
        self.beliefs = Beliefs(mean, variance, self._sums[0].copy(), self._sums[1].copy())

    def step(self, response: Response, rate: float) -> None:
        heard = self._sums.copy() if self._lagged else self._sums
        self._sweep(response.g, response.d, rate)
        omega, V = self.beliefs.omega.copy(), self.beliefs.V.copy()
        _update_cavity(omega, V, heard, response.g, self._damped_g, rate)
        self.beliefs = Beliefs(self._mean.copy(), self._variance.copy(), omega, V)


class Centred:
    """GAMP for F = R + 1 cᵀ, where c holds the columns' means.

    The term s = c·x is common to all examples, so they pin it far more tightly than any other
    direction, and textbook GAMP overshoots along it. Here R passes the messages, and s is one more
    variable, tied to x exactly. The weights, and so their prior, stay as the user stated them.
    """

    def __init__(self, instance: Instance, mean: Array, variance: Array, centre: Array) -> None:
        self._prior, scale = instance.model.prior, instance.matrix.scale
        self._passes = Passes(instance.matrix, np.float64, centre)
        self._scales, self._c = np.array([[scale], [scale**2]]), scale * centre
        # The last entries of the fields and of the damped mean belong to s.
        self._fields = np.zeros((2, instance.n + 1))
        self._damped_mean, self._damped_g = self._with_offset(mean), np.zeros(instance.m)
        self._pull = 0.0
        sums = self._sums(mean, variance, (self._c**2 * variance).sum())
        self.beliefs = Beliefs(mean, variance, *sums)

    def step(self, response: Response, rate: float) -> None:
        gathered = self._scales * self._passes.gather(response.g, response.d)
        linear, precision = np.hstack([gathered, [[response.g.sum()], [response.d.sum()]]])
        precision = np.maximum(precision, 0)
        fields = np.stack([precision, linear + precision * self._damped_mean])
        self._fields = blend(self._fields, fields, rate)

        # Knowing s takes a term of rank one from the covariance (Sherman and Morrison).
        mean, free = self._tie_to_offset()
        offset_precision, free_offset = self._fields[0, -1], (self._c**2 * free).sum()
        shrinkage = 1 / (1 + offset_precision * free_offset)
        share = np.minimum(self._c**2 * free * offset_precision * shrinkage, 1 - 1e-15)
        variance, mode = free * (1 - share), np.sign(self._c) * np.sqrt(share / (1 - share))

        self._damped_mean = blend(self._damped_mean, self._with_offset(mean), rate)
        sums = self._sums(mean, variance, free_offset * shrinkage)
        omega, V = self.beliefs.omega.copy(), self.beliefs.V.copy()
        _update_cavity(omega, V, sums, response.g, self._damped_g, rate)
        self.beliefs = Beliefs(mean, variance, omega, V, mode[None], np.array([-1.0]))

    def _with_offset(self, mean: Array) -> Array:
        return np.append(mean, (self._c * mean).sum())

    def _sums(self, mean: Array, variance: Array, offset_variance: float) -> Array:
        """Return the rows F a and V."""
        offset = np.array([[(self._c * mean).sum()], [offset_variance]])
        return np.asarray(self._scales * self._passes.scatter(mean, variance) + offset)

    def _tie_to_offset(self) -> tuple[Array, Array]:
        """Return the weights' moments under the pull λ = B_s − A_s c·a(λ) that s exerts on them.

        The excess λ + A_s c·a(λ) − B_s grows with a slope of at least 1, which brackets its root.
        """
        (A, B), (A_s, B_s), c = self._fields[:, :-1], self._fields[:, -1], self._c
        low, high = -np.inf, np.inf
        for _ in range(_MOST_NEWTON_STEPS):
            _, mean, variance = self._prior.evaluate("tilted", A, B + c * self._pull)
            excess = self._pull + A_s * (c * mean).sum() - B_s
            if not abs(excess) > 1e-14 * (abs(self._pull) + A_s * np.abs(c * mean).sum()):
                break
            ends = sorted([self._pull, self._pull - excess])
            low, high = max(low, ends[0]), min(high, ends[1])
            newton = self._pull - excess / (1 + A_s * (c**2 * variance).sum())
            self._pull = newton if low < newton < high else (low + high) / 2
        return mean, variance


@kernel
def _update_cavity(
    omega: Array, V: Array, sums: Array, g: Array, damped_g: Array, rate: float
) -> None:
    """Move ω and V towards those of the rows F a and F² v of `sums`, and `damped_g` towards g."""
    z, spread = sums[0], sums[1]
    for mu in range(g.size):
        damped_g[mu] = blend(damped_g[mu], g[mu], rate)
        omega[mu] = blend(omega[mu], z[mu] - spread[mu] * damped_g[mu], rate)
        V[mu] = blend(V[mu], spread[mu], rate)

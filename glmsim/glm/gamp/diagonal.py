"""GAMP as published: the equations in `algorithm`, in one reading of the matrix an iteration.

For each group of columns in turn, a step finds A and B, updates those weights, and adds their share
to F a and F² v while the columns are still in the cache. Only the changes of g and a go through the
linear sums. Rounding then shrinks with them, so single precision does not prevent convergence.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...arrays import Array
from ...compiled.jit import formula, specialised
from ...compiled.loops import unsigned
from ...iterative.damping import blend
from ..instance import Instance
from ..matvec.dense import LANES, Backward, Forward, Workspace, narrowed
from ..matvec.products import Products
from .iterate import Iterate, Response, Tilted
from .matrix_structure import MatrixStructure
from .onsager_reaction import cavity_field, update_cavity

# The rows of the array `sites`. The first two receive Fᵀ Δg and (F²)ᵀ d, both unscaled.
_ROWS = range(9)
_FT_CHANGE, _F2T_D, _FT_G, _B, _A, _MEAN, _VARIANCE, _CHANGE, _DAMPED_MEAN = _ROWS


class DiagonalForm:
    """The iteration that treats the weights as uncorrelated, at a cost of order N·M.

    With `historical`, ω and V come from the weights of the step before. Every right-hand side of
    the TAP equations then has the same time index, as when they were first iterated.
    """

    def __init__(
        self, instance: Instance, mean: Array, variance: Array, structure: MatrixStructure,
        dtype: DTypeLike, historical: bool,
    ) -> None:  # fmt: skip
        self._historical, prior, scale = historical, instance.model.prior, instance.matrix.scale
        products = structure.products
        if products.dtype is not dtype:
            products = Products(instance.matrix, dtype)
        self._sites = sites = np.zeros((len(_ROWS), instance.n))
        sites[_MEAN] = sites[_DAMPED_MEAN] = mean
        # The totals may have been summed in float32, which can be too coarse for a mean.
        rough = dtype is np.float32 or mean[0] == 0
        if rough and (mean == mean[0]).all() and (variance == variance[0]).all():
            unscaled = structure.row_totals * [[mean[0]], [variance[0]]]
        else:
            unscaled = products.forward(mean, variance)
        self._sums = unscaled * [[scale], [scale**2]]
        self._damped_g = np.zeros(instance.m)
        loops = products.loops
        update = _weight_update(loops.backward, loops.forward, prior.compiled("tilted"))
        self._update = products.fused(update, self._sums, prior.parameters, sites, scale)
        self.iterate = Iterate(mean, variance, self._sums[0].copy(), self._sums[1].copy())

    def step(self, response: Response, rate: float) -> None:
        sums = self._sums.copy() if self._historical else self._sums
        self._update(response.g, response.d, rate)
        omega, V = self.iterate.omega.copy(), self.iterate.V.copy()
        update_cavity(omega, V, sums, response.g, self._damped_g, rate)
        self.iterate = Iterate(self._sites[_MEAN].copy(), self._sites[_VARIANCE].copy(), omega, V)


@specialised
def _weight_update(
    backward: Backward, forward: Forward, tilted: Tilted
) -> Callable[[Workspace, range, Any, Array, float, float], None]:
    """Build the formula that updates the weights of one group of columns."""

    @formula
    def denoise(prior: Any, first: Array, second: Array, count: int) -> None:
        """Replace A and B by the mean and the variance, in whole vectors."""
        lanes = (count + LANES - 1) // LANES * LANES
        for k in range(count, lanes):
            first[k], second[k] = first[0], second[0]
        for k in range(lanes):
            _, first[k], second[k] = tilted(prior, first[k], second[k])

    @formula
    def update(
        work: Workspace, group: range, prior: Any, sites: Array, scale: float, rate: float
    ) -> None:
        backward(work, group, None, sites)
        first, second = work.staging[0], work.staging[1]
        for k, site in enumerate(group):
            i = unsigned(site)
            sites[_FT_G, i] += scale * sites[_FT_CHANGE, i]
            A = max(scale * scale * sites[_F2T_D, i], 0.0)
            B = cavity_field(sites[_FT_G, i], A, sites[_DAMPED_MEAN, i])
            sites[_A, i] = first[k] = blend(sites[_A, i], A, rate)
            sites[_B, i] = second[k] = blend(sites[_B, i], B, rate)
        denoise(prior, first, second, len(group))
        certain = True  # weights that have neither moved nor any variance add nothing to the sums
        for k, site in enumerate(group):
            i, mean = unsigned(site), first[k]
            sites[_CHANGE, i] = mean - sites[_MEAN, i]
            sites[_MEAN, i], sites[_VARIANCE, i] = mean, second[k]
            sites[_DAMPED_MEAN, i] = blend(sites[_DAMPED_MEAN, i], mean, rate)
            certain &= narrowed(abs(sites[_CHANGE, i]) + second[k], work.sums) == 0
        if not certain:
            forward(work, group, None, sites[_CHANGE], sites[_VARIANCE])

    return update

"""Sums over a vector, as kernels.

On a short vector a call costs a tenth of NumPy's, and BLAS would round a long one differently
with its number of threads.
"""

from ..compiled.jit import kernel, summation
from ..model import matrix
from .groups import Array


@kernel
def dot(a: Array, b: Array) -> float:
    """Return a·b."""
    return matrix.dot(a, b)


@kernel
def average(values: Array) -> float:
    """Return the mean of `values`."""
    return _total(values) / values.size


@summation
def _total(values: Array) -> float:
    total = 0.0
    for k in range(values.size):
        total += values[k]
    return total

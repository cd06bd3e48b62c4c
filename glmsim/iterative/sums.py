"""Sums over a vector, as kernels.

On a short vector a call costs a tenth of NumPy's, and BLAS would round a long one differently
with its number of threads.
"""

from ..arrays import Array
from ..compiled.jit import kernel, summation


@kernel
def average(values: Array) -> float:
    """Return the mean of `values`."""
    return total(values) / values.size


@summation
def total(values: Array) -> float:
    """In a kernel, return the sum of `values`."""
    result = 0.0
    for k in range(values.size):
        result += values[k]
    return result

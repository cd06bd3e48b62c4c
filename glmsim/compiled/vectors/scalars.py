"""Arithmetic on single numbers that Numba cannot express."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import overload

from . import emit
from .emit import I64


def polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    """Return the sum of ``coefficients[k] * x**k``."""
    return float(np.polynomial.polynomial.polyval(x, coefficients))


@overload(polynomial, jit_options={"forceinline": True}, strict=False)  # type: ignore[untyped-decorator]
def _compile_polynomial(x: Any, coefficients: Any) -> Any:
    return lambda x, coefficients: _estrin(x, coefficients)


@emit.returning(types.float64)
def _estrin(builder: Any, x: Any, coefficients: Any) -> Any:
    """Sum a polynomial by pairs, unrolled: a chain of log₂ n dependent steps instead of n."""
    terms = cgutils.unpack_tuple(builder, coefficients)
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        merged = [
            emit.call(builder, "llvm.fmuladd.f64", x.type, high, x, low) for low, high in pairs
        ]
        terms, x = merged + terms[2 * len(merged) :], builder.fmul(x, x)
    return terms[0]


@emit.returning(types.uint64)
def multiply_high(builder: Any, first: Any, second: Any) -> Any:
    """Return the high word of the product of two unsigned words."""
    wide = ir.IntType(128)
    product = builder.mul(builder.zext(first, wide), builder.zext(second, wide))
    return builder.trunc(builder.lshr(product, wide(64)), I64)

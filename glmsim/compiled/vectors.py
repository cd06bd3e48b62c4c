"""All the code that speaks LLVM: what plain Numba loops cannot express or do not reach.

The operations are LLVM's generic ones on fixed-width vectors, which it lowers for any CPU. Byte
arrays given to them are contiguous, and padded to a whole number of `LANES`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload
from numpy.typing import DTypeLike, NDArray

LANES = 32
_CACHE_LINE = 64
_I1, _I8, _I32, _I64 = (ir.IntType(bits) for bits in (1, 8, 32, 64))


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Return zeros that start on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def padded(size: int, multiple: int = LANES) -> int:
    """Round `size` up to a multiple."""
    return -(-size // multiple) * multiple


def polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    """Return the sum of ``coefficients[k] * x**k``."""
    return float(np.polynomial.polynomial.polyval(x, coefficients))


@overload(polynomial, jit_options={"forceinline": True}, strict=False)  # type: ignore[untyped-decorator]
def _compile_polynomial(x: Any, coefficients: Any) -> Any:
    return lambda x, coefficients: _estrin(x, coefficients)


def _emits(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn ``emit(builder, *arguments)`` into an intrinsic. Arrays arrive as Numba's structs."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = cgutils.unpack_tuple(builder, packed[0])
            arguments = [
                context.make_array(kind)(context, builder, value)
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(signature.args[0], values, strict=True)
            ]
            return emit(builder, *arguments) or context.get_dummy_value()

        def typer(context: Any, *arguments: Any) -> Any:
            return result(types.StarArgTuple.from_types(arguments)), generate

        typer.__name__, typer.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(typer)

    return decorate


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _block(builder: Any, array: Any, index: Any, kind: Any) -> Any:
    """Point at element `index` of `array`, read as an array of `kind`."""
    return builder.gep(builder.bitcast(array.data, kind.as_pointer()), [index])


def _splat(element: Any, value: float, lanes: int) -> Any:
    return ir.Constant(ir.VectorType(element, lanes), [value] * lanes)


@_emits(types.float64)
def _estrin(builder: Any, x: Any, coefficients: Any) -> Any:
    """Sum a polynomial by pairs, unrolled: a chain of log₂ n dependent steps instead of n."""
    terms = cgutils.unpack_tuple(builder, coefficients)
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        merged = [_call(builder, "llvm.fmuladd.f64", x.type, high, x, low) for low, high in pairs]
        terms, x = merged + terms[2 * len(merged) :], builder.fmul(x, x)
    return terms[0]


@_emits(types.none)
def unpack_signs(builder: Any, bits: Any, out: Any) -> None:
    """Fill `out` (float32, a multiple of 8 long) with +1 for a set bit and −1 otherwise."""
    single = ir.FloatType()
    with cgutils.for_range(builder, builder.lshr(out.nitems, _I64(3))) as loop:
        byte = builder.load(_block(builder, bits, loop.index, _I8))
        mask = builder.bitcast(byte, ir.VectorType(_I1, 8))
        signs = builder.select(mask, _splat(single, 1.0, 8), _splat(single, -1.0, 8))
        builder.store(signs, _block(builder, out, loop.index, signs.type), align=4)

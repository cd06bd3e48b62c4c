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

LANES = 64
_CACHE_LINE = 64
_I1, _I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (1, 8, 16, 32, 64))
#: The most bytes that `sum_excess` and `count_excess` take at once: their sums are 16 bits wide.
STRETCH = 128 * LANES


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


def _load(builder: Any, array: Any, index: Any, element: Any, lanes: int) -> Any:
    return builder.load(_block(builder, array, index, ir.VectorType(element, lanes)), align=1)


def _store(builder: Any, value: Any, array: Any, index: Any) -> None:
    builder.store(value, _block(builder, array, index, value.type), align=1)


def _blocks(builder: Any, array: Any, lanes: int) -> Any:
    """Loop over the blocks of `lanes` elements in `array`."""
    return cgutils.for_range(builder, builder.udiv(array.nitems, _I64(lanes)))


def _splat(element: Any, value: float, lanes: int) -> Any:
    return ir.Constant(ir.VectorType(element, lanes), [value] * lanes)


def _broadcast(builder: Any, value: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, _I32(0))
    return builder.shuffle_vector(first, first, _splat(_I32, 0, lanes))


def _lanewise(builder: Any, name: str, *vectors: Any) -> Any:
    """Call the integer intrinsic `name`, whose result has the type of its arguments."""
    kind = vectors[0].type
    return _call(builder, f"llvm.{name}.v{kind.count}{kind.element}", kind, *vectors)


def _add_to(builder: Any, total: Any, value: Any) -> None:
    builder.store(builder.add(builder.load(total), value), total)


def _prefetch(builder: Any, array: Any, line: Any) -> None:
    address = _block(builder, array, builder.mul(line, _I64(_CACHE_LINE)), _I8)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))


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
    with _blocks(builder, out, 8) as loop:
        byte = builder.load(_block(builder, bits, loop.index, _I8))
        mask = builder.bitcast(byte, ir.VectorType(_I1, 8))
        signs = builder.select(mask, _splat(single, 1.0, 8), _splat(single, -1.0, 8))
        _store(builder, signs, out, loop.index)


def _excess(builder: Any, row: Any, ahead: Any, invert: Any, levels: Any, count: bool) -> Any:
    words = ir.VectorType(_I16, LANES // 2)
    whole, high = (cgutils.alloca_once_value(builder, words(None)) for _ in range(2))
    mask = _broadcast(builder, builder.sext(invert, _I8), LANES)
    with _blocks(builder, levels, LANES) as loop:
        _prefetch(builder, ahead, loop.index)
        values = builder.xor(_load(builder, row, loop.index, _I8, LANES), mask)
        excess = _lanewise(
            builder, "usub.sat", values, _load(builder, levels, loop.index, _I8, LANES)
        )
        if count:
            excess = _lanewise(builder, "umin", excess, _splat(_I8, 1, LANES))
        pairs = builder.bitcast(excess, words)
        _add_to(builder, whole, pairs)
        _add_to(builder, high, builder.lshr(pairs, _splat(_I16, 8, words.count)))
    # A pair of bytes is low + 256 high, so low + high = pair − 255 high, modulo 2¹⁶.
    sums = builder.sub(
        builder.load(whole), builder.mul(builder.load(high), _splat(_I16, 255, words.count))
    )
    wide = builder.zext(sums, ir.VectorType(_I32, words.count))
    return builder.zext(
        _call(builder, f"llvm.vector.reduce.add.v{words.count}i32", _I32, wide), _I64
    )


@_emits(types.int64)
def sum_excess(builder: Any, row: Any, ahead: Any, invert: Any, levels: Any) -> Any:
    """Return Σ max(0, row − levels) over bytes, with 255 − row if `invert`. Prefetch `ahead`."""
    return _excess(builder, row, ahead, invert, levels, count=False)


@_emits(types.int64)
def count_excess(builder: Any, row: Any, ahead: Any, invert: Any, levels: Any) -> Any:
    """Like `sum_excess`, but return how many terms are positive."""
    return _excess(builder, row, ahead, invert, levels, count=True)


@_emits(types.none)
def quantise(builder: Any, values: Any, factors: Any, offset: Any, levels: Any) -> None:
    """Set the bytes `levels` to 128 + round(values · factors + offset), clipped to their range.

    The float64 products must be below 2³¹ in size.
    """
    lanes, double = 32, ir.DoubleType()
    with _blocks(builder, levels, lanes) as loop:
        value, factor = (_load(builder, a, loop.index, double, lanes) for a in (values, factors))
        shift = _broadcast(builder, offset, lanes)
        scaled = _call(builder, f"llvm.fmuladd.v{lanes}f64", value.type, value, factor, shift)
        # Adding 1.5 · 2⁵² leaves the nearest integer in the low bits.
        rounded = builder.fadd(scaled, _splat(double, 1.5 * 2**52, lanes))
        bits = builder.bitcast(rounded, ir.VectorType(_I64, lanes))
        level = builder.trunc(bits, ir.VectorType(_I32, lanes))
        level = _lanewise(builder, "smin", level, _splat(_I32, 127, lanes))
        level = _lanewise(builder, "smax", level, _splat(_I32, -128, lanes))
        byte = builder.trunc(level, ir.VectorType(_I8, lanes))
        _store(builder, builder.xor(byte, _splat(_I8, -128, lanes)), levels, loop.index)


@_emits(types.none)
def pack_below(builder: Any, levels: Any, limit: Any, bits: Any) -> None:
    """Set bit k of the words `bits` to whether the byte ``levels[k]`` is below `limit`."""
    limits = _broadcast(builder, builder.trunc(limit, _I8), 64)
    with _blocks(builder, levels, 64) as loop:
        below = builder.icmp_unsigned("<", _load(builder, levels, loop.index, _I8, 64), limits)
        _store(builder, builder.bitcast(below, _I64), bits, loop.index)


@_emits(types.int64)
def count_bits(builder: Any, first: Any, second: Any, mask: Any) -> Any:
    """Count the bits of `mask` at which `first` and `second` differ. Words come in fours."""
    total = cgutils.alloca_once_value(builder, _splat(_I64, 0, 4))
    with _blocks(builder, mask, 4) as loop:
        a, b, chosen = (_load(builder, x, loop.index, _I64, 4) for x in (first, second, mask))
        _add_to(
            builder, total, _lanewise(builder, "ctpop", builder.and_(builder.xor(a, b), chosen))
        )
    return _call(builder, "llvm.vector.reduce.add.v4i64", _I64, builder.load(total))

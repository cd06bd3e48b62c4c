"""All the code that speaks LLVM: what plain Numba loops cannot express or do not reach.

The operations are LLVM's generic ones on fixed-width vectors, which it lowers for any CPU; two
of them name an AVX2 instruction where there is one. Byte arrays given to them are contiguous, and
padded to a whole number of `LANES`.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, overload
from numpy.typing import DTypeLike, NDArray

LANES = 64
#: Arrays of bits are padded to a multiple of this.
BIT_LANES = 256
#: The byte that stands for 0.
ZERO = 128
QUANTISATION_ERROR = 2.0**-20

_CACHE_LINE = 64
_I1, _I8, _I32, _I64 = (ir.IntType(bits) for bits in (1, 8, 32, 64))


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Return zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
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


def _pick(builder: Any, vector: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(lanes))(list(lanes)))


def _prefetch(builder: Any, array: Any, index: Any, size: int) -> None:
    """Ask for block `index` of `size` bytes. Past the end of the array, that is harmless."""
    address = _block(builder, array, builder.mul(index, _I64(size)), _I8)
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
    """Fill `out` (float32, a multiple of 32 long) with +1 for a set bit and −1 otherwise."""
    to_sign = ir.VectorType(_I32, 32)(list(range(31, -1, -1)))
    with _blocks(builder, out, 32) as loop:
        word = builder.load(_block(builder, bits, loop.index, _I32))
        signs = builder.and_(
            builder.shl(_broadcast(builder, word, 32), to_sign), _splat(_I32, -(2**31), 32)
        )
        minus_one = _splat(_I32, int(np.float32(-1).view(np.int32)), 32)
        _store(builder, builder.xor(signs, minus_one), out, loop.index)


@_emits(types.none)
def prefetch(builder: Any, array: Any) -> None:
    """Ask for the first kilobyte of `array`. The processor's own prefetcher takes it from there."""
    for line in range(16):
        _prefetch(builder, array, _I64(line), _CACHE_LINE)


def _compared(builder: Any, row: Any, invert: Any, levels: Any, index: Any) -> tuple[Any, Any]:
    """Return block `index` of the bytes `row`, inverted or not, and of `levels`."""
    mask = _broadcast(builder, builder.sext(invert, _I8), LANES)
    values = builder.xor(_load(builder, row, index, _I8, LANES), mask)
    return values, _load(builder, levels, index, _I8, LANES)


def _has_avx2() -> bool:
    return "+avx2" in cpu_target.target_context.codegen().magic_tuple()[2]


def _distances_by_eights(builder: Any, first: Any, second: Any) -> Any:
    """Return the sum of |first − second| over each 8 of 32 bytes.

    AVX2 has this as one instruction, which LLVM does not find by itself.
    """
    sums = ir.VectorType(_I64, 4)
    if _has_avx2():
        return _call(builder, "llvm.x86.avx2.psad.bw", sums, first, second)
    larger, smaller = (_lanewise(builder, name, first, second) for name in ("umax", "umin"))
    total = builder.sub(larger, smaller)
    for bits in (8, 16, 32):
        lane, lanes = ir.IntType(2 * bits), 128 // bits
        pairs = builder.bitcast(total, ir.VectorType(lane, lanes))
        low = builder.and_(pairs, _splat(lane, 2**bits - 1, lanes))
        total = builder.add(low, builder.lshr(pairs, _splat(lane, bits, lanes)))
    return total


@_emits(types.int64)
def distance(builder: Any, row: Any, ahead: Any, invert: Any, levels: Any) -> Any:
    """Return Σ |row − levels| over bytes, with 255 − row if `invert`. Prefetch `ahead`."""
    total = cgutils.alloca_once_value(builder, _splat(_I64, 0, 4))
    with _blocks(builder, levels, LANES) as loop:
        _prefetch(builder, ahead, loop.index, LANES)
        pair = _compared(builder, row, invert, levels, loop.index)
        for start in range(0, LANES, 32):
            halves = (_pick(builder, values, range(start, start + 32)) for values in pair)
            _add_to(builder, total, _distances_by_eights(builder, *halves))
    return _call(builder, "llvm.vector.reduce.add.v4i64", _I64, builder.load(total))


@_emits(types.int64)
def mark_above(builder: Any, row: Any, ahead: Any, invert: Any, levels: Any, marks: Any) -> Any:
    """Set a bit of the words `marks` for each byte with row > levels, and return their number.

    `invert` and `ahead` are as for `distance`.
    """
    total = cgutils.alloca_once_value(builder, _I64(0))
    with _blocks(builder, levels, LANES) as loop:
        _prefetch(builder, ahead, loop.index, LANES)
        above = builder.icmp_unsigned(">", *_compared(builder, row, invert, levels, loop.index))
        word = builder.bitcast(above, _I64)
        _store(builder, word, marks, loop.index)
        _add_to(builder, total, builder.ctpop(word))
    return builder.load(total)


@_emits(types.int64)
def count_bits(builder: Any, row: Any, ahead: Any, other: Any, marks: Any) -> Any:
    """Count the bits of `marks` at which the words `row` and `other` differ. Prefetch `ahead`."""
    words = BIT_LANES // 64
    total = cgutils.alloca_once_value(builder, _splat(_I64, 0, words))
    with _blocks(builder, marks, words) as loop:
        _prefetch(builder, ahead, loop.index, 8 * words)
        a, b, marked = (_load(builder, x, loop.index, _I64, words) for x in (row, other, marks))
        _add_to(
            builder, total, _lanewise(builder, "ctpop", builder.and_(builder.xor(a, b), marked))
        )
    return _call(builder, f"llvm.vector.reduce.add.v{words}i64", _I64, builder.load(total))


def _shifted_down(builder: Any, values: Any, shift: Any, index: Any) -> Any:
    """Return block `index` of ⌊values / 2^shift⌋, as 32 int32."""
    if values.data.type.pointee == _I32:
        shifts = _broadcast(builder, builder.trunc(shift, _I32), 32)
        return builder.ashr(_load(builder, values, index, _I32, 32), shifts)
    # Adding 1.5 · 2^(52 + shift) leaves the nearest multiple of 2^shift in the low bits. Rounding
    # what is a little over half a step lower makes that a floor.
    double = ir.DoubleType()
    step = builder.bitcast(builder.shl(builder.add(shift, _I64(1023)), _I64(52)), double)
    total = _load(builder, values, index, double, 32)
    for multiple in (QUANTISATION_ERROR / 2 - 0.5, 1.5 * 2**52):
        total = builder.fadd(total, _broadcast(builder, builder.fmul(step, double(multiple)), 32))
    return builder.trunc(builder.bitcast(total, ir.VectorType(_I64, 32)), ir.VectorType(_I32, 32))


def _clipped_to_bytes(builder: Any, values: Any) -> Any:
    """Narrow 32 int32 to signed bytes, with saturation.

    AVX2 packs within the halves of a vector. LLVM restores the order after each of the three
    packs, where once will do.
    """
    if not _has_avx2():
        values = _lanewise(builder, "smin", values, _splat(_I32, ZERO - 1, 32))
        values = _lanewise(builder, "smax", values, _splat(_I32, -ZERO, 32))
        return builder.trunc(values, ir.VectorType(_I8, 32))
    a, b, c, d = (_pick(builder, values, range(start, start + 8)) for start in range(0, 32, 8))
    shorts, octets = ir.VectorType(ir.IntType(16), 16), ir.VectorType(_I8, 32)
    halves = (_call(builder, "llvm.x86.avx2.packssdw", shorts, *pair) for pair in ((a, b), (c, d)))
    fours = builder.bitcast(_call(builder, "llvm.x86.avx2.packsswb", octets, *halves), a.type)
    return builder.bitcast(_pick(builder, fours, [0, 4, 1, 5, 2, 6, 3, 7]), octets)


@_emits(types.none)
def quantise(builder: Any, values: Any, shift: Any, mirror: Any, lifted: Any, levels: Any) -> None:
    """Set the bytes `levels` to ZERO + ⌊values / 2^shift⌋, clipped, from int32 or float64.

    Then the bits of `mirror` are inverted in each, and it is raised by 1, short of overflow, if it
    is `lifted` or more. A float64 quotient must be below 2³¹ in size, and is rounded up instead if
    it is within `QUANTISATION_ERROR` of the next whole number.
    """
    with _blocks(builder, levels, 32) as loop:
        level = _shifted_down(builder, values, shift, loop.index)
        level = builder.xor(_clipped_to_bytes(builder, level), _splat(_I8, -ZERO, 32))
        level = builder.xor(level, _load(builder, mirror, loop.index, _I8, 32))
        lift = builder.icmp_unsigned(
            ">=", level, _broadcast(builder, builder.trunc(lifted, _I8), 32)
        )
        level = _lanewise(builder, "uadd.sat", level, builder.zext(lift, level.type))
        _store(builder, level, levels, loop.index)


@_emits(types.uint64)
def multiply_high(builder: Any, first: Any, second: Any) -> Any:
    """Return the high word of the product of two unsigned words."""
    wide = ir.IntType(128)
    product = builder.mul(builder.zext(first, wide), builder.zext(second, wide))
    return builder.trunc(builder.lshr(product, wide(64)), _I64)

"""All the code that speaks LLVM: what plain Numba loops cannot express or do not reach.

The operations are LLVM's generic ones on fixed-width vectors, which it lowers for any CPU; two
of them name an AVX2 instruction where there is one. Byte arrays given to them are contiguous, and
padded to a whole number of `LANES`.
"""

import functools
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
#: The rows that `add_rows` and `add_excesses` take at once.
BATCH = 8
#: The byte that stands for 0.
ZERO = 128
QUANTISATION_ERROR = 2.0**-20

_CACHE_LINE = 64
_HEAD = 16  # cache lines
_I1, _I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (1, 8, 16, 32, 64))


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Return zeros on cache lines of their own: no load straddles two, and no thread shares one."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 2 * _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def aligned_copy(values: NDArray[Any]) -> NDArray[Any]:
    """Return a copy that is placed like `aligned_zeros`."""
    copy = aligned_zeros(values.shape, values.dtype)
    copy[:] = values
    return copy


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


@intrinsic  # type: ignore[untyped-decorator]
def private(context: Any, record: Any) -> Any:
    """Return a copy of `record`, which LLVM knows that no store into an array can change.

    What a loop computes from the copy alone is then computed once.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        copy = cgutils.alloca_once(builder, arguments[0].type.pointee)
        copy.align = 8
        cgutils.raw_memcpy(builder, copy, arguments[0], _I64(record.size), 1)
        return copy

    return record(record), generate


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _block(builder: Any, array: Any, index: Any, kind: Any) -> Any:
    """Point at element `index` of `array`, read as an array of `kind`."""
    return builder.gep(builder.bitcast(array.data, kind.as_pointer()), [index])


def _load(builder: Any, array: Any, index: Any, element: Any, lanes: int) -> Any:
    return builder.load(_block(builder, array, index, ir.VectorType(element, lanes)), align=1)


def _in_row(builder: Any, array: Any, row: Any, index: Any, lanes: int) -> Any:
    """Return the index in the whole `array` of block `index` of one of its rows."""
    blocks = builder.udiv(builder.extract_value(array.shape, 1), _I64(lanes))
    return builder.add(builder.mul(row, blocks), index)


def _item(builder: Any, array: Any, index: int) -> Any:
    return builder.load(builder.gep(array.data, [_I64(index)]))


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


def _sum(builder: Any, vector: Any) -> Any:
    kind = vector.type
    return _call(
        builder, f"llvm.vector.reduce.add.v{kind.count}{kind.element}", kind.element, vector
    )


def _pick(builder: Any, vector: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(lanes))(list(lanes)))


def _line(builder: Any, array: Any, index: Any, size: int = _CACHE_LINE) -> Any:
    """Point at block `index` of `size` bytes."""
    return _block(builder, array, builder.mul(index, _I64(size)), _I8)


def _prefetch(builder: Any, address: Any, *, once: bool = False) -> None:
    """Ask for the cache line of `address`. Past the end of an array, that is harmless.

    What is read `once` is the first to leave the cache again.
    """
    locality = _I32(0 if once else 3)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), locality, _I32(1))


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
    for line in range(_HEAD):
        _prefetch(builder, _line(builder, array, _I64(line)), once=True)


@_emits(types.none)
def prefetch_item(builder: Any, array: Any, index: Any) -> None:
    """Ask for one element of `array`."""
    _prefetch(builder, builder.bitcast(builder.gep(array.data, [index]), _I8.as_pointer()))


def _inverted(builder: Any, vector: Any, invert: Any) -> Any:
    """Return the bytes `vector`, or 255 less them if `invert`."""
    return builder.xor(vector, _broadcast(builder, builder.sext(invert, _I8), vector.type.count))


def _split(builder: Any, vector: Any, bits: int) -> tuple[Any, Any]:
    """Return the even and the odd numbers of `bits` bits in 32 bytes, each in twice as many bits.

    Unlike widening them in order, this moves nothing from lane to lane.
    """
    lane, lanes = ir.IntType(2 * bits), 128 // bits
    pairs = builder.bitcast(vector, ir.VectorType(lane, lanes))
    even = builder.and_(pairs, _splat(lane, 2**bits - 1, lanes))
    return even, builder.lshr(pairs, _splat(lane, bits, lanes))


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
        total = builder.add(*_split(builder, total, bits))
    return total


@_emits(types.int64)
def distance(builder: Any, row: Any, ahead: Any, levels: Any) -> Any:
    """Return Σ |row − levels| over bytes. Prefetch `ahead`."""
    total = cgutils.alloca_once_value(builder, _splat(_I64, 0, 4))
    with _blocks(builder, levels, LANES) as loop:
        _prefetch(builder, _line(builder, ahead, loop.index))
        pair = [_load(builder, values, loop.index, _I8, LANES) for values in (row, levels)]
        for start in range(0, LANES, 32):
            halves = (_pick(builder, values, range(start, start + 32)) for values in pair)
            _add_to(builder, total, _distances_by_eights(builder, *halves))
    return _sum(builder, builder.load(total))


@_emits(types.int64)
def mark_above(builder: Any, row: Any, ahead: Any, invert: Any, levels: Any, marks: Any) -> Any:
    """Set a bit of the words `marks` for each byte with row > levels, and return their number.

    With `invert`, 255 − row stands for row. Prefetch `ahead`.
    """
    total = cgutils.alloca_once_value(builder, _I64(0))
    with _blocks(builder, levels, LANES) as loop:
        _prefetch(builder, _line(builder, ahead, loop.index))
        values, limits = (_load(builder, x, loop.index, _I8, LANES) for x in (row, levels))
        above = builder.icmp_unsigned(">", _inverted(builder, values, invert), limits)
        word = builder.bitcast(above, _I64)
        _store(builder, word, marks, loop.index)
        _add_to(builder, total, builder.ctpop(word))
    return builder.load(total)


@_emits(types.int64)
def count_bits(builder: Any, row: Any, ahead: Any, invert: Any, planes: Any, weights: Any) -> Any:
    """Return Σ weights[k] · (the bits set in both planes[k] and row ^ invert), over words.

    `weights` is a tuple of small whole numbers. Prefetch `ahead`.
    """
    words, weights = BIT_LANES // 64, cgutils.unpack_tuple(builder, weights)
    counts = [cgutils.alloca_once_value(builder, _splat(_I64, 0, words)) for _ in weights]
    with _blocks(builder, row, words) as loop:
        _prefetch(builder, _line(builder, ahead, loop.index, 8 * words))
        bits = builder.xor(*(_load(builder, x, loop.index, _I64, words) for x in (row, invert)))
        for k, count in enumerate(counts):
            index = _in_row(builder, planes, _I64(k), loop.index, words)
            both = builder.and_(bits, _load(builder, planes, index, _I64, words))
            _add_to(builder, count, _lanewise(builder, "ctpop", both))
    # Halves of words multiply in one instruction, and the counts are all in the low halves.
    halves, total = ir.VectorType(_I32, 2 * words), _splat(_I64, 0, words)
    for count, weight in zip(counts, weights, strict=True):
        factor = _broadcast(builder, builder.trunc(weight, _I32), halves.count)
        product = builder.mul(builder.bitcast(builder.load(count), halves), factor)
        total = builder.add(total, builder.bitcast(product, total.type))
    return _sum(builder, total)


def _batch(builder: Any, rows: Any, chosen: Any) -> Callable[[Any], list[Any]]:
    """Return what loads one block of 32 bytes from each rows[chosen[k]], for k < `BATCH`."""
    picked = [_item(builder, chosen, k) for k in range(BATCH)]
    return lambda index: [
        _load(builder, rows, _in_row(builder, rows, row, index, 32), _I8, 32) for row in picked
    ]


def _update_row(builder: Any, array: Any, row: int, index: Any, update: Any, value: Any) -> None:
    """Replace block `index` of one row of `array` by ``update(block, value)``."""
    kind = value.type
    index = _in_row(builder, array, _I64(row), index, kind.count)
    total = update(_load(builder, array, index, kind.element, kind.count), value)
    _store(builder, total, array, index)


@_emits(types.none)
def add_rows(builder: Any, rows: Any, chosen: Any, subtract: Any, totals: Any) -> None:
    """Add the bytes, less ZERO, of a `_batch` to the int32 totals[i % 4, i // 4], or `subtract`."""
    load, mask = _batch(builder, rows, chosen), _broadcast(builder, builder.sext(subtract, _I32), 8)
    start = builder.sub(builder.xor(_splat(_I32, -BATCH * ZERO, 8), mask), builder.add(mask, mask))
    with _blocks(builder, totals, 32) as loop:
        # Bytes are summed in pairs, as 16-bit numbers. The sum of the odd ones frees the even ones.
        pairs = [builder.bitcast(row, ir.VectorType(_I16, 16)) for row in load(loop.index)]
        odd = functools.reduce(builder.add, (_split(builder, pair, 8)[1] for pair in pairs))
        both = functools.reduce(builder.add, pairs)
        even = builder.sub(both, builder.shl(odd, _splat(_I16, 8, 16)))
        for parity, sums in enumerate((even, odd)):
            for half, part in enumerate(_split(builder, sums, 16)):
                change = builder.add(builder.xor(part, mask), start)
                _update_row(builder, totals, parity + 2 * half, loop.index, builder.add, change)


@_emits(types.none)
def add_excesses(
    builder: Any, rows: Any, chosen: Any, mirror: Any, invert: Any, levels: Any, totals: Any
) -> None:
    """Add max(0, (row ^ mirror) − levels[k]) for a `_batch` to the uint16 totals[i % 2, i // 2].

    `invert` is as for `mark_above`. On overflow it adds less.
    """
    load, add = _batch(builder, rows, chosen), functools.partial(_lanewise, builder, "uadd.sat")
    limits = [_broadcast(builder, _item(builder, levels, k), 32) for k in range(BATCH)]
    with _blocks(builder, totals, 32) as loop:
        mask = _inverted(builder, _load(builder, mirror, loop.index, _I8, 32), invert)
        excesses = (
            _lanewise(builder, "usub.sat", builder.xor(row, mask), limit)
            for row, limit in zip(load(loop.index), limits, strict=True)
        )
        for parity, part in enumerate(_split(builder, functools.reduce(add, excesses), 8)):
            _update_row(builder, totals, parity, loop.index, add, part)


@_emits(types.int64)
def square_excess(builder: Any, row: Any, ahead: Any, invert: Any, levels: Any) -> Any:
    """Return Σ max(0, row − levels)², of bytes and int16, or less on overflow.

    `invert` and `ahead` are as for `mark_above`.
    """
    shorts, integers = ir.VectorType(_I16, 16), ir.VectorType(_I32, 16)
    mask = builder.zext(_inverted(builder, _splat(_I8, 0, 16), invert), shorts)
    total = cgutils.alloca_once_value(builder, _splat(_I32, 0, 8))
    with _blocks(builder, levels, LANES) as loop:
        _prefetch(builder, _line(builder, ahead, loop.index))
        for quarter in range(LANES // 16):
            index = builder.add(builder.mul(loop.index, _I64(LANES // 16)), _I64(quarter))
            values = builder.xor(builder.zext(_load(builder, row, index, _I8, 16), shorts), mask)
            excess = builder.sub(values, _load(builder, levels, index, _I16, 16))
            excess = builder.sext(_lanewise(builder, "smax", excess, shorts(None)), integers)
            squares = builder.mul(excess, excess)
            pairs = (_pick(builder, squares, range(k, 16, 2)) for k in range(2))
            _add_to(builder, total, builder.add(*pairs))
    return builder.zext(_sum(builder, builder.load(total)), _I64)


@_emits(types.int64)
def lowest_bit(builder: Any, word: Any) -> Any:
    """Return the position of the lowest set bit of a word that has one."""
    return builder.cttz(word, _I1(1))


@_emits(types.int64)
def add_multiple(
    builder: Any, entries: Any, ahead: Any, size: Any, factor: Any, values: Any, sums: Any
) -> Any:
    """Set the first `size` int32 `sums` to values + factor · entries, and return Σ |sums|.

    The products, of float32, must be whole numbers, and `size` below 2¹⁶. `values` is padded with
    zeros. The total is kept as its remainder modulo 2³² and the sum of its terms' high halves.
    Prefetch `ahead`.
    """
    lanes = _CACHE_LINE // 4
    singles, integers = ir.VectorType(ir.FloatType(), lanes), ir.VectorType(_I32, lanes)
    whole, high = (cgutils.alloca_once_value(builder, _splat(_I32, 0, 8)) for _ in range(2))

    def add(block: Any, index: Any) -> None:
        step = builder.fptosi(builder.fmul(block, _broadcast(builder, factor, lanes)), integers)
        total = builder.add(step, _load(builder, values, index, _I32, lanes))
        _store(builder, total, sums, index)
        magnitude = _call(builder, f"llvm.abs.v{lanes}i32", integers, total, _I1(0))
        pairs = builder.add(*(_pick(builder, magnitude, range(k, k + 8)) for k in (0, 8)))
        _add_to(builder, whole, pairs)
        _add_to(builder, high, _split(builder, pairs, 16)[1])

    last, rest = builder.udiv(size, _I64(lanes)), builder.urem(size, _I64(lanes))
    with cgutils.for_range(builder, last) as loop:
        line = builder.add(loop.index, _I64(_HEAD))
        own, other = _line(builder, entries, line), _line(builder, ahead, builder.sub(line, last))
        within = builder.icmp_unsigned("<=", line, last)
        _prefetch(builder, builder.select(within, own, other), once=True)
        add(_load(builder, entries, loop.index, singles.element, lanes), loop.index)
    with builder.if_then(builder.icmp_unsigned("!=", rest, _I64(0))):
        rests = _broadcast(builder, builder.trunc(rest, _I32), lanes)
        inside = builder.icmp_unsigned("<", integers(list(range(lanes))), rests)
        tail = (_block(builder, entries, last, singles), _I32(4), inside, singles(None))
        add(_call(builder, f"llvm.masked.load.v{lanes}f32.p0", singles, *tail), last)
    highs = builder.shl(builder.zext(_sum(builder, builder.load(high)), _I64), _I64(16))
    lows = builder.sub(_sum(builder, builder.load(whole)), builder.trunc(highs, _I32))
    return builder.add(highs, builder.zext(lows, _I64))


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
    shorts, octets = ir.VectorType(_I16, 16), ir.VectorType(_I8, 32)
    halves = (_call(builder, "llvm.x86.avx2.packssdw", shorts, *pair) for pair in ((a, b), (c, d)))
    fours = builder.bitcast(_call(builder, "llvm.x86.avx2.packsswb", octets, *halves), a.type)
    return builder.bitcast(_pick(builder, fours, [0, 4, 1, 5, 2, 6, 3, 7]), octets)


@_emits(types.int64)
def quantise(builder: Any, values: Any, shift: Any, mirror: Any, lifted: Any, levels: Any) -> Any:
    """Set the bytes levels[0] to ZERO + ⌊values / 2^shift⌋, clipped, from int32 or float64.

    Then the bits of `mirror` are inverted in each, and it is raised by 1, short of overflow, if it
    is `lifted` or more. A float64 quotient must be below 2³¹ in size, and is rounded up instead if
    it is within `QUANTISATION_ERROR` of the next whole number. Set levels[1] to 255 − levels[0],
    and return Σ |levels[0] − ZERO|.
    """
    total = cgutils.alloca_once_value(builder, _splat(_I64, 0, 4))
    with _blocks(builder, mirror, 32) as loop:
        level = _shifted_down(builder, values, shift, loop.index)
        level = builder.xor(_clipped_to_bytes(builder, level), _splat(_I8, -ZERO, 32))
        level = builder.xor(level, _load(builder, mirror, loop.index, _I8, 32))
        lift = builder.icmp_unsigned(
            ">=", level, _broadcast(builder, builder.trunc(lifted, _I8), 32)
        )
        level = _lanewise(builder, "uadd.sat", level, builder.zext(lift, level.type))
        for row, value in enumerate((level, builder.not_(level))):
            _store(builder, value, levels, _in_row(builder, levels, _I64(row), loop.index, 32))
        _add_to(builder, total, _distances_by_eights(builder, level, _splat(_I8, -ZERO, 32)))
    return _sum(builder, builder.load(total))


@_emits(types.uint64)
def multiply_high(builder: Any, first: Any, second: Any) -> Any:
    """Return the high word of the product of two unsigned words."""
    wide = ir.IntType(128)
    product = builder.mul(builder.zext(first, wide), builder.zext(second, wide))
    return builder.trunc(builder.lshr(product, wide(64)), _I64)

"""The pass that moves margins of 32-bit integers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from . import emit
from .emit import CACHE_LINE, I1, I32, I64
from .memory import HEAD


@emit.returning(types.int64)
def add_multiple(
    builder: Any, entries: Any, ahead: Any, size: Any, factor: Any, values: Any, sums: Any
) -> Any:
    """Set the first `size` int32 `sums` to values + factor · entries, and return Σ |sums|.

    The products, of float32, must be whole numbers, and `size` below 2¹⁶. `values` is padded with
    zeros. The total is kept as its remainder modulo 2³² and the sum of its terms' high halves.
    Prefetch `ahead`.
    """
    lanes = CACHE_LINE // 4
    singles, integers = ir.VectorType(ir.FloatType(), lanes), ir.VectorType(I32, lanes)
    whole, high = (cgutils.alloca_once_value(builder, emit.splat(I32, 0, 8)) for _ in range(2))

    def add(block: Any, index: Any) -> None:
        step = builder.fptosi(builder.fmul(block, emit.broadcast(builder, factor, lanes)), integers)
        total = builder.add(step, emit.load(builder, values, index, I32, lanes))
        emit.store(builder, total, sums, index)
        magnitude = emit.call(builder, f"llvm.abs.v{lanes}i32", integers, total, I1(0))
        pairs = builder.add(*(emit.pick(builder, magnitude, range(k, k + 8)) for k in (0, 8)))
        emit.add_to(builder, whole, pairs)
        emit.add_to(builder, high, emit.split(builder, pairs, 16)[1])

    last, rest = builder.udiv(size, I64(lanes)), builder.urem(size, I64(lanes))
    with cgutils.for_range(builder, last) as loop:
        line = builder.add(loop.index, I64(HEAD))
        own = emit.line(builder, entries, line)
        other = emit.line(builder, ahead, builder.sub(line, last))
        within = builder.icmp_unsigned("<=", line, last)
        emit.prefetch(builder, builder.select(within, own, other), once=True)
        add(emit.load(builder, entries, loop.index, singles.element, lanes), loop.index)
    with builder.if_then(builder.icmp_unsigned("!=", rest, I64(0))):
        rests = emit.broadcast(builder, builder.trunc(rest, I32), lanes)
        inside = builder.icmp_unsigned("<", integers(list(range(lanes))), rests)
        tail = (emit.block(builder, entries, last, singles), I32(4), inside, singles(None))
        add(emit.call(builder, f"llvm.masked.load.v{lanes}f32.p0", singles, *tail), last)
    highs = builder.shl(builder.zext(emit.lane_sum(builder, builder.load(high)), I64), I64(16))
    lows = builder.sub(emit.lane_sum(builder, builder.load(whole)), builder.trunc(highs, I32))
    return builder.add(highs, builder.zext(lows, I64))

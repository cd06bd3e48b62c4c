"""Sums over a batch of chosen rows of bytes."""

import functools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from . import emit
from .emit import I8, I16, I32, I64
from .levels import ZERO

#: The rows in a batch.
BATCH = 8


@emit.returning(types.none)
def add_rows(builder: Any, rows: Any, chosen: Any, subtract: Any, totals: Any) -> None:
    """Add the bytes, less ZERO, of a `_batch` to the int32 totals[i % 4, i // 4], or `subtract`."""
    load, mask = (
        _batch(builder, rows, chosen),
        emit.broadcast(builder, builder.sext(subtract, I32), 8),
    )
    start = builder.sub(
        builder.xor(emit.splat(I32, -BATCH * ZERO, 8), mask), builder.add(mask, mask)
    )
    with emit.blocks(builder, totals, 32) as loop:
        # Bytes are summed in pairs, as 16-bit numbers. The sum of the odd ones frees the even ones.
        pairs = [builder.bitcast(row, ir.VectorType(I16, 16)) for row in load(loop.index)]
        odd = functools.reduce(builder.add, (emit.split(builder, pair, 8)[1] for pair in pairs))
        both = functools.reduce(builder.add, pairs)
        even = builder.sub(both, builder.shl(odd, emit.splat(I16, 8, 16)))
        for parity, sums in enumerate((even, odd)):
            for half, part in enumerate(emit.split(builder, sums, 16)):
                change = builder.add(builder.xor(part, mask), start)
                _update_row(builder, totals, parity + 2 * half, loop.index, builder.add, change)


@emit.returning(types.none)
def add_excesses(
    builder: Any, rows: Any, chosen: Any, mirror: Any, invert: Any, levels: Any, totals: Any
) -> None:
    """Add max(0, (row ^ mirror) − levels[k]) for a `_batch` to the uint16 totals[i % 2, i // 2].

    `invert` is as for `mark_above`. On overflow it adds less.
    """
    load, add = _batch(builder, rows, chosen), functools.partial(emit.lanewise, builder, "uadd.sat")
    limits = [emit.broadcast(builder, emit.item(builder, levels, I64(k)), 32) for k in range(BATCH)]
    with emit.blocks(builder, totals, 32) as loop:
        mask = emit.inverted(builder, emit.load(builder, mirror, loop.index, I8, 32), invert)
        excesses = (
            emit.lanewise(builder, "usub.sat", builder.xor(row, mask), limit)
            for row, limit in zip(load(loop.index), limits, strict=True)
        )
        for parity, part in enumerate(emit.split(builder, functools.reduce(add, excesses), 8)):
            _update_row(builder, totals, parity, loop.index, add, part)


def _batch(builder: Any, rows: Any, chosen: Any) -> Callable[[Any], list[Any]]:
    """Return what loads one block of 32 bytes from each rows[chosen[k]], for k < `BATCH`."""
    picked = [emit.item(builder, chosen, I64(k)) for k in range(BATCH)]
    return lambda index: [
        emit.load(builder, rows, emit.in_row(builder, rows, row, index, 32), I8, 32)
        for row in picked
    ]


def _update_row(builder: Any, array: Any, row: int, index: Any, update: Any, value: Any) -> None:
    """Replace block `index` of one row of `array` by ``update(block, value)``."""
    kind = value.type
    index = emit.in_row(builder, array, I64(row), index, kind.count)
    total = update(emit.load(builder, array, index, kind.element, kind.count), value)
    emit.store(builder, total, array, index)

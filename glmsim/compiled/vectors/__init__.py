"""All the code that speaks LLVM: what plain Numba loops cannot express or do not reach.

The operations are LLVM's generic ones on fixed-width vectors, which it lowers for any CPU; two
of them name an AVX2 instruction where there is one. Byte arrays given to them are contiguous, and
padded to a whole number of `LANES`.
"""

from .batches import BATCH, add_excesses, add_rows
from .bits import BIT_LANES, count_bits, list_bits, unpack_signs
from .integers import add_multiple
from .levels import QUANTISATION_ERROR, ZERO, distance, mark_above, quantise, square_excess
from .memory import LANES, aligned_copy, aligned_zeros, padded, prefetch, prefetch_item, private
from .scalars import multiply_high, polynomial

__all__ = [
    "BATCH", "BIT_LANES", "LANES", "QUANTISATION_ERROR", "ZERO", "add_excesses", "add_multiple",
    "add_rows", "aligned_copy", "aligned_zeros", "count_bits", "distance", "list_bits",
    "mark_above", "multiply_high", "padded", "polynomial", "prefetch", "prefetch_item", "private",
    "quantise", "square_excess", "unpack_signs",
]  # fmt: skip

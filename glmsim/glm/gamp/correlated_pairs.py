"""A quick search through all pairs of columns, for those that may be correlated.

Each column is reduced to 512 bits, which say where a sample of its entries exceeds its mean. For
0/1 features the correlation of the bits is that of the columns, and for Gaussian ones about 2/π
of it.
"""

import functools
import math

import numpy as np

from ...arrays import Array
from ...compiled.jit import formula, kernel, summation
from ...compiled.threads import thread_map
from ..matrix import Matrix, column

SAMPLE_BITS = 512

_WORDS = SAMPLE_BITS // 64
_BLOCK = 1024  # columns that one thread finds partners for
# 0x5555…, 0x3333…, 0x0f0f… and 0x0101…
_FIVES, _THREES, _FIFTEENS, _ONES = (
    np.uint64((2**64 - 1) // divisor) for divisor in (3, 5, 17, 255)
)


def likely_pairs(above: Array) -> Array:
    """Pair each row of the booleans `above` with its best match, if that stands out."""
    n, size = above.shape
    bits = np.zeros((n, SAMPLE_BITS), bool)
    bits[:, :size] = above
    words = np.ascontiguousarray(np.packbits(bits, axis=1).view(np.uint64).T)
    counts = np.bitwise_count(words).sum(axis=0, dtype=np.float64)
    weights = np.maximum(counts * (size - counts), 1) ** -0.5
    partners, scores = np.zeros(n, np.int64), np.zeros(n)
    search = functools.partial(_best_matches, words, size, counts, weights, partners, scores)
    thread_map(search, range(0, n, _BLOCK))
    # The largest of n chance correlations is seldom above this.
    sites = np.flatnonzero(scores > math.sqrt(2 * math.log(n + 1) / size))
    return np.stack([sites, partners[sites]], axis=1)


def correlations(matrix: Matrix, centre: Array, power: Array, pairs: Array) -> Array:
    """Return that of each pair of unscaled columns, given all columns' means and variances."""
    found = np.empty(len(pairs))
    scratch = matrix.scratch(), matrix.scratch()
    _correlate(matrix.columns, matrix.m, centre, power**0.5, pairs, found, *scratch)
    return found


@kernel
def _correlate(
    columns: Array, m: int, centre: Array, deviations: Array, pairs: Array, found: Array,
    left: Array, right: Array,
) -> None:  # fmt: skip
    for k in range(found.size):
        i, j = pairs[k, 0], pairs[k, 1]
        first, second = column(columns, i, left), column(columns, j, right)
        found[k] = (
            _covariance(first, centre[i], second, centre[j], m) / deviations[i] / deviations[j]
        )


@summation
def _covariance(
    first: Array, first_mean: float, second: Array, second_mean: float, m: int
) -> float:
    total = 0.0
    for mu in range(m):
        total += (first[mu] - first_mean) * (second[mu] - second_mean)
    return total / m


@kernel
def _best_matches(
    words: Array, size: int, counts: Array, weights: Array, partners: Array, scores: Array,
    start: int,
) -> None:  # fmt: skip
    """For a block of `words`' columns, find the later one with the largest correlation, + or −."""
    for j in range(start, counts.size):
        count, weight = counts[j], weights[j]
        for i in range(np.uint64(start), np.uint64(min(j, start + _BLOCK))):
            both = 0
            for k in range(_WORDS):
                both += _count_bits(words[k, i] & words[k, j])
            score = abs(float(size) * np.int32(both) - counts[i] * count) * weights[i] * weight
            better = score > scores[i]
            scores[i], partners[i] = score if better else scores[i], j if better else partners[i]


@formula
def _count_bits(word: np.uint64) -> int:
    """LLVM knows this sequence, and turns it into one instruction where the CPU has that."""
    word -= (word >> np.uint64(1)) & _FIVES
    word = (word & _THREES) + ((word >> np.uint64(2)) & _THREES)
    word = (word + (word >> np.uint64(4))) & _FIFTEENS
    return int(np.int64((word * _ONES) >> np.uint64(56)))

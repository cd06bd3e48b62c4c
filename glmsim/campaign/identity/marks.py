"""Marks: short JSON values that stand for a constant, some code, or many numbers."""

import functools
import logging
import os
import random
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

import numpy as np
import xxhash
from numpy.typing import ArrayLike, NDArray

from ...glm.instance import Instance
from ..planning.settings import canonical, digest
from .ownership import is_own

#: A constant in words, ``{"code": [digests]}`` or ``{"sums": [numbers]}``.
Mark = str | dict[str, list[Any]]
Fingerprint = dict[str, Mark]

_TOLERANCE = 1e-7
_BLOCK = 1 << 16
# Beyond asinh of any float, so that infinities and NaN differ from all numbers.
_BEYOND = 1000.0
_LONGEST_MARK = 60
# A larger array is data, which is read from a file and has no rounding to allow for.
_LARGEST_TABLE = 10**6
# A larger dictionary is data too, and gets one mark instead of one for each key.
_MOST_KEYS = 64
# Seeds above this come from the operating system, and are new in each process.
_LARGEST_CHOSEN_SEED = 2**96
# These change as they are used, or from job to job, and hold no setting.
_RESOURCES = (
    logging.Logger, logging.LoggerAdapter, Iterator, random.Random, np.random.RandomState,
    type(os.environ),
)  # fmt: skip


def constant_mark(value: Any) -> Mark | None:
    """The mark of a value that holds no code, or None for any other."""
    if isinstance(value, np.random.Generator | np.random.BitGenerator):
        value = np.random.default_rng(value).bit_generator.seed_seq
    match value:
        case np.random.SeedSequence(entropy=entropy, spawn_key=key):
            fresh = isinstance(entropy, int) and entropy > _LARGEST_CHOSEN_SEED
            return "a fresh seed" if fresh else short(f"seed {entropy}, {key}")
        case np.ndarray() if value.dtype.kind == "f" and value.size <= _LARGEST_TABLE:
            return sums(value)
        case np.ndarray() if not value.dtype.hasobject:
            return f"array{value.shape} #{xxhash.xxh3_64_hexdigest(value.tobytes())}"
        case Instance():
            return f"instance {value.checksum}"
        case dict() if len(value) > _MOST_KEYS:
            value = list(value.items())
        case _ if isinstance(value, _RESOURCES) and not is_own(type(value)):
            return type(value).__name__
    try:
        return short(_words(value))
    except (TypeError, RecursionError):
        return None


def _words(value: Any) -> str:
    """Numbers, text and plain collections of them, written in the same way in every process."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (bool, int, float, complex, str, bytes, range):
        return repr(canonical(value))
    if isinstance(value, PurePath):
        return repr(str(value))
    if type(value) in (list, tuple):
        return f"[{', '.join(map(_words, value))}]"
    if type(value) in (set, frozenset):
        return f"{{{', '.join(sorted(map(_words, value)))}}}"
    raise TypeError


def short(words: str) -> str:
    """Text as a mark: itself, or its start and a digest."""
    return words if len(words) <= _LONGEST_MARK else f"{words[:40]}... #{digest(words):x}"


def sums(values: ArrayLike) -> Mark:
    """Mark numbers by their scale and a few randomly weighted sums.

    A hash would change with the last bit, which differs between CPUs. The sums move by less than
    the tolerance under rounding, and by more if one number changes in its sixth digit. Numbers
    below a thousandth of the scale count by their absolute change, as they may be differences.
    """
    flat = np.asarray(values, np.float64).ravel()
    sizes = np.abs(flat[np.isfinite(flat)])
    scale = (float(np.quantile(sizes, 0.9)) if sizes.size else 0.0) or 1.0
    with np.errstate(all="ignore"):
        levels = np.arcsinh(1e3 * (flat / scale))
    levels = np.nan_to_num(levels, nan=2 * _BEYOND, posinf=_BEYOND, neginf=-_BEYOND)
    total = np.zeros(3)
    for number, start in enumerate(range(0, flat.size, _BLOCK)):
        block = levels[start : start + _BLOCK]
        total += (np.roll(_weights()[:, : block.size], number, axis=1) * block).sum(axis=1)
    return {"sums": [flat.size, *np.round([np.log(scale), *total], 10).tolist()]}


@functools.cache
def _weights() -> NDArray[np.float64]:
    # RandomState is the generator whose numbers NumPy promises never to change.
    return np.random.RandomState(0).uniform(-1, 1, (3, _BLOCK))


def agree(old: Mark, new: Mark) -> bool:
    """Whether two marks stand for the same thing."""
    match old, new:
        case {"sums": before}, {"sums": after}:
            return bool(np.allclose(before, after, rtol=0, atol=_TOLERANCE))
        case {"code": before}, {"code": after}:
            return not set(before).isdisjoint(after)
    return old == new

"""Checks of users' arguments. Each returns the clean value, or raises an error that names it."""

import functools
import math
import numbers
import reprlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from .arrays import Array, Floats

Seed = int | np.random.SeedSequence | np.random.Generator | np.random.BitGenerator | None

_MASK_SIZE = 2**18  # entries checked at a time, so that the mask stays in the cache


def number(
    name: str,
    value: object,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
) -> float:
    """Return `value` as a finite float within the given bounds."""
    value = _scalar(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    try:
        result = float(value)
    except OverflowError:
        raise ValueError(f"{name} is too large") from None
    if not math.isfinite(result):
        raise ValueError(f"{name} must be finite, not {result}")
    for words, bound, holds in (
        ("above", above, result.__gt__),
        ("at least", at_least, result.__ge__),
        ("below", below, result.__lt__),
        ("at most", at_most, result.__le__),
    ):
        if bound is not None and not holds(bound):
            raise ValueError(f"{name} must be {words} {bound:g}, not {result:g}")
    return result


def count(name: str, value: object, *, at_least: int = 1, **bounds: float) -> int:
    """Return `value` as an int within the bounds of `number`. A whole float like 1e6 will do."""
    value = _scalar(value)
    result = number(name, value, at_least=at_least, **bounds)
    if not result.is_integer():
        raise ValueError(f"{name} must be a whole number, not {result}")
    return int(value) if isinstance(value, numbers.Integral) else int(result)


def choice(name: str, value: object, options: Collection[str]) -> str:
    """Return `value` if it is one of `options`."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return str(value)


def flag(name: str, value: object) -> bool:
    """Return `value` if it is True or False."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def array(name: str, value: object, ndim: int) -> Array:
    """Return `value` as a `real_array` that is `finite`."""
    return finite(name, real_array(name, value, ndim))


def real_array(name: str, value: Any, ndim: int) -> Array:
    """Return `value` as a non-empty array of real numbers with `ndim` axes.

    The result keeps a numeric dtype and may share memory with `value`. A single row or column
    counts as a vector.
    """
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries; fill or drop them first")
    if is_sparse(value):
        fits_in_memory(f"{name} as a dense array", 8 * math.prod(value.shape))
        value = value.toarray()
    try:
        result = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None
    if result.dtype == object:
        result = _floats(name, result)
    if result.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not values of type {result.dtype}")
    if ndim == 1 and result.ndim == 2 and 1 in result.shape:
        result = result.ravel()
    if result.ndim != ndim or result.size == 0:
        kind = "vector" if ndim == 1 else f"array with {ndim} axes"
        raise ValueError(f"{name} must be a non-empty {kind}, but has shape {result.shape}")
    return result


def is_sparse(value: object) -> bool:
    """Return whether `value` is one of SciPy's sparse matrices or arrays."""
    return hasattr(type(value), "tocsr")


def finite(name: str, values: Array) -> Array:
    """Return `values` if none is NaN or infinite."""
    rows = values.T if values.flags.f_contiguous else values
    step = 1 + _MASK_SIZE * len(rows) // rows.size
    for start in range(0, len(rows) if values.dtype.kind == "f" else 0, step):
        if not np.isfinite(rows[start : start + step]).all():
            where = tuple(np.argwhere(~np.isfinite(values))[0])
            kind = "NaN" if np.isnan(values[where]) else "infinite"
            raise ValueError(f"{name}[{', '.join(map(str, where))}] is {kind}; it must be finite")
    return values


def seed(value: object, purpose: str = "") -> np.random.SeedSequence:
    """Return a seed sequence that is safe to spawn from.

    The caller's own sequence is not advanced, so it gives the same run each time. A generator is
    advanced, as by any other draw from it.

    Each `purpose` gets unrelated numbers from the same seed. Without that, a chain given the seed
    of its instance would draw the teacher as its start.
    """
    if isinstance(value, np.random.SeedSequence):
        entropy, key = value.entropy, value.spawn_key
    elif isinstance(value, np.random.Generator | np.random.BitGenerator):
        entropy, key = int.from_bytes(np.random.default_rng(value).bytes(16), "little"), ()
    elif isinstance(value, np.random.RandomState):
        entropy, key = int.from_bytes(value.bytes(16), "little"), ()
    else:
        entropy, key = None if value is None else count("seed", value, at_least=0), ()
    return np.random.SeedSequence(entropy, spawn_key=(*key, *purpose.encode()))


def fits_in_memory(what: str, size: float) -> None:
    """Refuse `what` if its `size` in bytes exceeds the memory of the machine, or of the job."""
    total = _total_memory()
    if size > total:
        raise MemoryError(
            f"{what} needs {size / 1e9:,.1f} GB, but the memory here is {total / 1e9:.1f} GB"
        )


def available_memory(root: Path = Path("/")) -> int:
    """Return the free memory in bytes, within the limits that Slurm or a container sets."""
    own = psutil.Process().memory_info().rss
    free = [limit - max(own, _memory_in_use(folder)) for folder, limit in _cgroup_limits(root)]
    return max(0, int(min([psutil.virtual_memory().available, *free])))


@functools.cache
def _total_memory(root: Path = Path("/")) -> int:
    return int(min([psutil.virtual_memory().total, *dict(_cgroup_limits(root)).values()]))


def _cgroup_limits(root: Path) -> Iterator[tuple[Path, int]]:
    """Yield the folder and the limit of each cgroup, version 1 or 2, that bounds this process."""
    for line in _system_file(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount = root / "sys/fs/cgroup" / controllers
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents):
            if (limit := _system_file(mount / level / name).strip()).isdigit():
                yield mount / level, int(limit)


def _memory_in_use(cgroup: Path) -> int:
    """Return what all processes of a cgroup hold. Cached files give way, so they do not count."""
    rows = map(str.split, _system_file(cgroup / "memory.stat").splitlines())
    return sum(int(row[1]) for row in rows if row[0] in ("anon", "total_rss"))


def _system_file(path: Path) -> str:
    """Return the text of a file, or none where the system does not have it or hides it."""
    try:
        return path.read_text()
    except OSError:
        return ""


def _floats(name: str, objects: Array) -> Floats:
    """Convert an array of Python objects, or name the first that is not a number."""
    try:
        return objects.astype(np.float64)
    except (TypeError, ValueError) as error:
        fault = f"{name} is not one: {error}"
    for where, entry in np.ndenumerate(objects):
        try:
            float(entry)
        except (TypeError, ValueError):
            fault = f"{name}{list(where) or ''} is {reprlib.repr(entry)}"
            break
    raise ValueError(f"{name} must be an array of numbers, none missing, but {fault}")


def _scalar(value: Any) -> Any:
    """Unwrap a NumPy or xarray value with no axes."""
    return value.item() if getattr(value, "shape", None) == () else value

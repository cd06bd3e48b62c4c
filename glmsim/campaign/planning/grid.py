"""The user's sizes and instances, checked and written as the points of a plan."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ... import checks
from ...description import Scan
from ...glm.instance import Instance
from ...glm.model import count_examples
from .settings import canonical


def _values(name: str, given: Any) -> list[Any]:
    given = given.values if isinstance(given, Scan) else given
    if given is None:
        raise TypeError(f"{name} is needed, unless instances is a list of your own")
    single = isinstance(given, str) or not np.iterable(given)
    if not (values := [given] if single else list(given)):
        raise ValueError(f"{name} needs at least one value")
    return values


def _alpha(value: Any) -> float:
    # A float32 1.6 means 1.6, which its own shortest form gives.
    value = float(str(value)) if isinstance(value, np.floating) else value
    return float(canonical(checks.number("alpha", value, above=0)))


def drawn_grid(n: Any, alpha: Any, instances: Any) -> dict[str, tuple[Any, ...]]:
    """The distinct values of `n` and `alpha` in order, and a number of instances for each N."""
    sizes = [checks.count("n", size) for size in _values("n", n)]
    alphas = sorted({_alpha(value) for value in _values("alpha", alpha)})
    count_examples(min(sizes), alphas[0])
    if isinstance(instances, Mapping):
        if set(instances) != set(sizes):
            raise ValueError(f"instances has counts for n = {list(instances)}, but n is {sizes}")
        instances = [instances[size] for size in sizes]
    counts = _values("instances", instances) if np.iterable(instances) else [instances] * len(sizes)
    if len(counts) != len(sizes):
        raise ValueError(f"instances has {len(counts)} counts, but n has {len(sizes)} values")
    by_size = {
        size: checks.count("instances", count) for size, count in zip(sizes, counts, strict=True)
    }
    sizes = sorted(by_size)
    return {"n": tuple(sizes), "alpha": tuple(alphas), "instances": tuple(map(by_size.get, sizes))}


def whole_seed(seed: Any) -> int:
    """A seed as the integer that the file holds, and that the same script gives again."""
    if seed is None:
        raise TypeError("seed cannot be None, since a campaign must find its instances again")
    sequence = checks.seed(seed)
    if isinstance(sequence.entropy, int | np.integer) and not sequence.spawn_key:
        return int(sequence.entropy)
    return int.from_bytes(sequence.generate_state(4).astype("<u4").tobytes(), "little")


def by_point(instances: Iterable[Instance]) -> dict[tuple[int, float], list[Instance]]:
    """A user's instances by their N and α. Their order at one point gives their numbers."""
    points: dict[tuple[int, float], list[Instance]] = {}
    for instance in instances:
        points.setdefault((instance.n, canonical(instance.alpha)), []).append(instance)
    return dict(sorted(points.items()))

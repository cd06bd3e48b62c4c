"""Fingerprints of schedules, priors and channels, from the values that they give."""

import copy
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ...description import Scan
from ...model.channels import Channel
from ...model.priors import Prior
from ..planning.scans import replaced
from ..planning.settings import canonical, describe, parameters, text
from .marks import Fingerprint, Mark, sums

_MOST_SWEEPS = 100_000
_DRAWS = 4096
_POINTS = 256

_LOSSES = ("log_likelihood", "violates", "distance", "slopes")
_PROPERTIES = (
    "atoms", "kinks", "discrete", "binary", "even", "has_teacher", "lowest_label", "noiseless",
    "roughness", "moments", "second_moment",
)  # fmt: skip
#: The members of a prior or a channel that are known by their values.
PROBED = frozenset({"draw", "tilted", "log_density", "label_moments", *_LOSSES, *_PROPERTIES})
# The base classes work these out from `tilted`, which they would have to compile first.
_FROM_TILTED = (Prior.moments, Prior.second_moment, Channel.discrete, Channel.label_moments)


def schedule_fingerprint(schedule: Callable[[float], float], sweeps: Iterable[int]) -> Fingerprint:
    """The temperatures in runs of these lengths, or nothing if the schedule raises or is random."""
    found: Fingerprint = {}
    for count in sweeps:
        asked = np.arange(min(count, _MOST_SWEEPS), dtype=np.float64)
        if count > _MOST_SWEEPS:
            # Uneven steps, so that no periodic schedule can hide between them.
            asked[1:] += np.random.RandomState(0).uniform(size=asked.size - 1)
            asked = np.r_[np.floor(asked * (count / _MOST_SWEEPS)), count - 1]
        shares = (asked / (count - 1)).tolist() if count > 1 else [1.0]
        try:
            values = [float(value) for value in map(copy.deepcopy(schedule), shares)]
            step = len(shares) // 100 + 1
            if values[::step] != list(map(copy.deepcopy(schedule), shares[::step])):
                return {}
        except Exception:
            return {}
        found[f"the temperatures of {count} sweeps"] = sums(values)
    return found


def formulas_fingerprint(formulas: Prior | Channel) -> Fingerprint:
    """What a prior or a channel draws and computes, for each value of its scans."""
    scans = {k: v.values for k, v in parameters(formulas).items() if isinstance(v, Scan)}
    found: Fingerprint = {}
    for values in itertools.product(*scans.values()):
        choice = dict(zip(scans, map(canonical, values), strict=True))
        where = "".join(f" at {name}={_words(value)}" for name, value in choice.items())
        with np.errstate(all="ignore"):
            found |= {name + where: mark for name, mark in _marks(replaced(formulas, choice))}
    return found


def _words(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, int | float) else text(describe(value))


def _marks(formulas: Prior | Channel) -> Iterator[tuple[str, Mark]]:
    """A method that is missing or always raises has computed nothing, and may be added later."""
    random = np.random.RandomState(0)
    spread, wide = 10 ** random.uniform(-2, 2, (2, _POINTS))
    near = 3 * np.sqrt(spread) * random.normal(size=_POINTS)
    wide *= random.choice([-1, 1], _POINTS)
    # Conventions differ at exactly 0 and ±1, where sums of ±1 entries do land.
    wide[:12] = np.resize([0.0, 1.0, -1.0], 12)
    arguments: dict[str, Any] = {}
    with suppress(Exception):
        rng = np.random.default_rng(0)
        if isinstance(formulas, Prior):
            arguments = {"tilted": (spread, near), "log_density": (wide,)}
            yield "draw", sums(formulas.draw(rng, _DRAWS))
        else:
            labels = np.asarray(formulas.draw(rng, np.resize(wide, _DRAWS)), np.float64)
            yield "draw", sums(labels)
            y = random.permutation(labels[:_POINTS])
            fitting = formulas.draw(rng, near + np.sqrt(spread) * random.normal(size=_POINTS))
            close = wide + 0.1 * random.normal(size=_POINTS)
            arguments = dict.fromkeys(_LOSSES, (np.r_[y, labels[:_POINTS]], np.r_[wide, close]))
            # Fewer points, since this formula often holds a quadrature.
            arguments["tilted"] = np.r_[fitting[:48], y[48:64]], near[:64], spread[:64]
            if type(formulas).label_moments not in _FROM_TILTED:
                yield "label_moments", sums(formulas.label_moments(near, spread))
    for name, columns in arguments.items():
        if values := _values(getattr(formulas, name, None), columns):
            yield name, sums(values)
    for name in _PROPERTIES:
        if getattr(type(formulas), name, None) not in _FROM_TILTED:
            with suppress(Exception):
                value = getattr(formulas, name)
                value = sorted(value.items()) if isinstance(value, Mapping) else value
                yield name, str(value) if isinstance(value, bool) else sums(value)


def _values(formula: Any, columns: Iterable[Any]) -> list[float]:
    """A formula's results at each point. Python runs it, which is quicker than compiling it."""
    values: list[float] = []
    for point in zip(*columns, strict=True):
        try:
            values.extend(np.ravel(formula(*point)))
        except (ArithmeticError, ValueError):
            values.append(math.nan)
        except Exception:
            return []
    return values

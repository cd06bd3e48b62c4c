"""Find the scans in a model or an algorithm, and put one value in the place of each."""

import copy
import dataclasses
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .settings import Label, Place, canonical, describe, label, parameters


class Axis(NamedTuple):
    """A dimension of the results, with the place of its scan in the settings."""

    name: str
    labels: Sequence[Label]
    place: Place = ()


def scanned_axes(setting: Any, taken: Collection[str], owner: str) -> list[Axis]:
    """One axis for each scan, named after its parameter, or after its place if that is taken."""
    found = list(_scans(setting, ()))
    last_names = [place[-1] for place, _ in found]
    axes = []
    for place, values in found:
        name = place[-1] if last_names.count(place[-1]) == 1 else "_".join(place)
        labels = list(dict.fromkeys(map(label, values)))
        if not any(isinstance(item, str) for item in labels):
            labels.sort()
        axes.append(Axis(f"{owner}_{name}" if name in taken else name, tuple(labels), place))
    return axes


def _scans(setting: Any, place: Place) -> Iterator[tuple[Place, list[Any]]]:
    match setting:
        case {"scan": values}:
            if any(map(_holds_scan, values)):
                raise ValueError(f"The Scan over {place[-1]} holds another Scan.")
            yield place, values
        case {"parameters": given}:
            for name, item in given.items():
                yield from _scans(item, (*place, name))
        case _ if _holds_scan(setting):
            raise ValueError(f"A Scan must be the whole value of {place[-1]}, not a part of it.")


def _holds_scan(setting: Any) -> bool:
    match setting:
        case {"scan": _}:
            return True
        case {"parameters": parts} | {"items": parts}:
            return any(map(_holds_scan, parts.values()))
    return isinstance(setting, list) and any(map(_holds_scan, setting))


def replaced(value: Any, changes: Mapping[str, Any]) -> Any:
    """A copy of an object, a dataclass or not, with some parameters changed."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.replace(value, **changes)
    if hasattr(value, "_replace"):
        return value._replace(**changes)
    value = copy.copy(value)
    for name, item in changes.items():
        setattr(value, name, item)
    return value


def chosen(value: Any, axes: Sequence[Axis], labels: Sequence[Label], place: Place = ()) -> Any:
    """An object with each of its scans replaced by the value that has the given label."""
    for axis, wanted in zip(axes, labels, strict=True):
        if axis.place == place:
            return next(
                canonical(item)
                for item in value.values
                if label(canonical(describe(item))) == wanted
            )
    depth = len(place)
    names = {axis.place[depth] for axis in axes if axis.place[:depth] == place}
    if not names:
        return value
    given = parameters(value)
    return replaced(value, {n: chosen(given[n], axes, labels, (*place, n)) for n in names})


def chosen_setting(setting: Any, axes: Sequence[Axis], labels: Sequence[Label]) -> Any:
    """As `chosen`, for the JSON form of the object."""
    setting = copy.deepcopy(setting)
    for axis, wanted in zip(axes, labels, strict=True):
        holder = setting
        for name in axis.place[:-1]:
            holder = holder["parameters"][name]
        given, name = holder["parameters"], axis.place[-1]
        given[name] = next(item for item in given[name]["scan"] if label(item) == wanted)
    return setting

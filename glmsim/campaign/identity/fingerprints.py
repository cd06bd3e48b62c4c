"""Settings with a fingerprint on each part that their JSON form does not fully describe."""

import inspect
import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from ...description import Scan
from ...model.channels import Channel
from ...model.priors import Prior
from ...samplers import Annealing
from ..planning.settings import describe, is_built_in, parameters
from .behaviour import PROBED, formulas_fingerprint, schedule_fingerprint
from .comparison import keep_names
from .contents import contents_fingerprint
from .marks import Fingerprint
from .ownership import is_own

#: The key that tells a fingerprint of values from one of attributes and code.
_KIND = "what it is known by"


def identify(value: Any, wanted: Collection[str] = ()) -> Any:
    """Describe a model or an algorithm, with fingerprints.

    `wanted` holds the names that the user's algorithms mention. They may call a method of the
    user's prior or channel that glmsim knows nothing of, and then its code counts too.
    """
    setting = describe(value)
    _add(value, setting, (), wanted)
    # This gives two scanned values that differ only in their fingerprints two labels.
    keep_names(None, setting)
    return setting


def _add(value: Any, setting: Any, sweeps: tuple[int, ...], wanted: Collection[str]) -> None:
    """Put fingerprints into a setting. `sweeps` is given if it is a schedule, or a scan of them."""
    if not isinstance(setting, dict | list) or setting == {"text": "..."}:
        return
    is_annealing = isinstance(value, Annealing) and not is_own(type(value))
    for name, part, inner in _parts(value, setting):
        lengths = sweeps if isinstance(value, Scan) else ()
        if is_annealing and name == "schedule":
            lengths = tuple(map(int, getattr(value.sweeps, "values", [value.sweeps])))
        _add(part, inner, lengths, wanted)
    if isinstance(setting, list) or setting.keys() & {"scan", "items", "float"}:
        return
    if isinstance(value, Prior | Channel) and is_own(type(value)):
        setting["fingerprint"] = formulas_fingerprint(value) | _further_members(value, wanted)
    elif sweeps and callable(value) and (temperatures := schedule_fingerprint(value, sweeps)):
        setting["fingerprint"] = {_KIND: "its values", **temperatures}
    elif "class" not in setting:
        setting["fingerprint"] = {_KIND: "its code", **contents_fingerprint(value)}
    elif is_own(type(value)) or not (setting["parameters"] or is_built_in(setting)):
        setting["fingerprint"] = contents_fingerprint(value, setting["parameters"])


def _further_members(formulas: Prior | Channel, wanted: Collection[str]) -> Fingerprint:
    own = {name for base in filter(is_own, type(formulas).__mro__) for name in vars(base)}
    names = own.intersection(wanted) - PROBED - parameters(formulas).keys()
    members = {name: inspect.getattr_static(formulas, name) for name in names if name[0] != "_"}
    return {part: mark for part, mark in contents_fingerprint(members).items() if part}


def _parts(value: Any, setting: Any) -> Iterator[tuple[str, Any, Any]]:
    """The name, the object and the setting of each part, as `describe` arranges them."""
    match setting:
        case {"scan": items}:
            yield from (("", *pair) for pair in zip(value.values, items, strict=True))
        case {"parameters": given}:
            yield from ((name, part, given[name]) for name, part in parameters(value).items())
        case {"items": items} if isinstance(value, Mapping):
            yield from (("", value[key], items[str(key)]) for key in value)
        case list():
            if isinstance(value, set | frozenset):
                value = sorted(value, key=lambda item: json.dumps(describe(item)))
            elif not isinstance(value, list | tuple | range):
                value = np.asarray(value).tolist()
            yield from (("", *pair) for pair in zip(value, setting, strict=True))

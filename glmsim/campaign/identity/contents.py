"""Fingerprints of any object, from its attributes, its code and all that the code reads.

The user's own modules, classes and functions are followed to the end. What is installed as a
library counts by name, or every upgrade would look like a change.
"""

import dataclasses
import functools
import inspect
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from ..planning.settings import attributes
from . import code
from .marks import Fingerprint, Mark, constant_mark, short
from .ownership import is_own, own_import
from .usage import CONSTRUCTORS, Usage

_MISSING = object()
_BOOKKEEPING = frozenset(
    {"__repr__", "__str__", "__replace__", "__annotate__", "__annotate_func__", "__subclasshook__"}
    | {"_abc_impl", "_is_protocol", "_is_runtime_protocol", "_field_defaults"}
)


def contents_fingerprint(value: Any, described: Collection[str] = ()) -> Fingerprint:
    """Mark every part of `value`, except the attributes that its settings already describe."""
    # The first walk reads the code, which tells the second what to leave out.
    return _Walk(value, described, _Walk(value, described, Usage()).usage()).marks


def names_used(value: Any) -> set[str]:
    """Every name that occurs in the user's code which `value` leads to."""
    return _Walk(value, (), Usage()).usage().names


class _Walk:
    """Visits all that a value leads to, and marks each part under the path that led there."""

    def __init__(self, value: Any, described: Collection[str], usage: Usage) -> None:
        self.marks: Fingerprint = {}
        self._root, self._described, self._usage = value, described, usage
        self._functions: list[FunctionType] = []
        self._seen: dict[int, tuple[str, Any]] = {}
        self._visit("", value)

    def usage(self) -> Usage:
        """How the code that was visited uses its names."""
        return Usage(self._functions)

    def _visit(self, path: str, value: Any) -> None:
        if (constant := constant_mark(value)) is not None:
            self.marks[path] = constant
        elif id(value) in self._seen:
            # Two routes can spell one path, and the first has given it its real mark.
            self.marks.setdefault(path, f"the same as {self._seen[id(value)][0] or 'the whole'}")
        else:
            # The value is kept so that no other object can take its id.
            self._seen[id(value)] = path, value
            mark, parts = self._open(value)
            paths = {name: f"{path}.{name}" if path else name for name in sorted(parts)}
            if path:
                paths = {k: v for k, v in paths.items() if not self._usage.is_state(v, parts[k])}
            if isinstance(mark, str) and paths and not _may_gain_attributes(value):
                mark = short(f"{mark} with {', '.join(paths)}")
            self.marks[path] = mark
            for name, longer in paths.items():
                self._visit(longer, parts[name])

    def _open(self, value: Any) -> tuple[Mark, dict[str, Any]]:
        """A mark for the value itself, and its parts."""
        kind = type(value)
        match value:
            case FunctionType() if is_own(value):
                return self._function(value)
            case ModuleType():
                return "module", self._kept(vars(value)) if is_own(value) else {"": value.__name__}
            case type():
                return value.__name__, self._members(value)
            case functools.partial():
                return "partial", {"func": value.func, "args": value.args, **value.keywords}
            case property():
                return "property", {"get": value.fget, "set": value.fset}
            case functools.cached_property() | functools.partialmethod():
                return "method", {k: v for k, v in vars(value).items() if k != "lock"}
            case _ if inspect.ismethod(value):
                return "method", {"function": value.__func__, "self": value.__self__}
            case _ if not is_own(kind) and "__wrapped__" in dir(value):
                # A decorator from a library, such as a cache or a compiler, changes no values.
                return self._open(value.__wrapped__)
            case np.ufunc():
                return value.__name__, {}
            case _ if inspect.isroutine(value) and not is_own(kind):
                # A function that a library made from the user's arguments still holds them.
                made = isinstance(value, FunctionType) and "<locals>" in value.__qualname__
                return getattr(value, "__name__", kind.__name__), _closure(value) if made else {}
        return kind.__name__, self._parts(value)

    def _function(self, function: FunctionType) -> tuple[Mark, dict[str, Any]]:
        reading = code.read(function.__code__)
        self._functions.append(function)
        outer = function.__globals__ | _closure(function)
        parts = {"(defaults)": (function.__defaults__, function.__kwdefaults__)}
        parts |= self._kept(vars(function))
        for chain in reading.chains:
            steps = list(_follow(chain, outer[chain[0]])) if chain[0] in outer else []
            if not any(self._usage.is_state(*step) for step in steps):
                parts.update(steps[-1:])
        for name in reading.imports:
            if module := own_import(name, outer.get("__package__")):
                used = reading.names & vars(module).keys()
                parts |= {f"{name}.{key}": vars(module)[key] for key in used}
        return reading.mark, parts

    def _kept(self, space: Mapping[str, Any]) -> dict[str, Any]:
        """The entries of a namespace, less Python's own and those that hold no setting."""
        return {
            name: item
            for name, item in space.items()
            if name not in self._usage.only_checked
            and name not in _BOOKKEEPING
            and (not (name.startswith("__") and name.endswith("__")) or _is_written_method(item))
        }

    def _members(self, kind: type) -> dict[str, Any]:
        """What the user's classes define. An overridden method stays, since `super` reaches it."""
        members: dict[str, Any] = {}
        for base in filter(is_own, kind.__mro__):
            for name, item in self._kept(vars(base)).items():
                owners = (base.__name__, kind.__name__, "cls")
                state = any(self._usage.is_state(f"{owner}.{name}", item) for owner in owners)
                state = state or self._usage.is_filled(("self", name), item)
                if not (state or isinstance(item, MemberDescriptorType)):
                    members[f"{base.__name__}.{name}" if name in members else name] = item
        if is_own(kind) and dataclasses.is_dataclass(kind):
            for field in dataclasses.fields(kind):
                members[field.name] = field.default, field.default_factory
        library = [base.__name__ for base in kind.__mro__[1:-1] if not is_own(base)]
        return members | ({"bases": library[0]} if library and is_own(kind) else {})

    def _parts(self, value: Any) -> dict[str, Any]:
        """The items and the attributes of an object, and the members of its class."""
        kind, parts = type(value), dict[str, Any]()
        if isinstance(value, Mapping):
            parts = {str(key): item for key, item in value.items()}
        elif isinstance(value, set | frozenset):
            parts = {str(k): item for k, item in enumerate(sorted(value, key=repr))}
        elif isinstance(value, list | tuple) and not self._is_described(value):
            parts = {str(k): item for k, item in enumerate(value)}
        if not (is_own(kind) or parts or _can_be_pickled(value)):
            return {}
        if hasattr(kind, "__array__") and not is_own(kind):
            # Some refuse, such as a Dataset or a tensor on a GPU, and are opened like any object.
            with suppress(TypeError, RuntimeError, ValueError):
                array = np.asarray(value)
                return {"values": array.tolist() if array.dtype.hasobject else array}
        own = attributes(value)
        # Each run starts from a copy of the root, so its attributes count whatever a run does.
        left_out = self._described if value is self._root else self._usage.assigned
        shadowed = {*own, *left_out, *CONSTRUCTORS}
        own = {name: item for name, item in own.items() if name not in left_out}
        members = self._members(kind)
        cached = {k for k in own if isinstance(getattr(kind, k, None), functools.cached_property)}
        parts |= {k: v for k, v in members.items() if k.rpartition(".")[2] not in shadowed - cached}
        parts |= {name: item for name, item in own.items() if name not in cached}
        if not (parts or is_own(kind) or self._is_described(value) or " at 0x" in repr(value)):
            return {"value": repr(value)}
        return parts

    def _is_described(self, value: Any) -> bool:
        return value is self._root and bool(self._described)


def _follow(chain: code.Chain, value: Any) -> Iterator[tuple[str, Any]]:
    """Each step along a chain. Only the last counts, so other entries may change."""
    yield chain[0], value
    for depth, name in enumerate(chain[1:], 2):
        if isinstance(value, ModuleType) and not is_own(value):
            yield ".".join(chain), f"{value.__name__}.{name}"
            return
        if isinstance(value, dict) and not hasattr(value, name):
            part = value.get(name, _MISSING)
        else:
            part = inspect.getattr_static(value, name, _MISSING)
        # A method or a property may read anything that its owner has.
        if part is _MISSING or (hasattr(type(part), "__get__") and type(value) is not ModuleType):
            return
        value = part
        yield ".".join(chain[:depth]), value


def _closure(function: Any) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        # A cell is empty until its name is first assigned.
        with suppress(ValueError):
            found[name] = cell.cell_contents
    # `super()` reads this cell, and the class that it holds is visited anyway.
    found.pop("__class__", None)
    return found


def _is_written_method(item: Any) -> bool:
    """Whether a special method is the user's. Those that dataclasses write vary with Python."""
    if not isinstance(item, FunctionType):
        return isinstance(item, staticmethod | classmethod) and _is_written_method(item.__func__)
    return is_own(item) and not item.__code__.co_qualname.startswith(("__create_fn__", "<lambda>"))


def _may_gain_attributes(value: Any) -> bool:
    """Whether a value is an installed package's, to which an upgrade or a cache may add some."""
    standard = type(value).__module__.partition(".")[0] in sys.stdlib_module_names
    return not (standard or is_own(type(value)) or isinstance(value, Mapping | type))


def _can_be_pickled(value: Any) -> bool:
    """A library's object that cannot be, such as a lock or a connection, holds no setting."""
    try:
        cloudpickle.dumps(value)
    except Exception:
        return False
    return True

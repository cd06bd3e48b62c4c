"""Tell settings from the state that runs leave behind, such as counters, logs and caches."""

from collections.abc import Collection, MutableMapping, MutableSequence, MutableSet
from types import FunctionType
from typing import Any

import numpy as np

from . import code
from .ownership import is_own

CONSTRUCTORS = frozenset({"__init__", "__new__", "__post_init__"})


class Usage:
    """How some functions, taken together, use the names outside them."""

    def __init__(self, functions: Collection[FunctionType] = ()) -> None:
        readings = {function: code.read(function.__code__) for function in functions}
        self.names = {name for reading in readings.values() for name in reading.names}
        checked = {name for reading in readings.values() for name in reading.checked}
        #: Names that occur only in checks, and so can stop a run but not change its result.
        self.only_checked = checked - self.names
        # A method that no run calls, such as a setter, writes settings and not state.
        callable_names = (self.names | code.ENTRY_POINTS | {"__call__"}) - CONSTRUCTORS
        called = [
            reading
            for function, reading in readings.items()
            if function.__name__ in callable_names
            or "." not in function.__qualname__.rpartition("<locals>.")[2]
        ]
        self._written = {chain for reading in called for chain in reading.written}
        self._filled = {chain for reading in called for chain in reading.filled}
        #: The attributes of ``self`` that methods assign.
        self.assigned = {chain[1] for chain in self._written if chain[:-1] == ("self",)}

    def is_state(self, path: str, value: Any) -> bool:
        """Whether runs change the value at the end of a dotted path."""
        steps = tuple(path.split("."))
        tails = [steps[start:] for start in range(len(steps))]
        return any(tail in self._written or self.is_filled(tail, value) for tail in tails)

    def is_filled(self, chain: code.Chain, value: Any) -> bool:
        """Whether the value of a chain is a collection that runs add to."""
        collection = (MutableSequence, MutableMapping, MutableSet, np.ndarray)
        return chain in self._filled and isinstance(value, collection) and not is_own(type(value))

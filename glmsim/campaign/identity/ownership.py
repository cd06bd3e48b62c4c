"""Tell the user's code from that of libraries: glmsim, Python's own, and installed packages."""

import functools
import importlib
import importlib.util
import os
import sys
from contextlib import suppress
from pathlib import PurePath
from types import FunctionType, ModuleType
from typing import Any

# Py_TPFLAGS_HEAPTYPE, which every class has that was made while Python ran.
_MADE_AT_RUN_TIME = 1 << 9


def is_own(thing: Any) -> bool:
    """Whether a module, a class or a function is the user's."""
    if not isinstance(thing, type):
        space = thing.__globals__ if isinstance(thing, FunctionType) else vars(thing)
        return _is_own_module(space.get("__name__") or "__main__", space.get("__file__"))
    if (module := sys.modules.get(thing.__module__)) is None:
        return True
    # A class that is made by `exec` or by a call claims to come from one of these.
    if thing.__module__ in ("builtins", "abc", "types") and thing.__flags__ & _MADE_AT_RUN_TIME:
        return getattr(module, thing.__name__, None) is not thing
    return is_own(module)


@functools.cache
def _is_own_module(name: str, file: str | None) -> bool:
    package, path = name.partition(".")[0], PurePath(file or "")
    if name == "__main__":
        return True
    if package == "glmsim" or {"site-packages", "dist-packages"} & set(path.parts):
        return False
    standard = file is None or path.is_relative_to(PurePath(os.__file__).parent)
    return not (package in sys.stdlib_module_names and standard)


def own_import(name: str, package: str | None) -> ModuleType | None:
    """The module that an import inside a function gives, if there is one and it is the user's."""
    with suppress(Exception):
        name = importlib.util.resolve_name(name, package)
        top = name.partition(".")[0]
        if top in sys.modules:
            own = is_own(sys.modules[top])
        else:
            spec: Any = importlib.util.find_spec(top)
            own = _is_own_module(top, spec.origin if spec.has_location else None)
        return importlib.import_module(name) if own else None
    return None

"""The names on a table's rows and columns, and how two named objects are paired.

pandas, xarray and polars objects are known by their attributes, so none of them is imported.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

Names = tuple[str, ...]

#: An index that puts one object in the order of another.
Order = slice | list[int]

_SHOWN = 5


def axis_labels(value: Any, axis: int) -> Any:
    """Return the labels along one axis of `value`, or None if it has none."""
    if hasattr(value, "iloc"):
        return value.axes[axis]
    if hasattr(value, "indexes") and hasattr(value, "dims"):
        return value.indexes.get(value.dims[axis])
    # Arrow's `columns` are the data, and polars' are the names.
    return getattr(value, "column_names", getattr(value, "columns", None)) if axis else None


def vector_labels(value: Any) -> Any:
    """Return the labels of the entries of a vector, which may be a single row or column."""
    shape = getattr(value, "shape", ())
    return axis_labels(value, int(np.argmax(shape))) if shape else None


def column_names(labels: Any) -> Names | None:
    """Return the labels of columns as text. Columns numbered 0, 1, 2, … have no names."""
    names = None if labels is None else tuple(map(str, labels))
    return None if names is None or _is_numbering(names) else names


def row_order(what: str, labels: Any, rows: Any) -> Order:
    """Return the index that puts `what`, which has these labels, in the order of F's `rows`."""
    if labels is None or rows is None or (hasattr(labels, "equals") and labels.equals(rows)):
        return slice(None)
    return _order(what, tuple(map(str, labels)), "the rows of F", tuple(map(str, rows)))


def column_order(what: str, labels: Any, owner: str, columns: Names | None) -> Order:
    """Return the index that puts `what`, which has these labels, in the order of `columns`."""
    if (names := column_names(labels)) is None and (labels is None or columns is None):
        return slice(None)
    names = names or _numbering(len(labels))
    if columns is None:
        # Unnamed columns may have been numbered ones, whose order a shuffle would contradict.
        columns = _numbering(len(names))
        if set(names) != set(columns):
            return slice(None)
    return _order(what, names, f"the columns of {owner}", columns)


def listing(values: Sequence[Any]) -> str:
    """Return the first few values, for a message."""
    shown = (f"{v:g}" if isinstance(v, float) else repr(v) for v in values[:_SHOWN])
    return ", ".join(shown) + ", …" * (len(values) > _SHOWN)


def _order(what: str, names: Names, target: str, wanted: Names) -> Order:
    """Pair by name where that is the only reading, and refuse where there are two or none."""
    if names == wanted:
        return slice(None)
    # pandas numbers whatever it is given without names, so 0, 1, 2, … may mean only positions.
    numbered = _is_numbering(names) or _is_numbering(wanted)
    if numbered and not all(any(map(str.isdecimal, side)) for side in (names, wanted)):
        return slice(None)
    places, known = {name: place for place, name in enumerate(names)}, set(wanted)
    missing = [name for name in wanted if name not in places]
    extra = [name for name in names if name not in known]
    if missing or extra:
        faults = (("lacks", missing), ("also has", extra))
        fault = f"{what} " + " and ".join(f"{verb} {listing(v)}" for verb, v in faults if v)
    elif len(places) < len(names) or len(known) < len(wanted):
        fault = "some names are repeated, and their orders differ"
    elif numbered:
        fault = "they have the same numbers in different orders, which may be names or positions"
    else:
        return [places[name] for name in wanted]
    raise ValueError(
        f"{what} cannot be matched by name to {target}: {fault}. Select the same names in the "
        f"same order, as with .loc, or pass {what}.to_numpy() to pair by position"
    )


def _numbering(size: int) -> Names:
    return tuple(map(str, range(size)))


def _is_numbering(names: Names) -> bool:
    return all(name == str(place) for place, name in enumerate(names))

"""F, y and weights as users hold them. Every function that takes any of these reads it here."""

import numbers
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..arrays import Floats
from ..model.channels import Channel
from ..names import Names, axis_labels, column_order, listing, row_order, vector_labels

#: The names of two classes: that of −1, then that of +1.
Classes = tuple[Any, ...]


class Table(NamedTuple):
    """Examples in rows, as an array or a SciPy CSR array, with the labels of either axis."""

    values: Any
    rows: Any = None
    columns: Any = None


def read_examples(F: Any, *, lone_example: bool = False) -> Table:
    """Return F, which may share memory with the caller's. Dense entries may yet be NaN.

    With `lone_example`, a vector counts as one row.
    """
    lone = lone_example and np.ndim(F) == 1
    if checks.is_sparse(F):
        return Table(_compressed_rows(F.reshape(1, -1) if lone else F))
    if lone:
        return Table(checks.real_array("F", F, 1)[None], None, vector_labels(F))
    return Table(checks.real_array("F", F, 2), axis_labels(F, 0), axis_labels(F, 1))


def read_weights(name: str, weights: object, n: int, columns: Names | None = None) -> Floats:
    """Return a read-only copy of `n` finite weights, in the order of `columns`."""
    x = checks.array(name, weights, 1)
    x = x[column_order(name, vector_labels(weights), "F", columns)].astype(np.float64)
    if x.size != n:
        raise ValueError(f"{name} has {x.size} weights, but F has {n} columns")
    x.flags.writeable = False
    return x


def read_labels(
    y: object, channel: Channel, m: int, rows: Any, known: Classes | None = None
) -> tuple[Floats, Classes | None]:
    """Return a read-only copy of `m` labels in the order of `rows`, and the names of the classes.

    Two classes become ±1. They have no names if written as ±1, as 0 and 1, or as booleans. If the
    names are `known` from a fit, each label must be one of them.
    """
    labels = _text(y) if channel.binary else None
    if labels is None:
        labels = checks.array("y", y, 1)
    if labels.size != m:
        raise ValueError(f"y has {labels.size} labels, but F has {m} rows; each row is an example")
    classes = None
    if channel.binary:
        values = np.unique(labels).tolist()
        classes = known or _classes(values, channel)
        if classes and (unknown := [value for value in values if value not in classes]):
            raise ValueError(
                f"y has {listing(unknown)}, but the classes of the fit are {listing(classes)}; "
                "write the labels with these names"
            )
        labels = np.where(labels == (classes[1] if classes else 1), 1.0, -1.0)
    elif (lowest := labels.min()) < channel.lowest_label:
        raise ValueError(f"y[{labels.argmin()}] is {lowest:g}, which {channel!r} cannot give")
    clean = labels[row_order("y", vector_labels(y), rows)].astype(np.float64)
    clean.flags.writeable = False
    return clean, classes


def _classes(values: list[Any], channel: Channel) -> Classes | None:
    """Return the names of the classes among the distinct `values`, if they have names."""
    if set(values) <= {-1, 1} or set(values) <= {0, 1}:
        return None
    # Both −1 and 0 are usual ways to write the negative class.
    if len(values) != 2 or values == [-1, 0]:
        raise ValueError(
            f"y must be ±1, 0/1 or boolean for {channel!r}, or hold the names of exactly two "
            f"classes, but has {listing(values)}"
        )
    try:
        return tuple(sorted(values, key=float))  # so that "+1" follows "-1", and "10" follows "9"
    except ValueError:
        return tuple(sorted(values, key=str.casefold))


def _text(y: Any) -> NDArray[np.str_] | None:
    """Return `y` as a vector of text, or None if it holds no text."""
    if checks.is_sparse(y) or np.ma.is_masked(y):
        return None
    # NumPy would turn the NaN in a list of text into a class named "nan".
    labels = np.asarray(y, object if isinstance(y, list | tuple) else None)
    if labels.dtype.kind not in "OSUT" or not any(isinstance(v, str | bytes) for v in labels.flat):
        return None
    if labels.size not in labels.shape or labels.ndim > 2:
        raise ValueError(f"y must be a vector, but has shape {labels.shape}")
    words = [v.decode() if isinstance(v, bytes) else v for v in labels.ravel().tolist()]
    for place, word in enumerate(words):
        if not (isinstance(word, str) and word.strip()):
            fault = "a number among text" if _is_number(word) else "a missing label"
            raise ValueError(f"y[{place}] is {word!r}, {fault}; correct it or drop its example")
    return np.array(words, str)


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not np.isnan(float(value))


def _compressed_rows(F: Any) -> Any:
    """Return a copy of a sparse matrix as finite float64, with one stored value for each entry."""
    # Importing this takes longer than a small run, and only those who hold such a matrix need it.
    from scipy.sparse import csr_array

    if F.ndim != 2 or 0 in F.shape or F.dtype.kind not in "biuf":
        raise ValueError(f"F must be a non-empty matrix of real numbers, but is {F!r}")
    checks.fits_in_memory(f"A sparse matrix of {F.shape[0]} rows", 16 * (F.shape[0] + F.nnz))
    rows = csr_array(F, copy=True)
    rows.sum_duplicates()
    if not (finite := np.isfinite(rows.data)).all():
        first = finite.argmin()
        where = f"{rows.indptr.searchsorted(first, 'right') - 1}, {rows.indices[first]}"
        raise ValueError(f"F[{where}] is {rows.data[first]}; it must be finite")
    return rows.astype(np.float64, copy=False)

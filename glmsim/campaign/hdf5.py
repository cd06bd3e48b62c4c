"""Labelled arrays to and from HDF5 groups, a block at a time, in the layout of netCDF-4."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import h5py
import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from .files import HeldFile

Read = Callable[[tuple[Any, ...]], NDArray[Any]]

_CHUNK_BYTES = 1 << 20
_TEXT: np.dtype[Any] = h5py.string_dtype()
# How netCDF-4 names the scale of an axis that has no labels.
_BARE = "This is a netCDF dimension but not a netCDF variable."
_SCALE_ATTRIBUTES = {"CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST", "dtype"}


class _Deferred(BackendArray):
    """An array whose elements come from a function, when they are asked for."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any], read: Read) -> None:
        self.shape, self.dtype, self._read = shape, dtype, read

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        support = indexing.IndexingSupport.OUTER_1VECTOR
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def __deepcopy__(self, memo: object) -> "_Deferred":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # An open file cannot travel to another process, so its numbers do.
        return indexing.NumpyIndexingAdapter, (self._read((slice(None),) * len(self.shape)),)


def deferred(
    dims: tuple[str, ...],
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    read: Read,
    attrs: Mapping[str, Any],
) -> xr.Variable:
    """A variable that calls `read` with one index per axis for the part that is used."""
    lazy: Any = indexing.LazilyIndexedArray(_Deferred(shape, dtype, read))
    return xr.Variable(dims, indexing.CopyOnWriteArray(lazy), attrs)


def blank(dtype: np.dtype[Any]) -> Any:
    """What stands where an array of this type has no value."""
    return {"f": np.nan, "O": "", "U": ""}.get(dtype.kind, 0)


def stored_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The HDF5 type for a NumPy type: netCDF has neither booleans nor fixed-width text."""
    if dtype.kind in "OUT":
        return _TEXT
    return np.dtype(np.int8) if dtype.kind == "b" else dtype


def array_reader(held: HeldFile, dataset: h5py.Dataset) -> Read:
    """A function that reads parts of a dataset, with text as ``str``."""
    source = dataset.asstr() if dataset.dtype.kind == "O" else dataset
    dtype = _memory_type(dataset)
    return lambda where: np.asarray(held.read(source, where), dtype)


def _memory_type(dataset: h5py.Dataset) -> np.dtype[Any]:
    if dataset.dtype == np.int8 and dataset.attrs.get("dtype") == "bool":
        return np.dtype(bool)
    return np.dtype(str(dataset.dtype.str))


def write_group(group: h5py.Group, data: xr.Dataset, pause: Callable[[], None]) -> None:
    """Write a Dataset, sharing the axes that the parent group already has."""
    group.attrs.update(data.attrs)
    scales = {}
    for dim in map(str, data.dims):
        inherited = group.parent.get(dim)
        if isinstance(inherited, h5py.Dataset):
            scales[dim] = inherited
        elif dim in data.coords:
            scales[dim] = _write_variable(group, dim, data[dim].variable, pause)
            scales[dim].make_scale(dim)
        else:
            # xarray opens a tree only if every axis has a scale. This one takes no room.
            scales[dim] = group.create_dataset(dim, (data.sizes[dim],), np.float32)
            scales[dim].make_scale(f"{_BARE}{data.sizes[dim]:10}")
    for name, variable in data.variables.items():
        if name not in scales:
            dataset = _write_variable(group, str(name), variable, pause)
            for axis, along in zip(dataset.dims, variable.dims, strict=True):
                axis.attach_scale(scales[str(along)])
    if extra := [str(name) for name in data.coords if name not in scales]:
        group.attrs["coordinates"] = " ".join(extra)


def _write_variable(
    group: h5py.Group, name: str, variable: xr.Variable, pause: Callable[[], None]
) -> h5py.Dataset:
    dtype, numeric = stored_type(variable.dtype), variable.dtype.kind in "biuf"
    chunk = _chunk_shape(variable.shape, dtype.itemsize)
    chunked = numeric and chunk != variable.shape and variable.size > 0
    options = {"chunks": chunk, "fillvalue": blank(dtype)} if chunked else {}
    dataset = group.create_dataset(name, variable.shape, dtype, **options)
    dataset.attrs.update(variable.attrs)
    if variable.dtype.kind == "b":
        dataset.attrs["dtype"] = "bool"
    for where in _blocks(variable, chunk):
        block = variable[where].to_numpy().astype(dtype, copy=False)
        # Chunks that hold nothing take no room, which matters when a large N has few instances.
        if not chunked or (block.any() if dtype.kind != "f" else not np.isnan(block).all()):
            dataset[where] = block
        pause()
    return dataset


def _chunk_shape(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    """Whole trailing axes up to about a megabyte, with the next axis cut into equal parts."""
    room, chunk = _CHUNK_BYTES // itemsize, []
    for size in reversed(shape):
        chunk.append(math.ceil(size / math.ceil(size / room)) if size else 1)
        room = max(room // size, 1) if size else room
    return tuple(reversed(chunk))


def _blocks(variable: xr.Variable, chunk: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    """Blocks of whole chunks that never cut through a run, since a run is read whole."""
    outer = variable.dims.index("instance") + 1 if "instance" in variable.dims else 0
    cuts = [
        [slice(start, start + step) for start in range(0, size, step)]
        for size, step in zip(variable.shape[:outer], chunk, strict=False)
    ]
    return itertools.product(*cuts) if variable.size else iter(())


def read_group(held: HeldFile, group: h5py.Group) -> xr.Dataset:
    """The Dataset in a group, with its axes read and its variables deferred."""
    variables = {}
    for name, dataset in group.items():
        if isinstance(dataset, h5py.Dataset) and _BARE not in str(dataset.attrs.get("NAME")):
            scales = [dataset] if dataset.is_scale else [axis[0] for axis in dataset.dims]
            dims = tuple(scale.name.rpartition("/")[2] for scale in scales)
            attrs = {
                key: dataset.attrs[key] for key in dataset.attrs if key not in _SCALE_ATTRIBUTES
            }
            read = array_reader(held, dataset)
            variables[name] = deferred(dims, dataset.shape, _memory_type(dataset), read, attrs)
    attrs = dict(group.attrs)
    extra = attrs.pop("coordinates", "").split()
    return xr.Dataset(variables, attrs=attrs).set_coords(extra)

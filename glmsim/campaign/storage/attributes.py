"""Attributes of any common type, to and from JSON values and HDF5 attributes."""

import json
from collections.abc import Mapping
from typing import Any

import h5py
import numpy as np

#: The attribute whose JSON text holds those that HDF5 cannot hold under their own names.
JSON_ATTRIBUTE = "glmsim_attrs"
#: Names that HDF5 and netCDF use to tie arrays to their axes.
AXIS_ATTRIBUTES = frozenset(
    {"CLASS", "NAME", "DIMENSION_LIST", "DIMENSION_LABELS", "REFERENCE_LIST"}
    | {"_Netcdf4Dimid", "_Netcdf4Coordinates", "_NCProperties"}
)
_RESERVED = AXIS_ATTRIBUTES | {
    JSON_ATTRIBUTE,
    "glmsim_coordinates",
    "coordinates",
    "dtype",
    "format",
    "format_version",
}
_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset, "dict": dict}


def encode(value: Any) -> Any:
    """A JSON value from which `decode` gives `value` back. Other objects become their text."""
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    match value:
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [encode(item) for item in value]
        case tuple():
            return {"tuple": encode(list(value))}
        case set() | frozenset():
            kind = "set" if isinstance(value, set) else "frozenset"
            return {kind: sorted(map(encode, value), key=json.dumps)}
        case Mapping():
            return {"dict": [encode(list(pair)) for pair in value.items()]}
        case complex():
            return {"complex": [value.real, value.imag]}
        case bytes():
            return {"bytes": value.hex()}
        case _ if hasattr(value, "__array__") and not (array := np.asarray(value)).dtype.names:
            items = array.astype(str) if array.dtype.kind in "MT" else array
            items = array.astype(np.int64) if array.dtype.kind == "m" else items
            dtype = array.dtype.char if array.dtype.kind == "T" else array.dtype.str
            return {"array": [encode(items.ravel().tolist()), dtype, list(array.shape)]}
    return str(value)


def decode(value: Any) -> Any:
    """The value that `encode` was given."""
    match value:
        case list():
            return [decode(item) for item in value]
        case {"array": [items, dtype, shape]}:
            flat = np.fromiter(decode(items), object, len(items))
            return flat.astype(dtype).reshape(shape)[()]
        case {"complex": parts}:
            return complex(*parts)
        case {"bytes": digits}:
            return bytes.fromhex(digits)
        case dict():
            ((kind, items),) = value.items()
            return _COLLECTIONS[kind](decode(items))
    return value


def encode_attrs(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    """Attributes as a JSON object."""
    return {str(name): encode(value) for name, value in attrs.items()}


def decode_attrs(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes that `encode_attrs` was given."""
    return {name: decode(value) for name, value in attrs.items()}


def _is_native(name: Any, value: Any) -> bool:
    """Whether h5py and netCDF readers give an attribute back as it is."""
    if not (isinstance(name, str) and name.isprintable() and name) or name in _RESERVED:
        return False
    if type(value) is str:
        return "\0" not in value and value == value.encode(errors="replace").decode()
    if type(value) is np.ndarray:
        return value.ndim == 1 and value.size > 0 and value.dtype.kind in "iuf"
    if isinstance(value, np.integer | np.floating):
        return value.dtype.kind in "iuf"
    return type(value) is float or (type(value) is int and abs(value) < 2**63)


def write_attrs(target: h5py.HLObject, attrs: Mapping[Any, Any]) -> None:
    """Give a group or a dataset the attributes of a Dataset or a variable."""
    native = {name: value for name, value in attrs.items() if _is_native(name, value)}
    target.attrs.update(native)
    if others := {name: value for name, value in attrs.items() if name not in native}:
        target.attrs[JSON_ATTRIBUTE] = json.dumps(encode_attrs(others))


def read_attrs(source: h5py.HLObject, skip: tuple[str, ...] = ()) -> dict[str, Any]:
    """What `write_attrs` wrote and what was added since, less the HDF5 attributes in `skip`."""
    stored = source.attrs
    attrs = {name: stored[name] for name in stored if name not in (*AXIS_ATTRIBUTES, *skip)}
    for name, value in attrs.items():
        if isinstance(value, np.int64 | np.float64):
            attrs[name] = value.item()
    others = json.loads(attrs.pop(JSON_ATTRIBUTE, "{}"))
    return attrs | decode_attrs(others)

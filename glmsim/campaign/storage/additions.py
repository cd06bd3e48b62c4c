"""What a user has added to a campaign's file, carried over to the file that replaces it."""

import warnings
from collections.abc import Callable, Collection, Iterator

import h5py
import numpy as np

from .attributes import AXIS_ATTRIBUTES, JSON_ATTRIBUTE
from .contents import Contents
from .files import HeldFile
from .hdf5 import Scales

# Attributes that say how to read the file, which the new file's own must override.
_STRUCTURE = {*AXIS_ATTRIBUTES, JSON_ATTRIBUTE}


def copy_additions(held: HeldFile, new: h5py.File, ties: Scales, pause: Callable[[], None]) -> None:
    """Copy every attribute, dataset, group and link in `held` that glmsim did not write."""
    copied: dict[str, str] = {}
    with held.reading():
        old, own = held.file, Contents(held)
        for place, members in own.members.items():
            source = old[place]
            theirs = [name for name in source if name not in members]
            # The group of an algorithm or an N that was dropped stays if it holds something.
            if place in new or theirs or set(source.attrs) - own.attributes[place] - _STRUCTURE:
                target = new.require_group(place)
                _copy_attrs(source, target, own.attributes[place])
                for name in members:
                    if name in target and isinstance(source.get(name), h5py.Dataset):
                        _copy_attrs(source[name], target[name], {"dtype", *target[name].attrs})
                for name in theirs:
                    copied.update(_copy_member(source, target, name))
                    pause()
        _attach_axes(old, new, copied, ties)


def _copy_attrs(source: h5py.HLObject, target: h5py.HLObject, own: Collection[str]) -> None:
    for name in source.attrs:
        if name not in own and name not in _STRUCTURE:
            target.attrs.create(name, source.attrs[name], dtype=source.attrs.get_id(name).dtype)


def _unused(group: h5py.Group, name: str) -> str:
    while group.get(name, getlink=True) is not None:
        name = f"user_{name}"
    return name


def _copy_member(source: h5py.Group, target: h5py.Group, name: str) -> Iterator[tuple[str, str]]:
    """Copy a link, a dataset or a group, and yield the old and the new path of each dataset."""
    if (free := _unused(target, name)) != name:
        warnings.warn(
            f"The campaign needs the name {name!r} in {target.name}, so yours is kept as {free!r}.",
            stacklevel=2,
        )
    if not isinstance(link := source.get(name, getlink=True), h5py.HardLink):
        target[free] = link
        return
    source.copy(name, target, free)
    old, new, inner = source[name], target[free], [""]
    if isinstance(old, h5py.Group):
        old.visit(lambda path: inner.append(f"/{path}"))
    for path in inner:
        if isinstance(source.file[old.name + path], h5py.Dataset):
            yield old.name + path, new.name + path


def _attach_axes(old: h5py.File, new: h5py.File, copied: dict[str, str], ties: Scales) -> None:
    """Tie copied datasets to their axes again, since HDF5's references do not leave their file."""
    for path in copied.values():
        for name in {"DIMENSION_LIST", "REFERENCE_LIST"} & set(new[path].attrs):
            del new[path].attrs[name]
    for before, after in list(copied.items()):
        if all(len(axis) for axis in old[before].dims):
            scales = [_scale(axis[0], new, copied) for axis in old[before].dims]
            ties.attach(new[after], scales)


def _scale(scale: h5py.Dataset, new: h5py.File, copied: dict[str, str]) -> h5py.Dataset:
    """The new file's copy of an axis. One that has grown no longer labels the user's numbers."""
    path = scale.name
    if path not in copied:
        if path in new and np.array_equal(new[path], scale):
            return new[path]
        group = new.require_group(scale.parent.name)
        name = _unused(group, f"earlier_{path.rpartition('/')[2]}")
        kept = group.create_dataset(name, data=scale[()], dtype=scale.dtype)
        kept.make_scale(name)
        copied[path] = kept.name
    return new[copied[path]]

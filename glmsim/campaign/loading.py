"""`load` and `save`: campaigns as trees of labelled arrays, and single trajectories."""

import errno
import os
from typing import Any

import xarray as xr

from .files import HeldFile, full_path, writing
from .hdf5 import read_group, write_group
from .record import plain_attrs, storable, with_plain_text
from .snapshot import Snapshot, file_groups, hold_files

# Larger variables are read when they are used, like the per-site ones.
_EAGER_BYTES = 1 << 25


def load(path: str | os.PathLike[str]) -> Any:
    """Open a campaign, finished or not, or a trajectory written by `save`.

    The result is one snapshot: it stays as it is while the campaign goes on or grows. Per-site
    arrays, and any other variable above 32 MB, are read when they are used.

    Returns
    -------
    xarray.DataTree or xarray.Dataset
        For a campaign, a tree with one group for each algorithm, and under it one group of
        per-site arrays for each N, such as ``results["gamp"]["n=2000"]``. For a single
        trajectory, its Dataset.
    """
    path = full_path(path)
    if path.is_file() and (held := HeldFile(path, "campaign", "trajectory")).kind == "trajectory":
        return _trajectory(held)
    return load_campaign(path)


def load_campaign(path: str | os.PathLike[str]) -> xr.DataTree:
    """Open a campaign, and refuse any other file."""
    if not (files := hold_files(full_path(path))):
        raise FileNotFoundError(errno.ENOENT, "No such campaign or trajectory", str(path))
    finished = files[-1].kind == "campaign"
    groups = file_groups(files[0]) if finished else Snapshot(files).groups()
    for place, group in groups.items():
        groups[place] = group.drop_vars("state", errors="ignore")
        for variable in () if "/" in place else groups[place].variables.values():
            if variable.nbytes <= _EAGER_BYTES:
                variable.load()
    return xr.DataTree.from_dict(groups)


def _trajectory(held: HeldFile) -> xr.Dataset:
    trajectory = read_group(held, held.file).load()
    del trajectory.attrs["format"], trajectory.attrs["format_version"]
    return with_plain_text(trajectory)


def save(trajectory: xr.Dataset, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write one trajectory to an HDF5 file, which `load` reads back.

    An existing file is replaced only if `overwrite` is set, and never if it is not a trajectory.
    """
    if not isinstance(trajectory, xr.Dataset):
        raise TypeError(f"trajectory must be an xarray.Dataset, not {type(trajectory).__name__}")
    path = full_path(path)
    if path.exists():
        if not overwrite:
            raise FileExistsError(f"{path} exists. Pass overwrite=True to replace it.")
        HeldFile(path, "trajectory").close()
    variables = {
        name: xr.Variable(variable.dims, storable(name, variable), plain_attrs(variable.attrs))
        for name, variable in trajectory.variables.items()
    }
    attrs = plain_attrs(trajectory.attrs)
    data = xr.Dataset(variables, attrs=attrs).set_coords(list(trajectory.coords))
    path.parent.mkdir(parents=True, exist_ok=True)
    with writing(path, "trajectory", path.parent) as (file, pause):
        write_group(file["/"], data, pause)

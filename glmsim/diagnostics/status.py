"""What became of each run, and how it was set up: finished, missing, or started on the teacher."""

import json
from typing import Any

import numpy as np
import xarray as xr

from ..campaign.storage.groups import parse_layouts

REPEATS = ("instance", "chain")


def on_any_run(flags: xr.DataArray) -> xr.DataArray:
    """Whether something holds for some instance and chain, at each point of the grid."""
    return flags.any([dim for dim in REPEATS if dim in flags.dims])


def has_status(runs: xr.Dataset, *words: str) -> xr.DataArray:
    """Which runs ended with one of these words. Runs without a status count as completed."""
    return runs.get("status", xr.DataArray("completed")).isin(words)


def planned(runs: xr.Dataset) -> xr.DataArray:
    """Which slots are meant to hold a run. The others only pad the arrays."""
    empty = has_status(runs, "")
    if "layout" in runs and "chain" in empty.dims:
        # A stored result has at least one chain, even if its algorithm gave it an empty status.
        return ~empty | (empty.all("chain") & (runs["layout"] != 0))
    return ~empty


def missing(runs: xr.Dataset) -> xr.DataArray:
    """Which runs are pending or raised an error."""
    failed = has_status(runs, "failed")
    if "error" in runs and "layout" in runs:
        # With a result and no error, "failed" is the word of a user's own algorithm.
        failed = failed & ((runs["error"] != "") | (runs["layout"] == 0))
    return failed | has_status(runs, "pending")


def finished(runs: xr.Dataset) -> xr.DataArray:
    """Which runs have a result, whatever word their algorithm has for how they ended."""
    return planned(runs) & ~missing(runs)


def is_own_algorithm(runs: xr.Dataset) -> bool:
    """Whether these are a campaign's runs of an algorithm that the user wrote."""
    return not _settings(runs).get("class", "glmsim.").startswith("glmsim.")


def setting(runs: xr.Dataset, name: str) -> Any:
    """A parameter that has one value in all these runs. None if it is unknown.

    A scan that has not been cut down to one value is returned in its JSON form.
    """
    if name in runs.coords and runs[name].size == 1:
        return runs[name].item()
    return runs.attrs.get(name, _settings(runs).get("parameters", {}).get(name))


def planted(runs: xr.Dataset) -> xr.DataArray:
    """Which runs started on the teacher, and so are no trial of finding it."""
    found = _set_to_start_on_teacher(runs) | bool(runs.attrs.get("planted"))
    if "layout" in runs and "planted" in runs.attrs.get("layouts", ""):
        # A group keeps only the attributes that all its runs share, and its layouts the others.
        layouts = parse_layouts(runs.attrs["layouts"])
        marked = [key for key, layout in layouts.items() if layout.attrs.get("planted")]
        found = found | runs["layout"].isin(marked)
    return found


def _set_to_start_on_teacher(runs: xr.Dataset) -> xr.DataArray:
    """The same from the settings, which also pending runs and files of version 0.2.0 have."""
    for name, labels in runs.coords.items():
        if str(name).split("_")[-1] == "start":
            # The label of a start that is itself an algorithm spells out that one's settings.
            named = np.char.find(labels.values.astype(str), "teacher") >= 0
            return xr.DataArray(named, labels.coords, labels.dims)
    start = setting(runs, "start")
    on_teacher = '"teacher"' in json.dumps(start, default=str)
    if on_teacher and isinstance(start, dict) and "scan" in start and "recovery_time" in runs:
        # The selection dropped the label of the scan.
        return runs["recovery_time"] == 0
    return xr.DataArray(on_teacher)


def _settings(runs: xr.Dataset) -> dict[str, Any]:
    """The JSON form of the algorithm, which only the groups of a campaign have."""
    settings = json.loads(runs.attrs["settings"]) if "layouts" in runs.attrs else {}
    return settings if isinstance(settings, dict) else {}

"""One consistent view of what a campaign has saved, in its file and in its work folder."""

import functools
import json
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Self

import xarray as xr

from .batches import read_batch
from .files import FORMAT_VERSION, HeldFile
from .groups import AlgorithmGroups, stored_runs
from .hdf5 import read_group
from .plan import Plan, Run
from .record import Record

_LIBRARIES = ("glmsim", "numpy", "numba", "scipy", "h5py", "xarray")


def work_folder(path: Path) -> Path:
    """The folder that holds the batches and checkpoints of an unfinished campaign."""
    return path.with_name(f"{path.name}.work")


def batch_paths(path: Path) -> list[Path]:
    """A campaign's batch files, the oldest first."""
    return _work_files(path, "batch-*.h5")


class Paused(NamedTuple):
    """An unfinished run's checkpoint file, the sweeps that it was to make, and the share done."""

    path: Path
    sweeps: int | None
    progress: float


def paused_runs(path: Path, plan: Plan) -> dict[Run, Paused]:
    """The runs of a campaign that have a checkpoint."""
    found = {}
    for item in _work_files(path, "checkpoint-*.h5"):
        # A run may finish while a reader is looking.
        with suppress(FileNotFoundError):
            held = HeldFile(item, "checkpoint")
            name, labels, *rest = json.loads(held.file.attrs["run"])
            found[plan.run_at(name, labels)] = Paused(item, *rest)
    return found


def _work_files(path: Path, pattern: str) -> list[Path]:
    try:
        return sorted(item for item in work_folder(path).iterdir() if item.match(pattern))
    except FileNotFoundError:
        return []


@functools.cache
def library_versions() -> dict[str, str]:
    """The versions of the libraries that decide a campaign's numbers and its file."""
    return {name: version(name) for name in _LIBRARIES}


def file_groups(held: HeldFile) -> dict[str, xr.Dataset]:
    """Every group of a campaign's file, by its path."""
    groups = {"/": read_group(held, held.file)}
    for name, group in held.file.items():
        groups[name] = read_group(held, group)
        for n in groups[name]["n"].to_numpy():
            groups[f"{name}/n={n}"] = read_group(held, group[f"n={n}"])
    return groups


def hold_files(path: Path) -> list[HeldFile]:
    """Open the file and the batches of a campaign as they were at one moment, the oldest first.

    The writer adds a merged file before it deletes the parts. So if the list of batches is the
    same after the opening as before, and the file is opened in between, nothing is missing.
    """
    while True:
        listed = batch_paths(path)
        try:
            held = [HeldFile(path, "campaign")] if path.exists() else []
            held += [HeldFile(batch, "batch") for batch in listed]
        except FileNotFoundError:
            if batch_paths(path) == listed:
                raise
        else:
            if set(listed) <= set(batch_paths(path)):
                return held


class Snapshot:
    """The newest plan in some files, with each run's most advanced result and latest error."""

    def __init__(self, files: Iterable[HeldFile]) -> None:
        self.files = list(files)
        self.records: dict[Run, Record] = {}
        self.errors: dict[Run, str] = {}
        self.plan = Plan.from_attrs(self.files[-1].file.attrs)
        for held in self.files:
            self._add(held)
        self.errors = {run: text for run, text in self.errors.items() if not self.is_done(run)}

    def _add(self, held: HeldFile) -> None:
        if held.kind == "batch":
            plan, records, errors = read_batch(held)
            found = [(records, errors)]
        else:
            plan, groups = Plan.from_attrs(held.file.attrs), file_groups(held)
            found = [stored_runs(plan, name, groups) for name in plan.algorithms]
        work = {run: record.layout.sweeps for part, _ in found for run, record in part.items()}
        if conflicts := self.plan.conflicts(plan, work):
            raise ValueError(
                f"{held.path} and {self.files[-1].path} belong to different campaigns: "
                f"{'; '.join(conflicts)}. Move one of them away."
            )
        for records, errors in found:
            self.errors.update(errors)
            for run, record in records.items():
                known = self.records.setdefault(run, record)
                if (known.layout.sweeps or 0) < (record.layout.sweeps or 0):
                    self.records[run] = record

    def is_done(self, run: Run) -> bool:
        """Whether a run has all the sweeps that the plan asks for."""
        return run in self.records and self.records[run].layout.sweeps == self.plan.sweeps(run.name)

    def forms(self) -> dict[str, dict[str, Any]]:
        """For each algorithm, the forms of the variables that its runs have returned."""
        forms: dict[str, dict[str, Any]] = {}
        for name, layout in {(run.name, record.layout) for run, record in self.records.items()}:
            layout.admit(forms.setdefault(name, {}))
        return forms

    def groups(self) -> dict[str, xr.Dataset]:
        """The groups of the file that would hold these runs, by their paths."""
        about = {"format": "glmsim campaign", "format_version": FORMAT_VERSION}
        attrs = {**about, **self.plan.attrs(), "versions": json.dumps(library_versions())}
        groups = {"/": xr.Dataset(attrs=attrs)}
        for name in self.plan.algorithms:
            groups.update(AlgorithmGroups(self.plan, name, self.records, self.errors).datasets())
        return groups

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for held in self.files:
            held.close()

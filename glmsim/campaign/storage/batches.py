"""Batch files: the plan, and the runs that ended within a few seconds of each other.

Runs with one layout are stacked, since HDF5 takes far longer to make a dataset than to fill it.
"""

import json
from collections.abc import Callable, Mapping

import h5py
import numpy as np

from ..planning.plan import Plan, Run
from .files import HeldFile
from .hdf5 import array_reader, create_array, write_block
from .record import Record, parse_layout, reading_ahead


def write_batch(
    file: h5py.File,
    pause: Callable[[], None],
    plan: Plan,
    records: Mapping[Run, Record],
    errors: Mapping[Run, str],
) -> None:
    """Fill a batch file."""
    file.attrs.update(plan.attrs(), checkpoints_hold_plan=1)
    file.attrs["errors"] = json.dumps([[r.name, r.labels, error] for r, error in errors.items()])
    stacks: dict[int, list[Run]] = {}
    for run, record in records.items():
        stacks.setdefault(record.layout.digest, []).append(run)
    for number, runs in stacks.items():
        layout, group = records[runs[0]].layout, file.create_group(str(number))
        group.attrs.update(layout=layout.text, runs=json.dumps([[r.name, r.labels] for r in runs]))
        for name in layout.dims:
            shape, dtype = (len(runs), *layout.shape(name)), layout.dtypes[name]
            dataset = create_array(group, name, shape, dtype)
            step = dataset.chunks[0] if dataset.chunks else len(runs)
            for start in range(0, len(runs), step):
                block = [records[run].read(name) for run in runs[start : start + step]]
                stacked = np.stack(block) if step > 1 else block[0][None]
                write_block(dataset, slice(start, start + step), stacked)
                pause()


def read_batch(held: HeldFile) -> tuple[Plan, dict[Run, Record], dict[Run, str]]:
    """The plan, the finished runs and the failed runs in a batch file."""
    plan = Plan.from_attrs(held.file.attrs)
    failures = json.loads(held.file.attrs["errors"])
    errors = {plan.run_at(name, labels): error for name, labels, error in failures}
    records = {}
    for group in (held.file[number] for number in held.file):
        layout = parse_layout(group.attrs["layout"])
        readers = {
            name: reading_ahead(array_reader(held, group[name]), layout.nbytes(name))
            for name in layout.dims
        }
        for row, (name, labels) in enumerate(json.loads(group.attrs["runs"])):
            records[plan.run_at(name, labels)] = Record(layout, readers, (row,))
    return plan, records, errors

"""Runs gathered into one labelled array per variable, and found again in those arrays.

Nothing is read until it is used, so the same groups serve to write the final file a block at a
time and to load a campaign in progress.
"""

import collections
import functools
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr

from ...arrays import Array
from ..planning.plan import Plan, Run
from ..planning.scans import Axis
from .attributes import decode_attrs
from .hdf5 import EXACT, Read, blank, deferred, is_exact
from .record import Axes, Layout, Record, axis_length, parse_layout, reading_ahead

Fetch = Callable[[Run], Any]

GROUP_ATTRIBUTES = ("model", "settings", "layouts")

# From here on, a float no longer holds every integer.
_LARGEST_EXACT = 2**53
_SIZED_BY_N = frozenset({"site", "mode", "state_byte"})


def coordinate(axis: Axis) -> Array:
    """The labels of an axis as numbers, or as text if any of them is text."""
    if any(isinstance(item, str) for item in axis.labels):
        return np.array([str(item) for item in axis.labels], dtype=object)
    return np.array(axis.labels)


def is_per_site(dims: tuple[str, ...]) -> bool:
    """Whether a variable with these dimensions goes in the group for its N."""
    return not _SIZED_BY_N.isdisjoint(dims)


def variables_of(layout: Layout, per_site: bool) -> list[str]:
    """The variables of a run that go in the group for its N, or else all the others."""
    return [name for name, dims in layout.dims.items() if is_per_site(dims) == per_site]


def common_axes(layouts: Iterable[Layout], per_site: bool) -> Axes:
    """For each dimension that the variables of one kind use, an axis that holds every run's."""
    axes: Axes = {}
    for layout in layouts:
        for dim, own in layout.axes(*variables_of(layout, per_site)).items():
            common = axes.setdefault(dim, own)
            if isinstance(own, int) or isinstance(common, int):
                axes[dim] = max(axis_length(own), axis_length(common))
            elif not np.array_equal(common, own):
                axes[dim] = np.union1d(common, own)
    return axes


def shared_attrs(layouts: list[Layout]) -> dict[str, Any]:
    """The attributes on which all layouts agree, renamed if the group needs their name."""
    first, *others = [each.problem_attrs | each.attrs for each in layouts] or [{}]
    return {
        f"result_{key}" if key in GROUP_ATTRIBUTES else key: value
        for key, value in decode_attrs(first).items()
        if all(key in each and json.dumps(each[key]) == json.dumps(first[key]) for each in others)
    }


def _layouts(records: Mapping[Run, Record]) -> list[Layout]:
    return list({record.layout.digest: record.layout for record in records.values()}.values())


class AlgorithmGroups:
    """The group of one algorithm, and its child groups of per-site arrays."""

    def __init__(
        self, plan: Plan, name: str, records: Mapping[Run, Record], errors: Mapping[Run, str]
    ) -> None:
        self._plan, self._name, self._errors = plan, name, errors
        self._leading = plan.axes(name)
        # In the order of the grid, so that the file does not depend on which run finished first.
        self._records = {run: records[run] for run in plan.slots(name) if run in records}
        self._layouts = _layouts(self._records)
        self._axes: Axes = {"chain": 1} | common_axes(self._layouts, per_site=False)
        self._notes = {key: note for each in self._layouts for key, note in each.notes.items()}
        self._budgets: dict[Any, Any] = {}
        for run, record in self._records.items():
            if (last := self._last_time(record)) is not None:
                self._budgets[run.scanned] = max(last, self._budgets.get(run.scanned, last))

    def datasets(self) -> Iterator[tuple[str, xr.Dataset]]:
        """Each group with its path in the file, the parent first."""
        yield self._name, self._parent()
        by_size: dict[int, dict[Run, Record]] = collections.defaultdict(dict)
        for run, record in self._records.items():
            by_size[run.cell.n][run] = record
        controls = self._plan.point_axes[1:]
        places = {value: k for axis in controls for k, value in enumerate(axis.labels)}
        for n in self._plan.sizes:
            records = by_size[n]
            layouts = _layouts(records)
            own = common_axes(layouts, per_site=True)
            variables = self._variables(records, own | self._axes, n)
            filled: dict[str, Any] = {
                axis.name: sorted({places[run.cell.point[1]] for run in records})
                for axis in controls
            }
            filled["instance"] = range(1 + max((run.cell.number for run in records), default=0))
            for variable in variables.values():
                variable.encoding["filled"] = filled
            own = {dim: axis for dim, axis in own.items() if dim not in self._axes}
            yield (
                f"{self._name}/n={n}",
                xr.Dataset(variables, self._coords(own), shared_attrs(layouts)),
            )

    def _is_current(self, record: Record) -> bool:
        return record.layout.sweeps == self._plan.sweeps(self._name)

    def _last_time(self, record: Record) -> Any:
        times = record.layout.coords.get("time")
        return times[-1] if times is not None and len(times) and self._is_current(record) else None

    def _coords(self, axes: Axes) -> dict[str, Any]:
        return {dim: (dim, axis, self._notes[dim]) for dim, axis in axes.items() if np.ndim(axis)}

    def _parent(self) -> xr.Dataset:
        plan, text, whole = self._plan, np.dtype(object), np.dtype(np.int64)
        variables = self._variables(self._records, self._axes, None)
        variables["status"] = self._gathered(self._status, text, {"chain": self._axes["chain"]})
        variables["error"] = self._gathered(self._errors.get, text, {})
        variables["seed"] = self._gathered(plan.run_seed, whole, {})
        variables["instance_seed"] = self._gathered(lambda r: plan.instance_seed(r.cell), whole, {})
        digests = {run: record.layout.digest for run, record in self._records.items()}
        variables["layout"] = self._gathered(digests.get, whole, {})
        attrs = shared_attrs(self._layouts) | {
            "model": json.dumps(plan.model),
            "settings": json.dumps(plan.algorithms[self._name]),
            "layouts": json.dumps({layout.digest: layout.text for layout in self._layouts}),
        }
        leading = {axis.name: coordinate(axis) for axis in self._leading}
        return xr.Dataset(variables, leading | self._coords(self._axes), attrs)

    def _status(self, run: Run) -> Any:
        record = self._records.get(run)
        if record is None or not self._is_current(record):
            return "failed" if run in self._errors else "pending"
        status = np.full(axis_length(self._axes["chain"]), "", np.dtype(object))
        status[record.layout.place("status", self._axes)] = record.read("status")
        return status

    def _variables(
        self, records: Mapping[Run, Record], axes: Axes, n: int | None
    ) -> dict[str, xr.Variable]:
        """The per-site variables at one N, or all other variables if `n` is None."""
        holders: dict[str, list[Layout]] = {}
        for layout in _layouts(records):
            for name in variables_of(layout, per_site=n is not None):
                holders.setdefault(name, []).append(layout)
        slots = np.prod([len(axis.labels) for axis in self._leading])
        variables = {}
        for name, layouts in holders.items():
            inner = {dim: axes[dim] for dim in layouts[0].dims[name]}
            shape = tuple(map(axis_length, inner.values()))
            dtypes = [layout.dtypes[name] for layout in layouts]
            dtype = EXACT if any(map(is_exact, dtypes)) else np.result_type(*set(dtypes))
            full = len(records) == slots and len(layouts) == len(self._layouts)
            full = full and all(layout.shape(name) == shape for layout in layouts)
            # Gaps must be NaN or they would enter averages. Weights stay bytes, for their bulk.
            if dtype.kind in "biu" and n is None and not full:
                dtype = np.dtype(np.float64)
            if dtype.kind == "f" and any(_would_round(item, name) for item in records.values()):
                dtype = EXACT
            fetch = self._padded(name, dtype, inner)
            variables[name] = self._gathered(fetch, dtype, inner, n, layouts[0].notes[name])
        return variables

    def _padded(self, name: str, dtype: np.dtype[Any], axes: Axes) -> Fetch:
        """A function that gives a run's values of one variable on the common axes."""
        shape = tuple(map(axis_length, axes.values()))
        place = functools.cache(lambda layout: layout.place(name, axes))
        fits = functools.cache(
            lambda layout: all(map(np.array_equal, layout.axes(name).values(), axes.values()))
        )

        def fetch(run: Run) -> Array | None:
            record = self._records.get(run)
            if record is None or name not in record.layout.dims:
                return None
            if fits(record.layout):
                return record.read(name)
            values = np.full(shape, blank(dtype), dtype)
            values[place(record.layout)] = record.read(name)
            if "time" in axes and "time" in self._axes:
                self._hold_last_value(run, np.moveaxis(values, list(axes).index("time"), 0))
            return values

        return fetch

    def _hold_last_value(self, run: Run, by_time: Array) -> None:
        """Extend a run that stopped early to the longest of the runs with the same settings."""
        times: Any = self._axes["time"]
        if (last := self._last_time(self._records[run])) is not None:
            by_time[(times > last) & (times <= self._budgets[run.scanned])] = by_time[times == last]

    def _gathered(
        self,
        fetch: Fetch,
        dtype: np.dtype[Any],
        inner: Axes,
        n: int | None = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> xr.Variable:
        """A variable over the leading axes, less `n` if that is given, and the inner ones."""
        fixed = () if n is None else (n,)
        leading = self._leading[len(fixed) :]
        sizes = {axis.name: len(axis.labels) for axis in leading}
        sizes |= {dim: axis_length(axis) for dim, axis in inner.items()}

        def read(where: tuple[Any, ...]) -> Array:
            single = [isinstance(index, int | np.integer) for index in where]
            kept = [slice(i, i + 1) if one else i for i, one in zip(where, single, strict=True)]
            picks = [
                range(size)[i] if isinstance(i, slice) else i
                for size, i in zip(sizes.values(), kept, strict=True)
            ]
            values = np.full([len(pick) for pick in picks], blank(dtype), dtype)
            labels = [[a.labels[i] for i in pick] for a, pick in zip(leading, picks, strict=False)]
            slots, inside = np.ndindex(*map(len, labels)), (*kept[len(leading) :], ...)
            for slot, chosen in zip(slots, itertools.product(*labels), strict=True):
                run = self._plan.run_at(self._name, fixed + chosen)
                if self._plan.holds(run.cell) and (found := fetch(run)) is not None:
                    values[*slot, ...] = found[inside] if isinstance(found, np.ndarray) else found
            return values.squeeze(tuple(np.flatnonzero(single)))

        return deferred(tuple(sizes), tuple(sizes.values()), dtype, read, attrs or {})


def _would_round(record: Record, name: str) -> bool:
    """Whether a run's variable holds an integer that a float cannot."""
    dtype = record.layout.dtypes.get(name)
    if dtype is None or dtype.kind not in "iu" or dtype.itemsize < 8:
        return False
    values = record.read(name)
    return bool(((values > _LARGEST_EXACT) | (values < -_LARGEST_EXACT)).any())


def parse_layouts(attribute: str) -> dict[int, Layout]:
    """The layouts of an algorithm's runs, by the number in its `layout` variable."""
    return {int(key): parse_layout(text) for key, text in json.loads(attribute).items()}


def layout_readers(layout: Layout, group: xr.Dataset, sites: xr.Dataset) -> dict[str, Read]:
    """Readers that cut a run out of an algorithm's group and the child group for its N."""
    axes = {str(dim): index.to_numpy() for dim, index in {**group.indexes, **sites.indexes}.items()}

    def reader(name: str) -> Read:
        per_site = is_per_site(layout.dims[name])
        variable = (sites if per_site else group).variables[name]
        place = layout.place(name, layout.axes(name) | axes)
        read = reading_ahead(lambda where: variable[where].to_numpy(), layout.nbytes(name))
        return lambda where: read(where[per_site:])[place]

    return {name: reader(name) for name in layout.dims if name in group or name in sites}


def stored_runs(
    plan: Plan, name: str, groups: Mapping[str, xr.Dataset]
) -> tuple[dict[Run, Record], dict[Run, str]]:
    """The finished and the failed runs of one algorithm in the groups of a file."""
    group = groups[name]
    layouts = parse_layouts(group.attrs["layouts"])

    @functools.cache
    def readers(number: int, n: int) -> dict[str, Read]:
        return layout_readers(layouts[number], group, groups[f"{name}/n={n}"])

    numbers, messages = group["layout"].to_numpy(), group["error"].to_numpy()
    records, errors = {}, {}
    for where, run in zip(np.ndindex(numbers.shape), plan.slots(name), strict=True):
        if number := int(numbers[where]):
            records[run] = Record(layouts[number], readers(number, run.cell.n), where)
        if messages[where]:
            errors[run] = str(messages[where])
    return records, errors

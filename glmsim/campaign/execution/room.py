"""The disk and the memory that a campaign needs: foreseen at first, then taken from its results."""

import collections
import dataclasses
import math
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from rich.filesize import decimal

from ...samplers.sampler import Sampler
from ..errors import CampaignError
from ..planning.plan import Point, Run
from ..storage.files import CHUNK_BYTES
from ..storage.groups import is_per_site, widen
from ..storage.record import Axes, Layout, axis_length
from .workload import Workload

# Measured on files. A short text, beyond what every slot takes.
_TEXT_BYTES = 32
# The seeds, status and other texts of one slot, whether it holds a run or not.
_BOOKKEEPING_BYTES = 180
# The group for one algorithm, that for one N with its layout, and the header of one array.
_ALGORITHM_BYTES, _GROUP_BYTES, _ARRAY_BYTES = 15_000, 1_500, 1_000
# The state of a sampler: its headers and small arrays, and its running sums for each weight.
_STATE_BYTES, _STATE_BYTES_PER_SITE = 10_000, 64
# An iteration that converges stops long before its budget, so only this many are counted on.
_FEWEST_ITERATIONS = 10
# A result is at once in a state, in a Dataset, and in the block that is being written.
_COPIES_IN_MEMORY = 3


class _Size(NamedTuple):
    """The bytes of one run in its algorithm's group, in the group for its N, and in its state."""

    shared: float
    per_site: float
    state: float


def _foreseen(algorithm: Any, n: int, m: int, binary: bool) -> _Size:
    """The size of a run before any has been made. Of a user's algorithm, little is known."""
    if not hasattr(algorithm, "result_bytes"):
        return _Size(0, 0, 0)
    if not isinstance(algorithm, Sampler):
        shared = algorithm.result_bytes(1)
        return _Size(shared, algorithm.result_bytes(n) - shared, 0)
    bare = dataclasses.replace(algorithm, snapshots=False) if algorithm.snapshots else algorithm
    shared, weight = bare.result_bytes(1), 1 if binary else 8
    snapshots = (algorithm.result_bytes(n) - bare.result_bytes(n)) * weight / 8
    # Each chain has an estimate, a mean and, at a fixed temperature, at most one sample a sweep.
    samples = min(algorithm.samples, algorithm.sweeps // 2) * algorithm.continues(algorithm)
    per_site = algorithm.chains * n * (16 + 4 * samples)
    working = algorithm.chains * (8 * m + n * (_STATE_BYTES_PER_SITE + weight * algorithm.samples))
    return _Size(shared, per_site + snapshots, _STATE_BYTES + working + shared / 2 + snapshots)


class _Padded:
    """The size of one run in a group, once it is padded to the axes of all that were seen."""

    def __init__(self) -> None:
        self._axes: Axes = {}
        self._variables: dict[str, tuple[tuple[str, ...], int]] = {}

    def add(self, layout: Layout, per_site: bool) -> None:
        widen(self._axes, layout, per_site)
        for name, dims in layout.dims.items():
            if is_per_site(dims) == per_site:
                dtype = layout.dtypes[name]
                self._variables[name] = dims, _TEXT_BYTES if dtype.hasobject else dtype.itemsize

    def headers(self) -> int:
        return _ARRAY_BYTES * len(self._variables)

    def bytes(self) -> int:
        return sum(
            itemsize * math.prod(axis_length(self._axes[dim]) for dim in dims)
            for dims, itemsize in self._variables.values()
        )


class Room:
    """The needs of a workload whose file is at `path`."""

    def __init__(self, workload: Workload, path: Path) -> None:
        self._plan, self._path, self._run_count = workload.plan, path, workload.run_count
        self._done = 0
        self._seen: set[tuple[str, int, int]] = set()
        self._padded: dict[tuple[str, int | None], _Padded] = collections.defaultdict(_Padded)
        self._variants = collections.Counter(name for name, _ in workload.variants)
        self._points: dict[int, list[Point]] = collections.defaultdict(list)
        for point in self._plan.points:
            self._points[point[0]].append(point)
        self._largest = {
            n: max((*workload.footprint(point), point) for point in points)
            for n, points in self._points.items()
        }
        self._foreseen: dict[tuple[str, int], _Size] = {}
        self._memory: dict[tuple[str, int], float] = collections.defaultdict(float)
        binary = workload.binary
        for (name, _), algorithm in workload.variants.items():
            for n, (_, cache, _) in self._largest.items():
                self._foresee(name, algorithm, n, cache, binary)

    def _foresee(self, name: str, algorithm: Any, n: int, m: int, binary: bool) -> None:
        size = _foreseen(algorithm, n, m, binary)
        memory = _COPIES_IN_MEMORY * (size.shared + size.per_site) + 2 * size.state
        self._memory[name, n] = max(self._memory[name, n], memory)
        if isinstance(algorithm, Sampler) and not algorithm.continues(algorithm):
            size = size._replace(state=0)
        elif type(algorithm).__module__.startswith("glmsim.") and hasattr(algorithm, "iterations"):
            iterations = min(algorithm.iterations, _FEWEST_ITERATIONS)
            size = _foreseen(dataclasses.replace(algorithm, iterations=iterations), n, m, binary)
        # The variants of a scan share arrays, so each takes the room of the largest.
        self._foreseen[name, n] = _Size(*map(max, size, self._foreseen.get((name, n), size)))

    def memory_bytes(self, *, instance: bool = True) -> tuple[float, str]:
        """The most memory that one run needs, with its instance or without, and that run."""
        size, name, n = max(
            (size + instance * self._largest[n][0], name, n)
            for (name, n), size in self._memory.items()
        )
        return size, f"One run of {name!r} at {self._plan.point_title(self._largest[n][2])}"

    def disk_bytes(self) -> int:
        """About how large the finished file is."""
        plan, total = self._plan, 0.0
        models = math.prod(len(axis.labels) for axis in plan.model_axes)
        held = sum(point["instances"] for point in plan.points.values())
        most = max(point["instances"] for point in plan.points.values())
        slots = most * math.prod(len(axis.labels) for axis in plan.point_axes)
        for name, variants in self._variants.items():
            shared = max(self._padded[name, None].bytes(), self._foreseen[name, plan.sizes[0]][0])
            copies = models * variants
            # An empty slot takes room for its texts, and for its numbers if it shares their chunks.
            padding = min((slots - held) * copies * shared, 4 * CHUNK_BYTES * len(plan.points))
            total += (
                _ALGORITHM_BYTES + padding + copies * (held * shared + slots * _BOOKKEEPING_BYTES)
            )
            for n, points in self._points.items():
                _, per_site, state = self._foreseen[name, n]
                runs = copies * len(points) * max(plan.points[p]["instances"] for p in points)
                total += _GROUP_BYTES + self._padded[name, n].headers()
                total += runs * max(self._padded[name, n].bytes(), per_site + state)
        return round(total)

    def check_disk(self, finished: Mapping[Run, Layout]) -> None:
        """Learn from runs that are saved, and refuse to go on if the rest would not fit.

        The batches and the final file lie side by side until that is whole.
        """
        self._done += len(finished)
        layouts = {(run.name, run.cell.n, item.digest): item for run, item in finished.items()}
        if self._seen and layouts.keys() <= self._seen:
            return
        for key in layouts.keys() - self._seen:
            name, n, _ = key
            self._padded[name, None].add(layouts[key], per_site=False)
            self._padded[name, n].add(layouts[key], per_site=True)
            self._seen.add(key)
        size, free = self.disk_bytes(), shutil.disk_usage(self._path.parent).free
        needed = size * (2 - self._done / self._run_count)
        if needed > free:
            saved = " The runs so far are saved." if self._done else ""
            raise CampaignError(
                f"The campaign needs {decimal(round(needed))} of disk to write a file of "
                f"{decimal(size)}, but {self._path.parent} has {decimal(free)} free.{saved}"
            )

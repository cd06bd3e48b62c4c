"""A plan joined to the user's objects: the tasks that remain, and the room that they need."""

import itertools
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from ..description import Description
from ..model import Instance, Model
from ..model.model import count_examples
from ..trajectory import Algorithm
from .plan import Cell, Plan, Run, Work, choices
from .scans import chosen, replaced
from .settings import is_built_in
from .snapshot import Snapshot
from .tasks import Checkpoint, Job, Source, Task, is_resumable

# Seeds, status and the like, which every run has in the file whatever it returns.
_BOOKKEEPING_BYTES = 300
# A result is at once in a state, in a Dataset, and in the block that is being written.
_COPIES_IN_MEMORY = 3
# The matrix, and the narrower copy that a sampler screens with.
_BYTES_PER_ENTRY = {"gaussian": 5.2, "rademacher": 0.2, None: 1.2}


class Workload:
    """The model and the algorithms of a plan, with one variant for each value of their scans."""

    def __init__(
        self,
        plan: Plan,
        model: Model,
        algorithms: Mapping[str, Algorithm],
        own: Mapping[tuple[int, float], list[Instance]],
    ) -> None:
        self.plan, self._algorithms, self._own = plan, algorithms, own
        self._models = {
            labels: chosen(model, plan.model_axes, labels) for labels in choices(plan.model_axes)
        }
        self._variants = {
            (name, labels): chosen(algorithms[name], axes, labels)
            for name, axes in plan.algorithm_axes.items()
            for labels in choices(axes)
        }
        for algorithm, each in itertools.product(self._variants.values(), self._models.values()):
            if isinstance(algorithm, Description) and hasattr(algorithm, "check"):
                algorithm.check(each)

    @property
    def releases_gil(self) -> bool:
        """Whether all algorithms are glmsim's own, whose kernels run side by side on threads."""
        return all(map(is_built_in, self.plan.algorithms.values()))

    @property
    def instance_count(self) -> int:
        """The number of instances."""
        return len(self._models) * sum(point["instances"] for point in self.plan.points.values())

    @property
    def run_count(self) -> int:
        """The number of runs."""
        return self.instance_count * len(self._variants)

    def conflicts(self, earlier: Plan, work: Work, failed: Collection[Run] = ()) -> list[str]:
        """Every reason why work that was done under an earlier plan cannot be part of this one."""
        if found := self.plan.conflicts(earlier, work):
            return found
        begun = {(run.name, run.scanned, sweeps) for run, sweeps in work.items()}
        return sorted(
            {
                f"sweeps of {name!r} was {old} and is now {self.plan.sweeps(name)}, but with "
                "these settings a longer run is not a continuation of a shorter one"
                for name, scanned, old in begun
                if old != self.plan.sweeps(name)
                and not _continues(self._variants[name, scanned], old)
            }
        )

    def _result_bytes(self, variant: tuple[str, Any], n: int) -> int:
        algorithm = self._variants[variant]
        size = algorithm.result_bytes(n) if hasattr(algorithm, "result_bytes") else 8 * n
        return int(size) + _BOOKKEEPING_BYTES

    def disk_bytes(self) -> int:
        """About how large the finished file is."""
        return len(self._models) * sum(
            point["instances"] * self._result_bytes(variant, n)
            for (n, _), point in self.plan.points.items()
            for variant in self._variants
        )

    def memory_bytes(self, *, matrix: bool = True) -> tuple[float, str]:
        """The most memory that one run needs, with its matrix or without, and that run."""
        entry = _BYTES_PER_ENTRY[self.plan.grid["matrix"]] if matrix else 0
        return max(
            (
                entry * n * count_examples(n, alpha)
                + _COPIES_IN_MEMORY * self._result_bytes(variant, n),
                f"One run of {variant[0]!r} at n = {n}, alpha = {alpha}",
            )
            for n, alpha in self.plan.points
            for variant in self._variants
        )

    def tasks(
        self, saved: Snapshot | None, checkpoint: Callable[[Run], Checkpoint | None]
    ) -> Iterator[Task]:
        """One task for each instance that has unfinished runs, made when it is needed."""
        records = saved.records if saved else {}
        axes = {name: tuple(a.name for a in self.plan.axes(name)) for name in self._algorithms}
        for cell in self.plan.cells():
            jobs, earlier = [], None
            for run in self.plan.runs(cell):
                record, sweeps = records.get(run), self.plan.sweeps(run.name)
                earlier = earlier or record
                if record and record.layout.sweeps == sweeps:
                    continue
                start = checkpoint(run)
                if not start and record and "state" in record.layout.dims:
                    start = Checkpoint(record.read("state").tobytes(), "")
                algorithm, seed = self._variants[run.name, run.scanned], self.plan.run_seed(run)
                jobs.append(Job(run, algorithm, seed, sweeps, axes[run.name], start))
            if jobs:
                checksum = earlier.read("instance_checksum").item() if earlier else None
                model = self._models[cell.scanned]
                yield Task(Source(uuid.uuid4().hex, model, self._recipe(cell), checksum), jobs)

    def _recipe(self, cell: Cell) -> dict[str, Any] | Instance:
        if self._own:
            return self._own[cell.n, cell.alpha][cell.number]
        return self.plan.recipe(cell)


def _continues(algorithm: Any, earlier_sweeps: int | None) -> bool:
    if not is_resumable(type(algorithm)):
        return False
    try:
        earlier = replaced(algorithm, {"sweeps": earlier_sweeps})
    except ValueError:
        # The other settings do not fit the earlier sweeps, so they have changed too.
        return False
    return bool(algorithm.continues(earlier))

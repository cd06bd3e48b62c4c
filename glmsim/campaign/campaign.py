"""`Campaign`: algorithms raced on the same instances, over a grid of sizes."""

import math
import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any

from .. import checks
from ..description import Description
from ..glm.instance import Instance
from ..glm.model import MATRICES, Model
from ..trajectory import Algorithm
from .execution.launch import Options, launch
from .execution.workload import Workload
from .identity.contents import names_used
from .identity.fingerprints import identify
from .planning.grid import by_point, drawn_grid, whole_seed
from .planning.plan import Plan
from .planning.settings import describe, is_built_in
from .storage.files import full_path
from .storage.record import check_name


@dataclass(frozen=True)
class Campaign(Description):
    """Every algorithm on every instance of a grid, saved in one HDF5 file.

    Parameters
    ----------
    model
        The prior and the channel. Any of their parameters may be a `Scan`.
    algorithms
        Each under the name of its group in the file. Anything with a method
        ``run(instance, seed)`` that returns a Dataset will do. Any parameter may be a `Scan`.
    n, alpha
        One value or several of the number of weights, and of examples per weight.
    instances
        How many to draw at each point: one count, or one for each N as a list or a dictionary.
        Or else a list of your own `Instance` objects, and then no `n` or `alpha`.
    seed
        Together with what an instance or a run is, this fixes its random numbers. An integer, or
        a NumPy ``SeedSequence`` or ``Generator``, from which one integer is taken and kept here.
    matrix
        ``"gaussian"`` or ``"rademacher"``, as for `Model.sample`.
    """

    model: Model
    algorithms: Mapping[str, Algorithm]
    n: Any = None
    alpha: Any = None
    instances: Any = 1
    seed: checks.Seed = 0
    matrix: str = "gaussian"

    def __post_init__(self) -> None:
        # A Scan of n or alpha is just their list, not a reason to put off the checks.
        vars(self).update(self._checked())
        self._workload(fingerprints=False)

    def _checked(self) -> dict[str, Any]:
        if not isinstance(self.model, Model):
            raise TypeError(f"model must be a Model, not {self.model!r}")
        if not isinstance(self.algorithms, Mapping) or not self.algorithms:
            raise TypeError("algorithms must be a dictionary such as {'gamp': GAMP()}")
        for name, algorithm in self.algorithms.items():
            check_name(name, "an algorithm")
            if isinstance(algorithm, type) or not callable(getattr(algorithm, "run", None)):
                raise TypeError(
                    f"algorithms[{name!r}] must be an object with a run method, such as GAMP(), "
                    f"not {algorithm!r}"
                )
        return self._checked_grid() | {
            "algorithms": dict(self.algorithms),
            "seed": whole_seed(self.seed),
            "matrix": checks.choice("matrix", self.matrix, MATRICES),
        }

    def _checked_grid(self) -> dict[str, Any]:
        given = [self.instances] if isinstance(self.instances, Instance) else self.instances
        if isinstance(given, Iterable) and not isinstance(given, Mapping | str):
            given = tuple(given) if getattr(given, "ndim", 1) else given
        if not (isinstance(given, tuple) and any(isinstance(item, Instance) for item in given)):
            return drawn_grid(self.n, self.alpha, given)
        if not all(isinstance(item, Instance) for item in given):
            raise TypeError("instances must be all counts or all Instance objects")
        if self.n is not None or self.alpha is not None:
            raise ValueError("n and alpha come from your own instances; leave them out")
        return {"instances": given}

    @cached_property
    def _own(self) -> dict[tuple[int, float], list[Instance]]:
        return by_point(self.instances) if self.n is None else {}

    def _workload(self, *, fingerprints: bool = True) -> Workload:
        # Made anew for each run, since a user's algorithm may have been changed in place.
        points: list[dict[str, Any]] = [
            {"n": n, "alpha": alpha, "instances": len(own), "checksums": [i.checksum for i in own]}
            for (n, alpha), own in self._own.items()
        ] or [
            {"n": n, "alpha": alpha, "instances": count}
            for n, count in zip(self.n, self.instances, strict=True)
            for alpha in self.alpha
        ]
        grid = {"seed": self.seed, "matrix": None if self._own else self.matrix, "points": points}
        # Fingerprints call the user's code many times, which waits until there is a file to check.
        write = identify if fingerprints else describe
        algorithms = {name: write(item) for name, item in self.algorithms.items()}
        own = [self.algorithms[name] for name in algorithms if not is_built_in(algorithms[name])]
        model = identify(self.model, names_used(own)) if fingerprints else describe(self.model)
        plan = Plan(model, algorithms, grid)
        for instance in self.instances if self._own and not plan.model_axes else ():
            if instance.model != self.model:
                raise ValueError(f"model is {self.model}, but an instance has {instance.model}")
        return Workload(plan, self.model, self.algorithms, self._own)

    def run(
        self,
        path: str | os.PathLike[str],
        *,
        workers: int | None = None,
        executor: Any = None,
        max_time: float | timedelta | None = None,
        progress: bool = True,
    ) -> bool:
        """Compute whatever the file at `path` still lacks.

        Parameters
        ----------
        path
            The HDF5 file. Until it is complete, work is kept in the folder ``<path>.work``.
        workers
            How many runs to do at once. By default, as many as the cores and the memory allow,
            or as the executor has workers.
        executor
            A `concurrent.futures` executor or a Dask client to work on, instead of local cores.
        max_time
            Save and return after this many seconds.
        progress
            Whether to show a progress bar in a terminal or a notebook.

        Returns
        -------
        bool
            True if the campaign is complete, and False if `max_time` stopped it.

        Raises
        ------
        ValueError
            If the file is damaged, is not a campaign, or holds one with other settings.
        CampaignError
            If runs failed, once the others have finished; if the disk is too small or full; or
            if another process is writing to `path`.
        """
        if executor is not None and not hasattr(executor, "submit"):
            raise TypeError(f"executor must be an Executor or a Dask Client, not {executor!r}")
        if isinstance(max_time, timedelta):
            max_time = max_time.total_seconds()
        seconds = math.inf if max_time is None else checks.number("max_time", max_time, at_least=0)
        options = Options(
            workers=None if workers is None else checks.count("workers", workers),
            executor=executor,
            deadline=time.monotonic() + seconds,
            progress=checks.flag("progress", progress),
        )
        return launch(self._workload(), full_path(path), options)

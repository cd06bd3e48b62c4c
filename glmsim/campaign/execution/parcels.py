"""Tasks as bytes, for workers in other processes.

cloudpickle gets classes and functions from a script or a notebook through any executor.
"""

import functools
import io
import threading
from typing import Any

import cloudpickle

from ...model.formulas import Formulas
from ..errors import CampaignError
from .tasks import Checkpoint, Outcome, Task, work

_last = threading.local()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Sends the class of a prior or a channel so that a worker unpickles it only once.

    Each unpickling makes new methods, and the worker would compile its kernels again for them.
    """

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and issubclass(value, Formulas):
            return _known_class, (cloudpickle.dumps(value),)
        return super().reducer_override(value)


@functools.lru_cache(maxsize=64)
def _known_class(pickled: bytes) -> Any:
    return cloudpickle.loads(pickled)


def wrap(task: Task) -> bytes:
    """The argument of `work_on_parcel`."""
    parcel = io.BytesIO()
    try:
        _Pickler(parcel).dump(task)
    except Exception as error:
        names = ", ".join(dict.fromkeys(repr(job.run.name) for job in task.jobs))
        raise CampaignError(
            f"The model or one of {names} cannot be sent to another process ({error}). "
            "Run with workers=1, or on a ThreadPoolExecutor."
        ) from error
    return parcel.getvalue()


def work_on_parcel(parcel: bytes) -> list[Outcome]:
    """Do a task, and keep its instance for the next one while jobs on it remain."""
    task: Task = cloudpickle.loads(parcel)
    kept = vars(_last).pop("source", None)
    if kept and kept.token == task.source.token:
        task = task._replace(source=kept)
    del kept
    outcomes = work(task)
    if len(outcomes) < len(task.jobs) or isinstance(outcomes[-1], Checkpoint):
        _last.source = task.source
    return outcomes

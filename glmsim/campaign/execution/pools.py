"""Where tasks run: on threads, on local processes, or on an executor that the user gives."""

import os
import sys
import threading
import time
import uuid
from collections.abc import Iterable
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from typing import Any

import loky

from ..errors import CampaignError
from .pickling import pickle_task, work_on_pickled
from .stopping import follow_parent
from .tasks import Outcome, Task, work

Reply = Future[list[Outcome]]

# For libraries that a task is the first to load, and which `one_blas_thread` has not seen.
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
# loky would take the instance that a worker keeps for a leak, and restart the worker.
_ENVIRONMENT = _ONE_THREAD | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
# How long the workers of a cluster may leave all tasks waiting before the user is told.
_PATIENCE_SECONDS = 3.0


class Pool:
    """Some workers. This base class gives each task a thread of its own."""

    #: Whether tasks on one instance share its matrix, so that nothing is gained by bundling them.
    shares_memory = True
    #: The most seconds that a task may take, unless its state is large.
    longest_slice = 5.0

    def __init__(self, workers: int, cores: int = 1) -> None:
        self._workers, self.cores, self._token = workers, cores, uuid.uuid4().hex
        #: Asks tasks in this process to return at once, with their checkpoints.
        self.stop = threading.Event()

    def workers(self) -> int:
        """How many tasks can run at once."""
        return self._workers

    def capacity(self) -> int:
        """How many tasks to keep submitted."""
        return self.workers()

    def submit(self, task: Task) -> Reply:
        """Start a task."""
        reply = Reply()

        def serve() -> None:
            try:
                reply.set_result(work(task, self.stop))
            except BaseException as error:
                reply.set_exception(error)

        # A daemon, unlike an executor's thread, lets the process end in the middle of a long call.
        reply.set_running_or_notify_cancel()
        threading.Thread(target=serve, daemon=True).start()
        return reply

    def lost(self, reply: Reply, error: BaseException) -> None:
        """Take note of a task that got no answer, or raise if no task ever will."""

    def close(self, unanswered: Iterable[Reply]) -> None:
        """Give up the tasks that are left."""
        for reply in unanswered:
            reply.cancel()


class Processes(Pool):
    """Local processes, for Python code that holds the GIL.

    Each has an executor to itself, so that its death costs one task and points to the culprit.
    """

    shares_memory = False

    def __init__(self, workers: int, cores: int) -> None:
        super().__init__(workers, cores)
        self._busy: dict[Reply, Any] = {}
        self._idle: list[Any] = []
        self._holding: dict[Any, str] = {}

    def submit(self, task: Task) -> Reply:
        """Start a task, if possible on the process that already has its instance."""
        for reply in [reply for reply in self._busy if reply.done() and not reply.exception()]:
            self._idle.append(self._busy.pop(reply))
        self._idle.sort(key=lambda process: self._holding[process] == task.source.token)
        pickled = pickle_task(task, self._token)
        process = self._idle.pop() if self._idle else self._new_process()
        try:
            started: Reply = process.submit(work_on_pickled, pickled)
        except BrokenExecutor:
            self._end(process)
            return self.submit(task)
        self._busy[started], self._holding[process] = process, task.source.token
        return started

    def _new_process(self) -> Any:
        start = {"initializer": follow_parent, "initargs": (os.getpid(),)}
        return loky.ProcessPoolExecutor(1, env=_ENVIRONMENT, **start)

    def _end(self, process: Any) -> None:
        self._holding.pop(process, None)
        process.shutdown(kill_workers=True)

    def lost(self, reply: Reply, error: BaseException) -> None:
        """Drop the process. The next task starts another."""
        self._end(self._busy.pop(reply))

    def close(self, unanswered: Iterable[Reply]) -> None:
        """Kill the processes, whose work is either saved or given up."""
        for process in list(self._holding):
            self._end(process)


class Borrowed(Pool):
    """The user's executor, which is left running."""

    # Long enough to pay for drawing the instance again, should a task land on another worker.
    longest_slice = 30.0

    def __init__(self, executor: Any, workers: int, **options: Any) -> None:
        super().__init__(workers)
        self._executor, self._options = executor, options
        self.shares_memory = isinstance(executor, ThreadPoolExecutor)

    def submit(self, task: Task) -> Reply:
        """Hand over a task."""
        call: tuple[Any, ...] = (work, task, self.stop)
        if not self.shares_memory:
            call = (work_on_pickled, pickle_task(task, self._token))
        try:
            reply: Reply = self._executor.submit(*call, **self._options)
        except Exception as error:
            raise _unusable(error) from error
        return reply

    def lost(self, reply: Reply, error: BaseException) -> None:
        """Give up if one death has broken the whole executor."""
        if isinstance(error, BrokenExecutor):
            raise _unusable(error) from error


class Cluster(Borrowed):
    """An executor of a Dask client, whose workers come and go."""

    def __init__(self, executor: Any, most: int | None) -> None:
        # Dask would merge tasks that look alike unless told that they are not pure.
        super().__init__(executor, 1, pure=False)
        self._client, self._most, self._next_survey = executor._client, most, 0.0
        self._last_busy, self._complaint = time.monotonic(), ""

    def submit(self, task: Task) -> Reply:
        """Hand over a task, and give the workers time to take it."""
        self._last_busy = time.monotonic()
        return super().submit(task)

    def workers(self) -> int:
        """The threads that the scheduler has, asked for at most once a second."""
        if time.monotonic() > self._next_survey:
            try:
                threads, assigned = self._client.nthreads(), self._client.processing()
            except Exception as error:
                raise _unusable(error) from error
            self._workers, self._next_survey = max(sum(threads.values()), 1), time.monotonic() + 1
            self._say_if_idle(assigned)
        return self._most or self._workers

    def _say_if_idle(self, assigned: dict[str, list[Any]]) -> None:
        """Given the tasks on each worker, say when the campaign starts or stops waiting."""
        if any(work_on_pickled.__name__ in key for keys in assigned.values() for key in keys):
            self._last_busy = time.monotonic()
        complaint = ""
        if not assigned:
            complaint = (
                "The Dask cluster has no workers, so the campaign is waiting. If its jobs are not "
                "in the queue, their logs say why they ended."
            )
        elif time.monotonic() - self._last_busy > _PATIENCE_SECONDS:
            complaint = (
                "The Dask cluster has no workers that take this campaign's tasks, so it is "
                "waiting. Check that some worker matches the executor's `workers` and `resources`."
            )
        if complaint != self._complaint:
            print(
                complaint or "The Dask cluster has workers; the campaign goes on.", file=sys.stderr
            )
        self._complaint = complaint

    def capacity(self) -> int:
        """Some tasks more than there are workers, since a backlog makes a cluster grow."""
        return self._most or self.workers() * 5 // 4 + 1


def borrow(executor: Any, workers: int | None, cores: int) -> Pool:
    """The pool for a user's executor or Dask client."""
    if hasattr(executor, "get_executor"):
        executor = executor.get_executor()
    if hasattr(getattr(executor, "_client", None), "get_executor"):
        return Cluster(executor, workers)
    # The interface has no public size, but the standard, loky and MPI executors all keep this one.
    return Borrowed(executor, workers or getattr(executor, "_max_workers", None) or cores)


def _unusable(error: BaseException) -> CampaignError:
    return CampaignError(
        f"The executor has stopped working ({type(error).__name__}: {error}). Finished runs and "
        "checkpoints are saved: run again with a new executor to go on."
    )

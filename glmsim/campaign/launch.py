"""One call of `Campaign.run`: check the file and the room, work, and say how it ended."""

import shutil
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import loky
import psutil
import threadpoolctl
from rich import progress as bars
from rich.console import Console
from rich.filesize import decimal

from .. import checks
from ..compiled.threads import available_threads
from .coordinator import Coordinator
from .errors import CampaignError, Interrupted
from .plan import Run
from .pools import Pool, Processes, borrow
from .snapshot import Paused, Snapshot, batch_paths, hold_files, paused_runs
from .stopping import deferred_signals
from .workfolder import WorkFolder, sole_writer
from .workload import Workload

# An idle process that has imported Numba and xarray.
_PROCESS_BYTES = 250e6


class Options(NamedTuple):
    """How to run, which has no effect on the results."""

    workers: int | None
    executor: Any
    deadline: float
    progress: bool


def launch(workload: Workload, path: Path, options: Options) -> bool:
    """Compute what the file lacks, and return whether the campaign is complete."""
    # An executor's workers may have more memory than this machine, but their results come here.
    size, what = workload.memory_bytes(matrix=options.executor is None)
    checks.fits_in_memory(what, size)
    try:
        with deferred_signals() as check, sole_writer(path):
            complete = _complete(workload, path, options, check)
    except Interrupted as stop:
        _say_how_to_go_on("Stopped", path)
        if hasattr(sys, "ps1") and stop.code == 128 + signal.SIGINT:
            # At a prompt or in a notebook, Ctrl-C must not ask the interpreter to exit.
            raise KeyboardInterrupt from None
        raise
    if not complete:
        _say_how_to_go_on("Stopped at max_time", path)
    return complete


def _say_how_to_go_on(reason: str, path: Path) -> None:
    print(
        f"{reason}. The work on {path} is saved: run the same script again to resume.",
        file=sys.stderr,
    )


def _complete(workload: Workload, path: Path, options: Options, check: Callable[[], None]) -> bool:
    plan, files = workload.plan, hold_files(path)
    with ExitStack() as stack:
        saved = stack.enter_context(Snapshot(files)) if files else None
        paused = paused_runs(path, saved.plan) if saved else {}
        done = _check_earlier_work(workload, path, saved, paused) if saved else 0
        if saved and done == workload.run_count and not (saved.errors or batch_paths(path)):
            return True
        _check_disk(workload, path, done)
        folder = WorkFolder(path, plan, paused, check)
        bar = stack.enter_context(_progress_bar(options.progress))
        row = bar.add_task(path.name, total=workload.run_count, completed=done)
        # Sums that depend on the number of BLAS threads would make results depend on `workers`.
        stack.enter_context(threadpoolctl.threadpool_limits(1))
        coordinator = Coordinator(
            workload.tasks(saved, folder.checkpoint),
            _pool(workload, options),
            folder,
            saved.forms() if saved else {},
            lambda runs: bar.advance(row, runs),
        )
        complete = coordinator.run(options.deadline, check)
    if complete:
        folder.finish()
    if failures := coordinator.failures:
        run, error = next(iter(failures.items()))
        raise CampaignError(
            f"{len(failures)} of {workload.run_count} runs failed, first {plan.title(run)}, with "
            f"{error.rstrip('.')}. The others are saved in {path}"
            f"{'' if complete else ' as far as max_time allowed'}, and running again retries these."
        )
    return complete


def _check_earlier_work(
    workload: Workload, path: Path, saved: Snapshot, paused: dict[Run, Paused]
) -> int:
    """Refuse to mix settings, and return the number of runs that are already done."""
    work = {run: record.layout.sweeps for run, record in saved.records.items()}
    if conflicts := workload.conflicts(saved.plan, work | {r: p.sweeps for r, p in paused.items()}):
        raise ValueError(
            f"{path} holds a campaign with other settings: {'; '.join(conflicts)}. Restore them, "
            "give a changed algorithm a new name, or choose another path."
        )
    return sum(sweeps == workload.plan.sweeps(run.name) for run, sweeps in work.items())


def _check_disk(workload: Workload, path: Path, done: int) -> None:
    """Refuse a campaign whose remaining batches and final file would not fit side by side."""
    size, free = workload.disk_bytes(), shutil.disk_usage(path.parent).free
    needed = size * (2 - done / workload.run_count)
    if needed > free:
        raise CampaignError(
            f"The campaign needs {decimal(round(needed))} of disk to write a file of "
            f"{decimal(size)}, but {path.parent} has {decimal(free)} free."
        )


def _pool(workload: Workload, options: Options) -> Pool:
    # loky's count honours a container's quota, and Numba's honours NUMBA_NUM_THREADS.
    cores = min(loky.cpu_count(), available_threads())
    if options.executor is not None:
        return borrow(options.executor, options.workers, cores)
    each = workload.memory_bytes()[0] + (0 if workload.releases_gil else _PROCESS_BYTES)
    workers = options.workers or max(min(cores, int(available_memory() // each)), 1)
    cores = min(options.workers or cores, cores)
    if workload.releases_gil or workers == 1:
        return Pool(workers, cores)
    return Processes(workers, cores)


def available_memory(root: Path = Path("/")) -> int:
    """The free memory in bytes, within the limits that Slurm or a container sets by cgroup."""
    limits = [psutil.virtual_memory().available]
    membership, mount = root / "proc/self/cgroup", root / "sys/fs/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        group = Path(line.split(":", 2)[2].lstrip("/"))
        for level in (group, *group.parents):
            for file in (
                mount / level / "memory.max",
                mount / "memory" / level / "memory.limit_in_bytes",
            ):
                if file.exists() and (limit := file.read_text().strip()).isdigit():
                    limits.append(int(limit) - psutil.Process().memory_info().rss)
    return int(min(limits))


def _progress_bar(wanted: bool) -> bars.Progress:
    console = Console(stderr=True)
    return bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TextColumn("runs"),
        bars.TimeElapsedColumn(),
        bars.TimeRemainingColumn(),
        console=console,
        refresh_per_second=2,
        speed_estimate_period=300,
        redirect_stdout=False,
        disable=not (wanted and (console.is_terminal or console.is_jupyter)),
    )

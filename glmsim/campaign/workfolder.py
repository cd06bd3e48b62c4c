"""The one writer of a campaign: batches and checkpoints while it runs, the file at the end."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
import numpy as np

from .batches import write_batch
from .errors import CampaignError
from .files import TEMPORARY_SUFFIX, HeldFile, writing
from .hdf5 import write_group
from .plan import Plan, Run
from .record import Arrays, Record, parse_layout
from .settings import digest
from .snapshot import Paused, Snapshot, batch_paths, hold_files, work_folder
from .tasks import Checkpoint

_BUFFER_BYTES = 1 << 24
_BUFFER_RUNS = 500
# A reader holds every batch open, so the smaller half is merged whenever there are this many.
_MOST_BATCHES = 48


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Hold the lock on a campaign, which the system releases however its holder ends."""
    folder = work_folder(path)
    lock = filelock.FileLock(folder / "lock", blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise CampaignError(
            f"Another process is already running the campaign in {path}. Wait for it, stop it, "
            "or choose another path."
        ) from None
    except OSError as error:
        raise CampaignError(f"Could not write in {folder}: {error.strerror or error}.") from error
    try:
        for stray in folder.glob(f"*{TEMPORARY_SUFFIX}"):
            stray.unlink()
        yield
    finally:
        # Unlinked while still held: whoever opened it meanwhile notices, and makes a new one.
        with suppress(OSError):
            (folder / "lock").unlink()
        lock.release()
        with suppress(OSError):
            folder.rmdir()


class WorkFolder:
    """Saves what arrives. `check` is called during long writes, and may raise to abandon one."""

    def __init__(
        self, path: Path, plan: Plan, paused: Mapping[Run, Paused], check: Callable[[], None]
    ) -> None:
        self._path, self._folder = path, work_folder(path)
        self._plan, self._check = plan, check
        self._records: dict[Run, Record] = {}
        self._errors: dict[Run, str] = {}
        self._bytes, self._saved_at = 0, time.monotonic()
        self._checkpoints = {run: item.path for run, item in paused.items()}
        self._write_batch({}, {})

    def add_result(self, run: Run, layout: str, arrays: Arrays) -> None:
        """Keep a finished run for the next batch."""
        readers = {name: values.__getitem__ for name, values in arrays.items()}
        self._records[run] = Record(parse_layout(layout), readers)
        self._bytes += sum(values.nbytes for values in arrays.values())

    def add_error(self, run: Run, error: str) -> None:
        """Keep a failure for the next batch."""
        self._errors[run] = error.encode(errors="replace").decode().replace("\0", "")

    def save_if_due(self, interval: float) -> None:
        """Write a batch if the last is `interval` seconds old, or if much is waiting."""
        full = self._bytes > _BUFFER_BYTES or len(self._records) >= _BUFFER_RUNS
        if (full or time.monotonic() - self._saved_at > interval) and self.save():
            self._merge_small_batches()

    def save(self) -> bool:
        """Write what is waiting, and return whether there was anything."""
        if not (self._records or self._errors):
            return False
        self._write_batch(self._records, self._errors)
        for run in self._records.keys() & self._checkpoints.keys():
            self._checkpoints.pop(run).unlink()
        self._records, self._errors = {}, {}
        self._bytes, self._saved_at = 0, time.monotonic()
        return True

    def _write_batch(
        self,
        records: dict[Run, Record],
        errors: dict[Run, str],
        check: Callable[[], None] = lambda: None,
    ) -> None:
        numbers = [int(item.stem.removeprefix("batch-")) for item in batch_paths(self._path)]
        target = self._folder / f"batch-{max(numbers, default=0) + 1:09d}.h5"
        with writing(target, "batch", self._folder, check) as (file, pause):
            write_batch(file, pause, self._plan, records, errors)

    def _merge_small_batches(self) -> None:
        batches = batch_paths(self._path)
        if len(batches) >= _MOST_BATCHES:
            small = sorted(batches, key=lambda item: item.stat().st_size)[: _MOST_BATCHES // 2]
            with Snapshot(HeldFile(item, "batch") for item in sorted(small)) as merged:
                self._write_batch(merged.records, merged.errors, self._check)
            for item in small:
                item.unlink()

    def save_checkpoint(self, run: Run, checkpoint: Checkpoint) -> None:
        """Replace the checkpoint of an unfinished run."""
        target = self._folder / f"checkpoint-{digest(run.identity):016x}.h5"
        about = [run.name, run.labels, self._plan.sweeps(run.name), checkpoint.progress]
        with writing(target, "checkpoint", self._folder) as (file, _):
            file["state"] = np.frombuffer(checkpoint.state, np.uint8)
            file.attrs.update(run=json.dumps(about), instance_checksum=checkpoint.checksum)
        self._checkpoints[run] = target

    def checkpoint(self, run: Run) -> Checkpoint | None:
        """The last checkpoint of a run, if it has one."""
        if run not in self._checkpoints:
            return None
        held = HeldFile(self._checkpoints[run], "checkpoint")
        return Checkpoint(held.file["state"][()].tobytes(), held.file.attrs["instance_checksum"])

    def finish(self) -> None:
        """Stream everything into the campaign's file, then delete what that makes redundant."""
        self.save()
        with Snapshot(hold_files(self._path)) as snapshot:
            with writing(self._path, "campaign", self._folder, self._check) as (file, pause):
                for place, data in snapshot.groups().items():
                    group = file["/"] if place == "/" else file.create_group(place, True)
                    write_group(group, data, pause)
            for run in self._checkpoints.keys() - snapshot.errors.keys():
                self._checkpoints.pop(run).unlink()
        batches = batch_paths(self._path)
        if self._checkpoints:
            # Failed runs keep their checkpoints, and so need a batch to say whose those are.
            self._write_batch({}, {})
        for item in batches:
            item.unlink()

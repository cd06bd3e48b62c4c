"""One writer for each campaign, under a lock that does not outlive its holder."""

import errno
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from ..errors import CampaignError
from .files import TEMPORARY_SUFFIX, work_folder

# What `flock` raises on file systems that lack it, such as some Lustre and NFS mounts.
_NO_FLOCK = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP}
_LEASE_SECONDS = 30.0


@contextmanager
def sole_writer(path: Path) -> Iterator[Callable[[], None]]:
    """Hold the lock on a campaign. Yields a function that raises if the lock has been lost."""
    folder = work_folder(path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = _acquire(folder)
    except filelock.Timeout:
        raise CampaignError(
            f"Another process is already running the campaign in {path}. Wait for it, stop it, "
            "or choose another path."
        ) from None
    except OSError as error:
        raise CampaignError(f"Could not write in {folder}: {error.strerror or error}.") from error

    def check() -> None:
        if isinstance(lock, filelock.SoftFileLease) and lock.compromise:
            raise CampaignError(
                f"The lock on {path} lapsed while this process stood still, and another may have "
                "taken over. What was saved is intact: run again to resume."
            )

    try:
        for stray in folder.glob(f"*{TEMPORARY_SUFFIX}"):
            stray.unlink()
        yield check
    finally:
        # Unlinked while still held: whoever opened it meanwhile notices, and makes a new one.
        with suppress(OSError):
            (folder / "lock").unlink()
        lock.release()
        with suppress(OSError):
            folder.rmdir()


def _acquire(folder: Path) -> filelock.BaseFileLock:
    """Take the system's lock or, where there is none, a marker file that expires unless renewed.

    filelock's own substitute is a marker that a killed job on another host would leave for ever.
    """
    lock: filelock.BaseFileLock = filelock.FileLock(folder / "lock", fallback_to_soft=False)
    try:
        lock.acquire(blocking=False)
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        lock = filelock.SoftFileLease(folder / "lease", lease_duration=_LEASE_SECONDS)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            print(f"Waiting to see whether the last writer in {folder} is alive.", file=sys.stderr)
            lock.acquire(timeout=1.1 * _LEASE_SECONDS)
    return lock

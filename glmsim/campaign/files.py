"""HDF5 files that appear whole or not at all, and readers that keep the file they opened.

HDF5 is handed Python file objects throughout. It then takes no file locks, so that readers and
the writer never wait for each other, and it never sees a failed write, from which it does not
recover.
"""

import io
import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from .errors import CampaignError

FORMAT_VERSION = 1
TEMPORARY_SUFFIX = ".partial"

# Bytes written between two calls of fsync, so that the last call cannot delay a stop.
_SYNC_BYTES = 1 << 26


def full_path(path: str | os.PathLike[str]) -> Path:
    """A path with links followed, so that each file has one work folder and one lock."""
    return Path(path).expanduser().resolve()


class _Sink(io.FileIO):
    """A file that keeps its first write error for later, and reaches the disk as it grows."""

    error: OSError | None = None
    _unsynced = 0

    def write(self, data: Any) -> int:
        view = memoryview(data).cast("B")
        with self._keeping_error():
            written = 0
            while written < len(view) and self.error is None:
                written += super().write(view[written:])
            self._unsynced += written
            if self._unsynced > _SYNC_BYTES:
                os.fsync(self.fileno())
                self._unsynced = 0
        return len(view)

    def truncate(self, size: int | None = None) -> int:
        with self._keeping_error():
            return super().truncate(size)
        return 0

    @contextmanager
    def _keeping_error(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.error = self.error or error


@contextmanager
def writing(
    path: Path, kind: str, scratch: Path, check: Callable[[], None] = lambda: None
) -> Iterator[tuple[h5py.File, Callable[[], None]]]:
    """Write an HDF5 file in the folder `scratch`, and move it to `path` once it is on disk.

    Yields the file and a function to call between large writes. That function raises if the disk
    is full or if `check` does, and `path` is then left as it was.
    """
    temporary = scratch / f"{path.name}.{os.getpid()}{TEMPORARY_SUFFIX}"

    def pause() -> None:
        if sink.error:
            raise sink.error
        check()

    try:
        with _Sink(temporary, "w+") as sink:
            with h5py.File(sink, "w", track_order=True, rdcc_nbytes=0) as file:
                file.attrs.update(format=f"glmsim {kind}", format_version=FORMAT_VERSION)
                yield file, pause
            pause()
            os.fsync(sink.fileno())
        temporary.replace(path)
        _sync_folder(path.parent)
    except OSError as error:
        raise CampaignError(
            f"Could not write {path}: {error.strerror or error}. What was saved before is "
            "intact: make room on the disk, or mend its permissions, and run again."
        ) from error
    finally:
        temporary.unlink(missing_ok=True)


def _sync_folder(folder: Path) -> None:
    """Make a rename durable before the files that it supersedes are deleted."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


class HeldFile:
    """One of our HDF5 files, held open so that a file renamed over it is never read instead.

    It closes when the last array that reads from it is dropped.
    """

    def __init__(self, path: Path, *kinds: str) -> None:
        self.path = path
        self._stream = path.open("rb")
        self._stamp = self._current_stamp()
        try:
            self.file = h5py.File(self._stream, "r", rdcc_nbytes=1 << 20)
        except OSError as error:
            self._stream.close()
            raise ValueError(
                f"{path} is truncated, damaged or not an HDF5 file ({error}). It was left as it "
                "is: restore it from a copy, or move it away."
            ) from error
        self.close = weakref.finalize(self, _close, self.file, self._stream)
        self.kind = self._checked_kind(kinds)

    def _checked_kind(self, kinds: tuple[str, ...]) -> str:
        found = str(self.file.attrs.get("format"))
        if found not in [f"glmsim {kind}" for kind in kinds]:
            holds = f", but a {found} for gs.load" if found.startswith("glmsim ") else ""
            raise ValueError(
                f"{self.path} is not a glmsim {kinds[0]} file{holds}. It was left as it is."
            )
        version = self.file.attrs.get("format_version", 0)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"{self.path} has format version {version}, and this glmsim reads up to version "
                f"{FORMAT_VERSION}. Upgrade glmsim to open it."
            )
        return found.removeprefix("glmsim ")

    def _current_stamp(self) -> tuple[int, int]:
        status = os.fstat(self._stream.fileno())
        return status.st_size, status.st_mtime_ns

    def read(self, dataset: h5py.Dataset, where: tuple[Any, ...]) -> Any:
        """Read part of one of the file's datasets, unless the file was changed in place."""
        if self._current_stamp() != self._stamp:
            raise ValueError(f"{self.path} has changed since it was loaded. Load it again.")
        return dataset[where]


def _close(file: h5py.File, stream: io.BufferedReader) -> None:
    file.close()
    stream.close()

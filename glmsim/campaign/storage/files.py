"""HDF5 files that appear whole or not at all, and readers that keep the file they opened.

HDF5 is handed Python file objects throughout. It then takes no file locks, so that readers and
the writer never wait for each other, and it never sees a failed write, from which it does not
recover.
"""

import errno
import os
import shutil
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import h5py

from ..errors import CampaignError, UnreadableFile
from .streams import Sink, Source

FORMAT_VERSION = 1
TEMPORARY_SUFFIX = ".partial"
#: The largest piece of an array that is written, checked and cached as one.
CHUNK_BYTES = 1 << 18

# What h5py, json and NumPy raise when they meet bytes other than those that were written.
_SIGNS_OF_DAMAGE = (
    OSError,
    RuntimeError,
    LookupError,
    ValueError,
    TypeError,
    AttributeError,
    OverflowError,
)


def full_path(path: str | os.PathLike[str]) -> Path:
    """A path with links followed, so that each file has one work folder and one lock."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be the name of a file, not a {type(path).__name__}")
    return Path(os.path.realpath(Path(path).expanduser()))


def work_folder(path: Path) -> Path:
    """The folder that holds the batches and checkpoints of an unfinished campaign."""
    return path.parent / f"{path.name}.work"


def work_files(path: Path, pattern: str) -> list[Path]:
    """The files in a campaign's work folder whose names match a pattern, in order."""
    try:
        return sorted(item for item in work_folder(path).iterdir() if item.match(pattern))
    except (FileNotFoundError, NotADirectoryError):
        return []


@contextmanager
def writing(
    path: Path,
    kind: str,
    scratch: Path,
    check: Callable[[], None] = lambda: None,
    like: Path | None = None,
) -> Iterator[tuple[h5py.File, Callable[[], None]]]:
    """Write an HDF5 file in the folder `scratch`, and move it to `path` once it is on disk.

    Yields the file and a function to call between large writes. That function raises if the disk
    is full or if `check` does, and `path` is then left as it was. The file gets the permissions
    of `like`, or else of the file that it replaces.
    """
    temporary = scratch / f"{path.name}.{os.getpid()}{TEMPORARY_SUFFIX}"

    def pause() -> None:
        if sink.error:
            raise _not_written(path, sink.error) from sink.error
        check()

    try:
        with Sink(temporary, "w+") as sink:
            _copy_permissions(like or path, temporary)
            # In the format of HDF5 1.10, all that describes an array carries a checksum. The first
            # block stays that of 1.8: a later one bars readers once any writer has been killed.
            h5py.File(sink, "w", libver=("v108", "v108"), track_order=True).close()
            pause()
            with h5py.File(sink, "r+", libver=("v110", "v110"), rdcc_nbytes=0) as file:
                file.attrs.update(format=f"glmsim {kind}", format_version=FORMAT_VERSION)
                yield file, pause
            pause()
            os.fsync(sink.fileno())
        _despite_readers(path, lambda: temporary.replace(path))
        _sync_folder(path.parent)
    except OSError as error:
        raise _not_written(path, error) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def _not_written(path: Path, error: OSError) -> CampaignError:
    remedy = "make room on the disk"
    if isinstance(error, PermissionError) or error.errno == errno.EROFS:
        remedy = "mend the permissions or close the program that has the file open"
    elif error.errno == errno.ENAMETOOLONG:
        remedy = "choose a shorter name"
    elif isinstance(error, FileNotFoundError):
        return CampaignError(f"Could not write {path}: its folder was moved or deleted meanwhile.")
    return CampaignError(
        f"Could not write {path}: {error.strerror or error}. What was saved before is intact: "
        f"{remedy}, and run again."
    )


def _copy_permissions(source: Path, target: Path) -> None:
    """Copy the group, owner, mode and access lists, as far as this user and file system may."""
    if os.name == "posix" and source.exists():
        status = source.stat()
        for owner in [(-1, status.st_gid), (status.st_uid, -1)]:
            with suppress(OSError):
                os.chown(target, *owner)
        with suppress(OSError):
            shutil.copystat(source, target)


def _sync_folder(folder: Path) -> None:
    """Make a rename durable before the files that it supersedes are deleted."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            # Some network file systems cannot flush a folder.
            if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):
                raise
        finally:
            os.close(descriptor)


def remove(path: Path) -> None:
    """Delete a file whose content is saved elsewhere. One that will not go does no harm."""
    with suppress(FileNotFoundError, PermissionError):
        _despite_readers(path, path.unlink)


def _despite_readers(path: Path, change: Callable[[], object]) -> None:
    """Replace or delete a file, which Windows allows only once loaded results let go of it."""
    try:
        change()
    except PermissionError:
        for held in [held for held in _HELD if held.path == path]:
            held.close()
        change()


class HeldFile:
    """One of our HDF5 files, held open so that a file renamed over it is never read instead.

    It closes when the last array that reads from it is dropped, or at the end of a `with` block.
    """

    def __init__(self, path: Path, *kinds: str) -> None:
        self.path, self.kind = path, kinds[0]
        self._stream = Source(path.open("rb", buffering=0))
        self._stamp = self._current_stamp()
        # Each open array has a cache of its own, and batches are open by the dozen.
        cache = 0 if self.kind == "batch" else CHUNK_BYTES
        try:
            self.file = h5py.File(self._stream, "r", rdcc_nbytes=cache)
        except _SIGNS_OF_DAMAGE as error:
            self._stream.close()
            raise self._unreadable("truncated, damaged or not an HDF5 file", error) from error
        self.close = weakref.finalize(self, _close, self.file, self._stream)
        _HELD.add(self)
        with self.reading():
            self.kind = self._checked_kind(kinds)

    def _checked_kind(self, kinds: tuple[str, ...]) -> str:
        attrs = self.file.attrs
        # Unlike `get`, this tells an attribute that is absent from one that cannot be read.
        found = str(attrs["format"]) if "format" in list(attrs) else ""
        if found not in [f"glmsim {kind}" for kind in kinds]:
            holds = f", but a {found} for gs.load" if found.startswith("glmsim ") else ""
            holds = holds if found else ", or is damaged: it has no attribute 'format'"
            raise UnreadableFile(
                f"{self.path} is not a glmsim {kinds[0]} file{holds}. It was left as it is."
            )
        if (version := attrs["format_version"]) > FORMAT_VERSION:
            raise UnreadableFile(
                f"{self.path} has format version {version}, and this glmsim reads up to version "
                f"{FORMAT_VERSION}. Upgrade glmsim to open it."
            )
        return found.removeprefix("glmsim ")

    def _current_stamp(self) -> tuple[int, int]:
        status = os.fstat(self._stream.fileno())
        return status.st_size, status.st_mtime_ns

    def _unreadable(self, state: str, error: Exception) -> UnreadableFile:
        is_part = self.kind in ("batch", "checkpoint")
        remedy = "delete it to have its runs computed again" if is_part else "move it away"
        cause = f"a part is missing: {error.args[0]}" if isinstance(error, KeyError) else error
        return UnreadableFile(
            f"{self.path} is {state} ({cause}). It was left as it is: restore it from a copy, or "
            f"{remedy}."
        )

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Report whatever goes wrong in making sense of the file as damage to it."""
        try:
            yield
        except (UnreadableFile, CampaignError):
            raise
        except _SIGNS_OF_DAMAGE as error:
            raise self._unreadable("damaged", error) from error

    def read(self, dataset: h5py.Dataset, where: tuple[Any, ...]) -> Any:
        """Read part of one of the file's datasets, unless the file was changed in place."""
        if self._stream.closed or self._current_stamp() != self._stamp:
            raise UnreadableFile(f"{self.path} has changed since it was loaded. Load it again.")
        with self.reading():
            return dataset[where]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


_HELD: weakref.WeakSet[HeldFile] = weakref.WeakSet()


def _close(file: h5py.File, stream: Source) -> None:
    file.close()
    stream.close()

"""The Python file objects through which HDF5 reaches the disk, and which shield it from faults."""

import io
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# Bytes written between two calls of fsync, so that the last call cannot delay a stop.
_SYNC_BYTES = 1 << 26
# HDF5 keeps texts in "global heap collections". Each opens with this signature and its size, and
# each text in it with its number and its size. Number 0 is the free space at the end.
_HEAP_SIGNATURE = b"GCOL\x01\0\0\0"
_HEAP_HEADER = struct.Struct("<H6xQ")


class Sink(io.FileIO):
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


class Source(io.BufferedReader):
    """A file that withholds a damaged heap of texts, on which HDF5 would loop for ever."""

    def readinto(self, buffer: Any) -> int:
        start, view = self.tell(), memoryview(buffer).cast("B")
        count = super().readinto(view)
        if count >= _HEAP_HEADER.size and view[:8] == _HEAP_SIGNATURE:
            size = _HEAP_HEADER.unpack_from(view)[1]
            self.seek(start)
            _check_heap(self.read(min(size, os.fstat(self.fileno()).st_size)))
            self.seek(start + count)
        return count


def _check_heap(heap: bytes) -> None:
    place = header = _HEAP_HEADER.size
    while place + header <= len(heap):
        number, size = _HEAP_HEADER.unpack_from(heap, place)
        step = header + size + -size % 8 if number else size
        if not header <= step <= len(heap) - place:
            raise OSError("some of its texts were overwritten")
        place += step

"""Limits that turn a cycle or an absurd declared size into an error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ._error import Error

# The Rust library nests values up to this depth by default.
MAX_VALUE_DEPTH = 256
# A level of a value can take several objects, since options and markers have groups of their own.
MAX_OBJECT_DEPTH = 4 * MAX_VALUE_DEPTH
FRAMES_PER_OBJECT = 10
# Python's usual recursion limit has room for so many levels.
SHALLOW_DEPTH = 40

# What a load is charged for a value that takes no room in the file, such as a none.
EMPTY_VALUE_BYTES = 16


class Budget:
    """What one load may still take. The defaults are those of the Rust library."""

    def __init__(self, file_size: int, max_bytes: int | None) -> None:
        if max_bytes is None:
            start = min(file_size, 256 << 10)
            max_bytes = (64 << 20) + 4096 * start + 256 * (file_size - start)
        self._max_bytes = max_bytes
        self._bytes_left = max_bytes
        self._objects_left = 10_000 + file_size // 8

    def spend(self, byte_count: int) -> None:
        self._bytes_left -= byte_count
        if self._bytes_left < 0:
            raise Error(
                f"{byte_count} more bytes would exceed the limit of {self._max_bytes} for this file; "
                "`max_bytes` raises it"
            )

    def spend_on_empty_values(self, count: int) -> None:
        self.spend(count * EMPTY_VALUE_BYTES)

    def spend_on_object(self) -> None:
        self._objects_left -= 1
        if self._objects_left < 0:
            raise Error("the file's links lead to far more objects than it has room for")


@contextmanager
def room_to_recurse(depth: int) -> Iterator[None]:
    """Raises Python's recursion limit while an unusually deep value is worked on.

    The limit belongs to the whole process, so ordinary values leave it alone.
    """
    if depth != SHALLOW_DEPTH:
        yield
        return
    extra_frames = FRAMES_PER_OBJECT * MAX_OBJECT_DEPTH
    sys.setrecursionlimit(sys.getrecursionlimit() + extra_frames)
    try:
        yield
    finally:
        sys.setrecursionlimit(sys.getrecursionlimit() - extra_frames)

"""Flags by which the readers and the writer of a file see each other.

A flag is a shared lock on one byte far beyond the file's end. It stays up until the file is closed.
"""

import struct
import sys
import time
from contextlib import suppress
from io import FileIO

WRITER = 1 << 62
# A save is about to rename another file over this one, so no writer may start.
REPLACER = WRITER + 1
JOURNAL_IS_SOUND = WRITER + 2
# A reader adds the number of its generation.
READERS = WRITER + (1 << 60)

# A writer forbids flags while it cuts its journal off, which can take seconds on a busy disk.
PAUSE_SECONDS = 0.01
MAX_TRIES = 1000

if sys.platform == "linux":
    import fcntl

    # `struct flock`: the kind of lock, what its start counts from, its start, its length, and a process.
    LOCK = struct.Struct("hhqqi4x")

    def raise_flag(file: FileIO, flag: int) -> bool:
        """Raises a flag, and tells whether that was possible."""
        # An error means that the file system has no locks.
        with suppress(OSError):
            for _ in range(MAX_TRIES):
                if _try_to_raise(file, flag):
                    return True
                # A lock on all bytes is another tool's, and may stay for long.
                if _start_of_lock_on(file, flag) == 0:
                    break
                time.sleep(PAUSE_SECONDS)
        return False

    def _try_to_raise(file: FileIO, flag: int) -> bool:
        try:
            fcntl.fcntl(file, fcntl.F_OFD_SETLK, LOCK.pack(fcntl.F_RDLCK, 0, flag, 1, 0))
        except (BlockingIOError, PermissionError):
            return False
        return True

    def lower_flag(file: FileIO, flag: int) -> None:
        fcntl.fcntl(file, fcntl.F_OFD_SETLK, LOCK.pack(fcntl.F_UNLCK, 0, flag, 1, 0))

    def is_raised(file: FileIO, flag: int) -> bool:
        """Tells whether another opening of the file has raised a flag."""
        try:
            return _start_of_lock_on(file, flag) is not None
        except OSError:
            # The file system has no locks.
            return False

    def _start_of_lock_on(file: FileIO, flag: int) -> int | None:
        """Returns where another opening's lock on a flag starts, if there is one."""
        obstacle = fcntl.fcntl(file, fcntl.F_OFD_GETLK, LOCK.pack(fcntl.F_WRLCK, 0, flag, 1, 0))
        kind, _, start, _, _ = LOCK.unpack(obstacle)
        return None if kind == fcntl.F_UNLCK else int(start)

    def keep_other_tools_from_writing(file: FileIO) -> None:
        """Takes the lock that libhdf5's readers take. If a writer was there first, the file is read as it is."""
        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)

else:
    # Elsewhere no flag is raised, and a load fails if the file changes under it.

    def raise_flag(file: FileIO, flag: int) -> bool:
        return False

    def lower_flag(file: FileIO, flag: int) -> None:
        raise AssertionError("no flag can have been raised")

    def is_raised(file: FileIO, flag: int) -> bool:
        return False

    def keep_other_tools_from_writing(file: FileIO) -> None:
        pass

"""Flags by which the readers and the writer of a file see each other.

A flag is a shared lock on one byte far beyond the file's end. It stays up until the file is closed.
"""

import errno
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

# Seconds to wait before each new try at a flag that a writer forbids for a moment.
PAUSES = (0.001, 0.004, 0.016, 0.064, 0.256)

if sys.platform == "linux":
    import fcntl

    # `struct flock`: the kind of lock, what its start counts from, its start, its length, and a process.
    LOCK = struct.Struct("hhqqi4x")

    def raise_flag(file: FileIO, flag: int) -> bool:
        """Raises a flag, and tells whether that was possible."""
        for pause in PAUSES:
            try:
                fcntl.fcntl(file, fcntl.F_OFD_SETLK, LOCK.pack(fcntl.F_RDLCK, 0, flag, 1, 0))
            except OSError as error:
                if error.errno not in (errno.EAGAIN, errno.EACCES):
                    return False
                time.sleep(pause)
            else:
                return True
        return False

    def lower_flag(file: FileIO, flag: int) -> None:
        fcntl.fcntl(file, fcntl.F_OFD_SETLK, LOCK.pack(fcntl.F_UNLCK, 0, flag, 1, 0))

    def is_raised(file: FileIO, flag: int) -> bool:
        """Tells whether another opening of the file has raised a flag."""
        try:
            obstacle = fcntl.fcntl(file, fcntl.F_OFD_GETLK, LOCK.pack(fcntl.F_WRLCK, 0, flag, 1, 0))
        except OSError:
            # The file system has no locks.
            return False
        return bool(LOCK.unpack(obstacle)[0] != fcntl.F_UNLCK)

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

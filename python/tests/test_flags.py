"""Loads that cannot raise their flag, or cannot at once."""

import fcntl
import os
import threading
from io import FileIO
from pathlib import Path

import numpy as np
import pytest
from serde_hdf5 import Error, save
from serde_hdf5._file import flags
from serde_hdf5._file.snapshot import Snapshot


def lock_from(path: Path, start: int) -> FileIO:
    """Locks all bytes from `start` on, until the result is closed."""
    file = FileIO(path, "r+")
    fcntl.fcntl(file, fcntl.F_OFD_SETLK, flags.LOCK.pack(fcntl.F_WRLCK, 0, start, 0, 0))
    return file


def test_a_reader_without_a_flag_notices_an_edit_that_has_come_and_gone(path: Path) -> None:
    save(path, np.zeros(5000))
    os.utime(path, (0, 0))
    with lock_from(path, 0) as writer, FileIO(path) as file:
        snapshot = Snapshot(file)
        os.pwrite(writer.fileno(), b"new", 10_000)
        with pytest.raises(Error, match="edited while it was read"):
            snapshot.readall()


def test_a_reader_waits_for_a_writer_that_is_slow_to_close(path: Path) -> None:
    save(path, np.zeros(5000))
    closing_writer = lock_from(path, flags.READERS)
    threading.Timer(1, closing_writer.close).start()
    with FileIO(path) as file, FileIO(path) as next_writer:
        Snapshot(file)
        assert closing_writer.closed
        assert flags.is_raised(next_writer, flags.READERS)

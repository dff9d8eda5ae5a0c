"""The function `load`."""

import os
import stat
from io import FileIO
from typing import Any

import h5py

from .._error import Error
from .._file.seal import CheckedSnapshot, broken
from .._file.snapshot import Snapshot
from .._limits import Budget
from .._names import FILETYPE_PREFIX
from .lone import read_lone
from .paths import parse_path
from .stored import Reading


def load(path: str | os.PathLike[str], at: str = "", *, check_seal: bool = True, max_bytes: int | None = None) -> Any:
    """Returns the value in an HDF5 file, or the part of it `at` a path such as `layers/0/weights`.

    A file that a Rust program is editing loads as it was after one of that program's calls.

    What is read is checked against the file's seal, unless `check_seal` is false. `max_bytes` replaces
    the limit on the data that a file of this size may declare.

    Raises `Error` for a file that cannot be loaded, and `OSError` for one that cannot be opened.
    """
    name = os.fspath(path)
    try:
        # Opening a pipe would wait for its other end.
        if not stat.S_ISREG(os.stat(name).st_mode):
            raise Error("this is not a regular file")
        with FileIO(name) as file:
            snapshot = CheckedSnapshot(file) if check_seal else Snapshot(file)
            with _open(snapshot) as hdf5_file:
                _check_ending(snapshot, hdf5_file)
                reading = Reading(hdf5_file, Budget(snapshot.size, max_bytes))
                return read_lone(reading.root(), parse_path(at))
    except Error as error:
        error.file = name
        raise


def _check_ending(snapshot: Snapshot, file: h5py.File) -> None:
    """Only a seal or a journal follows the data of our files."""
    if not isinstance(snapshot, CheckedSnapshot) or snapshot.seal is not None or snapshot.tail_bytes == 0:
        return
    if str(file.attrs.get("filetype")).startswith(FILETYPE_PREFIX):
        raise broken(f"the {snapshot.tail_bytes} bytes after the HDF5 data are no whole seal")


def _open(snapshot: Snapshot) -> h5py.File:
    try:
        return h5py.File(snapshot, "r")
    except (OSError, ValueError, OverflowError) as cause:
        raise Error(f"this is not a whole HDF5 file: {cause}") from cause

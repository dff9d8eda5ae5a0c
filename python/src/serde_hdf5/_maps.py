"""The files that this process has mapped. An edit in place would change the arrays under their owner."""

import os
import weakref

from . import _engine
from ._error import Error

# The device and the inode of a file.
Identity = tuple[int, int]

_maps: weakref.WeakKeyDictionary[_engine.Memory, Identity] = weakref.WeakKeyDictionary()


def identity_of(path: str) -> Identity:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def note_map(memory: _engine.Memory, file: Identity) -> None:
    _maps[memory] = file


def check_is_not_mapped(file: Identity | None, name: str) -> None:
    if _maps and file in list(_maps.values()):
        raise Error(
            "arrays that were loaded with `mmap` still show this file, and an edit would change them", file=name
        )

"""The function `save`."""

import os
from typing import Any

import h5py
from h5py import h5f, h5fd, h5p

from .._error import Error
from .._file.atomic import Output, replacing
from .._limits import SHALLOW_DEPTH, room_to_recurse
from .lone import write_lone
from .simplify import Simplifier
from .slots import Slot, Writing


def save(path: str | os.PathLike[str], value: Any) -> None:
    """Saves a value as a sealed HDF5 file that a derived Rust type loads.

    The path always holds the whole old file or the whole new one, which is on the disk when this returns.

    Raises `Error` for a value that cannot be saved, and `OSError` if the system refuses.
    """
    name = os.fsdecode(path)
    try:
        simplifier = Simplifier()
        simplified = simplifier.simplify(value)
        with replacing(name) as output:
            with _create(output) as file, room_to_recurse(min(simplifier.greatest_depth, SHALLOW_DEPTH)):
                writing = Writing(file)
                root = writing.root()
                write_lone(Slot(root, None), simplified)
                root.set_marker("filetype", writing.filetype)
            output.seal()
    except Error as error:
        error.file = name
        raise
    except OSError as error:
        # The user knows nothing of the temporary file.
        if error.errno is not None:
            error.filename = name
        raise


def _create(output: Output) -> h5py.File:
    """Creates a file in the 1.8 format. `h5py.File` would give the root a timestamp in older versions of h5py."""
    access = h5p.create(h5p.FILE_ACCESS)
    access.set_fileobj_driver(h5fd.fileobj_driver, output)
    access.set_libver_bounds(h5f.LIBVER_V18, h5f.LIBVER_V18)
    creation = h5p.create(h5p.FILE_CREATE)
    creation.set_link_creation_order(h5p.CRT_ORDER_TRACKED)
    creation.set_attr_creation_order(h5p.CRT_ORDER_TRACKED)
    creation.set_obj_track_times(False)
    return h5py.File(h5f.create(repr(output).encode(), h5f.ACC_TRUNC, fapl=access, fcpl=creation))

"""The calls of h5py's own libhdf5 that h5py does not offer."""

import ctypes
from pathlib import Path

import h5py

_library = ctypes.CDLL(str(next((Path(h5py.__file__).parent.parent / "h5py.libs").glob("libhdf5-*"))))


def call(name, *arguments):
    """Calls a function. An integer is passed in 64 bits, and an h5py identifier as its number."""

    def convert(argument):
        argument = getattr(argument, "id", argument)
        return ctypes.c_int64(argument) if isinstance(argument, int) else argument

    function = getattr(_library, name)
    function.restype = ctypes.c_int
    assert function(*map(convert, arguments)) >= 0, name


def constant(name):
    """A predefined identifier, such as H5T_STD_REF."""
    return ctypes.c_int64.in_dll(_library, f"{name}_g").value

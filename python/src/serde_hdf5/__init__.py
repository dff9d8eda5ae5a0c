"""Load and save the HDF5 files of the Rust library serde-hdf5."""

from ._error import Error
from ._read.load import load
from ._serde import shared, trait_object, type_name, variant, versioned
from ._table import Table
from ._values import Pairs, Some
from ._write.save import save

__all__ = [
    "Error",
    "Pairs",
    "Some",
    "Table",
    "load",
    "save",
    "shared",
    "trait_object",
    "type_name",
    "variant",
    "versioned",
]

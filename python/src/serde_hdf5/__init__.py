"""Save models and training state as plain HDF5 files that check themselves, and that Rust loads."""

from ._archive import Archive, open
from ._checkpoints import Checkpoints
from ._entry import Entry
from ._error import Error
from ._front import load, save
from ._parts import Mark, Pairs, Some
from ._serde import shared, trait_object, type_name, variant, versioned
from ._table import Table

__all__ = [
    "Archive",
    "Checkpoints",
    "Entry",
    "Error",
    "Mark",
    "Pairs",
    "Some",
    "Table",
    "load",
    "open",
    "save",
    "shared",
    "trait_object",
    "type_name",
    "variant",
    "versioned",
]

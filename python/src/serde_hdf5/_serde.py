"""Functions that spell Rust's enums, trait objects, versions and shared values."""

from typing import Any

import numpy as np

from ._columns import is_frame, table_of_frame
from ._marks import as_shared, checked_type_name, checked_version, marked, marks_of, notes_of
from ._parts import UNIT, Mark
from ._table import Table


def variant(name: str, /, *items: Any, **fields: Any) -> Any:
    """Returns a variant of a Rust enum, in the shape that `load` gives it.

    >>> variant("Stop"), variant("Scale", 2.0), variant("Move", x=1, y=2)
    ('Stop', {'Scale': 2.0}, {'Move': {'x': 1, 'y': 2}})
    """
    if items and fields:
        raise TypeError("a variant has either items or named fields")
    if fields:
        return {name: fields}
    if len(items) == 1:
        return {name: items[0]}
    if items:
        return {name: list(items)}
    return name


def trait_object(name: str, value: Any = UNIT) -> Any:
    """Returns a value that loads as a `Box<dyn Trait>`, of the type that is registered under `name`.

    A unit struct needs no value.
    """
    return marked(Mark.TYPE, checked_type_name(name, ValueError), value)


def type_name(value: object) -> str | None:
    """Returns the registered name of a trait object's type, or `None` for any other value."""
    return marks_of(value).get(Mark.TYPE)


def versioned(version: int, value: Any) -> Any:
    """Returns a value for a Rust type that declares this version. Any other value is of version 1.

    For a `Table` or a DataFrame, it is the version of each record.
    """
    version = checked_version(version, ValueError)
    if is_frame(value):
        value = table_of_frame(value)
    if not isinstance(value, Table):
        return marked(Mark.VERSION, version, value)
    table = value.copy()
    table.pop(Mark.VERSION, None)
    rows = max(map(len, table.values()), default=0)
    table[Mark.VERSION] = np.full(rows, version)
    return table


def shared(value: Any) -> Any:
    """Returns a value that is stored once however many places hold it, as Rust's `Shared` is."""
    is_shared = notes_of(value).is_shared if type(value) is np.ndarray else Mark.SHARED in marks_of(value)
    return value if is_shared else as_shared(value)

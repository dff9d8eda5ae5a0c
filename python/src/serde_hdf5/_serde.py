"""Functions that spell Rust's enums, trait objects, versions and shared values."""

from dataclasses import replace
from typing import Any

from ._marks import Marks, mark, marks_of
from ._table import Table, table_of, with_record_marks
from ._values import UNIT
from ._write.frames import is_frame, records_of_frame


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
    if not isinstance(name, str) or "\0" in name:
        raise ValueError(f"the name of a type is text without NUL, and not {name!r}")
    return mark(value, Marks(type_name=name))


def type_name(value: object) -> str | None:
    """Returns the registered name of a trait object's type, or `None` for any other value."""
    return marks_of(value).type_name


def versioned(version: int, value: Any) -> Any:
    """Returns a value for a Rust type that declares this version. Any other value is of version 1.

    For a `Table` or a DataFrame, it is the version of each record.
    """
    if not 1 <= version < 1 << 32:
        raise ValueError(f"a version is a `u32` from 1 on, and not {version}")
    marks = Marks(version=version)
    if is_frame(value):
        return table_of(replace(records_of_frame(value), marks=marks))
    if isinstance(value, Table):
        return with_record_marks(value, marks)
    return mark(value, marks)


def shared(value: Any) -> Any:
    """Returns a value that is stored once however many places hold it, as Rust's `Shared` is."""
    if marks_of(value).shared:
        return value
    return mark(value, Marks(shared=True))

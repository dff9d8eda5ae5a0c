"""What the markers `$form`, `$type` and `$version` make of a column."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _names as names
from .._columns import Column, Numbers, Records, Values
from .._error import Error
from .._marks import NO_MARKS, Marks, mark, mark_array, marks_of
from .._values import Row
from .stored import Object


def with_form(column: Column, stored: Object) -> Column:
    """Applies the forms that are defined on values, however those are stored."""
    form = stored.form
    if form is None:
        return column
    if form in names.ARRAY_FORMS and isinstance(column, Numbers):
        return replace(column, form=form)
    if form == "row" and not stored.reading.is_in_tree:
        raise Error("a row number stands outside a tree")
    return Values([formed(value, form) for value in column.values()])


def formed(value: Any, form: str | None) -> Any:
    """Does the same for one value."""
    if form is None:
        return value
    if form == "bytes":
        return _bytes_of(value)
    if form == "text":
        return _bytes_of(value).decode()
    if form == "link" and isinstance(value, str):
        return mark(value, Marks(form=form))
    if form == "row" and isinstance(value, int):
        return Row(value)
    if form == "tuple" and isinstance(value, dict):
        return list(value.values())
    if form == "tuple" and isinstance(value, list):
        # The compounds of further axes have become tuples as they were decoded.
        return value
    if form == "attributed" and _has_fields(value, "value", "attributes"):
        return mark(value["value"], Marks(attributes=dict(value["attributes"])))
    if form in names.ARRAY_FORMS and _has_fields(value, "shape", "data"):
        return _shaped(value["shape"], value["data"], form)
    if form in names.ARRAY_FORMS and isinstance(value, list | int):
        # NumPy has no 128-bit integers, so an array of them is nested lists.
        return value
    raise Error(f"the form {form!r} does not fit what is stored")


def _has_fields(value: Any, *fields: str) -> bool:
    return isinstance(value, dict) and all(field in value for field in fields)


def _bytes_of(value: Any) -> bytes:
    if not isinstance(value, np.ndarray) or value.ndim != 1 or (value.size and value.dtype != np.uint8):
        raise Error("expected a sequence of `u8`")
    return value.tobytes()


def _shaped(sizes: Any, data: Any, form: str) -> Any:
    shape = [int(size) for size in sizes]
    if min(shape, default=0) < 0 or math.prod(shape) != len(data):
        raise Error(f"an array of shape {shape} has {len(data)} elements")
    if isinstance(data, list):
        return np.array(data, object).reshape(shape).tolist()
    return mark_array(np.asarray(data).reshape(shape), form, marks_of(data).element)


def with_row_marks(column: Column, marks: Marks) -> Column:
    """Gives each row a type's name and a version. Trait objects are no table, since their types may differ."""
    if marks == NO_MARKS:
        return column
    if isinstance(column, Records) and column.marks == NO_MARKS and marks.type_name is None:
        return replace(column, marks=marks)
    return Values([mark(value, marks) for value in column.values()])

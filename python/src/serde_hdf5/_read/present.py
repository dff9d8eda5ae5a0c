"""Which Python type a sequence gets."""

from itertools import pairwise
from typing import Any

import numpy as np

from .._cells import cells_of
from .._columns import Column, Numbers, Records
from .._marks import MAP_FORM, Marks, mark_array, with_marks
from .._table import table_of
from .._values import Pairs, scalars
from .sparse import SparseRows


def sequence_of(column: Column) -> Any:
    """Returns a whole column as an array, a table, a sparse matrix or a list."""
    if isinstance(column, Numbers) and column.form is None:
        return mark_array(column.data, None, column.element)
    if isinstance(column, Records) and column.fields:
        return table_of(column)
    if isinstance(column, SparseRows):
        return column.sequence(0, len(column))
    return column.values()


def table_column_of(column: Column) -> Any:
    """Returns one field of a sequence of records. Arrays of one shape stay one array."""
    if isinstance(column, Numbers):
        return mark_array(column.data, None, column.element)
    if isinstance(column, Records | SparseRows):
        return sequence_of(column)
    return cells_of(column)


def split(column: Column, offsets: list[int]) -> list[Any]:
    """Returns the sequences between the offsets. Records become lists of dicts here, and not many small tables."""
    bounds = pairwise(offsets)
    if isinstance(column, SparseRows):
        return [column.sequence(start, stop) for start, stop in bounds]
    if isinstance(column, Numbers) and column.form is None:
        data = column.data
        arrays = [data[start:stop] for start, stop in bounds]
        if column.element is None:
            return arrays
        return [mark_array(array, None, column.element) for array in arrays]
    items = column.values()
    return [items[start:stop] for start, stop in bounds]


def map_of(keys: list[Any], values: list[Any]) -> Any:
    """Returns a dict, or else the pairs if a dict cannot hold all the keys."""
    try:
        entries = dict(zip(map(_as_key, keys), values, strict=True))
    except TypeError:
        entries = {}
    if len(entries) < len(keys):
        return Pairs(zip(keys, values, strict=True))
    return with_marks(entries, Marks(form=MAP_FORM))


def _as_key(key: Any) -> Any:
    """Turns sequences into tuples, which can be hashed."""
    if type(key) is np.ndarray:
        key = scalars(key) if key.ndim == 1 else list(key)
    if type(key) is list:
        return tuple(map(_as_key, key))
    return key

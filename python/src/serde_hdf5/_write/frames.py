"""A pandas DataFrame as records."""

import sys
from typing import Any

from .._cells import column_from
from .._columns import Column, Records
from .._error import Error
from .._table import FieldPath, nest


def is_frame(value: object) -> bool:
    """Tells whether a value is a DataFrame, without the cost of importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame)


def has_own_index(frame: Any) -> bool:
    """Tells whether the index of a DataFrame or a Series says more than the position of each row."""
    import pandas

    index = frame.index
    if any(name is not None for name in index.names):
        return True
    return len(index) > 0 and not (index.dtype.kind in "iu" and index.equals(pandas.RangeIndex(len(index))))


def records_of_frame(frame: Any) -> Records:
    """An index of its own becomes the first columns, and levels of column names become nested records."""
    if has_own_index(frame):
        try:
            frame = frame.reset_index()
        except ValueError as cause:
            raise Error(f"the index cannot become a column: {cause}") from None

    columns: dict[FieldPath, Column] = {}
    for label, cells in frame.items():
        path = _path_of(label)
        if path in columns:
            raise Error(f"two columns are named {label!r}")
        columns[path] = column_from(cells)
    if not columns:
        return Records(len(frame), {})
    return nest(columns, {})


def _path_of(label: Any) -> FieldPath:
    if not isinstance(label, tuple):
        return (str(label),)
    path = [str(level) for level in label]
    # pandas fills the levels that a column does not use with empty names.
    while len(path) > 1 and path[-1] == "":
        path.pop()
    return tuple(path)

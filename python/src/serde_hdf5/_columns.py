"""Tables, DataFrames and their columns as the columns of `_parts.py`. Their numbers are NumPy's arrays."""

import sys
from typing import Any

import numpy as np

from ._elements import element_of
from ._error import Error
from ._marks import checked_version
from ._parts import Array, Mark, Masked, Records
from ._table import FieldPath, Table, object_array

# Each field's mask of the rows that have it, and its column.
Fields = dict[FieldPath, tuple[Array | None, Any]]


def is_frame(value: object) -> bool:
    """Tells whether a value is a DataFrame, without the cost of importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame)


def is_pandas_column(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray)


def has_own_index(frame: Any) -> bool:
    """Tells whether the index of a DataFrame or a Series says more than the position of each row."""
    import pandas

    index = frame.index
    if any(name is not None for name in index.names):
        return True
    return len(index) > 0 and not (index.dtype.kind in "iu" and index.equals(pandas.RangeIndex(len(index))))


def table_of_frame(frame: Any) -> Table:
    """An index of its own becomes the first columns, and levels of column names become nested records."""
    if has_own_index(frame):
        try:
            frame = frame.reset_index()
        except ValueError as cause:
            raise Error(f"the index cannot become a column: {cause}") from None

    table = Table()
    table._length = len(frame)
    for label, cells in frame.items():
        path = _path_of(label)
        key = ".".join(path)
        if key in table:
            raise Error(f"two columns are named {label!r}")
        # pandas has made plain text of the key.
        if key == Mark.VERSION and cells.dtype.kind in "iu":
            key = Mark.VERSION
        table[key] = cells
        table._paths[key] = path
    return table


def _path_of(label: Any) -> FieldPath:
    if not isinstance(label, tuple):
        return (str(label),)
    path = [str(level) for level in label]
    # pandas fills the levels that a column does not use with empty names.
    while len(path) > 1 and path[-1] == "":
        path.pop()
    return tuple(path)


def records_of(table: Table) -> Records:
    fields: Fields = {}
    lengths = set()
    version = None
    for key, cells in table.items():
        if not isinstance(key, str):
            raise Error(f"expected text as the name of a column, found {key!r}")
        column = column_of(cells)
        lengths.add(len(cells))
        if key is Mark.VERSION:
            version = _only_version(cells)
            continue
        absent = None
        if key in table._absences and isinstance(column, Masked):
            absent = table._absences[key].among(~column.mask)
        fields[table._paths.get(key, (key,))] = _without_rows(absent, column)
    if len(lengths) > 1:
        raise Error(f"the columns of a table differ in length: {sorted(lengths)}")
    return _nested(max(lengths, default=table._length), fields)._replace(version=version)


def _only_version(cells: Any) -> int | None:
    versions = np.unique(cells)
    if len(versions) > 1:
        raise Error("the records of a table must all have one version")
    return checked_version(versions[0], Error) if len(versions) else None


def _without_rows(absent: Array | None, column: Any) -> tuple[Array | None, Any]:
    if absent is None or not absent.any():
        return None, column
    mask = column.mask[~absent]
    return ~absent, column.values if mask.all() else Masked(mask, column.values)


def _nested(length: int, fields: Fields) -> Records:
    records: dict[FieldPath, Records] = {(): Records(length, [])}
    for path, (mask, column) in fields.items():
        for depth in range(1, len(path)):
            outer = path[:depth]
            if outer in fields:
                raise Error(f"`{'.'.join(outer)}` is both a column and a record of columns")
            if outer not in records:
                records[outer] = Records(length, [])
                records[outer[:-1]].fields.append((outer[-1], None, records[outer]))
        records[path[:-1]].fields.append((path[-1], mask, column))
    return records[()]


def column_of(cells: Any) -> Any:
    """Takes a list, an array or a column of pandas."""
    if is_pandas_column(cells):
        return _column_of_pandas(cells)
    if isinstance(cells, list | tuple | range):
        return _column_of_objects(list(cells))
    if not isinstance(cells, np.ndarray) and hasattr(cells, "__array__"):
        try:
            cells = np.asarray(cells)
        except (TypeError, RuntimeError) as cause:
            raise Error(f"the columns of a table are NumPy's arrays, and this cannot be one: {cause}") from None
    if not isinstance(cells, np.ndarray) or cells.ndim == 0:
        raise Error(f"expected a list or an array as a column, found {type(cells).__name__}")
    if cells.dtype.names is not None and cells.ndim == 1:
        return Records(len(cells), [(name, None, column_of(cells[name])) for name in cells.dtype.names])
    if isinstance(cells, np.ma.MaskedArray):
        if cells.ndim > 1:
            return list(cells)
        present = ~np.ma.getmaskarray(cells)
        return _with_gaps(np.asarray(cells)[present], present)
    if element_of(cells.dtype) is not None:
        return np.asarray(cells)
    if cells.dtype.kind in "OUST":
        return _column_of_objects(cells.tolist())
    return list(cells)


def _column_of_objects(items: list[Any]) -> Any:
    kinds = set(map(type, items))
    if type(None) in kinds:
        present = np.fromiter((item is not None for item in items), bool, len(items))
        return Masked(present, _column_of_objects([item for item in items if item is not None]))
    if kinds and kinds <= {int, float}:
        numbers = np.array(items)
        # Python compares an integer and a float exactly.
        pairs = zip(items, numbers.tolist(), strict=True)
        if numbers.dtype != object and all(type(item) is float or item == number for item, number in pairs):
            return numbers
    return items


def _column_of_pandas(cells: Any) -> Any:
    import pandas

    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind != "O":
        return column_of(np.asarray(cells))
    if isinstance(cells, pandas.MultiIndex):
        return cells.tolist()
    present = ~np.asarray(pandas.isna(cells))
    stored = cells[present]
    dtype = getattr(cells.dtype, "numpy_dtype", None)
    if dtype is not None and element_of(dtype) is not None:
        return _with_gaps(stored.to_numpy(dtype), present)
    if isinstance(cells.dtype, pandas.ArrowDtype):
        # As NumPy's arrays, lists of integers with gaps would be floats.
        return _with_gaps(object_array(stored.tolist()), present)
    return _with_gaps(np.asarray(stored), present)


def _with_gaps(stored: Array, present: Array) -> Any:
    values = column_of(stored)
    return values if present.all() else Masked(present, values)

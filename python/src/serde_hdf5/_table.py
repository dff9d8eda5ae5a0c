"""A sequence of records as a dict of columns, and making one of what the engine has read."""

from dataclasses import dataclass
from importlib.util import find_spec
from itertools import pairwise
from typing import Any, Self

import numpy as np

from ._error import Error
from ._marks import NO_NOTES, marked, note, notes_of
from ._parts import Array, Enums, Lists, Mark, Masked, Records

FieldPath = tuple[str, ...]


@dataclass(frozen=True)
class Absence:
    """Which gaps of a loaded column were fields that the record lacked, and not `None`."""

    rows: Array
    is_every_gap: bool

    def among(self, gaps: Array) -> Array | None:
        """Returns those rows in the column as it is now, which may have been edited."""
        if self.is_every_gap:
            return gaps
        if len(gaps) == len(self.rows):
            return np.logical_and(gaps, self.rows)
        return None


class Table(dict[str, Any]):
    """A sequence of records, as a dict of equally long columns that `pandas.DataFrame` takes.

    The field `x` of a nested record `position` is the column `position.x`. A `Table` is saved as a
    sequence of records, where a plain dict of arrays is saved as one record of sequences.
    """

    __module__ = "serde_hdf5"

    def __init__(self, *columns: Any, **named_columns: Any) -> None:
        super().__init__(*columns, **named_columns)
        self._paths: dict[str, FieldPath] = {}
        self._absences: dict[str, Absence] = {}
        # The number of records, if they have no fields.
        self._length = 0

    def rows(self) -> list[dict[str, Any]]:
        """Returns the records one by one, with nested records as nested dicts."""
        from ._columns import records_of

        return items_of(records_of(self))

    def copy(self) -> Self:
        table = type(self)(self)
        vars(table).update(vars(self))
        return table


def table_of(records: Records) -> Table:
    table = Table()
    table._length = records.length
    fields = _flattened(records, ())
    if len({".".join(path) for path in fields}) < len(fields):
        # A name with a dot is in the way, so nested records stay columns of dicts.
        fields = {(name,): (mask, column) for name, mask, column in records.fields}

    for path, (mask, column) in fields.items():
        key = ".".join(path)
        table._paths[key] = path
        if mask is not None:
            if isinstance(column, Enums):
                column = items_of(column)
            has_none = isinstance(column, Masked) or (isinstance(column, list) and any(x is None for x in column))
            table._absences[key] = Absence(~mask, is_every_gap=not has_none)
            column = _with_more_gaps(mask, column)
        table[key] = cells_of(column)
    if records.version is not None:
        if Mark.VERSION in table:
            raise Error(f"records that have a version cannot be a table with the column `{Mark.VERSION}`")
        table[Mark.VERSION] = np.broadcast_to(records.version, records.length)
    return table


def _flattened(records: Records, path: FieldPath) -> dict[FieldPath, tuple[Any, Any]]:
    fields = {}
    for name, mask, column in records.fields:
        if isinstance(column, Records) and column.fields and mask is None and column.version is None:
            fields.update(_flattened(column, (*path, name)))
        else:
            fields[*path, name] = (mask, column)
    return fields


def _with_more_gaps(mask: Array, column: Any) -> Masked:
    if not isinstance(column, Masked):
        return Masked(mask, column)
    both = mask.copy()
    both[mask] = column.mask
    return Masked(both, column.values)


def cells_of(column: Any) -> Any:
    """Returns a column as a 1-D NumPy array, or as a nullable one if numbers have gaps."""
    if isinstance(column, np.ndarray) and column.ndim == 1:
        return column
    if isinstance(column, Enums):
        return _variants_of(column)
    if not isinstance(column, Masked):
        return object_array(items_of(column))

    mask, values = column
    if (
        isinstance(values, np.ndarray)
        and values.ndim == 1
        and (values.dtype.kind in "biu" or values.dtype.char in "fd")
    ):
        data = np.zeros(len(mask), values.dtype)
        data[mask] = values
        return _nullable(data, ~mask)
    cells = np.full(len(mask), None, object)
    cells[mask] = object_array(items_of(values))
    return cells


def _nullable(data: Array, gaps: Array) -> Any:
    if find_spec("pandas") is None:
        return np.ma.MaskedArray(data, gaps)
    # pandas is slow to import, and most files have no use for it.
    from pandas import arrays

    nullable = {"b": arrays.BooleanArray, "f": arrays.FloatingArray}.get(data.dtype.kind, arrays.IntegerArray)
    return nullable(data, gaps)


def items_of(column: Any) -> list[Any]:
    """Returns the rows of a column, in Python's own types wherever those lose nothing."""
    if isinstance(column, Records):
        return _dicts_of(column)
    if isinstance(column, Masked):
        values = iter(items_of(column.values))
        return [next(values) if is_present else None for is_present in column.mask.tolist()]
    if isinstance(column, Enums):
        return list(_variants_of(column).tolist())
    if isinstance(column, Lists):
        return _lists_of(column)
    if isinstance(column, list):
        return column
    if column.ndim > 1 and column.dtype != object:
        return _noted_like(column, list(column))
    if column.dtype.kind in "biuO" or column.dtype.char in "dD":
        return list(column.tolist())
    return list(column)


def _noted_like(whole: Array, parts: list[Array]) -> list[Array]:
    notes = notes_of(whole)
    return parts if notes is NO_NOTES else [note(part, notes) for part in parts]


def _lists_of(lists: Lists) -> list[Any]:
    are_numbers = isinstance(lists.items, np.ndarray) and lists.items.dtype != object
    items = lists.items if are_numbers else items_of(lists.items)
    rows: list[Any] = [items[start:end] for start, end in pairwise(lists.offsets.tolist())]
    return _noted_like(lists.items, rows) if are_numbers else rows


def _variants_of(enums: Enums) -> Array:
    cells: Array = object_array([name for name, _ in enums.variants])[enums.tags]
    for tag, (name, data) in enumerate(enums.variants):
        if data is not None:
            items = items_of(data)
            cells[enums.tags == tag] = object_array(items if name is None else [{name: item} for item in items])
    return cells


def _dicts_of(records: Records) -> list[Any]:
    rows: list[dict[str, Any]] = [{} for _ in range(records.length)]
    for name, mask, column in records.fields:
        holders = rows if mask is None else [rows[index] for index in np.flatnonzero(mask).tolist()]
        for row, item in zip(holders, items_of(column), strict=True):
            row[name] = item
    if records.version is None:
        return rows
    return [marked(Mark.VERSION, records.version, row) for row in rows]


def object_array(items: list[Any]) -> Array:
    """Returns a 1-D array of the items. Unlike `np.array`, it does not look inside them."""
    return np.fromiter(items, object, len(items))

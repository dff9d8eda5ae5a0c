"""A sequence of records as a dict of columns."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ._cells import cells_of, column_from
from ._columns import Column, Masked, Records
from ._error import Error
from ._marks import NO_MARKS, Markable, Marks
from ._values import Mask

FieldPath = tuple[str, ...]


@dataclass(frozen=True)
class Absence:
    """Which gaps of a loaded column were fields that the record lacked, and not `None`."""

    rows: Mask
    is_every_gap: bool

    def among(self, gaps: Mask) -> Mask | None:
        """Returns those rows in the column as it is now, which may have been edited."""
        if self.is_every_gap:
            return gaps
        if len(gaps) == len(self.rows):
            return gaps & self.rows
        return None


class Table(Markable, dict[str, Any]):
    """A sequence of records, as a dict of equally long columns that `pandas.DataFrame` takes.

    The field `x` of a nested record `position` is the column `position.x`. A `Table` is saved as a
    sequence of records, where a plain dict of arrays is saved as one record of sequences.
    """

    def __init__(self, *columns: Any, **named_columns: Any) -> None:
        super().__init__(*columns, **named_columns)
        self._paths: dict[str, FieldPath] = {}
        self._absences: dict[str, Absence] = {}
        self._record_marks: dict[FieldPath, Marks] = {}

    def rows(self) -> list[dict[str, Any]]:
        """Returns the records one by one, with nested records as nested dicts."""
        return records_of(self).values()

    def copy(self) -> Self:
        table = type(self)(self)
        vars(table).update(vars(self))
        return table


def with_record_marks(table: Table, marks: Marks) -> Table:
    marked = table.copy()
    marked._record_marks = {**table._record_marks, (): marks}
    return marked


def table_of(records: Records) -> Table:
    table = Table()
    table._record_marks[()] = records.marks
    columns = _flatten(records, (), table._record_marks)
    keys = {".".join(path) for path in columns}
    if len(keys) < len(columns):
        # A name with a dot is in the way, so nested records stay columns of dicts.
        columns = {(name,): column for name, column in records.fields.items()}

    for path, column in columns.items():
        key = ".".join(path)
        table[key] = cells_of(column)
        table._paths[key] = path
        if isinstance(column, Masked) and column.absent is not None:
            gaps = _gaps_of(column_from(table[key]))
            table._absences[key] = Absence(column.absent, np.array_equal(gaps, column.absent))
    return table


def _flatten(records: Records, path: FieldPath, marks: dict[FieldPath, Marks]) -> dict[FieldPath, Column]:
    columns = {}
    for name, column in records.fields.items():
        inner_path = (*path, name)
        if isinstance(column, Records) and column.fields:
            marks[inner_path] = column.marks
            columns.update(_flatten(column, inner_path, marks))
        else:
            columns[inner_path] = column
    return columns


def _gaps_of(column: Column) -> Mask:
    if isinstance(column, Masked):
        return ~column.present
    return np.zeros(len(column), bool)


def records_of(table: Table) -> Records:
    columns = {}
    for key, cells in table.items():
        if not isinstance(key, str):
            raise Error(f"expected text as the name of a column, found {key!r}")
        column = column_from(cells)
        if isinstance(column, Masked) and key in table._absences:
            column.absent = table._absences[key].among(~column.present)
        columns[table._paths.get(key, (key,))] = column
    return nest(columns, table._record_marks)


def nest(columns: dict[FieldPath, Column], marks: dict[FieldPath, Marks]) -> Records:
    """Returns the records that have these columns at these paths."""
    lengths = {len(column) for column in columns.values()}
    if len(lengths) > 1:
        raise Error(f"the columns of a table differ in length: {sorted(lengths)}")
    count = max(lengths, default=0)

    records: dict[FieldPath, Records] = {(): Records(count, {}, marks.get((), NO_MARKS))}
    for path, column in columns.items():
        for depth in range(1, len(path)):
            outer = path[:depth]
            if outer in columns:
                raise Error(f"`{'.'.join(outer)}` is both a column and a record of columns")
            if outer not in records:
                records[outer] = Records(count, {}, marks.get(outer, NO_MARKS))
                records[outer[:-1]].fields[outer[-1]] = records[outer]
        records[path[:-1]].fields[path[-1]] = column
    return records[()]

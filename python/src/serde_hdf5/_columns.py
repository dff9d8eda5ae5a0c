"""Many values as a few arrays. A load reads such columns, and a save writes them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from ._marks import NO_MARKS, Marks, mark, mark_array
from ._values import Array, Mask, object_array, scalars


class Column(ABC):
    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def values(self) -> list[Any]:
        """Returns the Python value of each row."""


@dataclass
class Values(Column):
    """Rows that are Python values already."""

    items: list[Any]

    def __len__(self) -> int:
        return len(self.items)

    def values(self) -> list[Any]:
        return self.items


@dataclass
class Numbers(Column):
    """Rows along the first axis of an array. `form` and `element` are the marks of each row."""

    data: Array
    form: str | None = None
    element: str | None = None

    def __len__(self) -> int:
        return len(self.data)

    def holds_scalars(self) -> bool:
        return self.data.ndim == 1 and self.form is None

    def values(self) -> list[Any]:
        if self.form is None and self.element is None:
            return scalars(self.data) if self.data.ndim == 1 else list(self.data)
        if self.holds_scalars():
            return [mark(number, Marks(element=self.element)) for number in self.data]
        # The ellipsis keeps an array without axes from becoming a scalar.
        return [mark_array(self.data[row, ...], self.form, self.element) for row in range(len(self))]


@dataclass
class Masked(Column):
    """A column with gaps. `inner` has either a row for each present value, or filler in the gaps."""

    inner: Column
    present: Mask
    # The gaps in which a record lacks the field. In the others it is none.
    absent: Mask | None = None

    def __len__(self) -> int:
        return len(self.present)

    def cells(self) -> Array:
        """Returns an array of objects, with `None` in the gaps."""
        stored = object_array(self.inner.values())
        if len(stored) == len(self):
            stored[~self.present] = None
            return stored
        cells = np.empty(len(self), object)
        cells[self.present] = stored
        return cells

    def values(self) -> list[Any]:
        return list(self.cells().tolist())


@dataclass
class Records(Column):
    """Structs, with a column for each field. `marks` are those of each row."""

    count: int
    fields: dict[str, Column]
    marks: Marks = NO_MARKS

    def __len__(self) -> int:
        return self.count

    def values(self) -> list[Any]:
        names = list(self.fields)
        rows = tuples_of(list(self.fields.values()), self.count)
        records = list(map(dict, map(zip, repeat(names), rows)))
        for name, column in self.fields.items():
            if isinstance(column, Masked) and column.absent is not None:
                for row in np.flatnonzero(column.absent).tolist():
                    del records[row][name]
        if self.marks == NO_MARKS:
            return records
        return [mark(record, self.marks) for record in records]


def tuples_of(columns: list[Column], count: int) -> Any:
    """Iterates over the rows of several columns at once."""
    if not columns:
        return repeat((), count)
    return zip(*[column.values() for column in columns], strict=True)


def mask_gaps(items: list[Any]) -> Column:
    """Returns Python values as a column, which is masked if any of them is `None`."""
    stored = [item for item in items if item is not None]
    if len(stored) == len(items):
        return Values(items)
    present = np.array([item is not None for item in items])
    return Masked(Values(stored), present)

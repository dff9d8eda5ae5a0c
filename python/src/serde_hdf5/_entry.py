"""One value in an open file."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from . import _engine, _indexing
from ._builder import Builder
from ._error import NotFoundError, RangeError, UnsupportedError
from ._parts import Array, Records
from ._table import cells_of, table_of

if TYPE_CHECKING:
    from ._archive import Archive

Result = TypeVar("Result")

# How many items an iteration reads at once, unless they are large.
BATCH_ITEMS = 1024
BATCH_ELEMENTS = 1 << 20


class Description(NamedTuple):
    kind: str
    element: str | None
    shape: tuple[int, ...] | None
    length: int | None
    label: str | None


class Entry:
    """A value in an `Archive`, of which nothing is read until it is asked for.

    A name gives another entry. Positions give data: an array takes any index of NumPy's, and another sequence
    takes a position, a slice, a list of positions or a mask. It works as the dataset of a `DataLoader`.
    """

    __module__ = "serde_hdf5"

    def __init__(self, archive: "Archive", path: str) -> None:
        self._archive = archive
        self.path = "/" + path.strip("/")
        self._generation = -1
        self._description = Description("", None, None, None, None)

    def __reduce__(self) -> tuple[Any, ...]:
        return Entry, (self._archive, self.path)

    def _call(self, method: Callable[..., Result], *arguments: Any) -> Result:
        return self._archive._handle.call(method, self.path, *arguments)

    def _describe(self) -> Description:
        generation = self._archive._generation
        if self._generation != generation:
            kind, element, shape, length, label = self._call(_engine.Archive.describe)
            self._description = Description(kind, element, None if shape is None else tuple(shape), length, label)
            self._generation = generation
        return self._description

    def _label_of_items(self) -> str | None:
        if self._describe().kind not in ("Array", "Sequence"):
            return None
        _, _, of_items = (self._describe().label or self._label_from_parent() or "").partition("/")
        return of_items or None

    def _label_from_parent(self) -> str | None:
        """A sequence has the label that all its items share."""
        parent, _, name = self.path.rpartition("/")
        return Entry(self._archive, parent)._label_of_items() if name.isdecimal() else None

    @property
    def shape(self) -> tuple[int, ...] | None:
        """The shape of an array or a number, or the length of another sequence. Anything else has none."""
        kind, _, shape, length, _ = self._describe()
        if shape is None and kind == "Sequence" and length is not None:
            return (length,)
        return shape

    @property
    def dtype(self) -> Any:
        """The type in which the archive's framework gives the numbers of an array. Anything else has none."""
        element = self._describe().element
        return None if element is None else self._archive._builder.dtype(element)

    def __len__(self) -> int:
        length = self._describe().length
        if length is None:
            raise TypeError(f"{self!r} has no length")
        return length

    def __bool__(self) -> bool:
        return True

    def keys(self) -> list[Any]:
        """Returns the keys of a dict, the columns of a table, or the positions of another sequence."""
        if self._is_table():
            return list(self._column(range(min(len(self), 1)), self._archive._builder))
        keys = self._call(_engine.Archive.keys, Builder())
        return [tuple(key.tolist()) if isinstance(key, np.ndarray) else key for key in keys]

    def load(self) -> Any:
        """Returns the whole value, as `serde_hdf5.load` would."""
        return self._load(self._archive._builder)

    def _load(self, builder: Builder) -> Any:
        if self._is_column():
            # A table cannot hold shared values or trees, which are then a list.
            with suppress(UnsupportedError):
                return self._column(range(len(self)), builder)
        return self._call(_engine.Archive.load, self._label_from_parent(), builder)

    def _is_table(self) -> bool:
        return self._call(_engine.Archive.is_table)

    def _is_column(self) -> bool:
        """Tells whether it is a field of all records of a table, and no plain array."""
        parent, _, name = self.path.rpartition("/")
        if not name or name.isdigit() or self._describe().kind != "Sequence":
            return False
        return Entry(self._archive, parent)._is_table()

    def _column(self, rows: Sequence[int], builder: Builder) -> Any:
        if not rows:
            column = self._call(_engine.Archive.column, 0, 0, builder)
        elif isinstance(rows, range) and rows.step == 1:
            column = self._call(_engine.Archive.column, rows.start, rows.stop, builder)
        else:
            column = self._call(_engine.Archive.gathered_column, list(rows), builder)
        return table_of(column) if isinstance(column, Records) else cells_of(column)

    def _member(self, path: str) -> "Entry":
        # A key that holds a slash is found by the name that `keys` gives it.
        name = _engine.escape_name(path)
        if name != path and (path or self.path != "/"):
            with suppress(NotFoundError):
                return self._below(name)
        # So is the column of a nested record.
        if "." in path and self._is_table():
            with suppress(NotFoundError):
                return self._below(path.replace(".", "/"))
        return self._below(path)

    def _below(self, path: str) -> "Entry":
        entry = Entry(self._archive, f"{self.path}/{path}")
        try:
            entry._describe()
        except RangeError as past_the_end:
            raise NotFoundError(past_the_end.message, past_the_end.path, past_the_end.file) from None
        return entry

    def _has_member(self, path: str) -> bool:
        try:
            self._member(path)
        except NotFoundError:
            return False
        return True

    def __contains__(self, key: str | int) -> bool:
        if not isinstance(key, str) and not self._is_dict():
            raise TypeError("`in` looks for a name; load the sequence to look for an item")
        return self._has_member(str(key))

    def _is_dict(self) -> bool:
        return self._describe().kind in ("Struct", "Map")

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            return self._member(index)
        _, element, shape, _, _ = self._describe()
        if element is not None and shape is not None:
            return self._archive._builder.part_of_array(self._bits(index, shape), element)
        if index is Ellipsis or (isinstance(index, tuple) and not index):
            return self.load()
        if self._is_dict():
            return self._member(str(index))
        if self._describe().kind == "SparseMatrix":
            return self.load()[index]
        return self._part_of_sequence(index)

    def _bits(self, index: Any, shape: tuple[int, ...]) -> Array:
        builder = self._archive._builder
        if type(index) is int and shape:
            row = _indexing.position(index, shape[0])
            return self._call(_engine.Archive.rows, [row], builder).reshape(shape[1:])
        if box := _indexing.plain_box(index, shape):
            return self._call(_engine.Archive.slice, *box, builder)

        wanted, rest = _indexing.plan(index, shape)
        if isinstance(wanted, _indexing.Box):
            bits = self._call(_engine.Archive.slice, *wanted, builder)
        else:
            bits = self._call(_engine.Archive.rows, wanted, builder)
        part = np.asarray(bits[rest])
        # PyTorch takes no negative stride, which NumPy leaves on an axis of one element.
        return part.copy() if any(stride < 0 for stride in part.strides) else part

    def _part_of_sequence(self, index: Any) -> Any:
        rows: Sequence[int]
        if isinstance(index, slice):
            rows = range(len(self))[index]
        elif isinstance(index, int) or np.ndim(index) == 0:
            return self._items([_indexing.position(index, len(self))])[0]
        elif np.ndim(index) == 1 and not isinstance(index, tuple):
            rows = _indexing.positions(np.asarray(index), len(self)).tolist()
        else:
            raise IndexError("only an array of numbers can be indexed on several axes")
        if self._is_table() or self._is_column():
            with suppress(UnsupportedError):
                return self._column(rows, self._archive._builder)
        return self._items(list(rows))

    def _items(self, rows: list[int]) -> list[Any]:
        return self._call(_engine.Archive.items, rows, self._label_of_items(), self._archive._builder)

    def __getitems__(self, rows: Sequence[int]) -> list[Any]:
        """Returns the items at some positions. PyTorch's `DataLoader` asks for a batch so."""
        wanted = _indexing.positions(np.asarray(rows), len(self))
        if self._describe().element is not None:
            return list(self[wanted])
        return self._items(wanted.tolist())

    def __iter__(self) -> Iterator[Any]:
        if self._is_dict():
            yield from self.keys()
            return
        _, element, shape, _, _ = self._describe()
        # The items of any other sequence may be whole models.
        batch = BATCH_ITEMS if self._is_table() or self._is_column() else 1
        if element is not None and shape is not None:
            batch = max(1, BATCH_ELEMENTS // max(1, int(np.prod(shape[1:]))))
        length = len(self)
        for start in range(0, length, batch):
            yield from self.__getitems__(range(start, min(start + batch, length)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("an entry is not in memory, so its array is always a copy")
        return np.asarray(self._load(Builder()), dtype)

    def __repr__(self) -> str:
        return f"<serde_hdf5.Entry {self.path!r} of {self._archive._handle.name!r}>"

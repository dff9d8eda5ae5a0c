"""Reducing a user's value to the types of `parts`. Whatever cannot be saved is refused here, with its path."""

import dataclasses
import enum
import os
import sys
from collections.abc import Iterable, Mapping, MappingView, Sequence
from collections.abc import Set as AbstractSet
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from .. import _names as names
from .._cells import column_from, holds_numbers, is_pandas_column
from .._columns import Column, Masked, Numbers, Records, Values
from .._error import Error
from .._floats import BY_ML_DTYPES_NAME, BY_NAME
from .._limits import MAX_VALUE_DEPTH, SHALLOW_DEPTH, room_to_recurse
from .._marks import MAP_FORM, NO_MARKS, NODE_FORM, Boxed, Marks, is_sparse, marks_of
from .._table import Table, records_of
from .._values import INTEGER_TYPES, UNIT, Array, Integer, Pairs, Some, Unit, plain_numbers
from .arrays import MAX_RANK
from .frames import has_own_index, is_frame, records_of_frame
from .parts import Dense, Fields, Labelled, Node, Shared, SparseMatrix, SparseVector

# A value of exactly one of these types needs no further look.
SIMPLE_TYPES = frozenset(
    {type(None), bool, float, complex, bytes, np.bool_, np.float16, np.float32, np.float64}
    | {dtype.type for dtype in INTEGER_TYPES if dtype.names is None}
)
INTEGER_RANGE = range(-(1 << 127), 1 << 128)


class Simplifier:
    def __init__(self) -> None:
        self._ancestors: set[int] = set()
        self._depth = 0
        self.greatest_depth = 0
        # Each entry also holds the user's value, so that no other value gets its `id`.
        self._shared: dict[int, tuple[Any, Shared]] = {}

    def simplify(self, value: Any) -> Any:
        if _is_simple(value):
            return value
        if id(value) in self._shared:
            return self._shared[id(value)][1]
        if id(value) in self._ancestors:
            raise Error("the value contains itself")

        marks = marks_of(value)
        self._ancestors.add(id(value))
        content = self._content(value, marks)
        self._ancestors.remove(id(value))
        if marks is NO_MARKS:
            return content

        content = self._labelled(content, marks)
        if marks.shared:
            content = Shared(content)
            self._shared[id(value)] = (value, content)
        return content

    def _labelled(self, content: Any, marks: Marks) -> Any:
        if marks.form == "link":
            content = Labelled("$form", "link", content)
        if marks.attributes is not None:
            attributes = self._dict(marks.attributes)
            content = Labelled("$form", "attributed", Fields(value=content, attributes=attributes))
        if marks.version is not None:
            content = Labelled("$version", marks.version, content)
        if marks.type_name is not None:
            content = Labelled("$type", _text(marks.type_name), content)
        return content

    def _content(self, value: Any, marks: Marks) -> Any:
        if type(value) is dict:
            return self._dict(value)
        if type(value) is list:
            return self._list(value)
        if isinstance(value, enum.Enum):
            return _member_name(value)
        if isinstance(value, np.ndarray | np.generic):
            return self._array(value, marks)
        if isinstance(value, int | float | complex | str | bytes | bytearray | os.PathLike):
            return _scalar(value)
        if isinstance(value, Unit):
            return UNIT
        if isinstance(value, Boxed):
            return self.simplify(value.value)
        if isinstance(value, Some):
            return Some(self.simplify(value.value))
        if isinstance(value, Table):
            return self._column(records_of(value))
        if isinstance(value, Pairs):
            return self._pairs(value)
        if is_sparse(value):
            return _sparse(value, marks)
        if isinstance(value, Mapping):
            return self._mapping(value, marks)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return Fields(self._dict(fields))
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return Fields(self._dict(dict(zip(value._fields, value, strict=True))))
        # The keys of a dict are a set too, but one that has an order.
        if isinstance(value, Sequence | MappingView) and isinstance(value, Iterable):
            return self._list(list(value))
        if isinstance(value, AbstractSet):
            return self._list(_in_order(value))
        return self._from_library(value)

    def _from_library(self, value: Any) -> Any:
        pandas = sys.modules.get("pandas")
        if pandas is not None and value is pandas.NA:
            return None
        if is_frame(value):
            return self._column(records_of_frame(value))
        if pandas is not None and isinstance(value, pandas.Series) and has_own_index(value):
            return self._pairs(zip(value.index.tolist(), column_from(value).values(), strict=True))
        if is_pandas_column(value):
            return self._column(column_from(value))
        if hasattr(value, "to_pylist") and not _is_dense_arrow_array(value):
            # As a NumPy array, Arrow's integers with gaps would be floats.
            return self.simplify(value.to_pylist())
        if hasattr(type(value), "__array__"):
            return self._array(np.asarray(value), NO_MARKS)
        raise Error(f"a value of the type {type(value).__qualname__} cannot be saved")

    def _mapping(self, value: Mapping[Any, Any], marks: Marks) -> Any:
        if marks.form == MAP_FORM:
            return self._pairs(value.items())
        content = self._dict(dict(value))
        if marks.form == NODE_FORM and isinstance(content, dict):
            return Node(content)
        return content

    def _dict(self, entries: dict[Any, Any]) -> Any:
        if all(map(_is_short_name, entries)):
            return dict(zip(entries, self._children(entries, entries.values()), strict=True))
        pairs = self._pairs(entries.items())
        # Keys such as NumPy's strings and members of an enum have become plain text by now.
        keys = [key for key, _ in pairs]
        if all(map(_is_short_name, keys)) and len(set(keys)) == len(keys):
            return dict(pairs)
        return pairs

    def _pairs(self, pairs: Iterable[tuple[Any, Any]]) -> Pairs:
        entries = list(pairs)
        if not all(isinstance(entry, Sequence) and len(entry) == 2 for entry in entries):
            raise Error("each entry of `Pairs` must be a key and a value")
        keys = [key for key, _ in entries]
        values = [value for _, value in entries]
        return Pairs(zip(self._list(keys), self._children(keys, values), strict=True))

    def _list(self, items: list[Any]) -> list[Any]:
        kinds = set(map(type, items))
        if kinds <= SIMPLE_TYPES:
            return items
        if kinds == {dict} and self._depth < SHALLOW_DEPTH and _are_simple_records(items):
            return items
        return self._children(range(len(items)), items)

    def _children(self, steps: Iterable[Any], values: Iterable[Any]) -> list[Any]:
        """Simplifies the values inside a container. `steps` name them in the path of an error."""
        self._depth += 1
        self.greatest_depth = max(self.greatest_depth, self._depth)
        if self._depth > MAX_VALUE_DEPTH:
            raise Error(f"the value is nested more than {MAX_VALUE_DEPTH} levels deep")
        children = []
        with room_to_recurse(self._depth):
            for step, value in zip(steps, values, strict=True):
                try:
                    children.append(value if _is_simple(value) else self.simplify(value))
                except Error as error:
                    error.path = f"/{names.escape(str(step))}{error.path or ''}"
                    raise
        self._depth -= 1
        return children

    def _array(self, value: Any, marks: Marks) -> Any:
        if value is np.ma.masked:
            return None
        if isinstance(value, np.ma.MaskedArray) and value.dtype.names is not None:
            return self._structured(value)
        if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
            return None if value.ndim == 0 else self._column(column_from(value))
        if isinstance(value, np.str_ | np.bytes_):
            return _scalar(value)

        array = np.asarray(value)
        if holds_numbers(array.dtype):
            data = _stored_numbers(array, marks.element)
            if marks.form in names.ARRAY_FORMS:
                return Dense(marks.form, data)
            # A narrow float has no scalar type, so it stays an array without axes.
            is_scalar = data.ndim == 0 and data.dtype.metadata is None and data.dtype.names is None
            return data[()] if is_scalar else data
        if array.dtype.names is not None:
            return self._structured(array)
        if array.dtype.kind in "OUST":
            return self.simplify(array.tolist())
        raise Error(f"an array of {array.dtype} cannot be saved; convert it to numbers or to text")

    def _structured(self, array: Array) -> Any:
        field_names = array.dtype.names or ()
        if array.ndim == 0:
            return Fields(self._dict({name: array[name] for name in field_names}))
        if array.ndim > 1:
            return self._list(list(array))
        return self._column(Records(len(array), {name: column_from(array[name]) for name in field_names}))

    def _column(self, column: Column) -> Column:
        if isinstance(column, Numbers):
            return Numbers(_stored_numbers(column.data, column.element))
        if isinstance(column, Masked):
            return dataclasses.replace(column, inner=self._column(column.inner))
        if not isinstance(column, Records):
            return Values(self._list(column.values()))

        fields = {}
        for name, field in column.fields.items():
            try:
                if not _is_short_name(name):
                    raise Error("the name of the column is too long, or is not valid Unicode")
                fields[name] = self._column(field)
            except Error as error:
                error.path = f"/{names.escape(name)}{error.path or ''}"
                raise
        return dataclasses.replace(column, fields=fields)


def _is_simple(value: Any) -> bool:
    kind = type(value)
    if kind is str:
        return bool(value.isascii())
    if kind is int:
        return value in INTEGER_RANGE
    return kind in SIMPLE_TYPES


def _is_dense_arrow_array(value: Any) -> bool:
    """Tells whether a value of Arrow's is a flat array without gaps, which NumPy takes as it is."""
    return getattr(value, "null_count", None) == 0 and value.type.num_fields == 0


def _are_simple_records(records: list[dict[Any, Any]]) -> bool:
    """This takes a fraction of the time that visiting each record does."""
    keys = set(chain.from_iterable(records))
    values = chain.from_iterable(map(dict.values, records))
    return all(map(_is_short_name, keys)) and all(map(_is_simple, values))


def _is_short_name(key: Any) -> bool:
    if type(key) is not str:
        return False
    # Escaping makes a name at most three times as long.
    if key.isascii() and len(key) < names.MAX_NAME_BYTES // 4:
        return True
    return names.fits(_text(key))


def _text(text: str) -> str:
    try:
        return text.encode().decode()
    except UnicodeEncodeError as cause:
        raise Error(f"a string is not valid Unicode: {cause}") from None


def _scalar(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    if isinstance(value, Integer):
        return INTEGER_TYPES[value.stored_dtype](value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, complex):
        return complex(value)
    if int(value) not in INTEGER_RANGE:
        raise Error("the integer does not fit in 128 bits")
    return int(value)


def _member_name(member: enum.Enum) -> str:
    # Flags may be combined into a value that is no member.
    if member.name not in type(member).__members__:
        raise Error(f"{member!r} is not one member of its enum")
    return _text(member.name)


def _in_order(items: AbstractSet[Any]) -> list[Any]:
    """Sorts a set if it can be sorted, so that saving it twice gives the same file."""
    with suppress(TypeError):
        return sorted(items)
    return list(items)


def _stored_numbers(array: Array, element: str | None) -> Array:
    """Returns numbers in the element type and the byte order that they are stored with."""
    if array.ndim > MAX_RANK:
        raise Error(f"an array has {array.ndim} axes, and HDF5 allows {MAX_RANK}")
    narrow = BY_ML_DTYPES_NAME.get(array.dtype.name)
    if narrow is not None:
        return array.view(f"u{narrow.size}").view(narrow.dtype)
    if array.dtype.name == "complex256":
        raise Error("the format has no complex numbers of long doubles")
    array = plain_numbers(array)
    if element is not None and array.dtype == np.float32:
        codes = BY_NAME[element].narrow(array)
        # An array that was given values which its old type lacks is saved as `f32`.
        if codes is not None:
            return codes
    return array


def _sparse(value: Any, marks: Marks) -> SparseVector | SparseMatrix:
    if value.ndim > 2:
        raise Error(f"a sparse array of {value.ndim} axes cannot be saved")
    lines = value if value.format in ("csr", "csc") else value.tocsr()
    if not lines.has_canonical_format:
        lines = lines.copy()
        lines.sum_duplicates()
    if value.ndim == 2:
        return SparseMatrix(marks.form, lines)
    return SparseVector(marks.form or "sparse", value.shape[0], lines.indices, lines.data)

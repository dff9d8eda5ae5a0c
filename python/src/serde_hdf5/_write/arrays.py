"""Recognising values that fit one dataset."""

from itertools import chain
from typing import Any

import h5py
import numpy as np

from .._values import I128_DTYPE, U128_DTYPE, Array, Integer

STRING_DTYPE = h5py.string_dtype()
PYTHON_DTYPES = {bool: np.dtype(bool), float: np.dtype(np.float64), complex: np.dtype(np.complex128)}
MAX_RANK = 32
MAX_VARIABLE_STRINGS = 1024


def scalar_dtype(kind: type) -> np.dtype[Any] | None:
    """Returns the element type for a type of number. A plain `int` has none, since it depends on the value."""
    if issubclass(kind, Integer):
        return kind.stored_dtype
    if issubclass(kind, np.generic):
        return np.dtype(kind)
    return PYTHON_DTYPES.get(kind)


def same_type_key(dtype: np.dtype[Any]) -> Any:
    """NumPy's own comparison takes the codes of a narrow float for integers."""
    return dtype, tuple((dtype.metadata or {}).items())


def as_array(items: list[Any], rank: int = 1) -> Array | None:
    """Returns the items as the rows of one array, if that changes none of them."""
    kinds = set(map(type, items))
    if not kinds:
        return np.zeros(0)
    if kinds == {list}:
        return _rectangle(items, rank)
    if kinds == {np.ndarray}:
        return stack(items, rank)
    if kinds == {str}:
        return _strings(items)
    if kinds == {int}:
        return _integers(items)
    if int in kinds and kinds <= {int, float, np.float64}:
        return _exact_floats(items)

    dtypes = {scalar_dtype(kind) for kind in kinds}
    dtype = dtypes.pop()
    if dtypes or dtype is None:
        return None
    if dtype.names is not None:
        return _wide_integers(items, dtype)
    return np.array(items, dtype)


def _rectangle(rows: list[list[Any]], rank: int) -> Array | None:
    if len(set(map(len, rows))) > 1 or not rows[0] or rank == MAX_RANK:
        return None
    flat = as_array(list(chain.from_iterable(rows)), rank + 1)
    if flat is None:
        return None
    return flat.reshape(len(rows), len(rows[0]), *flat.shape[1:])


def stack(arrays: list[Array], rank: int = 1) -> Array | None:
    first = arrays[0]
    layouts = {(array.shape, same_type_key(array.dtype)) for array in arrays}
    if len(layouts) > 1 or rank + first.ndim > MAX_RANK:
        return None
    return np.array(arrays, first.dtype).view(first.dtype)


def concatenate(arrays: list[Array]) -> Array:
    dtype = arrays[0].dtype
    return np.concatenate(arrays, dtype=dtype).view(dtype)


def _strings(texts: list[str]) -> Array | None:
    """Many strings of much the same length get a fixed width, which is far quicker to read."""
    if "\0" in "".join(texts):
        return None
    if len(texts) > MAX_VARIABLE_STRINGS:
        encoded = list(map(str.encode, texts))
        width = max(1, max(map(len, encoded)))
        if width * len(texts) <= 1.25 * sum(map(len, encoded)) + 8 * len(texts):
            return np.array(encoded, h5py.string_dtype(length=width))
    return np.array(texts, STRING_DTYPE)


def _integers(numbers: list[int]) -> Array | None:
    """Takes the first of `i64`, `u64`, `i128` and `u128` that holds them all."""
    lowest = min(numbers)
    highest = max(numbers)
    if lowest >= -(1 << 63) and highest < 1 << 63:
        return np.array(numbers, np.int64)
    if lowest >= 0 and highest < 1 << 64:
        return np.array(numbers, np.uint64)
    if highest < 1 << 127:
        return _wide_integers(numbers, I128_DTYPE)
    if lowest >= 0:
        return _wide_integers(numbers, U128_DTYPE)
    return None


def _wide_integers(numbers: list[int], dtype: np.dtype[Any]) -> Array:
    return np.array([(number % (1 << 64), number >> 64) for number in numbers], dtype)


def _exact_floats(numbers: list[Any]) -> Array | None:
    """Takes `[0, 0.5]` for floats, as Python's users do."""
    if any(type(number) is int and float(number) != number for number in numbers):
        return None
    return np.array(numbers, np.float64)


def with_filler(stored: Array, present: Array) -> Array:
    """Spreads a column's values over the rows that have one, so that h5py shows a table."""
    filled = np.zeros(len(present), stored.dtype)
    if stored.dtype.kind == "f":
        filled[:] = np.nan
    elif stored.dtype.hasobject:
        filled[:] = ""
    filled[present] = stored
    return filled

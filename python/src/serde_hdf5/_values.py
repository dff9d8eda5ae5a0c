"""The values of serde for which Python has no exact type."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Mask = NDArray[np.bool_]

I128_DTYPE = np.dtype([("$low", "<u8"), ("$high", "<i8")])
U128_DTYPE = np.dtype([("$low", "<u8"), ("$high", "<u8")])


@dataclass(frozen=True)
class Some:
    """Rust's `Some` around `None`, `()` or another `Some`. Any other `Some(x)` is just `x`."""

    value: Any


class Pairs(list[tuple[Any, Any]]):
    """A map as the list of its `(key, value)` pairs, for keys that a dict cannot hold or tell apart."""


class Unit(tuple[()]):
    """Rust's `()`. It equals the empty tuple, which is saved as an empty sequence."""


UNIT = Unit()


class Row:
    """A tree's node as its row number, while the tree is a table."""

    # A map with such a key must stay a list of pairs, since the node may turn out to be a dict.
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, number: int) -> None:
        self.number = number


class Integer(int):
    """An `int` that is saved in the type that it was loaded from. Arithmetic gives a plain `int`."""

    stored_dtype: ClassVar[np.dtype[Any]]


class I8(Integer):
    stored_dtype = np.dtype("i1")


class I16(Integer):
    stored_dtype = np.dtype("i2")


class I32(Integer):
    stored_dtype = np.dtype("i4")


class I64(Integer):
    stored_dtype = np.dtype("i8")


class I128(Integer):
    stored_dtype = I128_DTYPE


class U8(Integer):
    stored_dtype = np.dtype("u1")


class U16(Integer):
    stored_dtype = np.dtype("u2")


class U32(Integer):
    stored_dtype = np.dtype("u4")


class U64(Integer):
    stored_dtype = np.dtype("u8")


class U128(Integer):
    stored_dtype = U128_DTYPE


INTEGER_TYPES = {integer.stored_dtype: integer for integer in Integer.__subclasses__()}


def scalars(numbers: Array) -> list[Any]:
    """Returns the elements of a 1-D array, in Python's own types wherever those lose nothing."""
    if numbers.dtype.kind in "iu":
        return list(map(INTEGER_TYPES[numbers.dtype], numbers.tolist()))
    if numbers.dtype in (np.bool_, np.float64, np.complex128):
        return list(numbers.tolist())
    return list(numbers)


def plain_numbers(numbers: Array) -> Array:
    """Returns numbers in the machine's byte order, and without the notes that h5py attaches to a type."""
    name = numbers.dtype.name
    return numbers.astype(name, copy=False).view(name)


def object_array(items: list[Any]) -> Array:
    """Returns a 1-D array of the items. Unlike `np.array`, it does not look inside them."""
    return np.fromiter(items, object, len(items))

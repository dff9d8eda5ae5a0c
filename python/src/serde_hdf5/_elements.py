"""The engine's element types as NumPy's, and NumPy's arrays as the engine's."""

import sys
from functools import cache
from typing import Any

import numpy as np

from . import _engine
from ._error import Error
from ._parts import Array, Dense

# The floats that NumPy lacks, with the names that ml_dtypes, PyTorch and JAX all have for them.
NARROW_FLOATS = {
    "bf16": "bfloat16",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f8e4m3fnuz": "float8_e4m3fnuz",
    "f8e5m2fnuz": "float8_e5m2fnuz",
    "f8e8m0": "float8_e8m0fnu",
}
COMMON_TYPES = {
    "bool": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "complex64": "complex64",
    "complex128": "complex128",
}
TYPE_NAMES = COMMON_TYPES | NARROW_FLOATS
ELEMENT_OF_NAME = {name: element for element, name in TYPE_NAMES.items()}

# A long double is known by the bits of its mantissa. Where it is a double, it has no element of its own.
LONG_DOUBLE = {63: "f80", 112: "f128"}.get(np.finfo(np.longdouble).nmant)
F80_BYTES = 10
WIDE_INTEGERS = ("i128", "u128")

# The type in which NumPy holds the bits of each element.
BITS: dict[str, np.dtype[Any]] = {
    **{element: np.dtype(name) for element, name in COMMON_TYPES.items()},
    **{element: np.dtype("i2" if element == "bf16" else "u1") for element in NARROW_FLOATS},
    **{element: np.dtype("V16") for element in (*WIDE_INTEGERS, "f80", "f128")},
}


def numpy_type(element: str) -> np.dtype[Any]:
    """Returns the type that `numbers` gives."""
    if element in NARROW_FLOATS:
        return np.dtype(np.float32)
    if element in WIDE_INTEGERS:
        return np.dtype(object)
    if element in COMMON_TYPES:
        return BITS[element]
    return np.dtype(np.longdouble if element == LONG_DOUBLE else np.float64)


def numbers(bits: Array, element: str) -> Array:
    """Returns elements in a type of NumPy's own that holds them."""
    if element in COMMON_TYPES:
        return bits
    if element == LONG_DOUBLE:
        return bits.view(np.longdouble)
    if element in WIDE_INTEGERS:
        integers = (int.from_bytes(word, "little", signed=element == "i128") for word in bits.reshape(-1).tolist())
        return np.fromiter(integers, object, bits.size).reshape(bits.shape)
    return _converted(bits, element, "f32" if element in NARROW_FLOATS else "f64")


def as_ml_dtype(bits: Array, element: str) -> Array:
    import ml_dtypes

    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, NARROW_FLOATS[element]))
    return bits.view(dtype)


def _converted(bits: Array, element: str, wanted: str) -> Array:
    memory = _engine.convert(np.ascontiguousarray(bits).reshape(-1).view(np.uint8), element, wanted)
    return np.ndarray(bits.shape, BITS[wanted], memory)  # type: ignore[arg-type]


def narrowed(array: Array, element: str) -> Array | None:
    """Returns the bits of a float32 array in a narrow type, unless that would change a value."""
    try:
        bits = _converted(array, "f32", element)
    except Error:
        return None
    return bits if np.array_equal(numbers(bits, element), array, equal_nan=True) else None


@cache
def element_of(dtype: np.dtype[Any]) -> str | None:
    """Returns the element type that NumPy's type is saved as, if it is one of numbers."""
    if dtype.type is np.longdouble and LONG_DOUBLE is not None:
        return LONG_DOUBLE
    return ELEMENT_OF_NAME.get(dtype.name)


def dense(array: Array, element: str, form: str = "plain") -> Dense:
    """Describes an array. If its memory is not as the engine needs it, it is copied when its turn comes."""
    if array.flags.c_contiguous and array.dtype.isnative and element != "f80":
        return Dense(element, array.shape, form, address_of(array), array)

    def copy() -> tuple[int, Array]:
        plain = array.astype(array.dtype.newbyteorder(sys.byteorder), order="C")
        if element == "f80":
            # The padding holds whatever was in memory before.
            plain.reshape(-1, 1).view(np.uint8)[:, F80_BYTES:] = 0
        return address_of(plain), plain

    return Dense(element, array.shape, form, None, copy)


def address_of(array: Array) -> int:
    return int(array.__array_interface__["data"][0])

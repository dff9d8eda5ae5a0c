"""The elements of a dataset or an attribute as a column."""

import math
from typing import Any

import h5py
import numpy as np

from .. import _names as names
from .._columns import Column, Masked, Numbers, Records, Values
from .._error import Error
from .._floats import BY_SAFETENSORS_NAME, NarrowFloat, narrow_float_of
from .._marks import Marks, mark
from .._values import INTEGER_TYPES, UNIT, Array, Mask, object_array, plain_numbers, scalars
from .present import sequence_of
from .stored import Object, Stored

SAFETENSORS_DTYPE = "safetensors_dtype"


def nothing_in(stored: Stored) -> Any:
    """Returns the value of a null dataspace."""
    if list(h5py.check_enum_dtype(stored.dtype) or ()) == ["unit"]:
        return UNIT
    return None


def safetensors_float(stored: Stored) -> NarrowFloat | None:
    """Returns the 8-bit float that an attribute declares a dataset of `u8` to hold."""
    if not isinstance(stored, Object) or stored.dtype != np.uint8:
        return None
    return BY_SAFETENSORS_NAME.get(stored.text_marker(SAFETENSORS_DTYPE) or "")


def decode(data: Array, stored: Stored) -> Column:
    """Returns the column whose rows lie along the first axis of `data`, which was read from `stored`."""
    dtype = data.dtype
    narrow = narrow_float_of(dtype) or safetensors_float(stored)
    if narrow is not None:
        return Numbers(narrow.widen(data), element=narrow.name)
    enum = h5py.check_enum_dtype(dtype)
    if dtype.kind in "biufcmM" and enum is None:
        return Numbers(plain_numbers(data))
    if data.ndim > 1:
        return _nested(data, stored)

    if enum is not None:
        return Values(_member_names(data, enum))
    if dtype.names == ("$low", "$high"):
        return Values(_wide_integers(data))
    if dtype.names is not None:
        return _compounds(data, stored)
    if h5py.check_string_dtype(dtype):
        return Values(_strings(data.tolist()))
    if h5py.check_ref_dtype(dtype):
        return Values([_link(reference, stored) for reference in data])
    if h5py.check_vlen_dtype(dtype) is not None:
        return _variable_lists(data, stored)
    if dtype.kind != "V":
        raise Error(f"elements of the type {dtype} cannot be loaded")
    # Opaque data becomes bytes.
    return Values(data.tolist())


def _variable_lists(data: Array, stored: Stored) -> Column:
    # The lists that h5py makes do not say whether they hold strings, references or an enum.
    item_dtype = h5py.check_vlen_dtype(data.dtype)
    stored.reading.budget.spend(sum(items.nbytes for items in data))
    return Values([sequence_of(decode(items.astype(item_dtype), stored)) for items in data])


def _nested(data: Array, stored: Stored) -> Column:
    """Decodes rows that are nested lists of something other than numbers."""
    for axis in range(1, data.ndim):
        stored.reading.budget.spend_on_empty_values(math.prod(data.shape[:axis]))
    elements = decode(data.reshape(-1), stored)
    if isinstance(elements, Records) and isinstance(stored, Object) and stored.form == "tuple":
        elements = Values([list(record.values()) for record in elements.values()])
    return Values(object_array(elements.values()).reshape(data.shape).tolist())


def _member_names(codes: Array, enum: dict[str, int]) -> list[Any]:
    """A code that is no member of the enum stays a number."""
    members = sorted(enum, key=enum.__getitem__)
    known_codes = np.array(sorted(enum.values()), codes.dtype)
    ranks = np.searchsorted(known_codes, codes)
    found = object_array(members).take(ranks, mode="clip")
    is_unknown = known_codes.take(ranks, mode="clip") != codes
    found[is_unknown] = object_array(scalars(codes[is_unknown].astype(codes.dtype.name)))
    return list(found.tolist())


def _wide_integers(halves: Array) -> list[Any]:
    integer_type = INTEGER_TYPES[halves.dtype]
    return [integer_type((high << 64) + low) for low, high in halves.tolist()]


def _strings(encoded: list[bytes]) -> list[Any]:
    """A string that is not UTF-8 stays bytes."""
    try:
        return list(map(bytes.decode, encoded))
    except UnicodeDecodeError:
        return [_text_if_valid(string) for string in encoded]


def _text_if_valid(string: bytes) -> str | bytes:
    try:
        return string.decode()
    except UnicodeDecodeError:
        return string


def _link(reference: Any, stored: Stored) -> Any:
    """Another tool's reference becomes the path that it points to."""
    if not reference:
        return None
    path = stored.reading.file[reference].name
    if path is None:
        raise Error("a reference points to an object that has no name")
    return mark(path, Marks(form="link"))


def _compounds(data: Array, stored: Stored) -> Records:
    stored_names = list(data.dtype.names or ())
    members = names.own_members(stored_names) if stored.is_ours else names.foreign_members(stored_names)

    def mask(name: str) -> Mask | None:
        return as_mask(data[name], name) if name in stored_names else None

    fields: dict[str, Column] = {}
    for name, member in members.items():
        has = mask(names.HAS_MASK + member)
        present = deciding_mask(has, mask(names.SOME_MASK + member))
        if present is None:
            fields[name] = decode(data[member].copy(), stored)
        else:
            fields[name] = Masked(decode(data[member][present], stored), present, absent_rows(has))
    return Records(len(data), fields)


def as_mask(flags: Array, name: str) -> Mask:
    if flags.ndim != 1 or flags.dtype.kind not in "biu":
        raise Error(f"the mask `{name}` is not a column of bools")
    return flags.astype(bool, copy=False)


def deciding_mask(has: Mask | None, some: Mask | None) -> Mask | None:
    if has is not None and some is not None and (some & ~has).any():
        raise Error("a mask gives a value to a field that the record does not have")
    return has if some is None else some


def absent_rows(has: Mask | None) -> Mask | None:
    return None if has is None else ~has

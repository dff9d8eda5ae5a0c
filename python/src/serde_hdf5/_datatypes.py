"""HDF5's datatypes as NumPy's and back. Unlike h5py's own mapping, it leaves the bits of bfloat16 alone."""

from typing import Any

import h5py
import numpy as np
from h5py import h5t

from ._floats import BF16, narrow_float_of

# The position of the sign, and the position and the size of the exponent and of the mantissa.
BF16_FIELDS = (15, 7, 8, 0, 7)


def numpy_type(datatype: h5t.TypeID) -> np.dtype[Any]:
    """Returns the type of the array that a dataset or an attribute is read into."""
    if isinstance(datatype, h5t.TypeFloatID) and _is_bf16(datatype):
        return BF16.dtype
    if isinstance(datatype, h5t.TypeArrayID):
        return np.dtype((numpy_type(datatype.get_super()), datatype.get_array_dims()))

    usual: np.dtype[Any] = datatype.dtype
    if isinstance(datatype, h5t.TypeOpaqueID | h5t.TypeBitfieldID):
        # libhdf5 converts these to no other type, so they are read as the very type that they have.
        return np.dtype(usual.str, metadata={"encoded_datatype": datatype.encode()})
    if usual.names is None:
        return usual
    members = []
    for index, name in enumerate(usual.names):
        members.append((name, numpy_type(datatype.get_member_type(index))))
    return np.dtype(members)


def memory_type(dtype: np.dtype[Any]) -> h5t.TypeID:
    """Returns the datatype that describes an array's memory to libhdf5."""
    if dtype.names is not None:
        compound = h5t.create(h5t.COMPOUND, dtype.itemsize)
        for name, (member, offset, *_) in (dtype.fields or {}).items():
            compound.insert(name.encode(), offset, memory_type(member))
        return compound
    if dtype.subdtype is not None:
        return h5t.array_create(memory_type(dtype.base), dtype.shape)
    if dtype.metadata and "encoded_datatype" in dtype.metadata:
        return h5t.decode(dtype.metadata["encoded_datatype"])
    if narrow_float_of(dtype) is BF16:
        return _bf16_type()
    return h5t.py_create(dtype)


def file_type(dtype: np.dtype[Any]) -> h5t.TypeID:
    """Returns the datatype that an array is stored with."""
    if dtype.hasobject or h5py.check_enum_dtype(dtype):
        return h5t.py_create(dtype, logical=True)
    return memory_type(dtype)


def _is_bf16(datatype: h5t.TypeFloatID) -> bool:
    return (datatype.get_size(), datatype.get_fields(), datatype.get_ebias()) == (BF16.size, BF16_FIELDS, BF16.bias)


def _bf16_type() -> h5t.TypeFloatID:
    datatype = h5t.IEEE_F32LE.copy()
    datatype.set_fields(*BF16_FIELDS)
    datatype.set_precision(8 * BF16.size)
    datatype.set_size(BF16.size)
    datatype.set_ebias(BF16.bias)
    return datatype

"""A column as the 1-D array that pandas takes, and such an array as a column."""

import sys
from typing import Any

import numpy as np

from ._columns import Column, Masked, Numbers, Values, mask_gaps
from ._error import Error
from ._floats import BY_ML_DTYPES_NAME
from ._marks import mark_array, marks_of
from ._values import Array, Mask, object_array


def cells_of(column: Column) -> Any:
    """Returns a NumPy array, or one of pandas' nullable arrays if numbers have gaps."""
    if isinstance(column, Numbers) and column.holds_scalars():
        return mark_array(column.data, None, column.element)
    if not isinstance(column, Masked):
        return object_array(column.values())

    inner = column.inner
    if not isinstance(inner, Numbers) or not inner.holds_scalars():
        return column.cells()
    nullable_type = _nullable_type(inner.data.dtype)
    if nullable_type is None:
        return column.cells()
    data = inner.data
    if len(data) != len(column):
        data = np.zeros(len(column), data.dtype)
        data[column.present] = inner.data
    return nullable_type(np.ascontiguousarray(data), ~column.present)


def _nullable_type(dtype: np.dtype[Any]) -> Any:
    # pandas is slow to import, and most files have no use for it.
    import pandas

    if dtype.kind == "b":
        return pandas.arrays.BooleanArray
    if dtype.kind in "iu":
        return pandas.arrays.IntegerArray
    if dtype in (np.float32, np.float64):
        return pandas.arrays.FloatingArray
    return None


def is_pandas_column(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    if pandas is None:
        return False
    return isinstance(value, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray)


def holds_numbers(dtype: np.dtype[Any]) -> bool:
    return dtype.name in BY_ML_DTYPES_NAME or (dtype.kind in "biufc" and dtype.isbuiltin != 2)


def column_from(cells: Any) -> Column:
    """Takes a list, a NumPy array or a column of pandas."""
    if is_pandas_column(cells):
        return _column_from_pandas(cells)
    if isinstance(cells, list | tuple | range):
        return mask_gaps(list(cells))
    if not isinstance(cells, np.ndarray) or cells.ndim == 0:
        raise Error(f"expected a list or an array as a column, found {type(cells).__name__}")
    if isinstance(cells, np.ma.MaskedArray) and cells.ndim == 1:
        present = ~np.ma.getmaskarray(cells)
        return _with_gaps(np.asarray(cells)[present], present)
    if isinstance(cells, np.ma.MaskedArray):
        return Values(list(cells))
    if holds_numbers(cells.dtype):
        return Numbers(np.asarray(cells), element=marks_of(cells).element)
    if cells.dtype.kind in "OUST":
        return mask_gaps(cells.tolist())
    return Values(list(cells))


def _column_from_pandas(cells: Any) -> Column:
    import pandas

    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind != "O":
        return column_from(np.asarray(cells))
    if isinstance(cells, pandas.MultiIndex):
        return Values(cells.tolist())
    present = ~np.asarray(pandas.isna(cells))
    stored = cells[present]
    dtype = getattr(cells.dtype, "numpy_dtype", None)
    if dtype is not None and holds_numbers(dtype):
        return _with_gaps(stored.to_numpy(dtype), present)
    if isinstance(cells.dtype, pandas.ArrowDtype):
        # As NumPy's arrays, lists of integers with gaps would be floats.
        return _with_gaps(object_array(stored.tolist()), present)
    return _with_gaps(np.asarray(stored), present)


def _with_gaps(stored: Array, present: Mask) -> Column:
    inner = Values(stored.tolist()) if stored.dtype.kind == "O" else column_from(stored)
    if present.all():
        return inner
    return Masked(inner, present)

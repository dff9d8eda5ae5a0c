"""The plain datasets that hold columns together: offsets, tags and masks. Nothing in them is trusted."""

import numpy as np

from .._error import Error
from .._values import Array
from .stored import Object


def length_of(group: Object, name: str) -> int:
    shape = group.member(name).shape
    if shape is None or len(shape) != 1:
        raise Error(f"`{name}` is not a 1-D dataset")
    return shape[0]


def vector_in(group: Object, name: str, count: int, rows: range) -> Array:
    """Reads some rows of a 1-D dataset, which must have `count` of them."""
    dataset = group.member(name)
    if not isinstance(dataset, Object) or dataset.shape != (count,):
        raise Error(f"expected `{name}` to be a dataset of {count} elements, found the shape {dataset.shape}")
    return dataset.read(rows)


def integers_in(numbers: Array, name: str) -> Array:
    if numbers.dtype.kind not in "iu":
        raise Error(f"expected integers in `{name}`, found {numbers.dtype}")
    return numbers.astype(np.int64, copy=False)


def offsets_in(group: Object, name: str, count: int, rows: range) -> tuple[Array, int]:
    """Returns the offsets around some of `count` ragged rows, and the number of items in all of them."""

    def read(entries: range) -> Array:
        return integers_in(vector_in(group, name, count + 1, entries), name)

    offsets = read(range(rows.start, rows.stop + 1))
    first = offsets[0] if rows.start == 0 else read(range(1))[0]
    last = offsets[-1] if rows.stop == count else read(range(count, count + 1))[0]
    if first != 0 or offsets[0] < 0 or offsets[-1] > last or (offsets[1:] < offsets[:-1]).any():
        raise Error(f"`{name}` must start at 0 and not decrease")
    return offsets, int(last)

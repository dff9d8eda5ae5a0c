"""NumPy's indexing as one read from the file, and what is left to pick from that."""

import operator
from typing import Any, NamedTuple

import numpy as np

from ._parts import Array


class Box(NamedTuple):
    """On each axis, `shape` elements from `offset`, `stride` apart."""

    offset: list[int]
    shape: list[int]
    stride: list[int]


def position(index: Any, length: int, axis: int = 0) -> int:
    number = operator.index(index)
    if not -length <= number < length:
        raise IndexError(f"index {number} is out of bounds for axis {axis} with size {length}")
    return number % length


def positions(index: Array, length: int, axis: int = 0) -> Array:
    """Returns an array of integers, or a mask of one axis, as positions from 0."""
    if index.dtype == bool:
        if index.shape != (length,):
            raise IndexError(f"a mask of the shape {index.shape} does not fit axis {axis} with size {length}")
        return np.flatnonzero(index)
    if index.size == 0:
        return index.astype(np.intp)
    if index.dtype.kind not in "iu":
        raise IndexError("arrays used as indices must be of integer or boolean type")
    position(index.min(), length, axis)
    position(index.max(), length, axis)
    return index.astype(np.intp) % length


def plain_box(index: Any, shape: tuple[int, ...]) -> Box | None:
    """Returns the box that is the whole result, if the index is just slices that go forward. Most are."""
    slices = index if type(index) is tuple else (index,)
    if len(slices) > len(shape):
        return None
    offset, lengths, stride = [0] * len(shape), list(shape), [1] * len(shape)
    for axis, item in enumerate(slices):
        if type(item) is not slice:
            return None
        start, stop, step = item.indices(shape[axis])
        if step != 1:
            return None
        offset[axis] = start
        lengths[axis] = max(0, stop - start)
    return Box(offset, lengths, stride)


def plan(index: Any, shape: tuple[int, ...]) -> tuple[Box | list[int], tuple[Any, ...]]:
    """Returns a box or a list of rows to read, and the index that gives the result from those."""
    items = [_normalized(item) for item in (index if isinstance(index, tuple) else (index,))]
    axes = sum(map(_axes_taken, items))
    if axes > len(shape):
        raise IndexError(f"too many indices: the array has {len(shape)} axes, and {axes} were indexed")
    if sum(item is Ellipsis for item in items) > 1:
        raise IndexError("an index can only have a single ellipsis")

    if items and isinstance(items[0], np.ndarray) and _axes_taken(items[0]) == 1:
        rows = positions(items[0], shape[0])
        if len(items) == 1 and rows.ndim == 1:
            return rows.tolist(), ()
        return rows.reshape(-1).tolist(), (np.arange(rows.size).reshape(rows.shape), *items[1:])

    box = Box([0] * len(shape), list(shape), [1] * len(shape))
    rest = []
    axis = 0
    for item in items:
        rest.append(_narrow(box, axis, item) if _axes_taken(item) == 1 else item)
        axis += len(shape) - axes if item is Ellipsis else _axes_taken(item)
    return box, tuple(rest)


def _normalized(item: Any) -> Any:
    if item is None or item is Ellipsis or type(item) in (int, slice):
        return item
    array = np.asarray(item)
    if array.size == 0 and not isinstance(item, np.ndarray):
        return array.astype(np.intp)
    return int(array) if array.ndim == 0 and array.dtype.kind in "iu" else array


def _axes_taken(item: Any) -> int:
    if item is None or item is Ellipsis:
        return 0
    return item.ndim if isinstance(item, np.ndarray) and item.dtype == bool else 1


def _narrow(box: Box, axis: int, item: Any) -> Any:
    """Narrows one axis of the box to what an index needs, and returns that index within the box."""
    length = box.shape[axis]
    within: Any
    if isinstance(item, slice):
        wanted = range(length)[item]
        within = slice(None, None, 1 if wanted.step > 0 else -1)
        wanted = wanted[within]
    elif isinstance(item, int):
        first = position(item, length, axis)
        wanted, within = range(first, first + 1), 0
    else:
        chosen = positions(item, length, axis)
        wanted = range(chosen.min(), chosen.max() + 1) if chosen.size else range(0)
        within = chosen - wanted.start
    box.offset[axis] = wanted.start if wanted else 0
    box.shape[axis] = len(wanted)
    box.stride[axis] = wanted.step if len(wanted) > 1 else 1
    return within

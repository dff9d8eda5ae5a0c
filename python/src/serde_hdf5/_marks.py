"""What a file says about a value beyond its content, kept on the loaded value for a later save.

A marked value is of a subclass of its plain type, so it behaves as the plain value does.
"""

import copy
import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ._values import Array, Integer, Pairs, Some, Unit

# Forms that no file names. They say that a dict was stored as keys and values, or as a row of a tree.
MAP_FORM = "map"
NODE_FORM = "node"


class Marks(NamedTuple):
    """The marks of one value, from the outermost meaning inwards."""

    shared: bool | None = None
    type_name: str | None = None
    version: int | None = None
    # The user's attributes of a dataset.
    attributes: dict[str, Any] | None = None
    form: str | None = None
    # The name of the narrow float type that the value was widened from.
    element: str | None = None


NO_MARKS = Marks()


class Markable:
    """A class whose instances hold their own marks."""

    _serde_marks = NO_MARKS


class MarkedDict(Markable, dict[Any, Any]):
    pass


class MarkedList(Markable, list[Any]):
    pass


class MarkedStr(Markable, str):
    pass


class MarkedBytes(Markable, bytes):
    pass


class MarkedFloat(Markable, float):
    pass


class MarkedFloat32(np.float32):
    def __reduce__(self) -> tuple[Any, ...]:
        return with_marks, (np.float32(self), marks_of(self))

    def __deepcopy__(self, memo: Any, /) -> Any:
        return self


class MarkedArray(np.ndarray[Any, Any]):
    """An array with marks. What is computed from it is a plain array, and a view of it has no marks."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
        if array is self:
            return self
        plain = array.view(np.ndarray)
        return plain[()] if return_scalar else plain

    def __reduce__(self) -> tuple[Any, ...]:
        return with_marks, (np.asarray(self), marks_of(self))

    def __copy__(self) -> Any:
        return with_marks(np.array(self), marks_of(self))

    def __deepcopy__(self, memo: Any, /) -> Any:
        return self.__copy__()

    def __repr__(self) -> str:
        return repr(np.asarray(self))


@dataclass(eq=False)
class Boxed(Markable):
    """The marks of a value that cannot hold them itself, such as `None` or a bool."""

    value: Any

    def __eq__(self, other: object) -> Any:
        return self.value == other

    def __hash__(self) -> int:
        return hash(self.value)

    def __bool__(self) -> bool:
        return bool(self.value)


MARKED_TYPES: dict[type, type] = {
    dict: MarkedDict,
    list: MarkedList,
    str: MarkedStr,
    bytes: MarkedBytes,
    float: MarkedFloat,
    np.float32: MarkedFloat32,
    MarkedFloat32: MarkedFloat32,
}


def is_sparse(value: object) -> bool:
    """Tells whether a value is SciPy's, without the cost of importing SciPy."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))


def marks_of(value: object) -> Marks:
    marks = getattr(value, "_serde_marks", None)
    return marks if isinstance(marks, Marks) else NO_MARKS


def with_marks(value: Any, marks: Marks) -> Any:
    """Returns a shallow copy of a value that has these marks in place of its own."""
    marked: Any
    if type(value) in MARKED_TYPES:
        marked = MARKED_TYPES[type(value)](value)
    elif type(value) in (np.ndarray, MarkedArray):
        marked = value.view(MarkedArray)
    elif isinstance(value, Markable | Integer | Pairs | Unit) or is_sparse(value):
        marked = copy.copy(value)
    else:
        marked = Boxed(value)
    marked._serde_marks = marks
    return marked


def mark(value: Any, outer: Marks) -> Any:
    """Returns the value with more marks around those that it has."""
    inner = marks_of(value)
    if outer == NO_MARKS:
        return value
    if inner is NO_MARKS:
        return with_marks(value, outer)

    innermost_new = max(rank for rank, entry in enumerate(outer) if entry is not None)
    if all(entry is None for entry in inner[: innermost_new + 1]):
        return with_marks(value, Marks._make(outer[: innermost_new + 1] + inner[innermost_new + 1 :]))
    # One set of marks cannot say this order, and a copy of a shared value would untie it.
    boxed = Boxed(value)
    boxed._serde_marks = outer
    return boxed


def mark_array(array: Array, form: str | None, element: str | None) -> Any:
    if form is None and element is None:
        return array
    return with_marks(array, Marks(form=form, element=element))


def some(value: Any) -> Any:
    """Returns `Some(value)` only where the value alone could be taken for `None`."""
    content = value
    while isinstance(content, Boxed):
        content = content.value
    if content is None or isinstance(content, Unit | Some):
        return Some(value)
    return value

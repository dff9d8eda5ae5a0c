"""What a file says about a value beyond its content, kept for a later save.

A dict holds that under keys of the type `Mark`. For an array it is noted here, for as long as the
array lives. So a loaded value is always of a plain type.
"""

import weakref
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ._error import Error
from ._parts import Mark, Tied, Typed, Versioned

AnyArray = TypeVar("AnyArray")

MAX_VERSION = (1 << 32) - 1
RANKS = {mark: rank for rank, mark in enumerate(Mark)}


class Notes(NamedTuple):
    """How a loaded array was stored."""

    form: str = "plain"
    # The narrow float type that it was widened from.
    element: str | None = None
    attributes: dict[str, Any] | None = None
    is_shared: bool = False


NO_NOTES = Notes()
# By the `id` of each array. The weak reference removes its entry.
_notes: dict[int, tuple[weakref.ref[Any], Notes]] = {}


def notes_of(array: object) -> Notes:
    entry = _notes.get(id(array))
    return NO_NOTES if entry is None else entry[1]


def note(array: AnyArray, notes: Notes) -> AnyArray:
    if notes is not NO_NOTES:
        key = id(array)
        forget = _notes.pop
        _notes[key] = (weakref.ref(array, lambda _: forget(key, None)), notes)
    return array


def marks_of(value: object) -> dict[Mark, Any]:
    if type(value) is not dict:
        return {}
    return {key: item for key, item in value.items() if type(key) is Mark}


def marked(mark: Mark, detail: Any, value: Any) -> dict[Any, Any]:
    """Returns the value with one more mark around those that it has."""
    has_room = type(value) is dict and mark not in value
    if has_room and all(RANKS[inner] > RANKS[mark] for inner in marks_of(value)):
        return {mark: detail, **value}
    # A key of the user's with the same text would take the place of this one.
    return {mark: detail, Mark.VALUE: value}


def as_shared(value: Any) -> Any:
    if type(value) is np.ndarray and not notes_of(value).is_shared:
        return note(value.view(), notes_of(value)._replace(is_shared=True))
    return marked(Mark.SHARED, True, value)


def unmarked(value: dict[Any, Any]) -> Any:
    """Returns a dict that has marks as the engine's parts."""
    marks = marks_of(value)
    content: Any = {key: item for key, item in value.items() if type(key) is not Mark}
    if Mark.VALUE in marks:
        if content:
            raise Error("a dict that has `Mark.VALUE` can have only marks beside it")
        content = marks[Mark.VALUE]
    if Mark.VERSION in marks:
        content = Versioned(checked_version(marks[Mark.VERSION], Error), content)
    if Mark.TYPE in marks:
        content = Typed(checked_type_name(marks[Mark.TYPE], Error), content)
    if marks.get(Mark.SHARED):
        content = Tied(value, content)
    return content


def checked_version(version: object, refusal: type[Exception]) -> int:
    if not isinstance(version, int | np.integer) or not 1 <= version <= MAX_VERSION:
        raise refusal(f"a version is a `u32` from 1 on, and not {version!r}")
    return int(version)


def checked_type_name(name: object, refusal: type[Exception]) -> str:
    if not isinstance(name, str) or "\0" in name:
        raise refusal(f"the name of a type is text without NUL, and not {name!r}")
    return name

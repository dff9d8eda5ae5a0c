"""The argument `at`, and following it through a value that has been loaded."""

from typing import Any

import numpy as np

from .. import _names as names
from .._error import Error
from .._marks import Boxed, is_sparse, mark_array, marks_of
from .._table import Table
from .._values import Pairs, Some, scalars

# Its steps are still escaped, so that `$=0` can name a field where `0` would be a position.
Path = tuple[str, ...]


def parse_path(at: str) -> Path:
    return tuple(step for step in at.split("/") if step)


def position_of(step: str) -> int | None:
    """Returns the position that a step such as `12` stands for. `012` and `+12` are ordinary names."""
    if step.isascii() and step.isdigit() and str(int(step)) == step:
        return int(step)
    return None


def checked_position(step: str, length: int) -> int:
    position = position_of(step)
    if position is None:
        raise no_member(step)
    if position >= length:
        raise Error(f"there is no item {position} among {length}")
    return position


def no_member(step: str) -> Error:
    return Error(f"there is no member `{step}`")


def key_position(keys: list[Any], step: str) -> int:
    """Finds a map's key by its text."""
    name = names.unescape(step)
    for position, key in enumerate(keys):
        if isinstance(key, bool):
            key = str(key).lower()
        if isinstance(key, str | int | float | np.number) and str(key) == name:
            return position
    raise no_member(step)


def descend(value: Any, path: Path) -> Any:
    for step in path:
        value = _child(value, step)
    return value


def _child(value: Any, step: str) -> Any:
    while isinstance(value, Some | Boxed):
        value = value.value
    attributes = marks_of(value).attributes or {}
    if position_of(step) is None and names.unescape(step) in attributes:
        return attributes[names.unescape(step)]

    if isinstance(value, Table) and position_of(step) is not None:
        value = value.rows()
    if isinstance(value, dict):
        value = Pairs(value.items())
    if isinstance(value, Pairs):
        return value[key_position([key for key, _ in value], step)][1]
    if isinstance(value, list):
        return value[checked_position(step, len(value))]
    if isinstance(value, np.ndarray) and value.ndim > 0:
        position = checked_position(step, len(value))
        if value.ndim == 1:
            return scalars(np.asarray(value)[position : position + 1])[0]
        return mark_array(np.asarray(value)[position], None, marks_of(value).element)
    if is_sparse(value):
        return value.tocsr()[checked_position(step, value.shape[0])]
    raise no_member(step)

"""Python's own collections, and the labels by which a file remembers them."""

import json
from collections import Counter, OrderedDict, deque
from collections.abc import Callable
from collections.abc import Set as AbstractSet
from contextlib import suppress
from typing import Any

import numpy as np

from ._elements import COMMON_TYPES
from ._parts import Labelled
from ._table import Table

SEQUENCES: dict[str, Callable[[Any], Any]] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}


def labelled(value: object) -> Labelled | None:
    """Returns one of the standard library's collections as a plain one with a label."""
    if isinstance(value, OrderedDict):
        return Labelled(f"OrderedDict {_metadata_of(value)}".rstrip(), dict(value))
    if isinstance(value, Counter):
        return Labelled("Counter", dict(value))
    if isinstance(value, deque):
        return Labelled("deque" if value.maxlen is None else f"deque {value.maxlen}", list(value))
    if isinstance(value, set):
        return Labelled("set", in_order(value))
    if isinstance(value, frozenset):
        return Labelled("frozenset", in_order(value))
    if isinstance(value, bytearray):
        return Labelled("bytearray", bytes(value))
    return None


def _metadata_of(state: object) -> str:
    """PyTorch keeps the versions of a model's modules in an attribute of its state."""
    metadata = getattr(state, "_metadata", None)
    return "" if metadata is None else json.dumps(metadata, separators=(",", ":"), default=str)


def empty_table(table: Table) -> Labelled:
    """A sequence of no records has no columns in the file, so its label names them."""
    dtypes = {name: getattr(cells, "dtype", None) for name, cells in table.items()}
    names = {name: dtype.name if isinstance(dtype, np.dtype) else None for name, dtype in dtypes.items()}
    return Labelled(f"Table {json.dumps(names)}", [])


def restore_empty_table(label: str | None) -> Table | None:
    if label is None or not label.startswith("Table "):
        return None
    with suppress(AttributeError, TypeError, ValueError, RecursionError):
        names = json.loads(label.removeprefix("Table "))
        return Table(
            {key: np.empty(0, name if name in COMMON_TYPES.values() else object) for key, name in names.items()}
        )
    return None


def in_order(items: AbstractSet[Any]) -> list[Any]:
    """Sorts a set if it can be sorted, so that saving it twice gives the same file."""
    with suppress(TypeError):
        return sorted(items)
    return list(items)


def restore(label: str, value: Any) -> Any:
    """Returns the collection that a label stands for. A label that does not fit its value is ignored."""
    name, _, detail = label.partition(" ")
    with suppress(TypeError, ValueError, OverflowError, RecursionError):
        if type(value) is list and name in SEQUENCES:
            return SEQUENCES[name](value)
        if type(value) is list and name == "deque":
            # Rows may have been appended to the file since, and none may fall out.
            return deque(value, max(int(detail), len(value)) if detail else None)
        if type(value) is dict and name == "OrderedDict":
            state: Any = OrderedDict(value)
            if detail:
                state._metadata = json.loads(detail, object_pairs_hook=OrderedDict)
            return state
        if type(value) is dict and name == "Counter":
            return Counter(value)
        if type(value) is bytes and name == "bytearray":
            return bytearray(value)
    return value

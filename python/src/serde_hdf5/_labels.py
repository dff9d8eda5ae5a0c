"""Python's own collections, and the labels by which a file remembers them."""

import json
from collections import Counter, OrderedDict, deque
from collections.abc import Callable
from collections.abc import Set as AbstractSet
from contextlib import suppress
from typing import Any

from ._parts import Labelled

SEQUENCES: dict[str, Callable[[Any], Any]] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
# What PyTorch's `state_dict` says of a module whose layout has never changed.
FIRST_VERSION = {"version": 1}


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
    metadata = getattr(state, "_metadata", {})
    changed = {name: entry for name, entry in metadata.items() if entry != FIRST_VERSION}
    return json.dumps(changed, separators=(",", ":"), default=str) if changed else ""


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

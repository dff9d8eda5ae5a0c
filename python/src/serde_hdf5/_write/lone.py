"""Writing a value that gets an object or an attribute to itself."""

from typing import Any

import numpy as np

from .. import _names as names
from .._columns import Column, Numbers, Values
from .._values import Array, Pairs, Some, Unit
from . import columns
from .arrays import as_array
from .parts import Dense, Fields, Labelled, Node, Shared, SparseMatrix, SparseVector
from .records import are_variants, as_records
from .slots import Slot
from .sparse import write_matrix, write_vector

# A longer collection becomes columns, unless its elements are heavy.
MAX_GROUP_LEN = 64
HEAVY_ARRAY_BYTES = 64 << 10
HEAVY_ELEMENT_BYTES = 8 << 10
# An attribute must fit in its object's header.
MAX_ATTRIBUTE_BYTES = 32 << 10


def write_lone(slot: Slot, value: Any) -> None:
    if value is None or isinstance(value, Unit):
        slot.nothing(value)
    elif isinstance(value, Shared):
        _shared(slot, value)
    elif isinstance(value, Labelled):
        _labelled(slot, value)
    elif isinstance(value, Some):
        write_lone(slot.group("some").slot("value"), value.value)
    elif isinstance(value, dict):
        _dict(slot, value)
    elif isinstance(value, Pairs):
        _map(slot, value)
    elif isinstance(value, list):
        _list(slot, value)
    elif isinstance(value, Column):
        _column(slot, value)
    elif isinstance(value, np.ndarray) and value.ndim > 0:
        slot.dataset(value)
    elif isinstance(value, Dense):
        slot.marked("$form", value.form).dataset(value.data)
    elif isinstance(value, SparseVector):
        write_vector(slot, value)
    elif isinstance(value, SparseMatrix):
        write_matrix(slot, value)
    elif isinstance(value, Node):
        columns.write_trees(slot, [value])
    elif isinstance(value, bytes):
        slot.marked("$form", "bytes").dataset(np.frombuffer(value, np.uint8))
    else:
        _scalar(slot, value)


def _scalar(slot: Slot, value: Any) -> None:
    data = _plain_data(value)
    if data is None:
        # HDF5's strings cannot hold NUL.
        slot.marked("$form", "text").dataset(np.frombuffer(value.encode(), np.uint8))
    else:
        slot.scalar(data)


def _plain_data(value: Any) -> Array | None:
    """Returns a value as the content of a dataset or an attribute that needs no marker."""
    if isinstance(value, np.ndarray):
        return value
    rows = as_array([value])
    return None if rows is None else rows[0, ...]


def _shared(slot: Slot, shared: Shared) -> None:
    paths = slot.parent.writing.shared_paths
    if shared in paths:
        slot.link_to(paths[shared])
        return
    slot = slot.marked("$shared", True)
    write_lone(slot, shared.value)
    paths[shared] = slot.path


def _labelled(slot: Slot, labelled: Labelled) -> None:
    is_attributed = (labelled.marker, labelled.label) == ("$form", "attributed")
    if not is_attributed or not _dataset_with_attributes(slot, **labelled.value):
        write_lone(slot.marked(labelled.marker, labelled.label), labelled.value)


def _dataset_with_attributes(slot: Slot, value: Any, attributes: dict[str, Any]) -> bool:
    """Writes a dataset with its user's attributes, and tells whether HDF5 could hold them so."""
    data = value.data if isinstance(value, Dense) else _plain_data(value)
    stored = {}
    for name, attribute in attributes.items():
        content = _plain_data(attribute)
        if content is None or content.nbytes > MAX_ATTRIBUTE_BYTES or names.escape(name) != name:
            return False
        stored[name] = content
    if data is None:
        return False

    if isinstance(value, Dense):
        slot = slot.marked("$form", value.form)
    dataset = slot.dataset(data)
    for name, content in stored.items():
        dataset.set_attribute(name, content)
    return True


def _dict(slot: Slot, entries: dict[str, Any]) -> None:
    values = list(entries.values())
    is_struct = isinstance(entries, Fields) or _suit_a_group(values) or any(map(_is_tensor, values))
    if not is_struct:
        _map(slot, Pairs(entries.items()))
        return
    group = slot.group()
    stored_names = [group.stored_name(name) for name in entries]
    for stored, value in zip(stored_names, values, strict=True):
        write_lone(group.slot(stored), value)
    group.set_order(stored_names)


def _map(slot: Slot, entries: Pairs) -> None:
    group = slot.group("map")
    _list(group.slot("keys"), [key for key, _ in entries])
    _list(group.slot("values"), [value for _, value in entries])


def _list(slot: Slot, items: list[Any]) -> None:
    # A few matrices stay apart, even if they happen to have one shape.
    stay_apart = _suit_a_group(items) and any(map(_is_matrix, items))
    data = None if stay_apart else as_array(items)
    if data is not None:
        slot.dataset(data)
    elif _suit_a_group(items) and not _suit_columns(items):
        group = slot.group("sequence")
        for position, item in enumerate(items):
            write_lone(group.slot(str(position)), item)
    else:
        columns.write_column(slot.marked("$rows", len(items)), Values(items))


def _column(slot: Slot, column: Column) -> None:
    if isinstance(column, Numbers):
        slot.dataset(column.data)
    elif isinstance(column, Values):
        _list(slot, column.items)
    else:
        columns.write_column(slot.marked("$rows", len(column)), column)


def _suit_a_group(items: list[Any]) -> bool:
    """Tells whether the items are few or heavy, and so worth an object each."""
    if len(items) <= MAX_GROUP_LEN:
        return True
    # A sample is enough, since either layout loads the same.
    sample = items[:: len(items) // MAX_GROUP_LEN]
    return sum(map(_heavy_bytes, sample)) >= HEAVY_ELEMENT_BYTES * len(sample)


def _heavy_bytes(value: Any) -> int:
    if isinstance(value, Dense):
        value = value.data
    if isinstance(value, np.ndarray):
        return value.nbytes if value.nbytes >= HEAVY_ARRAY_BYTES else 0
    if isinstance(value, Labelled):
        return _heavy_bytes(value.value)
    if isinstance(value, dict):
        return sum(map(_heavy_bytes, value.values()))
    if isinstance(value, list):
        return sum(map(_heavy_bytes, value))
    return 0


def _suit_columns(items: list[Any]) -> bool:
    """Flat records and sparse vectors are columns however few they are."""
    if all(isinstance(item, SparseVector) for item in items):
        return True
    if not all(isinstance(item, dict) and all(map(_is_scalar, item.values())) for item in items):
        return False
    return not are_variants(items) and as_records(items) is not None


def _is_scalar(value: Any) -> bool:
    return value is None or isinstance(value, int | float | complex | str | np.generic)


def _is_tensor(value: Any) -> bool:
    """A dict that holds one is taken for a model's parameters, and is a group however long it is."""
    if isinstance(value, Shared | Labelled):
        return _is_tensor(value.value)
    return isinstance(value, Dense | np.ndarray)


def _is_matrix(value: Any) -> bool:
    return isinstance(value, Dense) or (isinstance(value, np.ndarray) and value.ndim > 1)

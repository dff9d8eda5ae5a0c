"""Writing many values into a few objects."""

from collections import defaultdict
from itertools import chain
from typing import Any

import numpy as np

from .. import _names as names
from .._columns import Column, Masked, Numbers, Records, Values, mask_gaps
from .._values import UNIT, Array, Pairs, Row, Some, Unit
from . import lone
from .arrays import as_array, concatenate, same_type_key, stack, with_filler
from .parts import Dense, Fields, Labelled, Node, Shared, SparseVector
from .records import are_variants, as_records
from .slots import Object, Slot, references_to
from .sparse import write_vector_column
from .trees import table_of_nodes

# Lists of one length whose items differ in type are tuples, up to this length.
MAX_TUPLE_LEN = 16


def write_column(slot: Slot, column: Column) -> None:
    if isinstance(column, Numbers):
        slot.dataset(column.data)
    elif isinstance(column, Records):
        _records(slot, column)
    elif isinstance(column, Masked):
        # Only a member of a group can have masks.
        write_member(slot.group("value"), "value", column)
    else:
        _values(slot, column.values())


def write_member(group: Object, stored: str, column: Column) -> None:
    """Writes a member of a group of columns, with the masks that it needs."""
    slot = group.slot(stored)
    if isinstance(column, Masked):
        inner = column.inner
        present = column.present.copy()
        absent = column.absent
    else:
        inner = column
        present = np.ones(len(column), bool)
        absent = None
    if isinstance(inner, Values):
        inner = mask_gaps(inner.items)
    if isinstance(inner, Masked):
        present[present.copy()] = inner.present
        inner = inner.inner

    if absent is not None and absent.any():
        group.slot(names.HAS_MASK + stored).dataset(~absent)
    if len(present) > 0 and not present.any() and not isinstance(inner, Numbers):
        slot.nothing(None)
        return
    is_none = ~present if absent is None else ~present & ~absent
    if is_none.any():
        group.slot(names.SOME_MASK + stored).dataset(present)

    if not present.all():
        data = inner.data if isinstance(inner, Numbers) else as_array(inner.values())
        if data is not None:
            inner = Numbers(with_filler(data, present) if data.ndim == 1 else data)
    write_column(slot, inner)


def _records(slot: Slot, records: Records) -> None:
    if records.marks.version is not None:
        slot = slot.marked("$version", records.marks.version)
    group = slot.group()
    stored_names = [group.stored_name(name) for name in records.fields]
    for stored, column in zip(stored_names, records.fields.values(), strict=True):
        write_member(group, stored, column)
    group.set_order(stored_names)


def _values(slot: Slot, items: list[Any]) -> None:
    data = as_array(items)
    if data is not None:
        slot.dataset(data)
    elif any(item is None for item in items):
        write_member(slot.group("value"), "value", Values(items))
    elif are_variants(items):
        _variants(slot, items)
    else:
        kinds = list(map(_kind_of, items))
        if len(set(kinds)) == 1:
            _one_kind(slot, items)
        else:
            _mixed(slot, items, kinds)


def _kind_of(value: Any) -> object:
    """Values of one kind can share a column."""
    kind = type(value)
    if kind is Fields:
        return dict
    if kind is int:
        # No element type holds both a negative number and the largest ones.
        return int, value >= 1 << 127
    if kind is np.ndarray:
        return np.ndarray, same_type_key(value.dtype), value.ndim, value.shape[1:]
    if kind is Dense:
        return Dense, same_type_key(value.data.dtype), value.form
    if kind is SparseVector:
        return SparseVector, value.data.dtype, value.form
    if kind is Labelled:
        return value.marker, value.label
    return kind


def _one_kind(slot: Slot, items: list[Any]) -> None:
    first = items[0]
    if isinstance(first, Unit):
        # The attribute of a constant column cannot carry markers.
        (slot.wrapped() if slot.markers else slot).nothing(UNIT)
    elif isinstance(first, str):
        _byte_strings(slot.marked("$form", "text"), [text.encode() for text in items])
    elif isinstance(first, bytes):
        _byte_strings(slot.marked("$form", "bytes"), items)
    elif isinstance(first, Some):
        write_member(slot.group("some"), "value", Values([item.value for item in items]))
    elif isinstance(first, Labelled):
        _values(slot.marked(first.marker, first.label), [item.value for item in items])
    elif isinstance(first, dict):
        _dicts(slot, items)
    elif isinstance(first, Pairs):
        _maps(slot, items)
    elif isinstance(first, list):
        _lists(slot, items)
    elif isinstance(first, np.ndarray):
        _ragged_group(slot, "list", items).slot("items").dataset(concatenate(items))
    elif isinstance(first, Dense):
        _arrays(slot.marked("$form", first.form), [item.data for item in items])
    elif isinstance(first, SparseVector):
        write_vector_column(slot, items)
    elif isinstance(first, Node):
        write_trees(slot, items)
    elif isinstance(first, Row):
        slot.marked("$form", "row").dataset(np.array([row.number for row in items], np.int64))
    else:
        _references(slot, items)


def _ragged_group(slot: Slot, kind: str, rows: list[Any]) -> Object:
    group = slot.group(kind)
    group.slot("offsets").dataset(np.cumsum([0, *map(len, rows)], dtype=np.int64))
    return group


def _byte_strings(slot: Slot, strings: list[bytes]) -> None:
    _ragged_group(slot, "list", strings).slot("items").dataset(np.frombuffer(b"".join(strings), np.uint8))


def _dicts(slot: Slot, rows: list[dict[str, Any]]) -> None:
    records = as_records(rows)
    if records is None:
        _maps(slot, [Pairs(row.items()) for row in rows])
    else:
        _records(slot, records)


def _maps(slot: Slot, maps: list[Pairs]) -> None:
    group = _ragged_group(slot, "map", maps)
    entries = list(chain.from_iterable(maps))
    write_member(group, "keys", Values([key for key, _ in entries]))
    write_member(group, "values", Values([value for _, value in entries]))


def _lists(slot: Slot, rows: list[list[Any]]) -> None:
    items = list(chain.from_iterable(rows))
    length = len(rows[0])
    has_one_length = len(set(map(len, rows))) == 1
    if has_one_length and 1 < length <= MAX_TUPLE_LEN and len(set(map(type, rows[0]))) > 1:
        group = slot.group("sequence")
        for position in range(length):
            write_member(group, str(position), Values(items[position::length]))
    else:
        write_member(_ragged_group(slot, "list", rows), "items", Values(items))


def _arrays(slot: Slot, arrays: list[Array]) -> None:
    """Writes arrays that have a form, as one dataset or as shapes and flat data."""
    stacked = stack(arrays)
    if stacked is not None:
        slot.dataset(stacked)
        return
    shapes = Values([np.array(array.shape, np.int64) for array in arrays])
    data = Values([array.reshape(-1) for array in arrays])
    _records(slot, Records(len(arrays), {"shape": shapes, "data": data}))


def write_trees(slot: Slot, roots: list[Node]) -> None:
    nodes = table_of_nodes(roots)
    _values(slot.group("tree").slot("nodes").marked("$rows", len(nodes)), nodes)


def _variants(slot: Slot, items: list[Any]) -> None:
    tags = []
    contents = defaultdict(list)
    for item in items:
        if isinstance(item, str):
            tags.append(item)
        else:
            [(name, content)] = item.items()
            tags.append(name)
            contents[name].append(content)
    group = slot.group("enum")
    _values(group.slot("$tag"), tags)
    for name, values in contents.items():
        write_member(group, group.stored_name(name), Values(values))


def _mixed(slot: Slot, items: list[Any], kinds: list[object]) -> None:
    numbers = {kind: number for number, kind in enumerate(dict.fromkeys(kinds))}
    tags = [numbers[kind] for kind in kinds]
    parts: list[list[Any]] = [[] for _ in numbers]
    for tag, item in zip(tags, items, strict=True):
        parts[tag].append(item)
    group = slot.group("mixed")
    group.slot("$tag").dataset(np.array(tags, np.min_scalar_type(len(parts))))
    for number, part in enumerate(parts):
        write_member(group, str(number), Values(part))


def _references(slot: Slot, items: list[Any]) -> None:
    """Writes shared values, and those that have no form as a column, as references to lone values."""
    slot = slot.marked("$form", "shared").named()
    targets = slot.referenced()
    writing = targets.writing
    paths = []
    for row, item in enumerate(items):
        if isinstance(item, Shared) and item in writing.shared_paths:
            paths.append(writing.shared_paths[item])
        else:
            target = targets.slot(str(row))
            lone.write_lone(target, item)
            paths.append(target.path)
    slot.dataset(references_to(writing, paths))

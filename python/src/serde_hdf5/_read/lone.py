"""Reading a value that has an object or an attribute to itself. With a path, only that part is read."""

from functools import partial
from typing import Any

import numpy as np

from .. import _names as names
from .._columns import Column, Numbers
from .._error import Error
from .._marks import Marks, is_sparse, mark, marks_of, some
from .._table import Table
from .._values import UNIT
from . import columns, sparse
from .dialect import marks_on, members_of, recognize
from .elements import SAFETENSORS_DTYPE, decode, nothing_in, safetensors_float
from .forms import formed, with_form
from .layout import length_of
from .paths import Path, checked_position, descend, key_position, no_member, position_of
from .present import map_of, sequence_of
from .stored import Attribute, DanglingLink, Object, Stored


def read_lone(stored: Stored, path: Path = ()) -> Any:
    reading = stored.reading
    if isinstance(stored, Object) and not path and stored.address in reading.shared_values:
        return reading.shared_values[stored.address]

    with reading.inside(stored):
        if isinstance(stored, Attribute):
            return descend(_plain(stored), path)
        recognize(stored)
        # A row number never leads out of the lone value that it is part of.
        was_in_tree = reading.is_in_tree
        reading.is_in_tree = False
        value = _content(stored, path)
        reading.is_in_tree = was_in_tree
        if stored.is_ours and "$shared" in stored.attribute_names and not path:
            value = mark(value, Marks(shared=True))
            reading.shared_values[stored.address] = value
        return value


def _content(stored: Object, path: Path) -> Any:
    if not stored.is_group and not stored.is_dataset:
        return descend(UNIT, path)
    if stored.is_dataset and path and position_of(path[0]) is None:
        attribute = members_of(stored).get(names.unescape(path[0]))
        if attribute is not None:
            return read_lone(stored.attribute(attribute), path[1:])

    count = _row_count(stored)
    if count is not None:
        value = _sequence(stored, count, path)
    elif stored.is_dataset:
        value = _dataset(stored, path)
    else:
        value = _group(stored, path)
    if path:
        return value
    if stored.is_dataset:
        value = mark(value, Marks(attributes=_attributes(stored) or None))
    if count is not None:
        return value
    return mark(value, marks_on(stored))


def _row_count(stored: Object) -> int | None:
    """Returns the length of an object that is a column, even if it stands without the parent that gave it."""
    if not stored.is_ours:
        return None
    count = stored.number_marker("$rows")
    if count is not None:
        return count
    if stored.kind in ("list", "map") and "offsets" in stored.link_names:
        return max(0, length_of(stored, "offsets") - 1)
    if stored.kind in ("enum", "mixed"):
        return length_of(stored, "$tag")
    if stored.is_group and stored.form in names.SPARSE_VECTOR_FORMS:
        return max(0, length_of(stored, "indptr") - 1)
    if stored.shape and (stored.form == "shared" or stored.form in names.SPARSE_VECTOR_FORMS):
        return stored.shape[0]
    return None


def _sequence(stored: Object, count: int, path: Path) -> Any:
    return columns.read_sequence(partial(columns.column_in, stored), columns.Part(count, range(count), path))


def _attributes(dataset: Object) -> dict[str, Any]:
    attributes = {}
    for name, stored in members_of(dataset).items():
        if name != SAFETENSORS_DTYPE or safetensors_float(dataset) is None:
            attributes[name] = read_lone(dataset.attribute(stored))
    return attributes


def _plain(stored: Stored) -> Any:
    """Reads an attribute or a dataset that has no form."""
    if stored.shape is None:
        return nothing_in(stored)
    data = stored.read()
    if data.ndim == 0:
        return decode(data[np.newaxis], stored).values()[0]
    return sequence_of(decode(data, stored))


def _dataset(dataset: Object, path: Path) -> Any:
    form = dataset.form
    if path and dataset.shape and (form in (None, "tuple") or form in names.ARRAY_FORMS):
        count = dataset.shape[0]
        return columns.read_sequence(partial(_dataset_rows, dataset), columns.Part(count, range(count), path))
    if form is None or dataset.shape is None:
        return descend(_plain(dataset), path)

    # The whole dataset is decoded as a column of one row.
    data = dataset.read()[np.newaxis]
    if form in names.SPARSE_VECTOR_FORMS:
        column: Column = sparse.referenced_vectors(dataset, form, data, [0])
    else:
        column = with_form(decode(data, dataset), dataset)
    return descend(column.values()[0], path)


def _dataset_rows(dataset: Object, part: "columns.Part") -> Column:
    """Reads along the first axis of a lone dataset. An array's form describes the whole, and not each row."""
    column = decode(dataset.read(part.rows), dataset)
    if dataset.form == "tuple":
        column = with_form(column, dataset)
    return columns.at_path(column, part.path)


def _group(group: Object, path: Path) -> Any:
    form = group.form
    if form in names.SPARSE_MATRIX_FORMS or (form is None and group.kind is None and sparse.is_matrix(group)):
        return _sparse_matrix(group, path)
    if form is not None:
        return descend(formed(_group_of_kind(group, ()), form), path)
    return _group_of_kind(group, path)


def _sparse_matrix(group: Object, path: Path) -> Any:
    if path and position_of(path[0]) is None:
        return _struct(group, path)
    row_count = sparse.csr_row_count(group)
    if path and row_count is not None:
        row = checked_position(path[0], row_count)
        return descend(sparse.read_matrix(group, range(row, row + 1))[0], path[1:])
    return descend(sparse.read_matrix(group), path)


def _group_of_kind(group: Object, path: Path) -> Any:
    match group.kind:
        case None:
            return _struct(group, path)
        case "value":
            return _member(group, "value", path)
        case "some":
            content = _member(group, "value", path)
            return content if path else some(content)
        case "sequence":
            length = len(members_of(group))
            if path:
                return _member(group, str(checked_position(path[0], length)), path[1:])
            return [_member(group, str(position), ()) for position in range(length)]
        case "map":
            return _map(group, path)
        case "tree":
            return descend(columns.read_trees(group, 1)[0], path)
        case kind:
            raise Error(f"a group of kind {kind!r} lacks its `offsets`")


def _struct(group: Object, path: Path) -> Any:
    members = members_of(group)
    # Where an attribute and a link have one name, the attribute is called `@name`.
    hidden = {f"@{name}": stored for name, stored in members.items() if _is_ambiguous(group, stored)}
    if path:
        name = names.unescape(path[0])
        if name in members:
            return _member(group, members[name], path[1:])
        if name in hidden:
            return read_lone(group.attribute(hidden[name]), path[1:])
        raise no_member(path[0])

    fields = {name: read_lone(group.attribute(stored)) for name, stored in hidden.items()}
    for name, stored in members.items():
        fields[name] = _member(group, stored, ())
    return fields


def _is_ambiguous(group: Object, stored: str) -> bool:
    return stored in group.link_names and stored in group.attribute_names


def _member(group: Object, stored: str, path: Path) -> Any:
    mask = columns.mask_name(group, stored)
    if mask is not None:
        # It is a column that was copied here with its mask.
        count = length_of(group, mask)
        return columns.read_sequence(
            partial(columns.read_member, group, stored), columns.Part(count, range(count), path)
        )
    if stored not in group.link_names:
        return read_lone(group.member(stored), path)
    target = group.follow(stored)
    if isinstance(target, DanglingLink):
        return descend(mark(str(target), Marks(form="link")), path)
    return read_lone(target, path)


def _map(group: Object, path: Path) -> Any:
    keys = _items(_member(group, "keys", ()), group)
    if path:
        return _member(group, "values", (str(key_position(keys, path[0])), *path[1:]))
    values = _items(_member(group, "values", ()), group)
    if len(keys) != len(values):
        raise Error(f"a map has {len(keys)} keys and {len(values)} values")
    return map_of(keys, values)


def _items(sequence: Any, group: Object) -> list[Any]:
    """Takes a loaded sequence apart again."""
    if isinstance(sequence, Table):
        return list(sequence.rows())
    if isinstance(sequence, list):
        return sequence
    if isinstance(sequence, np.ndarray) and sequence.ndim > 0:
        if sequence.size == 0:
            group.reading.budget.spend_on_empty_values(len(sequence))
        return Numbers(np.asarray(sequence), element=marks_of(sequence).element).values()
    if is_sparse(sequence) and sequence.ndim == 2:
        return sparse.rows_of(sequence)
    raise Error("the keys or the values of a map are not a sequence")

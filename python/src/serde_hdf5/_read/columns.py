"""Reading objects as columns.

Only the wanted rows are read. With a path, the result has what lies at that path in each row.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from .. import _names as names
from .._columns import Column, Masked, Numbers, Records, Values, tuples_of
from .._error import Error
from .._marks import some
from .._values import Array, Mask, object_array
from . import lone
from .dialect import marks_on, members_of
from .elements import absent_rows, as_mask, deciding_mask, decode, nothing_in
from .forms import with_form, with_row_marks
from .layout import offsets_in, vector_in
from .paths import Path, checked_position, descend, key_position, no_member, position_of
from .present import map_of, sequence_of, split, table_column_of
from .sparse import packed_vectors, referenced_vectors
from .stored import Attribute, Object, Stored
from .trees import link_nodes


@dataclass(frozen=True)
class Part:
    """What is wanted of a column that has `count` rows."""

    count: int
    rows: range
    path: Path = ()
    # Whether the caller asked for one row by its position, and so cannot take a gap for an answer.
    is_one_value: bool = False

    @staticmethod
    def whole(count: int) -> "Part":
        return Part(count, range(count))

    def inner(self) -> "Part":
        """The same rows, after one step along the path."""
        return replace(self, path=self.path[1:])


def read_sequence(read: Callable[[Part], Column], part: Part) -> Any:
    """Returns the rows of a part as one sequence, or what lies at the part's path in that sequence.

    `log/3/loss` and `log/loss/3` are the same value: the first position in the path chooses the row.
    """
    for depth, step in enumerate(part.path):
        if position_of(step) is not None:
            row = part.rows[checked_position(step, len(part.rows))]
            rest = part.path[:depth] + part.path[depth + 1 :]
            return read(Part(part.count, range(row, row + 1), rest, is_one_value=True)).values()[0]
    if part.path:
        return table_column_of(read(part))
    return sequence_of(read(part))


def read_column(stored: Stored, part: Part, keep: Mask | None = None) -> Column:
    with stored.reading.inside(stored):
        return column_in(stored, part, keep)


def column_in(stored: Stored, part: Part, keep: Mask | None = None) -> Column:
    """Reads an object that has been entered. `keep` tells a dataset's values from its filler."""
    if isinstance(stored, Attribute):
        if stored.shape is not None:
            raise Error("expected a column, found an attribute")
        stored.reading.budget.spend_on_empty_values(len(part.rows))
        return at_path(Values([nothing_in(stored)] * len(part.rows)), part.path)

    if stored.is_dataset:
        column = _dataset(stored, part, keep)
    elif stored.form in names.SPARSE_VECTOR_FORMS:
        column = at_path(packed_vectors(stored, stored.form, part.count, part.rows), part.path)
    elif stored.form == "text" and stored.kind == "list" and not part.path:
        column = _texts(stored, part)
    elif stored.form is not None:
        column = at_path(with_form(_group(stored, replace(part, path=())), stored), part.path)
    else:
        column = _group(stored, part)
    if part.path:
        return column
    return with_row_marks(column, marks_on(stored))


def at_path(column: Column, path: Path) -> Column:
    """Follows a path in rows that have been read already."""
    if not path:
        return column
    if isinstance(column, Records) and names.unescape(path[0]) in column.fields:
        return at_path(column.fields[names.unescape(path[0])], path[1:])
    return Values([descend(value, path) for value in column.values()])


def _dataset(dataset: Object, part: Part, keep: Mask | None) -> Column:
    if not dataset.shape or dataset.shape[0] != part.count:
        raise Error(f"expected a column of {part.count} rows, found the shape {dataset.shape}")
    data = dataset.read(part.rows)
    if data.size == 0:
        dataset.reading.budget.spend_on_empty_values(len(data))

    form = dataset.form
    if form == "shared" or form in names.SPARSE_VECTOR_FORMS:
        rows = np.arange(part.rows.start, part.rows.stop)
        if keep is not None:
            data = data[keep]
            rows = rows[keep]
        if form == "shared":
            return _shared_values(dataset, data, rows.tolist(), part.path)
        return at_path(referenced_vectors(dataset, form, data, rows.tolist()), part.path)

    # Numbers keep their filler, which saves a copy. Any other filler need not be decodable.
    keeps_filler = form is None and not part.path and data.dtype.kind in "biuf"
    if keep is not None and not keeps_filler:
        data = data[keep]
    return at_path(with_form(decode(data, dataset), dataset), part.path)


def _shared_values(dataset: Object, references: Array, rows: list[int], path: Path) -> Column:
    values = []
    for reference, row in zip(references, rows, strict=True):
        values.append(lone.read_lone(dataset.dereference(reference, row), path))
    return Values(values)


def _group(group: Object, part: Part) -> Column:
    match group.kind:
        case "value":
            return read_member(group, "value", part)
        case "some":
            inner = read_member(group, "value", part)
            return inner if part.path else Values(list(map(some, inner.values())))
        case "list":
            return _lists(group, part)
        case "map":
            return _maps(group, part)
        case "enum":
            return _variants(group, part)
        case "mixed":
            return _mixed(group, part)
        case "tree":
            roots = read_trees(group, part.count)
            return at_path(Values(roots[part.rows.start : part.rows.stop]), part.path)
        case _:
            return _records(group, part)


def _columns_of(group: Object) -> dict[str, str]:
    """An attribute is a column only if it is null. Any other is a note that someone added."""
    columns = {}
    for name, stored in members_of(group).items():
        if stored in group.link_names or group.attribute(stored).shape is None:
            columns[name] = stored
    return columns


def _records(group: Object, part: Part) -> Column:
    """Reads structs, or sequences of one length."""
    members = _columns_of(group)
    if part.path:
        stored = members.get(names.unescape(part.path[0]))
        if stored is None:
            raise no_member(part.path[0])
        field = read_member(group, stored, part.inner())
        if part.is_one_value and isinstance(field, Masked) and field.absent is not None and field.absent[0]:
            raise no_member(part.path[0])
        return field

    if not members:
        group.reading.budget.spend_on_empty_values(len(part.rows))
    if group.kind == "sequence":
        items = [read_member(group, str(position), part) for position in range(len(members))]
        return Values(list(map(list, tuples_of(items, len(part.rows)))))
    fields = {name: read_member(group, stored, part) for name, stored in members.items()}
    return Records(len(part.rows), fields)


def read_member(group: Object, stored: str, part: Part) -> Column:
    """Reads a member of a group of columns through its masks."""
    member = group.member(stored)
    has = _mask(group, names.HAS_MASK + stored, part)
    present = deciding_mask(has, _mask(group, names.SOME_MASK + stored, part))
    if present is None:
        return read_column(member, part)
    if part.is_one_value and part.path and not present[0]:
        raise no_member(part.path[0])

    if isinstance(member, Object) and member.shape and member.shape[0] == part.count:
        inner = read_column(member, part, keep=present)
    else:
        whole = present
        if len(part.rows) < part.count:
            whole = _mask(group, mask_name(group, stored) or "", Part.whole(part.count))
        inner = read_column(member, _among(whole, part))
    if isinstance(inner, Masked):
        inner = Values(inner.values())
    return Masked(inner, present, absent_rows(has))


def mask_name(group: Object, stored: str) -> str | None:
    """Returns the name of a member's deciding mask."""
    for prefix in (names.SOME_MASK, names.HAS_MASK):
        if prefix + stored in group.link_names:
            return prefix + stored
    return None


def _mask(group: Object, name: str, part: Part) -> Any:
    if name not in group.link_names:
        return None
    return as_mask(vector_in(group, name, part.count, part.rows), name)


def _among(selected: Mask, part: Part) -> Part:
    """Returns the same part of a column that has only the selected rows."""
    start = int(np.count_nonzero(selected[: part.rows.start]))
    length = int(np.count_nonzero(selected[part.rows.start : part.rows.stop]))
    return replace(part, count=int(np.count_nonzero(selected)), rows=range(start, start + length))


def _ragged(group: Object, part: Part) -> tuple[list[int], Part]:
    """Returns the items of some ragged rows, after the offsets of those rows among them."""
    offsets, item_count = offsets_in(group, "offsets", part.count, part.rows)
    items = Part(item_count, range(offsets[0], offsets[-1]))
    return (offsets - offsets[0]).tolist(), items


def _lists(group: Object, part: Part) -> Column:
    offsets, items = _ragged(group, part)
    if part.path and part.is_one_value:
        value = read_sequence(lambda wanted: read_member(group, "items", wanted), replace(items, path=part.path))
        return Values([value])
    return Values(split(read_member(group, "items", replace(items, path=part.path)), offsets))


def _texts(group: Object, part: Part) -> Column:
    """Reads strings that are stored as lists of bytes, without making an array of each."""
    offsets, items = _ragged(group, part)
    column = read_member(group, "items", items)
    if not isinstance(column, Numbers) or column.data.ndim != 1 or (len(column) and column.data.dtype != np.uint8):
        raise Error("expected a sequence of `u8`")
    encoded = column.data.tobytes()
    return Values([encoded[start:stop].decode() for start, stop in pairwise(offsets)])


def _maps(group: Object, part: Part) -> Column:
    offsets, entries = _ragged(group, part)
    keys = read_member(group, "keys", entries).values()
    if part.path and part.is_one_value:
        row = entries.rows[key_position(keys, part.path[0])]
        return read_member(group, "values", replace(part.inner(), count=entries.count, rows=range(row, row + 1)))
    values = read_member(group, "values", entries).values()
    maps = [map_of(keys[start:stop], values[start:stop]) for start, stop in pairwise(offsets)]
    return at_path(Values(maps), part.path)


def _tags(group: Object, count: int) -> Array:
    """Reads all tags, since the earlier ones say where a row is in its member."""
    column = read_column(group.member("$tag"), Part.whole(count))
    if isinstance(column, Numbers) and column.holds_scalars():
        return column.data
    return object_array(column.values())


def _variants(group: Object, part: Part) -> Column:
    tags = _tags(group, part.count)
    rows = tags[part.rows.start : part.rows.stop].astype(object)
    wanted = set(rows.tolist())
    if not all(isinstance(tag, str) for tag in wanted):
        raise Error("a tag names no variant")
    members = _columns_of(group)

    if part.path:
        name = names.unescape(part.path[0])
        if name not in members or (part.is_one_value and name not in wanted):
            raise no_member(part.path[0])
        selected = tags == object_array([name])
        content = read_member(group, members[name], _among(selected, part).inner())
        if isinstance(content, Masked):
            content = Values(content.values())
        return Masked(content, selected[part.rows.start : part.rows.stop])

    for name in wanted & members.keys():
        selected = tags == object_array([name])
        contents = read_member(group, members[name], _among(selected, part)).values()
        rows[selected[part.rows.start : part.rows.stop]] = object_array([{name: content} for content in contents])
    return Values(rows.tolist())


def _mixed(group: Object, part: Part) -> Column:
    tags = _tags(group, part.count)
    if tags.dtype.kind not in "iu":
        raise Error("the tags of a mixed column are not integers")
    wanted = tags[part.rows.start : part.rows.stop]
    rows = np.empty(len(wanted), object)
    for tag in np.unique(wanted).tolist():
        values = read_member(group, str(tag), _among(tags == tag, part)).values()
        rows[wanted == tag] = object_array(values)
    return Values(rows.tolist())


def read_trees(group: Object, root_count: int) -> list[Any]:
    table = group.member("nodes")
    count = table.number_marker("$rows") if isinstance(table, Object) else None
    if count is None:
        raise Error("the nodes of a tree have no `$rows`")
    reading = group.reading
    was_in_tree = reading.is_in_tree
    reading.is_in_tree = True
    nodes = read_column(table, Part.whole(count)).values()
    reading.is_in_tree = was_in_tree
    return link_nodes(nodes, root_count)

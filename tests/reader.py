"""A reader of serde-hdf5 files, written from docs/format.md alone to show that the page is enough.

`load` returns numpy scalars, `str`, `bytes`, `None`, `()` for unit, `list` for a sequence, `dict` for a struct,
`np.ndarray` for an array, and the named tuples below. h5py widens `bf16` to `float32`, and needs
`import hdf5plugin` for zstd. `check_seal` is separate because it needs XXH3, which numpy does not have.
"""

import re
from collections import namedtuple
from itertools import pairwise
from pathlib import Path

import h5py
import numpy as np

FILETYPE = "serde-hdf5/1"
SPARSE_VECTORS = ("sparse", "sprs-vector")
SPARSE_MATRICES = ("sprs-matrix", "nalgebra-sparse")

Some = namedtuple("Some", "value")
Map = namedtuple("Map", "entries")  # Not a dict: keys may repeat, or be unhashable.
Int128 = namedtuple("Int128", "value signed")
Marked = namedtuple("Marked", "type version value")
SparseVector = namedtuple("SparseVector", "dim indices values")
SparseMatrix = namedtuple("SparseMatrix", "encoding shape data indices indptr")
Row = namedtuple("Row", "number")  # Stands for a tree's node until all nodes are read.
Attribute = namedtuple("Attribute", "data dtype")
ABSENT = object()


class Elements(list):
    """A sequence that keeps its dataset's type, which an array without elements has no other way to learn."""

    def __init__(self, items, dtype):
        super().__init__(items)
        self.dtype = dtype


def load(path, at="/"):
    """Returns a file's value, or the one stored `at` an object of another tool's file."""
    with h5py.File(path, "r") as file:
        top = file[at]
        filetype = marker(top, "$filetype") or marker(top, "filetype")
        require(filetype == FILETYPE, top, f"the file type is {filetype!r}")
        return Reader(file).lone(top)


def check_seal(path, xxh3_128):
    """Returns whether a file is sealed, and fails if its seal is broken. `xxh3_128` maps bytes to an integer."""
    data = Path(path).read_bytes()
    if not data.startswith(b"serde-hdf5 seal\n"):
        return False
    blocks = (data[start : start + (4 << 20)] for start in range(40, len(data), 4 << 20))
    digest = xxh3_128(b"".join(xxh3_128(block).to_bytes(16, "little") for block in blocks))
    if data[16:40] != len(data).to_bytes(8, "little") + digest.to_bytes(16, "little"):
        raise ValueError(f"{path}: the seal is broken")
    return True


def require(holds, place, problem):
    if not holds:
        raise ValueError(f"{place.name}: {problem}")


def text(string):
    return string.decode() if isinstance(string, bytes) else string


def marker(node, name):
    return text(node.attrs.get(name))


def unescape(name):
    return re.sub("%(25|2F|00)", lambda code: chr(int(code[1], 16)), name[2:]) if name.startswith("$=") else name


def is_member(name):
    return name.startswith("$=") or not name.startswith("$")


def members(group, in_columns=False):
    """Maps the stored names of a group's members, in order, to objects and attributes."""
    found = {}
    for name in filter(is_member, group.attrs):
        attribute = group.attrs.get_id(name)
        if (group.name, name) != ("/", "filetype") and not (in_columns and attribute.shape is not None):
            found[name] = Attribute(group.attrs[name], attribute.dtype)
    found |= {name: group[name] for name in filter(is_member, group)}
    order = (marker(group, "$order") or "").split("/")
    return {name: found[name] for name in order if name in found} | found


def some(value):
    return Some(value) if value is None or type(value) in (tuple, Some) else value


def element(item, dtype):
    if dtype.names == ("$low", "$high"):
        return Int128((int(item["$high"]) << 64) + int(item["$low"]), dtype["$high"].kind == "i")
    if dtype.names:
        flag = {name: item[name] for name in dtype.names if name.startswith(("$has.", "$some."))}
        return {
            unescape(name): plain(item[name], dtype[name].base) if flag.get(f"$some.{name}", True) else None
            for name in filter(is_member, dtype.names)
            if flag.get(f"$has.{name}", True)
        }
    if enum := h5py.check_enum_dtype(dtype):
        return {number: name for name, number in enum.items()}[item]
    return text(item)


def plain(data, dtype):
    """Decodes an element, or nested sequences of them. `dtype` is passed along as numpy's scalars forget enums."""
    if isinstance(data, h5py.Empty):
        (name,) = h5py.check_enum_dtype(dtype)
        return {"none": None, "unit": ()}[name]
    if isinstance(data, np.ndarray):
        return Elements((plain(item, dtype) for item in data), dtype)
    return element(data, dtype)


def formed(value, form):
    """Applies the forms that are defined on values, whichever way those are stored."""
    if form in (None, "link", "attributed"):
        return value
    if form in ("bytes", "text"):
        return bytes(value) if form == "bytes" else bytes(value).decode()
    if form == "tuple":
        return list(value.values()) if isinstance(value, dict) else [formed(item, form) for item in value]
    if form == "row":
        return Row(int(value))
    return np.array(value["data"], getattr(value["data"], "dtype", None)).reshape(value["shape"])


def marking(node):
    """Returns a function that gives a value the node's `$type` and `$version`."""
    name, version = marker(node, "$type"), marker(node, "$version")
    return lambda value: value if name is version is None else Marked(name, 1 if version is None else version, value)


def resolve(value, take):
    """Replaces each `Row` in a tree's node."""
    match value:
        case Row(number):
            return take(number)
        case Some(inner):
            return some(resolve(inner, take))
        case Marked(name, version, inner):
            return Marked(name, version, resolve(inner, take))
        case Map(entries):
            return Map([(resolve(key, take), resolve(item, take)) for key, item in entries])
        case list():
            return [resolve(item, take) for item in value]
        case dict():
            return {name: resolve(item, take) for name, item in value.items()}
    return value


class Reader:
    def __init__(self, file):
        self.file = file
        self.shared = {}

    def lone(self, node):
        if isinstance(node, Attribute):
            return plain(*node)
        if node in self.shared:
            return self.shared[node]
        if "$rows" in node.attrs:
            value = self.column(node, int(node.attrs["$rows"]))
        elif isinstance(node, h5py.Dataset):
            value = marking(node)(self.data(node, node[()], node.attrs.get("$dim")))
        else:
            value = marking(node)(self.lone_group(node))
        if "$shared" in node.attrs:
            self.shared[node] = value
        return value

    def data(self, dataset, data, dim):
        """Decodes the content of a lone dataset, or one row of a column."""
        form = marker(dataset, "$form")
        if form in SPARSE_VECTORS:
            if isinstance(data, np.ndarray):
                return [self.data(dataset, *pair) for pair in zip(data, np.broadcast_to(dim, len(data)))]
            entries = self.file[data][()]
            return SparseVector(int(dim), entries["index"], entries["value"])
        if form == "shared":
            return self.lone(self.file[data])
        if form in (None, "bytes", "text", "link", "tuple", "row"):
            return formed(plain(data, dataset.dtype), form)
        return np.asarray(data)

    def lone_group(self, group):
        kind, form = marker(group, "$kind"), marker(group, "$form")
        if form in SPARSE_MATRICES:
            arrays = (group[name][()] for name in ("data", "indices", "indptr"))
            return SparseMatrix(marker(group, "encoding-type"), tuple(group.attrs["shape"].tolist()), *arrays)
        if kind == "tree":
            return formed(self.tree(group, 1)[0], form)
        parts = {unescape(name): self.lone(member) for name, member in members(group).items()}
        if kind == "map":
            return formed(Map(list(zip(parts["keys"], parts["values"], strict=True))), form)
        return formed(self.combine(group, kind, parts), form)

    @staticmethod
    def combine(group, kind, parts):
        """Builds the kinds that mean the same alone and as a column's row."""
        if kind == "sequence":
            return [parts[str(index)] for index in range(len(parts))]
        if kind in ("value", "some"):
            return parts["value"] if kind == "value" else some(parts["value"])
        require(kind is None, group, f"the kind {kind!r} is unknown")
        return parts

    def tree(self, group, roots):
        nodes = self.member(group, "nodes", members(group, True), int(group["nodes"].attrs["$rows"]))
        free = {}

        def take(number):
            require(number >= roots and number in free, group, f"row {number} cannot be pointed to")
            return free.pop(number)

        # Children follow their parents, so going backwards needs no recursion however deep the tree is.
        for number in reversed(range(len(nodes))):
            free[number] = resolve(nodes[number], take)
        return [free[number] for number in range(roots)]

    def column(self, node, count, keep=None):
        """Returns `count` rows, or those of a dataset that `keep` selects: filler need not be decodable."""
        if isinstance(node, Attribute):
            return [plain(*node)] * count
        if isinstance(node, h5py.Dataset):
            require(node.shape and node.shape[0] == count, node, f"the shape {node.shape} has not {count} rows")
            data, dims = node[()], np.broadcast_to(node.attrs.get("$dim"), count)
            rows = [self.data(node, data[row], dims[row]) for row in range(count) if keep is None or keep[row]]
        elif (form := marker(node, "$form")) in SPARSE_VECTORS:
            data, indices, offsets = (node[name][()] for name in ("data", "indices", "indptr"))
            dims = node["$dim"][()] if "$dim" in node else [node.attrs["shape"][1]] * count
            require(len(offsets) - 1 == len(dims) == count, node, f"there are not {count} vectors")
            rows = [SparseVector(int(dim), indices[a:b], data[a:b]) for dim, (a, b) in zip(dims, pairwise(offsets))]
        else:
            rows = [formed(row, form) for row in self.column_group(node, count)]
        return list(map(marking(node), rows))

    def column_group(self, group, count):
        kind, found = marker(group, "$kind"), members(group, True)
        if kind == "tree":
            return self.tree(group, count)
        if kind in ("list", "map"):
            offsets = group["offsets"][()].tolist()
            require(len(offsets) == count + 1 and offsets[0] == 0 and offsets == sorted(offsets), group, "bad offsets")
            if kind == "list":
                items = self.member(group, "items", found, offsets[-1])
                dtype = getattr(found["items"], "dtype", None)
                return [Elements(items[a:b], dtype) for a, b in pairwise(offsets)]
            entries = list(zip(*(self.member(group, name, found, offsets[-1]) for name in ("keys", "values"))))
            return [Map(entries[a:b]) for a, b in pairwise(offsets)]
        if kind in ("enum", "mixed"):
            tags = [str(tag) for tag in self.column(group["$tag"], count)]
            rest = {unescape(name): iter(self.member(group, name, found, tags.count(unescape(name)))) for name in found}
            if kind == "mixed":
                return [next(rest[tag]) for tag in tags]
            return [{tag: next(rest[tag])} if tag in rest else tag for tag in tags]
        columns = {unescape(name): self.member(group, name, found, count) for name in found}
        return [
            self.combine(group, kind, {name: rows[row] for name, rows in columns.items() if rows[row] is not ABSENT})
            for row in range(count)
        ]

    def member(self, group, name, found, count):
        """Reads a member of a group of columns through its masks."""
        node = found[name]
        has, is_some = (group[mask][()] if mask in group else None for mask in (f"$has.{name}", f"$some.{name}"))
        for mask in (has, is_some):
            require(mask is None or (mask.dtype, mask.shape) == (bool, (count,)), group, f"{name} has a bad mask")
        deciding = has if is_some is None else is_some
        if deciding is None:
            return self.column(node, count)
        aligned = isinstance(node, h5py.Dataset) and len(node) == count
        rows = iter(self.column(node, count, deciding) if aligned else self.column(node, int(deciding.sum())))
        values = [next(rows) if present else None for present in deciding]
        return values if has is None else [value if present else ABSENT for value, present in zip(values, has)]

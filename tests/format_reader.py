"""A reader of the library's own files that follows `docs/format.md`, to show that the page is complete.

It returns each value as `[kind, content]`, like `Any::logical` in it/arbitrary. A number is its type and its bytes in
hex, so that NaN payloads and signed zeros count. Markers that do not change the content are ignored, such as `$type`,
`$version` and `$shared`. So are the seal and the journal. Import `hdf5plugin` before reading a file that uses zstd.

"Stored" here means an `h5py.Group`, an `h5py.Dataset` or an attribute's `h5a.AttrID`.
"""

import math
import re
from itertools import pairwise

import h5py
import numpy as np
from h5py import h5a, h5s, h5t

FILETYPES = ("serde-hdf5/1", "serde-hdf5/2")
SPARSE_VECTOR_FORMS = ("sparse", "sprs-vector")
SPARSE_MATRIX_FORMS = ("sprs-matrix", "nalgebra-sparse")
ARRAY_FORMS = (
    *("matrix", "tensor", "ndarray", "faer", "burn", "burn-bool"),
    *("smartcore-by-rows", "smartcore-by-columns", "smartcore-0.2"),
    *("nalgebra", "nalgebra-fixed-columns", "nalgebra-fixed-rows", "nalgebra-fixed"),
)
# These forms apply to each element of a dataset, and all others to a whole value.
ELEMENT_FORMS = ("tuple", "row", "shared", *SPARSE_VECTOR_FORMS)
FLOATS_BY_MANTISSA_BITS = {7: "bf16", 10: "f16", 23: "f32", 52: "f64", 64: "f80"}
FLOATS_BY_SAFETENSORS_NAME = {
    "F8_E4M3": "f8e4m3",
    "F8_E5M2": "f8e5m2",
    "F8_E4M3FNUZ": "f8e4m3fnuz",
    "F8_E5M2FNUZ": "f8e5m2fnuz",
    "F8_E8M0": "f8e8m0",
}

NONE = ["none", None]
FALSE = ["bool", "00"]
# It stands in a column where a struct does not have the field.
ABSENT = ["absent", None]


def read(path):
    """Returns the value in a file."""
    with h5py.File(path, "r") as file:
        filetype = text_marker(file, "filetype")
        if filetype not in FILETYPES:
            raise ValueError(f"the filetype {filetype!r} is unknown")
        return read_lone(file["/"])


# Values


def some(value):
    """A row number keeps its `some` until `link_nodes` knows which value it stands for."""
    return ["some", value] if value[0] in ("none", "unit", "some", "row") else value


def struct(fields):
    return ["struct", [[["string", name], value] for name, value in fields.items() if value is not ABSENT]]


def fields_of(value):
    return {name: field for (_, name), field in value[1]}


def map_of(keys, values):
    return ["map", [[key, value] for key, value in zip(keys, values, strict=True)]]


def integer_of(number):
    kind, digits = number
    return int.from_bytes(bytes.fromhex(digits), "little", signed=kind.startswith("i"))


def hex_of(numbers):
    return "".join(digits for _, digits in numbers)


# Names


def text_marker(stored, name):
    if isinstance(stored, h5a.AttrID) or name not in stored.attrs:
        return None
    text = stored.attrs[name]
    return text.decode() if isinstance(text, bytes) else text


def user_names(stored_names):
    """Maps each user's name to its stored name, and leaves out the reserved names."""
    names = {}
    for stored_name in stored_names:
        if stored_name.startswith("$="):
            name = re.sub("%(25|2F|00)", lambda code: chr(int(code[1], 16)), stored_name[2:])
            names[name] = stored_name
        elif not stored_name.startswith("$"):
            names[stored_name] = stored_name
    return names


def member_names(group):
    """Returns `user_names` for the members of a group, in their order."""
    # h5py lists names in the order of their creation where a group tracks it.
    stored_names = [*group.attrs, *group]
    if group.name == "/":
        stored_names.remove("filetype")
    order = text_marker(group, "$order") or ""
    listed = [name for name in order.split("/") if name in stored_names]
    return user_names(listed + stored_names)


def member(group, stored_name):
    return group[stored_name] if stored_name in group else group.attrs.get_id(stored_name)


# Elements


def datatype_of(stored):
    return stored.get_type() if isinstance(stored, h5a.AttrID) else stored.id.get_type()


def names_in(datatype):
    """Returns the names of the members of an enum or a compound."""
    return [datatype.get_member_name(index).decode() for index in range(datatype.get_nmembers())]


def number_type(stored, datatype):
    """Returns the name of an element type, or `None` for a string or a record."""
    if isinstance(datatype, h5t.TypeIntegerID):
        name = f"{datatype.dtype.kind}{8 * datatype.get_size()}"
        if name == "u8":
            return FLOATS_BY_SAFETENSORS_NAME.get(text_marker(stored, "safetensors_dtype"), name)
        return name
    if isinstance(datatype, h5t.TypeFloatID):
        return FLOATS_BY_MANTISSA_BITS[datatype.get_fields()[-1]]
    if isinstance(datatype, h5t.TypeStringID):
        return None
    if isinstance(datatype, h5t.TypeEnumID):
        return "bool" if names_in(datatype) == ["FALSE", "TRUE"] else None
    match names_in(datatype):
        case ["$low", "$high"]:
            return f"{datatype.get_member_type(1).dtype.kind}128"
        case ["r", "i"]:
            return f"complex{8 * datatype.get_size()}"
        case [name] if name.startswith("$f8"):
            return name[1:]
    return None


def read_flat(stored, dtype, memory_type, member_path):
    """Lists all elements in row-major order, or of each compound only the member at `member_path`."""
    for name in reversed(member_path):
        compound = h5t.create(h5t.COMPOUND, dtype.itemsize)
        compound.insert(name.encode(), 0, memory_type)
        memory_type = compound
    data = np.zeros(stored.shape, dtype)
    if data.size == 0:
        return []
    if isinstance(stored, h5a.AttrID):
        stored.read(data, memory_type)
    else:
        stored.id.read(h5s.ALL, h5s.ALL, data, memory_type)
    return data.reshape(-1).tolist()


def read_elements(stored, datatype=None, member_path=()):
    """Lists the same elements as values. With a `member_path`, `datatype` is the type of that member."""
    if datatype is None:
        datatype = datatype_of(stored)
    if isinstance(datatype, h5t.TypeStringID) and datatype.is_variable_str():
        dtype = h5py.string_dtype()
        return [["string", text.decode()] for text in read_flat(stored, dtype, h5t.py_create(dtype), member_path)]

    name = number_type(stored, datatype)
    if name is None and isinstance(datatype, h5t.TypeCompoundID):
        return read_compounds(stored, datatype, member_path)

    # With the file's own type as the type in memory, libhdf5 converts nothing, and so every bit survives.
    elements = read_flat(stored, np.dtype(f"V{datatype.get_size()}"), datatype, member_path)
    if name is not None:
        return [[name, element.hex()] for element in elements]
    if isinstance(datatype, h5t.TypeStringID):
        return [["string", element.rstrip(b"\0").decode()] for element in elements]
    labels = {datatype.get_member_value(index): label for index, label in enumerate(names_in(datatype))}
    codes = np.frombuffer(b"".join(elements), datatype.get_super().dtype)
    return [["string", labels[code]] for code in codes.tolist()]


def read_compounds(stored, datatype, member_path):
    columns = {}
    for index, stored_name in enumerate(names_in(datatype)):
        columns[stored_name] = read_elements(stored, datatype.get_member_type(index), (*member_path, stored_name))
    fields = {}
    for name, stored_name in user_names(columns).items():
        has_mask = columns.get(f"$has.{stored_name}")
        some_mask = columns.get(f"$some.{stored_name}")
        fields[name] = masked(columns[stored_name], has_mask, some_mask)
    return structs(fields, math.prod(stored.shape))


# Datasets and attributes


def read_dataset_rows(stored, count, row_shape):
    """Reads a dataset or an attribute as `count` values of one shape."""
    form = text_marker(stored, "$form")
    elements = read_formed_elements(stored, form)
    if form in ARRAY_FORMS:
        element_type = number_type(stored, datatype_of(stored))
        return [["array", [element_type, list(row_shape), hex_of(row)]] for row in split(elements, count)]
    rows = [nest(row, row_shape) for row in split(elements, count)]
    return rows if form in ELEMENT_FORMS else [with_form(row, form, stored) for row in rows]


def read_formed_elements(stored, form):
    if form == "shared":
        return [read_lone(stored.file[reference]) for reference in stored[...].flat]
    if form in SPARSE_VECTOR_FORMS:
        dims = np.broadcast_to(stored.attrs["$dim"], stored.size).tolist()
        return [read_sparse_vector(stored.file[reference], dim) for reference, dim in zip(stored[...].flat, dims)]
    elements = read_elements(stored)
    if form == "tuple":
        return [["sequence", list(fields_of(element).values())] for element in elements]
    if form == "row":
        return [["row", integer_of(element)] for element in elements]
    return elements


def split(elements, count):
    """Cuts a list into `count` parts of one length."""
    length = len(elements) // max(count, 1)
    return [elements[part * length : (part + 1) * length] for part in range(count)]


def nest(elements, shape):
    if not shape:
        return elements[0]
    return ["sequence", [nest(part, shape[1:]) for part in split(elements, shape[0])]]


# A lone value


def read_lone(stored):
    if not isinstance(stored, h5a.AttrID) and "$rows" in stored.attrs:
        return ["sequence", read_column(stored, int(stored.attrs["$rows"]))]
    if not isinstance(stored, h5py.Group):
        if stored.shape is None:
            return [names_in(datatype_of(stored))[0], None]
        return read_dataset_rows(stored, 1, stored.shape)[0]
    form = text_marker(stored, "$form")
    if form in SPARSE_MATRIX_FORMS or (form is None and is_in_anndata_layout(stored)):
        return read_sparse_matrix(stored)
    return with_form(read_lone_group(stored), form, stored)


def read_lone_group(group):
    members = {name: read_lone(member(group, stored_name)) for name, stored_name in member_names(group).items()}
    match text_marker(group, "$kind"):
        case None:
            return struct(members)
        case "sequence":
            return ["sequence", [members[str(position)] for position in range(len(members))]]
        case "map":
            return map_of(members["keys"][1], members["values"][1])
        case "some":
            return some(members["value"])
        case "value":
            return members["value"]
        case "tree":
            return link_nodes(members["nodes"][1])[0]
        case kind:
            raise ValueError(f"{group.name}: the $kind {kind!r} is unknown for a lone value")


def with_form(value, form, stored):
    """Applies a form to a value that was read from `stored`. A link stays its path, and attributes are dropped."""
    match form:
        case None | "link":
            return value
        case "bytes":
            return ["bytes", hex_of(value[1])]
        case "text":
            return ["string", bytes.fromhex(hex_of(value[1])).decode()]
        case "attributed":
            return fields_of(value)["value"]
        case _ if form in ARRAY_FORMS:
            fields = fields_of(value)
            shape = [integer_of(size) for size in fields["shape"][1]]
            # An empty array has no element that would show its type.
            data = member(stored, "data")
            if isinstance(data, h5py.Group):
                data = member(data, "items")
            return ["array", [number_type(data, datatype_of(data)), shape, hex_of(fields["data"][1])]]
    raise ValueError(f"{stored.name}: the $form {form!r} is unknown for what is stored")


# Sparse arrays


def read_sparse_vector(entries, dim):
    values = [fields_of(entry)["value"] for entry in read_elements(entries)]
    return ["sparse", [dim, entries["index"].tolist(), ["sequence", values]]]


def read_sparse_lines(group, dims):
    """Returns the rows of a CSR group, or the columns of a CSC group, as sparse vectors."""
    offsets = group["indptr"][()].tolist()
    indices = cut(group["indices"][()].tolist(), offsets)
    values = cut(read_elements(group["data"]), offsets)
    dims = np.broadcast_to(dims, len(indices)).tolist()
    return [["sparse", [dim, line, ["sequence", data]]] for dim, line, data in zip(dims, indices, values)]


def is_in_anndata_layout(group):
    """A struct that was saved with such members has `$order`."""
    return "encoding-type" in group.attrs and "indptr" in group and "$order" not in group.attrs


def read_sparse_matrix(group):
    encoding = text_marker(group, "encoding-type")
    shape = group.attrs["shape"].tolist()
    line_length = shape[1] if encoding == "csr_matrix" else shape[0]
    return [encoding, [shape, read_sparse_lines(group, line_length)]]


# Columns


def read_column(stored, count):
    """Returns the `count` values of a column as a list."""
    if isinstance(stored, h5a.AttrID):
        return [read_lone(stored)] * count
    form = text_marker(stored, "$form")
    if isinstance(stored, h5py.Dataset):
        rows = read_dataset_rows(stored, len(stored), stored.shape[1:])
    elif form in SPARSE_VECTOR_FORMS:
        dims = stored["$dim"][()] if "$dim" in stored else stored.attrs["shape"][1]
        rows = read_sparse_lines(stored, dims)
    else:
        rows = read_column_group(stored, count)
        if form is not None:
            rows = [with_form(row, form, holder) for row, holder in zip(rows, holders(stored, count), strict=True)]
    if len(rows) != count:
        raise ValueError(f"{stored.name}: expected {count} rows, found {len(rows)}")
    return rows


def read_column_group(group, count):
    match text_marker(group, "$kind"):
        case None:
            fields = {name: read_member(group, stored, count) for name, stored in column_names(group).items()}
            return structs(fields, count)
        case "sequence":
            columns = [read_member(group, str(position), count) for position in range(len(column_names(group)))]
            return [["sequence", [column[row] for column in columns]] for row in range(count)]
        case "value":
            return read_member(group, "value", count)
        case "some":
            return [some(value) for value in read_member(group, "value", count)]
        case "list":
            return [["sequence", items] for items in read_ragged(group, "items")]
        case "map":
            return list(map(map_of, read_ragged(group, "keys"), read_ragged(group, "values")))
        case "enum":
            tags = [tag for _, tag in read_elements(group["$tag"])]
            contents = read_tagged(group, tags)
            return [struct({tag: next(contents[tag])}) if tag in contents else ["string", tag] for tag in tags]
        case "mixed":
            tags = [str(tag) for tag in group["$tag"][()].tolist()]
            contents = read_tagged(group, tags)
            return [next(contents[tag]) for tag in tags]
        case "tree":
            return link_nodes(read_lone(group["nodes"])[1])[:count]
        case kind:
            raise ValueError(f"{group.name}: the $kind {kind!r} is unknown")


def holders(group, count):
    """Lists the object that holds each row. Arrays of several element types are in the members of a `mixed` group."""
    if text_marker(group, "$kind") == "mixed":
        return [member(group, str(tag)) for tag in group["$tag"][()].tolist()]
    return [group] * count


def column_names(group):
    """Returns `member_names` without the attributes that are not null."""
    names = member_names(group).items()
    return {name: stored for name, stored in names if stored in group or member(group, stored).shape is None}


def structs(fields, count):
    return [struct({name: column[row] for name, column in fields.items()}) for row in range(count)]


def cut(items, offsets):
    return [items[start:stop] for start, stop in pairwise(offsets)]


def read_ragged(group, stored_name):
    offsets = group["offsets"][()].tolist()
    return cut(read_member(group, stored_name, offsets[-1]), offsets)


def read_tagged(group, tags):
    """Returns an iterator over the rows of each member of an `enum` or `mixed` group."""
    return {name: iter(read_member(group, stored, tags.count(name))) for name, stored in column_names(group).items()}


# Masks


def read_member(group, stored_name, count):
    """Reads a member of a group of columns through its masks."""
    stored = member(group, stored_name)
    has_mask = read_mask(group, f"$has.{stored_name}", count)
    some_mask = read_mask(group, f"$some.{stored_name}", count)
    deciding_mask = some_mask or has_mask
    if deciding_mask is None or (isinstance(stored, h5py.Dataset) and len(stored) == count):
        rows = read_column(stored, count)
    else:
        present = iter(read_column(stored, count - deciding_mask.count(FALSE)))
        rows = [NONE if flag == FALSE else next(present) for flag in deciding_mask]
    return masked(rows, has_mask, some_mask)


def read_mask(group, name, count):
    return read_column(group[name], count) if name in group else None


def masked(rows, has_mask, some_mask):
    if some_mask is not None:
        rows = [NONE if flag == FALSE else row for row, flag in zip(rows, some_mask, strict=True)]
    if has_mask is not None:
        rows = [ABSENT if flag == FALSE else row for row, flag in zip(rows, has_mask, strict=True)]
    return rows


# Trees


def link_nodes(nodes):
    """Replaces each row number in a tree's table with the node in that row."""
    linked = {}

    def resolve(value):
        match value:
            case ["row", number]:
                return linked[number]
            case ["some", inner]:
                return some(resolve(inner))
            case ["sequence", items]:
                return ["sequence", [resolve(item) for item in items]]
            case ["struct" | "map" as kind, entries]:
                return [kind, [[resolve(key), resolve(item)] for key, item in entries]]
        return value

    # A row is pointed to only from an earlier one, so going backwards finds each child complete.
    for number in reversed(range(len(nodes))):
        linked[number] = resolve(nodes[number])
    return [linked[number] for number in range(len(nodes))]

"""Compares what the Python package loads with what was saved, as `Any::logical` in it/arbitrary notes it."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import serde_hdf5
from serde_hdf5._marks import MAP_FORM, is_sparse, marks_of
from serde_hdf5._values import Integer, Unit


def type_name(dtype):
    if dtype.names:
        return "i128" if dtype["$high"].kind == "i" else "u128"
    return "bool" if dtype.kind == "b" else f"{dtype.kind}{dtype.itemsize * 8}"


def logical(value):
    """Returns a value as `[kind, content]`. Numbers become bytes, so that NaN payloads and signed zeros count."""
    form = marks_of(value).form
    match value:
        case None:
            return ["none", None]
        case serde_hdf5.Some(inner):
            return ["some", logical(inner)]
        case Unit():
            return ["unit", None]
        case Integer():
            name = type_name(value.stored_dtype)
            return [name, value.to_bytes(value.stored_dtype.itemsize, "little", signed=name[0] == "i").hex()]
        case str():
            return ["string", value]
        case bytes():
            return ["bytes", value.hex()]
        case bool() | float() | np.generic():
            number = np.asarray(value)
            return [type_name(number.dtype), number.tobytes().hex()]
        case serde_hdf5.Pairs():
            return ["map", logical_entries(value)]
        case serde_hdf5.Table():
            return logical(value.rows())
        case dict():
            return ["map" if form == MAP_FORM else "struct", logical_entries(value.items())]
        case np.ndarray() if form is not None:
            return ["array", [type_name(value.dtype), list(value.shape), value.tobytes().hex()]]
        case list() | tuple() | np.ndarray():
            return ["sequence", [logical(item) for item in value]]
        case _ if is_sparse(value):
            return logical_sparse(value)
    return ["unexpected", repr(value)]


def logical_entries(entries):
    return [[logical(key), logical(item)] for key, item in entries]


def logical_sparse(array):
    def vector(indices, values):
        return ["sparse", [int(array.shape[-1]), indices.tolist(), logical(values)]]

    if array.ndim == 1:
        return vector(array.coords[0], array.data)
    rows = [slice(start, stop) for start, stop in pairwise(array.indptr)]
    return ["sequence", [vector(array.indices[row], array.data[row]) for row in rows]]


def check(expected, found, place):
    def require(holds):
        if not holds:
            raise AssertionError(f"{place}: expected {expected!s:.300}, found {found!s:.300}")

    kind, wanted = expected
    found_kind, content = found
    # A struct's keys are distinct strings, so comparing the keys below shows that the map's were too.
    require(kind == found_kind or (kind, found_kind) == ("map", "struct"))
    if kind == "some":
        check(wanted, content, f"{place}.some")
    elif kind == "sequence":
        require(len(wanted) == len(content))
        for index, pair in enumerate(zip(wanted, content)):
            check(*pair, f"{place}[{index}]")
    elif kind == "map":
        require(len(wanted) == len(content))
        for index, ((key, value), (found_key, found_value)) in enumerate(zip(wanted, content)):
            check(key, found_key, f"{place}.keys[{index}]")
            check(value, found_value, f"{place}.values[{index}]")
    elif kind == "struct":
        fields = {name: value for (_, name), value in content}
        require(sorted(name for (_, name), _ in wanted) == sorted(fields))
        for (_, name), value in wanted:
            check(value, fields[name], f"{place}[{name!r}]")
    else:
        require(wanted == content)


def compare_file(path):
    try:
        found = logical(serde_hdf5.load(path))
    except Exception as error:
        raise AssertionError(f"{path.name}: cannot be read: {error!r}") from error
    check(json.loads(path.with_suffix(".json").read_bytes()), found, f"{path.name}: root")


def compare(folder):
    """Compares each `N.h5` in a folder with `N.json`, and returns how many there are."""
    paths = sorted(Path(folder).glob("*.h5"), key=lambda path: int(path.stem))
    for path in paths:
        compare_file(path)
    return len(paths)

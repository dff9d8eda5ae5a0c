"""Compares what `reader` finds in files with what was saved, as `Any::logical` in it/arbitrary.rs notes it."""

import json
from pathlib import Path

import numpy as np
import reader


def type_name(dtype):
    return "bool" if dtype.kind == "b" else f"{dtype.kind}{dtype.itemsize * 8}"


def logical(value):
    """Returns a value as `[kind, content]`. Numbers become bytes, so that NaN payloads and signed zeros count."""
    match value:
        case None:
            return ["none", None]
        case reader.Some(inner):
            return ["some", logical(inner)]
        case reader.Int128(number, signed):
            return ["i128" if signed else "u128", number.to_bytes(16, "little", signed=signed).hex()]
        case reader.Map(entries):
            return ["map", [[logical(key), logical(item)] for key, item in entries]]
        case reader.SparseVector(dim, indices, values):
            return ["sparse", [dim, indices.tolist(), logical(list(values))]]
        case tuple() if not value:
            return ["unit", None]
        case str():
            return ["string", value]
        case bytes():
            return ["bytes", value.hex()]
        case list():
            return ["sequence", [logical(item) for item in value]]
        case dict():
            return ["struct", [[logical(name), logical(item)] for name, item in value.items()]]
        case np.ndarray():
            return ["array", [type_name(value.dtype), list(value.shape), value.tobytes().hex()]]
        case np.generic():
            return [type_name(value.dtype), value.tobytes().hex()]
    return ["unexpected", repr(value)]


def check(expected, found, place):
    def require(holds):
        if not holds:
            raise AssertionError(f"{place}: expected {expected!s:.300}, found {found!s:.300}")

    (kind, wanted), (found_kind, content) = expected, found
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
        found = logical(reader.load(path))
    except Exception as error:
        raise AssertionError(f"{path.name}: cannot be read: {error!r}") from error
    check(json.loads(path.with_suffix(".json").read_bytes()), found, f"{path.name}: root")


def compare(folder):
    """Compares each `N.h5` in a folder with `N.json`, and returns how many there are."""
    paths = sorted(Path(folder).glob("*.h5"), key=lambda path: int(path.stem))
    for path in paths:
        compare_file(path)
    return len(paths)

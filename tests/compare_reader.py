"""Compares what `format_reader` finds in a file with what was saved, as `Any::logical` in it/arbitrary notes it."""

import json
from pathlib import Path

import format_reader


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
        found = format_reader.read(path)
    except Exception as error:
        raise AssertionError(f"{path.name}: cannot be read: {error!r}") from error
    check(json.loads(path.with_suffix(".json").read_bytes()), found, f"{path.name}: root")


def compare(folder):
    """Compares each `N.h5` in a folder with `N.json`, and returns how many there are."""
    paths = sorted(Path(folder).glob("*.h5"), key=lambda path: int(path.stem))
    for path in paths:
        compare_file(path)
    return len(paths)

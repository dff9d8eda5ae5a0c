"""Compares what the Python package loads `at` a path with that part of the whole value."""

import random
from pathlib import Path

import serde_hdf5
from compare_reader import check, logical
from serde_hdf5._names import escape

WALKS_PER_FILE = 4


def children(value):
    """Maps each step of a path to the part of a logical value that it leads to."""
    kind, content = value
    if kind == "some":
        return children(content)
    if kind == "sequence":
        return {str(position): item for position, item in enumerate(content)}
    found = {}
    if kind in ("struct", "map"):
        for (key_kind, key), item in content:
            if key_kind == "string":
                # In a table, a field that is named like a position must be escaped.
                found.setdefault(f"$={key}" if key.isdigit() else escape(key), item)
    return found


def compare_file(path, choices):
    whole = logical(serde_hdf5.load(path))
    for _ in range(WALKS_PER_FILE):
        at = ""
        expected = whole
        while parts := children(expected):
            step = choices.choice(list(parts))
            at += f"/{step}"
            expected = parts[step]
            check(expected, logical(serde_hdf5.load(path, at)), f"{path.name}: {at}")


def compare(folder):
    """Walks down each `N.h5` in a folder along a few paths, and returns how many files there are."""
    paths = sorted(Path(folder).glob("*.h5"))
    for path in paths:
        compare_file(path, random.Random(1))
    return len(paths)

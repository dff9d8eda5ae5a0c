"""A file that is wrong gives an error that says where, and never a hang."""

import os
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pytest
from files import GOLDEN, by_hand, group, refusal
from serde_hdf5 import Error, load

HUGE = 1 << 50


def test_what_is_no_hdf5_file(path: Path) -> None:
    with pytest.raises(FileNotFoundError):
        load(path)
    for content in (b"", b"text", (GOLDEN / "lone.h5").read_bytes()[:5000]):
        path.write_bytes(content)
        assert refusal(path).startswith("this is not a whole HDF5 file")
    path.unlink()
    os.mkfifo(path)
    assert refusal(path) == "this is not a regular file"


def test_an_unknown_version(path: Path) -> None:
    with by_hand(path, "serde-hdf5/3") as file:
        file.attrs["rate"] = 1
    assert refusal(path, "rate").startswith("/: the format 'serde-hdf5/3' is unknown")
    with h5py.File(path, "w") as file:
        group(file, "inner", filetype="serde-hdf5/3")
    assert refusal(path).startswith("/inner: the format 'serde-hdf5/3' is unknown")


@pytest.mark.parametrize("rows", [{}, {"rows": 0}])
@pytest.mark.parametrize("marker", ["kind", "form"])
def test_an_unknown_marker(path: Path, marker: str, rows: dict[str, int]) -> None:
    with by_hand(path) as file:
        group(file, "a", **{marker: "novel"}, **rows)
    assert refusal(path) == f"/a: the `${marker}` 'novel' is unknown"


def test_cycles(path: Path) -> None:
    with by_hand(path) as file:
        hard = group(file, "hard")
        hard["back"] = hard
        file["soft"] = h5py.SoftLink("/soft")
        references = file.create_dataset("references", (1,), h5py.ref_dtype)
        references.attrs.update({"$rows": 1, "$form": "shared"})
        references[0] = references.ref
    assert refusal(path, "hard") == "/hard/back: the links or references form a cycle"
    assert refusal(path, "soft") == "/soft: the soft links form a cycle"
    assert refusal(path, "references") == "/references/0: the links or references form a cycle"


def test_links_that_fan_out(path: Path) -> None:
    with h5py.File(path, "w", libver="latest") as file:
        below = file.create_group("0")
        for level in range(1, 60):
            above = file.create_group(str(level))
            above.update(left=below, right=below)
            below = above
    assert "far more objects" in refusal(path, "59")


def test_deep_nesting(path: Path) -> None:
    with h5py.File(path, "w", libver="latest") as file:
        file.create_group("a/" * 2000)
    assert refusal(path).endswith("the value is nested too deep")


def test_absurd_sizes(path: Path) -> None:
    with by_hand(path) as file:
        file.create_dataset("array", (HUGE,), "f8", chunks=(8,))
        file.create_dataset("no_strings", (HUGE, 0), "S1")
        group(file, "empty_records", rows=HUGE)
        group(file, "nones", rows=HUGE).attrs["x"] = h5py.Empty(h5py.enum_dtype({"none": 0}))
        group(file, "empty_rows", rows=HUGE).create_dataset("x", (HUGE, 0), "f8")
        empty_map = group(file, "map", kind="map")
        empty_map.create_dataset("keys", (HUGE, 0), "f8")
        names = list(file)
    for name in names:
        assert "would exceed the limit" in refusal(path, name)


def test_the_limit_can_be_raised(path: Path) -> None:
    with h5py.File(path, "w") as file:
        file.create_dataset("zeros", (100 << 20,), "u1", chunks=(1 << 20,))
    assert refusal(path).endswith("`max_bytes` raises it")
    assert len(load(path, "zeros", max_bytes=200 << 20)) == 100 << 20


@pytest.mark.parametrize(
    ("markers", "members", "error"),
    [
        ({}, {"x": [1, 2, 3]}, "/a/x: expected a column of 2 rows"),
        ({}, {"x": [1, 2], "$some.x": [True]}, "/a: expected `$some.x` to be a dataset of 2 elements"),
        ({"kind": "list"}, {"offsets": [0, 2, 1], "items": [1]}, "/a: `offsets` must start at 0 and not decrease"),
        ({"kind": "list"}, {"offsets": [0, 1, HUGE], "items": [1]}, "/a/items: expected a column of"),
        ({"kind": "list"}, {"offsets": [0, 1, 1]}, "/a: the member `items` is missing"),
        ({"kind": "list", "form": "text"}, {"offsets": [0, 1, 1], "items": np.full(1, 255, "u1")}, "/a: 'utf-8' codec"),
        ({"kind": "mixed"}, {"$tag": [0, 1], "0": [1]}, "/a: the member `1` is missing"),
        ({"kind": "enum"}, {"$tag": [0, 1]}, "/a: a tag names no variant"),
        ({"form": "matrix"}, {"shape": [[2], [2]], "data": [[1], [2]]}, "/a: an array of shape [2] has 1 elements"),
        (
            {"form": "sparse"},
            {"indptr": [0, 1, 1], "indices": [5], "data": [1], "$dim": [5, 9]},
            "/a: an index lies outside its sparse array",
        ),
    ],
)
def test_columns_that_do_not_fit(path: Path, markers: dict[str, str], members: dict[str, Any], error: str) -> None:
    with by_hand(path) as file:
        group(file, "a", rows=2, **markers).update(members)
    assert refusal(path).startswith(error)


def test_row_numbers(path: Path) -> None:
    with by_hand(path) as file:
        nodes = group(group(file, "tree", kind="tree"), "nodes", rows=2)
        nodes["next"] = [1, 1]
        nodes["next"].attrs["$form"] = "row"
        file["stray"] = nodes
    assert refusal(path, "tree") == "/tree: row 1 of the tree cannot be pointed to from here"
    assert refusal(path, "stray") == "/stray/next: a row number stands outside a tree"


def test_an_error_has_its_three_parts(path: Path) -> None:
    with by_hand(path) as file:
        group(file, "a", kind="some")
    with pytest.raises(Error) as caught:
        load(path)
    error = caught.value
    assert (error.file, error.path, error.message) == (str(path), "/a", "the member `value` is missing")

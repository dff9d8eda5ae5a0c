"""`at` loads one part, and reads only that."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pytest
import scipy.sparse
from files import GOLDEN, by_hand, group, refusal
from serde_hdf5 import load, save


@pytest.mark.parametrize(
    ("name", "at", "expected"),
    [
        ("lone", "0/3", "é"),
        ("lone", "/2/0/$=m%2Fs/", 1),
        ("lone", "1/0/1/0", 3),
        ("lone", "4/1/name", "r1"),
        ("lone", "4/name/1", "r1"),
        ("lone", "4/0/loss", None),
        ("compound", "0/2/name", "r2"),
        ("columns", "1", None),
        ("columns", "2/3", "Stop"),
        ("columns", "0/3/Move/y", -1),
        ("columns", "2/4/1/note", True),
        ("columns", "2/7/0", 2),
        ("strings", "2/69", 69),
        ("strings", "1/1099", "ww"),
        ("tree", "1/children/3/0", 3),
        ("value", "0/unit", "m"),
    ],
)
def test_a_path_leads_through_any_layout(name: str, at: str, expected: Any) -> None:
    assert load(GOLDEN / f"{name}.h5", at) == expected


def test_a_column_is_what_the_table_has() -> None:
    loss = load(GOLDEN / "appended.h5", "log/loss")
    assert loss.equals(load(GOLDEN / "appended.h5")["log"]["loss"])


def test_a_column_of_equal_arrays_is_one_array(path: Path) -> None:
    save(path, [{"inner": {"vector": np.full(3, row)}} for row in range(100)])
    assert load(path, "inner/vector").shape == (100, 3)


def test_a_row_of_a_sparse_matrix(path: Path) -> None:
    dense = np.array([[0, 1, 0], [2, 0, 3]])
    save(path, [scipy.sparse.csr_array(dense), scipy.sparse.csc_array(dense)])
    assert load(path, "0/1").toarray().tolist() == load(path, "1/1").toarray().tolist() == [2, 0, 3]
    assert load(path, "0/data").tolist() == [1, 2, 3]


def test_only_the_part_is_read(path: Path) -> None:
    count = 1 << 40

    def huge(parent: h5py.Group, name: str, fill: int, rows: int = count) -> h5py.Dataset:
        return parent.create_dataset(name, (rows,), "i8", chunks=(64,), fillvalue=fill)

    with by_hand(path) as file:
        file.attrs["rate"] = 0.5
        huge(file, "array", 7).attrs["unit"] = "m"
        log = group(file, "log", rows=count)
        huge(log, "epoch", 8)
        tokens = group(log, "tokens", kind="list")
        huge(tokens, "offsets", 0, count + 1)[-1] = count
        huge(tokens, "items", 9)
    assert load(path, "rate") == 0.5
    assert load(path, "array/123456789") == 7
    assert load(path, "array/unit") == "m"
    assert load(path, "log/5")["epoch"] == 8
    assert load(path, f"log/{count - 1}/tokens/99") == 9
    assert "limit" in refusal(path)


@pytest.mark.parametrize(
    ("at", "error"),
    [
        ("log/nope", "/log/nope: there is no such member"),
        ("log/3", "/log/3: the index 3 is out of bounds for 3 elements"),
        ("log/0/note", "/log/0/note: there is no such member"),
        ("log/0/id/x", "/log/0/id/x: there is no such member"),
        ("filetype", "/filetype: there is no such member"),
    ],
)
def test_a_wrong_path_says_where_it_ends(at: str, error: str) -> None:
    assert refusal(GOLDEN / "appended.h5", at) == error

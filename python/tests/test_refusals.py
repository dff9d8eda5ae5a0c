"""A file that is wrong gives an error that says where, and never a hang."""

import os
import pickle
import random
import re
from contextlib import suppress
from pathlib import Path

import h5py
import pytest
from files import GOLDEN, by_hand, group, refusal
from serde_hdf5 import Error, load, save

HUGE = 1 << 50


def test_what_is_no_hdf5_file(path: Path) -> None:
    with pytest.raises(FileNotFoundError):
        load(path)
    for content in (b"", b"text", (GOLDEN / "lone.h5").read_bytes()[:5000]):
        path.write_bytes(content)
        assert re.search("not an HDF5 file|seal|truncated|cut short", refusal(path))
    path.unlink()
    os.mkfifo(path)
    assert "not a regular file" in refusal(path)


def test_absurd_sizes(path: Path) -> None:
    with by_hand(path) as file:
        file.create_dataset("array", (HUGE,), "f8", chunks=(8,))
        file.create_dataset("no_strings", (HUGE, 0), "S1")
        group(file, "empty_records", rows=HUGE)
        group(file, "nones", rows=HUGE).attrs["x"] = h5py.Empty(h5py.enum_dtype({"none": 0}))
        group(file, "empty_rows", rows=HUGE).create_dataset("x", (HUGE, 0), "f8")
        empty_map = group(file, "map", kind="map")
        for member in ("keys", "values"):
            empty_map.create_dataset(member, (HUGE, 0), "f8")
        names = list(file)
    for name in names:
        assert "past the limit" in refusal(path, name)


def test_the_limit_can_be_raised(path: Path) -> None:
    with h5py.File(path, "w") as file:
        file.create_dataset("zeros", (100 << 20,), "u1", chunks=(1 << 20,))
    assert refusal(path).endswith("`max_bytes` raises it")
    assert len(load(path, "zeros", max_bytes=200 << 20)) == 100 << 20


def test_an_error_has_its_three_parts(path: Path) -> None:
    with by_hand(path) as file:
        group(file, "a", kind="some")
    with pytest.raises(Error) as caught:
        load(path)
    error = caught.value
    assert (error.file, error.path, error.message) == (str(path), "/a", "the member `value` is missing")
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


def test_names_cannot_reach_the_terminal(path: Path) -> None:
    with pytest.raises(Error) as caught:
        save(path, {"\x1b[31m": object()})
    assert "/\\x1b[31m: " in str(caught.value)


@pytest.mark.parametrize("name", ["lone", "groups", "columns", "compound", "appended", "tree", "csr", "value"])
def test_damage_without_a_seal_gives_a_value_or_an_error(path: Path, name: str) -> None:
    choices = random.Random(name)
    whole = (GOLDEN / f"{name}.h5").read_bytes()
    refusals = 0
    for _ in range(60):
        content = bytearray(whole)
        for _ in range(choices.choice([1, 8])):
            content[choices.randrange(len(content))] = choices.randrange(256)
        path.write_bytes(content)
        refusals += 1
        with suppress(Error):
            load(path)
            refusals -= 1
    assert refusals > 0

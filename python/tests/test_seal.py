"""Saved files notice their own damage."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from files import GOLDEN, refusal
from serde_hdf5 import Error, load, save

# libhdf5 may be the first to notice damage there.
SUPERBLOCK_BYTES = 48


def flip_bit(path: Path, offset: int) -> None:
    content = bytearray(path.read_bytes())
    content[offset] ^= 1
    path.write_bytes(content)


def test_damage_is_named_and_the_rest_loads(path: Path) -> None:
    save(path, {"first": np.zeros(10_000), "second": np.ones(10_000)})
    with h5py.File(path) as file:
        middle = file["first"].id.get_offset() + 40_000
    flip_bit(path, middle)
    assert refusal(path).startswith("/first: the seal is broken")
    assert load(path, "second").sum() == 10_000
    assert load(path, "first", check_seal=False).any()


def test_a_flip_anywhere_gives_an_error_or_the_right_value(path: Path) -> None:
    value = {"rate": 1.5, "name": "small"}
    save(path, value)
    for offset in range(0, path.stat().st_size, 7):
        flip_bit(path, offset)
        try:
            assert load(path) == value
        except Error as error:
            assert error.message.startswith("the seal is broken") or offset < SUPERBLOCK_BYTES, offset
        flip_bit(path, offset)


def test_a_file_that_lacks_its_last_byte_is_refused(path: Path) -> None:
    save(path, [1.5])
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(Error, match="no whole seal"):
        load(path)


def test_an_edit_takes_the_seal_off(path: Path) -> None:
    save(path, np.arange(3))
    with h5py.File(path, "r+") as file:
        assert load(path).tolist() == [0, 1, 2]
        file["value"][0] = 7
    assert load(path).tolist() == [7, 1, 2]


def test_an_edit_breaks_the_old_seal(path: Path) -> None:
    shutil.copy(GOLDEN / "sealed.h5", path)
    assert load(path).tolist() == list(range(5000))
    with h5py.File(path, "r+") as file:
        file["value"][0] = 7
    assert refusal(path).startswith("the seal is broken")
    assert load(path, "0", check_seal=False) == 7

"""bfloat16 and the 8-bit floats, against ml_dtypes."""

from pathlib import Path
from typing import Any

import h5py
import ml_dtypes
import numpy as np
import pytest
from files import again, by_hand
from serde_hdf5 import Table, load, save

# The name in ml_dtypes, that of the compound's member, and that in safetensors.
EIGHT_BITS = [
    ("float8_e5m2", "$f8e5m2", "F8_E5M2"),
    ("float8_e4m3fn", "$f8e4m3", "F8_E4M3"),
    ("float8_e4m3fnuz", "$f8e4m3fnuz", "F8_E4M3FNUZ"),
    ("float8_e5m2fnuz", "$f8e5m2fnuz", "F8_E5M2FNUZ"),
    ("float8_e8m0fnu", "$f8e8m0", "F8_E8M0"),
]
ALL_NAMES = ["bfloat16", *(name for name, _, _ in EIGHT_BITS)]


def every_value(name: str) -> Any:
    dtype = np.dtype(getattr(ml_dtypes, name))
    return np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}").view(dtype)


def assert_widened(loaded: Any, narrow: Any) -> None:
    expected = narrow.astype(np.float32)
    is_nan = np.isnan(expected)
    assert loaded.dtype == np.float32
    assert np.array_equal(np.isnan(loaded), is_nan)
    assert loaded[~is_nan].tobytes() == expected[~is_nan].tobytes()


def stored_bytes(path: Path) -> bytes:
    with h5py.File(path) as file:
        dataset = file["value"].id
        start = dataset.get_offset()
        return path.read_bytes()[start : start + dataset.get_storage_size()]


@pytest.mark.parametrize("name", ALL_NAMES)
def test_every_value_is_widened_exactly_and_saved_as_it_was(path: Path, name: str) -> None:
    narrow = every_value(name).reshape(16, -1).T
    loaded = again(path, narrow)
    assert stored_bytes(path) == narrow.tobytes()
    assert_widened(loaded, narrow)
    save(path, loaded)
    assert len(stored_bytes(path)) == narrow.nbytes
    assert_widened(load(path), narrow)


@pytest.mark.parametrize("name", ALL_NAMES)
def test_scalars_lists_and_columns(path: Path, name: str) -> None:
    narrow = np.array([0.5, 2, 4], getattr(ml_dtypes, name))
    value = {"one": narrow[0], "list": list(narrow), "table": Table(x=narrow), "ragged": [narrow, narrow[:1]] * 40}
    loaded = again(path, again(path, value))
    assert loaded["one"] == 0.5
    assert loaded["list"].tolist() == loaded["table"]["x"].tolist() == loaded["ragged"][78].tolist() == [0.5, 2, 4]
    with h5py.File(path) as file:
        assert file.attrs.get_id("one").get_type().get_size() == narrow.itemsize
        for member in ("list", "table/x", "ragged/items"):
            assert file[member].id.get_type().get_size() == narrow.itemsize


@pytest.mark.parametrize(("name", "member", "safetensors_name"), EIGHT_BITS)
def test_the_stored_types(path: Path, name: str, member: str, safetensors_name: str) -> None:
    narrow = every_value(name)
    save(path, narrow)
    with h5py.File(path) as file:
        assert file.attrs["filetype"] == "serde-hdf5/2"
        assert file["value"].dtype == np.dtype([(member, "u1")])

    with by_hand(path) as file:
        file["bytes"] = narrow.view(np.uint8)
        file["bytes"].attrs["safetensors_dtype"] = safetensors_name
    assert_widened(load(path, "bytes"), narrow)
    assert load(path, "bytes/60") == narrow[60]


def test_another_tools_float_of_one_byte(path: Path) -> None:
    datatype = h5py.h5t.IEEE_F32LE.copy()
    datatype.set_fields(7, 2, 5, 0, 2)
    datatype.set_precision(8)
    datatype.set_size(1)
    datatype.set_ebias(15)
    narrow = every_value("float8_e5m2")
    with h5py.File(path, "w") as file:
        dataset = h5py.h5d.create(file.id, b"weights", datatype, h5py.h5s.create_simple((256,)))
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, narrow.view(np.uint8), mtype=datatype)
    assert_widened(load(path, "weights").astype(np.float32), narrow)


def test_bfloat16_needs_no_newer_format_and_h5py_reads_it(path: Path) -> None:
    save(path, np.array([1.5, -3e38], ml_dtypes.bfloat16))
    with h5py.File(path) as file:
        assert file.attrs["filetype"] == "serde-hdf5/1"
        assert file["value"][:].tolist() == [1.5, float(ml_dtypes.bfloat16(-3e38))]


def test_a_value_that_the_old_type_lacks_is_not_rounded(path: Path) -> None:
    loaded = again(path, np.ones(2, ml_dtypes.float8_e4m3fn))
    loaded[0] = 1.001
    assert again(path, loaded).tolist() == [np.float32(1.001), 1]

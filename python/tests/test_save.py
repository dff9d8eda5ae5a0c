"""What a save writes as h5py sees it, what it refuses, and that it never loses the old file."""

import enum
import errno
import os
import resource
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import pyarrow
import pytest
import scipy.sparse
from files import again
from serde_hdf5 import Error, load, save


class Access(enum.Flag):
    Read = 1
    Write = 2


def test_the_example_of_the_specification(path: Path) -> None:
    @dataclass
    class Step:
        epoch: int
        loss: float | None

    log = [Step(0, 0.9), Step(1, None), Step(2, 0.4)]
    save(path, {"rate": 0.01, "weights": np.ones((2, 3), np.float32), "log": log})
    with h5py.File(path) as file:
        assert dict(file.attrs) == {"rate": 0.01, "$order": "rate/weights/log", "filetype": "serde-hdf5/1"}
        assert (file["weights"].dtype, file["weights"].shape) == (np.float32, (2, 3))
        assert dict(file["log"].attrs) == {"$label": "list", "$rows": 3}
        assert file["log/epoch"][:].tolist() == [0, 1, 2]
        assert np.array_equal(file["log/loss"], [0.9, np.nan, 0.4], equal_nan=True)
        assert file["log/$some.loss"][:].tolist() == [True, False, True]


def test_no_object_has_a_timestamp(path: Path) -> None:
    save(path, {"group": {"array": [1]}})
    with h5py.File(path) as file:
        assert [h5py.h5g.get_objinfo(file[name].id).mtime for name in ("/", "group", "group/array")] == [0, 0, 0]


def test_arrays_are_stored_by_rows_and_little_endian(path: Path) -> None:
    array = np.arange(24, dtype=">i2").reshape(2, 3, 4).T[::2]
    save(path, {"array": array})
    with h5py.File(path) as file:
        assert file["array"].dtype.str == "<i2"
        assert np.array_equal(file["array"], array)


@pytest.mark.parametrize("repeats", [1, 100])
@pytest.mark.parametrize(
    "items",
    [[2**53 + 1, 0.5], [-1, 2**128 - 1], [-1, 2**64 - 1], [True, 2], ["a\0", "b"], ["a", b"a"], ["A", {"A": 1}]],
)
def test_no_item_of_a_list_changes(path: Path, items: list[Any], repeats: int) -> None:
    assert repr(again(path, items * repeats)) == repr(items * repeats)


def test_keys_that_stand_for_text_are_names(path: Path) -> None:
    save(path, {np.str_("a"): 1, Access.Read: 2})
    with h5py.File(path) as file:
        assert (file.attrs["a"], file.attrs["Read"]) == (1, 2)


def test_many_strings(path: Path) -> None:
    alike = [f"é {number} " for number in range(2000)]
    unlike = ["x" * 10_000, "", *alike]
    assert again(path, [alike, unlike, [""] * 2000]) == [alike, unlike, [""] * 2000]


def test_a_sparse_matrix_is_put_in_order_and_the_users_is_left_alone(path: Path) -> None:
    matrix = scipy.sparse.csr_array(([1, 2, 3], [2, 0, 2], [0, 3]), shape=(1, 3))
    save(path, {"X": matrix})
    assert matrix.indices.tolist() == [2, 0, 2]
    with h5py.File(path) as file:
        assert (file["X/indices"][:].tolist(), file["X/data"][:].tolist()) == ([0, 2], [2, 4])


def test_sparse_matrices_inside_a_long_list(path: Path) -> None:
    loaded = again(path, [scipy.sparse.eye_array(size) for size in range(1, 100)])
    assert [matrix.trace() for matrix in loaded] == list(range(1, 100))


@pytest.mark.parametrize("width", [1, 100])
def test_the_deepest_value(path: Path, width: int) -> None:
    value: Any = 1
    for _ in range(255):
        value = {"inner": value}
    save(path, [value] * width)
    assert load(path, "0") == value
    with pytest.raises(Error, match="nested too deep"):
        save(path, [[value]])


def cyclic() -> list[Any]:
    items: list[Any] = []
    items.extend([items] * 100)
    return items


@pytest.mark.parametrize(
    ("value", "error"),
    [
        ({"a/b": [0, object()]}, "/$=a%2Fb/1: a value of the type object cannot be saved"),
        ({"n": 2**128}, "/n: the integer does not fit in 128 bits"),
        (["\ud800"], "/0: a string is not valid Unicode"),
        ([Access.Read | Access.Write], "/0: <Access.Read|Write: 3> is not one member of its enum"),
        ({"t": np.zeros(1, "M8[s]")}, "/t: an array of datetime64[s] cannot be saved"),
        ({"deep": np.zeros((1,) * 33)}, "/deep: HDF5 allows 32 axes"),
        (cyclic(), "/0: the value contains itself"),
    ],
)
def test_a_refused_value_leaves_the_old_file(path: Path, value: Any, error: str) -> None:
    save(path, "old")
    with pytest.raises(Error) as caught:
        save(path, value)
    assert str(caught.value).startswith(f"{path}: {error}")
    assert load(path) == "old"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("room", [0, 3000, 100_000])
def test_a_failed_write_leaves_the_old_file(path: Path, room: int) -> None:
    save(path, "old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError) as caught:
            save(path, {str(number): np.zeros((100, 10)) for number in range(200)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (caught.value.errno, caught.value.filename) == (errno.EFBIG, str(path))
    assert load(path) == "old"
    assert list(path.parent.iterdir()) == [path]


def test_permissions_and_symbolic_links_stay(path: Path) -> None:
    save(path, "old")
    path.chmod(0o640)
    link = path.with_name("link.h5")
    link.symlink_to(path.name)
    save(link, "new")
    assert link.is_symlink()
    assert (load(path), stat.S_IMODE(path.stat().st_mode)) == ("new", 0o640)


def test_only_a_regular_file_is_replaced(path: Path) -> None:
    os.mkfifo(path)
    with pytest.raises(Error, match="not a regular file"):
        save(path, 1)
    assert path.is_fifo()


def test_the_views_of_a_dict_keep_its_order(path: Path) -> None:
    weights = {"z": 1, "a": 2}
    save(path, {"names": weights.keys(), "values": weights.values(), "items": weights.items()})
    with h5py.File(path) as file:
        assert list(file["names"].asstr()) == ["z", "a"]
        assert list(file["values"]) == [1, 2]
    assert load(path, "items") == [["z", 1], ["a", 2]]


def test_masks_become_gaps(path: Path) -> None:
    records = np.genfromtxt(["a,b", "1,", "2,1.5"], delimiter=",", names=True, usemask=True)
    save(path, {"records": records, "number": np.ma.array(1.0, mask=True)})
    assert load(path, "records").rows() == [{"a": 1, "b": None}, {"a": 2, "b": 1.5}]
    assert load(path, "number") is None


def test_arrows_integers_with_gaps_stay_exact(path: Path) -> None:
    numbers = [2**60 + 1, None]
    lists = pd.Series([numbers], dtype=pd.ArrowDtype(pyarrow.list_(pyarrow.int64())))
    save(path, {"array": pyarrow.array(numbers), "frame": pd.DataFrame({"lists": lists})})
    assert load(path, "array") == numbers
    assert load(path, "frame/0/lists") == numbers


@pytest.mark.parametrize("shape", [(3,), (2, 3)])
@pytest.mark.parametrize("holders", [1, 2])
def test_a_long_state_dict_is_a_group(path: Path, shape: tuple[int, ...], holders: int) -> None:
    with h5py.File(path, "w") as file:
        file.attrs["filetype"] = "serde-hdf5/1"
        for layer in range(100):
            tensor = file.create_dataset(f"layer.{layer}.0", data=np.full(shape, layer, np.float32))
            if holders == 2:
                tensor.attrs["$shared"] = True
                file[f"layer.{layer}.1"] = tensor

    save(path, {"model": load(path)})
    with h5py.File(path) as file:
        assert len(file["model"]) == 100 * holders
        assert np.array_equal(file["model/layer.7.0"], np.full(shape, 7))
        assert file["model/layer.7.0"] == file[f"model/layer.7.{holders - 1}"]


def test_arrays_are_aligned_for_a_map(path: Path) -> None:
    save(path, {"odd": np.ones(3, np.uint8), "weights": np.ones(2000)})
    with h5py.File(path) as file:
        assert file["weights"].id.get_offset() % 64 == 0


@pytest.mark.skipif(np.finfo(np.longdouble).nmant != 63, reason="only x86's long double has padding")
def test_the_padding_of_a_long_double_stays_out_of_the_file(path: Path) -> None:
    numbers = np.ones(3, np.longdouble) / 3
    numbers.view(np.uint8).reshape(3, 16)[:, 10:] = np.frombuffer(b"secret", np.uint8)
    assert again(path, {"array": numbers, "one": numbers[0]})["array"].tolist() == numbers.tolist()
    assert b"secret" not in path.read_bytes()


def test_integers_beside_floats_are_one_array_for_numpy(path: Path) -> None:
    loaded = again(path, {"list": [1, 0.5], "log": [{"loss": 1}, {"loss": 0.5}, {"loss": None}]})
    assert loaded["list"].tolist() == [1, 0.5]
    assert loaded["log"]["loss"].tolist() == [1, 0.5, pd.NA]


@pytest.mark.parametrize(("compression", "filter_id"), [("gzip", "gzip"), ("zstd", "32015"), (("zstd", 9), "32015")])
def test_h5py_reads_what_is_compressed(path: Path, compression: Any, filter_id: str) -> None:
    __import__("hdf5plugin")
    save(path, {"numbers": np.arange(100_000)}, compression=compression)
    with h5py.File(path) as file:
        assert filter_id in file["numbers"]._filters
        assert np.array_equal(file["numbers"], np.arange(100_000))

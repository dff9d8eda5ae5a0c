"""An open file gives lazy entries, and takes edits."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import pytest
import serde_hdf5
from files import assert_same, run_python
from serde_hdf5 import Error, Table, load, save

ROWS = [{"step": step, "loss": step / 2 if step % 3 else None, "name": f"n{step}"} for step in range(100)]


def random_index(choices: random.Random) -> Any:
    def bound() -> int | None:
        return choices.choice([None, choices.randint(-9, 9)])

    def item() -> Any:
        return choices.choice(
            [
                choices.randint(-6, 6),
                np.int8(choices.randint(-3, 3)),
                slice(bound(), bound(), choices.choice([None, 1, 2, -1, -3])),
                slice(None),
                [choices.randint(-5, 4) for _ in range(choices.randrange(3))],
                np.array([[0, 2], [1, 1]]),
                np.arange(choices.choice([5, 6, 7])) % 2 == 0,
                np.arange(42).reshape(7, 6) % 5 == 0,
                choices.choice([None, ..., True]),
            ]
        )

    return item() if choices.random() < 0.3 else tuple(item() for _ in range(choices.randrange(5)))


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_an_array_is_indexed_as_numpy_does(path: Path, compression: Any) -> None:
    array = np.arange(7 * 6 * 5 * 5).reshape(7, 6, 5, 5)
    save(path, {"array": array}, compression=compression)
    choices = random.Random(0)
    with serde_hdf5.open(path) as archive:
        entry = archive["array"]
        assert (entry.shape, entry.dtype, len(entry)) == (array.shape, array.dtype, 7)
        for _ in range(3000):
            index = random_index(choices)
            try:
                expected = array[index]
            except IndexError:
                with pytest.raises(IndexError):
                    entry[index]
            else:
                assert np.array_equal(entry[index], expected), index
        assert np.array_equal(list(entry), array)
        assert np.array_equal(np.asarray(entry), array)


def test_a_table_is_indexed_by_rows_and_by_columns(path: Path) -> None:
    save(path, {"log": ROWS})
    with serde_hdf5.open(path) as archive:
        log = archive["log"]
        assert (log.keys(), log.shape, log.dtype) == (["step", "loss", "name"], (100,), None)
        assert log[-1] == ROWS[-1]
        assert log[10:20].rows() == ROWS[10:20]
        assert log[::-7].rows() == ROWS[::-7]
        assert log[[5, 3, 5]].rows() == [ROWS[5], ROWS[3], ROWS[5]]
        assert log[:0].rows() == []
        assert log["step"][[4, 2]].tolist() == [4, 2]
        assert log["loss"][2:4].tolist() == [1, pd.NA]
        assert log["name"].load().tolist() == [row["name"] for row in ROWS]
        assert list(log) == ROWS
        with pytest.raises(IndexError):
            log[100]


def test_keys_lead_to_their_members(path: Path) -> None:
    value = {"train/loss": 1, "$kind": 2, "state": {0: {"step": 3}, 7: {"step": 4}}, "list": ["a", [1]]}
    save(path, value)
    with serde_hdf5.open(path) as archive:
        assert list(archive) == list(value)
        assert [archive[key].load() for key in archive][:3] == [1, 2, value["state"]]
        assert archive["state"].keys() == [0, 7]
        assert archive["state"][7]["step"][()] == archive.get("state/7/step") == 4
        assert archive["list"][0] == "a"
        assert "state/0" in archive
        assert "state/1" not in archive
        assert "list/2" not in archive
        with pytest.raises(KeyError, match="/state/1: there is no such member"):
            archive["state/1"]


def test_edits_are_seen_by_h5py_and_by_open_entries(path: Path) -> None:
    with serde_hdf5.open(path, "w") as archive:
        archive.put("config/rate", 0.5)
        archive["gone"] = "secret"
        del archive["gone"]
        archive.append("log", ROWS[0])
        log = archive["log"]
        archive.extend("log", iter(ROWS[1:50]))
        archive.extend("log", pd.DataFrame(ROWS[50:]).convert_dtypes())
        assert len(log) == 100
        archive.truncate("log", 60)
        assert log[:].rows() == ROWS[:60]
        archive.append("frames", np.ones((2, 3), np.uint8))
        archive.extend("frames", np.zeros((4, 2, 3), np.uint8))
    with h5py.File(path) as file:
        assert file["config"].attrs["rate"] == 0.5
        assert file["log/step"][:].tolist() == list(range(60))
        assert file["frames"][:].sum(axis=(1, 2)).tolist() == [6, 0, 0, 0, 0]
    assert b"secret" not in path.read_bytes()


@pytest.mark.parametrize("length", [2, 100])
@pytest.mark.parametrize("row", [0.5, (1, 2), [(1, "a")], {"betas": (0.9, 0.5), "ids": [1]}])
def test_a_saved_list_can_grow_and_shrink(path: Path, row: Any, length: int) -> None:
    save(path, {"rows": [row] * length})
    with serde_hdf5.open(path, "r+") as archive:
        archive.extend("rows", [row] * 70)
        archive.truncate("rows", length + 69)
    other = path.with_name("whole.h5")
    save(other, {"rows": [row] * (length + 69)})
    assert_same(load(path), load(other))


def test_a_refused_edit_names_its_path_and_changes_nothing(path: Path) -> None:
    with serde_hdf5.open(path, "w") as archive:
        archive.put("a", 1)
        with pytest.raises(Error, match="/a/b/0: a value of the type object"):
            archive.put("a", {"b": [object()]})
        assert archive.get("a") == 1
    with pytest.raises(Error, match="it is closed"):
        archive.get("a")
    with serde_hdf5.open(path) as archive, pytest.raises(Error, match='the mode "r\\+" opens one for changes'):
        archive.put("a", 2)


def test_the_modes_are_those_of_h5py(path: Path) -> None:
    mode: Any
    for mode in ("r", "r+"):
        with pytest.raises(FileNotFoundError) as caught:
            serde_hdf5.open(path, mode)
        assert caught.value.filename == str(path)
    for mode, expected in [("x", [1]), ("a", [1, 1]), ("r+", [1, 1, 1]), ("w", [1])]:
        with serde_hdf5.open(path, mode) as archive:
            archive.append("log", 1)
        assert load(path, "log").tolist() == expected
    for mode in ("x", "w-"):
        with pytest.raises(FileExistsError):
            serde_hdf5.open(path, mode)


def test_a_reader_catches_up_when_it_asks(path: Path) -> None:
    with serde_hdf5.open(path, "w") as writer:
        writer.append("loss", 0.9)
        with serde_hdf5.open(path) as reader:
            loss = reader["loss"]
            writer.append("loss", 0.4)
            assert loss[:].tolist() == [0.9]
            reader.refresh()
            assert loss[:].tolist() == [0.9, 0.4]


def test_an_archive_that_is_left_open_is_closed_at_exit(path: Path) -> None:
    run_python(path, "log = serde_hdf5.open(path, 'w'); log.append('loss', 0.5)")
    with h5py.File(path) as file:
        assert file["loss"][:].tolist() == [0.5]
    assert b"serde-hdf5 undo" not in path.read_bytes()


def test_threads_share_an_archive(path: Path) -> None:
    with serde_hdf5.open(path, "w") as archive, ThreadPoolExecutor(4) as pool:
        archive.put("table", Table(x=np.arange(200)))
        table = archive["table"]
        list(pool.map(lambda row: archive.append("seen", table[row]["x"]), range(200)))
        assert sorted(archive.get("seen")) == list(range(200))


def test_a_pickled_entry_refuses_another_file(path: Path) -> None:
    save(path, {"a": [1, 2]})
    with serde_hdf5.open(path) as archive:
        pickled = pickle.dumps(archive["a"])
        assert pickle.loads(pickled)[1] == 2
        save(path, {"a": [3, 4]})
        with pytest.raises(Error, match="has been replaced"):
            pickle.loads(pickled)


def test_an_edit_reaches_the_key_that_a_read_finds(path: Path) -> None:
    save(path, {"train/loss": [1.0], "log": [{"at": {"x": row}} for row in range(100)]})
    with serde_hdf5.open(path, "r+") as archive:
        archive.append("train/loss", 2.0)
        assert archive["train/loss"][:].tolist() == [1, 2]
        del archive["train/loss"]
        assert archive.keys() == ["log"]
        assert [archive["log"][key][7] for key in archive["log"].keys()] == [7]  # noqa: SIM118


def test_a_log_that_starts_with_an_integer_is_one_of_floats(path: Path) -> None:
    with serde_hdf5.open(path, "w") as archive:
        for step, rate in enumerate([0, 0.5, 1]):
            archive.append("log", {"step": step, "rate": rate})
    with h5py.File(path) as file:
        assert_same([file["log/step"][:], file["log/rate"][:]], [np.arange(3), np.array([0, 0.5, 1])])


def test_an_entry_is_saved_as_its_value(path: Path) -> None:
    save(path, {"mixed": [1, "a", True]})
    with serde_hdf5.open(path, "r+") as archive:
        archive.put("copy", archive["mixed"])
        assert_same(archive.get("copy"), [1, "a", True])


def test_an_edit_waits_until_the_files_maps_are_gone(path: Path) -> None:
    save(path, {"weights": np.ones(100_000)})
    weights = load(path, "weights", mmap=True)
    with serde_hdf5.open(path, "r+") as archive:
        with pytest.raises(Error, match="an edit would change them"):
            archive.remove("weights")
        assert weights.sum() == 100_000
        del weights
        archive.remove("weights")

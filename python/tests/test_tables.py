"""Tables load as what pandas takes, and DataFrames are saved as tables."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from files import GOLDEN, again, by_hand, group
from serde_hdf5 import Error, Table, load, save, versioned


@pytest.mark.parametrize(("name", "at"), [("lone", "4"), ("compound", "0"), ("appended", "log")])
def test_missing_values_are_missing_and_text_is_text(name: str, at: str) -> None:
    frame = pd.DataFrame(load(GOLDEN / f"{name}.h5", at))
    assert frame["id"].dtype == np.uint32
    assert frame["name"].tolist() == ["r0", "r1", "r2"]
    assert frame["step"].tolist() == ["Stop"] * 3
    assert frame["loss"].tolist() == [pd.NA, 0.5, 0.5]
    assert frame["note"].tolist() == [pd.NA, True, pd.NA]
    assert frame["never"].isna().all()


def test_gaps_cost_no_precision_and_are_no_nans(path: Path) -> None:
    with by_hand(path) as file:
        table = group(file, "table", rows=2)
        table["id"] = np.array([2**64 - 1, 0], np.uint64)
        table["loss"] = [np.nan, np.nan]
        table["name"] = ["", ""]
        for name in ("id", "loss", "name"):
            table[f"$some.{name}"] = [True, False]
    table = load(path, "table")
    frame = pd.DataFrame(table)
    assert frame["id"].tolist() == [2**64 - 1, pd.NA]
    assert frame["name"].isna().tolist() == [False, True]
    assert np.isnan(table["loss"][0])
    assert table["loss"][1] is pd.NA


def test_nested_records_become_dotted_columns(path: Path) -> None:
    rows = [{"at": {"x": row, "y": [row] * row}, "pair": [0.5, 1.5]} for row in range(100)]
    table = again(path, rows)
    frame = pd.DataFrame(table)
    assert list(frame) == ["at.x", "at.y", "pair"]
    assert frame["at.x"].tolist() == list(range(100))
    assert frame["at.y"][3].tolist() == [3, 3, 3]
    assert frame["pair"][7].tolist() == [0.5, 1.5]
    save(path, table)
    with h5py.File(path) as file:
        assert file["at/x"][5] == 5
        assert file["pair"].shape == (100, 2)


def test_a_dot_in_a_name_hides_no_column(path: Path) -> None:
    rows = [{"a": {"b": 1}, "a.b": 2}] * 100
    table = again(path, rows)
    assert list(table) == ["a", "a.b"]
    assert table.rows() == rows


def test_absent_fields_stay_apart_from_none(path: Path) -> None:
    rows = [{"id": 0, "loss": None}, {"id": 1}, {"id": 2, "loss": 0.5}]
    assert again(path, again(path, rows)).rows() == rows


def test_a_loaded_table_can_be_edited(path: Path) -> None:
    table = again(path, [{"id": 0}, {"id": 1, "note": "a"}, {"id": 2}]).copy()
    for name in table:
        table[name] = table[name][1:]
    table["new"] = [True, None]
    assert again(path, table).rows() == [{"id": 1, "note": "a", "new": True}, {"id": 2, "new": None}]


def test_a_data_frame_is_a_plain_table_in_h5py(path: Path) -> None:
    columns = {
        "count": pd.array([2**62 + 1, None], "Int64"),
        "loss": [np.nan, 0.5],
        "kind": pd.Categorical([None, "b"]),
        "level": pd.Categorical([2**62 + 1, None]),
        "a/b": pd.array(["é", None], "string"),
    }
    save(path, {"log": pd.DataFrame(columns)})
    with h5py.File(path) as file:
        log = file["log"]
        assert log.attrs["$rows"] == 2
        assert log["count"][:].tolist() == log["level"][:].tolist() == [2**62 + 1, 0]
        assert log["$some.count"][:].tolist() == [True, False]
        assert "$some.loss" not in log
        assert log["kind"].asstr()[:].tolist() == ["", "b"]
        assert log["$=a%2Fb"].asstr()[:].tolist() == ["é", ""]


def test_an_index_that_says_something_becomes_columns(path: Path) -> None:
    frame = pd.DataFrame({"x": [5, 6, 7], "name": ["a", "b", "c"]})
    assert list(again(path, frame)) == ["x", "name"]
    assert again(path, frame[frame["x"] > 5])["index"].tolist() == [1, 2]
    assert again(path, frame.set_index(["name", "x"])).rows()[0] == {"name": "a", "x": 5}
    assert again(path, frame.set_index("name")["x"]) == {"a": 5, "b": 6, "c": 7}
    with pytest.raises(Error, match="the index cannot become a column"):
        save(path, frame.set_index("x", drop=False))


def test_the_version_of_a_table_is_that_of_its_records(path: Path) -> None:
    for table in (pd.DataFrame({"x": [1, 2, 3]}), Table(x=[1, 2, 3])):
        save(path, {"log": versioned(2, table)})
        with h5py.File(path) as file:
            assert dict(file["log"].attrs) == {"$rows": 3, "$version": 2}


def test_levels_of_column_names_are_nested_records(path: Path) -> None:
    frame = pd.DataFrame({"kind": ["a", "a"], "x": [1, 3]}).groupby("kind").agg(["min", "max"])
    assert again(path, frame).rows() == [{"kind": "a", "x": {"min": 1, "max": 3}}]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (Table(a=[1], b=[1, 2]), "differ in length"),
        (Table(a=1), "expected a list or an array"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "two columns are named 'a'"),
        (pd.DataFrame({"when": pd.to_datetime(["2020-01-01"])}), "/when/0: an array of datetime64"),
    ],
)
def test_what_is_no_table_is_refused(path: Path, table: object, cause: str) -> None:
    with pytest.raises(Error, match=cause):
        save(path, table)


def test_a_table_without_rows_keeps_its_columns(path: Path) -> None:
    table = again(path, pd.DataFrame({"count": [1], "name": ["a"]}).iloc[:0])
    assert {name: cells.dtype for name, cells in table.items()} == {"count": np.int64, "name": object}
    assert table.rows() == []

"""Files of other tools, and ours after another tool has touched them."""

import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import serde_hdf5
from files import FIXTURES, GOLDEN, again, refusal
from serde_hdf5 import load, save, type_name


def test_keras_weights_reproduce_the_prediction() -> None:
    recorded = json.loads((FIXTURES / "keras_mlp.weights.json").read_text())
    layers = load(FIXTURES / "keras_mlp.weights.h5", "layers")
    first = layers["dense"]["vars"]
    second = layers["dense_1"]["vars"]
    inputs = np.reshape(recorded["input"]["values"], (-1, 4))
    scores = np.exp(np.maximum(inputs @ first["0"] + first["1"], 0) @ second["0"] + second["1"])
    assert np.allclose((scores / scores.sum(1, keepdims=True)).ravel(), recorded["prediction"]["values"])


def test_the_types_of_h5py(path: Path) -> None:
    with h5py.File(path, "w") as file:
        file.attrs["filetype"] = "another tool's"
        file.attrs["$kind"] = "theirs"
        file["big_endian"] = np.array([1, 2], ">i4")
        file["names"] = np.array([[b"a"], [b"\xff"]])
        file["null"] = h5py.Empty("f4")
        file["opaque"] = np.void(b"\0\1")
        file["colours"] = np.array([1, 9], h5py.enum_dtype({"red": 0, "green": 1}, "i1"))
        file.create_dataset("ragged", (2,), h5py.vlen_dtype("i2"))[0] = [1, 2]
        file["references"] = np.array([file["null"].ref, h5py.Reference()], h5py.ref_dtype)
        file["soft"] = h5py.SoftLink("/opaque")
        file["dangling"] = h5py.SoftLink("/no/where")
        file[b"temp_\xb0C"] = 20
        file.attrs["null"] = "an attribute"
    loaded = load(path)
    numbers = loaded.pop("big_endian")
    assert (numbers.dtype, numbers.tolist()) == (np.int32, [1, 2])
    assert [items.tolist() for items in loaded.pop("ragged")] == [[1, 2], []]
    assert loaded == {
        "filetype": "another tool's",
        "$kind": "theirs",
        "names": [["a"], [b"\xff"]],
        "null": None,
        "@null": "an attribute",
        "opaque": b"\0\1",
        "colours": ["green", 9],
        "references": ["/null", None],
        "soft": b"\0\1",
        "dangling": "/no/where",
        "temp_\\xb0C": 20,
    }


def test_bitfields_and_tagged_opaque_data(path: Path) -> None:
    opaque = h5py.h5t.create(h5py.h5t.OPAQUE, 2)
    opaque.set_tag(b"theirs")
    with h5py.File(path, "w") as file:
        for name, datatype in {b"bits": h5py.h5t.STD_B16BE, b"opaque": opaque}.items():
            dataset = h5py.h5d.create(file.id, name, datatype, h5py.h5s.create_simple((1,)))
            dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.array([b"\1\2"]), mtype=datatype)
    assert load(path, "bits").tolist() == [0x0102]
    assert load(path, "opaque") == [b"\1\2"]


def test_a_compound_is_a_table(path: Path) -> None:
    dtype = [("id", ">u2"), ("name", h5py.string_dtype()), ("at", [("x", "f4")]), ("pair", "i1", 2)]
    with h5py.File(path, "w") as file:
        file["rows"] = np.array([(1, "a", (0.5,), [1, 2]), (2, "é", (1.5,), [3, 4])], dtype)
    frame = pd.DataFrame(load(path, "rows"))
    assert frame[["id", "name", "at.x"]].to_numpy().tolist() == [[1, "a", 0.5], [2, "é", 1.5]]
    assert frame["pair"][1].tolist() == [3, 4]


def test_a_datasets_attributes_survive(path: Path) -> None:
    with h5py.File(path, "w") as file:
        file["x"] = [0.0, 1.0]
        file["x"].make_scale()
        file["heights"] = [1.5, 2.5]
        file["heights"].attrs["unit"] = "m"
        file["depths"] = [3, 4]
        file["depths"].dims[0].attach_scale(file["x"])
    assert load(path, "depths/DIMENSION_LIST") == [["/x"]]
    assert again(path, load(path))["depths"].tolist() == [3, 4]
    with h5py.File(path) as file:
        assert file["heights"].attrs["unit"] == "m"


def test_a_sparse_matrix_of_anndata(path: Path) -> None:
    with h5py.File(path, "w") as file:
        matrix = file.create_group("X")
        matrix.attrs.update({"encoding-type": "csc_matrix", "shape": [2, 2]})
        matrix.update(data=[1.0, 2.0], indices=[1, 0], indptr=[0, 2, 2])
    assert load(path)["X"].toarray().tolist() == [[2, 0], [1, 0]]


def test_our_objects_mean_the_same_in_another_file(path: Path) -> None:
    with h5py.File(path, "w") as file, h5py.File(GOLDEN / "lone.h5") as ours, h5py.File(GOLDEN / "columns.h5") as rows:
        ours.copy("4", file, "table")
        ours.copy("6/0", file, "kernel")
        ours.copy("4/loss", file, "loss")
        ours.copy("4/$some.loss", file, "$some.loss")
        rows.copy("value/3", file, "steps")
    loaded = load(path)
    assert list(loaded) == ["kernel", "loss", "steps", "table"]
    assert loaded["table"]["name"].tolist() == ["r0", "r1", "r2"]
    assert (type_name(loaded["kernel"]), loaded["kernel"]) == ("Gaussian", {"$type": "Gaussian", "width": 2.0})
    assert loaded["loss"] == [None, 0.5, 0.5]
    assert loaded["steps"] == [{"Move": {"x": 1, "y": -1}}, "Stop"]


def test_a_note_on_a_table_is_no_column(path: Path) -> None:
    save(path, [{"x": 1}])
    with h5py.File(path, "r+") as file:
        file.attrs["note"] = "checked"
    assert load(path).rows() == [{"x": 1}]


def test_other_files_are_not_opened(path: Path) -> None:
    with h5py.File(path, "w") as file:
        file["external"] = h5py.ExternalLink("other.h5", "/")
        file["through"] = h5py.SoftLink("/external/x")
        file.create_dataset("raw", (1,), "u1", external=[("other.bin", 0, 1)])
    assert refusal(path, "through").startswith("/through: an external link leads to the file `other.h5`")
    assert "leads to the file `other.bin`" in refusal(path, "raw")
    assert "leads to the file" in refusal(FIXTURES / "aare/gotthard2_split_virtual_0.h5")


def test_matlabs_arrays_have_their_own_axes(path: Path) -> None:
    stored = {"matrix": (np.arange(6.0).reshape(3, 2), "double"), "name": (np.array([[104], [105]], "u2"), "char")}
    with h5py.File(path, "w") as file:
        for name, (array, matlab_class) in stored.items():
            file[name] = array
            file[name].attrs["MATLAB_class"] = np.bytes_(matlab_class)
    expected = [[0, 2, 4], [1, 3, 5]]
    with serde_hdf5.open(path) as archive:
        assert (archive["matrix"].shape, archive["matrix"][1, 1:].tolist()) == ((2, 3), [3, 5])
    for loaded in (load(path), again(path, load(path))):
        assert (loaded["matrix"].tolist(), loaded["name"]) == (expected, "hi")


def test_shoguns_matrices_have_their_logical_orientation() -> None:
    matrix = load(FIXTURES / "shogun/v6_1_4_primitives.h5", "matrix_uint8")
    assert matrix.tolist() == [[11, 12, 13], [21, 22, 23]]

"""Values as a Python user would write them. Each has a test in it/python_package/layouts.rs that loads it."""

import enum
from collections import namedtuple
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
import serde_hdf5
from serde_hdf5 import Some, Table, shared, trait_object, variant, versioned

# A longer list is stored as columns.
LONG = 100


class Activation(enum.Enum):
    Relu = 1
    Tanh = 2


@dataclass
class Step:
    epoch: int
    loss: float | None = None
    note: str | None = None


@dataclass
class Layer:
    weights: np.ndarray
    activation: Activation


Point = namedtuple("Point", "x y")


def short_and_long(items):
    return [items, items * LONG]


def layouts():
    steps = [Step(0, 1), Step(1, 0.5, "é"), Step(2)]
    frame = pd.DataFrame({"epoch": [0, 1, 2], "loss": pd.array([1, 0.5, None], "Float64"), "note": [None, "é", np.nan]})
    grid = np.arange(6).reshape(2, 3)
    sparse = scipy.sparse.coo_array(([2.0, 1.0, 0.5, 0.25], ([0, 0, 1, 1], [3, 1, 2, 2])), shape=(2, 4))
    tied = shared(np.array([1.0, 2.0]))
    return {
        "scalars": {"small": 200, "count": 7, "rate": 1, "large": 2**64 - 1, "huge": -(2**100), "flag": True},
        "numpy_scalars": [np.uint8(3), np.float32(0.1), np.bool_(True), np.str_("a"), np.array(5), 1 + 2j],
        "text": ["", "é", "a\0b", b"\x00\xff", "x", Path("/a/b")],
        "dicts": short_and_long(
            [{"epoch": 0, "loss": 1}, {"epoch": 1, "loss": 0.5, "note": "é"}, {"epoch": 2, "loss": None}]
        ),
        "shuffled_dicts": short_and_long(
            [{"epoch": 0, "loss": 1}, {"note": "é", "loss": 0.5, "epoch": 1}, {"epoch": 2}]
        ),
        "dataclasses": short_and_long(steps),
        "frame": frame,
        "indexed_frame": frame.set_index("epoch"),
        "table": Table(epoch=np.arange(3), loss=np.ma.array([1, 0.5, 9], mask=[0, 0, 1]), note=[None, "é", None]),
        "typed_frame": pd.DataFrame(
            {
                "id": pd.array([2**64 - 1, None], "UInt64"),
                "seen": pd.array([None, True], "boolean"),
                "activation": pd.Categorical(["Tanh", None]),
                "name": pd.array(["a", None], "string"),
                "tokens": [[1, 2], []],
            }
        ),
        "empty_frame": frame.iloc[:0],
        "structured": np.array([(1, 2.5), (3, 4.5)], [("x", ">i2"), ("y", "f4")]),
        "named_tuples": [Point(1, 2.5), Point(3, 4.5)],
        "columns": {"x": np.array([1, 3]), "y": pd.Series([2.5, 4.5])},
        "ragged": short_and_long([[1], [], [2, 3]]),
        "ragged_arrays": short_and_long([np.arange(1, 2), np.arange(0), np.arange(2, 4)]),
        "ragged_text": short_and_long([["a"], [], ["b", "c"]]),
        "options": short_and_long([1, None, 3]),
        "nested_options": short_and_long([None, Some(None), 3]),
        "tuples": short_and_long([("a", 1, 0.5), ("b", 2, 1)]),
        "integer_keys": {3: "c", -1: "a"},
        "tuple_keys": {(1, "a"): [0.5], (2, "b"): []},
        "enum_keys": {Activation.Tanh: 1},
        "many_keys": {f"word {number}": number for number in range(1000)},
        "odd_keys": {"a/b": 1, "": 2, ".": 3, "$kind": 4, "filetype": 5, "\0": 6, "k" * 70_000: 7},
        "odd_names": {"a/b": 1, "": 2, ".": 3, "$kind": 4, "filetype": 5, "\0": 6},
        "empty": [[], (), {}, np.zeros((0, 3)), [], None],
        "grids": [
            grid,
            np.asfortranarray(grid),
            grid.astype(">f4"),
            grid.tolist(),
            list(grid),
            [[0, 1.0, 2], [3, 4, 5]],
        ],
        "string_arrays": [np.array(["a", "é"]), np.array(["a", "é"], object), np.array([["a"], ["é"]])],
        "layers": short_and_long([Layer(grid, Activation.Relu), Layer(grid.T, Activation.Tanh)]),
        "variants": short_and_long(
            [variant("Stop"), variant("Scale", 2), variant("Swap", 1, "a"), variant("Move", x=1, y=-1)]
        ),
        "trait_objects": short_and_long([trait_object("Rbf", {"width": 2.0}), trait_object("Linear")]),
        "versions": short_and_long([{"size": 3}, versioned(2, {"inputs": 1, "outputs": 2})]),
        "shared": short_and_long([tied, tied, shared(np.array([1.0, 2.0]))]),
        "sparse": [sparse, sparse.tocsr(), scipy.sparse.csr_matrix(sparse), list(sparse.tocsr())],
        "sets": {3, 1, 2},
    }


def save_all(folder):
    for name, value in layouts().items():
        serde_hdf5.save(Path(folder, f"{name}.h5"), value)

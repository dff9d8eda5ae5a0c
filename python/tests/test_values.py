"""What Rust saved loads as plain Python values."""

import copy
import pickle
from collections import UserDict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pytest
import scipy.sparse
from files import GOLDEN, again, assert_same
from serde_hdf5 import Mark, Pairs, Some, load, save, shared, trait_object, type_name, variant, versioned


def everything(layout: str) -> Any:
    value = load(GOLDEN / f"{layout}.h5")
    return value[0] if layout == "columns" else value


LAYOUTS = pytest.mark.parametrize("layout", ["lone", "groups", "columns"])


@LAYOUTS
def test_scalars(layout: str) -> None:
    expected = [True, -(2**127), 2**128 - 1, "é", "a\0b", b"\7", (), Some(None), np.float16(np.pi), 2.71875]
    assert everything(layout)[0] == expected


@LAYOUTS
def test_arrays_and_sparse_vectors(layout: str) -> None:
    _, matrix, tensor, _, vectors = everything(layout)[1]
    assert (matrix.dtype, matrix.tolist()) == (np.float32, [[0.5]])
    assert (tensor.dtype, tensor.tolist()) == (bool, [[[True, False]]])
    assert [vector.toarray().tolist() for vector in vectors] == [[0, 1, 0, 2], [0, 0, 0, 0, 0]]


@LAYOUTS
def test_maps_variants_and_trait_objects(layout: str) -> None:
    value = everything(layout)
    assert value[2][:2] == [{"$kind": 2, "m/s": 1}, {(1, 2): {"Scale": 2.0}}]
    assert value[3] == variant("Move", x=1, y=-1)
    [kernel] = value[6]
    assert (type_name(kernel), kernel) == ("Gaussian", {"$type": "Gaussian", "width": 2.0})


@LAYOUTS
def test_a_shared_value_is_one_object(layout: str) -> None:
    value = everything(layout)
    assert value[7] is value[8]
    assert value[7].tolist() == [1]


def test_a_sparse_matrix() -> None:
    matrix = load(GOLDEN / "csr.h5")
    assert isinstance(matrix, scipy.sparse.csr_array)
    assert matrix.toarray().tolist() == [[0, 0.5]]


def test_a_tree() -> None:
    def tree(depth: int) -> list[Any]:
        return [depth, {"children": [tree(below) for below in range(depth)]}]

    assert load(GOLDEN / "tree.h5") == tree(7)


def test_keys_that_a_dict_cannot_hold_or_tell_apart(path: Path) -> None:
    for pairs in (Pairs([({"a": 1}, 2)]), Pairs([(1, "a"), (True, "b")]), Pairs([("a", 1), ("a", 2)])):
        loaded = again(path, pairs)
        assert isinstance(loaded, Pairs)
        assert loaded == pairs


def test_what_is_computed_from_an_array_is_plain() -> None:
    matrix = everything("lone")[1][1]
    assert type(matrix * 2) is np.ndarray
    assert type(matrix.sum()) is np.float32
    assert repr(matrix) == "array([[0.5]], dtype=float32)"


def test_an_array_that_is_changed_in_place_keeps_its_form(path: Path) -> None:
    matrix = everything("lone")[1][1]
    matrix += 1
    save(path, {"matrix": matrix})
    with h5py.File(path) as file:
        assert (file["matrix"].attrs["$form"], file["matrix"][0, 0]) == ("matrix", 1.5)


@pytest.mark.parametrize("length", [2, 100])
@pytest.mark.parametrize("content", [None, True, 3, 0.5, "a", b"b", [1, "a"], {"a": 1}, Some(None)])
def test_any_value_can_be_shared_typed_and_versioned(path: Path, content: Any, length: int) -> None:
    value = trait_object("Outer", shared(trait_object("Inner", versioned(2, content))))
    loaded = again(path, [value] * length)
    assert loaded == [value] * length
    assert type_name(loaded[-1]) == "Outer"
    assert loaded[0][Mark.VALUE] is loaded[-1][Mark.VALUE]
    assert type_name(loaded[0][Mark.VALUE]) == "Inner"


def test_loaded_values_are_of_plain_types(path: Path) -> None:
    value = {"small": np.uint8(200), "rate": 0.5, "flag": True, "names": ["a"], "map": {1: {"x": None}}}
    assert_same(again(path, value), {**value, "small": 200})
    assert type(everything("lone")[1][1]) is np.ndarray


@pytest.mark.parametrize("duplicate", [dict, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_keeps_versions_types_and_ties(path: Path, duplicate: Callable[[Any], Any]) -> None:
    weights = np.ones(3)
    value = trait_object("Dense", versioned(2, {"a": weights, "b": weights}))
    save(path, {"layer": duplicate(again(path, value))})
    with h5py.File(path) as file:
        assert dict(file["layer"].attrs) == {"$type": "Dense", "$version": 2}
        assert file["layer/a"] == file["layer/b"]


def test_text_that_looks_like_a_mark_stays_text(path: Path) -> None:
    value = {"$version": 3, "$type": "Theirs", "$value": 1}
    assert_same(again(path, value), value)
    with h5py.File(path) as file:
        assert file.attrs["$=$version"] == 3
        assert "$version" not in file.attrs
    assert_same(again(path, versioned(2, value)), {Mark.VERSION: 2, Mark.VALUE: value})


def test_a_variant_has_items_or_fields() -> None:
    assert variant("Swap", 1, 2) == {"Swap": [1, 2]}
    assert variant("Label", name="a") == {"Label": {"name": "a"}}
    with pytest.raises(TypeError):
        variant("Both", 1, x=2)


def test_shared_values_that_live_only_during_the_save_stay_apart(path: Path) -> None:
    class Fresh(UserDict[str, Any]):
        def __getitem__(self, key: str) -> Any:
            return shared({"number": self.data[key]})

    loaded = again(path, [Fresh(only=number) for number in range(4)])
    assert [row["only"]["number"] for row in loaded] == [0, 1, 2, 3]

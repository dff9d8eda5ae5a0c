"""Compares Shogun's files with our copies of them: tree, datatypes, shapes, attributes and values."""

import json

import h5py
import numpy as np


def attributes(owner):
    def described(name):
        # The type of a flag depends on Shogun's libhdf5, and only its presence counts.
        if name.startswith("is_"):
            return None
        return owner.attrs.get_id(name).get_type().encode(), owner.attrs[name]

    return {name: described(name) for name in owner.attrs}


def values(data):
    """The data without padding, which Shogun copies from memory."""
    data = np.asarray(data)
    if data.dtype.names:
        return [values(data[name]) for name in data.dtype.names]
    if data.dtype.kind == "O":
        return [values(item) for item in data.ravel()]
    return [item.tobytes()[:10] for item in data.ravel()]


def targets(table):
    """The paths of the lists that a sparse parameter's table points to."""
    references = table[...]["features_ptr"].ravel()
    return [table.file[reference].name if reference else None for reference in references]


def same(theirs, ours):
    where = f"{theirs.file.filename}: {theirs.name}"
    assert attributes(theirs) == attributes(ours), where
    if isinstance(theirs, h5py.Group):
        unwritten = {name for name in ours if name.startswith("$") and not any(len(v) for v in ours[name].values())}
        assert set(theirs) - unwritten == set(ours) - unwritten, where
        for name in theirs:
            same(theirs[name], ours[name])
        return
    assert theirs.id.get_type() == ours.id.get_type(), where
    # Shogun refuses its own null dataspace for an empty sparse list.
    is_list = theirs.parent.name.rpartition("/")[2].startswith("$")
    expected_shape = (0,) if is_list and not theirs.shape else theirs.shape
    assert ours.shape == expected_shape, where
    if theirs.shape is None:
        return
    if "features_ptr" not in (theirs.dtype.names or ()):
        assert values(theirs[...]) == values(ours[...]), where
        return
    if "vec_index" in theirs.dtype.names:
        assert values(theirs[...]["vec_index"]) == values(ours[...]["vec_index"]), where
    original = targets(theirs)
    copied = targets(ours)
    # Shogun scrambles the table of a matrix that is not square, and has none for a null buffer.
    is_repaired = None in original and len(set(copied)) == ours.size
    assert original == copied or is_repaired, where


def compare(pairs):
    with open(pairs) as text:
        pairs = json.load(text)
    for original, copy in pairs:
        with h5py.File(original) as theirs, h5py.File(copy) as ours:
            same(theirs, ours)
    print(f"{len(pairs)} Shogun files were written again alike")

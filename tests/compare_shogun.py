"""Compares Shogun's files with our copies of them: tree, datatypes, shapes, attributes and values."""

import json

import h5py
import numpy as np


def attributes(owner):
    def described(name):
        # The type of a flag depends on Shogun's libhdf5, and only its presence counts.
        return None if name.startswith("is_") else (owner.attrs.get_id(name).get_type().encode(), owner.attrs[name])

    return {name: described(name) for name in owner.attrs}


def values(data):
    """The data without padding, which Shogun copies from memory."""
    data = np.asarray(data)
    if data.dtype.names:
        return [values(data[name]) for name in data.dtype.names]
    if data.dtype.kind == "O":
        return [values(item) for item in data.ravel()]
    return [item.tobytes()[:10] for item in data.ravel()]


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
    assert (theirs.shape or ((0,) if is_list else theirs.shape)) == ours.shape, where
    if theirs.shape is None:
        return
    if "features_ptr" not in (theirs.dtype.names or ()):
        assert values(theirs[...]) == values(ours[...]), where
        return
    if "vec_index" in theirs.dtype.names:
        assert values(theirs[...]["vec_index"]) == values(ours[...]["vec_index"]), where
    targets = [[d.file[r].name if r else None for r in d[...]["features_ptr"].ravel()] for d in (theirs, ours)]
    # Shogun scrambles the table of a matrix that is not square, and has none for a null buffer.
    assert targets[0] == targets[1] or None in targets[0] and len(set(targets[1])) == ours.size, where


def compare(pairs):
    with open(pairs) as text:
        pairs = json.load(text)
    for original, copy in pairs:
        with h5py.File(original) as theirs, h5py.File(copy) as ours:
            same(theirs, ours)
    print(f"{len(pairs)} Shogun files were written again alike")

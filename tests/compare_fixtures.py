"""Compares our reading of other tools' files with h5py's, dataset by dataset and attribute by attribute."""

import json
import os
import struct

import h5py
import numpy as np

# h5py cannot read JLD2's sequences of references, so we only check that we can.
UNREADABLE = object()


def same(ours, theirs, file):
    if theirs is UNREADABLE:
        return list(ours) == ["name", "parameters"]
    if isinstance(theirs, h5py.Empty):
        return ours is None
    if isinstance(theirs, h5py.RegionReference):
        return "$bytes" in ours  # We keep a region's reference as opaque bytes.
    if isinstance(theirs, h5py.Reference):
        return file[ours["$link"]] == file[theirs] if theirs else ours is None
    if isinstance(theirs, (str, bytes)):
        if isinstance(ours, list):
            return False
        theirs = theirs.encode("utf-8", "surrogateescape") if isinstance(theirs, str) else bytes(theirs)
        if isinstance(ours, str):
            return ours.encode() == theirs
        # Text that is not UTF-8 comes as bytes: all of them, where h5py stops at a terminating NUL.
        return theirs in (bytes(ours["$bytes"]).rstrip(b"\0"), bytes(ours["$bytes"]).split(b"\0")[0])
    theirs = np.asarray(theirs)
    if theirs.dtype.kind == "O" and not theirs.ndim:
        return same(ours, theirs.item(), file)
    if isinstance(ours, dict) and "$type" in ours:
        dtype = theirs.dtype.newbyteorder("<")
        name = dtype.name.replace("uint", "u").replace("int", "i").replace("float", "f")
        data = theirs.astype(dtype).tobytes()
        return (ours["$type"], tuple(ours["shape"]), bytes(ours["bytes"])) == (name, theirs.shape, data)
    labels = h5py.check_enum_dtype(theirs.dtype)
    if theirs.ndim:
        items = [theirs[n, ...] if labels or theirs.dtype.names else theirs[n] for n in range(len(theirs))]
        return len(ours) == len(items) and all(same(a, b, file) for a, b in zip(ours, items))
    if theirs.dtype.names:
        return tuple(ours) == theirs.dtype.names and all(same(ours[name], theirs[name], file) for name in ours)
    if labels:
        return labels[ours] == theirs
    if theirs.dtype.kind == "S":
        return same(ours, theirs.item(), file)
    if theirs.dtype.kind in "VM":
        return bytes(ours["$bytes"]) == theirs.tobytes()
    if theirs.dtype.kind == "f":
        return ours["$float"] == struct.unpack("<Q", struct.pack("<d", theirs))[0]
    return type(ours) is type(theirs.item()) and ours == theirs.item()


def attribute(owner, name):
    if name == "julia_type" and owner.file.filename.endswith("jld2_test.jld2"):
        return UNREADABLE
    value, dtype = owner.attrs[name], owner.attrs.get_id(name).dtype
    if name == "vlen_uint64":
        # h5py leaves the items of a big-endian sequence unswapped; h5dump agrees with us.
        for item in value:
            item.byteswap(inplace=True)
    return np.asarray(value, dtype) if h5py.check_enum_dtype(dtype) else value


def data(dataset):
    # libhdf5 cannot read a virtual dataset with an oversized last block in one call.
    if dataset.is_virtual:
        return np.stack([dataset[frame] for frame in range(len(dataset))])
    return dataset[()] if dataset.shape is None else dataset[...]


def walk(group, path):
    """Yields the path, h5py's value and the file of everything below a group."""
    for name in group.attrs:
        mark = "@" if isinstance(group, h5py.Group) and name in group else ""
        yield f"{path}/{mark}{name}", attribute(group, name), group.file
    if isinstance(group, h5py.Dataset):
        yield path, data(group), group.file
    for name in group if isinstance(group, h5py.Group) else []:
        member = group.get(name)
        if isinstance(member, h5py.Datatype) or member is None:
            yield f"{path}/{name}", member, None
        if member is not None:
            yield from walk(member, f"{path}/{name}")


def compare(results, bundled):
    with open(results) as text:
        files = json.load(text)
    count, differences = 0, []
    for name, ours in files.items():
        with h5py.File(name) as file:
            for path, theirs, owner in walk(file, ""):
                found = ours.pop(path, {"$error": "not read"})
                if bundled and name.endswith("test_szip.h5") and isinstance(theirs, np.ndarray):
                    agrees = "missing filter `szip`" in found["$error"]  # The bundled libhdf5 is built without it.
                elif owner is not None:
                    agrees = not (isinstance(found, dict) and "$error" in found) and same(found, theirs, owner)
                else:  # A named datatype, or a link that leads nowhere for h5py too.
                    agrees = found is None if theirs is not None else "$link" in found or "leads to" in found["$error"]
                count += 1
                if not agrees:
                    differences.append(f"{os.path.basename(name)}: {path}: {found!s:.200} is not {theirs!r:.100}")
        differences += [f"{os.path.basename(name)}: {path} is unknown to h5py" for path in ours]
    assert not differences, "\n".join(differences)
    print(f"{count} datasets and attributes in {len(files)} files equal h5py's reading")

"""Writes seeded random HDF5 files that use every kind of structure.

    random_files.py FOLDER FIRST_SEED COUNT small|large

Beside each file stands a JSON file with what h5py reads from it.
"""

import json
import math
import random
import sys
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
from c_api import call

LIBVERS = ["earliest", "v108", "v110", "v112", "v114", "latest"]
NUMBERS = ["u1", "i1", "<i2", ">u2", "<i4", ">i4", "<u8", ">i8", "<f2", "<f4", ">f4", "<f8", ">f8", "<c8", ">c16", "?"]
INDEXES = ["single", "implicit", "fixed", "extensible", "two unlimited axes"]
FILTERS = [
    {},
    {},
    {"compression": "gzip"},
    {"compression": "gzip", "shuffle": True, "fletcher32": True},
    {"compression": "lzf"},
    {"fletcher32": True},
    hdf5plugin.Zstd(),
    hdf5plugin.LZ4(nbytes=96),
    hdf5plugin.BZip2(),
    hdf5plugin.Bitshuffle(cname="lz4"),
    hdf5plugin.Bitshuffle(nelems=16, cname="zstd"),
    hdf5plugin.Bitshuffle(nelems=8, cname="none"),
]
ALL_SHAREABLE_MESSAGES = 0x182A


class Writer:
    def __init__(self, seed, is_small):
        self.random = random.Random(seed)
        self.numpy = np.random.default_rng(seed)
        self.libver = LIBVERS[seed % len(LIBVERS)]
        self.is_small = is_small

    def create(self, path):
        choice = self.random.choice
        fcpl = h5py.h5p.create(h5py.h5p.FILE_CREATE)
        fcpl.set_obj_track_times(choice([False, True]))
        fcpl.set_userblock(choice([0, 0, 512, 2048]))
        # libhdf5 cannot read its own unlimited axes back if lengths are shorter than 8 bytes.
        fcpl.set_sizes(choice([8, 8, 4]), 8)
        if choice([False, False, True]):
            call("H5Pset_shared_mesg_nindexes", fcpl, 1)
            call("H5Pset_shared_mesg_index", fcpl, 0, ALL_SHAREABLE_MESSAGES, 8)
        fapl = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
        fapl.set_libver_bounds(h5py._hl.files.libver_dict[self.libver], h5py.h5f.LIBVER_LATEST)
        return h5py.File(h5py.h5f.create(bytes(path), fcpl=fcpl, fapl=fapl))

    def dtype(self):
        kind = self.random.choice(["number"] * 6 + ["text", "fixed text", "record"])
        if kind == "text":
            return h5py.string_dtype()
        if kind == "fixed text":
            return np.dtype("S7")
        if kind == "record":
            return np.dtype([("count", ">i2"), ("name", h5py.string_dtype()), ("weight", "<f4")])
        return np.dtype(self.random.choice(NUMBERS))

    def values(self, dtype, shape):
        numbers = self.numpy.integers(0, 100, shape)
        if dtype.names:
            records = np.zeros(shape, dtype)
            for name in dtype.names:
                records[name] = self.values(dtype[name], shape)
            return records
        if dtype.kind in "OS":
            texts = [b"x" * (number % 6) + b"%d" % (number % 9) for number in numbers.flat]
            return np.array(texts, dtype).reshape(shape)
        if dtype.kind == "c":
            return np.asarray(numbers * (1 - 2j)).astype(dtype)
        return np.asarray(numbers % 2 if dtype.kind == "b" else numbers).astype(dtype)

    def shape(self, min_rank):
        rank = self.random.randint(min_rank, 3)
        return tuple(self.random.randint(1, 4 if self.is_small else 12) for _ in range(rank))

    def attributes(self, node):
        counts = [0, 0, 1, 9] if self.is_small else [0, 0, 1, 3, 9, 60]
        for number in range(self.random.choice(counts)):
            dtype = self.dtype()
            name = f"a{self.random.randrange(1000)}.{number}"
            node.attrs.create(name, self.values(dtype, self.shape(0)[:1]), dtype=dtype)
        if self.libver != "earliest" and not self.is_small and self.random.random() < 0.1:
            node.attrs["a huge one"] = self.values(np.dtype("f8"), (9000,))

    def unchunked(self, group, name, dtype):
        shape = self.shape(0)
        dcpl = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        if shape and self.random.random() < 0.3:
            dcpl.set_layout(h5py.h5d.COMPACT)
        dataset = group.create_dataset(name, shape, dtype, dcpl=dcpl, fillvalue=self.fill_value(dtype))
        if self.random.random() < 0.9:
            dataset[...] = self.values(dtype, shape)
        return dataset

    def fill_value(self, dtype):
        return self.random.choice([None, 7]) if dtype.kind in "iuf" else None

    def chunked(self, group, name, dtype):
        index = self.random.choice(INDEXES)
        shape = self.shape(2 if index == "two unlimited axes" else 1)
        chunks = tuple(self.random.randint(1, length) for length in shape)
        if not self.is_small and self.random.random() < 0.15:
            # So many chunks give an index several levels, or pages.
            shape, chunks = (70, 80), (1, 1)
        maxshape = [length + self.random.choice([0, 0, 5]) for length in shape]
        options = dict(self.random.choice(FILTERS)) if not dtype.hasobject else {}
        dcpl = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        if index == "single":
            chunks, maxshape = shape, shape
        elif index == "implicit":
            dcpl.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            options = {}
        elif index == "extensible":
            maxshape[self.random.randrange(len(shape))] = None
        elif index == "two unlimited axes":
            maxshape[0] = maxshape[-1] = None
        if options and self.random.random() < 0.2:
            dcpl.set_chunk(chunks)
            call("H5Pset_chunk_opts", dcpl, 2)

        options |= {"chunks": chunks, "maxshape": tuple(maxshape), "fillvalue": self.fill_value(dtype)}
        dataset = group.create_dataset(name, shape, dtype, dcpl=dcpl, **options)
        starts = [self.random.choice([0, 0, self.random.randrange(length)]) for length in shape]
        written_shape = tuple(length - start for length, start in zip(shape, starts, strict=True))
        dataset[tuple(slice(start, None) for start in starts)] = self.values(dtype, written_shape)
        return dataset

    def fill(self, group, depth):
        self.attributes(group)
        for number in range(self.random.randint(1, 2 if self.is_small else 6)):
            write = self.random.choice([self.unchunked, self.chunked, self.chunked])
            dtype = self.dtype()
            if self.random.random() < 0.1:
                group[f"type{number}"] = dtype
                group.create_dataset(f"typed{number}", data=self.values(dtype, (3,)), dtype=group[f"type{number}"])
            self.attributes(write(group, f"d{number}", dtype))

        link_count = self.random.choice([0, 0, 10] if self.is_small else [0, 0, 10, 300, 3000])
        target = group.create_dataset("target", data=self.random.randrange(100))
        for number in self.random.sample(range(link_count), link_count):
            group[f"link {number} é"] = target if number % 7 else h5py.SoftLink(target.name)
        for number in range(0, link_count, 5):
            del group[f"link {number} é"]

        for number in range(self.random.randint(0, 1 if self.is_small else 2) if depth < 2 else 0):
            self.fill(group.create_group(f"g{number}", track_order=self.random.choice([False, True])), depth + 1)


def flat(value):
    """The numbers and the strings of a value, in row-major order and field by field."""
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if isinstance(value, (list, tuple)):
        return [leaf for item in value for leaf in flat(item)]
    if isinstance(value, complex):
        return [value.real, value.imag]
    if isinstance(value, bytes):
        return [value.decode()]
    assert isinstance(value, str) or math.isfinite(value)
    return [value if isinstance(value, str) else float(value)]


def contents(group, path, found):
    found["members"][path] = list(group)
    for name, value in group.attrs.items():
        found["values"][f"{path}/{name}"] = flat(value)
    for name, member in group.items():
        if isinstance(member, h5py.Group):
            contents(member, f"{path}/{name}", found)
        elif isinstance(member, h5py.Dataset) and not (name.startswith("link") and len(name) > 9):
            found["values"][f"{path}/{name}"] = flat(member[()])
            for key, value in member.attrs.items():
                found["values"][f"{path}/{name}/@{key}"] = flat(value)
    return found


def main():
    folder, first_seed, count = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    for seed in range(first_seed, first_seed + count):
        path = folder / f"{seed}.h5"
        writer = Writer(seed, is_small=sys.argv[4] == "small")
        with writer.create(path) as file:
            writer.fill(file, 0)
        with h5py.File(path) as file:
            path.with_suffix(".json").write_text(json.dumps(contents(file, "", {"members": {}, "values": {}})))


if __name__ == "__main__":
    main()

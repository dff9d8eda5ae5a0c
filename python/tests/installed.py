"""Run by `scripts/python` in an environment that has only the installed package and what it declares."""

import sys
from importlib.resources import files
from pathlib import Path

import h5py
import serde_hdf5

assert Path(serde_hdf5.__file__).is_relative_to(sys.prefix)
assert files(serde_hdf5).joinpath("py.typed").is_file()

# Its tables need pandas, and its sparse vectors need SciPy.
golden = Path(__file__).parents[2] / "tests/golden/1/lone.h5"
copy = sys.argv[1]
serde_hdf5.save(copy, serde_hdf5.load(golden))
assert serde_hdf5.load(copy, "4/name").tolist() == ["r0", "r1", "r2"]

# This is what a load imports for zstd.
__import__("hdf5plugin")
assert h5py.h5z.filter_avail(32015)
print("The installed package loads and saves.")

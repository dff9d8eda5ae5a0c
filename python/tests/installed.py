"""Run by `scripts/python` in an environment that has only the installed package and what it declares."""

import sys
from importlib.metadata import distributions
from importlib.resources import files
from pathlib import Path

import numpy as np
import serde_hdf5

assert Path(serde_hdf5.__file__).is_relative_to(sys.prefix)
assert files(serde_hdf5).joinpath("py.typed").is_file()
assert {package.name for package in distributions()} - {"pip", "setuptools"} == {"numpy", "serde-hdf5"}
assert "libhdf5" not in Path("/proc/self/maps").read_text()

path = sys.argv[1]
log = [{"step": 0, "loss": None}, {"step": 1, "loss": 0.5}]
serde_hdf5.save(path, {"weights": np.arange(10_000), "log": log}, compression="zstd")
serde_hdf5.save(path, serde_hdf5.load(path))
assert serde_hdf5.load(path, "weights").sum() == sum(range(10_000))
# Without pandas, a column with gaps is one of NumPy's masked arrays.
assert serde_hdf5.load(path, "log/loss").tolist() == [None, 0.5]
assert serde_hdf5.load(path, "log").rows() == log
print("The installed package loads and saves.")

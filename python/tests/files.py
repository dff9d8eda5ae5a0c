"""Files for the tests to load, written with plain h5py or by the Rust library."""

import os
import subprocess
import sys
import textwrap
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pytest
from serde_hdf5 import Error, load, save

REPOSITORY = Path(__file__).parents[2]
GOLDEN = REPOSITORY / "tests/golden/1"
FIXTURES = REPOSITORY / "tests/fixtures"


@contextmanager
def by_hand(path: Path, filetype: str = "serde-hdf5/1") -> Iterator[h5py.File]:
    with h5py.File(path, "w", track_order=True) as file:
        file.attrs["filetype"] = filetype
        yield file


def group(parent: h5py.Group, name: str, **markers: Any) -> h5py.Group:
    created = parent.create_group(name, track_order=True)
    for marker, value in markers.items():
        created.attrs[f"${marker}"] = value
    return created


def again(path: Path, value: Any) -> Any:
    save(path, value)
    return load(path)


def refusal(path: Path, at: str = "") -> str:
    """Returns the error of a load that must fail, after the file's name."""
    with pytest.raises(Error) as caught:
        load(path, at)
    assert str(caught.value).startswith(f"{path}: ")
    return str(caught.value).removeprefix(f"{path}: ")


def run_python(path: Path, script: str) -> str:
    """Runs a script with `np`, `serde_hdf5` and `path` defined, and returns what it prints."""
    script = "import sys, numpy as np, serde_hdf5\npath = sys.argv[1]\n" + textwrap.dedent(script)
    process = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=False)
    assert (process.returncode, process.stderr) == (0, "")
    return process.stdout


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def assert_same(found: Any, expected: Any, place: str = "") -> None:
    """Compares types as well as values, and arrays bit for bit."""
    assert type(found) is type(expected), place
    if isinstance(expected, dict):
        assert_same(list(found), list(expected), f"{place} keys")
        for key in expected:
            assert_same(found[key], expected[key], f"{place}/{key}")
    elif isinstance(expected, list | tuple | deque):
        assert len(found) == len(expected), place
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_same(*pair, f"{place}/{index}")
    elif isinstance(expected, np.ndarray) and expected.dtype == object:
        assert_same(found.tolist(), expected.tolist(), place)
    elif hasattr(expected, "dtype"):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape), place
        assert bits_of(found) == bits_of(expected), place
    else:
        assert found == expected, place


def bits_of(array: Any) -> bytes:
    if isinstance(array, np.ndarray | np.generic):
        return array.tobytes()
    import torch

    flat = torch.empty(array.numel(), dtype=array.dtype).copy_(array.reshape(-1))
    return flat.view(torch.uint8).numpy().tobytes() if array.numel() else b""

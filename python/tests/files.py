"""Files for the tests to load, written with plain h5py or by the Rust library."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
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

"""Journals that are put together by hand, for the moments that a real kill seldom hits."""

import struct
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pytest
from files import refusal
from serde_hdf5 import load, save
from xxhash import xxh3_64_intdigest as xxh3

PAGE = 4096
SERIAL = 5


def pages_of(content: bytes) -> list[bytes]:
    return [content[start : start + PAGE].ljust(PAGE, b"\0") for start in range(0, len(content), PAGE)]


@dataclass
class Edit:
    """A file as generation 0, and as generation 1 after an edit in place."""

    old: bytes
    new: bytes

    def changed_pages(self) -> list[int]:
        pairs = enumerate(zip(pages_of(self.old), pages_of(self.new), strict=False))
        return [page for page, (old, new) in pairs if old != new]

    def digest(self) -> int:
        added = sum(xxh3(content, seed=page) for page, content in enumerate(pages_of(self.new)))
        removed = sum(xxh3(content, seed=page) for page, content in enumerate(pages_of(self.old)))
        return (added - removed) % 2**64

    def with_journal(self, on_disk: list[bytes], is_committed: bool) -> bytes:
        old_pages = pages_of(self.old)
        changed = self.changed_pages()
        labels = b""
        for page in changed:
            checksum = xxh3(old_pages[page], seed=xxh3(struct.pack("<3Q", SERIAL, page, 0)))
            labels += struct.pack("<3Q", page, 0, checksum)
        body = b"".join([*on_disk, *pages_of(labels), *(old_pages[page] for page in changed)])

        synced = [0, len(self.old), len(old_pages)]
        committed = [1, len(self.new), len(pages_of(self.new))] if is_committed else synced
        digest = self.digest() if is_committed else 0
        numbers = [SERIAL, len(on_disk), len(changed), 0, len(changed), *committed, *synced, digest]
        footer = b"serde-hdf5 undo\n" + struct.pack("<12Q", *numbers)
        return body + footer + struct.pack("<Q", xxh3(footer, seed=len(body)))


@pytest.fixture
def edit(path: Path) -> Edit:
    save(path, {"weights": np.zeros(5000)})
    old = path.read_bytes()
    with h5py.File(path, "r+") as file:
        file["weights"][:] = 1
        file["added"] = np.ones(5000)
    return Edit(old, path.read_bytes())


def sums(path: Path) -> dict[str, float]:
    return {name: array.sum() for name, array in load(path).items()}


def test_an_edit_that_was_not_committed_is_undone(path: Path, edit: Edit) -> None:
    path.write_bytes(edit.with_journal(pages_of(edit.new), is_committed=False))
    assert sums(path) == {"weights": 0}


def test_a_whole_commit_counts(path: Path, edit: Edit) -> None:
    path.write_bytes(edit.with_journal(pages_of(edit.new), is_committed=True))
    assert sums(path) == {"weights": 5000, "added": 5000}


@pytest.mark.parametrize("lost_page", [3, -2])
def test_a_commit_that_a_power_cut_tore_is_undone(path: Path, edit: Edit, lost_page: int) -> None:
    on_disk = pages_of(edit.new)
    on_disk[lost_page] = bytes(PAGE)
    path.write_bytes(edit.with_journal(on_disk, is_committed=True))
    assert sums(path) == {"weights": 0}


def test_a_damaged_footer_is_an_error(path: Path, edit: Edit) -> None:
    content = bytearray(edit.with_journal(pages_of(edit.new), is_committed=True))
    content[-20] ^= 1
    path.write_bytes(content)
    assert refusal(path) == "the journal at the end of the file is damaged"


def test_data_that_looks_like_a_footer_is_data(path: Path) -> None:
    footer = b"serde-hdf5 undo\n".ljust(120, b"\0")

    def write(data: bytes) -> None:
        with h5py.File(path, "w") as file:
            file["data"] = np.frombuffer(data, np.uint8)

    write(bytes(2 * PAGE))
    padding = 2 * PAGE + (120 - path.stat().st_size) % PAGE - len(footer)
    write(bytes(padding) + footer)
    content = path.read_bytes()
    assert content.endswith(footer)
    assert len(content) % PAGE == 120
    assert load(path, "data").tobytes() == bytes(padding) + footer

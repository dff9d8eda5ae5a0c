"""The last bytes of a file that has a journal. They say where it is, and what has been committed."""

import os
import struct
import time
from collections.abc import Callable
from functools import partial
from io import FileIO
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from .._error import Error

PAGE_BYTES = 4096
LABEL = struct.Struct("<3Q")
FOOTER = struct.Struct("<16s13Q")
MAGIC = b"serde-hdf5 undo\n"
WRITER_FLAGS = 0b101
HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
MAX_GENERATION = 1 << 59
# A writer may be stopped in the middle of the footer. A reader looks so often before it gives up.
MAX_LOOKS = 20
DAMAGED = "the journal at the end of the file is damaged"


def pages_for(byte_count: int) -> int:
    return (byte_count + PAGE_BYTES - 1) // PAGE_BYTES


def size_of(file: FileIO) -> int:
    return os.fstat(file.fileno()).st_size


def read_at(file: FileIO, offset: int, count: int) -> bytes:
    """Reads a few bytes, or fewer where the file ends."""
    return os.pread(file.fileno(), count, offset)


class Generation(NamedTuple):
    number: int
    length: int
    pages: int


class Area(NamedTuple):
    """Where the labels and the saved pages are."""

    serial: int
    first_page: int
    slots: int

    def label_offset(self, slot: int) -> int:
        return self.first_page * PAGE_BYTES + slot * LABEL.size

    def page_offset(self, slot: int) -> int:
        return (self.first_page + pages_for(self.slots * LABEL.size) + slot) * PAGE_BYTES


class Footer(NamedTuple):
    area: Area
    kept: int
    used: int
    committed: Generation
    synced: Generation
    digest: int

    def fits_before(self, offset: int) -> bool:
        """Tells whether its numbers agree with each other, and with its own offset."""
        return (
            self.area.page_offset(self.area.slots) <= offset
            and self.kept <= self.used <= self.area.slots
            and self.synced.pages <= self.committed.pages <= self.area.first_page
            and pages_for(self.synced.length) <= self.synced.pages
            and pages_for(self.committed.length) <= self.committed.pages
            and self.synced.number <= self.committed.number <= MAX_GENERATION
        )


def find_footer(file: FileIO) -> Footer | None:
    """Returns the footer of a file that is being opened. A user's bytes that look like one do not count."""
    size = size_of(file)
    if size % PAGE_BYTES != FOOTER.size:
        return None
    # The size is taken again, since the data may have grown past the earlier end meanwhile.
    if outline_of(partial(read_at, file), size).declared_end >= size_of(file):
        return None
    return read_footer(file)


def read_footer(file: FileIO) -> Footer | None:
    """Returns the footer that a file has now."""
    for look in range(MAX_LOOKS):
        size = size_of(file)
        if size % PAGE_BYTES != FOOTER.size:
            return None
        offset = size - FOOTER.size
        stored = read_at(file, offset, FOOTER.size)
        if len(stored) == FOOTER.size and size_of(file) == size:
            magic, *words, checksum = FOOTER.unpack(stored)
            if magic != MAGIC:
                return None
            if checksum == xxh3_64_intdigest(stored[:-8], seed=offset):
                return _parse(words, offset)
        time.sleep(look / 1000)
    raise Error(DAMAGED)


def _parse(words: list[int], offset: int) -> Footer:
    footer = Footer(
        area=Area(*words[0:3]),
        kept=words[3],
        used=words[4],
        committed=Generation(*words[5:8]),
        synced=Generation(*words[8:11]),
        digest=words[11],
    )
    if not footer.fits_before(offset):
        raise Error(DAMAGED)
    return footer


class Outline(NamedTuple):
    # The end of the HDF5 data, or 0 without a superblock.
    declared_end: int
    # Whether libhdf5 has not closed the file after writing, or a user block has been put in front of it.
    is_changed_by_other_tool: bool


def outline_of(read: Callable[[int, int], bytes], size: int) -> Outline:
    offset = 0
    while offset < size:
        superblock = read(offset, 128)
        if superblock.startswith(HDF5_SIGNATURE) and len(superblock) >= 16:
            version = superblock[8]
            if version < 2:
                address_bytes = superblock[13]
                first_address = 24 + 4 * version
            else:
                address_bytes = superblock[9]
                first_address = 12
            # In every version, the base is the first address and the end of the file the third.
            starts = (first_address + index * address_bytes for index in (0, 2))
            base, end = (int.from_bytes(superblock[start : start + address_bytes], "little") for start in starts)
            has_writer_mark = version >= 2 and bool(superblock[11] & WRITER_FLAGS)
            return Outline(offset + end - base, has_writer_mark or base != offset)
        offset = max(512, 2 * offset)
    return Outline(0, False)

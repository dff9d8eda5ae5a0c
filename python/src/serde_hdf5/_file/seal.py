"""The checksums at the end of a sealed file: writing them, and checking reads against them."""

import math
import struct
import zlib
from io import FileIO
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from .._error import Error
from . import old_seal
from .footer import outline_of, read_at, size_of
from .snapshot import Snapshot

MAGIC = b"serde-hdf5 crcs\n"
FOOTER = struct.Struct("<16s4Q")
CRC = struct.Struct("<I")
MIN_BLOCK_BYTES = 64
MAX_BLOCK_BYTES = 64 << 10


class Seal(NamedTuple):
    length: int
    block_bytes: int
    digest: int

    @property
    def table_bytes(self) -> int:
        return CRC.size * -(-self.length // self.block_bytes)

    def footer_at(self, offset: int) -> bytes:
        content = MAGIC + struct.pack("<3Q", *self)
        return content + xxh3_64_intdigest(content, seed=offset).to_bytes(8, "little")


def trailer_for(file: FileIO) -> bytes:
    """Returns the bytes that seal a file when they follow it."""
    length = size_of(file)
    block_bytes = _block_bytes_for(length)
    blocks = (read_at(file, offset, block_bytes) for offset in range(0, length, block_bytes))
    table = b"".join(CRC.pack(zlib.crc32(block.ljust(block_bytes, b"\0"))) for block in blocks)
    before_footer = bytes(len(table) // 2) + table
    return before_footer + Seal(length, block_bytes, _digest_of(table)).footer_at(length + len(before_footer))


class CheckedSnapshot(Snapshot):
    """A snapshot whose reads fail where they do not agree with the file's seal."""

    def __init__(self, file: FileIO) -> None:
        super().__init__(file)
        outline = outline_of(self._read_unchecked, self.size)
        self.tail_bytes = 0 if outline.is_changed_by_other_tool else max(0, self.size - outline.declared_end)
        self.seal = self._find_seal()
        if self.seal is None:
            if reason := old_seal.why_broken(self.size, self._read_unchecked):
                raise broken(reason)
            return
        self._table_offset = self.size - FOOTER.size - self.seal.table_bytes
        # A copy of a file that was being changed has a journal, and may have parts of two tables.
        if self.has_journal:
            table = self._read_unchecked(self._table_offset, self.seal.table_bytes)
            if _digest_of(table) != self.seal.digest:
                raise broken("its table is damaged, or the file was copied while it was being changed")

    def _read_unchecked(self, offset: int, count: int) -> bytes:
        buffer = bytearray(max(0, min(count, self.size - offset)))
        super().read_at(offset, memoryview(buffer))
        return bytes(buffer)

    def _find_seal(self) -> Seal | None:
        if self.tail_bytes < FOOTER.size:
            return None
        offset = self.size - FOOTER.size
        stored = self._read_unchecked(offset, FOOTER.size)
        seal = Seal(*FOOTER.unpack(stored)[1:4])
        expected = seal.footer_at(offset)
        if not stored.startswith(MAGIC) and stored[-8:] != expected[-8:]:
            return None
        is_allowed = _block_bytes_for(seal.length) <= seal.block_bytes <= MAX_BLOCK_BYTES
        if stored != expected or not is_allowed or seal.length + seal.table_bytes > offset:
            raise broken("its last bytes are damaged")
        return seal

    def read_at(self, offset: int, buffer: memoryview) -> None:
        super().read_at(offset, buffer)
        if self.seal is None or offset >= self.seal.length:
            return
        length, block_bytes, _ = self.seal
        end = min(offset + len(buffer), length)
        starts = range(offset - offset % block_bytes, end, block_bytes)
        stored = self._read_unchecked(self._table_offset + CRC.size * (offset // block_bytes), CRC.size * len(starts))
        for start, (expected,) in zip(starts, CRC.iter_unpack(stored), strict=True):
            stop = min(start + block_bytes, length)
            if offset <= start and stop <= end:
                block = buffer[start - offset : stop - offset]
            else:
                block = memoryview(self._read_unchecked(start, stop - start))
            if zlib.crc32(bytes(block_bytes - len(block)), zlib.crc32(block)) != expected:
                raise broken(f"the file has changed between the offsets {start} and {stop}")


def _block_bytes_for(length: int) -> int:
    power_of_two = 1 << max(0, math.isqrt(length) - 1).bit_length()
    return min(max(power_of_two, MIN_BLOCK_BYTES), MAX_BLOCK_BYTES)


def _digest_of(table: bytes) -> int:
    return int(sum(weight * crc for weight, (crc,) in enumerate(CRC.iter_unpack(table), 1)) % (1 << 64))


def broken(reason: str) -> Error:
    return Error(f"the seal is broken: {reason}; `check_seal=False` reads the file as it is")

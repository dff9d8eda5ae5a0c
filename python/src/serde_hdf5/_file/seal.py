"""Checking the digest that a sealed file has in its user block."""

from xxhash import xxh3_128_intdigest

from .._error import Error
from .snapshot import Snapshot

# A file that is under edit starts differently, and has nothing to check.
MAGIC = b"serde-hdf5 seal\n"
SEAL_BYTES = 40
BLOCK_BYTES = 4 << 20


def verify_seal(snapshot: Snapshot) -> None:
    """Fails if the file has a seal that is broken."""
    if snapshot.size < SEAL_BYTES:
        return
    seal = bytearray(SEAL_BYTES)
    snapshot.read_at(0, memoryview(seal))
    if not seal.startswith(MAGIC):
        return

    length = int.from_bytes(seal[16:24], "little")
    if length != snapshot.size:
        raise _broken(f"the file had {length} bytes and has {snapshot.size}")
    if int.from_bytes(seal[24:], "little") != _digest(snapshot):
        raise _broken("the file has changed since it was saved")


def _digest(snapshot: Snapshot) -> int:
    buffer = memoryview(bytearray(BLOCK_BYTES))
    hashes = bytearray()
    for offset in range(SEAL_BYTES, snapshot.size, BLOCK_BYTES):
        block = buffer[: snapshot.size - offset]
        snapshot.read_at(offset, block)
        hashes += xxh3_128_intdigest(block).to_bytes(16, "little")
    return xxh3_128_intdigest(hashes)


def _broken(reason: str) -> Error:
    return Error(f"the seal is broken: {reason}; if it was edited on purpose, load it with `check_seal=False`")

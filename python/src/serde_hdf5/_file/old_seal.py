"""The seal that releases up to 89041fd wrote: one digest of the whole file, in its user block."""

from collections.abc import Callable

from xxhash import xxh3_128_intdigest

# A file that was under edit starts differently, and has nothing to check.
MAGIC = b"serde-hdf5 seal\n"
SEAL_BYTES = 40
BLOCK_BYTES = 4 << 20


def why_broken(size: int, read: Callable[[int, int], bytes]) -> str | None:
    """Says what is wrong, if the file has such a seal and that is broken."""
    seal = read(0, SEAL_BYTES)
    if not seal.startswith(MAGIC):
        return None
    length = int.from_bytes(seal[16:24], "little")
    if length != size:
        return f"the file had {length} bytes and has {size}"
    blocks = (read(offset, BLOCK_BYTES) for offset in range(SEAL_BYTES, size, BLOCK_BYTES))
    hashes = b"".join(xxh3_128_intdigest(block).to_bytes(16, "little") for block in blocks)
    if int.from_bytes(seal[24:], "little") != xxh3_128_intdigest(hashes):
        return "the file has changed since it was saved"
    return None

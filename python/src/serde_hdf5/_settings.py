"""The arguments that several calls share, as the engine takes them."""

import os
import re
from typing import Literal, NamedTuple

from . import _engine

Path = str | os.PathLike[str]
Compression = Literal["zstd", "gzip"] | tuple[Literal["zstd", "gzip"], int] | None
FrameworkName = Literal["numpy", "torch", "jax"]

DEFAULT_LEVELS = {"zstd": 3, "gzip": 4}
URL = re.compile(r"(?P<scheme>[A-Za-z][A-Za-z0-9+.-]+://)(?:[^/]*@)?(?P<place>[^?]*)")


class Location(NamedTuple):
    name: str
    is_url: bool

    @classmethod
    def of(cls, path: Path) -> "Location":
        # A path object is never a URL.
        return cls(os.fsdecode(path), isinstance(path, str) and URL.match(path) is not None)

    def __str__(self) -> str:
        """Leaves out the parts of a URL that can hold credentials."""
        url = URL.match(self.name) if self.is_url else None
        return self.name if url is None else url["scheme"] + url["place"]


class Settings(NamedTuple):
    compression: Compression = None
    sync: bool = True
    check_seal: bool = True
    max_bytes: int | None = None

    def for_engine(self) -> _engine.Settings:
        codec: tuple[str, int] | None = None
        if isinstance(self.compression, tuple):
            codec = self.compression
        elif self.compression in DEFAULT_LEVELS:
            codec = (self.compression, DEFAULT_LEVELS[self.compression])
        elif self.compression is not None:
            raise ValueError(f'the compression is "zstd", "gzip" or None, and not {self.compression!r}')
        return _engine.Settings(
            compression=codec, sync=bool(self.sync), check_seal=bool(self.check_seal), max_bytes=self.max_bytes
        )


def natural(number: int, meaning: str) -> int:
    if number < 0:
        raise ValueError(f"{meaning} cannot be {number}")
    return number

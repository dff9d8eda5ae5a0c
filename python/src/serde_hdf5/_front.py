"""The functions `save` and `load`."""

from typing import Any

from ._archive import Archive
from ._builder import builder_for
from ._settings import Compression, FrameworkName, Location, Path, Settings
from ._simplifier import saveable


def save(path: Path, value: Any, *, compression: Compression = None, sync: bool = True) -> None:
    """Saves a value as a sealed HDF5 file, at a path or a URL. Nothing is pickled.

    The path always holds the whole old file or the whole new one. With `sync`, that is on the disk when
    this returns. `compression` is "zstd" or "gzip", or one of them with its level.

    Arrays are written from their own memory, so no other thread may change them meanwhile.

    Raises `Error` for a value that cannot be saved, and `OSError` if the system refuses.
    """
    location = Location.of(path)
    settings = Settings(compression, sync).for_engine()
    settings.save(location, saveable(value, str(location)))


def load(
    path: Path,
    at: str = "",
    *,
    framework: FrameworkName = "numpy",
    device: Any = None,
    mmap: bool = False,
    check_seal: bool = True,
    max_bytes: int | None = None,
) -> Any:
    """Returns the value in an HDF5 file, or the part of it `at` a path such as `layers/0/weights`.

    With the framework "torch" or "jax", arrays are its tensors on `device`, and all else has the type
    that it was saved with.

    What is read is checked against the file's seal, unless `check_seal` is false. `max_bytes` replaces
    the limit on the data that a file of this size may declare.

    `mmap` maps large arrays copy-on-write. They are not checked, and the file must not be edited in
    place while they live. A `save` over it is safe.

    Raises `Error` for a file that cannot be loaded, and `OSError` for one that cannot be opened.
    """
    builder = builder_for(framework, device)
    with Archive(Location.of(path), "read", framework, Settings(check_seal=check_seal, max_bytes=max_bytes)) as archive:
        if mmap:
            builder.map_arrays(archive._source.identity)
        return archive._load_at(at, builder)

"""An open file: its lazy entries, and its edits."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, Self

from . import _engine
from ._builder import Builder, builder_for
from ._entry import Entry
from ._error import Error, NotFoundError
from ._handle import Handle
from ._maps import Identity, check_is_not_mapped, identity_of
from ._parts import Pairs
from ._settings import Compression, FrameworkName, Location, Path, Settings, natural
from ._simplifier import saveable

Access = Literal["read", "edit", "create"]


def open(
    path: Path,
    mode: Literal["r", "r+", "w", "w-", "x", "a"] = "r",
    *,
    framework: FrameworkName = "numpy",
    compression: Compression = None,
    sync: bool = True,
    check_seal: bool = True,
    max_bytes: int | None = None,
) -> "Archive":
    """Opens a file with one of h5py's modes. A URL can only be read.

    "r" reads, "r+" edits, "w" replaces, "x" and "w-" create a file that must be new, and "a" edits or
    creates. The other arguments are those of `save` and `load`.
    """
    location = Location.of(path)
    if location.is_url and mode != "r":
        raise ValueError("a URL can be opened only for reading")
    settings = Settings(compression, sync, check_seal, max_bytes)
    access: Access
    match mode:
        case "r":
            access = "read"
        case "r+":
            access = "edit"
        case "w":
            access = "create"
        case "x" | "w-":
            # Wrong arguments must leave no file behind.
            builder_for(framework)
            settings.for_engine()
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o666))
            access = "create"
        case "a":
            access = "edit" if os.path.exists(path) and os.path.getsize(path) > 0 else "create"
        case _:
            raise ValueError(f'the mode is "r", "r+", "w", "w-", "x" or "a", and not {mode!r}')
    return Archive(location, access, framework, settings)


class Archive:
    """An open file, of which only the parts asked for are read. `serde_hdf5.open` makes one.

    A path is names and positions joined by `/`. Each edit happens wholly or not at all, also if the process
    is killed. In another process, which it reaches by a fork or by pickle, an archive only reads.
    """

    __module__ = "serde_hdf5"

    def __init__(self, location: Location, access: Access, framework: str, settings: Settings) -> None:
        self._builder = builder_for(framework)
        self._framework = framework
        # It counts the changes, so that entries know when to look again.
        self._generation = 0
        native = _engine.Archive(location, access, settings.for_engine())
        self._source = _Source(location, settings)
        self._handle = Handle(native, str(location), self._source.reopen, is_writer=access != "read")

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._source, self._framework)

    def _load_at(self, path: str, builder: Builder) -> Any:
        try:
            return Entry(self, path)._load(builder)
        except NotFoundError:
            # The engine has no path to a row of a CSC matrix, for which all of the matrix must be read.
            parent, _, row = path.strip("/").rpartition("/")
            if not row.isdecimal() or parent not in self or self[parent]._describe().kind != "SparseMatrix":
                raise
            return self[parent][int(row)]

    def __getitem__(self, path: str) -> Entry:
        """Returns the lazy entry at a path. The empty path is the whole file."""
        return Entry(self, "")._member(path)

    def __contains__(self, path: str) -> bool:
        return Entry(self, "")._has_member(path)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self[""])

    def __bool__(self) -> bool:
        return self._handle.is_open

    def keys(self) -> list[Any]:
        """Returns the names at the top of the file."""
        return self[""].keys()

    def get(self, path: str = "") -> Any:
        """Loads the value at a path."""
        return self[path].load()

    def put(self, path: str, value: Any) -> None:
        """Stores a value at a path, in place of any that is there. Missing groups are created."""
        self._edit(_engine.Archive.put, path, saveable(value, self._handle.name, path))

    def append(self, path: str, row: Any) -> None:
        """Adds one record, number or array to the sequence at a path, which is created if it is missing."""
        self._edit(_engine.Archive.append, path, saveable(row, self._handle.name, path, is_for_log=True))

    def extend(self, path: str, rows: Iterable[Any]) -> None:
        """Appends all of some rows or none. They can also be a `Table`, a DataFrame or the rows of an array."""
        if isinstance(rows, Iterator | Pairs):
            rows = list(rows)
        self._edit(_engine.Archive.extend, path, saveable(rows, self._handle.name, path, is_for_log=True))

    def truncate(self, path: str, rows: int) -> None:
        """Cuts the sequence at a path back to its first rows, as when a run resumes from a checkpoint."""
        self._edit(_engine.Archive.truncate, path, natural(rows, "a number of rows"))

    def remove(self, path: str) -> None:
        """Removes the value at a path, and erases its bytes."""
        self._edit(_engine.Archive.remove, path)

    __setitem__ = put
    __delitem__ = remove

    def sync(self) -> None:
        """Waits until all changes so far are on the disk."""
        self._change(_engine.Archive.sync)

    def refresh(self) -> None:
        """Catches up with what has been written since the file was opened. Its entries do so too."""
        self._change(_engine.Archive.refresh)
        self._source.identity = self._source.identity_now()

    def verify(self) -> None:
        """Checks all of the file against its seal."""
        self._handle.call(_engine.Archive.verify)

    def _edit(self, method: Callable[..., None], path: str, *arguments: Any) -> None:
        check_is_not_mapped(self._source.identity, self._handle.name)
        # It must reach the key that a read of this spelling finds.
        name = _engine.escape_name(path)
        is_key = path and name != path and Entry(self, "")._has_member(name)
        self._change(method, name if is_key else path, *arguments)

    def _change(self, method: Callable[..., None], *arguments: Any) -> None:
        try:
            self._handle.call(method, *arguments)
        finally:
            self._generation += 1

    def close(self) -> None:
        """Finishes any edits, and syncs them. That also happens when the archive is dropped, and at exit."""
        self._handle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = "closed" if not self else "open for changes" if self._handle.is_writer else "open for reading"
        return f"<serde_hdf5.Archive {self._handle.name!r}, {state}>"


class _Source:
    """The file that an archive has open, by which another process opens the same."""

    def __init__(self, location: Location, settings: Settings) -> None:
        self.location = location if location.is_url else Location(os.path.abspath(location.name), False)
        self.settings = settings
        self.identity = self.identity_now()

    def identity_now(self) -> Identity | None:
        return None if self.location.is_url else identity_of(self.location.name)

    def check_is_unreplaced(self) -> None:
        if self.identity_now() != self.identity:
            raise Error("the file has been replaced since another process opened it", file=str(self.location))

    def reopen(self) -> _engine.Archive:
        native = _engine.Archive(self.location, "read", self.settings.for_engine())
        self.check_is_unreplaced()
        return native


def _unpickled(source: _Source, framework: str) -> Archive:
    archive = Archive(source.location, "read", framework, source.settings)
    source.check_is_unreplaced()
    return archive

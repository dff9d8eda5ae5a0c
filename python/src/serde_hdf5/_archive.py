"""An open file: its lazy entries, and its edits."""

import os
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, Literal, Self

from . import _engine
from ._builder import Builder, builder_for
from ._entry import Entry
from ._error import Error, NotFoundError
from ._parts import Pairs
from ._settings import Compression, FrameworkName, Location, Path, Settings
from ._simplifier import saveable
from ._turns import Turns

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
    access: Access
    match mode:
        case "r":
            access = "read"
        case "r+":
            access = "edit"
        case "w":
            access = "create"
        case "x" | "w-":
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o666))
            access = "create"
        case "a":
            access = "edit" if os.path.exists(path) and os.path.getsize(path) > 0 else "create"
        case _:
            raise ValueError(f'the mode is "r", "r+", "w", "w-", "x" or "a", and not {mode!r}')
    return Archive(location, access, framework, Settings(compression, sync, check_seal, max_bytes))


class Archive:
    """An open file, of which only the parts asked for are read. `serde_hdf5.open` makes one.

    A path is names and positions joined by `/`. Each edit happens wholly or not at all, also if the process
    is killed. In another process, which it reaches by a fork or by pickle, an archive only reads.
    """

    __module__ = "serde_hdf5"

    def __init__(self, location: Location, access: Access, framework: str, settings: Settings) -> None:
        self._builder = builder_for(framework)
        self._framework = framework
        self._settings = settings
        self._name = str(location)
        # It counts the changes, so that entries know when to look again.
        self._generation = 0
        self._open(location, access)
        self._location = location if location.is_url else Location(os.path.abspath(location.name), False)
        self._identity = self._identity_now()

    def _open(self, location: Location, access: Access) -> None:
        self._native = _engine.Archive(location, access, self._settings.for_engine())
        self._is_editable = access != "read"
        self._process = os.getpid()
        self._turns = Turns(self._name)
        self._closer = weakref.finalize(self, _close, self._native, self._process)

    def _identity_now(self) -> tuple[int, int] | None:
        if self._location.is_url:
            return None
        status = os.stat(self._location.name)
        return status.st_dev, status.st_ino

    def _turn(self) -> Turns:
        """Returns the lock to hold while `_native` is used."""
        is_inherited = self._process != os.getpid()
        # A writer belongs to its process, and a thread that was reading does not exist in this one.
        if is_inherited and self._closer.alive and (self._is_editable or self._turns.is_taken):
            self._open(self._location, "read")
            self._generation += 1
            self._check_is_same_file(self._identity)
        elif is_inherited:
            self._process = os.getpid()
            self._turns = Turns(self._name)
        return self._turns

    def _check_is_same_file(self, identity: tuple[int, int] | None) -> None:
        if self._identity_now() != identity:
            self.close()
            error = Error("the file has been replaced since another process opened it for this one")
            error.file = self._name
            raise error

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopened, (self._location, self._framework, self._settings, self._identity)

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
        return self._closer.alive

    def keys(self) -> list[Any]:
        """Returns the names at the top of the file."""
        return self[""].keys()

    def get(self, path: str = "") -> Any:
        """Loads the value at a path."""
        return self[path].load()

    def put(self, path: str, value: Any) -> None:
        """Stores a value at a path, in place of any that is there. Missing groups are created."""
        prepared = saveable(value, self._name, path)
        with self._change():
            self._native.put(path, prepared)

    def append(self, path: str, row: Any) -> None:
        """Adds one record, number or array to the sequence at a path, which is created if it is missing."""
        prepared = saveable(row, self._name, path, has_labels=False)
        with self._change():
            self._native.append(path, prepared)

    def extend(self, path: str, rows: Iterable[Any]) -> None:
        """Appends all of some rows or none. They can also be a `Table`, a DataFrame or the rows of an array."""
        if isinstance(rows, Iterator | Pairs):
            rows = list(rows)
        prepared = saveable(rows, self._name, path, has_labels=False)
        with self._change():
            self._native.extend(path, prepared)

    def truncate(self, path: str, rows: int) -> None:
        """Cuts the sequence at a path back to its first rows, as when a run resumes from a checkpoint."""
        with self._change():
            self._native.truncate(path, rows)

    def remove(self, path: str) -> None:
        """Removes the value at a path, and erases its bytes."""
        with self._change():
            self._native.remove(path)

    __setitem__ = put
    __delitem__ = remove

    def sync(self) -> None:
        """Waits until all changes so far are on the disk."""
        with self._change():
            self._native.sync()

    def refresh(self) -> None:
        """Catches up with what has been written since the file was opened. Its entries do so too."""
        with self._change():
            self._native.refresh()
            self._identity = self._identity_now()

    def verify(self) -> None:
        """Checks all of the file against its seal."""
        with self._turn():
            self._native.verify()

    def _change(self) -> Turns:
        turn = self._turn()
        self._generation += 1
        return turn

    def close(self) -> None:
        """Finishes any edits, and syncs them. That also happens when the archive is dropped, and at exit."""
        with self._turn():
            if self._closer.detach():
                self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = "closed" if not self else "open for changes" if self._is_editable else "open for reading"
        return f"<serde_hdf5.Archive {self._name!r}, {state}>"


def _close(native: _engine.Archive, process: int) -> None:
    if os.getpid() == process:
        native.close()


def _reopened(location: Location, framework: str, settings: Settings, identity: tuple[int, int] | None) -> Archive:
    archive = Archive(location, "read", framework, settings)
    archive._check_is_same_file(identity)
    return archive

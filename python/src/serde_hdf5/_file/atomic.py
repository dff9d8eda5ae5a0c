"""Writing beside a file and renaming over it, so that its path always holds a whole file."""

import errno
import os
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO, RawIOBase
from typing import Any

from .._error import Error
from . import flags
from .seal import trailer_for

ACCESS_LIST = "system.posix_acl_access"


class Output(RawIOBase):
    """A stream for h5py whose writes never fail. It keeps the first failure for later.

    libhdf5 cannot close a file after a failed write, and may then crash when the process ends.
    """

    def __init__(self, file: FileIO) -> None:
        self._file = file
        self.failure: OSError | None = None

    def write(self, buffer: Any, /) -> int:
        rest = memoryview(buffer).cast("B")
        count = len(rest)
        try:
            while rest and self.failure is None:
                rest = rest[self._file.write(rest) :]
        except OSError as failure:
            # The traceback would keep libhdf5's buffer in use after it has been freed.
            self.failure = failure.with_traceback(None)
        return count

    def truncate(self, size: int | None = None, /) -> int:
        try:
            return self._file.truncate(size)
        except OSError as failure:
            self.failure = self.failure or failure
            return size or 0

    def readinto(self, buffer: Any, /) -> int:
        view = memoryview(buffer).cast("B")
        count = self._file.readinto(view) or 0
        view[count:] = bytes(len(view) - count)
        return count

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        return self._file.seek(offset, whence)

    def seal(self) -> None:
        """Seals the file, which libhdf5 has closed."""
        self.seek(0, os.SEEK_END)
        self.write(trailer_for(self._file))


@contextmanager
def replacing(path: str) -> Iterator[Output]:
    """Gives a new file that takes the place of `path`, unless the block fails."""
    target = os.path.realpath(path)
    if path.endswith(os.sep) or (os.path.exists(target) and not os.path.isfile(target)):
        raise Error("this is not a regular file, and is not replaced")
    folder = os.path.dirname(target)
    temporary = os.path.join(folder, f".serde_hdf5-{secrets.token_hex(8)}.tmp")

    # Nobody else may open the file before it has the permissions of the old one.
    mode = 0o600 if os.path.exists(target) else 0o666
    descriptor = os.open(temporary, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)
    try:
        with FileIO(descriptor, "r+") as file:
            _copy_permissions(target, descriptor)
            output = Output(file)
            try:
                yield output
            finally:
                # Any other error is only a consequence of this one.
                if output.failure is not None:
                    raise output.failure
            os.fsync(descriptor)
        with _keeping_writers_out(target):
            os.replace(temporary, target)
    except BaseException:
        with suppress(FileNotFoundError):
            os.unlink(temporary)
        raise
    _sync_folder(folder)


def _copy_permissions(old_path: str, descriptor: int) -> None:
    try:
        old = os.stat(old_path)
    except FileNotFoundError:
        return
    # Only the superuser may give a file away, but any owner may choose among their own groups.
    with suppress(PermissionError):
        os.fchown(descriptor, -1, old.st_gid)
        os.fchown(descriptor, old.st_uid, -1)
    os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
    if sys.platform == "linux":
        try:
            os.setxattr(descriptor, ACCESS_LIST, os.getxattr(old_path, ACCESS_LIST))
        except OSError as error:
            if error.errno not in (errno.ENODATA, errno.ENOTSUP):
                raise
            # The old file has no list, so the new one must not keep one that it got from its folder.
            with suppress(OSError):
                os.removexattr(descriptor, ACCESS_LIST)


@contextmanager
def _keeping_writers_out(path: str) -> Iterator[None]:
    """Fails if the file is being edited, because the rest of those edits would be lost."""
    try:
        old = FileIO(path)
    except (FileNotFoundError, PermissionError):
        old = None
    if old is None:
        yield
        return
    with old:
        flags.raise_flag(old, flags.REPLACER)
        if flags.is_raised(old, flags.WRITER):
            raise Error("another program has the file open for writing")
        yield


def _sync_folder(folder: str) -> None:
    """Makes a rename durable. A folder that cannot be listed or synced still has the file in it."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise

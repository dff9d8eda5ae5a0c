"""The package's exception, and the engine's errors as Python's."""

import errno
import re

# What the engine's messages call a remedy, and what it is called here.
REMEDIES = {
    "`Archive::edit`": 'the mode "r+"',
    "`Checkpoints::keep_best`": "`keep_best`",
    "`Checkpoints::rewind`": "`rewind`",
    "`Options::max_bytes`": "`max_bytes`",
    "`Options::seal(false)`": "`check_seal=False`",
    "`to_file`": "`save`",
}
# A server reports these without a number.
ERRNO_OF_KIND = {"NotFound": errno.ENOENT, "PermissionDenied": errno.EACCES, "TimedOut": errno.ETIMEDOUT}


class Error(Exception):
    """A file that cannot be loaded, or a value that cannot be saved.

    `file` names the file, `path` the place inside it, and `message` the cause.
    """

    __module__ = "serde_hdf5"

    def __init__(self, message: str, path: str | None = None, file: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.path = path
        self.file = file

    def __str__(self) -> str:
        text = ": ".join(part for part in (self.file, self.path, self.message) if part)
        # Names come from files, and messages go to terminals.
        return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


class NotFoundError(Error, KeyError):
    """A path that leads to no value."""


class RangeError(Error, IndexError):
    """A position past the end of its sequence, or a number that its type cannot hold."""


class UnsupportedError(Error):
    """Something valid that the format or the engine cannot handle."""


CLASS_OF_KIND = {"NotFound": NotFoundError, "Range": RangeError, "Unsupported": UnsupportedError}


def from_engine(
    kind: str, file: str | None, path: str, message: str, code: int | None, io_kind: str | None
) -> Exception:
    message = re.sub(r"`(\w+::[\w()]+|to_file)`", lambda name: REMEDIES.get(name[0], f"Rust's {name[0]}"), message)
    if code is not None:
        # Windows takes its own numbers as the fourth argument, which other systems ignore.
        return OSError(code, message.removesuffix(f" (os error {code})"), file, code)
    if io_kind in ERRNO_OF_KIND:
        return OSError(ERRNO_OF_KIND[io_kind], message, file)
    return CLASS_OF_KIND.get(kind, Error)(message, None if path == "/" else path, file)


def within(error: BaseException, step: str) -> BaseException:
    """Puts one step in front of an error's path."""
    if isinstance(error, Error):
        error.path = f"/{step}{error.path or ''}"
    return error

"""Letting one call at a time reach an object of the engine."""

import threading
from types import TracebackType

from ._error import Error


class Turns:
    """A lock that names the file in the package's own errors, and that a signal's handler cannot hang on."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._lock = threading.RLock()
        self.is_taken = False

    def __enter__(self) -> None:
        self._lock.acquire()
        if self.is_taken:
            self._lock.release()
            error = Error("it is in the middle of the call that this signal's handler has interrupted")
            error.file = self._file
            raise error
        self.is_taken = True

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.is_taken = False
        self._lock.release()
        if isinstance(error, Error) and error.file is None:
            error.file = self._file

"""An object of the engine's that is closed in the end, and that survives a fork."""

import os
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from . import _engine
from ._error import Error

Native = TypeVar("Native", _engine.Archive, _engine.Checkpoints)
Result = TypeVar("Result")


class Handle(Generic[Native]):
    """`reopen` gives the child of a fork an object of its own, if it cannot use its parent's."""

    def __init__(self, native: Native, name: str, reopen: Callable[[], Native], *, is_writer: bool) -> None:
        self.name = name
        self.is_writer = is_writer
        self._reopen: Callable[[], Native] = reopen
        self._hold(native)

    def _hold(self, native: Native) -> None:
        self._native: Native = native
        self._process = os.getpid()
        self._closer: weakref.finalize[..., Any] = weakref.finalize(self, _close, native, self._process)

    @property
    def is_open(self) -> bool:
        return self._closer.alive

    def call(self, method: Callable[..., Result], *arguments: Any) -> Result:
        """Calls a method of the object's class, and names the file in an error."""
        try:
            if self._process != os.getpid():
                self._adopt()
            return method(self._native, *arguments)
        except Error as error:
            error.file = error.file or self.name
            raise

    def _adopt(self) -> None:
        # A writer belongs to its process, and a thread that was in a call does not exist in this one.
        if self.is_open and (self.is_writer or self._native.is_busy()):
            self._hold(self._reopen())
            self.is_writer = False
        self._process = os.getpid()

    def close(self) -> None:
        try:
            self.call(type(self._native).close)
        finally:
            if not self._native.is_busy():
                self._closer.detach()


def _close(native: Native, process: int) -> None:
    if os.getpid() == process:
        native.close()

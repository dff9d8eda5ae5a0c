"""A folder with one file for each step of a training run."""

import os
import pathlib
import weakref
from typing import Any, Literal, Self

from . import _engine
from ._builder import builder_for
from ._error import Error
from ._settings import Compression, FrameworkName, Location, Path, Settings
from ._simplifier import saveable
from ._turns import Turns


class Checkpoints:
    """The checkpoints of one run: a folder with a plain, sealed HDF5 file for each step, as Rust's has.

    All are kept unless `keep_last` or `keep_best` says how many. `better` says which metric is the better.
    `framework` is that of `latest` and `best`.

    A save is synced in the background, and old checkpoints go only after that. If it fails, the next call
    raises its error. Closing waits for the saves, as does the exit of the program.
    """

    __module__ = "serde_hdf5"

    def __init__(
        self,
        folder: Path,
        *,
        keep_last: int | None = None,
        keep_best: int | None = None,
        better: Literal["lower", "higher"] | None = None,
        framework: FrameworkName = "numpy",
        compression: Compression = None,
        sync: bool = True,
    ) -> None:
        # A wrong guess here would remove the best checkpoints.
        if better not in (("lower", "higher") if keep_best is not None else (None,)):
            raise ValueError('`keep_best` goes with `better`, which is "lower" or "higher"')
        if Location.of(folder).is_url:
            raise ValueError("checkpoints need a folder, and not a URL")
        self._settings = Settings(compression, sync).for_engine()
        self._rotation = (keep_last, keep_best, better == "lower")
        self._framework = framework
        self._folder = os.path.abspath(folder)
        self._open()

    def _open(self) -> None:
        native = _engine.Checkpoints(self._folder, *self._rotation, self._settings)
        self._native: _engine.Checkpoints | None = native
        self._process = os.getpid()
        self._turns = Turns(self._folder)
        self._waiter = weakref.finalize(self, _wait, native, self._process)

    def _turn(self) -> Turns:
        # A thread that was saving does not exist in a child of `fork`.
        if self._process != os.getpid() and self._turns.is_taken:
            self._open()
        return self._turns

    def _opened(self) -> _engine.Checkpoints:
        if self._native is None:
            raise Error("the checkpoints are closed")
        return self._native

    def save(self, step: int, value: Any, metric: float | None = None) -> None:
        """Saves a value as the checkpoint of a step. When this returns, the value may change again."""
        prepared = saveable(value, str(self.path(step)))
        # A loss may still be a tensor that is a part of its graph.
        number = None if metric is None else float(getattr(metric, "item", lambda: metric)())
        with self._turn():
            self._opened().save(step, prepared, number)

    def latest(self, *, framework: FrameworkName | None = None, device: Any = None) -> tuple[int, Any] | None:
        """Returns the step and the value of the last checkpoint that is whole, or `None` if there is none.

        If there are checkpoints and all are damaged, that is an error, so that it is not taken for a new run.
        """
        with self._turn():
            return self._opened().load("latest", builder_for(framework or self._framework, device))

    def best(self, *, framework: FrameworkName | None = None, device: Any = None) -> tuple[int, Any] | None:
        """Does the same for the checkpoint that has the best metric."""
        with self._turn():
            return self._opened().load("best", builder_for(framework or self._framework, device))

    def steps(self) -> list[int]:
        """Returns the steps that have a checkpoint, in ascending order."""
        with self._turn():
            return self._opened().steps()

    def damaged(self) -> list[int]:
        """Returns the steps that have been found damaged and passed over."""
        with self._turn():
            return self._opened().damaged()

    def path(self, step: int) -> pathlib.Path:
        """Returns the file of a step, whether or not it exists."""
        with self._turn():
            return self._opened().path(step)

    def rewind(self, step: int) -> None:
        """Moves the checkpoints after a step into the subfolder `superseded`, so that the run can go on there."""
        with self._turn():
            self._opened().rewind(step)

    def wait(self) -> None:
        """Waits until every save so far is on the disk, and the old checkpoints are gone."""
        with self._turn():
            self._opened().wait()

    def close(self) -> None:
        """Waits, and lets another saver have the folder."""
        with self._turn():
            self._native = None
            self._waiter()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<serde_hdf5.Checkpoints {self._folder!r}>"


def _wait(native: _engine.Checkpoints, process: int) -> None:
    if os.getpid() == process:
        native.wait()

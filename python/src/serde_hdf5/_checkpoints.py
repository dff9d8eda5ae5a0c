"""A folder with one file for each step of a training run."""

import os
import pathlib
from functools import partial
from typing import Any, Literal, Self

from . import _engine
from ._builder import builder_for
from ._handle import Handle
from ._settings import Compression, FrameworkName, Location, Path, Settings, natural
from ._simplifier import saveable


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
        builder_for(framework)
        self._framework = framework
        folder = os.path.abspath(folder)
        settings = Settings(compression, sync).for_engine()
        opened = partial(_engine.Checkpoints, folder, keep_last, keep_best, better == "lower", settings)
        self._handle = Handle(opened(), folder, opened, is_writer=True)

    def save(self, step: int, value: Any, metric: float | None = None) -> None:
        """Saves a value as the checkpoint of a step. When this returns, the value may change again."""
        prepared = saveable(value, str(self.path(step)))
        # A loss may still be a tensor that is a part of its graph.
        number = None if metric is None else float(getattr(metric, "item", lambda: metric)())
        self._handle.call(_engine.Checkpoints.save, step, prepared, number)

    def latest(self, *, framework: FrameworkName | None = None, device: Any = None) -> tuple[int, Any] | None:
        """Returns the step and the value of the last checkpoint that is whole, or `None` if there is none.

        If there are checkpoints and all are damaged, that is an error, so that it is not taken for a new run.
        """
        return self._handle.call(_engine.Checkpoints.load, "latest", builder_for(framework or self._framework, device))

    def best(self, *, framework: FrameworkName | None = None, device: Any = None) -> tuple[int, Any] | None:
        """Does the same for the checkpoint that has the best metric."""
        return self._handle.call(_engine.Checkpoints.load, "best", builder_for(framework or self._framework, device))

    def steps(self) -> list[int]:
        """Returns the steps that have a checkpoint, in ascending order."""
        return self._handle.call(_engine.Checkpoints.steps)

    def damaged(self) -> list[int]:
        """Returns the steps that have been found damaged and passed over."""
        return self._handle.call(_engine.Checkpoints.damaged)

    def path(self, step: int) -> pathlib.Path:
        """Returns the file of a step, whether or not it exists."""
        return self._handle.call(_engine.Checkpoints.path, natural(step, "a step"))

    def rewind(self, step: int) -> None:
        """Moves the checkpoints after a step into the subfolder `superseded`, so that the run can go on there."""
        self._handle.call(_engine.Checkpoints.rewind, natural(step, "a step"))

    def wait(self) -> None:
        """Waits until every save so far is on the disk, and the old checkpoints are gone."""
        self._handle.call(_engine.Checkpoints.wait)

    def close(self) -> None:
        """Waits, and lets another saver have the folder."""
        self._handle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<serde_hdf5.Checkpoints {self._handle.name!r}>"

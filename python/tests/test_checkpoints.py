"""A folder of checkpoints."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from files import run_python
from serde_hdf5 import Checkpoints, Error


def test_the_last_and_the_best_are_kept(tmp_path: Path) -> None:
    with Checkpoints(tmp_path, keep_last=1, keep_best=1, better="lower") as checkpoints:
        assert checkpoints.latest() is None
        for step, loss in [(1, 0.9), (2, 0.25), (3, 0.5), (4, 0.4)]:
            checkpoints.save(step, {"step": step}, np.float32(loss))
        assert checkpoints.steps() == [2, 4]
        assert checkpoints.latest() == (4, {"step": 4})
        assert checkpoints.best() == (2, {"step": 2})
    with h5py.File(tmp_path / "step-00000002.h5") as file:
        assert file.attrs["$metric"] == 0.25


def test_the_direction_of_a_metric_is_never_guessed(tmp_path: Path) -> None:
    with pytest.raises(ValueError, match="`keep_best` goes with `better`"):
        Checkpoints(tmp_path, keep_best=1)


def test_a_damaged_checkpoint_is_passed_over(tmp_path: Path) -> None:
    with Checkpoints(tmp_path) as checkpoints:
        for step in (1, 2):
            checkpoints.save(step, np.full(100_000, step))
        last = checkpoints.path(2)
    content = bytearray(last.read_bytes())
    content[len(content) // 2] ^= 1
    last.write_bytes(content)
    with Checkpoints(tmp_path) as checkpoints:
        step, value = checkpoints.latest()
        assert (step, value.sum(), checkpoints.damaged()) == (1, 100_000, [2])
        assert checkpoints.latest(framework="torch", device="meta")[0] == 1


def test_a_folder_has_one_saver_and_goes_back_only_by_rewind(tmp_path: Path) -> None:
    with Checkpoints(tmp_path) as first, Checkpoints(tmp_path) as second:
        first.save(5, "diverged")
        with pytest.raises(Error, match="one saver at a time"):
            second.save(6, "other")
        first.close()
        with pytest.raises(Error, match="aside with `rewind`"):
            second.save(3, "better")
        second.rewind(0)
        second.save(3, "better")
        assert second.latest() == (3, "better")


def test_the_exit_waits_for_the_saves(tmp_path: Path) -> None:
    run_python(
        tmp_path,
        """
        checkpoints = serde_hdf5.Checkpoints(path, keep_last=1)
        for step in range(3):
            checkpoints.save(step, np.zeros(2_000_000))
        """,
    )
    assert [file.name for file in tmp_path.iterdir()] == ["step-00000002.h5"]

"""Long calls leave room for other threads and for Ctrl-C, and the package lives beside h5py."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from files import run_python
from serde_hdf5 import load, save


def test_ctrl_c_stops_a_save_and_leaves_the_old_file(path: Path) -> None:
    save(path, "old")
    # A job in the background ignores SIGINT unless it sets a handler.
    # The thread can raise the signal only if the save lets go of the GIL.
    script = """
        import os, signal, threading, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def interrupt():
            while not any(entry.stat().st_size > 1 << 20 for entry in os.scandir(os.path.dirname(path))):
                time.sleep(0.001)
            os.kill(os.getpid(), signal.SIGINT)
        noise = np.random.default_rng(0).random(1 << 20)
        threading.Thread(target=interrupt, daemon=True).start()
        try:
            serde_hdf5.save(path, {str(n): noise[n:] for n in range(100)}, compression=("gzip", 9))
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_python(path, script) == "interrupted\n"
    assert load(path) == "old"
    assert list(path.parent.iterdir()) == [path]


def test_a_signal_that_comes_during_the_sync_still_leaves_the_old_file(path: Path) -> None:
    save(path, "old")
    # A copy is made while the engine runs. Its owner goes last of all, and C's `raise` runs no handler.
    script = """
        import ctypes, functools, signal
        from serde_hdf5._parts import Dense
        signal.signal(signal.SIGINT, signal.default_int_handler)
        class Owner:
            __del__ = functools.partial(getattr(ctypes.CDLL(None), "raise"), signal.SIGINT)
        byte = ctypes.c_uint8(1)
        try:
            serde_hdf5.save(path, Dense("u8", (), "plain", None, lambda: (ctypes.addressof(byte), Owner())))
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_python(path, script) == "interrupted\n"
    assert load(path) == "old"


def test_ctrl_c_stops_a_load(path: Path) -> None:
    save(path, np.arange(40_000_000), compression=("gzip", 1), sync=False)
    script = """
        import signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        try:
            serde_hdf5.load(path)
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_python(path, script) == "interrupted\n"


@pytest.mark.parametrize("modules", ["h5py, serde_hdf5", "serde_hdf5, h5py"])
def test_h5py_has_its_own_library_in_either_order(path: Path, modules: str) -> None:
    script = f"""if True:
        import sys, {modules}
        with h5py.File(sys.argv[1] + ".other", "w") as other:
            serde_hdf5.save(sys.argv[1], {{"a": [1, 2]}}, compression="gzip")
            with h5py.File(sys.argv[1]) as ours:
                ours.copy("a", other)
        assert serde_hdf5.load(sys.argv[1] + ".other", "a").tolist() == [1, 2]
    """
    subprocess.run([sys.executable, "-c", script, path], check=True)


def test_the_program_verifies_in_a_process_of_its_own(path: Path) -> None:
    def status(*arguments: object) -> int:
        program = Path(sys.executable).with_name("serde-hdf5")
        return subprocess.run([program, *map(str, arguments)], capture_output=True, check=False).returncode

    save(path, np.zeros(100_000))
    assert status("verify", path) == 0
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    assert status("verify", path) == 1
    assert status("nonsense") == 2


def test_an_archive_outlives_any_number_of_interrupts(path: Path) -> None:
    script = """
        import signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        with serde_hdf5.open(path, "w", sync=False) as archive:
            archive.put("numbers", np.arange(10))
            numbers = archive["numbers"]
            for turn in range(1000):
                try:
                    signal.setitimer(signal.ITIMER_REAL, 1e-4 + turn * 1e-7)
                    while True:
                        numbers[1]
                except KeyboardInterrupt:
                    pass
            print(numbers[3])
    """
    assert run_python(path, script) == "3\n"

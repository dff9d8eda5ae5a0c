"""Times `load` on tables of a million rows, beside plain h5py reading the same datasets without decoding them.

Any files that are named as arguments are timed too.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from serde_hdf5 import Table, load, save, variant

ROWS = 1_000_000
REPEATS = 5


def tables() -> dict[str, Any]:
    numbers = np.arange(ROWS)
    floats = numbers / 7
    gaps = numbers % 3 == 0
    return {
        "four numbers": Table(a=numbers, b=floats, c=floats.astype(np.float32), d=gaps),
        "optional integer and float": Table(a=np.ma.array(numbers, mask=gaps), b=np.ma.array(floats, mask=gaps)),
        "nested records": pd.DataFrame({("at", "x"): floats, ("at", "y"): floats, ("id", ""): numbers}),
        "text": Table(name=[f"run {number}" for number in range(ROWS)]),
        "ragged lists": Table(tokens=[numbers[: number % 5] for number in range(ROWS)]),
        "variants with data": Table(step=[variant("Scale", 0.5), variant("Stop")] * (ROWS // 2)),
    }


def write_unit_variants(path: Path) -> None:
    """Rust stores them as an HDF5 enum."""
    with h5py.File(path, "w") as file:
        file.attrs.update({"filetype": "serde-hdf5/1", "$rows": ROWS})
        names = h5py.enum_dtype({"Train": 0, "Validate": 1, "Test": 2})
        file["phase"] = (np.arange(ROWS) % 3).astype(names)


def read_with_h5py(path: Path) -> list[Any]:
    with h5py.File(path) as file:
        objects: list[Any] = []
        file.visititems(lambda _, found: objects.append(found))
        return [found[()] for found in objects if isinstance(found, h5py.Dataset)]


def best_milliseconds(read: Callable[[Path], Any], path: Path) -> float:
    seconds = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        result = read(path)
        seconds.append(time.perf_counter() - start)
        del result
    return 1000 * min(seconds)


def report(name: str, path: Path) -> None:
    print(f"| {name} | {best_milliseconds(load, path):.0f} | {best_milliseconds(read_with_h5py, path):.0f} |")


def main() -> None:
    print("| Columns | `load`, ms | h5py, ms |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        paths = {}
        for name, table in tables().items():
            paths[name] = Path(folder, f"{name}.h5")
            save(paths[name], table)
        del table
        paths["unit variants"] = Path(folder, "unit variants.h5")
        write_unit_variants(paths["unit variants"])
        for name, path in paths.items():
            report(name, path)
    for argument in sys.argv[1:]:
        report(argument, Path(argument))


if __name__ == "__main__":
    main()

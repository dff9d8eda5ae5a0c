"""Runs every peer on every work, h5py here and the others in the Rust program, and prints the tables."""

import argparse
import json
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

OURS = "serde-hdf5"
Result = dict[str, float]
Results = dict[tuple[str, str], Result]


class Goal(NamedTuple):
    """At most `ratio` times the time of `peer` on `work`, in its fastest way. Without a ratio, it only compares."""

    ratio: float | None
    peer: str
    work: str | None = None


PLAIN, H5PY = Goal(1.1, "plain file", "vec"), Goal(0.8, "h5py", "vec")
# A peer's name is followed by a comma and a way, if it has several.
BINCODES = ["bincode, streamed", "bincode, Vec"]
BINARY = [*BINCODES, "postcard"]
BINCODE = Goal(None, "bincode")

# Each work with its title, its peers, and its goals for saving and loading.
WORKS: dict[str, tuple[str, list[str], Goal | None, Goal | None]] = {
    "vec": (
        "256 MiB in `Vec<f32>`",
        ["serde-hdf5, unsealed", "plain file", "hdf5-metno", "h5py", "safetensors", *BINCODES],
        PLAIN,
        H5PY,
    ),
    "matrix": ("256 MiB in `Matrix`", [], PLAIN, H5PY),
    "tensor": ("256 MiB in `Tensor`", [], PLAIN, H5PY),
    "object": ("256 MiB in `Box<dyn Trait>`", [], PLAIN, H5PY),
    "ndarray": ("256 MiB in ndarray", BINCODES, PLAIN, Goal(0.7, "bincode")),
    "older ndarray": ("256 MiB in ndarray 0.16", BINCODES, Goal(0.7, "bincode"), Goal(0.7, "bincode")),
    "older ndarray of bytes": ("64 MiB of `u8` in ndarray 0.16", BINCODES, Goal(0.7, "bincode"), Goal(0.7, "bincode")),
    "nalgebra": ("256 MiB in nalgebra", BINCODES, Goal(1.0, "bincode"), Goal(1.0, "bincode")),
    "gpt2": ("GPT-2's weights", ["safetensors"], Goal(1.1, "safetensors"), Goal(1.0, "safetensors")),
    "records": (
        "1M flat records",
        ["serde-hdf5, unsealed", *BINARY, "Arrow IPC", "serde_json"],
        Goal(1.5, "bincode"),
        Goal(1.5, "bincode"),
    ),
    "records x10": ("10M flat records", BINCODES, None, None),
    "mixed": ("500,000 mixed records", [*BINARY, "Arrow IPC"], Goal(2, "bincode"), Goal(1.5, "bincode")),
    "nested": ("500,000 nested records", [*BINARY, "Arrow IPC"], BINCODE, BINCODE),
    "ragged": ("1M ragged rows", BINARY, BINCODE, BINCODE),
    "trees": ("50 trees of an enum", BINARY, Goal(5, "bincode"), Goal(2, "bincode")),
    "trees as one table": (
        "50 trees of an enum, as one table",
        [],
        Goal(None, "bincode", "trees"),
        Goal(None, "bincode", "trees"),
    ),
    "tree": ("100,000-node tree of a struct", BINARY, BINCODE, BINCODE),
    "forest": ("digits forest", ["serde_json", *BINCODES], Goal(0.5, "serde_json"), Goal(0.5, "serde_json")),
    "sparse": (
        "10,000 sparse vectors",
        ["libhdf5 alone", "hdf5-metno", *BINARY],
        Goal(60, "bincode"),
        Goal(10, "bincode"),
    ),
    "packed": ("10,000 sparse vectors, packed", BINCODES, Goal(1.0, "bincode"), Goal(1.0, "bincode")),
    "gzip": ("64 MiB, gzip 4", ["h5py"], Goal(0.33, "h5py"), Goal(0.6, "h5py")),
    "zstd": ("64 MiB, zstd 3", [], None, None),
    "config": ("20-field config", ["h5py", "serde_json"], Goal(0.3, "h5py"), Goal(0.3, "h5py")),
}
SCALE = [
    "2.5 GiB in a Vec",
    "2.5 GiB in ndarray",
    "4.5 GiB in a Vec",
    "one frame",
    "one frame, h5py",
    "map 1 MiB",
    "map 256 MiB",
    "two files in turn",
    "two threads",
    "two files in turn, gzip",
    "two threads, gzip",
]
# Each file of gzip chunks with its shape, the shape of its chunks, and what is done with it besides a whole load.
CHUNKED = {
    "512 MiB in rows": ((1 << 19, 256), (1024, 256), ["30 random rows", "row by row"]),
    "20 MB in columns": ((5000, 1000), (5000, 1), ["row by row"]),
    "250 MiB in columns": ((64000, 1024), (64000, 4), ["row by row"]),
    "1 GiB in columns": ((1 << 18, 1024), (1 << 18, 4), ["row by row"]),
}
TABLE_TASKS = ["one column", "as a table", "1,000 batches of 256 in order", "1,000 batches of 256, shuffled"]
PARTS = [
    "1M records: a bare array of its size",
    *(f"{name}: {task}" for name in ["1M records", "1M appended records"] for task in TABLE_TASKS),
    "100,000 tensors: open and get one",
    "100,000 tensors by h5py: open and get one",
    *(f"{name}: {task}" for name, (_, _, tasks) in CHUNKED.items() for task in ["whole", *tasks]),
]
TRAINING = [
    "append at 1,000 rows",
    "append at 100,000 rows",
    "append at 100,000 rows, unsealed",
    "append at 1,000 rows, gzip",
    "append at 100,000 rows, gzip",
    "put beside 300 scalars",
    "put beside 30,000 scalars",
    "256 MiB, unsynced save",
    "256 MiB, checkpoint",
]
# These have no peers. Each of their cases is a row of its own.
CASES = {"scale": SCALE, "parts": PARTS, "training": TRAINING}


def best(work: Callable[[], object], prepare: Callable[[], object] = lambda: None) -> float:
    """The best time in milliseconds of at least three rounds and about a second."""
    started, times = time.perf_counter(), list[float]()
    while len(times) < 3 or time.perf_counter() - started < 1:
        prepare()
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        del result
    return min(times) * 1e3


def with_h5py(work: str, folder: Path) -> Result:
    path = folder / "value"
    config = dict(zip("abcdefghijklmnopqrst", [0.0] * 8 + [0] * 6 + [False] * 3 + ["adam"] * 3))
    data = np.fromfile(folder / "normal.f32", "f4") if work == "gzip" else np.arange(1 << 26, dtype="f4")
    filters = {"compression": 4, "shuffle": True} if work == "gzip" else {}

    def save() -> None:
        with h5py.File(path, "w") as file:
            if work == "config":
                file.attrs.update(config)
            else:
                file.create_dataset("value", data=data, **filters)

    def load() -> object:
        with h5py.File(path) as file:
            return dict(file.attrs) if work == "config" else file["value"][...]

    result = {"save": best(save, lambda: path.unlink(missing_ok=True)), "load": best(load), "size": path.stat().st_size}
    path.unlink()
    return result


def frame_with_h5py(folder: Path) -> object:
    with h5py.File(folder / "stack.h5") as file:
        return file["frames"][700]


def prepare(work: str, folder: Path) -> None:
    if work == "gpt2":
        from huggingface_hub import hf_hub_download

        (folder / "gpt2.safetensors").symlink_to(hf_hub_download("openai-community/gpt2", "model.safetensors"))
    elif work in ("gzip", "zstd"):
        np.random.default_rng(0).standard_normal(1 << 24, dtype="f4").tofile(folder / "normal.f32")
    elif work == "scale":
        with h5py.File(folder / "stack.h5", "w") as file:
            frames = file.create_dataset("frames", (1024, 1024, 1024), "u2", chunks=(1, 1024, 1024))
            for number in range(1024):
                frames[number] = np.full((1024, 1024), number, "u2")
    elif work == "parts":
        prepare_parts(folder)


def prepare_parts(folder: Path) -> None:
    with h5py.File(folder / "100,000 tensors by h5py", "w") as file:
        for number in range(100_000):
            file[f"layer{number}"] = np.full(4, number, "f4")
    for name, (shape, chunks, _) in CHUNKED.items():
        data = np.random.default_rng(0).integers(0, 16, shape, "u1").astype("f4")
        with h5py.File(folder / name, "w") as file:
            file.create_dataset("x", data=data, chunks=chunks, compression=1, shuffle=True)


def measure(program: str, work: str, peer: str, folder: Path) -> Result:
    if peer == "h5py":
        return with_h5py(work, folder)
    if peer == "one frame, h5py":
        return {"load": best(lambda: frame_with_h5py(folder))}
    result: Result = json.loads(subprocess.check_output([program, work, peer, folder]))
    return result


def ratio(results: Results, work: str, step: str, goal: Goal | None) -> float | None:
    if goal is None:
        return None
    ways = [
        result[step]
        for (peer_work, peer), result in results.items()
        if peer_work == (goal.work or work) and peer.split(",")[0] == goal.peer
    ]
    return results[work, OURS][step] / min(ways) if ways else None


def number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def tables(results: Results) -> str:
    def verdict(work: str, step: str, goal: Goal) -> str:
        found = ratio(results, work, step, goal)
        if found is None:
            return ""
        if goal.ratio is None:
            return f"{found:.2f}× {goal.peer}"
        return f"{found:.2f}× {goal.peer} (goal {goal.ratio}{', **missed**' * (round(found, 2) > goal.ratio)})"

    lines = ["| Work | Save | Load |", "|---|---|---|"]
    for work, (title, _, save, load) in WORKS.items():
        if save and load and (work, OURS) in results:
            lines.append(f"| {title} | {verdict(work, 'save', save)} | {verdict(work, 'load', load)} |")
    lines += [
        "",
        "| Work | By | Save, ms | Load, ms | File, MB | Extra MiB, save | Extra MiB, load |",
        "|---|---|" + "--:|" * 5,
    ]
    for (work, peer), result in results.items():
        title = WORKS[work][0] if peer == OURS else ""
        memory = [f"{result[key]:.0f}" if key in result else "" for key in ("save_memory", "load_memory")]
        cells = [
            number(result.get("save")),
            number(result.get("load")),
            number(result["size"] / 1e6 if "size" in result else None),
        ]
        names = [peer, OURS * (not peer.endswith("h5py"))] if work in CASES else [title, peer]
        lines.append("| " + " | ".join(names + cells + memory) + " |")
    return "\n".join(lines)


def chart(results: Results, path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": OURS})
    rows = {work: row for work, row in WORKS.items() if row[2]}
    figure, panels = plt.subplots(1, 2, sharey=True, figsize=(10, 6.5), layout="constrained")
    titles = [row[0].replace("`", "") for row in rows.values()]
    for panel, step in zip(panels, ("save", "load")):
        goals = [goal for row in rows.values() if (goal := row[2] if step == "save" else row[3])]
        ratios = [ratio(results, work, step, goal) or 0 for work, goal in zip(rows, goals)]
        panel.barh(titles, ratios, color="#4477aa")
        panel.plot([goal.ratio or np.nan for goal in goals], titles, "k|", markersize=14, label="goal")
        for title, found, goal in zip(titles, ratios, goals):
            panel.text(max(found, goal.ratio or 0) * 1.1, title, f"{found:.2f}× {goal.peer}", va="center", size=8)
        panel.set(title=f"Time to {step}, over the peer's", xscale="log", xlim=(0.01, 5000))
    panels[0].invert_yaxis()
    panels[1].legend(loc="lower right")
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("works", nargs="*", help=f"all if none is given: {', '.join([*WORKS, *CASES])}")
    parser.add_argument("--publish", type=Path, metavar="PAGE", help="rewrite the tables and the chart of this page")
    arguments = parser.parse_args()
    results: Results = {}
    for work in arguments.works or [*WORKS, *CASES]:
        with tempfile.TemporaryDirectory(dir=Path(arguments.program).parent) as folder:
            prepare(work, Path(folder))
            synced = ["serde-hdf5, synced"] if work in WORKS and WORKS[work][2] else []
            for peer in CASES.get(work) or [OURS, *WORKS[work][1], *synced]:
                results[work, peer] = measure(arguments.program, work, peer, Path(folder))
    print(tables(results))
    if page := arguments.publish:
        page.write_text(
            re.sub(r"(?s)(?<=<!-- tables -->\n).*(?=<!-- end -->)", tables(results) + "\n", page.read_text())
        )
        chart(results, page.with_suffix(".svg"))


if __name__ == "__main__":
    main()

"""PyTorch's training state comes back as it was, in a file that h5py reads."""

import collections
import copy
import gc
import io
import random
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pytest
import serde_hdf5
import torch
from files import assert_same, resident_bytes
from serde_hdf5 import Error, load, save
from serde_hdf5.torch import load_model
from torch import nn

DTYPES = [
    *(torch.bool, torch.uint8, torch.uint16, torch.uint32, torch.uint64, torch.int8, torch.int16, torch.int32),
    *(torch.int64, torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128),
    *(torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e4m3fnuz, torch.float8_e5m2fnuz, torch.float8_e8m0fnu),
]


def again(path: Path, value: Any, **options: Any) -> Any:
    save(path, value, sync=False)
    return load(path, framework="torch", **options)


class Tied(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(300, 64)
        self.layers = nn.Sequential(nn.Linear(64, 64), nn.BatchNorm1d(64), nn.Dropout())
        self.head = nn.Linear(64, 300, bias=False)
        self.head.weight = self.embedding.weight

    def forward(self, tokens: Any) -> Any:
        return self.head(self.layers(self.embedding(tokens)))


def train(model: Any, optimizer: Any, scheduler: Any) -> None:
    for _ in range(3):
        tokens = torch.randint(300, (8,))
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(tokens), tokens).backward()
        optimizer.step()
        scheduler.step()


def trainer(schedule: Any) -> tuple[Any, Any, Any]:
    model = Tied().bfloat16()
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.95))
    return model, optimizer, schedule(optimizer)


@pytest.mark.parametrize(
    "schedule",
    [
        lambda optimizer: torch.optim.lr_scheduler.MultiStepLR(optimizer, [2, 5]),
        lambda optimizer: torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=10),
        lambda optimizer: torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 0.9**step),
    ],
)
def test_a_resumed_run_goes_on_bit_for_bit(path: Path, schedule: Any) -> None:
    parts = trainer(schedule)
    train(*parts)
    state = {
        "parts": [part.state_dict() for part in parts],
        "random": {"python": random.getstate(), "numpy": np.random.get_state(), "torch": torch.get_rng_state()},
        "generator": np.random.default_rng(1).bit_generator.state,
        "config": {"dtype": torch.bfloat16, "device": torch.device("cuda", 1), "shape": torch.Size([2, 3])},
    }
    loaded = again(path, state)
    assert_same(loaded, state)
    train(*parts)

    resumed = trainer(schedule)
    for part, part_state in zip(resumed, loaded["parts"], strict=True):
        part.load_state_dict(part_state)
    random.setstate(loaded["random"]["python"])
    np.random.set_state(loaded["random"]["numpy"])
    torch.set_rng_state(loaded["random"]["torch"])
    train(*resumed)
    assert_same([part.state_dict() for part in resumed], [part.state_dict() for part in parts])

    # PyTorch's safe loader refuses any class that it does not know.
    pickled = io.BytesIO()
    torch.save([part.state_dict() for part in resumed], pickled)
    torch.load(io.BytesIO(pickled.getvalue()))


def random_value(choices: random.Random, depth: int) -> Any:
    leaves = [None, True, 3, -(2**70), 2**63, 0.5, 2.0, 1j, "", "é\0", b"b", torch.int8, np.float32(0.1), np.arange(2)]
    leaves += [torch.tensor(1.5), torch.ones(choices.randrange(3), 2), np.array(3), bytearray(b"a"), frozenset([1])]
    if depth == 0 or choices.random() < 0.25:
        return choices.choice(leaves)
    length = choices.choice([0, 1, 2, 3, 70, 300] if depth == 2 else [0, 1, 2, 3])
    # Items that are alike take other ways through the engine than those that differ.
    seeds = [choices.random() for _ in range(choices.choice([1, 2, 9]))]
    items = [random_value(random.Random(choices.choice(seeds)), depth - 1) for _ in range(length)]
    kind = choices.choice([list, tuple, collections.deque, dict, collections.OrderedDict])
    if kind in (list, tuple, collections.deque):
        return kind(items)
    key = choices.choice([str, int, lambda number: (number, "a"), lambda number: f"$v{number}/"])
    return kind((key(number), item) for number, item in enumerate(items))


def test_arbitrary_values_keep_their_types(path: Path) -> None:
    for seed in range(400):
        value = {"tensor": torch.zeros(1), "value": random_value(random.Random(seed), 3)}
        assert_same(again(path, value), value, f"seed {seed}: ")


@pytest.mark.parametrize("length", [3, 65, 300])
def test_an_integer_beside_floats_stays_one(path: Path, length: int) -> None:
    config = {"epochs": 10, **{f"rate {number}": 0.5 for number in range(length)}}
    value = [config, list(config.values()), [{"loss": loss} for loss in config.values()]]
    assert_same(again(path, value), value)
    assert_same(load(path, "0"), config)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 3), (5,), (300, 300)])
@pytest.mark.parametrize("mmap", [False, True])
def test_every_type_keeps_its_bits(path: Path, dtype: Any, shape: tuple[int, ...], mmap: bool) -> None:
    size = int(np.prod(shape)) * dtype.itemsize
    bits = torch.randint(2 if dtype == torch.bool else 256, (size + 16,), dtype=torch.uint8)
    tensor = bits.view(dtype)[: size // dtype.itemsize].reshape(shape)
    assert_same(again(path, {"tensor": tensor}, mmap=mmap), {"tensor": tensor})
    with h5py.File(path) as file:
        assert file["tensor"].shape == shape
        start = file["tensor"].id.get_offset() or 0
    assert path.read_bytes()[start : start + size] == bits[:size].numpy().tobytes()


def test_h5py_shows_each_parameter_under_its_name(path: Path) -> None:
    state = nn.Sequential(*(nn.Linear(2, 3) for _ in range(200))).bfloat16().state_dict()
    save(path, {"model": state})
    with h5py.File(path) as file:
        assert list(file["model"]) == list(state)
        assert file["model/7.weight"][:].tolist() == state["7.weight"].tolist()


def test_the_same_view_is_stored_once_and_other_views_by_value(path: Path) -> None:
    base = torch.arange(100_000.0).reshape(1000, 100)
    value = {
        "a": base,
        "b": [base.detach()],
        "turned": base.T,
        "part": base[:2],
        "empty": [torch.ones(0), torch.ones(0)],
    }
    loaded = again(path, value)
    assert_same(loaded, value)
    assert loaded["a"] is loaded["b"][0]
    assert loaded["empty"][0] is not loaded["empty"][1]
    loaded["a"].zero_()
    assert torch.equal(loaded["turned"], base.T)
    assert torch.equal(loaded["part"], base[:2])
    with h5py.File(path) as file:
        assert file["a"] == file["b/0"]
    assert path.stat().st_size < 2.1 * base.nbytes


def test_lazy_views_are_saved_as_what_they_show(path: Path) -> None:
    numbers = torch.tensor([1 + 2j, 3 - 4j])
    views = [numbers, numbers.conj(), numbers.conj().imag, torch.ones(1).expand(3), nn.Parameter(torch.ones(2))]
    assert [tensor.tolist() for tensor in again(path, views)] == [tensor.tolist() for tensor in views]


def freed() -> Any:
    tensor = torch.ones(1000)
    tensor.untyped_storage().resize_(16)
    return tensor


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: torch.ones(2, device="meta"), "the tensor has no data"),
        (freed, "the tensor has no data"),
        (lambda: torch.eye(2).to_sparse(), "this tensor of the layout torch.sparse_coo cannot be saved"),
        (lambda: torch.empty(2, dtype=torch.bits8), "a tensor of torch.bits8 cannot be saved"),
        (nn.UninitializedParameter, "this UninitializedParameter cannot be saved"),
        (lambda: nn.Linear(1, 1), "a value of the type Linear cannot be saved; save its `state_dict()`"),
        (lambda: print, "a value of the type builtin_function_or_method cannot be saved"),
    ],
)
def test_what_cannot_be_stored_is_named(path: Path, make: Any, cause: str) -> None:
    with pytest.raises(Error) as caught:
        save(path, {"state": {0: [1, make()]}})
    assert str(caught.value).startswith(f"{path}: /state/0/1: {cause}")
    assert not path.exists()


def test_a_save_leaves_a_storage_resizable(path: Path) -> None:
    tensor = torch.ones(10_000)
    save(path, tensor)
    assert tensor.untyped_storage().resizable()


def test_a_map_is_private_and_outlives_its_file(path: Path) -> None:
    loaded = again(path, {"weights": torch.ones(100_000)}, mmap=True)["weights"]
    assert str(path) in Path("/proc/self/maps").read_text()
    loaded[0] = 7
    assert load(path, "weights/0") == 1
    save(path, {"weights": loaded})
    assert loaded.sum() == load(path, "weights").sum() == 100_006


def test_one_kept_tensor_does_not_keep_the_others_in_memory(path: Path) -> None:
    loaded = again(path, {str(number): torch.ones(250_000) for number in range(100)})
    before = resident_bytes()
    kept = loaded["50"]
    del loaded
    gc.collect()
    assert before - resident_bytes() > 90_000_000
    assert kept.sum() == 250_000


def test_another_device_gets_each_tensor(path: Path) -> None:
    loaded = again(path, {"model": Tied().state_dict(), "sizes": [1, 2]}, device="meta")
    assert all(tensor.is_meta for tensor in loaded["model"].values())
    assert loaded["model"]["head.weight"] is loaded["model"]["embedding.weight"]
    assert loaded["sizes"] == [1, 2]


def test_numpy_gets_the_same_file_widened(path: Path) -> None:
    save(path, {"weights": torch.tensor([1.5, -3]).bfloat16(), "betas": (0.9, 0.5)})
    loaded = load(path)
    assert_same(loaded, {"weights": np.array([1.5, -3], np.float32), "betas": np.array([0.9, 0.5])})
    assert again(path, loaded)["weights"].dtype == torch.bfloat16


@pytest.mark.parametrize("compression", [None, "zstd"])
def test_load_model_fills_the_modules_own_memory(path: Path, compression: Any) -> None:
    source, model = Tied(), Tied()
    save(path, {"model": source.state_dict(), "step": 3}, compression=compression)
    addresses = [tensor.data_ptr() for tensor in model.state_dict().values()]
    assert load_model(path, model, "model") == ([], [])
    assert_same(model.state_dict(), source.state_dict())
    assert [tensor.data_ptr() for tensor in model.state_dict().values()] == addresses


def test_load_model_converts_as_pytorch_does(path: Path) -> None:
    source = nn.Conv2d(3, 4, 2)
    save(path, source.state_dict())
    for change in (nn.Module.bfloat16, lambda module: module.to(memory_format=torch.channels_last)):
        ours, theirs = change(nn.Conv2d(3, 4, 2)), change(nn.Conv2d(3, 4, 2))
        load_model(path, ours)
        theirs.load_state_dict(source.state_dict())
        assert_same(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize(
    "state",
    [
        {"weight": torch.ones(3, 2)},
        {"weight": torch.ones(3, 2), "bias": torch.ones(3), "other": torch.ones(1)},
        {"weight": torch.ones(2, 3), "bias": torch.ones(3)},
    ],
)
def test_load_model_reports_what_pytorch_does(path: Path, state: dict[str, Any]) -> None:
    def outcome(load_into: Any, strict: bool) -> Any:
        try:
            return load_into(nn.Linear(2, 3), strict)
        except RuntimeError as error:
            return str(error)

    save(path, state)
    for strict in (True, False):
        expected = outcome(lambda model, strict: model.load_state_dict(state, strict), strict)
        assert outcome(lambda model, strict: load_model(path, model, strict=strict), strict) == expected


def test_load_model_runs_the_modules_hooks(path: Path) -> None:
    class Noted(nn.Linear):
        notes: Any = None

        def get_extra_state(self) -> Any:
            return self.notes

        def set_extra_state(self, state: Any) -> None:
            self.notes = state

    source, model = Noted(2, 2), Noted(2, 2)
    source.notes = {"scale": collections.deque([torch.ones(2)]), "sizes": (1, 2), "mean": np.ones(2)}
    state = source.state_dict()
    state["old_bias"] = state.pop("bias")
    model.register_load_state_dict_pre_hook(lambda _, state, *rest: state.update(bias=state.pop("old_bias")))
    save(path, state)
    load_model(path, model)
    assert_same(model.state_dict(), source.state_dict())


def test_load_model_gives_a_modules_own_code_what_pytorch_would(path: Path) -> None:
    class Averaged(nn.Linear):
        def _load_from_state_dict(self, state: Any, prefix: str, metadata: Any, *rest: Any) -> None:
            self.seen = (state.pop(f"{prefix}scale").tolist(), dict(metadata))
            state[f"{prefix}weight"] = (state[f"{prefix}weight"] + self.weight) / 2
            super()._load_from_state_dict(state, prefix, metadata, *rest)

    ours = nn.Sequential(Averaged(2, 2), nn.Linear(2, 2))
    theirs = copy.deepcopy(ours)
    state = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2)).state_dict()
    state["0.scale"] = torch.ones(2)
    save(path, [state, state])
    load_model(path, ours, "1")
    theirs.load_state_dict(state)
    assert_same([ours.state_dict(), ours[0].seen], [theirs.state_dict(), theirs[0].seen])


def test_load_model_lets_the_last_of_tied_parameters_count(path: Path) -> None:
    model = nn.Module()
    model.first = model.second = nn.Parameter(torch.zeros(2))
    save(path, {"first": torch.ones(2), "second": torch.full((2,), 2.0).double()})
    load_model(path, model)
    assert model.first.tolist() == [2, 2]
    model.first.untyped_storage().resize_(0)
    with pytest.raises(Error, match="/first: the module's tensor has no memory"):
        load_model(path, model)


@pytest.mark.parametrize("length", [2, 100])
@pytest.mark.parametrize("item", [torch.float16, (1, 2), (1, "a"), [{"a": (1,)}], collections.OrderedDict(a=1)])
def test_an_item_keeps_its_type_when_it_is_loaded_by_itself(path: Path, item: Any, length: int) -> None:
    save(path, {"items": [item] * length, "nested": [[item] * length]})
    for at in ("items/1", "nested/0/1"):
        assert_same(load(path, at, framework="torch"), item, at)


def test_load_model_names_damage(path: Path) -> None:
    save(path, nn.Linear(300, 300).state_dict())
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(Error, match="/weight: the seal is broken"):
        load_model(path, nn.Linear(300, 300))


@pytest.mark.filterwarnings("ignore:.*fork.*")
@pytest.mark.parametrize("start", ["fork", "spawn"])
@pytest.mark.parametrize("mode", ["r", "r+"])
def test_entries_are_the_datasets_of_a_loader(path: Path, start: str, mode: Any) -> None:
    images = torch.arange(600.0).reshape(100, 2, 3).bfloat16()
    save(path, {"images": images, "notes": [{"id": row, "name": f"n{row}"} for row in range(100)]})
    with serde_hdf5.open(path, mode, framework="torch") as archive:
        assert archive["images"][0].dtype == archive["images"].dtype == torch.bfloat16
        samples = torch.utils.data.StackDataset(archive["images"], archive["notes"])
        loader = torch.utils.data.DataLoader(samples, 16, shuffle=True, num_workers=1, multiprocessing_context=start)
        seen = []
        for batch, notes in loader:
            assert torch.equal(batch, images[notes["id"]])
            assert notes["name"] == [f"n{row}" for row in notes["id"].tolist()]
            seen += notes["id"].tolist()
    assert sorted(seen) == list(range(100))


def test_a_log_takes_tensors_as_they_come(path: Path) -> None:
    with serde_hdf5.open(path, "w") as log:
        for step in range(3):
            loss = torch.tensor(step / 2, requires_grad=True) * 1
            log.append("steps", {"loss": loss, "best": loss, "betas": (0.9, 0.5)})
    with h5py.File(path) as file:
        assert file["steps/loss"][:].tolist() == [0, 0.5, 1]
    assert load(path, "steps")["loss"].tolist() == [0, 0.5, 1]
    assert load(path, "steps")["loss"].dtype == np.float32


def test_the_optimizer_of_thousands_of_parameters(path: Path) -> None:
    def moments(number: int) -> dict[str, Any]:
        return {"step": torch.tensor(1.0), "mean": torch.full((1024,), number), "square": torch.full((1024,), -number)}

    state = {number: moments(number) for number in range(4000)}
    assert_same(again(path, state), state)

"""Loading a file into a PyTorch module."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch

from . import _engine, _frameworks
from ._archive import Archive
from ._builder import Source, TensorBuilder
from ._error import Error
from ._frameworks.torch import DTYPES, is_plain_memory, view_of
from ._marks import marks_of
from ._parts import Mark
from ._settings import Location, Path, Settings

__all__ = ["load_model"]

# Under a name that ends so, a module keeps any value that it likes.
EXTRA_STATE = "_extra_state"


def load_model(path: Path, model: Any, at: str = "", strict: bool = True) -> Any:
    """Reads the weights in a file, or those `at` a path in it, into a module's own memory.

    Nested names are joined by dots, so a Rust model's `layers/0/weight` is the parameter `layers.0.weight`.
    Numbers and text that the module has no tensor for are settings, and are passed over.

    It returns what `model.load_state_dict` does, and raises that method's errors for keys and shapes that do
    not fit. After any error, the module may have some of the new weights.
    """
    builder = _StateBuilder()
    with Archive(Location.of(path), "read", "torch", Settings()) as archive:
        stored = archive._load_at(at, builder)
        targets = model.state_dict()
        state: Any = OrderedDict()
        for name, value in _flattened(stored, "", targets):
            if name in state:
                error = Error(f"two values have the name `{name}` once their paths are joined by dots", f"/{at}")
                error.file = archive._name
                raise error
            state[name] = value
        state._metadata = getattr(stored, "_metadata", None)
        _read(state, targets, builder)
    return model.load_state_dict(state, strict=strict)


class _Unread(NamedTuple):
    array: _engine.UnreadArray
    element: str
    shape: tuple[int, ...]


class _StateBuilder(TensorBuilder):
    """It leaves the tensors in the file."""

    def __init__(self) -> None:
        super().__init__(_frameworks.named("torch"), None)
        self.tables = "none"
        self.arrays = "unread"

    def array(self, source: Source, element: str, shape: Sequence[int], form: str, label: str | None) -> Any:
        if isinstance(source, _engine.UnreadArray) and label in (None, "numpy") and element in DTYPES:
            return _Unread(source, element, tuple(shape))
        return super().array(source, element, shape, form, None if label == "numpy" else label)

    def shared(self, value: Any) -> Any:
        return value

    def read(self, value: Any) -> Any:
        """Returns a value with all its tensors read."""
        if isinstance(value, _Unread):
            return super().array(value.array, value.element, value.shape, "tensor", None)
        if type(value) in (dict, OrderedDict):
            return type(value)((key, self.read(item)) for key, item in value.items())
        if type(value) in (list, tuple):
            return type(value)(map(self.read, value))
        return value


def _flattened(value: Any, name: str, targets: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    prefix = f"{name}." if name else ""
    if isinstance(value, _Unread | torch.Tensor) or name.endswith(EXTRA_STATE):
        yield name, value
    elif name in targets and isinstance(value, int | float | list | tuple):
        yield name, _stacked(value)
    elif Mark.VALUE in marks_of(value):
        yield from _flattened(value[Mark.VALUE], name, targets)
    elif isinstance(value, dict):
        for key, item in value.items():
            if type(key) is not Mark:
                yield from _flattened(item, f"{prefix}{key}", targets)
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _flattened(item, f"{prefix}{index}", targets)


def _stacked(numbers: Any) -> Any:
    """Returns plain numbers as a tensor that loses nothing. PyTorch reports anything else."""
    try:
        return torch.from_numpy(np.array(numbers))
    except (TypeError, ValueError):
        return numbers


def _read(state: dict[str, Any], targets: dict[str, Any], builder: _StateBuilder) -> None:
    """Puts each tensor where it belongs, so that `load_state_dict` finds nothing left to copy."""
    # Only then can a hook of the module need a tensor that has another name.
    is_any_missing = any(name not in state for name in targets)
    direct = {}
    for name, value in state.items():
        target: Any = targets.get(name)
        if not isinstance(value, _Unread):
            state[name] = builder.read(value)
        elif target is None and not is_any_missing:
            state[name] = torch.empty(value.shape, dtype=DTYPES[value.element], device="meta")
        elif not _fits(value, target) or name.endswith(EXTRA_STATE):
            state[name] = builder.read(value)
        elif is_plain_memory(target) and target.dtype == DTYPES[value.element]:
            # Of tied parameters the last one counts, as in PyTorch.
            direct[view_of(target)] = (value.array, target)
            state[name] = target
        else:
            state[name] = target.copy_(builder.read(value))

    for reads in _without_overlaps(list(direct.values())):
        _engine.read_into([(array, target.data_ptr()) for array, target in reads])


def _fits(stored: _Unread, target: Any) -> bool:
    is_ordinary = type(target) is torch.Tensor and not target.is_meta and not target.is_quantized
    return is_ordinary and target.shape == stored.shape


def _without_overlaps(reads: list[tuple[_engine.UnreadArray, Any]]) -> list[list[tuple[_engine.UnreadArray, Any]]]:
    """Returns the reads as one batch, or one by one if some tensors are views of the same memory."""
    spans = sorted((target.data_ptr(), target.nbytes) for _, target in reads)
    is_apart = all(start + size <= following for (start, size), (following, _) in pairwise(spans))
    return [reads] if is_apart else [[read] for read in reads]

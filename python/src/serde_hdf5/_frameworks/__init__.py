"""The libraries whose arrays are saved as tensors. Each has a module here, which imports its library."""

import sys
from collections.abc import Hashable
from functools import cache
from importlib import import_module
from typing import Any, Protocol

from .._parts import Array

NAMES = ("torch", "jax")


class Framework(Protocol):
    def describe(self, value: object) -> tuple[Any, Hashable] | None:
        """Returns one of the framework's values as the engine's part, and `None` for any other value.

        The part comes with a key that all ties of a tensor share, or with `None`.
        """

    def tensor(self, bits: Array, element: str, device: Any) -> Any:
        """Returns elements as a tensor, in the same memory if it can. It is `None` if no tensor holds them."""

    def dtype(self, element: str) -> Any:
        """Returns the type of such a tensor, or `None`."""

    def restore(self, label: str, value: Any) -> Any:
        """Returns what a value stands for, if the label is one that `describe` gives. Else it is the value."""

    def is_cpu(self, device: Any) -> bool: ...


@cache
def named(name: str) -> Framework:
    if name not in NAMES:
        raise ValueError(f'the framework is "numpy", "torch" or "jax", and not {name!r}')
    return import_module(f"{__name__}.{name}")


def in_use() -> list[Framework]:
    """Returns those that the program has imported, since only their values can exist."""
    return [named(name) for name in NAMES if sys.modules.get(name) is not None]

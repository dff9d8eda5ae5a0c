"""The few types that every value is reduced to before it is written.

Beside the classes here, those are `None`, `Unit`, `Some`, numbers, `str`, `bytes`, `list`, a `dict` with text
keys, `Pairs`, a plain array of numbers, and a `Column` as the sequence of its rows.
"""

from dataclasses import dataclass
from typing import Any

from .._values import Array


@dataclass(eq=False)
class Labelled:
    """A value with one of the markers `$type`, `$version` and `$form`."""

    marker: str
    label: str | int
    value: Any


@dataclass(eq=False)
class Shared:
    """A value with several holders, all of which hold this same instance."""

    value: Any


@dataclass(eq=False)
class Dense:
    """An array with the form of the Rust type that saved it."""

    form: str
    data: Array


@dataclass(eq=False)
class SparseVector:
    form: str
    dim: int
    indices: Array
    data: Array


@dataclass(eq=False)
class SparseMatrix:
    """It holds a CSR or CSC matrix of SciPy's whose indices increase in each line."""

    form: str | None
    matrix: Any


@dataclass(eq=False)
class Node:
    """A node of a tree that is to be stored as a table."""

    fields: dict[str, Any]


class Fields(dict[str, Any]):
    """The fields of a dataclass or a named tuple. Unlike a dict's entries, they are a struct however many they are."""

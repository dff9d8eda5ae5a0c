"""A file's groups, datasets and attributes, as far as a load needs them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import h5py
import numpy as np
from h5py import h5, h5a, h5d, h5g, h5l, h5o, h5p, h5r, h5s, h5z

from .. import _names as names
from .._datatypes import memory_type, numpy_type
from .._error import Error
from .._limits import MAX_OBJECT_DEPTH, Budget, room_to_recurse
from .._values import Array

# What h5py raises for a damaged file, and NumPy for data that does not fit together.
LIBRARY_ERRORS = (OSError, KeyError, RuntimeError, TypeError, ValueError, OverflowError, MemoryError)
MAX_SOFT_LINKS = 16

# It tells the objects of a file apart, whichever link leads to them.
Address = tuple[int, int]


class Reading:
    """The state of one load."""

    def __init__(self, file: h5py.File, budget: Budget) -> None:
        self.file = file
        self.budget = budget
        self.shared_values: dict[Address, Any] = {}
        # Row numbers mean something only inside a tree.
        self.is_in_tree = False
        self._ancestors: set[Address] = set()

    def root(self) -> "Object":
        return Object(self, h5o.open(self.file.id, b"/"), "/", is_ours=False)

    @contextmanager
    def inside(self, stored: "Stored") -> Iterator[None]:
        """Guards the reading of one object, and gives any error that object's path."""
        try:
            if isinstance(stored, Attribute):
                yield
                return
            self.budget.spend_on_object()
            if stored.address in self._ancestors:
                raise Error("the links or references form a cycle")
            if len(self._ancestors) == MAX_OBJECT_DEPTH:
                raise Error("the value is nested too deep")
            self._ancestors.add(stored.address)
            try:
                with room_to_recurse(len(self._ancestors)):
                    yield
            finally:
                self._ancestors.remove(stored.address)
        except Error as error:
            error.path = error.path or stored.path
            raise
        except LIBRARY_ERRORS as cause:
            raise Error(str(cause) or type(cause).__name__, stored.path) from cause


class Attribute:
    def __init__(self, reading: Reading, handle: h5a.AttrID, path: str, is_ours: bool) -> None:
        self.reading = reading
        self.path = path
        self.is_ours = is_ours
        # It is `None` for a null dataspace.
        self.shape: tuple[int, ...] | None = handle.shape
        self._handle = handle

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return numpy_type(self._handle.get_type())

    def read(self) -> Array:
        data = _allocate(self.shape, self.dtype, self.reading.budget)
        if data.size:
            self._handle.read(data, mtype=memory_type(self.dtype))
        return data


class Object:
    """A group, a dataset or a named datatype."""

    def __init__(self, reading: Reading, handle: Any, path: str, is_ours: bool) -> None:
        self.reading = reading
        self.path = path
        # Whether the format's rules hold for it, and not those for another tool's object.
        self.is_ours = is_ours
        self.is_group = isinstance(handle, h5g.GroupID)
        self.is_dataset = isinstance(handle, h5d.DatasetID)
        self._handle = handle

    @cached_property
    def address(self) -> Address:
        address: Address = h5g.get_objinfo(self._handle).objno
        return address

    def _path_to(self, stored: str) -> str:
        return f"{self.path.rstrip('/')}/{stored}"

    @cached_property
    def attribute_names(self) -> dict[str, bytes]:
        """The stored names of the attributes in their order, as text and as bytes."""
        if h5a.get_num_attrs(self._handle) == 0:
            return {}
        listed: list[bytes] = []
        order = _index_for(self._handle.get_create_plist().get_attr_creation_order())
        h5a.iterate(self._handle, listed.append, index_type=order)
        return {_text_of(name): name for name in listed}

    @cached_property
    def link_names(self) -> dict[str, bytes]:
        """The same for the links."""
        if not self.is_group:
            return {}
        listed: list[bytes] = []
        order = _index_for(self._handle.get_create_plist().get_link_creation_order())
        self._handle.links.iterate(listed.append, idx_type=order, order=h5.ITER_INC)
        return {_text_of(name): name for name in listed}

    def attribute(self, stored: str) -> Attribute:
        self.reading.budget.spend_on_object()
        handle = h5a.open(self._handle, self.attribute_names[stored])
        return Attribute(self.reading, handle, self._path_to(stored), self.is_ours)

    def _marker(self, name: str) -> Any:
        """Returns the one element of an attribute, or `None` if there is no such thing."""
        if name not in self.attribute_names:
            return None
        attribute = self.attribute(name)
        if attribute.shape not in ((), (1,)):
            return None
        return attribute.read().reshape(-1).tolist()[0]

    def text_marker(self, name: str) -> str | None:
        marker = self._marker(name)
        if isinstance(marker, bytes):
            return _text_of(marker)
        self._refuse_if_ours(name, "a string")
        return None

    def number_marker(self, name: str) -> int | None:
        marker = self._marker(name)
        if isinstance(marker, int) and marker >= 0:
            return marker
        self._refuse_if_ours(name, "a whole number")
        return None

    def _refuse_if_ours(self, name: str, wanted: str) -> None:
        if self.is_ours and name.startswith("$") and name in self.attribute_names:
            raise Error(f"the marker `{name}` is not {wanted}")

    @cached_property
    def kind(self) -> str | None:
        return self._known_marker("$kind", names.KINDS)

    @cached_property
    def form(self) -> str | None:
        return self._known_marker("$form", names.FORMS)

    def _known_marker(self, name: str, known: frozenset[str]) -> str | None:
        if not self.is_ours:
            return None
        marker = self.text_marker(name)
        if marker is not None and marker not in known:
            raise Error(f"the `{name}` {marker!r} is unknown")
        return marker

    def follow(self, stored: str) -> "Object | DanglingLink":
        if stored not in self.link_names:
            raise Error(f"the member `{stored}` is missing")
        name = self.link_names[stored]
        handle = _follow(self._handle, name, iter(range(MAX_SOFT_LINKS)), self._path_to(stored))
        if handle is None:
            return DanglingLink(_text_of(self._handle.links.get_val(name)))
        return Object(self.reading, handle, self._path_to(stored), self.is_ours)

    def member(self, stored: str) -> "Stored":
        """Returns a link's object, or else an attribute."""
        if stored not in self.link_names and stored in self.attribute_names:
            return self.attribute(stored)
        target = self.follow(stored)
        if isinstance(target, DanglingLink):
            raise Error(f"the member `{stored}` is a link that leads nowhere")
        return target

    def dereference(self, reference: Any, row: int) -> "Object":
        if not isinstance(reference, h5py.Reference) or not reference:
            raise Error(f"row {row} is not a reference to an object")
        handle = h5r.dereference(reference, self._handle)
        return Object(self.reading, handle, self._path_to(str(row)), self.is_ours)

    @cached_property
    def shape(self) -> tuple[int, ...] | None:
        """It is `None` for a null dataspace, and for anything but a dataset."""
        return self._handle.shape if self.is_dataset else None

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return numpy_type(self._handle.get_type())

    def read(self, rows: range | None = None) -> Array:
        """Reads a dataset, or some rows of it."""
        shape = self.shape
        file_space = h5s.ALL
        memory_space = h5s.ALL
        if rows is not None and shape and len(rows) != shape[0]:
            shape = (len(rows), *shape[1:])
            file_space = self._handle.get_space()
            file_space.select_hyperslab((rows.start,) + (0,) * (len(shape) - 1), shape)
            memory_space = h5s.create_simple(shape)
        if shape is None:
            raise Error("expected a dataset with elements")
        data = _allocate(shape, self.dtype, self.reading.budget)
        if data.size:
            self._prepare_storage()
            self._handle.read(memory_space, file_space, data, mtype=memory_type(self.dtype))
        return data

    def _prepare_storage(self) -> None:
        """Refuses data in other files, and makes sure that libhdf5 has the dataset's filters."""
        properties = self._handle.get_create_plist()
        is_external = properties.get_external_count() > 0
        if properties.get_layout() == h5d.VIRTUAL:
            sources = range(properties.get_virtual_count())
            is_external = any(properties.get_virtual_filename(source) != "." for source in sources)
        if is_external:
            raise Error("the dataset's data is in another file, which a load does not open")

        for index in range(properties.get_nfilters()):
            number = properties.get_filter(index)[0]
            if not h5z.filter_avail(number):
                # Importing it registers zstd and other filters. Most files need none of them.
                import hdf5plugin  # noqa: F401
            if not h5z.filter_avail(number):
                raise Error(f"the dataset needs the filter {number}, which is not installed")


class DanglingLink(str):
    """The path of a soft link that leads nowhere."""


Stored = Object | Attribute


def _allocate(shape: tuple[int, ...] | None, dtype: np.dtype[Any], budget: Budget) -> Array:
    if shape is None:
        raise Error("expected elements, found a null dataspace")
    budget.spend(math.prod(shape) * dtype.itemsize)
    if dtype.hasobject:
        return np.empty(shape, dtype)
    # libhdf5 leaves the memory alone where a dataset has neither data nor a fill value.
    return np.zeros(shape, dtype)


def _index_for(creation_order: int) -> Any:
    return h5.INDEX_CRT_ORDER if creation_order & h5p.CRT_ORDER_TRACKED else h5.INDEX_NAME


def _text_of(name: bytes) -> str:
    return name.decode(errors="backslashreplace")


def _follow(group: Any, name: bytes, soft_links_left: Iterator[int], path: str) -> Any:
    """Opens what a link leads to, if anything. libhdf5 itself would follow a soft link into another file."""
    if not isinstance(group, h5g.GroupID) or not group.links.exists(name):
        return None
    link_type = group.links.get_info(name).type
    if link_type == h5l.TYPE_HARD:
        return h5o.open(group, name)
    if link_type != h5l.TYPE_SOFT:
        raise Error("the link leads to another file, which a load does not open", path)
    if next(soft_links_left, None) is None:
        raise Error("the soft links form a cycle", path)

    target = group.links.get_val(name)
    found = h5o.open(group, b"/") if target.startswith(b"/") else group
    for step in target.split(b"/"):
        if step not in (b"", b"."):
            found = _follow(found, step, soft_links_left, path)
    return found

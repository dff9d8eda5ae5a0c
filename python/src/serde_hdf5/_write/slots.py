"""The places that values are written to, and the only code that creates HDF5 objects."""

from dataclasses import dataclass, field, replace
from typing import Any

import h5py
import numpy as np
from h5py import h5a, h5d, h5g, h5p, h5s, h5t

from .. import _names as names
from .._datatypes import file_type, memory_type
from .._floats import narrow_float_of
from .._values import UNIT, Array
from .arrays import STRING_DTYPE
from .parts import Shared

# An object's markers mean something only in this order, from the outermost inwards.
MARKER_ORDER = ("$shared", "$rows", "$type", "$version", "$form")


class Writing:
    """The state of one save."""

    def __init__(self, file: h5py.File) -> None:
        self.file = file
        self.filetype = names.FILETYPE_1
        # The path of each shared value that has been written.
        self.shared_paths: dict[Shared, str] = {}

        self.link_properties = h5p.create(h5p.LINK_CREATE)
        self.link_properties.set_char_encoding(h5t.CSET_UTF8)
        self.group_properties = h5p.create(h5p.GROUP_CREATE)
        self.group_properties.set_link_creation_order(h5p.CRT_ORDER_TRACKED)
        self.dataset_properties = h5p.create(h5p.DATASET_CREATE)
        for properties in (self.group_properties, self.dataset_properties):
            properties.set_attr_creation_order(h5p.CRT_ORDER_TRACKED)
            properties.set_obj_track_times(False)

    def root(self) -> "Object":
        return Object(self, self.file["/"].id, "")

    def describe(self, data: Array) -> tuple[h5t.TypeID, h5s.SpaceID]:
        """Returns the datatype and the dataspace of an array, and notes the version that they need."""
        narrow = narrow_float_of(data.dtype)
        if narrow is not None and narrow.size == 1:
            self.filetype = names.FILETYPE_2
        return file_type(data.dtype), h5s.create_simple(data.shape)


@dataclass
class Object:
    """A group or a dataset that has been created."""

    writing: Writing
    handle: Any
    # It is empty for the root.
    path: str

    def slot(self, stored: str) -> "Slot":
        return Slot(self, stored)

    def stored_name(self, name: str) -> str:
        return names.escape(name) if self.path else names.escape_in_root(name)

    def set_attribute(self, stored: str, data: Array) -> None:
        attribute = h5a.create(self.handle, stored.encode(), *self.writing.describe(data))
        if data.size:
            attribute.write(np.require(data, requirements="C"), mtype=memory_type(data.dtype))

    def set_marker(self, name: str, label: str | int) -> None:
        if isinstance(label, str):
            self.set_attribute(name, np.array(label, STRING_DTYPE))
        else:
            self.set_attribute(name, np.array(label, bool if isinstance(label, bool) else np.uint64))

    def set_order(self, stored_names: list[str]) -> None:
        """Lists the members of a struct, if some are attributes and some are links."""
        link_count = sum(self.handle.links.exists(stored.encode()) for stored in stored_names)
        if 0 < link_count < len(stored_names):
            self.set_marker("$order", "/".join(stored_names))


@dataclass(frozen=True)
class Slot:
    """A name in a group that one value will take, with the markers that its object will get.

    Without a name it is the root itself.
    """

    parent: Object
    name: str | None
    markers: dict[str, str | int] = field(default_factory=dict)

    @property
    def path(self) -> str:
        return f"{self.parent.path}/{self.name or ''}"

    def marked(self, marker: str, label: str | int) -> "Slot":
        """Adds a marker inside the earlier ones. If one object cannot say that, it takes another."""
        rank = MARKER_ORDER.index(marker)
        if any(MARKER_ORDER.index(earlier) >= rank for earlier in self.markers):
            return self.wrapped().marked(marker, label)
        return replace(self, markers={**self.markers, marker: label})

    def wrapped(self) -> "Slot":
        """Fills this slot with a group that stands for its one member, and returns that member's slot."""
        return self.group("value").slot("value")

    def named(self) -> "Slot":
        """Returns a slot that can take something other than a group, which the root cannot."""
        if self.name is not None:
            return self
        inner = replace(self, markers={}).wrapped()
        return replace(inner, markers=self.markers)

    def group(self, kind: str | None = None) -> Object:
        group = self.parent
        if self.name is not None:
            writing = self.parent.writing
            handle = h5g.create(
                self.parent.handle, self.name.encode(), lcpl=writing.link_properties, gcpl=writing.group_properties
            )
            group = Object(writing, handle, self.path)
        if kind is not None:
            group.set_marker("$kind", kind)
        self._set_markers(group)
        return group

    def dataset(self, data: Array) -> Object:
        dataset = self._create_dataset(*self.parent.writing.describe(data))
        if data.size:
            dataset.handle.write(h5s.ALL, h5s.ALL, np.require(data, requirements="C"), mtype=memory_type(data.dtype))
        return dataset

    def scalar(self, data: Array) -> None:
        """Writes an attribute, or a dataset if there are markers to carry."""
        slot = self.named()
        if slot.markers:
            slot.dataset(data)
        else:
            slot.parent.set_attribute(slot._stored_name(), data)

    def nothing(self, value: Any) -> None:
        """Writes a none or a unit in the same way."""
        member = "unit" if value is UNIT else "none"
        datatype = file_type(h5py.enum_dtype({member: 0}, np.uint8))
        space = h5s.create(h5s.NULL)
        slot = self.named()
        if slot.markers:
            slot._create_dataset(datatype, space)
        else:
            h5a.create(slot.parent.handle, slot._stored_name().encode(), datatype, space)

    def link_to(self, path: str) -> None:
        slot = self.wrapped() if self.markers else self
        writing = slot.parent.writing
        name = slot._stored_name().encode()
        slot.parent.handle.links.create_hard(name, writing.file.id, path.encode(), lcpl=writing.link_properties)

    def referenced(self) -> Object:
        """Creates the group beside a dataset of references that links to their targets."""
        return self.parent.slot(names.REFERENCED + self._stored_name()).group()

    def _stored_name(self) -> str:
        assert self.name is not None, "only a group can be the root"
        return self.name

    def _create_dataset(self, datatype: h5t.TypeID, space: h5s.SpaceID) -> Object:
        slot = self.named()
        writing = slot.parent.writing
        name = slot._stored_name().encode()
        handle = h5d.create(
            slot.parent.handle, name, datatype, space, dcpl=writing.dataset_properties, lcpl=writing.link_properties
        )
        dataset = Object(writing, handle, slot.path)
        slot._set_markers(dataset)
        return dataset

    def _set_markers(self, created: Object) -> None:
        for marker, label in self.markers.items():
            created.set_marker(marker, label)


def references_to(writing: Writing, paths: list[str]) -> Array:
    references = {path: h5py.h5r.create(writing.file.id, path.encode(), h5py.h5r.OBJECT) for path in set(paths)}
    return np.array([references[path] for path in paths], h5py.ref_dtype)

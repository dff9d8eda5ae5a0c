"""Making the objects of a load that are not plain. The engine calls these methods from the leaves up."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from . import _engine, _frameworks, _labels
from ._elements import BITS, NARROW_FLOATS, WIDE_INTEGERS, as_ml_dtype, numbers, numpy_type
from ._error import Error
from ._maps import Identity, note_map
from ._marks import NO_NOTES, Notes, as_shared, marked, note, notes_of
from ._parts import UNIT, Array, Enums, Mark, Masked, Pairs, Records, Sparse
from ._table import Table, items_of, table_of

Source = _engine.Memory | _engine.UnreadArray


def builder_for(framework: str, device: Any = None) -> "Builder":
    builder = Builder() if framework == "numpy" else TensorBuilder(_frameworks.named(framework), device)
    if framework == "numpy" and device not in (None, "cpu"):
        raise ValueError('a device needs the framework "torch" or "jax"')
    return builder


class Builder:
    """It builds NumPy's view of a file, where a sequence of numbers is an array and one of records a table."""

    # How the engine is to read. `engine/reading.rs` has the choices.
    tables = "all"
    arrays = "read"
    # The file that is being mapped.
    mapped_file: Identity | None = None

    def map_arrays(self, file: Identity | None) -> None:
        self.arrays = "mapped"
        self.mapped_file = file

    def bits(self, source: Source, element: str, shape: Sequence[int]) -> Array:
        memory = source.read() if isinstance(source, _engine.UnreadArray) else source
        if self.mapped_file is not None and memory.is_mapped:
            note_map(memory, self.mapped_file)
        try:
            return np.ndarray(shape, BITS[element], memory)  # type: ignore[arg-type]
        except ValueError as cause:
            raise Error(f"NumPy cannot hold an array of the shape {shape}: {cause}") from None

    def buffer(self, source: Source, element: str, shape: Sequence[int]) -> Array:
        array = numbers(self.bits(source, element, shape), element)
        return note(array, Notes(element=element) if element in NARROW_FLOATS else NO_NOTES)

    def array(self, source: Source, element: str, shape: Sequence[int], form: str, label: str | None) -> Any:
        if list(shape) == [0] and (table := _labels.restore_empty_table(label)):
            return table
        array = self.buffer(source, element, shape)
        if element in WIDE_INTEGERS and form == "plain":
            return array.tolist()
        if form != "plain":
            return note(array, notes_of(array)._replace(form=form))
        # NumPy has no scalar that remembers a narrow float.
        if not shape and element not in NARROW_FLOATS:
            return items_of(array.reshape(1))[0]
        return array

    def part_of_array(self, bits: Array, element: str) -> Any:
        """Returns what indexing an entry gives."""
        array = numbers(bits, element)
        return array if array.ndim else array[()]

    def dtype(self, element: str) -> Any:
        return numpy_type(element)

    def labelled(self, value: Any, label: str) -> Any:
        # Python's numbers are stored as they were, and so as no array if they are integers and floats.
        return _as_floats(value) if type(value) is list else value

    def table(self, records: Records, label: str | None) -> Table:
        return table_of(records if label is None else _with_floats(records))

    def map(self, keys: list[Any], values: list[Any]) -> Any:
        with suppress(TypeError):
            entries = dict(zip(map(_hashable, keys), values, strict=True))
            if len(entries) == len(keys):
                return entries
        return Pairs(zip(keys, values, strict=True))

    def unit(self) -> tuple[()]:
        return UNIT

    def typed(self, name: str, value: Any) -> Any:
        return marked(Mark.TYPE, name, value)

    def versioned(self, version: int, value: Any) -> Any:
        return marked(Mark.VERSION, version, value)

    def shared(self, value: Any) -> Any:
        return as_shared(value)

    def attributed(self, value: Any, attributes: dict[str, Any]) -> Any:
        if type(value) is np.ndarray:
            note(value, notes_of(value)._replace(attributes=attributes))
        return value

    def sparse(self, part: Sparse) -> Any:
        try:
            from scipy import sparse
        except ImportError:
            raise Error("a sparse array needs SciPy, which is not installed") from None

        values = part.values.astype(np.float32) if part.values.dtype == np.float16 else part.values
        buffers = (values, part.indices.view(np.int64), part.offsets.view(np.int64))
        try:
            array = (sparse.csr_array if part.by_rows else sparse.csc_array)(buffers, shape=tuple(part.shape))
            # SciPy trusts the indices, and would read beyond its arrays.
            array.check_format()
        except (ValueError, OverflowError) as cause:
            raise Error(f"SciPy cannot hold this sparse array: {cause}") from None
        return note(array, Notes(form="sparse") if part.is_of_vectors else NO_NOTES)


class TensorBuilder(Builder):
    """It gives arrays as a framework's tensors, and all else in the type that Python has saved."""

    tables = "unlabelled"

    def __init__(self, framework: _frameworks.Framework, device: Any) -> None:
        self._framework = framework
        self._device = device
        if not framework.is_cpu(device):
            # Only one array at a time passes through the host's memory.
            self.arrays = "unread"

    def array(self, source: Source, element: str, shape: Sequence[int], form: str, label: str | None) -> Any:
        return self._from_bits(self.bits(source, element, shape), element, form, label)

    def _from_bits(self, bits: Array, element: str, form: str, label: str | None) -> Any:
        if bits.shape == (0,) and (table := _labels.restore_empty_table(label)):
            return table
        is_scalar = form == "plain" and bits.ndim == 0
        if label is None:
            return numbers(bits, element).item() if is_scalar else self.part_of_array(bits, element)
        if label == "numpy":
            array = as_ml_dtype(bits, element) if element in NARROW_FLOATS else numbers(bits, element)
            return array[()] if is_scalar else array
        if form != "plain" or is_scalar:
            return self.labelled(self._from_bits(bits, element, form, None), label)

        own, _, of_items = label.partition("/")
        if bits.ndim == 1 and not of_items:
            return self.labelled(numbers(bits, element).tolist(), own)
        rows = [self._from_bits(bits[row, ...], element, form, of_items or None) for row in range(len(bits))]
        return self.labelled(rows, own)

    def part_of_array(self, bits: Array, element: str) -> Any:
        tensor = self._framework.tensor(bits, element, self._device)
        return numbers(bits, element) if tensor is None else tensor

    def dtype(self, element: str) -> Any:
        dtype = self._framework.dtype(element)
        return numpy_type(element) if dtype is None else dtype

    def labelled(self, value: Any, label: str) -> Any:
        return self._framework.restore(label, _labels.restore(label, value))

    def unit(self) -> tuple[()]:
        return ()

    def shared(self, value: Any) -> Any:
        # A tensor is tied by being one object.
        return value if hasattr(value, "__dlpack__") and type(value) is not np.ndarray else as_shared(value)


def _hashable(key: Any) -> Any:
    if isinstance(key, np.ndarray) and key.ndim > 0 and notes_of(key) is NO_NOTES:
        key = items_of(key)
    elif hasattr(key, "__dlpack__") and not isinstance(key, np.ndarray):
        # A tensor has a hash, but only that of its identity.
        key = key.tolist()
    return tuple(map(_hashable, key)) if type(key) is list else key


def _as_floats(items: list[Any]) -> Any:
    """Returns integers and floats as an array, if that changes no value. Else it is the list."""
    if set(map(type, items)) != {int, float}:
        return items
    if any(type(item) is int and float(item) != item for item in items):
        return items
    return np.array(items, np.float64)


def _with_floats(column: Any) -> Any:
    if isinstance(column, Records):
        return column._replace(fields=[(name, mask, _with_floats(values)) for name, mask, values in column.fields])
    # Only a column of several kinds can hold numbers. Its kinds have no names.
    if isinstance(column, Enums) and any(name is None for name, _ in column.variants):
        column = items_of(column)
    if not isinstance(column, list):
        return column
    present = np.fromiter((item is not None for item in column), bool, len(column))
    floats = _as_floats([item for item in column if item is not None])
    if isinstance(floats, list):
        return column
    return floats if present.all() else Masked(present, floats)

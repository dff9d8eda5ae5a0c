"""Sparse vectors and matrices as SciPy's arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._columns import Column
from .._error import Error
from .._floats import narrow_float_of
from .._marks import Marks, mark, marks_of
from .._values import Array, plain_numbers
from .layout import integers_in, offsets_in, vector_in
from .stored import Object

ENCODINGS = ("csr_matrix", "csc_matrix")


@dataclass
class SparseRows(Column):
    """Sparse vectors as the lines of a CSR matrix, each with a dimension of its own."""

    form: str
    dims: Array
    offsets: Array
    indices: Array
    data: Array

    def __post_init__(self) -> None:
        if (self.dims < 0).any():
            raise Error("a sparse vector has a negative dimension")
        _check_indices(self.indices, np.repeat(self.dims, np.diff(self.offsets)))

    def __len__(self) -> int:
        return len(self.dims)

    def values(self) -> list[Any]:
        return [self._vector(row) for row in range(len(self))]

    def _vector(self, row: int) -> Any:
        entries = slice(self.offsets[row], self.offsets[row + 1])
        vector = _scipy().coo_array((self.data[entries], (self.indices[entries],)), shape=(self.dims[row],))
        return mark(vector, Marks(form=self.form))

    def sequence(self, start: int, stop: int) -> Any:
        """Returns some vectors as one CSR matrix if they have one dimension, and else as a list."""
        dims = self.dims[start:stop]
        if len(dims) == 0 or (dims != dims[0]).any():
            return [self._vector(row) for row in range(start, stop)]
        offsets = self.offsets[start : stop + 1]
        entries = slice(offsets[0], offsets[-1])
        parts = (self.data[entries], self.indices[entries], offsets - offsets[0])
        return mark(_scipy().csr_array(parts, shape=(len(dims), dims[0])), Marks(form=self.form))


def referenced_vectors(dataset: Object, form: str, references: Array, rows: list[int]) -> SparseRows:
    """Reads the vectors that the references in some rows of a dataset point to."""
    if "$dim" not in dataset.attribute_names or references.ndim != 1:
        raise Error("expected references to sparse vectors, with the attribute `$dim`")
    dims = integers_in(dataset.attribute("$dim").read(), "$dim").reshape(-1)
    if len(dims) == 1:
        dims = np.repeat(dims, len(rows))
    elif (len(dims),) == dataset.shape:
        dims = dims[rows]
    else:
        raise Error("the attribute `$dim` has neither one dimension nor one for each vector")

    offsets = [0]
    indices = []
    data = []
    for reference, row in zip(references, rows, strict=True):
        entries = dataset.dereference(reference, row).read()
        if entries.dtype.names != ("index", "value") or entries.ndim != 1:
            raise Error(f"the reference in row {row} does not point to (index, value) pairs")
        offsets.append(offsets[-1] + len(entries))
        indices.append(integers_in(entries["index"], "index"))
        data.append(_scipy_numbers(entries["value"]))
    if not rows:
        return SparseRows(form, dims, np.array(offsets), np.zeros(0, np.int64), np.zeros(0))
    if len({values.dtype for values in data}) > 1:
        raise Error("the sparse vectors differ in the type of their values")
    return SparseRows(form, dims, np.array(offsets), np.concatenate(indices), np.concatenate(data))


def packed_vectors(group: Object, form: str, count: int, rows: range) -> SparseRows:
    """Reads some rows of a CSR group."""
    offsets, entry_count = offsets_in(group, "indptr", count, rows)
    entries = range(offsets[0], offsets[-1])
    if "$dim" in group.link_names:
        dims = integers_in(vector_in(group, "$dim", count, rows), "$dim")
    else:
        dims = np.full(len(rows), _shape_of(group)[1])
    indices = integers_in(vector_in(group, "indices", entry_count, entries), "indices")
    data = _scipy_numbers(vector_in(group, "data", entry_count, entries))
    return SparseRows(form, dims, offsets - offsets[0], indices, data)


def is_matrix(group: Object) -> bool:
    """Tells whether a group without a form is in anndata's layout, and no struct that was saved."""
    if "$order" in group.attribute_names or group.text_marker("encoding-type") not in ENCODINGS:
        return False
    return {"data", "indices", "indptr"} <= group.link_names.keys()


def read_matrix(group: Object, lines: range | None = None) -> Any:
    """Reads a sparse matrix, or only some rows of one in CSR."""
    encoding = group.text_marker("encoding-type")
    if encoding not in ENCODINGS:
        raise Error(f"the `encoding-type` {encoding!r} is unknown")
    shape = _shape_of(group)
    is_by_rows = encoding == "csr_matrix"
    line_count, line_length = shape if is_by_rows else shape[::-1]
    if lines is None:
        lines = range(line_count)

    offsets, entry_count = offsets_in(group, "indptr", line_count, lines)
    entries = range(offsets[0], offsets[-1])
    indices = integers_in(vector_in(group, "indices", entry_count, entries), "indices")
    _check_indices(indices, line_length)
    data = _scipy_numbers(vector_in(group, "data", entry_count, entries))
    parts = (data, indices, offsets - offsets[0])
    if is_by_rows:
        matrix = _scipy().csr_array(parts, shape=(len(lines), line_length))
    else:
        matrix = _scipy().csc_array(parts, shape=shape)
    return mark(matrix, Marks(form=group.form))


def csr_row_count(group: Object) -> int | None:
    if group.text_marker("encoding-type") != "csr_matrix":
        return None
    return _shape_of(group)[0]


def _shape_of(group: Object) -> tuple[int, int]:
    shape = integers_in(group.member("shape").read(), "shape")
    if shape.shape != (2,) or (shape < 0).any():
        raise Error("the `shape` of a sparse matrix is not two sizes")
    return int(shape[0]), int(shape[1])


def _check_indices(indices: Array, dims: Array | int) -> None:
    # SciPy trusts its indices, and would write outside its arrays.
    if (indices < 0).any() or (indices >= dims).any():
        raise Error("an index lies outside its sparse array")


def _scipy_numbers(values: Array) -> Array:
    """SciPy has no floats of less than 32 bits, so those are widened."""
    narrow = narrow_float_of(values.dtype)
    if narrow is not None:
        return narrow.widen(values)
    if values.dtype.kind not in "biufc":
        raise Error(f"SciPy has no sparse arrays of {values.dtype}")
    if values.dtype.name == "float16":
        return values.astype(np.float32)
    return plain_numbers(values)


def _scipy() -> Any:
    # SciPy is slow to import, and most files have no use for it.
    import scipy.sparse

    return scipy.sparse


def rows_of(matrix: Any) -> list[Any]:
    """Undoes `SparseRows.sequence`."""
    dims = np.full(matrix.shape[0], matrix.shape[1])
    lines = matrix.tocsr()
    return SparseRows(marks_of(matrix).form or "sparse", dims, lines.indptr, lines.indices, lines.data).values()

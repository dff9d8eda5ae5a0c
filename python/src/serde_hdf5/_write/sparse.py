"""Writing sparse vectors and matrices."""

import numpy as np

from .. import _names as names
from .._values import Array
from .parts import SparseMatrix, SparseVector
from .slots import Object, Slot, references_to


def write_vector(slot: Slot, vector: SparseVector) -> None:
    slot = slot.marked("$form", vector.form).named()
    entries = np.empty(len(vector.data), [("index", np.int64), ("value", vector.data.dtype)])
    entries["index"] = vector.indices
    entries["value"] = vector.data
    target = slot.referenced().slot("0").dataset(entries)
    reference = references_to(target.writing, [target.path]).reshape(())
    slot.dataset(reference).set_attribute("$dim", np.array(vector.dim, np.int64))


def write_vector_column(slot: Slot, vectors: list[SparseVector]) -> None:
    group = slot.marked("$form", vectors[0].form).group()
    dims = np.array([vector.dim for vector in vectors], np.int64)
    offsets = np.cumsum([0] + [len(vector.data) for vector in vectors])
    indices = np.concatenate([vector.indices for vector in vectors])
    data = np.concatenate([vector.data for vector in vectors])
    _fill(group, "csr", (len(vectors), int(dims.max())), (data, indices, offsets))
    if (dims != dims[0]).any():
        group.slot("$dim").dataset(dims)


def write_matrix(slot: Slot, sparse: SparseMatrix) -> None:
    matrix = sparse.matrix
    if sparse.form in names.SPARSE_VECTOR_FORMS:
        # It was loaded from a sequence of sparse vectors.
        slot = slot.marked("$rows", matrix.shape[0])
    if sparse.form is not None:
        slot = slot.marked("$form", sparse.form)
    entries = slice(matrix.indptr[-1])
    _fill(slot.group(), matrix.format, matrix.shape, (matrix.data[entries], matrix.indices[entries], matrix.indptr))


def _fill(group: Object, storage: str, shape: tuple[int, int], arrays: tuple[Array, Array, Array]) -> None:
    """Gives a group anndata's layout."""
    data, indices, offsets = arrays
    group.set_marker("encoding-type", f"{storage}_matrix")
    group.set_marker("encoding-version", "0.1.0")
    group.set_attribute("shape", np.array(shape, np.int64))
    group.slot("data").dataset(data)
    group.slot("indices").dataset(indices.astype(np.int64, copy=False))
    group.slot("indptr").dataset(offsets.astype(np.int64, copy=False))

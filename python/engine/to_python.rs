//! From a loaded value to Python's objects. A builder of `_builder.py` makes those that are not plain.

use std::collections::HashMap;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList};
use pyo3::{IntoPyObjectExt, intern};
use serde_hdf5::table::Table;
use serde_hdf5::{Embedded, SparseMatrix, StoredArray, Tensor, Value, from_value};

use crate::call::{OrRaise, Pacer, refusal};
use crate::memory::Memory;
use crate::parts::Classes;
use crate::reading::{Loaded, UnreadArray, address_of};
use crate::{sparse, table};

pub type Object<'py> = Bound<'py, PyAny>;

pub struct Assembler<'a, 'py> {
    pub py: Python<'py>,
    pub classes: &'static Classes,
    builder: &'a Object<'py>,
    memories: HashMap<usize, Memory>,
    /// The object for each shared value. The value is kept, so that no other gets its address.
    shared: HashMap<*const Value, (Arc<Value>, Object<'py>)>,
    pacer: Pacer,
}

/// What a sparse matrix stands for.
#[derive(Clone, Copy, PartialEq)]
enum Sparse {
    Matrix,
    /// The sequence of its rows.
    Vectors,
    /// Its only row.
    Vector,
}

pub fn assemble<'py>(
    loaded: Loaded,
    label: Option<&str>,
    builder: &Object<'py>,
) -> PyResult<Object<'py>> {
    let mut assembler = Assembler::new(builder)?;
    assembler.memories = loaded.memories;
    assembler.object(loaded.value, label)
}

/// Does the same, but a sequence is a list whatever its items are.
pub fn assemble_items<'py>(
    loaded: Loaded,
    label: Option<&str>,
    builder: &Object<'py>,
) -> PyResult<Object<'py>> {
    let Value::Sequence(items) = loaded.value else {
        return assemble(loaded, None, builder);
    };
    let mut assembler = Assembler::new(builder)?;
    assembler.memories = loaded.memories;
    Ok(assembler.list(items, label)?.into_any())
}

/// A tensor's memory, element type and shape, as a builder's methods take them.
pub fn elements_of(tensor: Tensor) -> (Memory, &'static str, Vec<usize>) {
    let element = tensor.element_type().name();
    let shape = tensor.shape().to_vec();
    (tensor.into(), element, shape)
}

impl<'a, 'py> Assembler<'a, 'py> {
    pub fn new(builder: &'a Object<'py>) -> PyResult<Self> {
        Ok(Self {
            py: builder.py(),
            classes: Classes::get(builder.py())?,
            builder,
            memories: HashMap::new(),
            shared: HashMap::new(),
            pacer: Pacer::default(),
        })
    }

    /// `label` is what the sequence around the value says of its items.
    pub fn object(&mut self, value: Value, label: Option<&str>) -> PyResult<Object<'py>> {
        let py = self.py;
        self.pacer.count_object(py)?;
        match value {
            Value::Labelled { label, value } => self.object(*value, Some(&label)),
            Value::Tensor(tensor) => self.tensor(tensor, label),
            Value::Embedded(embedded) => self.embedded(embedded, label),
            Value::Sequence(items) => self.sequence(items, label),
            Value::Struct(fields) => {
                let dict = PyDict::new(py);
                for (name, field) in fields {
                    dict.set_item(name, self.object(field, None)?)?;
                }
                self.labelled(dict.into_any(), label)
            }
            Value::Map(entries) => {
                let (keys, values): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
                let lists = (self.list(keys, None)?, self.list(values, None)?);
                self.labelled(self.builder.call_method1("map", lists)?, label)
            }
            Value::Shared(content) => self.shared(content, label),
            Value::Object { name, value } => {
                let content = self.object(*value, None)?;
                self.builder.call_method1("typed", (name, content))
            }
            Value::Versioned { version, value } => {
                let content = self.object(*value, None)?;
                self.builder.call_method1("versioned", (version, content))
            }
            Value::Attributed { value, attributes } => {
                let content = self.object(*value, label)?;
                let attributes = self.object(Value::Struct(attributes), None)?;
                self.builder
                    .call_method1("attributed", (content, attributes))
            }
            Value::Some(content) => self
                .classes
                .some
                .bind(py)
                .call1((self.object(*content, None)?,)),
            Value::Unit => self.builder.call_method0("unit"),
            Value::Sparse {
                dim,
                indices,
                values,
            } => {
                let offsets = vec![0, indices.len() as u64];
                let indices = indices.into_iter().map(|index| index as u64).collect();
                let row = SparseMatrix {
                    by_rows: true,
                    shape: [1, dim],
                    offsets,
                    indices,
                    values,
                };
                self.sparse(row, Sparse::Vector)
            }
            scalar => self.scalar(scalar, label),
        }
    }

    fn scalar(&mut self, value: Value, label: Option<&str>) -> PyResult<Object<'py>> {
        let py = self.py;
        match value {
            Value::None => Ok(py.None().into_bound(py)),
            Value::String(text) | Value::Link(text) => {
                self.labelled(text.into_bound_py_any(py)?, label)
            }
            Value::Bytes(bytes) => self.labelled(PyBytes::new(py, &bytes).into_any(), label),
            Value::I128(number) => number.into_bound_py_any(py),
            Value::U128(number) => number.into_bound_py_any(py),
            Value::Bool(truth) if label.is_none() => truth.into_bound_py_any(py),
            Value::F64(number) if label.is_none() => number.into_bound_py_any(py),
            Value::I64(number) if label.is_none() => number.into_bound_py_any(py),
            Value::I8(_)
            | Value::I16(_)
            | Value::I32(_)
            | Value::U8(_)
            | Value::U16(_)
            | Value::U32(_)
            | Value::U64(_)
                if label.is_none() =>
            {
                value.as_i128().into_bound_py_any(py)
            }
            // The builder decides on the type of any other number.
            number => {
                let tensor: Tensor = from_value(&number).or_raise(py)?;
                let element = tensor.element_type().name();
                self.array(Memory::from(tensor), element, &[], "plain", label)
            }
        }
    }

    fn labelled(&self, object: Object<'py>, label: Option<&str>) -> PyResult<Object<'py>> {
        match label {
            Some(label) => self
                .builder
                .call_method1(intern!(self.py, "labelled"), (object, label)),
            None => Ok(object),
        }
    }

    pub fn list(&mut self, items: Vec<Value>, label: Option<&str>) -> PyResult<Bound<'py, PyList>> {
        let list = PyList::empty(self.py);
        for item in items {
            list.append(self.object(item, label)?)?;
        }
        Ok(list)
    }

    fn sequence(&mut self, items: Vec<Value>, label: Option<&str>) -> PyResult<Object<'py>> {
        if let Some(matrix) = sparse::as_matrix(&items) {
            return self.sparse(matrix, Sparse::Vectors);
        }
        let (own, of_items) = match label.and_then(|label| label.split_once('/')) {
            Some((own, of_items)) => (Some(own), Some(of_items)),
            None => (label, None),
        };
        let list = self.list(items, of_items)?;
        self.labelled(list.into_any(), own)
    }

    fn shared(&mut self, content: Arc<Value>, label: Option<&str>) -> PyResult<Object<'py>> {
        let address = Arc::as_ptr(&content);
        if let Some((_, object)) = self.shared.get(&address) {
            return Ok(object.clone());
        }
        let object = self.object(Value::clone(&content), label)?;
        let object = self.builder.call_method1("shared", (object,))?;
        self.shared.insert(address, (content, object.clone()));
        Ok(object)
    }

    fn embedded(&mut self, embedded: Embedded, label: Option<&str>) -> PyResult<Object<'py>> {
        let embedded = match embedded.downcast::<StoredArray>() {
            Ok(array) => return self.stored_array(array, label),
            Err(other) => other,
        };
        let embedded = match embedded.downcast::<Table>() {
            Ok(table) => {
                let records = table::to_python(self, Arc::unwrap_or_clone(table))?;
                return self.builder.call_method1("table", (records, label));
            }
            Err(other) => other,
        };
        match embedded.downcast::<SparseMatrix>() {
            Ok(matrix) => self.sparse(Arc::unwrap_or_clone(matrix), Sparse::Matrix),
            Err(_) => Err(refusal(self.py, "Python has no type for this value")),
        }
    }

    fn stored_array(
        &mut self,
        array: Arc<StoredArray>,
        label: Option<&str>,
    ) -> PyResult<Object<'py>> {
        let source = match self.memories.remove(&address_of(&array)) {
            Some(memory) => memory.into_bound_py_any(self.py)?,
            None => UnreadArray(array.clone()).into_bound_py_any(self.py)?,
        };
        self.array(
            source,
            array.element_type().name(),
            array.shape(),
            array.form(),
            label,
        )
    }

    fn tensor(&self, tensor: Tensor, label: Option<&str>) -> PyResult<Object<'py>> {
        let form = tensor.form();
        let (memory, element, shape) = elements_of(tensor);
        self.array(memory, element, &shape, form, label)
    }

    fn array(
        &self,
        source: impl IntoPyObject<'py>,
        element: &str,
        shape: &[usize],
        form: &str,
        label: Option<&str>,
    ) -> PyResult<Object<'py>> {
        let arguments = (source, element, shape, form, label);
        self.builder
            .call_method1(intern!(self.py, "array"), arguments)
    }

    /// A NumPy array whatever the framework, as a part of a table or of a sparse array.
    pub fn buffer(&self, tensor: Tensor) -> PyResult<Object<'py>> {
        self.builder.call_method1("buffer", elements_of(tensor))
    }

    fn sparse(&self, matrix: SparseMatrix, meaning: Sparse) -> PyResult<Object<'py>> {
        let shape = match meaning {
            Sparse::Vector => &matrix.shape[1..],
            Sparse::Matrix | Sparse::Vectors => &matrix.shape[..],
        };
        let part = self.classes.sparse.bind(self.py).call1((
            matrix.by_rows,
            shape,
            self.buffer(matrix.offsets.into())?,
            self.buffer(matrix.indices.into())?,
            self.buffer(matrix.values)?,
            meaning == Sparse::Vectors,
        ))?;
        self.builder.call_method1("sparse", (part,))
    }
}

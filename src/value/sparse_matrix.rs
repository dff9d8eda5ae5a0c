//! A sparse matrix whose element type is known at run time.

use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

use crate::format::Form;

use super::Value;
use crate::array::Tensor;
use crate::array::crates::{COMPRESSED, STORAGE};

/// A CSR or CSC matrix. It is saved as a matrix of sprs is, and loads from any sparse matrix.
///
/// Its *lines* are its rows if it is CSR, and else its columns.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "Fields")]
pub struct SparseMatrix {
    /// Whether it is CSR.
    pub by_rows: bool,
    /// The numbers of rows and of columns.
    pub shape: [usize; 2],
    /// Where each line starts among the entries, from 0, and then where the last one ends.
    pub offsets: Vec<u64>,
    /// The position of each entry in its line. They increase within a line.
    pub indices: Vec<u64>,
    /// The value of each entry.
    pub values: Tensor,
}

#[derive(Deserialize)]
struct Fields {
    storage: String,
    nrows: usize,
    ncols: usize,
    indptr: Vec<u64>,
    indices: Vec<u64>,
    data: Tensor,
}

impl From<Fields> for SparseMatrix {
    fn from(fields: Fields) -> Self {
        let (_, [_, csr]) = STORAGE;
        Self {
            by_rows: fields.storage == csr,
            shape: [fields.nrows, fields.ncols],
            offsets: fields.indptr,
            indices: fields.indices,
            values: fields.data,
        }
    }
}

impl Serialize for SparseMatrix {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let sprs = &COMPRESSED[0];
        let [rows, cols, offsets, indices, values] = sprs.fields;
        let (storage, storage_names) = STORAGE;
        let mut fields = serializer.serialize_struct(sprs.name, sprs.fields.len() + 1)?;
        fields.serialize_field(storage, storage_names[usize::from(self.by_rows)])?;
        fields.serialize_field(rows, &self.shape[0])?;
        fields.serialize_field(cols, &self.shape[1])?;
        fields.serialize_field(offsets, &self.offsets)?;
        fields.serialize_field(indices, &self.indices)?;
        fields.serialize_field(values, &Value::tensor(Form::Plain, self.values.clone()))?;
        fields.end()
    }
}

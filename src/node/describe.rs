//! Saying what a value is, for the "found" half of an error.

use std::fmt::Display;

use super::cursor::Bare;
use super::graph::{Body, RecordKind};
use super::text::LabelColumn;
use crate::base::error::Error;
use crate::format::Nothing;

impl Bare {
    /// The error for a value that is not what was `wanted`.
    #[cold]
    pub(crate) fn mismatch(&self, wanted: impl Display) -> Error {
        Error::mismatch(wanted, self.describe())
    }

    pub(crate) fn describe(&self) -> String {
        match self.body() {
            Body::Nothing(Nothing::None) => "None".into(),
            Body::Nothing(Nothing::Unit) => "a unit".into(),
            Body::Null(_) => "a null dataspace".into(),
            Body::NamedType => "a named datatype".into(),
            Body::Numbers(numbers) => match numbers.number(self.row()) {
                Ok(number) => format!("the {} {number}", numbers.ty),
                Err(_) => numbers.ty.to_string(),
            },
            Body::Text(_) | Body::Utf8(_) => "a string".into(),
            Body::Labels(labels) => describe_label(labels, self.row()),
            Body::Bytes(_) | Body::RawBytes(_) => "bytes".into(),
            Body::Array(array) => {
                let noun = match array.elements.as_numbers() {
                    Some(numbers) => numbers.ty.name(),
                    None => "array",
                };
                format!("{}-D {noun} of shape {:?}", array.shape.len(), array.shape)
            }
            Body::List(_) | Body::Tuple(_) | Body::Shape(_) => "a sequence".into(),
            Body::Record(record) if record.kind == RecordKind::Compound => "a compound".into(),
            Body::Record(_) => "a group".into(),
            Body::Map(_) => "a map".into(),
            Body::Some(_) => "a nested option".into(),
            Body::Sparse(_) => "a sparse vector".into(),
            Body::Compressed(matrix) => {
                let storage = if matrix.by_rows { "CSR" } else { "CSC" };
                format!("a {storage} matrix of shape {:?}", matrix.shape)
            }
        }
    }
}

fn describe_label(labels: &LabelColumn, row: usize) -> String {
    if let Ok(None) = labels.label(row)
        && let Ok(number) = labels.numbers.number(row)
    {
        return format!("the number {number}, which is no member of its enum");
    }
    "an enum".into()
}

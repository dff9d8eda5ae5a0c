//! Saying what a value is, for the "found" half of an error.

use super::{At, Node, RecordKind};
use crate::format::{Form, Nothing};

pub(super) fn describe(at: &At) -> String {
    match &*at.node {
        Node::Nothing(Nothing::None) => "None".into(),
        Node::Nothing(Nothing::Unit) => "a unit".into(),
        Node::Null => "a null dataspace".into(),
        Node::NamedType => "a named datatype".into(),
        Node::Numbers(numbers) => numbers
            .number(at.row)
            .map_or_else(|_| numbers.ty.to_string(), |number| format!("the {} {number}", numbers.ty)),
        Node::Text(..) | Node::Bytes(Form::Text, _) => "a string".into(),
        Node::Labels(numbers, _) => match (at.text_bytes(), numbers.number(at.row)) {
            (Ok(None), Ok(number)) => format!("the number {number}, which is no member of its enum"),
            _ => "an enum".into(),
        },
        Node::Bytes(..) | Node::Raw(..) => "bytes".into(),
        Node::Array(array) => {
            let of = if let Node::Numbers(numbers) = &*array.leaf { numbers.ty.name() } else { "array" };
            format!("{}-D {of} of shape {:?}", array.shape.len(), array.shape)
        }
        Node::List(_) | Node::Tuple(_) | Node::Shape(_) => "a sequence".into(),
        Node::Record(record) if record.kind == RecordKind::Compound => "a compound".into(),
        Node::Record(_) => "a group".into(),
        Node::Map(..) => "a map".into(),
        Node::Some(_) => "a nested option".into(),
        Node::Sparse(_) => "a sparse vector".into(),
        Node::Compressed(matrix) => {
            format!("a {} matrix of shape {:?}", if matrix.by_rows { "CSR" } else { "CSC" }, matrix.shape)
        }
        _ => at.clone().bare().map_or_else(|_| "a value that cannot be read".into(), |bare| describe(&bare)),
    }
}

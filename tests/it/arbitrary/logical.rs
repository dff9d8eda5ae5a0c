//! A value in the terms of `docs/format.md`, for the Python reader to compare with.
//!
//! Each value is `[kind, content]`. A number is its type and its little-endian bytes in hex.

use serde_hdf5::{Element, Tensor};
use serde_json::{Value, json};

use super::{Any, Fields, Leaf, NAMES, Payload};

impl Any {
    pub fn logical(&self) -> Value {
        match self {
            Self::Leaf(leaf) => leaf.logical(),
            Self::Option(None) => json!(["none", null]),
            Self::Option(Some(inner)) => some(inner.logical()),
            Self::Newtype(inner) => inner.logical(),
            Self::Seq(items, _) | Self::Tuple(items, _) => sequence(items, Self::logical),
            Self::Map(entries) => {
                let mut pairs = Vec::new();
                for (key, value) in entries {
                    pairs.push([key.logical(), value.logical()]);
                }
                json!(["map", pairs])
            }
            Self::Struct(_, fields) => record(fields),
            Self::Variant(_, index, payload) => {
                let name = json!(["string", NAMES[*index]]);
                let content = match payload {
                    Payload::Unit => return name,
                    Payload::Newtype(inner) => inner.logical(),
                    Payload::Tuple(items) => sequence(items, Self::logical),
                    Payload::Struct(fields) => record(fields),
                };
                json!(["struct", [[name, content]]])
            }
        }
    }
}

impl Leaf {
    fn logical(&self) -> Value {
        match self {
            Self::Char(char) => json!(["string", char]),
            Self::Text(text) => json!(["string", text]),
            Self::Bytes(bytes) => json!(["bytes", hex(bytes)]),
            Self::Unit(()) => json!(["unit", null]),
            Self::Floats(floats) => numbers(floats),
            Self::Point(point) => numbers(point),
            Self::Rows(rows) => sequence(rows, |row| numbers(row)),
            Self::Matrix(matrix) => array(&matrix.clone().into()),
            Self::Tensor(tensor) => array(tensor),
            Self::Sparse(vector) => {
                let values = numbers(vector.values());
                json!(["sparse", [vector.dim(), vector.indices(), values]])
            }
            number => {
                // The variant of a number is named after its type, as in `F32(1.0)`.
                let debug = format!("{number:?}");
                let (variant, _) = debug.split_once('(').unwrap();
                json!([variant.to_lowercase(), hex(&number.bits())])
            }
        }
    }
}

/// A `Some` is stored only around a value that could be taken for `None`.
fn some(inner: Value) -> Value {
    match inner[0].as_str().unwrap() {
        "none" | "unit" | "some" => json!(["some", inner]),
        _ => inner,
    }
}

fn sequence<T>(items: &[T], logical: impl Fn(&T) -> Value) -> Value {
    let items: Vec<Value> = items.iter().map(logical).collect();
    json!(["sequence", items])
}

fn record(fields: &Fields) -> Value {
    let mut pairs = Vec::new();
    for (name, value) in fields {
        pairs.push([json!(["string", name]), value.logical()]);
    }
    json!(["struct", pairs])
}

fn numbers<T: Element>(numbers: &[T]) -> Value {
    sequence(numbers, |number| {
        json!([T::TYPE.name(), hex(bytemuck::bytes_of(number))])
    })
}

fn array(tensor: &Tensor) -> Value {
    let element_type = tensor.element_type().name();
    let data = hex(tensor.as_bytes());
    json!(["array", [element_type, tensor.shape(), data]])
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

//! Arbitrary values over serde's whole data model.

mod expect;
mod generate;
mod leaf;
mod logical;
mod shrink;

use serde::ser::{
    Serialize, SerializeMap, SerializeSeq, SerializeStruct, SerializeStructVariant, SerializeTuple,
    SerializeTupleStruct, SerializeTupleVariant, Serializer,
};

pub use self::generate::{Types, generate_rows};
use self::leaf::Leaf;
pub use self::shrink::AnyValues;

/// Names for fields and variants, most of which mean something to HDF5 or to the layout.
const NAMES: &[&str] = &[
    "a", "b", "value", "filetype", "$kind", "m/s", "", ".", "é", "0", "keys", "%2F", "TRUE", "$=a",
];

type Fields = Vec<(&'static str, Any)>;

/// A value that serializes as a Rust type of any shape would.
#[derive(Clone, Debug)]
pub enum Any {
    Leaf(Leaf),
    Option(Option<Box<Any>>),
    Newtype(Box<Any>),
    Seq(Vec<Any>, Length),
    Tuple(Vec<Any>, TupleType),
    Map(Vec<(Any, Any)>),
    /// The name of the type, and its fields.
    Struct(&'static str, Fields),
    /// The name of the enum, the position of the variant's name in [`NAMES`], and what it holds.
    Variant(&'static str, usize, Payload),
}

/// Whether a sequence tells the serializer its length in advance.
#[derive(Clone, Copy, Debug)]
pub enum Length {
    Announced,
    Unknown,
}

#[derive(Clone, Copy, Debug)]
pub enum TupleType {
    Plain,
    Struct,
}

#[derive(Clone, Debug)]
pub enum Payload {
    Unit,
    Newtype(Box<Any>),
    Tuple(Vec<Any>),
    Struct(Fields),
}

impl Serialize for Any {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Leaf(leaf) => leaf.serialize(serializer),
            Self::Option(option) => option.serialize(serializer),
            Self::Newtype(inner) => serializer.serialize_newtype_struct("Newtype", inner),
            Self::Seq(items, length) => {
                let len = match length {
                    Length::Announced => Some(items.len()),
                    Length::Unknown => None,
                };
                let mut seq = serializer.serialize_seq(len)?;
                for item in items {
                    seq.serialize_element(item)?;
                }
                seq.end()
            }
            Self::Tuple(items, tuple_type) => serialize_tuple(items, *tuple_type, serializer),
            Self::Map(entries) => {
                let mut map = serializer.serialize_map(None)?;
                for (key, value) in entries {
                    map.serialize_entry(key, value)?;
                }
                map.end()
            }
            Self::Struct(name, fields) => {
                let mut record = serializer.serialize_struct(name, fields.len())?;
                for (name, value) in fields {
                    record.serialize_field(name, value)?;
                }
                record.end()
            }
            Self::Variant(name, index, payload) => {
                serialize_variant(name, *index, payload, serializer)
            }
        }
    }
}

fn serialize_tuple<S: Serializer>(
    items: &[Any],
    tuple_type: TupleType,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match tuple_type {
        TupleType::Plain => {
            let mut tuple = serializer.serialize_tuple(items.len())?;
            for item in items {
                tuple.serialize_element(item)?;
            }
            tuple.end()
        }
        TupleType::Struct => {
            let mut tuple = serializer.serialize_tuple_struct("Tuple", items.len())?;
            for item in items {
                tuple.serialize_field(item)?;
            }
            tuple.end()
        }
    }
}

fn serialize_variant<S: Serializer>(
    name: &'static str,
    index: usize,
    payload: &Payload,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let number = index as u32;
    let variant = NAMES[index];
    match payload {
        Payload::Unit => serializer.serialize_unit_variant(name, number, variant),
        Payload::Newtype(inner) => {
            serializer.serialize_newtype_variant(name, number, variant, inner)
        }
        Payload::Tuple(items) => {
            let mut tuple =
                serializer.serialize_tuple_variant(name, number, variant, items.len())?;
            for item in items {
                tuple.serialize_field(item)?;
            }
            tuple.end()
        }
        Payload::Struct(fields) => {
            let mut record =
                serializer.serialize_struct_variant(name, number, variant, fields.len())?;
            for (name, value) in fields {
                record.serialize_field(name, value)?;
            }
            record.end()
        }
    }
}

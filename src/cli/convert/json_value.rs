//! JSON as a value to save, with its lists of numbers as arrays.
//!
//! A `Value` takes ten times the memory of its text. So a long list stays text, and only one of its
//! items is a `Value` at a time.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde::ser::{Serialize, SerializeStruct, Serializer};
use serde_hdf5::{ElementType, Tensor, Value};
use serde_json::value::RawValue;

/// A list becomes an array of the first of these types that holds all of its numbers exactly.
const ARRAY_TYPES: [ElementType; 3] = [ElementType::I64, ElementType::U64, ElementType::F64];

/// Any shorter text becomes a `Value` at once.
const LONG_TEXT_BYTES: usize = 64 << 10;
/// An object with more members than this, or with a longer name, may be stored as a map.
const MAX_FIELDS: usize = 64;
const MAX_NAME_BYTES: usize = 255;

/// It saves as the `Value` of its text would.
pub enum JsonValue<'a> {
    Loaded(Value),
    /// A long list that is no array.
    Rows(Vec<&'a RawValue>),
    /// An object that may have such a list inside.
    Struct {
        name: &'static str,
        fields: Vec<(&'static str, JsonValue<'a>)>,
    },
}

impl<'a> JsonValue<'a> {
    /// The text must come from [`json_input::read`](super::json_input::read).
    pub fn new(text: &'a str) -> Self {
        Self::at_depth(text.trim_start(), 0)
    }

    fn at_depth(text: &'a str, depth: usize) -> Self {
        match text.as_bytes() {
            short if short.len() < LONG_TEXT_BYTES => Self::Loaded(load(text)),
            [b'[', ..] => Self::of_list(text),
            [b'{', ..] => Self::of_object(text, depth),
            _ => Self::Loaded(load(text)),
        }
    }

    fn of_list(text: &'a str) -> Self {
        let items: Vec<&RawValue> = parse(text);
        match as_array(items.iter().map(|item| load(item.get()))) {
            Some(array) => Self::Loaded(Value::Tensor(array)),
            None => Self::Rows(items),
        }
    }

    fn of_object(text: &'a str, depth: usize) -> Self {
        let Ok(Fields(members)) = serde_json::from_str(text) else {
            return Self::Loaded(load(text));
        };
        // serde wants the names in a struct to last for ever, and a long text has few of them.
        let mut fields = Vec::new();
        for (name, member) in members {
            fields.push((&*name.leak(), Self::at_depth(member.get(), depth + 1)));
        }
        // A struct inside another of the same name would be taken for a node of a tree.
        let name = format!("Depth{depth}").leak();
        Self::Struct { name, fields }
    }
}

impl Serialize for JsonValue<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Loaded(value) => value.serialize(serializer),
            Self::Rows(rows) => serializer.collect_seq(rows.iter().map(|row| Row(load(row.get())))),
            Self::Struct { name, fields } => {
                let mut record = serializer.serialize_struct(name, fields.len())?;
                for (name, field) in fields {
                    record.serialize_field(name, field)?;
                }
                record.end()
            }
        }
    }
}

/// An item of a list. As in a `Value`, it is a `Some`, so that it can share a column with nulls.
struct Row(Value);

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            null @ (Value::None | Value::Unit) => null.serialize(serializer),
            value => serializer.serialize_some(value),
        }
    }
}

/// The members of an object. It does not parse unless they can be the fields of a struct.
struct Fields<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Self, A::Error> {
        let mut names = HashSet::new();
        while let Some((name, member)) = members.next_entry::<String, _>()? {
            let is_new = names.insert(name.clone());
            if !is_new || name.len() > MAX_NAME_BYTES || names.len() > MAX_FIELDS {
                return Err(serde::de::Error::custom("the object is a map"));
            }
            self.0.push((name, member));
        }
        Ok(self)
    }
}

fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> T {
    serde_json::from_str(text).expect("the whole text has been checked")
}

fn load(text: &str) -> Value {
    with_arrays(parse(text))
}

/// Turns lists of numbers into arrays, and gives integers one type whatever their sign.
fn with_arrays(value: Value) -> Value {
    match value {
        Value::U64(number) => match i64::try_from(number) {
            Ok(signed) => Value::I64(signed),
            Err(_) => value,
        },
        Value::Struct(fields) => {
            let fields = fields.into_iter();
            Value::Struct(
                fields
                    .map(|(name, field)| (name, with_arrays(field)))
                    .collect(),
            )
        }
        Value::Map(entries) => {
            let entries = entries.into_iter();
            Value::Map(
                entries
                    .map(|(key, value)| (key, with_arrays(value)))
                    .collect(),
            )
        }
        Value::Sequence(items) => {
            let items: Vec<Value> = items.into_iter().map(with_arrays).collect();
            match as_array(items.iter()) {
                Some(array) => Value::Tensor(array),
                None => Value::Sequence(items),
            }
        }
        other => other,
    }
}

/// Numbers, or arrays of one shape, as one array.
fn as_array(items: impl Iterator<Item: Borrow<Value>> + Clone) -> Option<Tensor> {
    let mut types = ARRAY_TYPES.into_iter();
    types.find_map(|element_type| stack(items.clone(), element_type))
}

/// The same, if `element_type` holds them all exactly.
fn stack(items: impl Iterator<Item: Borrow<Value>>, element_type: ElementType) -> Option<Tensor> {
    let mut row_shape = None;
    let mut rows = 0;
    let mut bytes = Vec::new();
    for item in items {
        let row = as_tensor(item.borrow())?;
        // A float stays a float even if it is whole.
        let is_narrowed =
            row.element_type() == ElementType::F64 && element_type != ElementType::F64;
        if is_narrowed || row.shape() != row_shape.get_or_insert_with(|| row.shape().to_vec()) {
            return None;
        }
        let row = row.into_type(element_type).ok()?;
        bytes.extend_from_slice(row.as_bytes());
        rows += 1;
    }
    let mut shape = vec![rows];
    shape.extend(row_shape?);
    Tensor::from_bytes(element_type, shape, &bytes).ok()
}

fn as_tensor(item: &Value) -> Option<Tensor> {
    match item {
        Value::I64(number) => Tensor::new([], vec![*number]).ok(),
        Value::U64(number) => Tensor::new([], vec![*number]).ok(),
        Value::F64(number) => Tensor::new([], vec![*number]).ok(),
        Value::Tensor(tensor) => Some(tensor.clone()),
        _ => None,
    }
}

//! Arbitrary values over serde's whole data model, and a seed that expects one of them.

use fastrand::Rng;
use half::f16;
use serde::de::{self, DeserializeSeed, Visitor};
use serde::ser::{
    SerializeMap, SerializeSeq, SerializeStruct, SerializeStructVariant, SerializeTuple, SerializeTupleStruct,
    SerializeTupleVariant,
};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use serde_hdf5::{Matrix, SparseVector, Tensor};
use serde_json::json;

const NAMES: &[&str] =
    &["a", "b", "value", "filetype", "$kind", "m/s", "", ".", "é", "0", "keys", "%2F", "TRUE", "$=a"];
const TYPES: &[&str] = &["A", "B", "Array"];

macro_rules! leaves {
    ($($variant:ident($ty:ty) = $make:expr;)*) => {
        /// A value of an ordinary Rust type.
        #[derive(Clone, Debug, Serialize)]
        #[serde(untagged)]
        pub enum Leaf { $($variant($ty),)* }

        const LEAVES: &[fn(&mut Rng) -> Leaf] = &[$(|rng| Leaf::$variant($make(rng)),)*];

        impl Leaf {
            fn expect<'de, D: de::Deserializer<'de>>(&self, deserializer: D) -> Result<(), D::Error> {
                // bincode compares floats by their bits.
                let found = match self { $(Self::$variant(_) => Self::$variant(Deserialize::deserialize(deserializer)?),)* };
                if bincode::serialize(&found).unwrap() == bincode::serialize(self).unwrap() { Ok(()) } else { Err(de::Error::custom(format!("{found:?} is not {self:?}"))) }
            }
        }
    };
}

fn text(rng: &mut Rng) -> String {
    match rng.u8(..40) {
        0 => "a\0b\0".into(),
        1 => "x".repeat(rng.usize(..300)),
        2..20 => rng.choice(NAMES).unwrap().to_string(),
        _ => (0..rng.usize(..6)).map(|_| rng.char('\u{1}'..='\u{2603}')).collect(),
    }
}

fn many<T>(rng: &mut Rng, len: usize, mut one: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    (0..len).map(|_| one(rng)).collect()
}

fn few<T>(rng: &mut Rng, one: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    let len = rng.usize(..4);
    many(rng, len, one)
}

leaves! {
    Bool(bool) = Rng::bool;
    I8(i8) = |rng: &mut Rng| rng.i8(..);
    I16(i16) = |rng: &mut Rng| rng.i16(..);
    I32(i32) = |rng: &mut Rng| rng.i32(..);
    I64(i64) = |rng: &mut Rng| rng.i64(..);
    I128(i128) = |rng: &mut Rng| rng.i128(..);
    U8(u8) = |rng: &mut Rng| rng.u8(..);
    U16(u16) = |rng: &mut Rng| rng.u16(..);
    U32(u32) = |rng: &mut Rng| rng.u32(..);
    U64(u64) = |rng: &mut Rng| rng.u64(..);
    U128(u128) = |rng: &mut Rng| rng.u128(..);
    F16(f16) = |rng: &mut Rng| f16::from_bits(rng.u16(..));
    F32(f32) = |rng: &mut Rng| f32::from_bits(if rng.bool() { rng.u32(..) } else { 0x7f80_0000 | rng.u32(..4) });
    F64(f64) = |rng: &mut Rng| f64::from_bits(rng.u64(..));
    Char(char) = |rng: &mut Rng| if rng.u8(..20) == 0 { '\0' } else { rng.char(..) };
    Text(String) = text;
    Bytes(ByteBuf) = |rng| ByteBuf::from(few(rng, |rng| rng.u8(..)));
    Unit(()) = |_| ();
    Floats(Vec<f64>) = |rng: &mut Rng| if rng.u8(..200) == 0 { many(rng, 9000, Rng::f64) } else { few(rng, Rng::f64) };
    Rows(Vec<Vec<i16>>) = |rng| few(rng, |rng| few(rng, |rng| rng.i16(..)));
    Point([f32; 2]) = |rng: &mut Rng| [rng.f32(), rng.f32()];
    Matrix(Matrix<i32>) = |rng: &mut Rng| { let rows = rng.usize(..3); Matrix::new(rows, 3, many(rng, rows * 3, |rng| rng.i32(..))).unwrap() };
    Tensor(Tensor) = |rng: &mut Rng| if rng.bool() { let rows = rng.usize(..3); Tensor::new([rows, 1], many(rng, rows, Rng::bool)).unwrap() } else { Tensor::new([], vec![rng.u16(..)]).unwrap() };
    Sparse(SparseVector<f32>) = |rng: &mut Rng| { let len = rng.usize(..3); SparseVector::new(rng.usize(5..7), (1..=len).collect(), many(rng, len, Rng::f32)).unwrap() };
}

type Fields = Vec<(&'static str, Any)>;

#[derive(Clone, Debug)]
pub enum Any {
    Leaf(Leaf),
    Option(Option<Box<Any>>),
    Newtype(Box<Any>),
    /// The flag says whether the length is announced.
    Seq(Vec<Any>, bool),
    Tuple(Vec<Any>, bool),
    Map(Vec<(Any, Any)>),
    Struct(&'static str, Fields),
    Variant(&'static str, usize, Data),
}

#[derive(Clone, Debug)]
pub enum Data {
    Unit,
    Newtype(Box<Any>),
    Tuple(Vec<Any>),
    Struct(Fields),
}

/// Draws values. `shape` decides the type and `values` the rest, so that the elements of a
/// sequence are mostly of one type, as columns need, and sometimes not.
pub fn any(shape: &mut Rng, values: &mut Rng, depth: u8, budget: &mut usize) -> Any {
    *budget = budget.saturating_sub(1);
    let kind = if depth == 0 { 0 } else { shape.u8(..12) };
    let (seed, other) = (shape.u64(..), shape.u64(..));
    let len = |values: &mut Rng, budget: usize| match values.u8(..8) {
        _ if budget == 0 => 0,
        0 | 1 if budget > 400 => values.usize(65..80),
        _ => values.usize(..5),
    };
    let child = |seed: u64, values: &mut Rng, budget: &mut usize| {
        let seed = if other % 7 == 0 { seed ^ values.u64(..3) } else { seed };
        any(&mut Rng::with_seed(seed), values, depth - 1, budget)
    };
    let items = |seed: u64, len: u64, values: &mut Rng, budget: &mut usize| {
        (0..len).map(|index| child(seed ^ (index * (other % 3)), values, budget)).collect()
    };
    let fields = |seed: u64, values: &mut Rng, budget: &mut usize| {
        let mut names = NAMES.to_vec();
        Rng::with_seed(seed % 3).shuffle(&mut names);
        let mut fields = Fields::new();
        for (name, index) in names.into_iter().zip(0..seed % 5) {
            if other % 4 != 0 || values.u8(..4) != 0 {
                fields.push((name, child(seed ^ index, values, budget)));
            }
        }
        fields
    };
    match kind {
        0..=2 => Any::Leaf(LEAVES[seed as usize % LEAVES.len()](values)),
        3 => Any::Option((values.u8(..3) > 0).then(|| child(seed, values, budget).into())),
        4 => Any::Newtype(child(seed, values, budget).into()),
        5 | 6 => Any::Seq((0..len(values, *budget)).map(|_| child(seed, values, budget)).collect(), seed % 2 == 0),
        7 => Any::Tuple(items(seed, seed % 4, values, budget), seed % 3 == 0),
        8 => {
            let key = |index: usize, values: &mut Rng, budget: &mut usize| match seed % 3 {
                0 => child(other, values, budget),
                1 => Any::Leaf(Leaf::Text(text(values))),
                _ => Any::Leaf(Leaf::Text(format!("key {index}"))),
            };
            Any::Map(
                (0..len(values, *budget))
                    .map(|index| (key(index, values, budget), child(seed, values, budget)))
                    .collect(),
            )
        }
        9 | 10 => Any::Struct(TYPES[seed as usize % TYPES.len()], fields(seed % 3 + 3 * (seed % 64), values, budget)),
        _ => {
            let index = values.usize(..3) + seed as usize % (NAMES.len() - 2);
            let seed = seed ^ index as u64;
            let data = match (seed >> 8 ^ seed) % 4 {
                0 => Data::Unit,
                1 => Data::Newtype(child(seed, values, budget).into()),
                2 => Data::Tuple(items(seed, seed % 3, values, budget)),
                _ => Data::Struct(fields(seed, values, budget)),
            };
            Any::Variant(["E", "F"][other as usize % 2], index, data)
        }
    }
}

impl Serialize for Any {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        macro_rules! all {
            ($start:expr, $parts:expr, |$compound:ident, $part:pat_param| $each:expr) => {{
                let mut $compound = $start?;
                for $part in $parts {
                    $each?;
                }
                $compound.end()
            }};
        }
        match self {
            Self::Leaf(leaf) => leaf.serialize(serializer),
            Self::Option(option) => option.serialize(serializer),
            Self::Newtype(inner) => serializer.serialize_newtype_struct("Newtype", inner),
            Self::Seq(items, known) => {
                all!(serializer.serialize_seq(known.then_some(items.len())), items, |seq, item| seq
                    .serialize_element(item))
            }
            Self::Tuple(items, false) => {
                all!(serializer.serialize_tuple(items.len()), items, |tuple, item| tuple.serialize_element(item))
            }
            Self::Tuple(items, true) => {
                all!(serializer.serialize_tuple_struct("Tuple", items.len()), items, |tuple, item| tuple
                    .serialize_field(item))
            }
            Self::Map(entries) => {
                all!(serializer.serialize_map(None), entries, |map, (key, value)| map.serialize_entry(key, value))
            }
            Self::Struct(name, fields) => {
                all!(serializer.serialize_struct(name, fields.len()), fields, |record, (name, value)| record
                    .serialize_field(name, value))
            }
            Self::Variant(name, index, data) => {
                let (number, variant) = (*index as u32, NAMES[*index]);
                match data {
                    Data::Unit => serializer.serialize_unit_variant(name, number, variant),
                    Data::Newtype(inner) => serializer.serialize_newtype_variant(name, number, variant, inner),
                    Data::Tuple(items) => all!(
                        serializer.serialize_tuple_variant(name, number, variant, items.len()),
                        items,
                        |tuple, item| tuple.serialize_field(item)
                    ),
                    Data::Struct(fields) => all!(
                        serializer.serialize_struct_variant(name, number, variant, fields.len()),
                        fields,
                        |record, (name, value)| record.serialize_field(name, value)
                    ),
                }
            }
        }
    }
}

/// Asks for the value as its type would, and fails on any difference.
#[derive(Clone, Copy)]
pub enum Expect<'a> {
    Any(&'a Any),
    Items(&'a [Any]),
    Fields(&'a Fields),
}

fn require<E: de::Error>(holds: bool, what: &str) -> Result<(), E> {
    if holds { Ok(()) } else { Err(E::custom(what)) }
}

impl<'de> DeserializeSeed<'de> for &Any {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        match self {
            Any::Leaf(leaf) => leaf.expect(deserializer),
            Any::Option(_) => deserializer.deserialize_option(Expect::Any(self)),
            Any::Newtype(_) => deserializer.deserialize_newtype_struct("Newtype", Expect::Any(self)),
            Any::Seq(items, _) => deserializer.deserialize_seq(Expect::Items(items)),
            Any::Tuple(items, _) => deserializer.deserialize_tuple(items.len(), Expect::Items(items)),
            Any::Map(_) => deserializer.deserialize_map(Expect::Any(self)),
            Any::Struct(name, fields) => deserializer.deserialize_struct(name, NAMES, Expect::Fields(fields)),
            Any::Variant(name, ..) => deserializer.deserialize_enum(name, NAMES, Expect::Any(self)),
        }
    }
}

impl<'de> Visitor<'de> for Expect<'_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the saved value")
    }

    fn visit_none<E: de::Error>(self) -> Result<(), E> {
        require(matches!(self, Self::Any(Any::Option(None))), "an unexpected None")
    }

    fn visit_some<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        let Self::Any(Any::Option(Some(inner))) = self else { return require(false, "an unexpected Some") };
        DeserializeSeed::deserialize(&**inner, deserializer)
    }

    fn visit_newtype_struct<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        let Self::Any(Any::Newtype(inner)) = self else { return require(false, "an unexpected newtype") };
        DeserializeSeed::deserialize(&**inner, deserializer)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut seq: A) -> Result<(), A::Error> {
        let Self::Items(items) = self else { return require(false, "an unexpected sequence") };
        items.iter().try_for_each(|item| require(seq.next_element_seed(item)?.is_some(), "too few elements"))?;
        require(seq.next_element::<de::IgnoredAny>()?.is_none(), "too many elements")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        match self {
            Self::Any(Any::Map(entries)) => {
                entries.iter().try_for_each(|(key, value)| {
                    require(map.next_entry_seed(key, value)?.is_some(), "too few entries")
                })?;
                require(map.next_key::<de::IgnoredAny>()?.is_none(), "too many entries")
            }
            Self::Fields(fields) => {
                let mut left: Vec<_> = fields.iter().collect();
                while let Some(name) = map.next_key::<String>()? {
                    let position = left
                        .iter()
                        .position(|field| field.0 == name)
                        .ok_or_else(|| de::Error::custom("an unexpected field"))?;
                    map.next_value_seed(&left.remove(position).1)?;
                }
                require(left.is_empty(), "a missing field")
            }
            _ => require(false, "an unexpected map"),
        }
    }

    fn visit_enum<A: de::EnumAccess<'de>>(self, access: A) -> Result<(), A::Error> {
        use de::VariantAccess;
        let Self::Any(Any::Variant(_, index, data)) = self else { return require(false, "an unexpected enum") };
        let (name, variant) = access.variant::<String>()?;
        require(name == NAMES[*index], "another variant")?;
        match data {
            Data::Unit => variant.unit_variant(),
            Data::Newtype(inner) => variant.newtype_variant_seed(&**inner),
            Data::Tuple(items) => variant.tuple_variant(items.len(), Self::Items(items)),
            Data::Struct(fields) => variant.struct_variant(NAMES, Self::Fields(fields)),
        }
    }
}

impl Any {
    /// The value in the terms of `docs/format.md`, for the Python reader to compare with. Each
    /// value is `[kind, content]`; a number is its type and its little-endian bytes in hex.
    pub fn logical(&self) -> serde_json::Value {
        let seq = |items: &[Self]| json!(["sequence", items.iter().map(Self::logical).collect::<Vec<_>>()]);
        let record = |fields: &Fields| {
            json!([
                "struct",
                fields.iter().map(|(name, value)| json!([["string", name], value.logical()])).collect::<Vec<_>>()
            ])
        };
        match self {
            Self::Leaf(leaf) => leaf.logical(),
            Self::Option(None) => json!(["none", null]),
            Self::Option(Some(inner)) => match inner.logical() {
                nullish if ["none", "unit", "some"].contains(&nullish[0].as_str().unwrap()) => json!(["some", nullish]),
                plain => plain,
            },
            Self::Newtype(inner) => inner.logical(),
            Self::Seq(items, _) | Self::Tuple(items, _) => seq(items),
            Self::Map(entries) => json!([
                "map",
                entries.iter().map(|(key, value)| json!([key.logical(), value.logical()])).collect::<Vec<_>>()
            ]),
            Self::Struct(_, fields) => record(fields),
            Self::Variant(_, index, data) => {
                let (name, content) = (
                    json!(["string", NAMES[*index]]),
                    match data {
                        Data::Unit => None,
                        Data::Newtype(inner) => Some(inner.logical()),
                        Data::Tuple(items) => Some(seq(items)),
                        Data::Struct(fields) => Some(record(fields)),
                    },
                );
                content.map_or(name.clone(), |content| json!(["struct", [[name, content]]]))
            }
        }
    }
}

impl Leaf {
    fn logical(&self) -> serde_json::Value {
        fn hex(bytes: &[u8]) -> String {
            bytes.iter().map(|byte| format!("{byte:02x}")).collect()
        }
        fn numbers<T: serde_hdf5::Element>(numbers: &[T]) -> serde_json::Value {
            json!([
                "sequence",
                numbers
                    .iter()
                    .map(|number| json!([T::TYPE.name(), hex(bytemuck::bytes_of(number))]))
                    .collect::<Vec<_>>()
            ])
        }
        let array =
            |tensor: &Tensor| json!(["array", [tensor.element_type().name(), tensor.shape(), hex(tensor.as_bytes())]]);
        match self {
            Self::Char(char) => json!(["string", char]),
            Self::Text(text) => json!(["string", text]),
            Self::Bytes(bytes) => json!(["bytes", hex(bytes)]),
            Self::Unit(()) => json!(["unit", null]),
            Self::Floats(floats) => numbers(floats),
            Self::Point(point) => numbers(point),
            Self::Rows(rows) => json!(["sequence", rows.iter().map(|row| numbers(row)).collect::<Vec<_>>()]),
            Self::Matrix(matrix) => array(&matrix.clone().into()),
            Self::Tensor(tensor) => array(tensor),
            Self::Sparse(vector) => json!(["sparse", [vector.dim(), vector.indices(), numbers(vector.values())]]),
            number => json!([
                format!("{number:?}").split('(').next().unwrap().to_lowercase(),
                hex(&bincode::serialize(number).unwrap())
            ]),
        }
    }
}

//! The elements of an array of any type, one at a time.

use half::{bf16, f16};
use serde_hdf5::{ElementType, Entry, Error, Tensor, Value};

use crate::terminal::{Escaped, counted};

/// The characters of a string that a summary shows.
const PREVIEW: usize = 60;

#[derive(Clone, Copy, PartialEq)]
pub enum Scalar {
    Bool(bool),
    /// Whether it is negative, and its magnitude.
    Integer(bool, u128),
    /// Kept apart from doubles, so that it prints in its own shortest form.
    Single(f32),
    Double(f64),
    Complex64(f32, f32),
    Complex128(f64, f64),
}

impl Scalar {
    /// Its real and imaginary parts, rounded if need be.
    pub fn parts(self) -> (f64, f64) {
        match self {
            Self::Bool(truth) => (u8::from(truth).into(), 0.0),
            Self::Integer(negative, size) => (if negative { -(size as f64) } else { size as f64 }, 0.0),
            Self::Single(number) => (number.into(), 0.0),
            Self::Double(number) => (number, 0.0),
            Self::Complex64(real, imaginary) => (real.into(), imaginary.into()),
            Self::Complex128(real, imaginary) => (real, imaginary),
        }
    }
}

/// A tensor's elements in row-major order. A long double is rounded to a double.
pub fn scalars(tensor: Tensor) -> Result<Box<dyn Iterator<Item = Scalar>>, Error> {
    macro_rules! each {
        ($ty:ty, $make:expr) => {
            Box::new(tensor.into_vec::<$ty>()?.into_iter().map($make))
        };
    }
    macro_rules! pairs {
        ($ty:ty, $make:expr) => {{
            let parts: Vec<[$ty; 2]> = bytemuck::pod_collect_to_vec(tensor.as_bytes());
            Box::new(parts.into_iter().map(|[real, imaginary]| $make(real, imaginary)))
        }};
    }
    fn signed(number: impl Into<i128>) -> Scalar {
        let number = number.into();
        Scalar::Integer(number < 0, number.unsigned_abs())
    }
    fn unsigned(number: impl Into<u128>) -> Scalar {
        Scalar::Integer(false, number.into())
    }
    Ok(match tensor.element_type() {
        ElementType::Bool => each!(bool, Scalar::Bool),
        ElementType::I8 => each!(i8, signed),
        ElementType::I16 => each!(i16, signed),
        ElementType::I32 => each!(i32, signed),
        ElementType::I64 => each!(i64, signed),
        ElementType::I128 => each!(i128, signed),
        ElementType::U8 => each!(u8, unsigned),
        ElementType::U16 => each!(u16, unsigned),
        ElementType::U32 => each!(u32, unsigned),
        ElementType::U64 => each!(u64, unsigned),
        ElementType::U128 => each!(u128, unsigned),
        ElementType::F16 => each!(f16, |number| Scalar::Single(number.into())),
        ElementType::Bf16 => each!(bf16, |number| Scalar::Single(number.into())),
        ElementType::F32 => each!(f32, Scalar::Single),
        ElementType::Complex64 => pairs!(f32, Scalar::Complex64),
        ElementType::Complex128 => pairs!(f64, Scalar::Complex128),
        _ => each!(f64, Scalar::Double),
    })
}

impl std::fmt::Display for Scalar {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Bool(truth) => truth.fmt(f),
            Self::Integer(negative, size) => write!(f, "{}{size}", if negative { "-" } else { "" }),
            Self::Single(number) => write!(f, "{number:?}"),
            Self::Double(number) => write!(f, "{number:?}"),
            Self::Complex64(real, imaginary) => write!(f, "{real:?}{imaginary:+?}i"),
            Self::Complex128(real, imaginary) => write!(f, "{real:?}{imaginary:+?}i"),
        }
    }
}

/// A number, a string, a link or an empty value in a few words, safe for a terminal.
pub fn preview(entry: &Entry<'_>) -> Result<String, Error> {
    fn words(value: &Value) -> String {
        match value.content() {
            Value::None => "none".into(),
            Value::Unit => "()".into(),
            Value::Some(inner) => format!("some({})", words(inner)),
            Value::String(text) => {
                let end = text.char_indices().nth(PREVIEW).map_or(text.len(), |(end, _)| end);
                format!("\"{}\"{}", Escaped(&text[..end].replace('"', "\\\"")), if end < text.len() { "…" } else { "" })
            }
            Value::Bytes(bytes) => counted(bytes.len() as u64, "byte"),
            Value::Link(path) => format!("-> {}", Escaped(path)),
            // A number that is no member of its enum.
            other => serde_json::to_string(other).map_or_else(|_| "?".into(), |text| Escaped(&text).to_string()),
        }
    }
    if entry.element_type().is_some() && entry.shape().is_some_and(|shape| shape.is_empty()) {
        return Ok(scalars(entry.get()?)?.map(|number| number.to_string()).collect());
    }
    entry.get().map(|value| words(&value))
}

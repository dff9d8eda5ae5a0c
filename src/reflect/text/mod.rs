//! Values that are given as text, for [`Reflect::set_parameter_from_str`](super::Reflect).
//!
//! The text is not parsed ahead, because only the type that asks knows whether `007` is a number or
//! `a,b` a sequence. `deserializer` answers each request from a piece of the text, and `syntax`
//! cuts a piece into smaller ones.

mod access;
mod arrays;
mod deserializer;
mod syntax;

use serde::Deserialize;

pub(super) use arrays::parse_tensor;
pub use deserializer::TextDeserializer;

use crate::base::error::Result;
use crate::value::{Value, for_each_scalar};

/// Parses text as the same sort of value as `model`, where the type itself cannot be asked.
pub(super) fn parse_like(model: &Value, text: &str) -> Result<Value> {
    let model = model.content();
    let deserializer = TextDeserializer::new(text);
    macro_rules! try_scalar {
        ($variant:ident, $ty:ty) => {
            if let Value::$variant(_) = model {
                return <$ty>::deserialize(deserializer).map(Value::$variant);
            }
        };
    }
    for_each_scalar!(try_scalar);

    match model {
        Value::String(_) => Ok(Value::from(text)),
        Value::Tensor(tensor) if !tensor.is_empty() => {
            let mut parsed = parse_tensor(text)?.into_type(tensor.element_type())?;
            parsed.form = tensor.form;
            Ok(Value::Tensor(parsed))
        }
        Value::Sequence(elements) if elements.iter().all(is_string) && !elements.is_empty() => {
            let strings = Vec::<String>::deserialize(deserializer)?;
            Ok(Value::Sequence(
                strings.into_iter().map(Value::String).collect(),
            ))
        }
        Value::Sequence(_) | Value::Tensor(_) => {
            Vec::deserialize(deserializer).map(Value::Sequence)
        }
        _ => Value::deserialize(deserializer),
    }
}

fn is_string(value: &Value) -> bool {
    matches!(value, Value::String(_))
}

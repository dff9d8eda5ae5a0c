//! A JSON file as a value, with its lists of numbers as arrays.

use std::path::Path;

use serde_hdf5::{ElementType, Tensor, Value};

use crate::failure::{Failure, Result};

pub fn file(path: &Path) -> Result<Value> {
    let text = std::fs::read_to_string(path).map_err(|cause| Failure::in_file(path, cause))?;
    let value = serde_json::from_str(&text).map_err(|cause| Failure::in_file(path, cause))?;
    match too_wide(&text) {
        Some(integer) => Err(Failure::in_file(path, format_args!("the integer {integer} does not fit in 64 bits"))),
        None => Ok(typed(value)),
    }
}

/// The first integer in valid JSON that serde_json has rounded to a float.
fn too_wide(json: &str) -> Option<&str> {
    let (mut in_string, mut is_escaped) = (false, false);
    let ends_token = |c: char| {
        let was_in_string = in_string;
        in_string ^= c == '"' && !is_escaped;
        is_escaped = in_string && c == '\\' && !is_escaped;
        was_in_string || !(c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '+'))
    };
    json.split(ends_token).find(|token| {
        let is_integer = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
        is_integer && token.parse::<i64>().is_err() && token.parse::<u64>().is_err()
    })
}

/// Gives integers one type where they fit, whatever their sign, and gathers arrays.
fn typed(value: Value) -> Value {
    match value {
        Value::U64(number) => i64::try_from(number).map_or(value, Value::I64),
        Value::Struct(fields) => Value::Struct(fields.into_iter().map(|(name, field)| (name, typed(field))).collect()),
        Value::Map(entries) => Value::Map(entries.into_iter().map(|(key, value)| (key, typed(value))).collect()),
        Value::Sequence(items) => {
            let items: Vec<_> = items.into_iter().map(typed).collect();
            let array = [ElementType::I64, ElementType::U64, ElementType::F64].iter().find_map(|&ty| stack(&items, ty));
            array.map_or(Value::Sequence(items), Value::Tensor)
        }
        other => other,
    }
}

/// Numbers, or arrays of one shape, as one array of a type that holds them all exactly.
fn stack(items: &[Value], ty: ElementType) -> Option<Tensor> {
    let (mut inner, mut bytes) = (None, Vec::new());
    for item in items {
        let tensor = match item {
            Value::I64(number) => Tensor::new([], vec![*number]).ok()?,
            Value::U64(number) => Tensor::new([], vec![*number]).ok()?,
            Value::F64(number) => Tensor::new([], vec![*number]).ok()?,
            Value::Tensor(tensor) => tensor.clone(),
            _ => return None,
        };
        // A float stays one even if it is whole.
        let is_narrowed = tensor.element_type() == ElementType::F64 && ty != ElementType::F64;
        if is_narrowed || inner.get_or_insert_with(|| tensor.shape().to_vec()) != tensor.shape() {
            return None;
        }
        bytes.extend_from_slice(tensor.into_type(ty).ok()?.as_bytes());
    }
    Tensor::from_bytes(ty, [vec![items.len()], inner?].concat(), &bytes).ok()
}

//! A JSON file as a value, with its lists of numbers as arrays.

use std::fs;
use std::path::Path;

use serde_hdf5::{ElementType, Tensor, Value};

use crate::failure::{Failure, Result};

/// A list becomes an array of the first of these types that holds all of its numbers exactly.
const ARRAY_TYPES: [ElementType; 3] = [ElementType::I64, ElementType::U64, ElementType::F64];

const NON_FINITE: [&str; 2] = ["NaN", "Infinity"];
/// serde_json refuses to open the list or the object that would be at this level.
const MAX_DEPTH: usize = 128;

pub fn read(file: &Path) -> Result<Value> {
    let text = fs::read_to_string(file).map_err(|cause| Failure::in_file(file, cause))?;
    // Programs on Windows often start a text file with a byte order mark.
    let text = text.trim_start_matches('\u{feff}');
    let value =
        serde_json::from_str(text).map_err(|error| Failure::in_file(file, cause(&error, text)))?;
    if let Some(integer) = first_too_wide_integer(text) {
        let cause = format!("the integer {integer} does not fit in 64 bits");
        return Err(Failure::in_file(file, cause));
    }
    Ok(with_arrays(value))
}

/// What is wrong with the text, where serde_json's own words would not tell.
fn cause(error: &serde_json::Error, text: &str) -> String {
    let (line, column) = (error.line(), error.column());
    let line_text = text
        .split('\n')
        .nth(line.saturating_sub(1))
        .unwrap_or_default();
    let rest = line_text
        .get(column.saturating_sub(1)..)
        .unwrap_or_default();
    if let Some(word) = NON_FINITE.iter().find(|word| rest.starts_with(*word)) {
        return format!(
            "JSON has no `{word}`, which Python writes all the same, at line {line} column {column}; \
             replace it with `null`"
        );
    }
    if error.to_string().starts_with("recursion limit exceeded") {
        return format!(
            "lists and objects reach the limit of {MAX_DEPTH} levels at line {line} column {column}"
        );
    }
    error.to_string()
}

/// The first integer in valid JSON that serde_json has silently rounded to a float.
fn first_too_wide_integer(json: &str) -> Option<&str> {
    let is_in_number = |c: char| c.is_ascii_digit() || matches!(c, '-' | '+' | '.' | 'e' | 'E');
    let mut rest = json;
    loop {
        let start = rest.find(|c: char| c == '"' || c == '-' || c.is_ascii_digit())?;
        rest = &rest[start..];
        if let Some(string) = rest.strip_prefix('"') {
            rest = after_string(string);
            continue;
        }
        let len = rest.find(|c| !is_in_number(c)).unwrap_or(rest.len());
        let (number, after) = rest.split_at(len);
        let is_integer = !number.contains(['.', 'e', 'E']);
        if is_integer && number.parse::<i64>().is_err() && number.parse::<u64>().is_err() {
            return Some(number);
        }
        rest = after;
    }
}

/// What follows the closing quote, given the text after the opening one.
fn after_string(text: &str) -> &str {
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        if c == '"' {
            break;
        }
        if c == '\\' {
            chars.next();
        }
    }
    chars.as_str()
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
            for element_type in ARRAY_TYPES {
                if let Some(array) = stack(&items, element_type) {
                    return Value::Tensor(array);
                }
            }
            Value::Sequence(items)
        }
        other => other,
    }
}

/// Numbers, or arrays of one shape, as one array, if `element_type` holds them all exactly.
fn stack(items: &[Value], element_type: ElementType) -> Option<Tensor> {
    let row_shape = as_tensor(items.first()?)?.shape().to_vec();
    let mut bytes = Vec::new();
    for item in items {
        let row = as_tensor(item)?;
        // A float stays a float even if it is whole.
        let is_narrowed =
            row.element_type() == ElementType::F64 && element_type != ElementType::F64;
        if is_narrowed || row.shape() != row_shape {
            return None;
        }
        let row = row.into_type(element_type).ok()?;
        bytes.extend_from_slice(row.as_bytes());
    }
    let mut shape = vec![items.len()];
    shape.extend(row_shape);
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

//! Reading a JSON file, and refusing what would not arrive as it is written.

use std::path::Path;
use std::{fmt, fs};

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::cli::failure::{Failure, Result};

/// Programs on Windows often start a text file with it.
pub const BYTE_ORDER_MARK: &str = "\u{feff}";
const NON_FINITE: [&str; 2] = ["NaN", "Infinity"];
/// serde_json refuses to open the list or the object that would be at this level.
const MAX_DEPTH: usize = 128;

/// The text of a file that holds one valid JSON value.
pub fn read(file: &Path) -> Result<String> {
    let mut text = fs::read_to_string(file).map_err(|cause| Failure::in_file(file, cause))?;
    let marks_len = text.len() - text.trim_start_matches(BYTE_ORDER_MARK).len();
    text.drain(..marks_len);
    if let Err(error) = serde_json::from_str::<Checked>(&text) {
        return Err(Failure::in_file(file, cause(&error, &text)));
    }
    if let Some(integer) = first_too_wide_integer(&text) {
        let cause = format!("the integer {integer} does not fit in 64 bits");
        return Err(Failure::in_file(file, cause));
    }
    Ok(text)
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

/// Any JSON value, which is parsed as strictly as a `Value` is, and dropped.
///
/// serde_json checks neither the depth nor the range of numbers for `IgnoredAny`.
struct Checked;

impl<'de> Deserialize<'de> for Checked {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($method:ident($($ty:ty)?)),*) => {$(
        fn $method<E>(self $(, _: $ty)?) -> Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de> Visitor<'de> for Checked {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    accept!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self) = items.next_element()? {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self, A::Error> {
        while let Some((Self, Self)) = members.next_entry()? {}
        Ok(self)
    }
}

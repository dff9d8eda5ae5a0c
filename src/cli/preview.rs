//! A value in a few words, as `tree` and `diff` show it.

use serde_hdf5::{Entry, EntryKind, Result, Value};

use crate::cli::scalar::scalars;
use crate::cli::terminal::{TerminalSafe, counted};

/// How many characters of a string are shown.
const MAX_CHARACTERS: usize = 60;

/// A number, a string, a link or an empty value, safe for a terminal.
pub fn preview(entry: &Entry<'_>) -> Result<String> {
    if entry.element_type().is_some() && entry.shape() == Some(Vec::new()) {
        let number = scalars(entry.get()?)?;
        return Ok(number.map(|number| number.to_string()).collect());
    }
    Ok(preview_value(&entry.get()?))
}

/// The same for a value that is in memory.
pub fn preview_value(value: &Value) -> String {
    match value.content() {
        Value::None => "none".into(),
        Value::Unit => "()".into(),
        Value::Some(inner) => format!("some({})", preview_value(inner)),
        Value::String(text) => quoted_start(text),
        Value::Bytes(bytes) => counted(bytes.len() as u64, "byte"),
        Value::Link(path) => format!("-> {}", TerminalSafe(path)),
        // For example, a number that is no member of its enum.
        other => match serde_json::to_string(other) {
            Ok(json) => TerminalSafe(&json).to_string(),
            Err(_) => "?".into(),
        },
    }
}

fn quoted_start(text: &str) -> String {
    let start: String = text.chars().take(MAX_CHARACTERS).collect();
    let ellipsis = if start.len() < text.len() { "…" } else { "" };
    format!(
        "\"{}\"{ellipsis}",
        TerminalSafe(&start.replace('"', "\\\""))
    )
}

/// A shape such as `[3, 4]`, or nothing if there is none.
pub fn shape_text(shape: Option<&[usize]>) -> String {
    match shape {
        Some(shape) => format!("{shape:?}"),
        None => String::new(),
    }
}

/// The word for a kind of value.
pub fn kind_name(kind: EntryKind) -> &'static str {
    match kind {
        EntryKind::None => "none",
        EntryKind::Unit => "unit",
        EntryKind::Some => "some",
        EntryKind::Number => "number",
        EntryKind::String => "string",
        EntryKind::Bytes => "bytes",
        EntryKind::Array => "array",
        EntryKind::Sequence => "list",
        EntryKind::Struct => "group",
        EntryKind::Map => "map",
        EntryKind::SparseVector => "sparse vector",
        EntryKind::SparseMatrix => "sparse matrix",
        EntryKind::Link => "link",
    }
}

/// The last segment of a path, which is a member's name as [`Entry::entry`] takes it.
pub fn last_segment(path: &str) -> &str {
    match path.rsplit_once('/') {
        Some((_, last)) => last,
        None => path,
    }
}

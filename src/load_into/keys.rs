//! Finding the entries of the value's map among those of the file's.

use std::collections::HashMap;

use super::parts::{Members, Part};
use crate::base::error::Result;
use crate::value::Value;

/// The name that the entry of a map has in a path, if its key is text or a whole number.
pub(super) fn key_text(key: &Value) -> Option<String> {
    match key {
        Value::String(text) => Some(text.clone()),
        Value::F16(_) | Value::Bf16(_) | Value::F32(_) | Value::F64(_) => None,
        _ => key.as_i128().map(|number| number.to_string()),
    }
}

/// The names of the stored entries whose keys are anything else, such as tuples.
///
/// A `Value` has no hash, so they are grouped by how it prints.
pub(super) struct OtherKeys(HashMap<String, Vec<(Value, String)>>);

impl OtherKeys {
    pub(super) fn among(stored: &Members<'_>) -> Result<Self> {
        let mut keys = HashMap::<_, Vec<_>>::new();
        for (name, part) in stored {
            if let Part::Stored(entry) = part
                && let Some(key) = entry.key::<Value>()?
                && key_text(&key).is_none()
            {
                let alike = keys.entry(format!("{key:?}")).or_default();
                alike.push((key, name.clone()));
            }
        }
        Ok(Self(keys))
    }

    pub(super) fn name_of(&self, key: &Value) -> Option<&str> {
        let alike = self.0.get(&format!("{key:?}"))?;
        let (_, name) = alike.iter().find(|(stored, _)| stored == key)?;
        Some(name)
    }
}

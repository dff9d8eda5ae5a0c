//! Finding the entries of the value's map among those of the file's.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::path::Name;
use crate::base::error::Result;
use crate::de::Deserializer;
use crate::node::Cursor;
use crate::options::Options;
use crate::value::Value;

/// The name that the entry of a map has in a path, if its key is text or a whole number.
pub(super) fn key_text(key: &Value) -> Option<Rc<str>> {
    match key {
        Value::String(text) => Some(text.as_str().into()),
        Value::F16(_) | Value::Bf16(_) | Value::F32(_) | Value::F64(_) => None,
        _ => Some(key.as_i128()?.to_string().into()),
    }
}

/// The names of the stored entries whose keys are anything else, such as tuples.
///
/// A `Value` has no order, so they are grouped by how it prints.
#[derive(Clone, Default)]
pub(super) struct OtherKeys(BTreeMap<String, Vec<(Value, Rc<str>)>>);

impl OtherKeys {
    /// Notes the key of the stored entry that has this name.
    pub(super) fn add(&mut self, key: Cursor, name: &Rc<str>) -> Result<()> {
        let key: Value = Deserializer::at(key, Options::new().depth()).load()?;
        if key_text(&key).is_none() {
            let alike = self.0.entry(format!("{key:?}")).or_default();
            alike.push((key, name.clone()));
        }
        Ok(())
    }

    /// The names that the value's entry at `index` has in the value, and may have in the file.
    pub(super) fn names_of(&self, key: &Value, index: usize) -> (Name, Option<Rc<str>>) {
        match key_text(key) {
            Some(text) => (Name::Text(text.clone()), Some(text)),
            None => (Name::Position(index), self.stored_name(key)),
        }
    }

    fn stored_name(&self, key: &Value) -> Option<Rc<str>> {
        let alike = self.0.get(&format!("{key:?}"))?;
        let (_, name) = alike.iter().find(|(stored, _)| stored == key)?;
        Some(name.clone())
    }
}

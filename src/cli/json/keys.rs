//! Whether a map can be written as a JSON object.

use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_hdf5::{Entry, Result, Value};
use xxhash_rust::xxh3::xxh3_128;

/// Whether the keys of a map are distinct strings or integers, as the names in an object must be.
pub fn has_plain_keys(map: &Entry<'_>) -> Result<bool> {
    // A walk over the members would count the map toward the limits for a second time.
    let check: KeyCheck = map.get()?;
    Ok(check.are_plain)
}

/// This type loads the keys of a map, and skips its values.
struct KeyCheck {
    are_plain: bool,
}

impl<'de> Deserialize<'de> for KeyCheck {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self { are_plain: true })
    }
}

impl<'de> Visitor<'de> for KeyCheck {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        // Digests take less memory than the names would.
        let mut seen = HashSet::new();
        while let Some((key, IgnoredAny)) = map.next_entry()? {
            self.are_plain &= match name_of(&key) {
                Some(name) => seen.insert(xxh3_128(name.as_bytes())),
                None => false,
            };
        }
        Ok(self)
    }
}

/// The name that a string or an integer has in a JSON object.
fn name_of(key: &Value) -> Option<String> {
    // serde would write a link as a string too.
    if matches!(key, Value::Link(_)) {
        return None;
    }
    match serde_json::to_value(key).ok()? {
        serde_json::Value::String(text) => Some(text),
        serde_json::Value::Number(number) if !number.is_f64() => Some(number.to_string()),
        _ => None,
    }
}

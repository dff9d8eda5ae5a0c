//! Matching the value's map with one that is stored as keys and values, in a few bytes for each entry.
//!
//! [`Members`](super::members::Members) can do more, and takes far more memory than such an entry does.

use std::rc::Rc;

use xxhash_rust::xxh3::xxh3_128;

use super::keys::key_text;
use super::part::Part;
use super::path::{Name, Path};
use crate::base::error::Result;
use crate::format::names;
use crate::node::MapView;
use crate::value::Value;

/// Where the file has each entry of the value's map.
pub(super) struct MatchedMap {
    stored: MapView,
    path: Path,
    /// They are in the order of the value's entries.
    positions: Vec<Option<u32>>,
    /// The paths of the stored entries that the value has no place for.
    pub unused: Vec<String>,
}

/// A stored key by its hash, which is long enough to stand for it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct IndexedKey {
    hash: [u8; 16],
    position: u32,
}

impl MatchedMap {
    /// It is `None` unless all keys are text or whole numbers, and match as they are or not at all.
    pub(super) fn new(
        part: &Part,
        keys: impl Iterator<Item = Result<Value>>,
    ) -> Result<Option<Self>> {
        let Some(value) = part.bare()? else {
            return Ok(None);
        };
        let Some(stored) = part.locate(value.map())? else {
            return Ok(None);
        };
        let Some(index) = part.locate(index_of(&stored))? else {
            return Ok(None);
        };

        let mut is_used = vec![false; stored.len()];
        let mut positions = Vec::with_capacity(keys.size_hint().0);
        for key in keys {
            let Some(text) = key_text(&key?) else {
                return Ok(None);
            };
            let hash = hash_of(&text);
            let found = index.binary_search_by_key(&hash, |key| key.hash).ok();
            let position = found.map(|found| index[found].position);
            if let Some(position) = position {
                is_used[position as usize] = true;
            }
            positions.push(position);
        }

        let has_missing = positions.contains(&None);
        let mut unused = Vec::new();
        for position in (0..stored.len()).filter(|&position| !is_used[position]) {
            let text = part
                .locate(stored.keys.get(position).key_text())?
                .unwrap_or_default();
            // A missing key may be its dotted prefix.
            if has_missing && text.contains(names::DOT) {
                return Ok(None);
            }
            unused.push(part.path.join(Name::Text(text.into())).to_string());
        }
        Ok(Some(Self {
            stored,
            path: part.path.clone(),
            positions,
            unused,
        }))
    }

    /// What the file has for the value's entry at `index`, whose name in a path is `name`.
    pub(super) fn part(&self, index: usize, name: &Rc<str>) -> Option<Part> {
        let value = self.stored.values.get(self.positions[index]? as usize);
        Some(Part::stored(
            self.path.join(Name::Text(name.clone())),
            value,
        ))
    }
}

/// The keys in the order of their hashes. It is `None` if two read the same, or if one has no text.
fn index_of(map: &MapView) -> Result<Option<Vec<IndexedKey>>> {
    let Ok(len) = u32::try_from(map.len()) else {
        return Ok(None);
    };
    let mut index = Vec::new();
    for position in 0..len {
        let Some(text) = map.keys.get(position as usize).key_text()? else {
            return Ok(None);
        };
        let hash = hash_of(&text);
        index.push(IndexedKey { hash, position });
    }
    index.shrink_to_fit();
    index.sort_unstable();
    let has_twins = index.windows(2).any(|pair| pair[0].hash == pair[1].hash);
    Ok((!has_twins).then_some(index))
}

fn hash_of(key: &str) -> [u8; 16] {
    xxh3_128(key.as_bytes()).to_le_bytes()
}

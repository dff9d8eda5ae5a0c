//! Telling the index of a sharded model from any other JSON, by how its `weight_map` starts.

use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};

use super::json_input::BYTE_ORDER_MARK;

/// Whether a file is a JSON object whose member `weight_map` maps names to names.
///
/// It reads no further than that map's first entry. The import parses and checks the rest.
pub fn is_shard_index(path: &Path) -> bool {
    let Ok(file) = File::open(path) else {
        return false;
    };
    let mut reader = BufReader::new(file);
    let mark = BYTE_ORDER_MARK.as_bytes();
    if reader.fill_buf().is_ok_and(|start| start.starts_with(mark)) {
        reader.consume(mark.len());
    }

    let mut is_index = false;
    let search = Search {
        level: Level::Root,
        is_index: &mut is_index,
    };
    // serde_json takes a visitor that stops early for a failure, so only the flag tells.
    let _ = search.deserialize(&mut serde_json::Deserializer::from_reader(reader));
    is_index
}

struct Search<'a> {
    level: Level,
    is_index: &'a mut bool,
}

/// The object that is being read.
#[derive(PartialEq)]
enum Level {
    Root,
    WeightMap,
}

impl<'de> DeserializeSeed<'de> for Search<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Search<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        if self.level == Level::WeightMap {
            map.next_entry::<String, String>()?;
            *self.is_index = true;
            return Ok(());
        }
        while let Some(key) = map.next_key::<String>()? {
            if key == "weight_map" {
                self.level = Level::WeightMap;
                return map.next_value_seed(self);
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}

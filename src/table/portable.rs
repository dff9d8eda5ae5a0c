//! A table in other serde formats, where it is the sequence of its rows.

use std::fmt;

use serde::de::{self, SeqAccess, Visitor};
use serde::ser::{self, SerializeSeq};

use super::{Remaining, Table, collect};
use crate::base::error::Result;
use crate::options::Options;
use crate::value::{Value, from_value};

/// How much of a table is held a second time.
const BATCH_BYTES: usize = 1 << 20;

pub(super) fn serialize<S: ser::Serializer>(
    table: &Table,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let failed = <S::Error as ser::Error>::custom;
    let options = Options::new();
    let mut sequence = serializer.serialize_seq(Some(table.len()))?;
    let mut remaining = Remaining::of(table);
    while remaining.rows() > 0 {
        let batch = remaining.take_batch(BATCH_BYTES, &options);
        let batch = batch.map_err(failed)?;
        for row in batch.view().map_err(failed)?.rows() {
            sequence.serialize_element(&Value::of_row(row).map_err(failed)?)?;
        }
    }
    sequence.end()
}

pub(super) fn deserialize<'de, D: de::Deserializer<'de>>(
    deserializer: D,
) -> Result<Table, D::Error> {
    deserializer.deserialize_seq(RowsVisitor)
}

struct RowsVisitor;

impl<'de> Visitor<'de> for RowsVisitor {
    type Value = Table;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut rows: A) -> Result<Table, A::Error> {
        let mut failure = None;
        let pieces = std::iter::from_fn(|| match rows.next_element::<Value>() {
            Ok(row) => Some(from_value(&Value::Sequence(vec![row?]))),
            Err(error) => {
                failure = Some(error);
                None
            }
        });
        let table = collect::joined(pieces);
        match failure {
            Some(error) => Err(error),
            None => table.map_err(de::Error::custom),
        }
    }
}

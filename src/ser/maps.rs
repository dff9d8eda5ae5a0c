//! serde's serializer for maps.

use serde::{Serialize, ser};

use super::Serializer;
use super::forecast::CollectionKind;
use crate::base::error::{Error, Result, bail};
use crate::column::{ColumnId, OpenList};
use crate::format::names;

pub struct MapSerializer<'a> {
    serializer: &'a mut Serializer,
    keys: OpenList,
    values: ColumnId,
}

impl<'a> MapSerializer<'a> {
    pub(super) fn open(serializer: &'a mut Serializer, len: Option<usize>) -> Result<Self> {
        serializer.enter_container()?;
        let (keys, values) = serializer.store.columns.open_map(serializer.slot);
        serializer
            .forecast
            .open_collection(&serializer.store, CollectionKind::Map, values, len);
        Ok(Self {
            serializer,
            keys,
            values,
        })
    }

    #[cold]
    fn within_last_key(&self, error: Error) -> Error {
        match self.serializer.store.view(self.keys.items).last_key() {
            Some(key) => error.within(names::escape(&key)),
            None => error.within("?"),
        }
    }
}

impl ser::SerializeMap for MapSerializer<'_> {
    type Ok = ();
    type Error = Error;

    #[inline]
    fn serialize_key<T: ?Sized + Serialize>(&mut self, key: &T) -> Result<()> {
        self.serializer.put(self.keys.items, key)
    }

    #[inline]
    fn serialize_value<T: ?Sized + Serialize>(&mut self, value: &T) -> Result<()> {
        self.serializer
            .put(self.values, value)
            .map_err(|error| self.within_last_key(error))
    }

    fn end(self) -> Result<()> {
        let columns = &mut self.serializer.store.columns;
        if columns[self.keys.items].len != columns[self.values].len {
            bail!(
                Invalid,
                "a map gave a key without a value, or a value without a key"
            );
        }
        columns.close_list(self.keys);
        self.serializer.forecast.close_collection();
        Ok(())
    }
}

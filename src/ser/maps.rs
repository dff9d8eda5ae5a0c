//! serde's serializer for maps.

use std::any::TypeId;

use serde::{Serialize, ser};

use super::Serializer;
use super::forecast::CollectionKind;
use crate::base::cast;
use crate::base::error::{Error, Result, bail, error};
use crate::column::{ColumnId, OpenList};
use crate::format::{names, version};

pub struct MapSerializer<'a> {
    serializer: &'a mut Serializer,
    keys: OpenList,
    values: ColumnId,
    /// The row of its first key.
    start: usize,
    key_types: KeyTypes,
}

/// The Rust types of the keys so far. They tell a true map, which may repeat a key, from a struct
/// that serde presents as one because of `flatten` or a tag.
#[derive(Clone, Copy, PartialEq)]
enum KeyTypes {
    NoneYet,
    /// All are a bare `str`, as the names of fields are.
    Names,
    /// Some are, or they differ among themselves, so fields stand beside the entries of a map.
    Mixed,
    /// erased-serde hides them, but for a tag's.
    Hidden,
    /// All are of this other type.
    One(TypeId),
}

impl KeyTypes {
    #[inline]
    fn and<T: ?Sized>(self) -> Self {
        let new = if cast::same::<T, str>() {
            Self::Names
        } else if cast::same::<T, dyn erased_serde::Serialize>() {
            Self::Hidden
        } else {
            Self::One(typeid::of::<T>())
        };
        match self {
            Self::NoneYet => new,
            _ if self == new => self,
            Self::Names if new == Self::Hidden => new,
            _ => Self::Mixed,
        }
    }
}

impl<'a> MapSerializer<'a> {
    pub(super) fn open(serializer: &'a mut Serializer, len: Option<usize>) -> Result<Self> {
        serializer.enter_container()?;
        let (keys, values) = serializer.store.columns.open_map(serializer.slot);
        serializer.forecast.open_collection(
            &serializer.store,
            CollectionKind::Map(keys.items),
            values,
            len,
        );
        Ok(Self {
            start: serializer.store.columns[keys.items].len,
            key_types: KeyTypes::NoneYet,
            serializer,
            keys,
            values,
        })
    }

    /// Ends a map that stands for a struct whose fields are all different.
    pub(crate) fn end_as_struct(self) -> Result<()> {
        self.serializer
            .store
            .columns
            .note_keys_are_fields(self.keys);
        ser::SerializeMap::end(self)
    }

    /// Fails if the fields of a struct would not load again.
    fn check_fields(&self) -> Result<()> {
        let keys = self.serializer.store.view(self.keys.items);
        let keys = keys.slice(self.start..keys.len()).narrow();
        let mut names = Vec::from_iter(keys.rows().filter_map(|key| key.lone().label(0)));
        names.sort_unstable_by_key(|name| (name.len(), *name));
        if let Some(pair) = names.windows(2).find(|pair| pair[0] == pair[1]) {
            let error = error!(
                Invalid,
                "two fields have this name, and one of them is flattened or is an enum's tag"
            );
            return Err(error.within(names::escape(pair[0])));
        }

        // A flattened type leaves its version for all the others to see.
        let versions = names
            .iter()
            .filter_map(|name| version::from_key(name))
            .count();
        if versions > 1 || (versions == 1 && self.key_types == KeyTypes::Mixed) {
            bail!(
                Unsupported,
                "a type with a version cannot be flattened beside a map or another such type"
            );
        }
        Ok(())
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
        self.key_types = self.key_types.and::<T>();
        self.serializer.put(self.keys.items, key)
    }

    #[inline]
    fn serialize_value<T: ?Sized + Serialize>(&mut self, value: &T) -> Result<()> {
        self.serializer
            .put_member(self.values, value)
            .map_err(|error| self.within_last_key(error))
    }

    fn end(self) -> Result<()> {
        if !matches!(self.key_types, KeyTypes::NoneYet | KeyTypes::One(_)) {
            self.check_fields()?;
        }
        let columns = &mut self.serializer.store.columns;
        if columns[self.keys.items].len != columns[self.values].len {
            bail!(
                Invalid,
                "a map gave a key without a value, or a value without a key"
            );
        }
        columns.close_list(self.keys);
        if self.key_types == KeyTypes::Names {
            columns.note_keys_are_fields(self.keys);
        }
        self.serializer.forecast.close_collection();
        Ok(())
    }
}

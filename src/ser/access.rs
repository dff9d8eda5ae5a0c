//! The serializers for what comes in parts: sequences, tuples, maps and structs.

use serde::Serialize;
use serde::ser;

use super::Serializer;
use super::column::{Id, Key, Kind, inside};
use super::recognise::Candidate;
use super::sequence::ListRow;
use super::structs::{NamedRow, RecordRow, name_hash};
use crate::array::crates::{COMPRESSED, SPARSE};
use crate::error::{Error, Result, bail};
use crate::format::names;

/// serde's own arrays end here. A longer tuple is taken for a sequence, not for a record.
const LONGEST_TUPLE: usize = 32;

/// The variant whose data this is, if any, and whether its type went to a pool.
type Variant = Option<(&'static str, bool)>;

#[cold]
fn within_variant(error: Error, variant: Variant) -> Error {
    error.within(variant.map_or("", |variant| variant.0))
}

pub struct Items<'a> {
    serializer: &'a mut Serializer,
    row: ItemsRow,
    variant: Variant,
}

enum ItemsRow {
    List(ListRow),
    Tuple { part: Id, len: usize, given: usize },
}

impl<'a> Items<'a> {
    #[inline]
    pub(super) fn list(serializer: &'a mut Serializer, len: Option<usize>) -> Result<Self> {
        Ok(Self { row: ItemsRow::List(ListRow::open(serializer, len)?), serializer, variant: None })
    }

    #[inline]
    pub(super) fn tuple(serializer: &'a mut Serializer, len: usize, variant: Variant) -> Result<Self> {
        if !(1..=LONGEST_TUPLE).contains(&len) {
            return Self::list(serializer, Some(len)).map(|items| Self { variant, ..items });
        }
        serializer.enter_container()?;
        let part = serializer.store.columns.row(serializer.slot, Key::Tuple(len));
        Ok(Self { serializer, row: ItemsRow::Tuple { part, len, given: 0 }, variant })
    }

    #[inline]
    pub(super) fn tuple_struct(serializer: &'a mut Serializer, name: &'static str, len: usize) -> Result<Self> {
        if !(1..=LONGEST_TUPLE).contains(&len) {
            return Self::list(serializer, Some(len));
        }
        serializer.enter_container()?;
        let NamedRow { part, pooled } = serializer.named_row(Key::Tuple(len), || name_hash(name));
        Ok(Self { serializer, row: ItemsRow::Tuple { part, len, given: 0 }, variant: Some(("", pooled)) })
    }

    #[inline(always)]
    fn push<T: ?Sized + Serialize>(&mut self, value: &T) -> Result<()> {
        let result = match &mut self.row {
            ItemsRow::List(row) => row.push(self.serializer, value),
            ItemsRow::Tuple { part, given, .. } => {
                *given += 1;
                // `close` reports an element too many.
                let Some(&slot) =
                    inside!(self.serializer.store.columns[*part], Kind::Tuple(items) => items.get(*given - 1))
                else {
                    return Ok(());
                };
                self.serializer.put(slot, value).map_err(|error| error.within(*given - 1))
            }
        };
        result.map_err(|error| within_variant(error, self.variant))
    }

    #[inline]
    fn close(self) -> Result<()> {
        match self.row {
            ItemsRow::List(row) => row.close(self.serializer)?,
            ItemsRow::Tuple { len, given, .. } if len != given => {
                bail!(Invalid, "a tuple announced {len} elements and gave {given}")
            }
            ItemsRow::Tuple { .. } => {}
        }
        self.serializer.leave(self.variant.is_some_and(|variant| variant.1));
        Ok(())
    }
}

macro_rules! serialize_items {
    ($($name:ident :: $method:ident),*) => {$(
        impl ser::$name for Items<'_> {
            type Ok = ();
            type Error = Error;

            #[inline(always)]
            fn $method<T: ?Sized + Serialize>(&mut self, value: &T) -> Result<()> {
                self.push(value)
            }

            #[inline]
            fn end(self) -> Result<()> {
                self.close()
            }
        }
    )*};
}

serialize_items! {
    SerializeSeq::serialize_element, SerializeTuple::serialize_element,
    SerializeTupleStruct::serialize_field, SerializeTupleVariant::serialize_field
}

pub struct Entries<'a> {
    serializer: &'a mut Serializer,
    slot: Id,
    /// The map's column, and its keys'.
    list: (Id, Id),
    values: Id,
}

impl<'a> Entries<'a> {
    pub(super) fn open(serializer: &'a mut Serializer, len: Option<usize>) -> Result<Self> {
        serializer.enter_container()?;
        let slot = serializer.slot;
        let list = serializer.store.columns.open_list(slot, Key::Map);
        let values = inside!(serializer.store.columns[list.0], Kind::Map(_, _, values) => *values);
        serializer.open_collection(values, len, true);
        Ok(Self { serializer, slot, list, values })
    }

    #[cold]
    fn within_key(&self, error: Error) -> Error {
        let keys = self.serializer.store.view(self.list.1);
        match keys.len().checked_sub(1).map(|last| keys.row(last).narrow()) {
            Some(key) => {
                error.within(key.key_text().map_or_else(|| "?".into(), |key| names::escape(&key).into_owned()))
            }
            None => error,
        }
    }
}

impl ser::SerializeMap for Entries<'_> {
    type Ok = ();
    type Error = Error;

    #[inline]
    fn serialize_key<T: ?Sized + Serialize>(&mut self, key: &T) -> Result<()> {
        self.serializer.put(self.list.1, key)
    }

    #[inline]
    fn serialize_value<T: ?Sized + Serialize>(&mut self, value: &T) -> Result<()> {
        self.serializer.put(self.values, value).map_err(|error| self.within_key(error))
    }

    fn end(self) -> Result<()> {
        let columns = &mut self.serializer.store.columns;
        if columns[self.list.1].len != columns[self.values].len {
            bail!(Invalid, "a map gave a key without a value, or a value without a key");
        }
        columns.close_list(self.slot, self.list);
        self.serializer.collections.pop();
        Ok(())
    }
}

pub struct Fields<'a> {
    serializer: &'a mut Serializer,
    row: RecordRow,
    /// Takes the fields in place of `row`, if this may be an array.
    candidate: Option<Box<Candidate>>,
    /// Whether it is a sparse array, whose parts are laid out together and so stay in memory.
    sparse: bool,
    pooled: bool,
    variant: Variant,
}

impl<'a> Fields<'a> {
    #[inline(always)]
    pub(super) fn of_struct(serializer: &'a mut Serializer, name: &'static str, len: usize) -> Result<Self> {
        serializer.enter_container()?;
        // The name is a constant, so these tests cost nothing at run time.
        let candidate = Candidate::open(serializer, name, len);
        let sparse =
            SPARSE.iter().any(|sparse| sparse.name == name) || COMPRESSED.iter().any(|sparse| sparse.name == name);
        let NamedRow { part, pooled } = match candidate {
            Some(_) => NamedRow { part: serializer.slot, pooled: false },
            None => serializer.named_row(Key::Record(name), || name_hash(name)),
        };
        if sparse {
            serializer.keep_in_memory += 1;
        }
        Ok(Self { serializer, row: RecordRow::new(part), candidate, sparse, pooled, variant: None })
    }

    /// A struct that is no type of its own, and so never nested in itself.
    pub(super) fn nameless(serializer: &'a mut Serializer, variant: Variant) -> Result<Self> {
        serializer.enter_container()?;
        let row = RecordRow::new(serializer.store.columns.row(serializer.slot, Key::Record("")));
        Ok(Self {
            serializer,
            row,
            candidate: None,
            sparse: false,
            pooled: variant.is_some_and(|variant| variant.1),
            variant,
        })
    }

    #[inline(always)]
    fn push<T: ?Sized + Serialize>(&mut self, name: &'static str, value: &T) -> Result<()> {
        let result = match &mut self.candidate {
            Some(candidate) => candidate.field(self.serializer, name, value),
            None => {
                let slot = self.row.field(&mut self.serializer.store.columns, name, || name.into())?;
                self.serializer.put(slot, value)
            }
        };
        result.map_err(|error| within_variant(error.within(names::escape(name)), self.variant))
    }

    #[inline(always)]
    fn close(self) -> Result<()> {
        if let Some(candidate) = self.candidate {
            return candidate.close(self.serializer);
        }
        self.row.close(&mut self.serializer.store.columns);
        self.serializer.keep_in_memory -= usize::from(self.sparse);
        self.serializer.leave(self.pooled);
        Ok(())
    }
}

impl Serializer {
    pub(crate) fn nameless_struct(&mut self) -> Result<Fields<'_>> {
        Fields::nameless(self, None)
    }
}

macro_rules! serialize_fields {
    ($($name:ident),*) => {$(
        impl ser::$name for Fields<'_> {
            type Ok = ();
            type Error = Error;

            #[inline(always)]
            fn serialize_field<T: ?Sized + Serialize>(&mut self, name: &'static str, value: &T) -> Result<()> {
                self.push(name, value)
            }

            #[inline(always)]
            fn end(self) -> Result<()> {
                self.close()
            }
        }
    )*};
}

serialize_fields!(SerializeStruct, SerializeStructVariant);

//! The deserializer that users hold.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use serde::de::Visitor;

use super::{CursorDeserializer, Frame, Purpose, tickets};
use crate::base::cast::lifetime_free;
use crate::base::depth::Depth;
use crate::base::error::{Error, Result};
use crate::base::limits::Budget;
use crate::node::Cursor;
use crate::options::Options;

/// The serde back end, for a `DeserializeSeed` or for one of serde's adapters.
///
/// [`from_file`](crate::from_file) and its kin make one and use it for you. To get hold of one,
/// call [`Entry::deserializer`](crate::Entry::deserializer),
/// [`Value::deserializer`](crate::Value::deserializer) or [`Deserializer::new`].
///
/// ```
/// use serde::Deserialize;
/// use serde_hdf5::{Deserializer, hdf5};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("runs.h5");
///
/// let file = hdf5::File::create(path)?;
/// file.new_dataset_builder().with_data(&[1u8, 2]).create("steps")?;
/// let steps = Vec::<u64>::deserialize(Deserializer::new(&file, "steps")?)?;
/// assert_eq!(steps, [1, 2]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// [`Shared`](crate::Shared) values stay tied behind an adapter that passes on
/// `is_human_readable`, as serde_path_to_error and erased-serde do. The adapter does not see what
/// is inside such a value.
pub struct Deserializer {
    pub(super) cursor: Cursor,
    depth: Depth,
    purpose: Purpose,
    scope: Option<Rc<ReadScope>>,
}

lifetime_free!(Deserializer);

/// Where a value of an open file is, and the limits that each read of it has for itself.
pub(crate) struct ReadScope {
    pub file: Option<PathBuf>,
    pub path: String,
    pub budget: Arc<Budget>,
}

impl Deserializer {
    /// A deserializer for the value that a load starts at.
    pub(crate) fn start(cursor: Cursor, options: &Options) -> Self {
        Self::at(cursor, options.depth())
    }

    #[inline(always)]
    pub(crate) fn at(cursor: Cursor, depth: Depth) -> Self {
        Self {
            cursor,
            depth,
            purpose: Purpose::Value,
            scope: None,
        }
    }

    /// Makes errors name the file and the whole path.
    pub(crate) fn in_scope(mut self, scope: ReadScope) -> Self {
        self.scope = Some(Rc::new(scope));
        self
    }

    /// Another deserializer for the same value.
    pub(super) fn duplicate(&self) -> Self {
        Self {
            cursor: self.cursor.clone(),
            scope: self.scope.clone(),
            ..*self
        }
    }

    pub(crate) fn cursor(&self) -> &Cursor {
        &self.cursor
    }

    pub(crate) fn depth(&self) -> Depth {
        self.depth
    }

    /// Runs `request` on the borrowing form of this deserializer.
    #[inline(always)]
    fn lend<T>(&self, request: impl FnOnce(CursorDeserializer<'_>) -> T) -> T {
        let cursor = self.cursor.as_ref();
        let frame = Frame {
            purpose: self.purpose,
            ..Frame::new(cursor.context, self.depth)
        };
        request(frame.deserializer(cursor.node))
    }

    /// Answers one request within the scope.
    #[inline(always)]
    pub(super) fn answer<T>(mut self, request: impl FnOnce(Self) -> Result<T>) -> Result<T> {
        let Some(scope) = self.scope.take() else {
            return request(self);
        };
        let result = scope.budget.separately(|| request(self));
        result.map_err(|error| error.within(&scope.path).in_any_file(scope.file.as_deref()))
    }
}

impl From<CursorDeserializer<'_>> for Deserializer {
    fn from(borrowed: CursorDeserializer<'_>) -> Self {
        Self {
            purpose: borrowed.frame.purpose,
            ..Self::at(borrowed.cursor().to_owned(), borrowed.depth())
        }
    }
}

macro_rules! forward {
    ($($method:ident($($argument:ident: $ty:ty),*))*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $($argument: $ty,)* visitor: V) -> Result<V::Value> {
            self.answer(|ours| {
                tickets::within_request(|| ours.lend(|lent| lent.$method($($argument,)* visitor)))
            })
        }
    )*};
}

impl<'de> serde::Deserializer<'de> for Deserializer {
    type Error = Error;

    /// This request may fill a buffer that is read afterwards, so its tickets must outlast it.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.answer(|ours| ours.lend(|lent| lent.deserialize_any(visitor)))
    }

    forward! {
        deserialize_ignored_any() deserialize_identifier()
        deserialize_bool() deserialize_f32() deserialize_f64()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_char() deserialize_str() deserialize_string()
        deserialize_bytes() deserialize_byte_buf()
        deserialize_option() deserialize_unit() deserialize_seq() deserialize_map()
        deserialize_unit_struct(name: &'static str)
        deserialize_newtype_struct(name: &'static str)
        deserialize_tuple(len: usize)
        deserialize_tuple_struct(name: &'static str, len: usize)
        deserialize_struct(name: &'static str, fields: &'static [&'static str])
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }

    fn is_human_readable(&self) -> bool {
        self.lend(|lent| lent.is_human_readable())
    }
}

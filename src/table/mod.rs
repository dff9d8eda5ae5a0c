//! The rows of a sequence as columns, for code that does not know their type.
//!
//! [`Entry::table`](crate::Entry::table) reads a [`Table`], and [`Table::new`] makes one from
//! [`Buffers`]. It loads and saves wherever a `Vec` of its rows would, a whole buffer at a time.
//!
//! A table cannot hold [`Shared`](crate::Shared) values, sparse matrices, or a recursive type that
//! is stored as a tree. Reading those is an error.

mod check;
mod collect;
mod form;
mod leaves;
mod load;
mod portable;
mod save;

pub(crate) use save::Remaining;

use serde::{Deserialize, Serialize};

use crate::array::Tensor;
use crate::base::depth::with_stack;
use crate::base::error::Result;
use crate::de::{self, Deserializer};
use crate::ser;

/// Some rows, as buffers that have been checked against each other.
///
/// The values of a field are a table too, and so are the items of lists. Two tables are equal if
/// their buffers are, bit for bit.
///
/// ```
/// use serde_hdf5::table::{Buffers, Field, Table};
/// use serde_hdf5::{Archive, Tensor};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("log.h5");
///
/// let loss = Table::new(Buffers::Optional {
///     mask: vec![true, false, true],
///     values: Box::new(Table::new(Buffers::Numbers(Tensor::from(vec![0.9, 0.4])))?),
/// })?;
/// let fields = vec![Field { name: "loss".into(), mask: None, values: loss }];
/// let log = Table::new(Buffers::Records { len: 3, fields })?;
/// serde_hdf5::to_file(&path, &log)?;
///
/// let archive = Archive::open(&path)?;
/// assert_eq!(archive.get::<Vec<Option<f64>>>("loss")?, [Some(0.9), None, Some(0.4)]);
/// assert_eq!(archive.entry("")?.table(..)?, log);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
///
/// Other serde formats get the sequence of its rows, each as a [`Value`](crate::Value) shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    len: usize,
    buffers: Buffers,
}

/// What the rows of a [`Table`] are.
///
/// No buffer holds filler. An inner table has just the rows that a mask, a tag or an offset leads
/// to, in their order. `offsets` say where each row starts, from 0, and then where the last ends.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Buffers {
    /// So many units. No units at all also stand for no rows of an unknown type.
    Units(usize),
    /// The first axis counts the rows. With more axes, each row is nested sequences of numbers.
    Numbers(Tensor),
    /// Strings.
    Text {
        /// Positions of bytes in `text`.
        offsets: Vec<usize>,
        /// All the strings, back to back.
        text: String,
    },
    /// Options.
    Optional {
        /// Which rows are `Some`.
        mask: Vec<bool>,
        /// What those hold.
        values: Box<Table>,
    },
    /// Sequences of any lengths.
    Lists {
        /// Positions among the `items`.
        offsets: Vec<usize>,
        /// The items of all rows.
        items: Box<Table>,
    },
    /// Maps.
    Maps {
        /// Positions among the `keys`, and among the `values`.
        offsets: Vec<usize>,
        /// The keys of all rows.
        keys: Box<Table>,
        /// Their values.
        values: Box<Table>,
    },
    /// Tuples, with a table for each of their elements. There is at least one.
    Tuples(Vec<Table>),
    /// Structs.
    Records {
        /// The number of rows.
        len: usize,
        /// No two have the same name.
        fields: Vec<Field>,
    },
    /// The values of an enum.
    Enums {
        /// Each row's position in `variants`.
        tags: Vec<u32>,
        /// No two have the same name.
        variants: Vec<Variant>,
    },
    /// Rows of several kinds.
    Mixed {
        /// Each row's position in `parts`.
        tags: Vec<u32>,
        /// The rows of each kind.
        parts: Vec<Table>,
    },
    /// Trait objects of one type.
    Objects {
        /// The type's registered name.
        name: String,
        /// What they hold.
        values: Box<Table>,
    },
    /// Values of a type that declares a version.
    Versioned {
        /// That version.
        version: u32,
        /// What they hold.
        values: Box<Table>,
    },
    /// Values that have one of the file format's forms.
    ///
    /// | `form` | Each row of `values` |
    /// |---|---|
    /// | `bytes` | a sequence of `u8` |
    /// | `tensor`, `matrix`, `ndarray` and the other array forms | [numbers](Self::Numbers) of one shape, or a record of the sequences `shape` and `data` |
    /// | `sparse` | a record of the `u64` `dim` and the sequences `indices` and `values` |
    /// | `sprs-vector` | the same, with `data` in place of `values` |
    /// | `link` | a string |
    /// | `attributed` | a record of `value` and the record `attributes` |
    Formed {
        /// The name of the form.
        form: String,
        /// The values as they are stored.
        values: Box<Table>,
    },
}

/// One field of [`Buffers::Records`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// Its name, not escaped.
    pub name: String,
    /// Which rows have the field. Without a mask, all do.
    pub mask: Option<Vec<bool>>,
    /// Its values in those rows.
    pub values: Table,
}

/// One variant of [`Buffers::Enums`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variant {
    /// Its name, by which it is loaded.
    pub name: String,
    /// The number that stands for it in the file. Where the file shows none, or one of an enum's
    /// does not fit, this is its position.
    pub number: u32,
    /// The data of the rows that are this variant, unless it is a unit variant.
    pub data: Option<Table>,
}

impl Table {
    /// A table that owns `buffers` without copying them.
    ///
    /// # Errors
    /// [`Invalid`](crate::ErrorKind::Invalid) unless they fit together as [`Buffers`] describes.
    pub fn new(buffers: Buffers) -> Result<Self> {
        let len = check::rows_in(&buffers)?;
        Ok(Self { len, buffers })
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Its buffers.
    pub fn buffers(&self) -> &Buffers {
        &self.buffers
    }

    /// Its buffers, without a copy.
    pub fn into_buffers(self) -> Buffers {
        self.buffers
    }

    /// The size of all its buffers, by which a reader can choose how many rows to take at once.
    pub fn memory_bytes(&self) -> usize {
        let own_bytes = match &self.buffers {
            Buffers::Numbers(numbers) => numbers.as_bytes().len(),
            Buffers::Text { offsets, text } => size_of_val(&offsets[..]) + text.len(),
            Buffers::Optional { mask, .. } => mask.len(),
            Buffers::Lists { offsets, .. } | Buffers::Maps { offsets, .. } => {
                size_of_val(&offsets[..])
            }
            Buffers::Records { fields, .. } => {
                let masks = fields.iter().filter_map(|field| field.mask.as_ref());
                masks.map(Vec::len).sum()
            }
            Buffers::Enums { tags, .. } | Buffers::Mixed { tags, .. } => size_of_val(&tags[..]),
            _ => 0,
        };
        let inner = self.inner_tables().into_iter().map(Self::memory_bytes);
        own_bytes + with_stack(|| inner.sum::<usize>())
    }

    fn units(len: usize) -> Self {
        let buffers = Buffers::Units(len);
        Self { len, buffers }
    }

    /// The tables one level down, in the order in which [`Buffers`] lists them.
    fn inner_tables(&self) -> Vec<&Self> {
        match &self.buffers {
            Buffers::Units(_) | Buffers::Numbers(_) | Buffers::Text { .. } => Vec::new(),
            Buffers::Optional { values, .. }
            | Buffers::Lists { items: values, .. }
            | Buffers::Objects { values, .. }
            | Buffers::Versioned { values, .. }
            | Buffers::Formed { values, .. } => vec![values],
            Buffers::Maps { keys, values, .. } => vec![keys, values],
            Buffers::Tuples(parts) | Buffers::Mixed { parts, .. } => parts.iter().collect(),
            Buffers::Records { fields, .. } => fields.iter().map(|field| &field.values).collect(),
            Buffers::Enums { variants, .. } => {
                let data = variants.iter().filter_map(|variant| variant.data.as_ref());
                data.collect()
            }
        }
    }

    /// Whether some row is an option or a unit, so that a `Some` around it makes another value.
    fn is_nullish(&self) -> bool {
        match &self.buffers {
            Buffers::Units(_) | Buffers::Optional { .. } => !self.is_empty(),
            Buffers::Versioned { values, .. } => values.is_nullish(),
            Buffers::Mixed { parts, .. } => parts.iter().any(Self::is_nullish),
            _ => false,
        }
    }
}

impl Serialize for Table {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        ser::if_ours(serializer, |ours| save::native(self, ours))
            .unwrap_or_else(|other| portable::serialize(self, other))
    }
}

impl<'de> Deserialize<'de> for Table {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let native = |ours: Deserializer| {
            let sequence = ours.cursor().clone().bare()?;
            Self::read(&sequence, ours.depth().sequence()?, |len| Ok(0..len))
        };
        de::if_ours(deserializer, native).unwrap_or_else(portable::deserialize)
    }
}

fn count_true(mask: &[bool]) -> usize {
    mask.iter().map(|&is_true| usize::from(is_true)).sum()
}

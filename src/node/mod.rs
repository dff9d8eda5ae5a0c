//! A stored value, read lazily. Our layout, plain HDF5, Shogun's files and `Value` all become these
//! nodes, so that there is one `Deserializer` with one set of conversions and errors.
//!
//! Every node is a column, and a value is a node with a row number. A lone value is row 0.

mod at;
mod columns;
mod describe;
mod numbers;
mod open;
mod paging;
mod path;
mod plain;
pub(crate) mod present;
mod sparse;

pub(crate) use at::{At, Dense, Items};
pub(crate) use numbers::Numbers;
pub(crate) use open::{Origin, Source, dangling, text_attribute};
pub(crate) use sparse::{Compressed, Sparse};

use std::any::Any;
use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use crate::element::{Element, ElementType, Number};
use crate::error::Result;
use crate::format::{Form, Nothing};
use crate::h5::{Access, Padding, Strings};

pub(crate) enum Node {
    Nothing(Nothing),
    /// A null dataspace, which may mean nothing or an empty sequence.
    Null,
    /// A datatype that has a name in a group, and no data.
    NamedType,
    Numbers(Numbers),
    /// Strings as stored, and what fills the end of each.
    Text(Strings, Option<Padding>),
    /// The numbers of an enum, and its members.
    Labels(Numbers, Vec<(String, Number)>),
    /// Sequences of `u8` that were bytes or text.
    Bytes(Form, Rc<Node>),
    /// The bytes of a range of numbers, for the array types that hold theirs so.
    Raw(Rc<Node>, std::ops::Range<usize>),
    /// An array's shape, whose axes of length 1 may be dropped to fit the rank asked for.
    Shape(Vec<usize>),
    Array(Array),
    List(List),
    Tuple(Vec<Rc<Node>>),
    Record(Record),
    /// A sequence of keys and a sequence of values.
    Map(Rc<Node>, Rc<Node>),
    /// A `Some` that does not go without saying.
    Some(Rc<Node>),
    Sparse(Sparse),
    Compressed(Box<Compressed>),
    /// A reference of another tool's, or a soft link that leads nowhere.
    Link(Link),
    /// A link that has the same name as an attribute beside it.
    Ambiguous(Rc<Node>),
    Marked(Mark, Rc<Node>),

    // The rest stand for other nodes, and `At::resolve` passes through them.
    Lazy(Lazy),
    Masked(Masked),
    /// The table of a tree, whose first rows are the roots.
    Tree(Rc<Node>),
    /// Row numbers in the enclosing table.
    Row(Rc<Node>),
    Indirect(Box<dyn Indirect>),
}

/// A column whose rows are found elsewhere.
pub(crate) trait Indirect {
    fn at(&self, row: usize) -> Result<(Rc<Node>, usize)>;
}

impl<F: Fn(usize) -> Result<(Rc<Node>, usize)>> Indirect for F {
    fn at(&self, row: usize) -> Result<(Rc<Node>, usize)> {
        self(row)
    }
}

pub(crate) enum Mark {
    /// The object that the value was read from.
    Origin(Rc<Origin>),
    /// A record of the value's attributes.
    Attributes(Rc<Node>),
    /// The same value as a sparse array, for a type that asks for one.
    Also(Rc<Node>),
    Shared((u64, u64), Rc<SharedValues>),
    /// The stored name of the type, then other names that it may be registered under.
    Type(Vec<String>),
    Version(u32),
}

/// What each shared object has been loaded as, once for each type.
pub(crate) type SharedValues = RefCell<HashMap<(u64, u64), Vec<Box<dyn Any>>>>;

pub(crate) struct Link {
    /// `None` for an object that only references lead to.
    pub path: Box<dyn Fn() -> Result<Option<String>>>,
    pub target: Rc<Node>,
}

pub(crate) struct Lazy {
    load: Box<dyn Fn() -> Result<Rc<Node>>>,
    /// A column is opened once. A lone value is not kept, or a load would end with all of them open.
    kept: Option<OnceCell<Rc<Node>>>,
}

/// A column with a value only where `mask` is true.
pub(crate) struct Masked {
    mask: Rc<Node>,
    /// Each row's position in `inner`, if that holds only the rows that have a value.
    positions: Option<Vec<usize>>,
    inner: Rc<Node>,
    none: Rc<Node>,
}

/// Each row is an array of one shape.
pub(crate) struct Array {
    pub form: Form,
    pub shape: Vec<usize>,
    /// The elements of all rows, from `base` on.
    leaf: Rc<Node>,
    base: usize,
    /// The same elements as arrays of one axis less, unless those would be scalars.
    inner: Option<Rc<Node>>,
    access: Option<Arc<Access>>,
}

/// Each row is a range of the rows of `items`.
pub(crate) struct List {
    /// Where each row starts, then where the last ends.
    offsets: Rc<Node>,
    items: Rc<Node>,
    /// The rows of `items`.
    len: usize,
    access: Option<Arc<Access>>,
}

pub(crate) struct Record {
    pub fields: Vec<Field>,
    pub kind: RecordKind,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RecordKind {
    Ours,
    /// A group of another tool's, which may also be meant as a sequence.
    Group,
    /// A compound, which may also be meant as a tuple.
    Compound,
    /// An array in the shape of some type's struct. Its fields are not places in the file.
    Presented,
}

#[derive(Clone)]
pub(crate) struct Field {
    pub name: Rc<str>,
    pub node: Rc<Node>,
    /// Which rows have the field, unless all do.
    pub has: Option<Rc<Node>>,
    pub is_attribute: bool,
}

impl Field {
    pub(crate) fn new(name: impl Into<Rc<str>>, node: Rc<Node>) -> Self {
        Self { name: name.into(), node, has: None, is_attribute: false }
    }
}

impl Node {
    pub(crate) fn number<T: Element>(value: T) -> Rc<Self> {
        Self::numbers(T::TYPE, bytemuck::bytes_of(&value).to_vec())
    }

    pub(crate) fn numbers(ty: ElementType, bytes: Vec<u8>) -> Rc<Self> {
        Rc::new(Self::Numbers(Numbers::in_memory(ty, bytes, true)))
    }

    /// The same text in every row.
    pub(crate) fn text(text: &str) -> Rc<Self> {
        let one = Rc::new(Self::Text([text].into_iter().collect(), None));
        Self::indirect(move |_| Ok((one.clone(), 0)))
    }

    pub(crate) fn nothing(nothing: Nothing) -> Rc<Self> {
        Rc::new(Self::Nothing(nothing))
    }

    pub(crate) fn record(kind: RecordKind, fields: impl IntoIterator<Item = Field>) -> Rc<Self> {
        Rc::new(Self::Record(Record { fields: fields.into_iter().collect(), kind }))
    }

    pub(crate) fn marked(mark: Mark, inner: Rc<Self>) -> Rc<Self> {
        Rc::new(Self::Marked(mark, inner))
    }

    pub(crate) fn indirect(at: impl Fn(usize) -> Result<(Rc<Self>, usize)> + 'static) -> Rc<Self> {
        Rc::new(Self::Indirect(Box::new(at)))
    }

    /// A lone value that is opened each time it is asked for.
    pub(crate) fn lazy(load: impl Fn() -> Result<Rc<Self>> + 'static) -> Rc<Self> {
        Rc::new(Self::Lazy(Lazy { load: Box::new(load), kept: None }))
    }

    /// A column that is opened when its first row is asked for.
    pub(crate) fn lazy_column(load: impl Fn() -> Result<Rc<Self>> + 'static) -> Rc<Self> {
        Rc::new(Self::Lazy(Lazy { load: Box::new(load), kept: Some(OnceCell::new()) }))
    }

    /// Arrays of the rows of `leaf` from `base` on. The shape's element count must not overflow.
    pub(crate) fn array(
        form: Form,
        shape: &[usize],
        leaf: Rc<Self>,
        base: usize,
        access: Option<&Arc<Access>>,
    ) -> Rc<Self> {
        if shape.is_empty() && form == Form::Plain && base == 0 {
            return leaf;
        }
        let inner = (shape.len() > 1).then(|| Self::array(Form::Plain, &shape[1..], leaf.clone(), base, access));
        Rc::new(Self::Array(Array { form, shape: shape.to_vec(), leaf, base, inner, access: access.cloned() }))
    }

    pub(crate) fn list(offsets: Rc<Self>, items: Rc<Self>, len: usize, access: Option<&Arc<Access>>) -> Rc<Self> {
        Rc::new(Self::List(List { offsets, items, len, access: access.cloned() }))
    }

    /// Lists whose offsets are in memory.
    pub(crate) fn lists(offsets: &[usize], items: Rc<Self>, access: Option<&Arc<Access>>) -> Rc<Self> {
        Self::list(
            Self::numbers(ElementType::I64, bytemuck::cast_slice(offsets).to_vec()),
            items,
            offsets[offsets.len() - 1],
            access,
        )
    }

    /// Opens a column that has not been opened yet, so that [`Node::known`] knows it.
    #[inline]
    fn open_column(&self) -> Result<()> {
        match self {
            Self::Lazy(Lazy { load, kept: Some(kept) }) if kept.get().is_none() => {
                load().map(|node| drop(kept.set(node)))
            }
            _ => Ok(()),
        }
    }

    /// The node itself, or what it has been found to stand for.
    #[inline(always)]
    pub(crate) fn known(self: &Rc<Self>) -> &Rc<Self> {
        match &**self {
            Self::Lazy(Lazy { kept: Some(kept), .. }) => kept.get().unwrap_or(self),
            _ => self,
        }
    }

    /// One row of a column of numbers, if it is at hand and needs no conversion.
    #[inline(always)]
    pub(crate) fn held<T: Element>(self: &Rc<Self>, row: usize) -> Option<T> {
        if let Self::Numbers(numbers) = &**self.known() { numbers.held(row) } else { None }
    }

    /// The same for a column of optional numbers.
    #[inline(always)]
    pub(crate) fn held_option<T: Element>(self: &Rc<Self>, row: usize) -> Option<Option<T>> {
        match &**self.known() {
            Self::Numbers(numbers) => numbers.held(row).map(Some),
            Self::Nothing(_) => Some(None),
            Self::Masked(Masked { mask, positions: None, inner, .. }) => {
                if mask.held(row)? {
                    inner.held(row).map(Some)
                } else {
                    Some(None)
                }
            }
            _ => None,
        }
    }

    /// One row of a column of numbers.
    #[inline(always)]
    pub(crate) fn get<T: Element>(self: &Rc<Self>, row: usize) -> Result<T> {
        match &**self.known() {
            Self::Numbers(numbers) => numbers.get(row),
            _ => At::new(self.clone(), row).number(),
        }
    }
}

//! Columns in memory: every value that was pushed, grouped by its place in the type.

use std::any::Any;
use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::ops::{Index, IndexMut};
use std::rc::Rc;

use super::View;
use crate::element::ElementType;
use crate::format::Form;
use crate::h5::{Object, Strings, memory};
use crate::options::Hint;

pub(super) type Id = usize;

#[derive(Default)]
pub(super) struct Columns(Vec<Column>);

pub(super) struct Column {
    pub len: usize,
    pub kind: Kind,
    /// The named types that enclose this column.
    pub lineage: Option<Rc<Lineage>>,
}

pub(super) struct Lineage {
    pub name: u64,
    pub parent: Option<Rc<Lineage>>,
    /// Whether this type was met again inside itself.
    pub recursive: Cell<bool>,
}

/// The children of a column hold only the rows that they have a value for, in order.
pub(super) enum Kind {
    Empty,
    Unit,
    Numbers(ElementType, Vec<u8>),
    Text(Strings),
    Optional(Tags<u8>, Id),
    /// Where each row starts among the items, then where the last ends.
    List(Vec<usize>, Id),
    /// The same, for keys and values.
    Map(Vec<usize>, Id, Id),
    Tuple(Vec<Id>),
    Record(Record),
    Enum(Enum),
    Marked(Mark, Id),
    Arrays(Vec<Rc<Array>>),
    /// Numbers in [`Store::shared`].
    Shared(Vec<usize>),
    /// A type inside itself: each row is a row of a pool.
    Nested(Vec<(Id, usize)>),
    Mixed(Tags<u32>, Vec<Id>),
}

pub(super) struct Record {
    /// Empty for a struct variant and for a `Value`.
    pub name: &'static str,
    pub fields: Vec<Field>,
    pub own: Option<Rc<Lineage>>,
}

pub(super) struct Field {
    pub name: Cow<'static, str>,
    pub column: Id,
    /// The rows that skipped it.
    pub missing: Vec<usize>,
}

pub(super) struct Enum {
    pub name: &'static str,
    pub tags: Tags<u32>,
    pub variants: Vec<Variant>,
    pub own: Option<Rc<Lineage>>,
}

#[derive(Clone, Copy)]
pub(super) struct Variant {
    pub name: &'static str,
    pub index: u32,
    /// `None` for a unit variant.
    pub column: Option<Id>,
}

/// Something said about a value that does not change it.
#[derive(Clone, PartialEq)]
pub(crate) enum Mark {
    Type(Cow<'static, str>),
    Version(u32),
    Form(Form),
    Hint(Hint),
}

/// A dense array in row-major order.
pub(crate) struct Array {
    pub form: Form,
    pub ty: ElementType,
    pub shape: Vec<usize>,
    pub(super) elements: Elements,
}

pub(super) enum Elements {
    Memory(Vec<u8>),
    /// A dataset without a name, until the layout takes it.
    Stored(RefCell<Option<Object>>),
}

/// Which child each row is in.
#[derive(Default)]
pub(super) struct Tags<T> {
    pub codes: Vec<T>,
    /// Each row's position in its child, worked out when first needed.
    positions: RefCell<Vec<usize>>,
}

impl<T: Copy + Into<u32>> Tags<T> {
    pub(super) fn new(codes: Vec<T>) -> Self {
        Self { codes, positions: RefCell::default() }
    }

    #[inline]
    pub(super) fn push(&mut self, code: T) {
        memory::extend(&mut self.codes, &[code]);
    }

    pub(super) fn position(&self, row: usize) -> usize {
        let mut positions = self.positions.borrow_mut();
        if positions.len() != self.codes.len() {
            let mut counts = Vec::new();
            let next = |&code: &T| {
                let code = code.into() as usize;
                counts.resize(counts.len().max(code + 1), 0);
                counts[code] += 1;
                counts[code] - 1
            };
            *positions = self.codes.iter().map(next).collect();
        }
        positions[row]
    }
}

/// What a column must be to take a value.
#[derive(Clone, Copy)]
pub(super) enum Key<'a> {
    Unit,
    Numbers(ElementType),
    Text,
    Optional,
    List,
    Map,
    Tuple(usize),
    Record(&'static str),
    /// The enum's name, the variant's, and whether it is a unit variant.
    Enum(&'static str, &'static str, bool),
    Marked(&'a Mark),
    Arrays,
    Shared,
    Nested,
}

/// Names that come from one derive are the same pointer.
#[inline(always)]
pub(super) fn same_name(a: &str, b: &str) -> bool {
    std::ptr::eq(a, b) || a == b
}

impl Kind {
    #[inline(always)]
    pub(super) fn takes(&self, key: Key<'_>) -> bool {
        match (key, self) {
            (Key::Numbers(wanted), Self::Numbers(ty, _)) => wanted == *ty,
            (Key::Tuple(len), Self::Tuple(items)) => len == items.len(),
            (Key::Record(name), Self::Record(record)) => same_name(name, record.name),
            (Key::Enum(name, variant, unit), Self::Enum(column)) => {
                same_name(name, column.name)
                    && column
                        .variants
                        .iter()
                        .all(|known| known.column.is_none() == unit || !same_name(known.name, variant))
            }
            (Key::Marked(wanted), Self::Marked(mark, _)) => wanted == mark,
            (Key::Unit, Self::Unit)
            | (Key::Text, Self::Text(_))
            | (Key::Optional, Self::Optional(..))
            | (Key::List, Self::List(..))
            | (Key::Map, Self::Map(..))
            | (Key::Arrays, Self::Arrays(_))
            | (Key::Shared, Self::Shared(_))
            | (Key::Nested, Self::Nested(_)) => true,
            _ => false,
        }
    }
}

impl Index<Id> for Columns {
    type Output = Column;

    #[inline(always)]
    fn index(&self, id: Id) -> &Column {
        &self.0[id]
    }
}

impl IndexMut<Id> for Columns {
    #[inline(always)]
    fn index_mut(&mut self, id: Id) -> &mut Column {
        &mut self.0[id]
    }
}

/// Gives the inside of a column that [`Columns::part`] has just chosen.
macro_rules! inside {
    ($column:expr, $kind:pat => $inside:expr) => {
        match &mut $column.kind {
            $kind => $inside,
            _ => unreachable!("the column was chosen for this kind"),
        }
    };
}

pub(super) use inside;

impl Columns {
    pub(super) fn add(&mut self, lineage: Option<Rc<Lineage>>) -> Id {
        self.0.push(Column { len: 0, kind: Kind::Empty, lineage });
        self.0.len() - 1
    }

    pub(super) fn bytes(&self) -> usize {
        let content = |column: &Column| match &column.kind {
            Kind::Numbers(_, bytes) => bytes.len(),
            Kind::Text(strings) => strings.joined(0..column.len).len(),
            // Appended arrays have one shape.
            Kind::Arrays(arrays) => {
                arrays.first().map_or(0, |array| (array.byte_len() + size_of::<Array>()) * arrays.len())
            }
            _ => 0,
        };
        self.0.iter().map(|column| content(column) + column.len * size_of::<usize>()).sum()
    }

    /// Drops `first` and all columns made after it.
    pub(super) fn drop_from(&mut self, first: Id) {
        self.0.truncate(first);
    }

    /// Adds a row to `slot`, and returns the column that must be given its content.
    #[inline(always)]
    pub(super) fn row(&mut self, slot: Id, key: Key<'_>) -> Id {
        let column = &mut self[slot];
        if column.kind.takes(key) {
            column.len += 1;
            return slot;
        }
        self.unusual_row(slot, key)
    }

    #[cold]
    fn unusual_row(&mut self, slot: Id, key: Key<'_>) -> Id {
        let part = self.part(slot, key);
        self.commit(slot, part);
        part
    }

    pub(super) fn find(&self, slot: Id, key: Key<'_>) -> Option<Id> {
        match &self[slot].kind {
            Kind::Mixed(_, parts) => parts.iter().copied().find(|&part| self[part].kind.takes(key)),
            kind => kind.takes(key).then_some(slot),
        }
    }

    /// The column that takes such values for `slot`: itself, or one part of a mixed column.
    pub(super) fn part(&mut self, slot: Id, key: Key<'_>) -> Id {
        self.find(slot, key).unwrap_or_else(|| {
            let kind = self.kind_for(key, &self[slot].lineage.clone());
            self.adopt(slot, kind)
        })
    }

    /// Makes `kind` the content of `slot` or of a new part of it. No row is counted yet.
    pub(super) fn adopt(&mut self, slot: Id, kind: Kind) -> Id {
        if self[slot].len == 0 {
            self[slot].kind = kind;
            return slot;
        }
        let (len, lineage) = (self[slot].len, self[slot].lineage.clone());
        if !matches!(self[slot].kind, Kind::Mixed(..)) {
            let first = self.add(lineage.clone());
            self[first].kind =
                std::mem::replace(&mut self[slot].kind, Kind::Mixed(Tags::new(vec![0; len]), vec![first]));
            self[first].len = len;
        }
        let part = self.add(lineage);
        self[part].kind = kind;
        inside!(self[slot], Kind::Mixed(_, parts) => parts.push(part));
        part
    }

    /// Counts a row that `part` holds for `slot`.
    #[inline]
    pub(super) fn commit(&mut self, slot: Id, part: Id) {
        self[part].len += 1;
        if slot != part {
            self[slot].len += 1;
            inside!(self[slot], Kind::Mixed(tags, parts) => tags.push(parts.iter().position(|&id| id == part).expect("a part of it") as u32));
        }
    }

    fn kind_for(&mut self, key: Key<'_>, lineage: &Option<Rc<Lineage>>) -> Kind {
        let mut child = || self.add(lineage.clone());
        match key {
            Key::Unit => Kind::Unit,
            Key::Numbers(ty) => Kind::Numbers(ty, Vec::new()),
            Key::Text => Kind::Text(Strings::default()),
            Key::Optional => Kind::Optional(Tags::default(), child()),
            Key::List => Kind::List(vec![0], child()),
            Key::Map => Kind::Map(vec![0], child(), child()),
            Key::Tuple(len) => Kind::Tuple((0..len).map(|_| child()).collect()),
            Key::Record(name) => Kind::Record(Record { name, fields: Vec::new(), own: None }),
            Key::Enum(name, ..) => Kind::Enum(Enum { name, tags: Tags::default(), variants: Vec::new(), own: None }),
            Key::Marked(mark) => Kind::Marked(mark.clone(), child()),
            Key::Arrays => Kind::Arrays(Vec::new()),
            Key::Shared => Kind::Shared(Vec::new()),
            Key::Nested => Kind::Nested(Vec::new()),
        }
    }

    /// Adds a row for each element of `bytes`. Even with none, the column learns their type.
    #[inline(always)]
    pub(super) fn push_numbers(&mut self, slot: Id, ty: ElementType, bytes: &[u8]) {
        let column = &mut self[slot];
        match &mut column.kind {
            Kind::Numbers(own, buffer) if *own == ty && buffer.capacity() - buffer.len() >= bytes.len() => {
                buffer.extend_from_slice(bytes);
                column.len += bytes.len() / ty.size();
            }
            _ => self.push_unusual_numbers(slot, ty, bytes),
        }
    }

    #[cold]
    #[inline(never)]
    fn push_unusual_numbers(&mut self, slot: Id, ty: ElementType, bytes: &[u8]) {
        if bytes.is_empty() && self[slot].len > 0 {
            return;
        }
        let (part, len) = (self.part(slot, Key::Numbers(ty)), bytes.len() / ty.size());
        inside!(self[part], Kind::Numbers(_, buffer) => memory::extend(buffer, bytes));
        if part == slot { self[slot].len += len } else { (0..len).for_each(|_| self.commit(slot, part)) }
    }

    #[inline]
    pub(super) fn push_text(&mut self, slot: Id, text: &[u8]) {
        let part = self.row(slot, Key::Text);
        inside!(self[part], Kind::Text(strings) => strings.push(text));
    }

    /// Returns the column for the content, if `present`.
    #[inline(always)]
    pub(super) fn push_optional(&mut self, slot: Id, present: bool) -> Id {
        let part = self.row(slot, Key::Optional);
        inside!(self[part], Kind::Optional(tags, some) => {
            tags.push(present.into());
            *some
        })
    }

    /// Returns the column for the content.
    pub(super) fn push_mark(&mut self, slot: Id, mark: &Mark) -> Id {
        let part = self.row(slot, Key::Marked(mark));
        inside!(self[part], Kind::Marked(_, inner) => *inner)
    }

    pub(super) fn push_array(&mut self, slot: Id, array: Rc<Array>) {
        let part = self.row(slot, Key::Arrays);
        inside!(self[part], Kind::Arrays(arrays) => arrays.push(array));
    }

    /// Starts a row of a list or a map: returns its column, and the one for its items or keys.
    #[inline]
    pub(super) fn open_list(&mut self, slot: Id, key: Key<'_>) -> (Id, Id) {
        let part = if self[slot].kind.takes(key) { slot } else { self.part(slot, key) };
        (part, inside!(self[part], Kind::List(_, items) | Kind::Map(_, items, _) => *items))
    }

    #[inline]
    pub(super) fn close_list(&mut self, slot: Id, (part, items): (Id, Id)) {
        let end = self[items].len;
        inside!(self[part], Kind::List(offsets, _) | Kind::Map(offsets, ..) => memory::extend(offsets, &[end]));
        self.commit(slot, part);
    }

    /// Notes the variant of the newest row of an enum, and returns the column for its data.
    pub(super) fn push_variant(&mut self, part: Id, name: &'static str, index: u32, unit: bool) -> Option<Id> {
        let known = inside!(self[part], Kind::Enum(column) => column.variants.iter().position(|variant| same_name(variant.name, name)));
        let column = (known.is_none() && !unit).then(|| self.child_of(part));
        let Enum { tags, variants, .. } = inside!(self[part], Kind::Enum(column) => column);
        let code = known.unwrap_or_else(|| {
            variants.push(Variant { name, index, column });
            variants.len() - 1
        });
        tags.push(code as u32);
        variants[code].column
    }

    /// A new column inside a record or an enum.
    pub(super) fn child_of(&mut self, part: Id) -> Id {
        let own = self.own_lineage(part).clone();
        self.add(own.or_else(|| self[part].lineage.clone()))
    }

    /// Makes a record, an enum or a tuple struct an ancestor of the columns inside it.
    pub(super) fn name_type(&mut self, part: Id, own: impl FnOnce() -> Rc<Lineage>) {
        let Kind::Tuple(items) = &self[part].kind else {
            self.own_lineage(part).get_or_insert_with(own);
            return;
        };
        // A tuple keeps its lineage in its items, which are still empty when it is new.
        let (fresh, own) =
            (items.iter().copied().filter(|&item| matches!(self[item].kind, Kind::Empty)).collect::<Vec<_>>(), own());
        fresh.into_iter().for_each(|item| self[item].lineage = Some(own.clone()));
    }

    pub(super) fn own_lineage(&mut self, part: Id) -> &mut Option<Rc<Lineage>> {
        inside!(self[part], Kind::Record(Record { own, .. }) | Kind::Enum(Enum { own, .. }) => own)
    }
}

/// The columns of a whole value.
pub(super) struct Store {
    pub columns: Columns,
    pub shared: Vec<SharedValue>,
    /// The bytes of all large arrays.
    pub large: usize,
}

pub(super) struct SharedValue {
    pub column: Id,
    pub uses: usize,
    /// The bytes of the large arrays in it; `None` while it is being serialized.
    pub large: Option<usize>,
    /// Keeps its address from being used again during the save.
    pub _holder: Box<dyn Any>,
}

impl Store {
    pub(super) const ROOT: Id = 0;

    pub(super) fn new() -> Self {
        let mut columns = Columns::default();
        columns.add(None);
        Self { columns, shared: Vec::new(), large: 0 }
    }

    pub(super) fn view(&self, id: Id) -> View<'_> {
        View::whole(self, &self.columns, id)
    }
}

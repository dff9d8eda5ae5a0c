//! The kinds of node.

use std::any::TypeId;
use std::cell::{Cell, OnceCell, RefCell};
use std::ops::{Deref, Range};
use std::rc::Rc;
use std::sync::Arc;

use super::distribution::Distribution;
use super::numbers::Numbers;
use super::origin::Origin;
use super::paged::PagedNode;
use super::shared::Sharing;
use super::text::{LabelColumn, TextColumn};
use crate::array::crates::SPARSE;
use crate::base::error::Result;
use crate::base::limits::Budget;
use crate::format::{Form, Nothing};

/// A column of values. Cloning it shares the column.
#[derive(Clone)]
pub(crate) enum Node {
    Body(Rc<Body>),
    Wrapper(Rc<Wrapper>),
    Redirect(Rc<Redirect>),
}

/// What a value itself is.
// With a tag of its own, a hot loop need not work the variant out from a field's spare values.
#[repr(u8)]
pub(crate) enum Body {
    Nothing(Nothing),
    /// A null dataspace of another tool's, which may mean nothing or something empty.
    Null(NullType),
    /// A datatype that has a name in a group, and no data.
    NamedType,
    Numbers(Numbers),
    Text(TextColumn),
    Labels(LabelColumn),
    /// Bytes, as a column of sequences of `u8`.
    Bytes(Node),
    /// Strings, as a column of sequences of `u8`.
    Utf8(Node),
    /// The bytes of some numbers, for the array types that hold their elements so.
    RawBytes(NumberRange),
    /// An array's shape, whose axes of length 1 may be dropped to fit the rank asked for.
    Shape(Vec<usize>),
    Array(ArrayNode),
    List(ListNode),
    /// Each row is a sequence of that row of every member.
    Tuple(Rc<[Node]>),
    Record(RecordNode),
    Map(MapNode),
    /// A `Some` around none, a unit or another `Some`. Any other `Some` is not stored.
    Some(Node),
    Sparse(SparseNode),
    Compressed(Box<CompressedNode>),
}

/// Something around a value, which some readers want to see and others pass through.
pub(crate) enum Wrapper {
    Marked {
        mark: Mark,
        inner: Node,
    },
    Link(LinkNode),
    /// A member of a group that has an attribute of the same name.
    Ambiguous(Node),
}

/// A node that only stands for another, and that no reader ever sees.
#[repr(u8)]
pub(crate) enum Redirect {
    /// A lone value, opened each time that it is asked for. If it were kept, a load would end with
    /// every object of the file open.
    Reopened(Box<dyn Fn() -> Result<Node>>),
    Cached(CachedNode),
    Masked(MaskedNode),
    /// The table of a tree, whose first rows are the roots.
    Tree(Rc<CachedNode>),
    /// Row numbers in the table of the enclosing tree.
    RowNumbers(Vec<i64>),
    Choice(ChoiceNode),
    /// The same value in every row.
    Repeated(NodeRow),
    Paged(Rc<PagedNode>),
    Formed(FormedNode),
    /// A column whose rows are found in other columns.
    Indirect(Box<dyn Fn(usize) -> Result<NodeRow>>),
}

/// What is said about a value.
pub(crate) enum Mark {
    /// The object that the value was read from.
    Origin(Rc<Origin>),
    /// A record of the value's attributes.
    Attributes(Node),
    /// A record of the attributes that were taken for markers in another tool's file. A struct or
    /// a path that names one still gets it.
    Markers(Node),
    /// The same value for a type that asks for a struct, such as a sequence as a sparse matrix.
    AsStruct(Node),
    /// What the stored value means by its writer's convention. Typed loads get this in its place.
    Meaning(Node),
    /// The value is the only item of a sequence that is being loaded.
    Sole(Rc<SoleItem>),
    Shared(Sharing),
    Type(TypeNames),
    Version(u32),
    /// It is there only if the options ask for labels.
    Label(String),
}

/// One row of a column.
pub(crate) struct NodeRow {
    pub node: Node,
    pub row: usize,
}

/// Consecutive rows of a column.
pub(crate) struct RowRange {
    pub(super) node: Node,
    pub(super) rows: Range<usize>,
}

/// The type of a null dataspace, as far as it changes the meaning.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NullType {
    /// PyTables stores an empty string so.
    Text,
    Other,
}

/// A column that is known to be of numbers.
#[derive(Clone)]
pub(crate) struct NumberColumn(Rc<Body>);

impl NumberColumn {
    pub(super) fn of(node: &Node) -> Option<Self> {
        match node {
            Node::Body(body) if matches!(**body, Body::Numbers(_)) => Some(Self(body.clone())),
            _ => None,
        }
    }

    pub(super) fn new(numbers: Numbers) -> Self {
        Self(Rc::new(Body::Numbers(numbers)))
    }

    pub(super) fn into_node(self) -> Node {
        Node::Body(self.0)
    }
}

impl Deref for NumberColumn {
    type Target = Numbers;

    fn deref(&self) -> &Numbers {
        match &*self.0 {
            Body::Numbers(numbers) => numbers,
            _ => unreachable!("both constructors ensure numbers"),
        }
    }
}

impl AsRef<Numbers> for NumberColumn {
    fn as_ref(&self) -> &Numbers {
        self
    }
}

/// Consecutive numbers of a column.
pub(crate) struct NumberRange {
    pub column: NumberColumn,
    pub range: Range<usize>,
}

/// Each row is an array of one shape.
#[derive(Clone)]
pub(crate) struct ArrayNode {
    pub form: Form,
    pub shape: Vec<usize>,
    /// The elements of all rows, from `start` on.
    pub elements: Node,
    pub start: usize,
    /// The same elements as arrays of one axis less, unless those would be scalars.
    pub(super) subarrays: Option<Node>,
    pub budget: Option<Arc<Budget>>,
    pub(super) matlab: Option<MatlabArray>,
}

/// What an array is to MATLAB.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum MatlabArray {
    /// Numbers, cells or the like.
    Elements,
    /// Text, as UTF-16 code units.
    Chars,
    /// One line of text, with the axes that are stored.
    Line,
    /// An empty array of characters.
    EmptyChars,
    /// An empty array of another class. MATLAB's `[]` also serves as an empty string.
    Empty,
}

impl ArrayNode {
    /// Whether it is an empty sequence, however long its first axis is.
    #[inline]
    pub(super) fn is_matlab_empty(&self) -> bool {
        matches!(
            self.matlab,
            Some(MatlabArray::Empty | MatlabArray::EmptyChars)
        )
    }
}

/// Each row is a range of the rows of `items`.
pub(crate) struct ListNode {
    /// Where each row starts, then where the last one ends.
    pub(super) offsets: Node,
    pub items: Node,
    pub(super) item_count: usize,
    pub budget: Option<Arc<Budget>>,
}

/// Each row has named members.
pub(crate) struct RecordNode {
    pub members: Vec<Member>,
    pub kind: RecordKind,
    /// Whether any name has a dot, and so may spell a nested value.
    pub has_dotted_names: bool,
    /// What those names came to for the last struct that asked, since each row of a table asks.
    pub(super) last_nesting: RefCell<Option<DottedNesting>>,
    pub plan: OnceCell<RowPlan>,
}

/// How the rows of a record are given to one type of visitor, the first that has asked.
pub(crate) struct RowPlan {
    pub visitor: Cell<TypeId>,
    /// The open columns, if the visitor takes them by position.
    pub columns: Option<Box<[Node]>>,
}

/// A record with dotted names, as a struct with these fields sees it.
pub(super) struct DottedNesting {
    pub fields: &'static [&'static str],
    /// It is `None` if the record is right as it is.
    pub record: Option<Rc<Body>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RecordKind {
    /// Rows of columns, attributes and parameters, whose members are only ever what they seem.
    Fields,
    /// A group in our layout, or a struct in a `Value`. It may follow some convention.
    Group,
    /// The same in another tool's file, where a group of attributes alone is an empty sequence.
    ForeignGroup,
    /// A compound, which may also be meant as a tuple.
    Compound,
    /// An array in the shape of some type's struct. Its members are not places in the file.
    Presented,
}

#[derive(Clone)]
pub(crate) struct Member {
    pub name: Rc<str>,
    pub node: Node,
    /// Which rows have the member, unless all do.
    pub has: Option<Node>,
    pub place: MemberPlace,
}

/// Where a member of a record is in the file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum MemberPlace {
    Attribute,
    /// A link, a column or a member of a compound.
    Other,
    /// Nowhere. It was put together for a struct that asked for it, and is no part of any path.
    Unstored,
}

/// Each row is a sequence of keys and a sequence of as many values.
pub(crate) struct MapNode {
    pub keys: Node,
    pub values: Node,
}

/// Each row is a sparse vector.
pub(crate) struct SparseNode {
    pub form: Form,
    pub parts: SparseParts,
    pub order: IndexOrder,
    /// The same as the struct of each type in [`SPARSE`], made when it is first needed.
    pub(super) presented: [OnceCell<Node>; SPARSE.len()],
}

/// The columns of sparse vectors. Each row of `indices` and of `values` is a sequence.
pub(crate) struct SparseParts {
    pub dim: Node,
    pub indices: Node,
    pub values: Node,
}

/// What is done about the order of a sparse array's indices.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum IndexOrder {
    /// They are passed on as they are stored, for the loading type to check.
    AsStored,
    /// SciPy's rules hold: indices come in any order, and the values of equal ones add up.
    Scipy,
}

/// One CSR or CSC matrix.
pub(crate) struct CompressedNode {
    pub(super) form: Form,
    pub(super) by_rows: bool,
    pub shape: [usize; 2],
    pub(super) offsets: NumberRange,
    pub(super) indices: NumberRange,
    pub(super) values: NumberRange,
    pub(super) order: IndexOrder,
    /// Its rows or its columns, as a column of sparse vectors.
    pub(super) lines: Node,
    /// The record of its members as they are stored.
    pub(super) group: Rc<Body>,
    pub(super) budget: Option<Arc<Budget>>,
}

/// A reference of another tool's, or a soft link that leads nowhere.
pub(crate) struct LinkNode {
    /// It gives `None` for an object that only references lead to.
    pub path: Box<dyn Fn() -> Result<Option<String>>>,
    pub target: Node,
}

/// A column that is opened when its first row is asked for, and then stays open.
pub(crate) struct CachedNode {
    pub(super) open: Box<dyn Fn() -> Result<Node>>,
    pub(super) opened: OnceCell<Node>,
}

impl CachedNode {
    #[inline(always)]
    pub(crate) fn get(&self) -> Result<&Node> {
        match self.opened.get() {
            Some(node) => Ok(node),
            None => self.open_now(),
        }
    }

    #[cold]
    fn open_now(&self) -> Result<&Node> {
        let node = (self.open)()?;
        Ok(self.opened.get_or_init(|| node))
    }
}

/// A column that has a value only where `mask` is true.
pub(crate) struct MaskedNode {
    pub mask: Node,
    /// Where the rows are in `inner`, if that holds only the rows that have a value.
    pub distribution: Option<Distribution>,
    pub inner: Node,
    /// The value of the other rows, made once.
    pub(super) none: Node,
}

/// A column whose rows are dealt out to several parts.
pub(crate) struct ChoiceNode {
    pub distribution: Distribution,
    /// That of a variant with data is a record of one member.
    pub parts: Vec<Node>,
}

/// A column each of whose rows is put together from a row of another, as its `$form` says.
pub(crate) struct FormedNode {
    pub form: Form,
    pub stored: Node,
    pub(super) rows: Node,
}

/// The stored name of a trait object's type, then other names that it may be registered under.
#[derive(Clone)]
pub(crate) struct TypeNames(Rc<[String]>);

impl TypeNames {
    pub(crate) fn new(stored: String, others: impl IntoIterator<Item = String>) -> Self {
        Self([stored].into_iter().chain(others).collect())
    }

    pub(crate) fn stored(&self) -> &str {
        &self.0[0]
    }

    pub(crate) fn all(&self) -> &[String] {
        &self.0
    }
}

/// How the only item of a 1×n array tells its sequence that the n elements are wanted instead.
///
/// serde does not say what a sequence's items are until it asks for the first of them.
#[derive(Default)]
pub(crate) struct SoleItem {
    /// The elements after the first, once the first has been taken in place of the item.
    pub(super) rest: OnceCell<RowRange>,
}

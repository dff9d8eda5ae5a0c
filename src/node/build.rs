//! Making nodes, and looking through those that have been opened.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use super::distribution::Distribution;
use super::graph::{
    ArrayNode, Body, CachedNode, FormedNode, IndexOrder, LinkNode, ListNode, MapNode, Mark,
    MaskedNode, Member, MemberPlace, Node, NodeRow, RecordKind, RecordNode, Redirect, SparseNode,
    SparseParts, Wrapper,
};
use super::numbers::{Author, Numbers};
use super::text::TextColumn;
use crate::base::element::{Element, ElementType};
use crate::base::error::{Result, error};
use crate::base::limits::Budget;
use crate::base::size;
use crate::format::{Form, Nothing};

impl From<Body> for Node {
    fn from(body: Body) -> Self {
        Self::Body(Rc::new(body))
    }
}

impl From<Wrapper> for Node {
    fn from(wrapper: Wrapper) -> Self {
        Self::Wrapper(Rc::new(wrapper))
    }
}

impl From<Redirect> for Node {
    fn from(redirect: Redirect) -> Self {
        Self::Redirect(Rc::new(redirect))
    }
}

impl Member {
    pub(crate) fn new(name: impl Into<Rc<str>>, node: Node) -> Self {
        Self {
            name: name.into(),
            node,
            has: None,
            place: MemberPlace::Other,
        }
    }

    pub(crate) fn unstored(name: &str, node: Node) -> Self {
        Self {
            place: MemberPlace::Unstored,
            ..Self::new(name, node)
        }
    }

    pub(crate) fn is_attribute(&self) -> bool {
        self.place == MemberPlace::Attribute
    }

    /// Whether some rows may lack the member.
    pub(crate) fn is_masked(&self) -> bool {
        self.has.is_some()
    }
}

impl ArrayNode {
    /// Arrays of the rows of `elements` from `start` on. The shape's product must not overflow.
    pub(super) fn new(
        form: Form,
        shape: &[usize],
        elements: Node,
        start: usize,
        budget: Option<&Arc<Budget>>,
    ) -> Self {
        let mut subarrays = None;
        if shape.len() > 1 {
            let inner = Self::new(Form::Plain, &shape[1..], elements.clone(), start, budget);
            subarrays = Some(Body::Array(inner).into());
        }
        Self {
            form,
            shape: shape.to_vec(),
            elements,
            start,
            subarrays,
            budget: budget.cloned(),
            matlab: None,
        }
    }

    /// The number of elements in one array.
    #[inline]
    pub(crate) fn element_count(&self) -> usize {
        self.shape.iter().product()
    }
}

impl CachedNode {
    pub(super) fn new(open: impl Fn() -> Result<Node> + 'static) -> Self {
        Self {
            open: Box::new(open),
            opened: OnceCell::new(),
        }
    }
}

impl Node {
    /// A lone number.
    pub(crate) fn number<T: Element>(value: T) -> Self {
        Self::numbers(T::TYPE, bytemuck::bytes_of(&value).to_vec())
    }

    /// A lone size, which has 64 bits on any machine.
    pub(crate) fn size(size: usize) -> Self {
        Self::number(size as u64)
    }

    /// A column of numbers in memory.
    pub(crate) fn numbers(ty: ElementType, bytes: Vec<u8>) -> Self {
        Body::Numbers(Numbers::in_memory(ty, bytes, Author::Serde)).into()
    }

    /// A lone 1-D array of numbers in memory.
    pub(crate) fn vector(ty: ElementType, bytes: &[u8]) -> Self {
        let shape = [bytes.len() / ty.size()];
        Self::plain_array(&shape, Self::numbers(ty, bytes.to_vec()), None)
    }

    /// The same text in every row.
    pub(crate) fn text(text: &str) -> Self {
        let column = TextColumn::new([text].into_iter().collect(), None);
        Self::from(Body::Text(column)).repeated(0)
    }

    pub(crate) fn nothing(nothing: Nothing) -> Self {
        Body::Nothing(nothing).into()
    }

    pub(crate) fn tuple(members: impl IntoIterator<Item = Self>) -> Self {
        Body::Tuple(members.into_iter().collect()).into()
    }

    pub(crate) fn record(kind: RecordKind, members: Vec<Member>) -> Self {
        Body::Record(RecordNode::new(kind, members)).into()
    }

    pub(crate) fn map(keys: Self, values: Self) -> Self {
        Body::Map(MapNode { keys, values }).into()
    }

    /// Arrays of the rows of `elements` from `start` on. The shape's product must not overflow.
    pub(crate) fn array(
        form: Form,
        shape: &[usize],
        elements: Self,
        start: usize,
        budget: Option<&Arc<Budget>>,
    ) -> Self {
        if shape.is_empty() && form == Form::Plain && start == 0 {
            return elements;
        }
        Body::Array(ArrayNode::new(form, shape, elements, start, budget)).into()
    }

    /// The same for arrays that no particular type saved, from the first row of `elements` on.
    pub(crate) fn plain_array(
        shape: &[usize],
        elements: Self,
        budget: Option<&Arc<Budget>>,
    ) -> Self {
        Self::array(Form::Plain, shape, elements, 0, budget)
    }

    pub(super) fn list(
        offsets: Self,
        items: Self,
        item_count: usize,
        budget: Option<&Arc<Budget>>,
    ) -> Self {
        let list = ListNode {
            offsets,
            items,
            item_count,
            budget: budget.cloned(),
        };
        Body::List(list).into()
    }

    /// Lists whose offsets are in memory. There is at least one offset.
    pub(super) fn list_at(offsets: &[usize], items: Self, budget: Option<&Arc<Budget>>) -> Self {
        let item_count = offsets[offsets.len() - 1];
        let offsets = Self::numbers(ElementType::I64, size::to_bytes(offsets));
        Self::list(offsets, items, item_count, budget)
    }

    /// A lone value that is the sequence of this column's first `rows` rows.
    pub(super) fn into_sequence(self, rows: usize, budget: Option<&Arc<Budget>>) -> Self {
        Self::list_at(&[0, rows], self, budget)
    }

    pub(crate) fn sparse(form: Form, parts: SparseParts, order: IndexOrder) -> Self {
        let sparse = SparseNode {
            form,
            parts,
            order,
            presented: Default::default(),
        };
        Body::Sparse(sparse).into()
    }

    /// This column with a mark on each value.
    pub(crate) fn marked(self, mark: Mark) -> Self {
        Wrapper::Marked { mark, inner: self }.into()
    }

    /// This value with attributes, if there are any.
    pub(crate) fn with_attributes(self, attributes: Vec<Member>) -> Self {
        if attributes.is_empty() {
            return self;
        }
        let record = Self::record(RecordKind::Fields, attributes);
        self.marked(Mark::Attributes(record))
    }

    /// A link that has a path and nothing at its end.
    pub(crate) fn dangling_link(path: String) -> Self {
        let shown = path.clone();
        let target =
            Self::reopened(move || Err(error!(NotFound, "the link to `{shown}` leads nowhere")));
        let path = Box::new(move || Ok(Some(path.clone())));
        Wrapper::Link(LinkNode { path, target }).into()
    }

    /// A lone value that is opened each time that it is asked for.
    pub(crate) fn reopened(open: impl Fn() -> Result<Self> + 'static) -> Self {
        Redirect::Reopened(Box::new(open)).into()
    }

    /// A column that is opened when its first row is asked for, and then stays open.
    pub(super) fn cached(open: impl Fn() -> Result<Self> + 'static) -> Self {
        Redirect::Cached(CachedNode::new(open)).into()
    }

    /// A column whose rows `find` looks up in other columns.
    pub(crate) fn indirect(find: impl Fn(usize) -> Result<NodeRow> + 'static) -> Self {
        Redirect::Indirect(Box::new(find)).into()
    }

    /// A column each of whose rows is a lone value that `open` makes.
    pub(crate) fn generated(open: impl Fn(usize) -> Result<Self> + 'static) -> Self {
        Self::indirect(move |row| Ok(open(row)?.row(0)))
    }

    /// This column in a `form`, whose `rows` are made from its own.
    pub(super) fn formed(self, form: Form, rows: impl FnOnce(Self) -> Self) -> Self {
        let formed = FormedNode {
            form,
            rows: rows(self.clone()),
            stored: self,
        };
        Redirect::Formed(formed).into()
    }

    /// A column that has this column's `row` in every row.
    pub(super) fn repeated(self, row: usize) -> Self {
        Redirect::Repeated(self.row(row)).into()
    }

    /// This column with none wherever `mask` is false.
    pub(super) fn masked(self, mask: Self, distribution: Option<Distribution>) -> Self {
        let masked = MaskedNode {
            mask,
            distribution,
            inner: self,
            none: Self::nothing(Nothing::None),
        };
        Redirect::Masked(masked).into()
    }

    #[inline(always)]
    pub(crate) fn row(self, row: usize) -> NodeRow {
        NodeRow { node: self, row }
    }

    /// What the column is, if nothing stands in front of that.
    #[inline(always)]
    pub(crate) fn as_body(&self) -> Option<&Body> {
        match self {
            Self::Body(body) => Some(body),
            Self::Wrapper(_) | Self::Redirect(_) => None,
        }
    }

    #[inline(always)]
    pub(crate) fn as_numbers(&self) -> Option<&Numbers> {
        match self.as_body() {
            Some(Body::Numbers(numbers)) => Some(numbers),
            _ => None,
        }
    }

    /// Whether this is a member of a group of columns, which stays open, and not a lone value.
    pub(crate) fn is_column(&self) -> bool {
        matches!(self, Self::Redirect(redirect) if matches!(**redirect, Redirect::Cached(_)))
    }

    /// Whether this is a member of a group that has an attribute of the same name.
    pub(crate) fn is_ambiguous(&self) -> bool {
        matches!(self, Self::Wrapper(wrapper) if matches!(**wrapper, Wrapper::Ambiguous(_)))
    }

    /// The member itself, even if its group has an attribute of the same name.
    ///
    /// This is for callers that offer the attribute too, under a name of its own.
    pub(crate) fn unambiguous(&self) -> &Self {
        if let Self::Wrapper(wrapper) = self
            && let Wrapper::Ambiguous(member) = &**wrapper
        {
            return member;
        }
        self
    }

    /// What a cached node has been found to stand for, or else the node itself.
    #[inline(always)]
    pub(crate) fn known(&self) -> &Self {
        if let Self::Redirect(redirect) = self
            && let Redirect::Cached(cached) = &**redirect
            && let Some(opened) = cached.opened.get()
        {
            return opened;
        }
        self
    }

    /// The same, but a cached node is opened if it has not been yet.
    #[inline]
    pub(crate) fn opened(&self) -> Result<&Self> {
        if let Self::Redirect(redirect) = self
            && let Redirect::Cached(cached) = &**redirect
        {
            return cached.get();
        }
        Ok(self)
    }
}

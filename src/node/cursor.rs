//! One value among the nodes: where it is, what is said about it, and what it is.

use std::rc::Rc;

use super::graph::{Body, CachedNode, Mark, Node, NodeRow, Wrapper};
use crate::base::error::{Error, Result, bail, error};

/// How many nodes may stand for one another in a row. Only a circle of references needs more.
pub(super) const MAX_STEPS: usize = 1024;

/// The row of a value, and what it needs to know of the values around it.
#[derive(Clone)]
pub(super) struct RowContext {
    pub row: usize,
    /// The table of the enclosing tree. The nodes cannot hold it, because it holds them.
    pub table: Option<Rc<CachedNode>>,
}

impl RowContext {
    /// A row of some column within the same tree.
    #[inline(always)]
    pub(super) fn cursor(&self, node: &Node, row: usize) -> Cursor {
        self.as_ref().cursor(node, row).to_owned()
    }

    /// The same row of another column.
    #[inline(always)]
    pub(super) fn beside(&self, node: &Node) -> Cursor {
        self.cursor(node, self.row)
    }
}

/// Where a value is. Nothing has been opened or read for it yet.
#[derive(Clone)]
pub(crate) struct Cursor {
    pub(super) node: Node,
    pub(super) context: RowContext,
}

/// A value that has been found, with whatever is around it.
#[derive(Clone)]
pub(crate) enum Resolved {
    Bare(Bare),
    Wrapped(Wrapped),
}

/// A value behind a mark, a link or an ambiguous name.
#[derive(Clone)]
pub(crate) struct Wrapped {
    pub(super) wrapper: Rc<Wrapper>,
    pub(super) context: RowContext,
}

/// A value itself, without what is said about it.
#[derive(Clone)]
pub(crate) struct Bare {
    pub(super) body: Rc<Body>,
    pub(super) context: RowContext,
}

/// The outcome of looking for one kind of mark around a value.
pub(crate) enum Peeled<T> {
    /// What the outermost such mark says, and the value inside it.
    Found(T, Cursor),
    /// There is no such mark.
    Bare(Bare),
}

impl Cursor {
    pub(crate) fn new(node: Node, row: usize) -> Self {
        let context = RowContext { row, table: None };
        Self { node, context }
    }

    /// A lone value.
    pub(crate) fn lone(node: Node) -> Self {
        Self::new(node, 0)
    }

    /// Passes through the nodes that only stand for others, and opens what that needs.
    #[inline(always)]
    pub(crate) fn resolve(self) -> Result<Resolved> {
        let Self { node, context } = self;
        match node {
            Node::Body(body) => Ok(Resolved::Bare(Bare { body, context })),
            Node::Wrapper(wrapper) => Ok(Resolved::Wrapped(Wrapped { wrapper, context })),
            Node::Redirect(_) => context.as_ref().beside(&node).resolve(),
        }
    }

    /// The value itself.
    #[inline(always)]
    pub(crate) fn bare(self) -> Result<Bare> {
        self.resolve()?.bare()
    }

    /// The place without the tree around it, as an [indirect](Node::indirect) column answers.
    pub(crate) fn into_row(self) -> NodeRow {
        self.node.row(self.context.row)
    }

    /// See [`Node::unambiguous`].
    pub(crate) fn unambiguous(self) -> Self {
        self.context.beside(self.node.unambiguous())
    }
}

impl Resolved {
    /// The value itself. References are followed, and marks are left behind.
    #[inline(always)]
    pub(crate) fn bare(self) -> Result<Bare> {
        match self {
            Self::Bare(bare) => Ok(bare),
            Self::Wrapped(wrapped) => wrapped.bare(),
        }
    }

    /// The same, but as it is stored, whatever its writer means by that.
    pub(crate) fn stored(mut self) -> Result<Bare> {
        for _ in 0..MAX_STEPS {
            let wrapped = match self {
                Self::Bare(bare) => return Ok(bare),
                Self::Wrapped(wrapped) => wrapped,
            };
            self = match wrapped.wrapper() {
                Wrapper::Marked { inner, .. } => wrapped.beside(inner).resolve()?,
                Wrapper::Link(_) | Wrapper::Ambiguous(_) => wrapped.inner()?.resolve()?,
            };
        }
        Err(circle())
    }

    /// What it points to if it is a link, and else the value itself.
    pub(super) fn link_target(self) -> Result<Self> {
        match &self {
            Self::Wrapped(link) if matches!(link.wrapper(), Wrapper::Link(_)) => {
                link.inner()?.resolve()
            }
            _ => Ok(self),
        }
    }

    /// Goes inward as far as the first mark from which `pick` takes something.
    #[inline(always)]
    pub(crate) fn peel<T>(self, pick: impl Fn(&Mark) -> Option<T>) -> Result<Peeled<T>> {
        match self {
            Self::Bare(bare) => Ok(Peeled::Bare(bare)),
            Self::Wrapped(wrapped) => wrapped.peel(&pick),
        }
    }
}

impl Wrapped {
    pub(crate) fn wrapper(&self) -> &Wrapper {
        &self.wrapper
    }

    /// The same row of another column, such as the one inside the wrapper.
    #[inline]
    pub(crate) fn beside(&self, node: &Node) -> Cursor {
        self.context.beside(node)
    }

    /// What a typed load finds inside this wrapper.
    pub(crate) fn inner(&self) -> Result<Cursor> {
        match &*self.wrapper {
            Wrapper::Marked {
                mark: Mark::Meaning(meaning),
                ..
            } => Ok(self.context.cursor(meaning, 0)),
            Wrapper::Marked { inner, .. } => Ok(self.beside(inner)),
            Wrapper::Link(link) => Ok(self.context.cursor(&link.target, 0)),
            Wrapper::Ambiguous(_) => bail!(
                Mismatch,
                "the group has both an attribute and a member of this name; \
                 rename the field to `@name` for the one or `/name` for the other"
            ),
        }
    }

    fn bare(mut self) -> Result<Bare> {
        for _ in 0..MAX_STEPS {
            match self.inner()?.resolve()? {
                Resolved::Bare(bare) => return Ok(bare),
                Resolved::Wrapped(next) => self = next,
            }
        }
        Err(circle())
    }

    fn peel<T>(mut self, pick: &dyn Fn(&Mark) -> Option<T>) -> Result<Peeled<T>> {
        for _ in 0..MAX_STEPS {
            let inner = self.inner()?;
            if let Wrapper::Marked { mark, .. } = &*self.wrapper
                && let Some(found) = pick(mark)
            {
                return Ok(Peeled::Found(found, inner));
            }
            match inner.resolve()? {
                Resolved::Bare(bare) => return Ok(Peeled::Bare(bare)),
                Resolved::Wrapped(next) => self = next,
            }
        }
        Err(circle())
    }
}

impl Bare {
    /// A lone value that was made in memory.
    pub(crate) fn lone(body: Body) -> Self {
        let context = RowContext {
            row: 0,
            table: None,
        };
        let body = Rc::new(body);
        Self { body, context }
    }

    #[inline(always)]
    pub(crate) fn body(&self) -> &Body {
        &self.body
    }

    #[inline(always)]
    pub(crate) fn row(&self) -> usize {
        self.context.row
    }

    /// The same row of another column, such as one of this value's members.
    #[inline(always)]
    pub(crate) fn beside(&self, node: &Node) -> Cursor {
        self.context.beside(node)
    }

    /// The same row of a column that is made for the occasion.
    pub(crate) fn with_body(&self, body: impl Into<Rc<Body>>) -> Self {
        Self {
            body: body.into(),
            context: self.context.clone(),
        }
    }

    /// The column that this value is a row of.
    pub(crate) fn column(&self) -> Node {
        Node::Body(self.body.clone())
    }
}

impl From<Bare> for Cursor {
    #[inline(always)]
    fn from(Bare { body, context }: Bare) -> Self {
        let node = Node::Body(body);
        Self { node, context }
    }
}

impl From<Resolved> for Cursor {
    #[inline(always)]
    fn from(resolved: Resolved) -> Self {
        match resolved {
            Resolved::Bare(bare) => bare.into(),
            Resolved::Wrapped(Wrapped { wrapper, context }) => {
                let node = Node::Wrapper(wrapper);
                Self { node, context }
            }
        }
    }
}

#[cold]
pub(super) fn circle() -> Error {
    error!(Cycle, "the references lead in a circle")
}

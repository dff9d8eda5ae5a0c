//! A cursor and a bare value that borrow their nodes, for the loops over the rows of a table.
//!
//! Once its first row has been read, the columns of a table are open, and its nodes are a plan for
//! all other rows. These types follow that plan without allocating or counting references. Where a
//! value has to be opened first, they turn into their owning twins.

use std::rc::Rc;

use super::cursor::{Bare, Cursor, MAX_STEPS, Resolved, RowContext, Wrapped, circle};
use super::graph::{Body, CachedNode, MaskedNode, Node, Redirect};
use super::numbers::too_few_elements;
use crate::base::error::{Result, bail};

/// A [`RowContext`] that borrows.
#[derive(Clone, Copy)]
pub(crate) struct ContextRef<'a> {
    pub row: usize,
    table: Option<&'a Rc<CachedNode>>,
}

/// A [`Cursor`] that borrows.
#[derive(Clone, Copy)]
pub(crate) struct CursorRef<'a> {
    pub node: &'a Node,
    pub context: ContextRef<'a>,
}

/// A [`Bare`] value that borrows.
#[derive(Clone, Copy)]
pub(crate) struct BareRef<'a> {
    body: &'a Rc<Body>,
    pub context: ContextRef<'a>,
}

impl RowContext {
    #[inline(always)]
    pub(super) fn as_ref(&self) -> ContextRef<'_> {
        ContextRef {
            row: self.row,
            table: self.table.as_ref(),
        }
    }
}

impl<'a> ContextRef<'a> {
    #[inline]
    pub(super) fn to_owned(self) -> RowContext {
        RowContext {
            row: self.row,
            table: self.table.cloned(),
        }
    }

    /// Another row within the same tree.
    #[inline(always)]
    pub(super) fn at(self, row: usize) -> Self {
        Self { row, ..self }
    }

    /// A row of some column within the same tree.
    #[inline(always)]
    pub(super) fn cursor(self, node: &'a Node, row: usize) -> CursorRef<'a> {
        CursorRef {
            node: node.known(),
            context: self.at(row),
        }
    }

    /// The same row of another column.
    #[inline(always)]
    pub(crate) fn beside(self, node: &'a Node) -> CursorRef<'a> {
        self.cursor(node, self.row)
    }
}

impl Cursor {
    #[inline(always)]
    pub(crate) fn as_ref(&self) -> CursorRef<'_> {
        self.context.as_ref().beside(&self.node)
    }
}

impl<'a> CursorRef<'a> {
    #[inline]
    pub(crate) fn to_owned(self) -> Cursor {
        Cursor {
            node: self.node.clone(),
            context: self.context.to_owned(),
        }
    }

    /// The value, if the cursor stands right at it.
    #[inline(always)]
    pub(crate) fn as_bare(self) -> Option<BareRef<'a>> {
        match self.node {
            Node::Body(body) => Some(BareRef {
                body,
                context: self.context,
            }),
            Node::Wrapper(_) | Node::Redirect(_) => None,
        }
    }

    /// Follows masks, tags and row numbers, as far as they lead to nodes that stay open.
    #[inline(always)]
    pub(crate) fn advance(self) -> Result<Self> {
        let Node::Redirect(redirect) = self.node else {
            return Ok(self);
        };
        // Optional columns are common enough to be followed without a call.
        let mut cursor = self;
        if let Redirect::Masked(masked) = &**redirect {
            cursor = masked.follow(self.context)?;
        }
        match cursor.node {
            Node::Redirect(_) => cursor.advance_far_by_call(),
            Node::Body(_) | Node::Wrapper(_) => Ok(cursor),
        }
    }

    /// It keeps the long loop out of the code of each field.
    #[inline(never)]
    fn advance_far_by_call(self) -> Result<Self> {
        self.advance_far()
    }

    /// The same as [`CursorRef::advance`], for a caller that expects tags or row numbers. It is
    /// always inlined, because a cursor that a call returns has to pass through memory.
    #[inline(always)]
    pub(crate) fn advance_far(mut self) -> Result<Self> {
        for _ in 0..MAX_STEPS {
            let Node::Redirect(redirect) = self.node else {
                return Ok(self);
            };
            let context = self.context;
            self = match &**redirect {
                Redirect::Cached(cached) => context.beside(cached.get()?),
                Redirect::Masked(masked) => masked.follow(context)?,
                Redirect::Choice(choice) => {
                    let (part, row) = choice.distribution.place(context.row)?;
                    context.cursor(&choice.parts[part], row)
                }
                Redirect::Repeated(only) => context.cursor(&only.node, only.row),
                Redirect::Tree(table) => {
                    let table_context = ContextRef {
                        table: Some(table),
                        ..context
                    };
                    table_context.beside(table.get()?)
                }
                Redirect::RowNumbers(rows) => follow_row_number(rows, context)?,
                Redirect::Formed(formed) => context.beside(&formed.rows),
                Redirect::Reopened(_) | Redirect::Paged(_) | Redirect::Indirect(_) => {
                    return Ok(self);
                }
            };
        }
        Err(circle())
    }

    /// Passes through all the nodes that only stand for others, and opens what that needs.
    pub(crate) fn resolve(self) -> Result<Resolved> {
        let mut cursor = self.next_owned()?;
        for _ in 0..MAX_STEPS {
            let Cursor { node, context } = cursor;
            cursor = match node {
                Node::Body(body) => return Ok(Resolved::Bare(Bare { body, context })),
                Node::Wrapper(wrapper) => {
                    return Ok(Resolved::Wrapped(Wrapped { wrapper, context }));
                }
                Node::Redirect(_) => context.as_ref().beside(&node).next_owned()?,
            };
        }
        Err(circle())
    }

    /// Advances, and then takes the step to a node that is made for the occasion, if one is next.
    #[inline(always)]
    pub(super) fn next_owned(self) -> Result<Cursor> {
        let cursor = self.advance_far()?;
        let Node::Redirect(redirect) = cursor.node else {
            return Ok(cursor.to_owned());
        };
        let row = cursor.context.row;
        let found = match &**redirect {
            Redirect::Reopened(open) => open()?.row(row),
            Redirect::Paged(paged) => paged.row(row)?,
            Redirect::Indirect(find) => find(row)?,
            _ => unreachable!("advancing passes all others"),
        };
        Ok(Cursor {
            node: found.node,
            context: cursor.context.at(found.row).to_owned(),
        })
    }
}

impl MaskedNode {
    #[inline(always)]
    fn follow<'a>(&'a self, context: ContextRef<'a>) -> Result<CursorRef<'a>> {
        if !self.mask.get::<bool>(context.row)? {
            return Ok(context.beside(&self.none));
        }
        let Some(distribution) = &self.distribution else {
            return Ok(context.beside(&self.inner));
        };
        let (_, row) = distribution.place(context.row)?;
        Ok(context.cursor(&self.inner, row))
    }
}

#[inline]
fn follow_row_number<'a>(rows: &[i64], context: ContextRef<'a>) -> Result<CursorRef<'a>> {
    let Some(&number) = rows.get(context.row) else {
        return Err(too_few_elements(context.row + 1, rows.len()));
    };
    let Ok(row) = usize::try_from(number) else {
        bail!(Malformed, "a child that is present has no row number");
    };
    let Some(table) = context.table else {
        bail!(Malformed, "a row number stands outside any tree");
    };
    Ok(context.cursor(table.get()?, row))
}

impl Bare {
    #[inline(always)]
    pub(crate) fn as_ref(&self) -> BareRef<'_> {
        BareRef {
            body: &self.body,
            context: self.context.as_ref(),
        }
    }
}

impl<'a> BareRef<'a> {
    pub(crate) fn to_owned(self) -> Bare {
        Bare {
            body: self.body.clone(),
            context: self.context.to_owned(),
        }
    }

    #[inline(always)]
    pub(crate) fn body(self) -> &'a Body {
        self.body
    }

    #[inline(always)]
    pub(crate) fn row(self) -> usize {
        self.context.row
    }

    /// The same row of another column, such as one of this value's members.
    #[inline(always)]
    pub(crate) fn beside(self, node: &'a Node) -> CursorRef<'a> {
        self.context.beside(node)
    }
}

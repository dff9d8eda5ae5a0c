//! One field of all the records of a table, as `log/loss`.

use std::rc::Rc;
use std::sync::Arc;

use super::cursor::{Bare, Cursor};
use super::graph::{Body, Mark, Node, Redirect, Wrapper};
use super::numbers::{Author, Numbers};
use super::paged::PagedNode;
use super::sequence::SequenceView;
use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::base::limits::Budget;
use crate::format::{Form, Nothing};
use crate::parse::Dataset;

/// A member of a dataset of compounds that is one number, and that every row has.
pub(super) struct CompoundMember {
    compounds: Rc<PagedNode>,
    position: usize,
    pub ty: ElementType,
    pub author: Author,
}

impl Bare {
    /// One field of all `records`, which are this value's items, unless they are stored apart.
    pub(super) fn field_column(&self, name: &str, records: SequenceView) -> Result<Option<Cursor>> {
        if !matches!(self.body(), Body::List(_) | Body::Array(_)) {
            return Ok(None);
        }
        let budget = self.budget();
        if let Some(column) = records.column()
            && let Some(field) = stored_field(column, name)?
        {
            let sequence = sequence_of(field, records.context.row, records.len(), budget);
            return Ok(Some(records.context.cursor(&sequence, 0)));
        }
        field_row_by_row(name, records, budget)
    }
}

/// The column of a field, if the rows of `records` are those of its fields.
fn stored_field(records: &Node, name: &str) -> Result<Option<Node>> {
    let mut records = records.opened()?;
    while let Node::Wrapper(wrapper) = records
        && let Wrapper::Marked {
            mark: Mark::Type(_) | Mark::Version(_) | Mark::Label(_),
            inner,
        } = &**wrapper
    {
        records = inner.opened()?;
    }
    if let Node::Redirect(redirect) = records
        && let Redirect::Paged(compounds) = &**redirect
    {
        let member = CompoundMember::named(compounds, name)?;
        return Ok(member.map(|member| Body::Numbers(Numbers::of_member(member)).into()));
    }

    let Some(Body::Record(record)) = records.as_body() else {
        return Ok(None);
    };
    let Some(member) = record.member(name) else {
        return Ok(None);
    };
    let field = member.node.opened()?.clone();
    Ok(Some(match &member.has {
        Some(has) => field.masked(has.clone(), None),
        None => field,
    }))
}

/// Some rows of a column as a lone sequence. Plain numbers become an array, which can be sliced.
fn sequence_of(column: Node, first: usize, len: usize, budget: Option<&Arc<Budget>>) -> Node {
    match column.as_body() {
        Some(Body::Numbers(_)) => Node::array(Form::Plain, &[len], column, first, budget),
        Some(Body::Array(rows))
            if rows.form == Form::Plain && rows.elements.as_numbers().is_some() =>
        {
            let shape = [&[len], &rows.shape[..]].concat();
            let start = rows.start + first * rows.element_count();
            Node::array(Form::Plain, &shape, rows.elements.clone(), start, budget)
        }
        _ => Node::list_at(&[first, first + len], column, budget),
    }
}

/// A field of records that are found one by one, as behind masks or tags.
fn field_row_by_row(
    name: &str,
    records: SequenceView,
    budget: Option<&Arc<Budget>>,
) -> Result<Option<Cursor>> {
    let len = records.len();
    if len == 0 {
        return Ok(None);
    }
    let first = records.get(0).bare()?;
    if first
        .record()
        .and_then(|first| first.member(name))
        .is_none()
    {
        return Ok(None);
    }

    let name = name.to_owned();
    let column = Node::indirect(move |row| {
        let Some(field) = records.get(row).bare()?.part(&name)? else {
            return Ok(Node::nothing(Nothing::None).row(0));
        };
        Ok(Cursor::from(field.resolve()?).into_row())
    });
    Ok(Some(Cursor::lone(column.into_sequence(len, budget))))
}

impl CompoundMember {
    fn named(compounds: &Rc<PagedNode>, name: &str) -> Result<Option<Self>> {
        // Even a page without rows shows the members and their types.
        let empty = compounds.read(0..0)?;
        let Some(Body::Record(record)) = empty.as_body() else {
            return Ok(None);
        };
        for (position, member) in record.members.iter().enumerate() {
            if &*member.name == name
                && !member.is_masked()
                && let Some(numbers) = member.node.as_numbers()
            {
                return Ok(Some(Self {
                    compounds: compounds.clone(),
                    position,
                    ty: numbers.ty,
                    author: numbers.author,
                }));
            }
        }
        Ok(None)
    }

    pub(super) fn dataset(&self) -> &Dataset {
        &self.compounds.dataset
    }

    /// Fills `target` with the numbers from the row `first` on.
    pub(super) fn read(&self, first: usize, target: &mut [u8]) -> Result<()> {
        let len = target.len() / self.ty.size();
        let page = self.compounds.read(first..first + len)?;
        if let Some(Body::Record(record)) = page.as_body()
            && let Some(numbers) = record.members[self.position].node.as_numbers()
        {
            return numbers.read(0..len, self.ty, target);
        }
        unreachable!("all pages have the same members")
    }
}

//! A type that is nested in itself, stored as a table whose rows point to one another.

use std::cell::RefCell;
use std::rc::Rc;

use super::object::OpenObject;
use super::opener::Opener;
use crate::base::error::{Result, bail};
use crate::base::size;
use crate::format::names;
use crate::node::distribution::layout_numbers;
use crate::node::graph::{CachedNode, Node, Redirect};
use crate::parse::Dataset;

/// The filler in a column of row numbers.
const NO_ROW: i64 = -1;

impl Opener {
    /// A group of kind `tree` as the column of its roots.
    pub(super) fn tree(&self, group: &OpenObject, roots: usize) -> Result<Node> {
        let Some(table) = OpenObject::member_of(&group.object, names::NODES)? else {
            bail!(Malformed, "the member `{}` is missing", names::NODES);
        };
        let rows = match table.number_marker::<usize>(names::ROWS)? {
            Some(rows) if rows >= roots => rows,
            _ => bail!(
                Malformed,
                "the table of a tree does not have a row for each of its {roots} roots"
            ),
        };
        group.object.budget().spend(rows, 1)?;
        let mut claimed = vec![false; rows];
        claimed[..roots].fill(true);

        let mut opener = self.clone();
        opener.claimed_rows = Some(Rc::new(RefCell::new(claimed)));
        // The table is opened when a row is, so that trees inside trees do not recurse here.
        let table = CachedNode::new(move || opener.column(&table, rows));
        Ok(Redirect::Tree(Rc::new(table)).into())
    }

    /// A column of children.
    ///
    /// No row may have two parents, and no root may have one. That also rules out a circle.
    pub(super) fn row_numbers(&self, dataset: &Rc<Dataset>) -> Result<Node> {
        let Some(claimed) = &self.claimed_rows else {
            bail!(
                Unsupported,
                "these are row numbers of a tree, and stand outside any tree; \
                 load or copy the whole group whose `{}` is `tree`",
                names::KIND
            );
        };
        let rows = layout_numbers::<i64>(&self.elements(dataset)?, 0..dataset.extent.len())?;
        let mut claimed = claimed.borrow_mut();
        for &row in rows.iter().filter(|&&row| row != NO_ROW) {
            match claimed.get_mut(size::clamped(row as u64)) {
                Some(is_claimed @ false) => *is_claimed = true,
                Some(true) => bail!(
                    Malformed,
                    "the row number {row} is a root or has two parents"
                ),
                None => bail!(Malformed, "the row number {row} is outside the table"),
            }
        }
        Ok(Redirect::RowNumbers(rows).into())
    }
}

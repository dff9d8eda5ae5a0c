//! A column of elements other than plain numbers, which are taken apart a page at a time.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use super::graph::{Node, NodeRow, Redirect};
use super::numbers::too_few_elements;
use super::paging::{Paging, bypasses_page};
use crate::base::error::Result;
use crate::format::Nothing;
use crate::parse::{Cells, Dataset};

pub(crate) struct PagedNode {
    pub(super) dataset: Rc<Dataset>,
    build: Box<dyn Fn(usize, Cells) -> Node>,
    page: RefCell<CellPage>,
}

/// The page of a dataset that is in memory, as a column.
struct CellPage {
    paging: Paging,
    column: Node,
}

impl Node {
    /// A column that reads a page of the dataset at a time.
    ///
    /// `build` gets the number of a page's first row and its cells, and makes a column of them.
    pub(super) fn paged(
        dataset: &Rc<Dataset>,
        build: impl Fn(usize, Cells) -> Self + 'static,
    ) -> Self {
        let page = CellPage {
            paging: Paging::default(),
            column: Self::nothing(Nothing::None),
        };
        let paged = PagedNode {
            dataset: dataset.clone(),
            build: Box::new(build),
            page: RefCell::new(page),
        };
        Redirect::Paged(Rc::new(paged)).into()
    }
}

impl PagedNode {
    /// One row, in the page that holds it.
    #[inline]
    pub(super) fn row(&self, row: usize) -> Result<NodeRow> {
        let mut page = self.page.borrow_mut();
        if !page.paging.held.contains(&row) {
            self.turn_page(&mut page, row..row + 1)?;
        }
        Ok(page.column.clone().row(row - page.paging.held.start))
    }

    /// The first of some rows, in a column that holds them all.
    pub(crate) fn rows(&self, rows: Range<usize>) -> Result<NodeRow> {
        let mut page = self.page.borrow_mut();
        if rows.is_empty() || !page.paging.holds(&rows) {
            let element_size = self.dataset.datatype.size();
            if rows.is_empty() || bypasses_page(&self.dataset, rows.len(), element_size) {
                return Ok(self.read(rows)?.row(0));
            }
            self.turn_page(&mut page, rows.clone())?;
        }
        Ok(page.column.clone().row(rows.start - page.paging.held.start))
    }

    #[inline(never)]
    fn turn_page(&self, page: &mut CellPage, wanted: Range<usize>) -> Result<()> {
        self.check_bounds(&wanted)?;
        let next = page.paging.next_page(&self.dataset, wanted);
        page.column = self.read(next.clone())?;
        page.paging.held = next;
        Ok(())
    }

    /// A column of just these rows.
    pub(super) fn read(&self, rows: Range<usize>) -> Result<Node> {
        self.check_bounds(&rows)?;
        let cells = self.dataset.cells(rows.clone())?;
        Ok((self.build)(rows.start, cells))
    }

    fn check_bounds(&self, rows: &Range<usize>) -> Result<()> {
        let len = self.dataset.extent.len();
        if rows.end > len {
            return Err(too_few_elements(rows.end, len));
        }
        Ok(())
    }
}

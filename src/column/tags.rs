//! Which child of a column holds each row.

use std::cell::RefCell;

use crate::base::memory;

/// One small number for each row of an option, an enum or a mixed column.
#[derive(Default)]
pub(crate) struct Tags<T> {
    pub codes: Vec<T>,
    /// Each row's position among the rows with the same code. It is worked out when first needed.
    positions: RefCell<Vec<usize>>,
}

impl<T: Copy + Into<u32>> Tags<T> {
    pub(crate) fn new(codes: Vec<T>) -> Self {
        Self {
            codes,
            positions: RefCell::default(),
        }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, code: T) {
        memory::extend(&mut self.codes, &[code]);
    }

    pub(super) fn extend(&mut self, codes: &[T]) {
        memory::extend(&mut self.codes, codes);
    }

    /// Which row of its child a row is.
    pub(super) fn position(&self, row: usize) -> usize {
        let mut positions = self.positions.borrow_mut();
        if positions.len() != self.codes.len() {
            *positions = self.all_positions();
        }
        positions[row]
    }

    fn all_positions(&self) -> Vec<usize> {
        let mut positions = Vec::with_capacity(self.codes.len());
        let mut counts = Vec::new();
        for &code in &self.codes {
            let code = code.into() as usize;
            if code >= counts.len() {
                counts.resize(code + 1, 0);
            }
            positions.push(counts[code]);
            counts[code] += 1;
        }
        positions
    }
}

//! Bringing scattered rows into the processor's cache before they are loaded.
//!
//! A load goes row by row, and so waits for memory once for each field. A loop over one column has
//! many such fetches under way at a time.

use super::graph::{Body, Node, Redirect, Wrapper};
use super::sequence::SequenceView;

impl SequenceView {
    /// Touches what is in memory of these items. It opens nothing, and reads nothing from the file.
    pub(crate) fn touch(&self, items: &[usize]) {
        let mut columns = Vec::from_iter(self.column());
        let rows = items.iter().map(|item| self.first_row() + item);
        while let Some(column) = columns.pop() {
            match column.known() {
                Node::Body(body) => match &**body {
                    Body::Numbers(numbers) => numbers.touch(rows.clone()),
                    Body::Labels(labels) => labels.numbers.touch(rows.clone()),
                    Body::Array(array) => {
                        let row_len = array.element_count();
                        if let Some(numbers) = array.elements.as_numbers() {
                            numbers.touch(rows.clone().map(|row| array.start + row * row_len));
                        }
                    }
                    Body::List(list) => columns.push(&list.offsets),
                    Body::Tuple(members) => columns.extend(members.iter()),
                    Body::Record(record) => {
                        columns.extend(record.members.iter().map(|member| &member.node));
                    }
                    _ => {}
                },
                Node::Wrapper(wrapper) => {
                    if let Wrapper::Marked { inner, .. } = &**wrapper {
                        columns.push(inner);
                    }
                }
                Node::Redirect(redirect) => {
                    if let Redirect::Masked(masked) = &**redirect {
                        columns.push(&masked.mask);
                        columns.extend(masked.distribution.is_none().then_some(&masked.inner));
                    }
                }
            }
        }
    }
}

//! Taking back the changes of rows that did not fit together, so that they can be tried apart.

use std::rc::Rc;

use crate::base::error::Result;
use crate::format::{Nothing, names};
use crate::h5::{Editor, GrowingDataset};
use crate::layout::place::nothing_data;

/// The changes so far, oldest first.
#[derive(Default)]
pub(super) struct UndoLog(Vec<LoggedChange>);

struct LoggedChange {
    group: Rc<Editor>,
    name: String,
    change: Change,
}

/// What has been done to a member of a group.
pub(super) enum Change {
    CreatedObject,
    CreatedConstant,
    RemovedNoneConstant,
    /// The dataset had this many rows.
    Grew(usize),
    /// The sequence said that it had this many rows, if it said so at all.
    CountedRows(Option<usize>),
}

impl UndoLog {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn record(&mut self, group: &Rc<Editor>, name: &str, change: Change) {
        self.0.push(LoggedChange {
            group: group.clone(),
            name: name.into(),
            change,
        });
    }

    /// Takes back all changes but the first `len`.
    pub(super) fn take_back_to(&mut self, len: usize) {
        for entry in self.0.drain(len..).rev() {
            // The error that has led here is the one to report.
            let _ = entry.take_back();
        }
    }
}

impl LoggedChange {
    fn take_back(self) -> Result<()> {
        let Self {
            group,
            name,
            change,
        } = self;
        match change {
            Change::CreatedObject => group.remove_link(&name),
            Change::CreatedConstant => group.remove_attribute(&name),
            Change::RemovedNoneConstant => {
                let constant = nothing_data(Nothing::None)?;
                group.as_builder().write_attribute(&name, None, &constant)
            }
            Change::Grew(rows) => match group.member(&name)? {
                Some(dataset) => GrowingDataset::new(dataset)?.resize(rows),
                None => Ok(()),
            },
            Change::CountedRows(rows) => match (group.member(&name)?, rows) {
                (Some(sequence), Some(rows)) => {
                    sequence.set_count_attribute(names::ROWS, rows as u64)
                }
                (Some(sequence), None) => sequence.remove_attribute(names::ROWS),
                (None, _) => Ok(()),
            },
        }
    }
}

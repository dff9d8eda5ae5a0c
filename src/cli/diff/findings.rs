//! The differences that `diff` has found, and how it prints them.

use std::io::{self, Write};
use std::mem::{self, Discriminant};

use indexmap::IndexMap;
use indexmap::map::Entry::{Occupied, Vacant};
use serde::Serialize;

use super::numbers::Deviation;
use crate::cli::terminal::{ADDED, CHANGED, REMOVED, TerminalSafe, counted};

#[derive(Serialize)]
#[serde(tag = "change", rename_all = "lowercase")]
pub enum ValueChange {
    Added { new: String },
    Removed { old: String },
    Changed { old: String, new: String },
    Numbers(Deviation),
}

/// One line of the output.
#[derive(Serialize)]
pub struct Finding {
    path: String,
    /// If several rows of a table have changed in the same way, this is the first change.
    #[serde(flatten)]
    change: ValueChange,
    times: u64,
}

/// The findings in the order of their discovery, with one for each path and sort of change.
#[derive(Default)]
pub struct Findings(IndexMap<(String, Discriminant<ValueChange>), Finding>);

impl Findings {
    pub fn add(&mut self, path: &str, change: ValueChange) {
        match self.0.entry((path.into(), mem::discriminant(&change))) {
            Occupied(first) => first.into_mut().repeat(change, 1),
            Vacant(slot) => {
                slot.insert(Finding {
                    path: path.into(),
                    change,
                    times: 1,
                });
            }
        }
    }

    /// Whether there is a finding with this sort of change at `path`.
    pub fn has(&self, path: &str, change: &ValueChange) -> bool {
        self.0
            .contains_key(&(path.into(), mem::discriminant(change)))
    }

    /// Counts `times` more rows toward the finding that has this sort of change at `path`.
    pub fn repeat(&mut self, path: &str, change: ValueChange, times: u64) {
        if let Some(first) = self.0.get_mut(&(path.into(), mem::discriminant(&change))) {
            first.repeat(change, times);
        }
    }

    pub fn into_vec(self) -> Vec<Finding> {
        self.0.into_values().collect()
    }
}

impl Finding {
    /// Takes in the same sort of change in `times` other rows.
    fn repeat(&mut self, change: ValueChange, times: u64) {
        self.times += times;
        if let ValueChange::Numbers(total) = &mut self.change
            && let ValueChange::Numbers(more) = change
        {
            total.merge(&more);
        }
    }

    pub fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let path = TerminalSafe(&self.path);
        match &self.change {
            ValueChange::Added { new } => {
                write!(out, "{ADDED}+ {path}{ADDED:#}  {}", TerminalSafe(new))?
            }
            ValueChange::Removed { old } => {
                write!(out, "{REMOVED}- {path}{REMOVED:#}  {}", TerminalSafe(old))?;
            }
            ValueChange::Changed { old, new } => {
                write!(out, "{CHANGED}~ {path}{CHANGED:#}  ")?;
                write!(out, "{} → {}", TerminalSafe(old), TerminalSafe(new))?;
            }
            // A deviation already sums up all rows.
            ValueChange::Numbers(deviation) => {
                return writeln!(out, "{CHANGED}~ {path}{CHANGED:#}  {deviation}");
            }
        }
        if self.times > 1 {
            write!(out, ", and {}", counted(self.times - 1, "more row"))?;
        }
        writeln!(out)
    }
}

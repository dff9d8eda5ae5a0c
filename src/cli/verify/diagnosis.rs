//! What `verify` has found, and how it says so.

use std::io::{self, Write};
use std::path::Path;

use clap::builder::styling::Style;

use super::{Completion, Problem};
use crate::cli::Status;
use crate::cli::terminal::{self, ADDED, CHANGED, REMOVED, TerminalSafe, counted};

#[derive(Default)]
pub struct Diagnosis {
    pub damaged: Vec<Problem>,
    pub not_checked: Vec<Problem>,
    /// It is `None` if the child died or ran out of time.
    pub completion: Option<Completion>,
}

impl Diagnosis {
    /// Takes back any damage, because another program was writing the file.
    pub fn blame_writer(&mut self) {
        for Problem { path, cause } in self.damaged.drain(..) {
            let cause = format!("another program is writing the file: {cause}");
            self.not_checked.push(Problem { path, cause });
        }
    }

    pub fn status(&self) -> Status {
        if !self.damaged.is_empty() {
            Status::Bad
        } else if self.not_checked.is_empty() && self.completion.is_some() {
            Status::Good
        } else {
            Status::Trouble
        }
    }

    pub fn print(&self, file: &Path) -> io::Result<()> {
        let mut out = terminal::styled();
        print_problems(&mut out, REMOVED, "damaged", &self.damaged)?;
        print_problems(&mut out, CHANGED, "not checked", &self.not_checked)?;

        if self.completion.as_ref().is_some_and(|it| it.needs_recovery) {
            let advice = "a writer has left its journal; run `serde-hdf5 recover` before other tools open the file";
            writeln!(out, "{CHANGED}not closed{CHANGED:#}: {advice}")?;
        }

        write!(out, "{}: ", TerminalSafe(&file.to_string_lossy()))?;
        match (self.status(), &self.completion) {
            (Status::Good, Some(completion)) => {
                let objects = counted(completion.objects, "object");
                let seal = if completion.is_sealed {
                    ", seal intact"
                } else {
                    ""
                };
                writeln!(out, "{ADDED}sound ({objects}{seal}){ADDED:#}")?;
            }
            (Status::Bad, _) => writeln!(out, "{REMOVED}damaged{REMOVED:#}")?,
            _ => {
                let summary = "no damage found in what could be checked";
                writeln!(out, "{CHANGED}{summary}{CHANGED:#}")?;
            }
        }
        out.flush()
    }
}

fn print_problems(
    out: &mut impl Write,
    style: Style,
    label: &str,
    problems: &[Problem],
) -> io::Result<()> {
    for problem in problems {
        let path = TerminalSafe(&problem.path);
        let cause = TerminalSafe(&problem.cause);
        writeln!(out, "{style}{label}{style:#} {path}: {cause}")?;
    }
    Ok(())
}

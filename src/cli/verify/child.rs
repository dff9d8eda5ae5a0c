//! The child process of `verify`, which reads the file.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::Path;
use std::{fmt, thread};

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_hdf5::{Archive, Entry, EntryKind, Error, ErrorKind, Options, Result, Value};

use super::{ChildMessage, Completion, Problem, VerifyArguments};
use crate::cli::damage::{is_damage, is_refusal};
use crate::cli::failure::cause;
use crate::cli::reading::{BLOCK_LEN, ReadingFlags};
use crate::cli::row_blocks::RowBlocks;
use crate::cli::system;

pub fn run(arguments: &VerifyArguments, file: &Path, seconds: u64) -> io::Result<()> {
    limit_resources(arguments.memory, seconds);
    let completion = match check_file(file, &arguments.reading) {
        Ok(completion) => completion,
        Err(error) => {
            report(&error)?;
            Completion::default()
        }
    };
    send(&ChildMessage::Done(completion))
}

fn limit_resources(memory_mib: u32, seconds: u64) {
    let cores = match thread::available_parallelism() {
        Ok(cores) => cores.get() as u64,
        Err(_) => 1,
    };
    // The parent keeps the time. This limit only ends a child whose parent was killed.
    let processor_seconds = (seconds + 1) * cores;
    system::limit_this_process(u64::from(memory_mib) << 20, processor_seconds);
}

fn send(message: &ChildMessage) -> io::Result<()> {
    let line = serde_json::to_string(message)?;
    writeln!(io::stdout(), "{line}")
}

fn report(error: &Error) -> io::Result<()> {
    let problem = Problem {
        path: error.path().into(),
        cause: cause(error),
    };
    if is_damage(error) {
        send(&ChildMessage::Damaged(problem))
    } else {
        send(&ChildMessage::NotChecked(problem))
    }
}

fn check_file(file: &Path, reading: &ReadingFlags) -> Result<Completion> {
    let options = reading.options();
    let archive = match options.open(file) {
        Err(broken) if broken.kind() == ErrorKind::Seal => {
            return check_without_seal(file, options, &broken);
        }
        opened => opened?,
    };
    // The passes name each value that the damage hits. It may also be where there is none.
    let verified = archive.verify();
    if let Err(broken) = &verified {
        report(broken)?;
    }
    let so_far = match verified {
        Ok(()) => Soundness::Intact,
        Err(_) => Soundness::Flawed,
    };
    Ok(Completion {
        objects: check_archive(&archive, so_far)?,
        is_sealed: archive.is_sealed()? && !reading.ignores_seal(),
        needs_recovery: archive.needs_recovery(),
    })
}

/// Reports a seal that keeps a file from opening, and reads on, because the rest may show more.
fn check_without_seal(file: &Path, options: Options, broken: &Error) -> Result<Completion> {
    match options.seal(false).open(file) {
        // A seal proves nothing while a writer has the file locked or flagged as open.
        Err(error) if error.kind() == ErrorKind::Io => Err(error),
        opened => {
            report(broken)?;
            Ok(Completion {
                objects: check_archive(&opened?, Soundness::Flawed)?,
                ..Completion::default()
            })
        }
    }
}

/// Runs the passes over a file, and returns the number of its objects.
fn check_archive(archive: &Archive, so_far: Soundness) -> Result<u64> {
    // Each pass starts from a root of its own, so that each has the whole of the limits.
    Inspection::new(Pass::Sizes).inspect_raw(archive)?;

    let mut objects = Inspection::new(Pass::Objects);
    objects.inspect_raw(archive)?;
    if so_far == Soundness::Flawed || objects.soundness == Soundness::Flawed {
        // Reading the values would only meet the same problems again.
        return Ok(objects.seen.len() as u64);
    }

    let mut values = Inspection::new(Pass::Values);
    values.inspect(&archive.entry("")?)?;
    Ok(objects.seen.len().max(values.seen.len()) as u64)
}

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    /// Adds up the sizes that the datasets declare, and refuses the file if they are too large.
    Sizes,
    /// Decodes every dataset and attribute as plain HDF5.
    Objects,
    /// Reads the values that the objects make up, which checks their markers.
    Values,
}

/// Whether any problem has been reported.
#[derive(Clone, Copy, PartialEq)]
enum Soundness {
    Intact,
    Flawed,
}

/// One pass over a file. It visits each object once, however many links lead to it.
struct Inspection {
    pass: Pass,
    seen: HashSet<u128>,
    soundness: Soundness,
}

impl Inspection {
    fn new(pass: Pass) -> Self {
        Self {
            pass,
            seen: HashSet::new(),
            soundness: Soundness::Intact,
        }
    }

    fn inspect_raw(&mut self, archive: &Archive) -> Result<()> {
        match archive.entry("")?.raw()? {
            Some(root) => self.inspect(&root),
            None => Ok(()),
        }
    }

    fn inspect(&mut self, entry: &Entry<'_>) -> Result<()> {
        if let Some(id) = entry.object_id() {
            if !self.seen.insert(id) {
                return Ok(());
            }
            send(&ChildMessage::Reading(entry.path().into()))?;
        }
        if self.pass == Pass::Sizes {
            let is_group = entry.kind() == EntryKind::Struct && entry.storage().is_none();
            if is_group {
                return self.inspect_members(entry);
            }
            entry.reserve_all()?;
            return Ok(());
        }
        self.read_content(entry)?;
        for attribute in entry.attributes()? {
            self.inspect(&attribute)?;
        }
        Ok(())
    }

    fn read_content(&mut self, entry: &Entry<'_>) -> Result<()> {
        let is_dataset = entry.storage().is_some();
        if entry.element_type().is_some() {
            let was_read_before = self.pass == Pass::Values && is_dataset;
            if !was_read_before {
                for block in entry.blocks(BLOCK_LEN)? {
                    block?;
                }
            }
            return Ok(());
        }
        if entry.is_columns() {
            // A table declares rows that no dataset has to back, so the first pass missed them.
            entry.reserve_all()?;
        }
        match entry.kind() {
            // Single rows take what a table cannot hold, and their errors name the row.
            EntryKind::Sequence if is_dataset || entry.is_columns() => {
                read_columns(entry).or_else(|_| read_rows(entry))
            }
            EntryKind::Struct | EntryKind::Sequence | EntryKind::Map => self.inspect_members(entry),
            // A matrix that is stored by columns has no rows to read.
            EntryKind::SparseMatrix if entry.iter::<Value>().is_err() => Ok(()),
            EntryKind::SparseMatrix => read_rows(entry),
            _ => {
                entry.get::<Value>()?;
                Ok(())
            }
        }
    }

    fn inspect_members(&mut self, parent: &Entry<'_>) -> Result<()> {
        let mut names = self.member_names(parent).into_iter();
        let mut members = parent.members()?;
        loop {
            // Opening a member can crash too, so its name is sent before it is opened.
            if let Some(name) = names.next() {
                let parent_path = parent.path().trim_end_matches('/');
                send(&ChildMessage::Reading(format!("{parent_path}/{name}")))?;
            }
            let result = match members.next() {
                None => return Ok(()),
                Some(Ok(member)) => self.inspect(&member),
                Some(Err(error)) => Err(error),
            };
            if let Err(error) = result {
                self.note_failure(error)?;
            }
        }
    }

    /// The names of a group's members. By the last pass, all of them have been opened before.
    fn member_names(&self, parent: &Entry<'_>) -> Vec<String> {
        let is_group = parent.kind() == EntryKind::Struct && parent.object_id().is_some();
        if self.pass == Pass::Values || !is_group {
            return Vec::new();
        }
        parent.get::<MemberNames>().unwrap_or_default().0
    }

    /// Reports the error of one member, unless it must end the whole pass.
    fn note_failure(&mut self, error: Error) -> Result<()> {
        if self.pass != Pass::Objects && is_refusal(&error) {
            return Err(error);
        }
        // The second pass meets the errors of the first again, and HDF5 allows a link back to an
        // enclosing group.
        if self.pass == Pass::Sizes || error.kind() == ErrorKind::Cycle {
            return Ok(());
        }
        self.soundness = Soundness::Flawed;
        Ok(report(&error)?)
    }
}

fn read_columns(sequence: &Entry<'_>) -> Result<()> {
    let mut blocks = RowBlocks::new(sequence.members()?.len());
    while let Some(rows) = blocks.next() {
        let table = sequence.table(rows)?;
        blocks.note_size(table.memory_bytes());
    }
    Ok(())
}

fn read_rows(sequence: &Entry<'_>) -> Result<()> {
    for row in sequence.iter::<Value>()? {
        row?;
    }
    Ok(())
}

/// The names in a group, loaded without opening any of its members.
#[derive(Default)]
struct MemberNames(Vec<String>);

impl<'de> Deserialize<'de> for MemberNames {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for MemberNames {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a group")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, IgnoredAny)) = map.next_entry()? {
            self.0.push(name);
        }
        Ok(self)
    }
}

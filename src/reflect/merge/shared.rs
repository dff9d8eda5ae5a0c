//! The way into a [`Shared`] value, which is merged once and inside its allocation.
//!
//! Its lock is not held from the first walk to the second. So it has staged changes of its own, which
//! count only if no other thread has written to it in between.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::part::Part;
use super::path::Path;
use super::slot::{Reading, Slot, Verdict, Walk};
use super::staged::Staged;
use crate::base::error::{Result, error};
use crate::reflect::Shared;

/// The shared values that the first walk has met, by their addresses.
#[derive(Default)]
pub(super) struct SharedChanges {
    /// For each that the file has, the identity of the object that it was taken from.
    sources: HashMap<usize, Option<(u64, u64)>>,
    /// The holders that are reported as missing, by their positions in that list.
    missing_holders: HashMap<usize, usize>,
    pending: Vec<Box<dyn Pending>>,
    /// Whether one was met only after another holder in the file had been loaded as a new value.
    pub has_come_late: bool,
}

/// The staged changes to one shared value.
trait Pending {
    fn check(&self) -> Result<()>;
    fn apply(&mut self) -> Result<()>;
}

struct PendingChanges<T: ?Sized, F> {
    shared: Shared<T>,
    path: Path,
    /// How often the value had been written to when the first walk was inside it.
    write_count: u64,
    staged: Staged,
    parts: F,
}

impl SharedChanges {
    /// A holder is not missing if the file has its value for another. Many files hold tied weights
    /// only once.
    pub(super) fn strike_found_holders(&self, missing: &mut Vec<String>) {
        let mut position = 0;
        missing.retain(|_| {
            let address = self.missing_holders.get(&position);
            position += 1;
            !address.is_some_and(|address| self.sources.contains_key(address))
        });
    }

    /// Makes `shared` the handle for the file's other holders of this value, such as one that fills a `None`.
    fn tie_other_holders<T: ?Sized + 'static>(
        &mut self,
        stored: &Part,
        shared: &Shared<T>,
    ) -> Result<()> {
        let Some(holder) = stored.original()?.and_then(|value| value.holder()) else {
            return Ok(());
        };
        let (sharing, _) = stored.locate(holder.into_parts())?;
        match sharing.handle::<Shared<T>>() {
            Some(known) if self.sources.contains_key(&known.address()) => return Ok(()),
            Some(_) => self.has_come_late = true,
            None => {}
        }
        sharing.remember(shared.clone());
        Ok(())
    }

    pub(super) fn apply(self) -> Result<()> {
        for pending in &self.pending {
            pending.check()?;
        }
        for mut pending in self.pending {
            pending.apply()?;
        }
        Ok(())
    }
}

impl<T, F> Pending for PendingChanges<T, F>
where
    T: ?Sized + Serialize + 'static,
    Box<T>: DeserializeOwned,
    F: Fn(&mut Box<T>, Slot<'_>) -> Result<Verdict>,
{
    fn check(&self) -> Result<()> {
        check_write_count(&self.shared, self.write_count, &self.path)
    }

    fn apply(&mut self) -> Result<()> {
        self.shared.change(|content| {
            // This change has been counted already.
            check_write_count(&self.shared, self.write_count + 1, &self.path)?;
            Slot::writing(&mut self.staged).merge_by(content, &self.parts)?;
            Ok(())
        })
    }
}

fn check_write_count<T: ?Sized>(shared: &Shared<T>, expected: u64, path: &Path) -> Result<()> {
    if shared.write_count() == expected {
        return Ok(());
    }
    let error = error!(
        Invalid,
        "this shared value was written to while the file was being read"
    );
    Err(error.within(path))
}

impl Slot<'_> {
    pub(in crate::reflect) fn shared<T, F>(self, shared: &Shared<T>, parts: F) -> Result<Verdict>
    where
        T: ?Sized + Serialize + 'static,
        Box<T>: DeserializeOwned,
        F: Fn(&mut Box<T>, Slot<'_>) -> Result<Verdict> + 'static,
    {
        let Walk::Reading(mut reading) = self.0 else {
            return Ok(Verdict::Merged);
        };
        let Some(stored) = reading.part_for_holder(shared.address())? else {
            return Ok(Verdict::Merged);
        };
        reading.merge.shared.tie_other_holders(&stored, shared)?;

        let mut pending = PendingChanges {
            shared: shared.clone(),
            path: reading.path.clone(),
            write_count: 0,
            staged: Staged::default(),
            parts,
        };
        let slot = Slot(Walk::Reading(Reading {
            merge: reading.merge,
            staged: &mut pending.staged,
            stored: Some(stored),
            path: reading.path,
        }));
        let entered = shared.visit_mut(|content| {
            pending.write_count = shared.write_count();
            slot.merge_by(content, &pending.parts)
        });
        entered.map_err(|error| error.within(&pending.path))??;
        reading.merge.shared.pending.push(Box::new(pending));
        Ok(Verdict::Merged)
    }
}

impl Reading<'_> {
    /// The file's part, if this is the first holder of the value at `address` that the file has.
    fn part_for_holder(&mut self, address: usize) -> Result<Option<Part>> {
        let report = &mut self.merge.report;
        let changes = &mut self.merge.shared;
        let Some(stored) = self.stored.take() else {
            changes
                .missing_holders
                .insert(report.missing.len(), address);
            report.missing.push(self.path.to_string());
            return Ok(None);
        };
        let value = stored.original()?;
        let origin = value.as_ref().and_then(|value| value.origin());
        let source = origin.map(|origin| origin.object.identity());
        match changes.sources.entry(address) {
            Entry::Vacant(first) => {
                first.insert(source);
                return Ok(Some(stored));
            }
            Entry::Occupied(first) if *first.get() == source => {}
            // The file's holders are not tied, and the value has room for only one of them.
            Entry::Occupied(_) => stored.list_paths(&mut report.unused),
        }
        Ok(None)
    }
}

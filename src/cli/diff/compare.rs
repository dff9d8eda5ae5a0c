//! Walking two files side by side.

use std::collections::HashSet;
use std::ops::Range;

use indexmap::IndexMap;
use serde_hdf5::{Archive, Entry, EntryKind, Error, Result, Value, safetensors};

use super::columns::BlockChanges;
use super::findings::{Findings, ValueChange};
use super::numbers::{Deviation, Tolerance};
use super::pairing::Unpaired;
use super::summary::{replacement, summary, type_summary};
use crate::cli::failure::Failure;
use crate::cli::preview::{kind_name, last_segment, shape_text};
use crate::cli::reading::BLOCK_LEN;
use crate::cli::row_blocks::RowBlocks;

/// A shorter table is walked. Each of its few rows may hold long tables of its own.
const MIN_ROWS_FOR_BLOCKS: usize = 65;

/// The path under which a difference is reported. In it, `*` stands for any row of a table.
#[derive(Clone, Default)]
struct ReportPath {
    /// It is empty for the root.
    text: String,
    is_in_table: bool,
}

/// What the members of a value are to it, which decides how their paths are written.
#[derive(Clone, Copy)]
enum Membership {
    Fields,
    Rows,
    Attributes,
}

impl ReportPath {
    fn below(&self, name: &str) -> Self {
        Self {
            text: format!("{}/{name}", self.text),
            is_in_table: self.is_in_table,
        }
    }

    fn of_member(&self, member: &Entry<'_>, membership: Membership) -> Self {
        let name = last_segment(member.path());
        match membership {
            Membership::Rows if self.is_in_table => self.below("*"),
            Membership::Rows | Membership::Fields => self.below(name),
            Membership::Attributes => self.below(&format!("@{name}")),
        }
    }

    /// The same path, for the inside of two values of which either may be a table.
    fn entering(&self, old: &Entry<'_>, new: &Entry<'_>) -> Self {
        let is_table = |entry: &Entry<'_>| entry.is_columns() || entry.storage().is_some();
        Self {
            text: self.text.clone(),
            is_in_table: self.is_in_table || is_table(old) || is_table(new),
        }
    }
}

pub struct Comparison {
    tolerance: Tolerance,
    pub findings: Findings,
    /// Whether something could not be read.
    pub is_incomplete: bool,
}

impl Comparison {
    pub fn new(tolerance: Tolerance) -> Self {
        Self {
            tolerance,
            findings: Findings::default(),
            is_incomplete: false,
        }
    }

    pub fn files(&mut self, old: &Archive, new: &Archive) -> Result<()> {
        self.metadata(old, new)?;
        self.values(&old.entry("")?, &new.entry("")?, &ReportPath::default());
        Ok(())
    }

    fn note(&mut self, path: &ReportPath, change: ValueChange) {
        let path = if path.text.is_empty() {
            "/"
        } else {
            &path.text
        };
        self.findings.add(path, change);
    }

    /// Says that something cannot be read, so that the rest can still be compared.
    fn note_unread(&mut self, error: Error) {
        self.is_incomplete = true;
        Failure::from(error).report();
    }

    /// Compares the metadata of files that were converted from safetensors.
    fn metadata(&mut self, old: &Archive, new: &Archive) -> Result<()> {
        let old_pairs = quoted_metadata(old)?;
        let mut new_pairs = quoted_metadata(new)?;
        let path = ReportPath::default().below("$metadata");
        for (key, old) in old_pairs {
            match new_pairs.shift_remove(&key) {
                Some(new) if new == old => {}
                Some(new) => self.note(&path.below(&key), ValueChange::Changed { old, new }),
                None => self.note(&path.below(&key), ValueChange::Removed { old }),
            }
        }
        for (key, new) in new_pairs {
            self.note(&path.below(&key), ValueChange::Added { new });
        }
        Ok(())
    }

    fn values<'a>(&mut self, old: &Entry<'a>, new: &Entry<'a>, path: &ReportPath) {
        if let Err(error) = self.try_values(old, new, path) {
            self.note_unread(error);
        }
    }

    fn try_values<'a>(
        &mut self,
        old: &Entry<'a>,
        new: &Entry<'a>,
        path: &ReportPath,
    ) -> Result<()> {
        let has_same_version = old.version().unwrap_or(1) == new.version().unwrap_or(1);
        if old.type_name() != new.type_name() || !has_same_version {
            let old = type_summary(old);
            let new = type_summary(new);
            self.note(&path.below("$type"), ValueChange::Changed { old, new });
        }
        self.contents(old, new, path)?;
        let old_attributes = old.attributes()?.into_iter().map(Ok);
        let new_attributes = new.attributes()?.into_iter().map(Ok);
        self.members(old_attributes, new_attributes, path, Membership::Attributes)
    }

    fn contents<'a>(&mut self, old: &Entry<'a>, new: &Entry<'a>, path: &ReportPath) -> Result<()> {
        use EntryKind::{Array, Map, Sequence, SparseMatrix, Struct};

        if old.element_type().is_some() && new.element_type().is_some() {
            return self.arrays(old, new, path);
        }
        match (old.kind(), new.kind()) {
            (Struct, Struct) | (SparseMatrix, SparseMatrix) => {
                let path = path.entering(old, new);
                self.members(old.members()?, new.members()?, &path, Membership::Fields)
            }
            (Struct | Map, Struct | Map) => {
                self.members(old.members()?, new.members()?, path, Membership::Rows)
            }
            // Rows of one length are an array in one layout, and a list in another.
            (Sequence, Sequence | Array) | (Array, Sequence) if old.shape() != Some(Vec::new()) => {
                self.sequences(old, new, &path.entering(old, new))
            }
            (old_kind, new_kind) if old_kind == new_kind => self.leaves(old, new, path),
            _ => {
                self.note(path, replacement(old, new)?);
                Ok(())
            }
        }
    }

    /// Compares two numbers or arrays of numbers.
    fn arrays(&mut self, old: &Entry<'_>, new: &Entry<'_>, path: &ReportPath) -> Result<()> {
        let has_same_type = old.element_type() == new.element_type();
        let has_same_shape = old.shape() == new.shape();
        let mut deviation = Deviation::default();
        if has_same_shape {
            for (old_block, new_block) in old.blocks(BLOCK_LEN)?.zip(new.blocks(BLOCK_LEN)?) {
                deviation.compare(old_block?, new_block?, self.tolerance)?;
            }
        }
        let differs = deviation.differing > 0;

        // A number that stands alone is shown with both of its values, in place of statistics.
        let is_lone = old.kind() == EntryKind::Number && !path.is_in_table;
        if !has_same_type || !has_same_shape || (differs && is_lone) {
            self.note(path, replacement(old, new)?);
        }
        if differs && !is_lone {
            self.note(path, ValueChange::Numbers(deviation));
        }
        Ok(())
    }

    fn sequences<'a>(&mut self, old: &Entry<'a>, new: &Entry<'a>, path: &ReportPath) -> Result<()> {
        let old_rows = old.members()?;
        let new_rows = new.members()?;
        if old_rows.len() == 0 && new_rows.len() == 0 {
            self.empty_sequences(old, new, path);
            return Ok(());
        }
        if !path.is_in_table {
            return self.members(old_rows, new_rows, path, Membership::Rows);
        }
        if old_rows.len() != new_rows.len() {
            // One line stands for all the rows that a table has gained or lost.
            self.note(path, replacement(old, new)?);
        }
        let len = old_rows.len().min(new_rows.len());
        if len >= MIN_ROWS_FOR_BLOCKS && !is_stored_as_groups(old) && !is_stored_as_groups(new) {
            return self.tables(old, new, len, path);
        }
        self.members(
            old_rows.take(len),
            new_rows.take(len),
            path,
            Membership::Rows,
        )
    }

    /// Compares the first `len` rows of two tables, a block at a time.
    fn tables<'a>(
        &mut self,
        old: &Entry<'a>,
        new: &Entry<'a>,
        len: usize,
        path: &ReportPath,
    ) -> Result<()> {
        let mut blocks = RowBlocks::new(len);
        while let Some(rows) = blocks.next() {
            match self.block_changes(old, new, rows.clone(), path) {
                Ok((changes, bytes)) => {
                    blocks.note_size(bytes);
                    let walked = changes.rows_to_walk().map(|row| rows.start + row);
                    self.rows(old, new, walked, path)?;
                    changes.add_to(&mut self.findings);
                }
                // The walk takes what a table cannot hold, and reports what cannot be read.
                Err(_) => self.rows(old, new, rows, path)?,
            }
        }
        Ok(())
    }

    /// How some rows differ, and how much memory the larger side of them takes.
    fn block_changes(
        &self,
        old: &Entry<'_>,
        new: &Entry<'_>,
        rows: Range<usize>,
        path: &ReportPath,
    ) -> Result<(BlockChanges, usize)> {
        let old = old.table(rows.clone())?;
        let new = new.table(rows)?;
        let mut changes = BlockChanges::between(&old, &new, &path.below("*").text, self.tolerance)?;
        changes.walk_new_findings(&self.findings);
        Ok((changes, old.memory_bytes().max(new.memory_bytes())))
    }

    /// Compares some rows of two tables value by value.
    fn rows<'a>(
        &mut self,
        old: &Entry<'a>,
        new: &Entry<'a>,
        rows: impl Iterator<Item = usize> + Clone,
        path: &ReportPath,
    ) -> Result<()> {
        let old_rows = rows.clone().map(|row| old.entry(&row.to_string()));
        let new_rows = rows.map(|row| new.entry(&row.to_string()));
        self.members(old_rows, new_rows, path, Membership::Rows)
    }

    /// Two arrays without rows can still differ in their other axes.
    fn empty_sequences(&mut self, old: &Entry<'_>, new: &Entry<'_>, path: &ReportPath) {
        if let Some(old_shape) = old.shape()
            && let Some(new_shape) = new.shape()
            && old_shape != new_shape
        {
            let array = kind_name(EntryKind::Array);
            let old = format!("{array}{}", shape_text(Some(&old_shape)));
            let new = format!("{array}{}", shape_text(Some(&new_shape)));
            self.note(path, ValueChange::Changed { old, new });
        }
    }

    /// Compares two values of one kind that are small enough to load.
    fn leaves(&mut self, old: &Entry<'_>, new: &Entry<'_>, path: &ReportPath) -> Result<()> {
        let old_value: Value = old.get()?;
        let new_value: Value = new.get()?;
        if old_value.content() == new_value.content() {
            return Ok(());
        }
        if old.kind() != EntryKind::SparseVector {
            self.note(path, replacement(old, new)?);
            return Ok(());
        }
        match self.sparse_deviation(old_value.content(), new_value.content())? {
            Some(deviation) if deviation.differing == 0 => {}
            Some(deviation) => self.note(path, ValueChange::Numbers(deviation)),
            None => {
                let old = summary(old)?;
                let new = format!("{} with other entries", summary(new)?);
                self.note(path, ValueChange::Changed { old, new });
            }
        }
        Ok(())
    }

    /// How the values of two sparse vectors deviate, if the vectors are alike in everything else.
    fn sparse_deviation(&self, old: &Value, new: &Value) -> Result<Option<Deviation>> {
        if let Value::Sparse {
            dim: old_dim,
            indices: old_indices,
            values: old_values,
        } = old
            && let Value::Sparse {
                dim: new_dim,
                indices: new_indices,
                values: new_values,
            } = new
            && old_dim == new_dim
            && old_indices == new_indices
            && old_values.element_type() == new_values.element_type()
        {
            let mut deviation = Deviation::default();
            deviation.compare(old_values.clone(), new_values.clone(), self.tolerance)?;
            return Ok(Some(deviation));
        }
        Ok(None)
    }

    /// Compares each member with its counterpart, and reports those that have none.
    fn members<'a>(
        &mut self,
        mut old_members: impl Iterator<Item = Result<Entry<'a>>>,
        mut new_members: impl Iterator<Item = Result<Entry<'a>>>,
        path: &ReportPath,
        membership: Membership,
    ) -> Result<()> {
        let mut removed = Unpaired::default();
        let mut added = Unpaired::default();
        loop {
            let old = old_members.next();
            let new = new_members.next();
            if old.is_none() && new.is_none() {
                return self.unpaired(removed, added, path, membership);
            }
            if let Some(old) = old
                && let Some(pair) = removed.offer(old, &mut added)?
            {
                let path = path.of_member(&pair.arrived, membership);
                self.values(&pair.arrived, &pair.waited, &path);
            }
            if let Some(new) = new
                && let Some(pair) = added.offer(new, &mut removed)?
            {
                let path = path.of_member(&pair.waited, membership);
                self.values(&pair.waited, &pair.arrived, &path);
            }
        }
    }

    fn unpaired(
        &mut self,
        mut removed: Unpaired<'_>,
        mut added: Unpaired<'_>,
        path: &ReportPath,
        membership: Membership,
    ) -> Result<()> {
        let mut unread = Vec::new();
        unread.append(&mut removed.unread);
        unread.append(&mut added.unread);
        // Where both sides link back to an enclosing group, that group is being compared already.
        let old_cycles = removed.cycles.iter().map(Error::path);
        let new_cycles = added.cycles.iter().map(Error::path);
        if old_cycles.ne(new_cycles) {
            unread.append(&mut removed.cycles);
            unread.append(&mut added.cycles);
        }

        // A member whose counterpart could not be read is neither removed nor added.
        let unread_paths: HashSet<&str> = unread.iter().map(Error::path).collect();
        for member in removed.left_over() {
            if !unread_paths.contains(member.path()) {
                let old = summary(member)?;
                self.note(
                    &path.of_member(member, membership),
                    ValueChange::Removed { old },
                );
            }
        }
        for member in added.left_over() {
            if !unread_paths.contains(member.path()) {
                let new = summary(member)?;
                self.note(
                    &path.of_member(member, membership),
                    ValueChange::Added { new },
                );
            }
        }
        for error in unread {
            self.note_unread(error);
        }
        Ok(())
    }
}

/// Whether a sequence has an object for each element, and so no columns to compare.
fn is_stored_as_groups(sequence: &Entry<'_>) -> bool {
    sequence.object_id().is_some() && !sequence.is_columns() && sequence.storage().is_none()
}

fn quoted_metadata(archive: &Archive) -> Result<IndexMap<String, String>> {
    let mut quoted = IndexMap::new();
    for (key, value) in safetensors::metadata(archive)?.unwrap_or_default() {
        quoted.insert(key, format!("{value:?}"));
    }
    Ok(quoted)
}

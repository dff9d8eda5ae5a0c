//! Walking a file for what `tree` shows of it.

use std::collections::HashMap;

use serde_hdf5::{Entry, EntryKind, Error, ErrorKind, Result};

use super::outline::{Outline, Totals};
use super::stats::Stats;
use crate::cli::Status;
use crate::cli::damage::{is_damage, is_refusal};
use crate::cli::failure::cause;
use crate::cli::preview::{kind_name, last_segment, preview};

/// When the members of a container are too many to show.
struct FoldRule {
    /// The most members that are shown in full.
    max_len: usize,
    /// How many are shown if there are more.
    kept: usize,
}

const LIST_FOLD: FoldRule = FoldRule {
    max_len: 8,
    kept: 3,
};
/// A group may hold a whole model's tensors by name.
const GROUP_FOLD: FoldRule = FoldRule {
    max_len: 500,
    kept: 20,
};
/// A map with more entries is shown as a table of its keys and its values.
const MAX_MAP_LEN: usize = 64;

/// What an outliner does with the arrays that statistics would be shown for.
#[derive(Clone, Copy, PartialEq)]
pub enum ArrayData {
    Ignore,
    /// Counts their sizes toward `--max-bytes`.
    Reserve,
    Read,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Folding {
    LongLists,
    Never,
}

/// How a value takes part in the outline and its totals.
#[derive(Clone, Copy)]
struct Treatment {
    /// A folded member is not shown, and still counts.
    is_shown: bool,
    /// Whether its numbers are the user's. Those of masks, offsets and attributes are not.
    is_data: bool,
}

/// One walk over a file.
///
/// A member that cannot be read is noted in its outline. Only a refusal of the file's declared size
/// ends the walk.
pub struct Outliner {
    array_data: ArrayData,
    folding: Folding,
    /// The path under which each object was first seen.
    first_paths: HashMap<u128, String>,
    pub totals: Totals,
    pub status: Status,
}

impl Outliner {
    pub fn new(array_data: ArrayData, folding: Folding) -> Self {
        Self {
            array_data,
            folding,
            first_paths: HashMap::new(),
            totals: Totals::default(),
            status: Status::Good,
        }
    }

    pub fn outline(&mut self, entry: &Entry<'_>) -> Result<Outline> {
        let treatment = Treatment {
            is_shown: true,
            is_data: true,
        };
        self.opened(entry, treatment)
    }

    fn opened(&mut self, entry: &Entry<'_>, treatment: Treatment) -> Result<Outline> {
        let mut outline = Outline {
            name: entry.name().into(),
            path: entry.path().into(),
            ..Outline::default()
        };
        if let Err(error) = self.describe(entry, treatment, &mut outline) {
            self.note_failure(error, &mut outline)?;
        }
        Ok(outline)
    }

    fn unopened(&mut self, error: Error) -> Result<Outline> {
        let mut outline = Outline {
            name: last_segment(error.path()).into(),
            path: error.path().into(),
            kind: "unread",
            ..Outline::default()
        };
        self.note_failure(error, &mut outline)?;
        Ok(outline)
    }

    fn note_failure(&mut self, error: Error, outline: &mut Outline) -> Result<()> {
        if self.array_data == ArrayData::Reserve && is_refusal(&error) {
            return Err(error);
        }
        self.totals.unread += 1;
        outline.error = Some(cause(&error));
        if is_damage(&error) {
            self.status = Status::Bad;
        } else if self.status == Status::Good && leaves_outline_incomplete(&error) {
            self.status = Status::Trouble;
        }
        Ok(())
    }

    fn describe(
        &mut self,
        entry: &Entry<'_>,
        treatment: Treatment,
        outline: &mut Outline,
    ) -> Result<()> {
        describe_type(entry, outline);
        if let Some(id) = entry.object_id() {
            if let Some(first_path) = self.first_paths.get(&id) {
                outline.same_as = Some(first_path.clone());
                return Ok(());
            }
            self.first_paths.insert(id, outline.path.clone());
        }

        let as_attribute = Treatment {
            is_data: false,
            ..treatment
        };
        for attribute in entry.attributes()? {
            let attribute = self.opened(&attribute, as_attribute)?;
            outline.attributes.push(attribute);
        }

        match entry.kind() {
            EntryKind::Sequence if entry.storage().is_some() || outline.shape.is_some() => {
                self.array_of_others(entry, treatment, outline)?;
            }
            EntryKind::Sequence | EntryKind::Struct | EntryKind::Map | EntryKind::SparseMatrix => {
                match raw_table(entry)? {
                    Some(raw) => self.table(entry, &raw, treatment, outline)?,
                    None => self.container(entry, treatment, outline)?,
                }
            }
            EntryKind::Array | EntryKind::Bytes => self.array(entry, treatment, outline)?,
            EntryKind::SparseVector => {
                outline.dtype = None;
                self.totals.sparse_vectors += 1;
            }
            _ => {
                outline.dtype = entry.element_type().map(|ty| ty.to_string());
                outline.shape = None;
                if treatment.is_shown {
                    outline.preview = Some(preview(entry)?);
                }
            }
        }
        Ok(())
    }

    /// Describes an array of strings, compounds, sparse vectors or anything else but numbers.
    fn array_of_others(
        &mut self,
        entry: &Entry<'_>,
        treatment: Treatment,
        outline: &mut Outline,
    ) -> Result<()> {
        let mut elements = entry.members()?;
        let len = elements.len() as u64;
        if let Some(Ok(first)) = elements.next() {
            if first.kind() == EntryKind::SparseVector {
                self.totals.sparse_vectors = self.totals.sparse_vectors.saturating_add(len);
                outline.dtype = Some("sparse vector".into());
            } else if first.kind() == EntryKind::String && outline.dtype.is_none() {
                outline.dtype = Some("str".into());
            }
        }
        outline.kind = kind_name(EntryKind::Array);
        self.array(entry, treatment, outline)
    }

    fn table(
        &mut self,
        entry: &Entry<'_>,
        raw: &Entry<'_>,
        treatment: Treatment,
        outline: &mut Outline,
    ) -> Result<()> {
        if entry.kind() == EntryKind::Struct {
            outline.kind = "tree";
        } else {
            outline.kind = "table";
            outline.len = Some(entry.members()?.len());
        }
        self.columns(raw, "", treatment, &mut outline.members)
    }

    fn container(
        &mut self,
        entry: &Entry<'_>,
        treatment: Treatment,
        outline: &mut Outline,
    ) -> Result<()> {
        let members = entry.members()?;
        let shown = self.shown_len(entry.kind(), members.len());
        outline.len = Some(members.len());
        outline.folded = members.len() - shown;
        outline.dtype = None;
        if entry.object_id().is_none() {
            // A list inside a row can declare any length, and each member is visited below.
            entry.reserve_part(&[members.len()])?;
        }

        for (position, member) in members.enumerate() {
            let is_shown = treatment.is_shown && position < shown;
            let member = match member {
                Ok(member) => {
                    let is_index =
                        entry.kind() == EntryKind::SparseMatrix && member.name() != "data";
                    let is_data = treatment.is_data && !is_index;
                    self.opened(&member, Treatment { is_shown, is_data })?
                }
                Err(error) => self.unopened(error)?,
            };
            if is_shown {
                outline.members.push(member);
            }
        }
        Ok(())
    }

    fn shown_len(&self, kind: EntryKind, len: usize) -> usize {
        let rule = match kind {
            EntryKind::Sequence => LIST_FOLD,
            _ => GROUP_FOLD,
        };
        if self.folding == Folding::Never || len <= rule.max_len {
            len
        } else {
            rule.kept
        }
    }

    /// Lists the datasets below a group of columns, by their paths from the table.
    fn columns(
        &mut self,
        group: &Entry<'_>,
        prefix: &str,
        treatment: Treatment,
        columns: &mut Vec<Outline>,
    ) -> Result<()> {
        // Only in a marked group do names such as `offsets` belong to the layout.
        let is_marked = group.entry("$kind").is_ok() || group.entry("encoding-type").is_ok();
        for member in group.members()? {
            let member = match member {
                Ok(attribute) if attribute.object_id().is_none() => continue,
                Ok(member) => member,
                Err(error) => {
                    columns.push(self.unopened(error)?);
                    continue;
                }
            };
            let name = format!("{prefix}{}", member.name());
            if member.name().starts_with("$refs.") {
                // This group holds shared values, each of which is an object of its own.
                let folded = Treatment {
                    is_shown: false,
                    ..treatment
                };
                let shared = self.opened(&member, folded)?;
                columns.push(Outline { name, ..shared });
            } else if member.storage().is_none() {
                self.columns(&member, &format!("{name}/"), treatment, columns)?;
            } else {
                let is_index = matches!(member.name(), "offsets" | "indices" | "indptr");
                let is_layout = is_marker(member.name()) || (is_marked && is_index);
                let treatment = Treatment {
                    is_data: treatment.is_data && !is_layout,
                    ..treatment
                };
                columns.push(self.column(&member, name, treatment)?);
            }
        }
        Ok(())
    }

    fn column(
        &mut self,
        dataset: &Entry<'_>,
        name: String,
        treatment: Treatment,
    ) -> Result<Outline> {
        let mut outline = Outline {
            name,
            path: dataset.path().into(),
            kind: kind_name(EntryKind::Array),
            ..Outline::default()
        };
        if let Some(storage) = dataset.storage() {
            outline.dtype = Some(storage.datatype);
            outline.shape = Some(storage.shape);
        }
        if let Err(error) = self.array(dataset, treatment, &mut outline) {
            self.note_failure(error, &mut outline)?;
        }
        Ok(outline)
    }

    fn array(
        &mut self,
        entry: &Entry<'_>,
        treatment: Treatment,
        outline: &mut Outline,
    ) -> Result<()> {
        if let Some(storage) = entry.storage() {
            outline.stored_bytes = Some(storage.stored_bytes);
            outline.filters = storage.filters;
        }
        let len = outline.shape.iter().flatten().product::<usize>() as u64;
        outline.bytes = match entry.element_type() {
            Some(element_type) => Some(len.saturating_mul(element_type.size() as u64)),
            None => outline.stored_bytes,
        };
        self.totals.arrays += 1;
        self.totals.bytes = self.totals.bytes.saturating_add(outline.bytes.unwrap_or(0));

        if !treatment.is_data || entry.kind() != EntryKind::Array {
            return Ok(());
        }
        self.totals.parameters = self.totals.parameters.saturating_add(len);
        if treatment.is_shown {
            match self.array_data {
                ArrayData::Reserve => {
                    entry.reserve_all()?;
                }
                ArrayData::Read if len > 0 => outline.stats = Some(Stats::of(entry)?),
                ArrayData::Read | ArrayData::Ignore => {}
            }
        }
        Ok(())
    }
}

/// Fills in what is known of a value without looking inside it.
fn describe_type(entry: &Entry<'_>, outline: &mut Outline) {
    outline.kind = kind_name(entry.kind());
    outline.type_name = entry.type_name().map(String::from);
    outline.version = entry.version();
    outline.dtype = entry.element_type().map(|ty| ty.to_string());
    outline.shape = entry.shape();
    if let Some(storage) = entry.storage() {
        outline.dtype.get_or_insert(storage.datatype);
        outline.shape.get_or_insert(storage.shape);
    }
    if outline.shape == Some(Vec::new()) {
        outline.shape = None;
    }
}

/// The group of a value that is shown as columns, as plain HDF5.
fn raw_table<'a>(entry: &Entry<'a>) -> Result<Option<Entry<'a>>> {
    let is_long_map = entry.kind() == EntryKind::Map && entry.members()?.len() > MAX_MAP_LEN;
    if entry.is_columns() || is_long_map {
        entry.raw()
    } else {
        Ok(None)
    }
}

/// Whether the layout owns a stored name. `$=` starts a user's name that had to be escaped.
fn is_marker(name: &str) -> bool {
    name.starts_with('$') && !name.starts_with("$=")
}

/// Whether an error that is no damage hides a part of this file.
///
/// A link to another file, or back to an enclosing group, is fully shown without being followed.
fn leaves_outline_incomplete(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::Io | ErrorKind::Limit | ErrorKind::Unsupported | ErrorKind::Version
    )
}

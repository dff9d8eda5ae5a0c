//! Taking rows off the end of a column. Each dataset in it keeps its first rows.

use std::collections::HashSet;

use super::blocks;
use super::contents::member_names;
use super::dataset::{Block, copy_attributes, is_fixed};
use super::member::open_mask;
use super::slot::{Leeway, Slot};
use super::stored::{Stored, StoredObject, open_dataset};
use super::tags::{self, Tag, Tally};
use super::{ColumnEditor, fixed_size};
use crate::base::depth::with_stack;
use crate::base::error::{Result, bail};
use crate::format::names::{self, Beside};
use crate::format::survey::count_at;
use crate::format::{Form, GroupKind};
use crate::h5::{Editor, GrowingDataset};
use crate::layout::early::dataset_options;
use crate::parse::{Cells, Dataset};

/// So many strings are cut off at once, because the place of each is held in memory until it is erased.
const STRINGS_AT_ONCE: usize = 1 << 18;

impl ColumnEditor<'_> {
    /// Cuts a column back to so many rows.
    pub(super) fn cut(&self, stored: Stored, slot: &Slot<'_>, rows: usize) -> Result<()> {
        let form = stored.marks.form;
        match stored.object {
            StoredObject::Dataset(dataset) => {
                if form == Form::Shared {
                    self.release_targets(dataset.as_dataset(), slot, rows)?;
                }
                self.cut_dataset(*dataset, slot, rows)
            }
            StoredObject::Group(group, None) if matches!(form, Form::Sparse | Form::SprsVector) => {
                self.cut_sparse(&group, slot, rows)
            }
            StoredObject::Group(group, kind) => {
                with_stack(|| self.cut_group(&group, kind, slot, rows))
            }
        }
    }

    fn cut_group(
        &self,
        group: &Editor,
        kind: Option<GroupKind>,
        slot: &Slot<'_>,
        rows: usize,
    ) -> Result<()> {
        let mut members = member_names(&group.parsed()?)?;
        let mut rows_of_each = rows;
        let mut tally = None;
        match kind {
            Some(GroupKind::List | GroupKind::Map) => {
                rows_of_each = self.cut_offsets(&slot.member(group, names::OFFSETS), rows)?;
                members.retain(|name| name != names::OFFSETS);
            }
            Some(GroupKind::Enum | GroupKind::Mixed) => {
                let tags_slot = slot.member(group, names::TAG);
                let tags = open_dataset(tags_slot.open()?)?;
                tally = Some(Tally::of(tags.as_dataset(), rows)?);
                self.cut_dataset(tags, &tags_slot, rows)?;
            }
            Some(GroupKind::Tree) => bail!(Unsupported, "a tree can only be replaced as a whole"),
            _ => {}
        }

        for name in &members {
            let kept = match (&tally, names::unescape(name)) {
                (Some(tally), Some(name)) => tally.rows_of(&name),
                _ => rows_of_each,
            };
            let member = Slot {
                is_field: kind.is_none(),
                ..slot.member(group, name)
            };
            self.cut_member(&member, kept)
                .map_err(|error| error.within(name))?;
        }
        Ok(())
    }

    /// Cuts a member of a group, and the masks beside it.
    fn cut_member(&self, slot: &Slot<'_>, rows: usize) -> Result<()> {
        let roles = [Beside::Some, Beside::Has];
        let masks = [open_mask(slot, roles[0])?, open_mask(slot, roles[1])?];
        if slot.has_object()? {
            let stored = Stored::open(slot.open()?)?;
            let stored_rows = stored.dataset().map(|dataset| dataset.extent.shape[0]);
            let kept = match masks.iter().flatten().next() {
                Some(mask) if stored_rows != Some(mask.rows()) => {
                    tags::count(mask.as_dataset(), rows, Tag::TRUE)?
                }
                _ => rows,
            };
            self.cut(stored, slot, kept)?;
        }
        for (role, mask) in roles.into_iter().zip(masks) {
            let Some(mask) = mask else {
                continue;
            };
            let name = role.of(slot.name);
            self.cut_dataset(mask, &slot.member(slot.group, &name), rows)?;
        }
        Ok(())
    }

    /// Keeps the offsets of so many lists, and returns the number of their items.
    pub(super) fn cut_offsets(&self, slot: &Slot<'_>, lists: usize) -> Result<usize> {
        let offsets = open_dataset(slot.open()?)?;
        check_has_rows(&offsets, lists + 1)?;
        let items = count_at(offsets.as_dataset(), lists)?;
        self.cut_dataset(offsets, slot, lists + 1)?;
        Ok(items)
    }

    pub(super) fn cut_dataset(
        &self,
        mut dataset: GrowingDataset,
        slot: &Slot<'_>,
        rows: usize,
    ) -> Result<()> {
        check_has_rows(&dataset, rows)?;
        if dataset.rows() == rows {
            return Ok(());
        }
        let stored = dataset.as_dataset();
        match slot.leeway {
            Leeway::Foreign if stored.chunk().is_none() => return Err(fixed_size()),
            Leeway::Foreign => {}
            _ if !is_fixed(stored) => {}
            // Without rows it can only be there to grow.
            _ if rows == 0 => return self.rewrite(slot, dataset, rows, Block::read),
            _ => return self.shorten(dataset, slot, rows),
        }

        // libhdf5 encodes the last chunk again, with the rows that stay.
        dataset.check_can_be_encoded()?;
        let mut rows_at_once = usize::MAX;
        if stored.datatype.is_variable() {
            rows_at_once = (STRINGS_AT_ONCE / blocks::row_len(stored).max(1)).max(1);
        }
        while dataset.rows() > rows {
            dataset.resize(dataset.rows().saturating_sub(rows_at_once).max(rows))?;
        }
        dataset.close()
    }

    /// Replaces a dataset that a save has written with the one that a save of its first rows would.
    fn shorten(&self, dataset: GrowingDataset, slot: &Slot<'_>, rows: usize) -> Result<()> {
        self.replace(slot, |spare| {
            let source = dataset.as_dataset();
            let shape = [&[rows], &source.extent.shape[1..]].concat();
            let datatype = blocks::read_as_stored(source, 0..0)?.datatype().clone();
            let options = dataset_options(self.hint_for_copy(slot, source), self.job.options);
            let group = spare.group.as_builder();
            let mut writer = group.create_dataset(Some(spare.name), &datatype, &shape, options)?;
            for block in blocks::of_dataset(source, rows) {
                writer.write_data(&blocks::read_as_stored(source, block)?)?;
            }
            let copy = Editor::new(writer.finish())?;
            copy_attributes(&source.object, &copy)?;
            copy.close()?;
            dataset.close()
        })
    }

    /// Lets go of the shared values that none of the first rows of a column points to.
    fn release_targets(&self, references: &Dataset, slot: &Slot<'_>, rows: usize) -> Result<()> {
        let Some(targets) = slot.group.member(&Beside::Referenced.of(slot.name))? else {
            return Ok(());
        };
        let mut needed = HashSet::new();
        for block in blocks::of_dataset(references, rows.min(references.extent.shape[0])) {
            if let Cells::References(addresses) = blocks::cells(references, block)? {
                needed.extend(addresses);
            }
        }
        let listing = targets.parsed()?;
        let mut unneeded = Vec::new();
        for name in listing.link_names()? {
            if listing
                .link_address(&name)?
                .is_some_and(|address| !needed.contains(&address))
            {
                unneeded.push(name);
            }
        }
        unneeded
            .iter()
            .try_for_each(|name| (self.unlink)(&targets, name))
    }
}

fn check_has_rows(dataset: &GrowingDataset, rows: usize) -> Result<()> {
    if dataset.rows() < rows {
        bail!(
            Malformed,
            "the column has {} rows, and should have {rows} at least",
            dataset.rows()
        );
    }
    Ok(())
}

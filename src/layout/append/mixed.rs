//! Dealing rows out to the parts of a mixed column.

use super::ColumnEditor;
use super::contents::count_numbered;
use super::plan::{Planner, Step};
use super::resemblance::Kind;
use super::slot::{Earlier, Leeway, Slot};
use super::stored::{Marks, Stored, open_dataset};
use super::tags::Tag;
use crate::base::error::{Error, Result};
use crate::column::View;
use crate::format::{GroupKind, names};
use crate::h5::Editor;
use crate::layout::columns;
use crate::layout::encoding::{ColumnMember, GroupEncoding, part_tags};

/// Each batch of trees has a part to itself, so there may be very many. After so many of them, a search
/// looks only at as many of the newest parts.
const TREES_TO_PASS: u32 = 8;

/// What the stored parts have shown while a place was sought for the new rows.
#[derive(Default)]
struct Search {
    stored_parts: u32,
    /// Whether any of the rows may be of the same type as an earlier one.
    is_related: bool,
    /// The first reason to doubt that.
    misfit: Option<Error>,
    kinds: Vec<Kind>,
    /// Whether a part holds records, though it may have turned some maps away.
    has_records: bool,
}

impl ColumnEditor<'_> {
    /// Each kind of row goes to a part that takes it, or to a new one.
    pub(super) fn add_parts(&self, rows: View<'_>, group: &Editor, slot: &Slot<'_>) -> Result<()> {
        let rows = rows.narrow();
        let kinds = rows.parts();
        let stored_parts = count_numbered(group)? as u32;
        let mut search = Search {
            stored_parts,
            ..Search::default()
        };
        let mut numbers = Vec::new();
        let mut new_numbers = stored_parts..;
        for &kind in &kinds {
            // Two kinds of row in one part would have to be merged.
            let free = (0..stored_parts).filter(|number| !numbers.contains(number));
            let found = match slot.style.simplify(kind)? {
                Some(copy) => search.part_for(copy.view(), free, group, slot)?,
                None => search.part_for(kind, free, group, slot)?,
            };
            numbers.extend(found.or_else(|| new_numbers.next()));
        }
        let has_records = search.has_records;
        search.check(slot.leeway)?;

        // The tags come last, so that until then they count the earlier rows of each part.
        let tags_slot = slot.member(group, names::TAG);
        let tags = open_dataset(tags_slot.open()?)?;
        for (&kind, &number) in kinds.iter().zip(&numbers) {
            let name = number.to_string();
            let mut part = slot.member(group, &name);
            part.earlier = Earlier::Tagged(tags.as_dataset(), Tag::Number(number));
            if Marks::of_rows(kind).0.type_name.is_none() {
                // Several types may share the part, since the file does not have their names.
                part.leeway = Leeway::AnyKind;
            }
            if number >= stored_parts {
                part.set_earlier(0);
                if has_records && kind.entries().is_some() {
                    let entries = GroupEncoding::of_collections(kind).expect("they are maps");
                    columns::write_group(&entries, self.place(&part)?)?;
                    continue;
                }
            }
            self.member(&ColumnMember::new(&*name, kind), &part)?;
        }
        self.add_numbers(&tags_slot, tags, &part_tags(rows, &numbers)?)
    }
}

impl Search {
    /// The part that takes these rows as it is, or else the first that can be made to.
    fn part_for(
        &mut self,
        rows: View<'_>,
        numbers: impl Iterator<Item = u32>,
        group: &Editor,
        slot: &Slot<'_>,
    ) -> Result<Option<u32>> {
        let mut adaptable = None;
        let mut trees = 0;
        for number in numbers {
            if trees >= TREES_TO_PASS && number + TREES_TO_PASS < self.stored_parts {
                continue;
            }
            let name = number.to_string();
            // A part of nothing but nulls is an attribute.
            let Some(part) = group.member(&name)? else {
                continue;
            };
            let stored = Stored::open(part)?;
            let planner = Planner {
                stored: &stored,
                slot: &slot.member(group, &name),
                keeps_types: true,
            };
            let step = planner.step(rows)?;
            self.kinds.push(Kind::of_stored(&stored));
            trees += u32::from(stored.is_group_of(Some(GroupKind::Tree)));
            self.has_records |= stored.is_group_of(None);
            self.is_related |= !matches!(step, Step::Misfit(_));
            match step {
                Step::Add(_) => return Ok(Some(number)),
                Step::Generalize(_) => adaptable = adaptable.or(Some(number)),
                Step::OwnPart => {}
                Step::Misfit(error) => self.misfit = self.misfit.take().or(Some(error)),
            }
        }
        Ok(adaptable)
    }

    /// Fails if the column is mixed only in how its rows are stored, and the new ones are of another type.
    fn check(self, leeway: Leeway) -> Result<()> {
        let has_several_kinds = self
            .kinds
            .windows(2)
            .any(|pair| !pair[0].resembles(pair[1]));
        match self.misfit {
            Some(error)
                if !self.is_related && !has_several_kinds && !leeway.allows_other_kinds() =>
            {
                Err(error)
            }
            _ => Ok(()),
        }
    }
}

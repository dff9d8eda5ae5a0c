//! Carrying out the step that gets rows into a stored column.

use super::ColumnEditor;
use super::contents::{count_numbered, member_names};
use super::plan::{Addition, Generalization, Planner, Step};
use super::slot::{Earlier, Slot};
use super::stored::{Stored, StoredObject, open_dataset};
use super::tags::Tag;
use crate::base::depth::with_stack;
use crate::base::error::Result;
use crate::column::{ColumnContent, Variants, View, spread_numbers};
use crate::format::names::{self, Beside};
use crate::h5::{Data, Editor, GrowingDataset};
use crate::layout::encoding::{ColumnMember, GroupEncoding, Index};
use crate::layout::place::Place;
use crate::layout::scalars::{self, TextStyle};
use crate::layout::shared;

impl ColumnEditor<'_> {
    /// Adds rows to the column that is stored in a slot. There must be some.
    pub(super) fn extend(&self, rows: View<'_>, stored: Stored, slot: &Slot<'_>) -> Result<()> {
        with_stack(|| self.extend_on_this_stack(rows, stored, slot))
    }

    fn extend_on_this_stack(&self, rows: View<'_>, stored: Stored, slot: &Slot<'_>) -> Result<()> {
        if let Some(copy) = slot.style.simplify(rows)? {
            return self.extend(copy.view(), stored, slot);
        }
        let slot = &slot.with_hints_of(rows);
        let planner = Planner {
            stored: &stored,
            slot,
            keeps_types: slot.leeway.allows_other_kinds() && !slot.style.widens(),
        };
        let step = match planner.step(rows)? {
            Step::Misfit(error) if !slot.leeway.allows_other_kinds() => return Err(error),
            step => step,
        };

        let keeps_fillers = match step {
            Step::Add(_) => stored.is_plain_scalars() || slot.mask.is_none(),
            Step::Generalize(Generalization::Widen(_)) => true,
            _ => false,
        };
        let stored = if keeps_fillers {
            stored
        } else {
            self.without_fillers(stored, slot)?
        };
        match step {
            Step::Add(addition) => {
                let style = slot.style.inside(rows.unannotated());
                return self.add(addition, stored, &Slot { style, ..*slot });
            }
            Step::Generalize(generalization) => self.generalize(generalization, stored, slot)?,
            Step::OwnPart | Step::Misfit(_) => self.make_mixed(stored, slot)?,
        }
        self.extend(rows, Stored::open(slot.open()?)?, slot)
    }

    fn add(&self, addition: Addition<'_>, stored: Stored, slot: &Slot<'_>) -> Result<()> {
        let takes_fillers = stored.is_plain_scalars() && slot.is_aligned(&stored);
        match stored.object {
            StoredObject::Dataset(dataset) => {
                let mask = slot.mask.filter(|_| takes_fillers);
                self.add_to_dataset(addition, *dataset, mask, slot)
            }
            StoredObject::Group(group, _) => {
                self.add_to_group(addition, &group, slot)?;
                group.close()
            }
        }
    }

    /// With a mask, the dataset gets a filler wherever that is false.
    fn add_to_dataset(
        &self,
        addition: Addition<'_>,
        dataset: GrowingDataset,
        mask: Option<&[u8]>,
        slot: &Slot<'_>,
    ) -> Result<()> {
        let (rows, data) = match &addition {
            Addition::Numbers(rows, grid) => {
                let numbers = spread_numbers(grid.element, &grid.bytes, mask)?;
                (*rows, Data::numbers(grid.element, numbers)?)
            }
            Addition::Text(rows, text) => {
                let data = scalars::encode(*text, mask, TextStyle::Variable)?;
                (*rows, data.expect("the strings hold no NUL"))
            }
            Addition::References(holders) => (holders.len(), self.add_targets(*holders, slot)?),
            _ => unreachable!("the step was planned for a dataset"),
        };
        self.add_rows(slot, dataset, mask.map_or(rows, <[u8]>::len), Some(&data))
    }

    fn add_to_group(&self, addition: Addition<'_>, group: &Editor, slot: &Slot<'_>) -> Result<()> {
        match addition {
            Addition::Collections(rows) => self.add_collections(rows, group, slot),
            Addition::Regrouped(copy) => {
                self.add_collections(copy.view().unannotated(), group, slot)
            }
            Addition::Variants(variants) => self.add_variants(&variants, group, slot),
            Addition::Sparse(vectors) => self.add_sparse(&vectors, group, slot),
            Addition::Parts(rows) => self.add_parts(rows, group, slot),
            Addition::Wrapped(rows) => {
                let member = ColumnMember::new(names::VALUE, rows);
                self.member(&member, &slot.member(group, names::VALUE))
            }
            _ => unreachable!("the step was planned for a group"),
        }
    }

    fn add_collections(&self, rows: View<'_>, group: &Editor, slot: &Slot<'_>) -> Result<()> {
        let encoding = GroupEncoding::of_collections(rows).expect("the rows are collections");
        let Index::Offsets(offsets) = &encoding.index else {
            return self.add_fields(rows, &encoding, group, slot);
        };
        let earlier_items = self.add_offsets(&slot.member(group, names::OFFSETS), offsets)?;
        for member in &encoding.members {
            let mut items = slot.member(group, &member.name);
            items.set_earlier(earlier_items);
            self.member(member, &items)?;
        }
        Ok(())
    }

    /// Adds records or tuples.
    fn add_fields(
        &self,
        rows: View<'_>,
        encoding: &GroupEncoding<'_>,
        group: &Editor,
        slot: &Slot<'_>,
    ) -> Result<()> {
        let absent = absent_members(group, rows, &encoding.members)?;
        for member in encoding.members.iter().chain(&absent) {
            let name = slot.escape(&member.name);
            let field = Slot {
                is_field: encoding.kind.is_none(),
                ..slot.member(group, &name)
            };
            self.member(member, &field)
                .map_err(|error| error.within(&name))?;
        }
        Ok(())
    }

    /// The tags come last, so that until then they count the earlier rows of each member.
    fn add_variants(&self, variants: &Variants<'_>, group: &Editor, slot: &Slot<'_>) -> Result<()> {
        let tags_slot = slot.member(group, names::TAG);
        let tags = open_dataset(tags_slot.open()?)?;
        for &(variant, data) in &variants.data {
            let name = slot.escape(variant);
            let mut member = slot.member(group, &name);
            member.earlier = Earlier::Tagged(tags.as_dataset(), Tag::Name(variant.as_bytes()));
            self.member(&ColumnMember::new(variant, data), &member)
                .map_err(|error| error.within(&name))?;
        }
        let names = Data::text(&variants.names)?;
        self.add_rows(&tags_slot, tags, names.len(), Some(&names))
    }

    /// Writes shared values beside the earlier ones of a column, and returns references to them.
    fn add_targets(&self, holders: View<'_>, slot: &Slot<'_>) -> Result<Data<'static>> {
        let ColumnContent::Shared(numbers) = holders.content() else {
            unreachable!("the rows are shared values")
        };
        let numbers = &numbers[holders.range()];
        let beside = Beside::Referenced.of(slot.name);
        let targets = Slot {
            name: &beside,
            ..*slot
        }
        .open()?;
        for (index, number) in (count_numbered(&targets)?..).zip(shared::distinct(numbers)) {
            let place = Place::member(
                &self.job,
                targets.as_builder(),
                index.to_string(),
                String::new(),
            );
            shared::write(holders, number, place)?;
        }
        targets.close()?;
        shared::references_to(numbers, &self.job)
    }
}

/// The members that earlier rows have and these rows lack, each with no rows.
fn absent_members<'a>(
    group: &Editor,
    rows: View<'a>,
    present: &[ColumnMember<'_>],
) -> Result<Vec<ColumnMember<'a>>> {
    let stored = member_names(&group.parsed()?)?;
    let mut absent = Vec::new();
    for name in stored.iter().filter_map(|stored| names::unescape(stored)) {
        if present.iter().all(|member| member.name != name) {
            let mut member = ColumnMember::new(name.into_owned(), rows.slice(0..0));
            member.has = Some(vec![0; rows.len()]);
            absent.push(member);
        }
    }
    Ok(absent)
}

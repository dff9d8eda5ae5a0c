//! Turning a stored column into one that says the same, and that takes more kinds of row.
//!
//! A dataset is copied a block at a time, and a group is only moved. None of these steps is ever taken
//! twice for one column, so they add a constant to the cost of each row.

use std::ops::Range;

use super::ColumnEditor;
use super::blocks;
use super::dataset::{Block, copy_attributes};
use super::member::open_mask;
use super::plan::Generalization;
use super::slot::{Earlier, Slot};
use super::stored::{Stored, StoredObject};
use crate::base::element::{ElementType, convert_exactly};
use crate::base::error::{Result, bail};
use crate::column::spread_numbers;
use crate::format::names::{self, Beside};
use crate::format::{Form, GroupKind, Nothing};
use crate::h5::{Data, DatasetOptions, Editor, GrowingDataset};
use crate::layout::place::nothing_data;
use crate::parse::{Cells, Dataset, Type};

/// The markers that are about a sequence as a whole, or about its file.
const OUTERMOST_MARKERS: [&str; 3] = [names::ROWS, names::INNER_FILETYPE, names::METRIC];

impl ColumnEditor<'_> {
    pub(super) fn generalize(
        &self,
        generalization: Generalization,
        stored: Stored,
        slot: &Slot<'_>,
    ) -> Result<()> {
        if let Generalization::Wrap = generalization {
            return self
                .wrap(stored, slot, GroupKind::Value, names::VALUE)?
                .close();
        }
        let StoredObject::Dataset(dataset) = stored.object else {
            unreachable!("the step was planned for a dataset")
        };
        if let Generalization::Widen(element) = generalization {
            return self.widen(slot, *dataset, element);
        }

        self.replace(slot, |spare| {
            let source = dataset.as_dataset();
            let group = create_group(spare)?;
            copy_attributes(&source.object, &group)?;
            match generalization {
                Generalization::Lists => self.write_lists(source, 1, &group, spare)?,
                Generalization::ShapesAndData => {
                    self.write_shapes_and_data(source, &group, spare)?
                }
                Generalization::Variants => self.write_tags(source, &group, spare)?,
                _ => self.write_columns(source, stored.marks.form, &group, spare)?,
            }
            group.close()?;
            dataset.close()
        })
    }

    /// Gives a dataset a type that holds all its numbers exactly.
    pub(super) fn widen(
        &self,
        slot: &Slot<'_>,
        dataset: GrowingDataset,
        wider: ElementType,
    ) -> Result<()> {
        let rows = dataset.rows();
        let mask = match slot.earlier {
            Earlier::Masked(mask) if mask.extent.len() == dataset.as_dataset().extent.len() => {
                Some(mask)
            }
            _ => None,
        };
        self.rewrite(slot, dataset, rows, |source, block| {
            let mask = mask
                .map(|mask| blocks::read_mask(mask, block.clone()))
                .transpose()?;
            let mut cells = blocks::cells(source, block.clone())?;
            // The wider type may have another filler.
            if let Some(mask) = &mask {
                cells = blocks::selected(cells, mask)?;
            }
            let widened = match cells {
                Cells::Numbers(ty, numbers) => convert_exactly(ty, &numbers, wider)?,
                _ => None,
            };
            let Some(widened) = widened else {
                bail!(Mismatch, "the earlier rows are not exact as {wider}");
            };
            let numbers = spread_numbers(wider, &widened, mask.as_deref())?.into_owned();
            Ok(Block {
                rows: block.len(),
                data: Data::numbers(wider, numbers)?,
            })
        })
    }

    /// The column with only the rows that its mask leaves.
    pub(super) fn without_fillers(&self, stored: Stored, slot: &Slot<'_>) -> Result<Stored> {
        let Earlier::Masked(mask) = slot.earlier else {
            return Ok(stored);
        };
        let rows = mask.extent.len();
        if !slot.is_aligned(&stored) || slot.earlier.count()? == rows {
            return Ok(stored);
        }
        let StoredObject::Dataset(dataset) = stored.object else {
            unreachable!("only a dataset is aligned with a mask")
        };
        self.rewrite(slot, *dataset, rows, |source, block| {
            let mask = blocks::read_mask(mask, block.clone())?;
            let cells = blocks::selected(blocks::cells(source, block)?, &mask)?;
            Ok(Block {
                rows: mask.iter().filter(|&&flag| flag != 0).count(),
                data: blocks::data_of(cells)?,
            })
        })?;
        Stored::open(slot.open()?)
    }

    /// Makes a column without fillers the first part of a mixed one.
    pub(super) fn make_mixed(&self, stored: Stored, slot: &Slot<'_>) -> Result<()> {
        let group = self.wrap(stored, slot, GroupKind::Mixed, "0")?;
        let tags = slot.member(&group, names::TAG);
        self.fill_with(&tags, slot.earlier.count()?, &[], (ElementType::U8, &[0]))?
            .close()?;
        group.close()
    }

    /// Moves a column into a new group that takes its place, and returns that group.
    pub(super) fn wrap(
        &self,
        stored: Stored,
        slot: &Slot<'_>,
        kind: GroupKind,
        inner_name: &str,
    ) -> Result<Editor> {
        let column = match stored.object {
            StoredObject::Dataset(dataset) => dataset.into_editor(),
            StoredObject::Group(group, _) => group,
        };
        let spare = slot.spare_name()?;
        let created = create_group(&Slot {
            name: &spare,
            ..*slot
        })?;
        let outer = if slot.name == Editor::ITSELF {
            move_out_of_root(&column, &created, &spare)?;
            column.move_link(&spare, &column, inner_name)?;
            column
        } else {
            let parsed = column.parsed()?;
            for marker in OUTERMOST_MARKERS {
                if parsed.has_attribute(marker)? {
                    created.replace_attribute(marker, &column.parsed()?)?;
                    column.remove_attribute(marker)?;
                }
            }
            slot.keep_position()?;
            slot.group.move_link(slot.name, &created, inner_name)?;
            let targets = Beside::Referenced.of(slot.name);
            if slot.group.has_link(&targets)? {
                slot.group
                    .move_link(&targets, &created, &Beside::Referenced.of(inner_name))?;
            }
            slot.group.move_link(&spare, slot.group, slot.name)?;
            created
        };
        set_kind(&outer, kind)?;
        Ok(outer)
    }

    /// Writes each row of a dataset as a list, whose items are what is left after so many `axes`.
    fn write_lists(
        &self,
        source: &Dataset,
        axes: usize,
        group: &Editor,
        slot: &Slot<'_>,
    ) -> Result<()> {
        set_kind(group, GroupKind::List)?;
        let rows = source.extent.shape[0];
        let (list_shape, item_shape) = source.extent.shape[1..].split_at(axes);
        let list_len: usize = list_shape.iter().product();

        let offsets = blocks::of_rows(rows + 1, size_of::<i64>()).map(|block| {
            let rows = block.len();
            let bytes = block.flat_map(|row| ((row * list_len) as i64).to_le_bytes());
            let data = Data::numbers(ElementType::I64, Vec::from_iter(bytes))?;
            Ok(Block { rows, data })
        });
        self.fill(&slot.member(group, names::OFFSETS), &[], offsets)?
            .close()?;

        if list_len == 0 {
            // Empty lists may not have shown the type of their items.
            let shape = [&[0], item_shape].concat();
            let items = blocks::read(source, 0..0)?;
            let group = group.as_builder();
            return group
                .write_dataset(names::ITEMS, &shape, &items, DatasetOptions::default())?
                .close();
        }
        let items = |block: Range<usize>| {
            Ok(Block {
                rows: block.len() * list_len,
                data: blocks::read(source, block)?,
            })
        };
        self.copy(
            &slot.member(group, names::ITEMS),
            source,
            rows,
            item_shape,
            items,
        )?
        .close()
    }

    fn write_shapes_and_data(
        &self,
        source: &Dataset,
        group: &Editor,
        slot: &Slot<'_>,
    ) -> Result<()> {
        let (&rows, shape) = source
            .extent
            .shape
            .split_first()
            .expect("a column has rows");
        let row = (ElementType::I64, bytemuck::cast_slice(shape));
        self.fill_with(&slot.member(group, names::SHAPE), rows, &[shape.len()], row)?
            .close()?;

        let data_slot = slot.member(group, names::DATA);
        let data = create_group(&data_slot)?;
        self.write_lists(source, shape.len(), &data, &data_slot)?;
        data.close()
    }

    fn write_tags(&self, source: &Dataset, group: &Editor, slot: &Slot<'_>) -> Result<()> {
        set_kind(group, GroupKind::Enum)?;
        let tags = slot.member(group, names::TAG);
        self.copy(&tags, source, source.extent.len(), &[], |block| {
            Block::read(source, block)
        })?
        .close()
    }

    /// The members of a compound have the names of their columns, and so do its masks.
    fn write_columns(
        &self,
        source: &Dataset,
        form: Form,
        group: &Editor,
        slot: &Slot<'_>,
    ) -> Result<()> {
        let Type::Compound(fields) = source.datatype.ty() else {
            unreachable!("the step was planned for a compound")
        };
        if source.extent.shape.len() != 1 {
            bail!(
                Unsupported,
                "records in several axes can only be replaced as a whole"
            );
        }
        if form == Form::Tuple {
            group.remove_attribute(names::FORM)?;
            set_kind(group, GroupKind::Sequence)?;
        }
        for (position, field) in fields.iter().enumerate() {
            let read_field = |block: Range<usize>| {
                let rows = block.len();
                let Cells::Record(mut members) = blocks::cells(source, block)? else {
                    unreachable!("the dataset holds compounds")
                };
                let (_, cells) = members.swap_remove(position);
                let data = blocks::data_of(cells)?;
                Ok(Block { rows, data })
            };
            let column = slot.member(group, field.name.as_str());
            self.copy(&column, source, source.extent.len(), &[], read_field)?
                .close()?;
        }

        // A field that is always `None` has a filler of a type that says nothing about its own.
        for field in fields {
            let column = Slot {
                is_field: form != Form::Tuple,
                ..slot.member(group, field.name.as_str())
            };
            let Some(somes) = open_mask(&column, Beside::Some)? else {
                continue;
            };
            if Earlier::Masked(somes.as_dataset()).count()? == 0 {
                somes.close()?;
                column.keep_position()?;
                group.remove_link(&Beside::Some.of(column.name))?;
                group.remove_link(column.name)?;
                group.as_builder().write_attribute(
                    column.name,
                    None,
                    &nothing_data(Nothing::None)?,
                )?;
            }
        }
        Ok(())
    }
}

fn create_group(slot: &Slot<'_>) -> Result<Editor> {
    Editor::new(slot.group.as_builder().create_group(slot.name)?)
}

fn set_kind(group: &Editor, kind: GroupKind) -> Result<()> {
    group
        .as_builder()
        .write_text_attribute(names::KIND, kind.name())
}

/// The root cannot be moved, so all that makes it a column goes into its member `inner` instead.
fn move_out_of_root(root: &Editor, inner: &Editor, inner_name: &str) -> Result<()> {
    if root.has_member(&names::escape_in_root(names::FILETYPE))? {
        bail!(
            Unsupported,
            "rows with a field `filetype` cannot change like this as the whole file; save them as a field of a struct"
        );
    }
    let parsed = root.parsed()?;
    let (attributes, links) = (parsed.attributes()?, parsed.link_names()?);
    for name in attributes {
        if name != names::FILETYPE && !OUTERMOST_MARKERS.contains(&&*name) {
            inner.replace_attribute(&name, &root.parsed()?)?;
            root.remove_attribute(&name)?;
        }
    }
    for name in links.iter().filter(|name| *name != inner_name) {
        root.move_link(name, inner, name)?;
    }
    Ok(())
}

//! Adding rows to one dataset. One that a save has written is first copied into one that can grow.

use std::ops::Range;

use super::blocks;
use super::slot::{Earlier, Leeway, Slot};
use super::stored::open_dataset;
use super::{ColumnEditor, fixed_size};
use crate::base::codec::Compression;
use crate::base::element::{ElementType, convert_exactly};
use crate::base::error::{Error, Result, bail};
use crate::format::survey::count_at;
use crate::h5::{Data, Editor, GrowingDataset};
use crate::layout::early::dataset_options;
use crate::options::Hint;
use crate::parse::{Dataset, Object, Type};

/// Some rows of a dataset that is being filled.
pub(super) struct Block {
    pub rows: usize,
    pub data: Data<'static>,
}

impl ColumnEditor<'_> {
    /// Creates a dataset that can grow, and fills it. There must be a block, since that shows the type.
    pub(super) fn fill(
        &self,
        slot: &Slot<'_>,
        row_shape: &[usize],
        blocks: impl Iterator<Item = Result<Block>>,
    ) -> Result<GrowingDataset> {
        let group = slot.group.as_builder();
        let options = dataset_options(slot.hint, self.job.options);
        let mut created = None;
        for block in blocks {
            let Block { rows, data } = block?;
            let dataset = match &mut created {
                Some(dataset) => dataset,
                None => {
                    let datatype = data.datatype();
                    created.insert(GrowingDataset::create(
                        group, slot.name, datatype, row_shape, options,
                    )?)
                }
            };
            dataset.add_rows(rows, &data)?;
        }
        Ok(created.expect("there is always a block"))
    }

    /// Creates a dataset of so many rows that are all the same numbers.
    pub(super) fn fill_with(
        &self,
        slot: &Slot<'_>,
        rows: usize,
        row_shape: &[usize],
        (element, row): (ElementType, &[u8]),
    ) -> Result<GrowingDataset> {
        let blocks = blocks::of_rows(rows, row.len()).map(|block| {
            let rows = block.len();
            let data = Data::numbers(element, row.repeat(rows))?;
            Ok(Block { rows, data })
        });
        self.fill(slot, row_shape, blocks)
    }

    /// Creates a dataset from the first rows of another, each block of which `convert` reads.
    pub(super) fn copy(
        &self,
        slot: &Slot<'_>,
        source: &Dataset,
        rows: usize,
        row_shape: &[usize],
        convert: impl FnMut(Range<usize>) -> Result<Block>,
    ) -> Result<GrowingDataset> {
        let slot = Slot {
            hint: self.hint_for_copy(slot, source),
            ..*slot
        };
        let blocks = blocks::of_dataset(source, rows).map(convert);
        self.fill(&slot, row_shape, blocks)
    }

    /// A copy has the compression of its source, unless another is asked for.
    pub(super) fn hint_for_copy(&self, slot: &Slot<'_>, source: &Dataset) -> Hint {
        let requested = slot.hint.compression.or(self.job.options.compression);
        let stored = || source.filters().iter().find_map(Compression::of_filter);
        Hint {
            compression: requested.or_else(stored),
            ..slot.hint
        }
    }

    /// Puts such a copy in the place of its source. It has the same attributes and shape of rows.
    pub(super) fn rewrite(
        &self,
        slot: &Slot<'_>,
        dataset: GrowingDataset,
        rows: usize,
        mut convert: impl FnMut(&Dataset, Range<usize>) -> Result<Block>,
    ) -> Result<()> {
        if let Leeway::Foreign = slot.leeway {
            return Err(fixed_size());
        }
        self.replace(slot, |spare| {
            let source = dataset.as_dataset();
            let row_shape = &source.extent.shape[1..];
            let copy = self.copy(spare, source, rows, row_shape, |block| {
                convert(source, block)
            })?;
            let copy = copy.into_editor();
            copy_attributes(&source.object, &copy)?;
            copy.close()?;
            dataset.close()
        })
    }

    /// Adds rows to a dataset. Without data they are fillers.
    pub(super) fn add_rows(
        &self,
        slot: &Slot<'_>,
        mut dataset: GrowingDataset,
        rows: usize,
        data: Option<&Data<'_>>,
    ) -> Result<()> {
        let earlier = dataset.rows();
        if let Earlier::Counted(expected) = slot.earlier
            && earlier != expected
        {
            bail!(
                Malformed,
                "the column has {earlier} rows in place of {expected}"
            );
        }
        if rows == 0 {
            return Ok(());
        }

        let stored = dataset.as_dataset();
        let max = stored.extent.max[0].filter(|&max| earlier + rows > max);
        if let (Leeway::Foreign, Some(max)) = (slot.leeway, max)
            && !is_fixed(stored)
        {
            bail!(
                Range,
                "the dataset can grow to {max} rows, and would have {}",
                earlier + rows
            );
        }
        let holds_only_some_text =
            matches!(stored.datatype.ty(), Type::FixedText(_) | Type::Labels(..));
        if is_fixed(stored) || max.is_some() || holds_only_some_text {
            self.rewrite(slot, dataset, earlier, Block::read)?;
            dataset = open_dataset(slot.open()?)?;
        }
        match data {
            Some(data) => dataset.add_rows(rows, data)?,
            None => dataset.resize(earlier + rows)?,
        }
        dataset.close()
    }

    /// Adds numbers of the layout's own, such as offsets or tags, to a dataset of one axis.
    pub(super) fn add_numbers(
        &self,
        slot: &Slot<'_>,
        dataset: GrowingDataset,
        numbers: &Data<'_>,
    ) -> Result<()> {
        let stored = dataset.as_dataset();
        let (Some(given), Some(bytes)) = (numbers.datatype().element(), numbers.fixed_bytes())
        else {
            unreachable!("they are numbers")
        };
        let Some(element) = stored
            .datatype
            .element()
            .filter(|_| stored.extent.shape.len() == 1)
        else {
            let found = Error::mismatch("a column of numbers", &stored.datatype);
            return Err(found.malformed(format_args!("`{}`", slot.name)));
        };
        if element == given {
            return self.add_rows(slot, dataset, numbers.len(), Some(numbers));
        }
        let Ok(Some(converted)) = convert_exactly(given, bytes, element) else {
            self.widen(slot, dataset, given)?;
            return self.add_numbers(slot, open_dataset(slot.open()?)?, numbers);
        };
        self.add_numbers(slot, dataset, &Data::numbers(element, converted)?)
    }

    /// Adds the offsets of new lists, and returns the number of items in the earlier ones.
    ///
    /// `slot` counts the earlier lists, which have one more offset than that.
    pub(super) fn add_offsets(&self, slot: &Slot<'_>, offsets: &[usize]) -> Result<usize> {
        let dataset = open_dataset(slot.open()?)?;
        let Some(last) = dataset.rows().checked_sub(1) else {
            bail!(Malformed, "`{}` is empty", slot.name);
        };
        let earlier_items = count_at(dataset.as_dataset(), last)?;
        let mut slot = *slot;
        if let Earlier::Counted(lists) = slot.earlier {
            slot.set_earlier(lists + 1);
        }
        let ends: Vec<_> = offsets[1..].iter().map(|end| earlier_items + end).collect();
        self.add_numbers(&slot, dataset, &Data::sizes(&ends)?)?;
        Ok(earlier_items)
    }
}

impl Block {
    /// Rows of a dataset, in a type that takes any later row of their kind.
    pub(super) fn read(source: &Dataset, rows: Range<usize>) -> Result<Self> {
        Ok(Self {
            rows: rows.len(),
            data: blocks::read(source, rows)?,
        })
    }
}

/// Whether a dataset is as a save writes it, with no room for another row.
pub(super) fn is_fixed(dataset: &Dataset) -> bool {
    dataset.chunk().is_none() || dataset.extent.max[0] == Some(dataset.extent.shape[0])
}

pub(super) fn copy_attributes(source: &Object, target: &Editor) -> Result<()> {
    for name in source.attributes()? {
        target.replace_attribute(&name, source)?;
    }
    Ok(())
}

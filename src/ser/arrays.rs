//! Arrays that arrive whole: deciding which go to the file at once, and writing them there.

use std::cell::RefCell;
use std::rc::Rc;

use super::Serializer;
use super::column::{Array, Elements, Id, Key, Store};
use crate::array::crates::is_column_major;
use crate::array::transpose::{blocks, transpose};
use crate::element::{ElementType, count};
use crate::error::{Result, error};
use crate::format::{FEW, Form, HEAVY, LARGE};
use crate::h5::{Dataset, Datatype, MAX_RANK, Object, Storage, Writer, memory};
use crate::options::{Hint, Layout, Options};

/// The most bytes of large arrays that wait in memory to see whether their collection is heavy.
const HELD_BACK: usize = 16 << 20;
/// Tensors in a map are objects whatever their size, so from this size they do not wait.
const WORTH_AN_OBJECT: usize = 4 << 10;

/// An open sequence or map.
pub(super) struct Collection {
    /// The column of its items or values, and that column's length when it opened.
    pub items: Id,
    pub start: usize,
    pub len: Option<usize>,
    /// [`Store::large`](super::column::Store::large) when it opened.
    pub large_before: usize,
    /// Whether its items may turn out to be the rows of one array.
    pub may_stack: bool,
    pub is_map: bool,
    /// Whether its layout is known before it ends: groups, or not.
    pub groups: Option<bool>,
    /// Whether the rules by path have been consulted for that.
    ruled: bool,
}

/// What an array's struct has said before its elements.
pub(super) enum Plan {
    Known(Header),
    /// The rest comes after them, so large ones are skipped and asked for again.
    Later,
    /// They were skipped.
    Skipped,
    /// They became an array.
    Done,
}

#[derive(Clone)]
pub(super) struct Header {
    pub form: Form,
    pub shape: Vec<usize>,
    /// The type of elements that arrive as bytes.
    pub ty: Option<ElementType>,
}

impl Header {
    /// The element type, if `bytes` bytes of `arriving` fill the shape.
    pub(super) fn fits(&self, arriving: ElementType, bytes: usize) -> Option<ElementType> {
        let ty = self.ty.unwrap_or(arriving);
        (self.shape.len() <= MAX_RANK && count(&self.shape)?.checked_mul(ty.size())? == bytes).then_some(ty)
    }
}

/// Whether a map of such arrays is a group however long it is.
pub(super) fn is_weight(form: Form, shape: &[usize]) -> bool {
    form != Form::Plain && (shape.len() >= 2 || matches!(form, Form::Tensor | Form::Burn | Form::BurnBool))
}

pub(super) fn storage(hint: Hint, options: &Options) -> Storage<'static> {
    Storage {
        compression: hint.compression.or(options.compression).unwrap_or_default(),
        chunk: hint.chunk,
        ..Storage::default()
    }
}

impl Serializer {
    pub(super) fn open_collection(&mut self, items: Id, len: Option<usize>, is_map: bool) {
        let groups = match self.hint.layout.take() {
            Some(Layout::Groups) => Some(true),
            Some(Layout::Columns | Layout::Compound | Layout::Packed) => Some(false),
            _ => len.filter(|&len| len <= FEW).map(|_| true),
        };
        let start = self.store.columns[items].len;
        self.collections.push(Collection {
            items,
            start,
            len,
            large_before: self.store.large,
            may_stack: !is_map,
            is_map,
            groups,
            ruled: false,
        });
    }

    /// Looks up what the rules by path say about the open collections, once for each.
    fn apply_layout_rules(&mut self) {
        for collection in self.collections.iter_mut().filter(|collection| !collection.ruled) {
            let path = self.store.view(Store::ROOT).path_to_collection(collection.items);
            let layout = path.and_then(|path| self.options.layout_at(&path, &[Layout::Groups, Layout::Columns]));
            (collection.groups, collection.ruled) =
                (layout.map(|layout| layout == Layout::Groups).or(collection.groups), true);
        }
    }

    /// A dataset for an array that the layout will most likely make an object of its own.
    ///
    /// A wrong guess costs only time: the layout reads the array back.
    pub(super) fn spill(&mut self, slot: Id, form: Form, ty: ElementType, shape: &[usize]) -> Result<Option<Writer>> {
        let bytes = count(shape).unwrap_or(usize::MAX).saturating_mul(ty.size());
        let large = self.store.large.saturating_add(bytes);
        if bytes >= LARGE && self.options.has_layouts() {
            self.apply_layout_rules();
        }
        let in_map =
            self.collections.last().is_some_and(|last| last.is_map && last.groups != Some(false) && last.items == slot)
                && is_weight(form, shape);
        let becomes_groups = |collection: &Collection| {
            let seen = self.store.columns[collection.items].len + 1 - collection.start;
            let weight = large - collection.large_before;
            let heavy =
                weight >= HEAVY * seen && weight >= collection.len.unwrap_or(seen).saturating_mul(HEAVY).min(HELD_BACK);
            let stacks = collection.may_stack && collection.items == slot && form == Form::Plain;
            !stacks && collection.groups.unwrap_or(heavy || collection.len.is_none() && seen <= FEW)
        };
        let enclosing = &self.collections[..self.collections.len() - usize::from(in_map)];
        let wanted = bytes >= if in_map { WORTH_AN_OBJECT } else { LARGE } && enclosing.iter().all(becomes_groups);
        match &self.file {
            Some(file) if wanted && self.keep_in_memory == 0 && self.hint.layout != Some(Layout::Attribute) => {
                file.create_dataset(None, &Datatype::number(ty)?, shape, storage(self.hint, &self.options)).map(Some)
            }
            _ => Ok(None),
        }
    }

    #[inline]
    pub(super) fn weigh(&mut self, bytes: usize) {
        if bytes >= LARGE {
            self.store.large += bytes;
        }
    }

    pub(super) fn push_stored(
        &mut self,
        slot: Id,
        form: Form,
        ty: ElementType,
        shape: &[usize],
        writer: Writer,
    ) -> Result<()> {
        let elements = Elements::Stored(RefCell::new(Some(writer.finish()?)));
        self.push_array(slot, Array { form, ty, shape: shape.to_vec(), elements });
        Ok(())
    }

    fn push_array(&mut self, slot: Id, array: Array) {
        self.weigh(array.byte_len());
        self.store.columns.push_array(slot, Rc::new(array));
    }

    /// Pushes an array whose elements are in the order of its form.
    pub(super) fn array(&mut self, slot: Id, form: Form, ty: ElementType, shape: &[usize], bytes: &[u8]) -> Result<()> {
        self.array_for(slot, slot, (form, is_column_major(form)), ty, shape, bytes)
    }

    /// Pushes into `column` an array that will end up in `slot`.
    fn array_for(
        &mut self,
        slot: Id,
        column: Id,
        (form, by_columns): (Form, bool),
        ty: ElementType,
        shape: &[usize],
        bytes: &[u8],
    ) -> Result<()> {
        let in_row_order = |take: &mut dyn FnMut(&[u8]) -> Result<()>| {
            let (&[rows @ (2..), cols @ (2..)], true) = (shape, by_columns) else { return take(bytes) };
            let mut block = Vec::new();
            blocks(rows, cols, ty.size()).try_for_each(|(r, c)| {
                block.resize(r.len() * c.len() * ty.size(), 0);
                transpose(
                    &bytes[(c.start * rows + r.start) * ty.size()..],
                    rows,
                    &mut block,
                    c.len(),
                    [c.len(), r.len()],
                    ty.size(),
                );
                take(&block)
            })
        };
        if let Some(mut writer) = self.spill(slot, form, ty, shape)? {
            in_row_order(&mut |block| writer.write(block))?;
            return self.push_stored(column, form, ty, shape, writer);
        }
        let mut copy = Vec::with_capacity(bytes.len());
        in_row_order(&mut |block| {
            copy.extend_from_slice(block);
            Ok(())
        })?;
        self.push_array(column, Array { form, ty, shape: shape.to_vec(), elements: Elements::Memory(copy) });
        Ok(())
    }

    /// Pushes an array that is in row-major order, whatever it was saved as.
    pub(crate) fn row_major(&mut self, form: Form, ty: ElementType, shape: &[usize], bytes: &[u8]) -> Result<()> {
        match (form, shape) {
            (Form::Plain, []) => self.store.columns.push_numbers(self.slot, ty, bytes),
            (Form::Plain, [_]) => self.slice(ty, bytes)?,
            _ => self.array_for(self.slot, self.slot, (form, false), ty, shape, bytes)?,
        }
        Ok(())
    }

    /// Offers the elements of an array's struct to its plan; false if they are an ordinary sequence.
    pub(super) fn planned(&mut self, ty: ElementType, bytes: &[u8], as_bytes: bool) -> Result<bool> {
        let column = self.slot;
        match self.plan.take_if(|(planned, _)| *planned == column) {
            Some((_, Plan::Later)) if bytes.len() >= LARGE => self.plan = Some((column, Plan::Skipped)),
            Some((_, Plan::Known(header))) if header.ty.is_some() == as_bytes => {
                let Some(ty) = header
                    .fits(ty, bytes.len())
                    .filter(|&ty| ty != ElementType::Bool || bytes.iter().all(|&byte| byte <= 1))
                else {
                    return Ok(false);
                };
                self.array_for(
                    self.plan_slot,
                    column,
                    (header.form, is_column_major(header.form)),
                    ty,
                    &header.shape,
                    bytes,
                )?;
                self.plan = Some((column, Plan::Done));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Pushes a sequence of numbers that is in memory as one.
    #[inline]
    pub(super) fn slice(&mut self, ty: ElementType, bytes: &[u8]) -> Result<()> {
        let slot = self.slot;
        if (bytes.len() >= LARGE || self.plan.is_some()) && self.unusual_slice(ty, bytes)? {
            return Ok(());
        }
        let list = self.store.columns.open_list(slot, Key::List);
        self.store.columns.push_numbers(list.1, ty, bytes);
        self.store.columns.close_list(slot, list);
        Ok(())
    }

    #[cold]
    fn unusual_slice(&mut self, ty: ElementType, bytes: &[u8]) -> Result<bool> {
        if self.planned(ty, bytes, false)? {
            return Ok(true);
        }
        let shape = [bytes.len() / ty.size()];
        let Some(mut writer) = self.spill(self.slot, Form::Plain, ty, &shape)? else {
            self.weigh(bytes.len());
            return Ok(false);
        };
        writer.write(bytes)?;
        self.push_stored(self.slot, Form::Plain, ty, &shape, writer).map(|()| true)
    }

    /// Pushes a sequence of such sequences.
    pub(super) fn rows<'a>(
        &mut self,
        ty: ElementType,
        rows: impl ExactSizeIterator<Item = &'a [u8]> + Clone,
    ) -> Result<()> {
        let (slot, width) = (self.slot, rows.clone().next().map_or(0, <[u8]>::len));
        let (shape, rectangular) = ([rows.len(), width / ty.size()], rows.clone().all(|row| row.len() == width));
        if let Some(mut writer) = if rectangular { self.spill(slot, Form::Plain, ty, &shape)? } else { None } {
            writer.write_pieces(rows)?;
            return self.push_stored(slot, Form::Plain, ty, &shape, writer);
        }
        let list = self.store.columns.open_list(slot, Key::List);
        self.open_collection(list.1, Some(rows.len()), false);
        self.collections.last_mut().expect("just opened").may_stack = rectangular;
        if rows.len() == 0 && self.store.columns[list.1].len == 0 {
            let (_, items) = self.store.columns.open_list(list.1, Key::List);
            self.store.columns.push_numbers(items, ty, &[]);
        }
        for row in rows {
            self.slot = list.1;
            self.slice(ty, row)?;
        }
        self.collections.pop();
        self.store.columns.close_list(slot, list);
        Ok(())
    }
}

impl Array {
    pub(super) fn byte_len(&self) -> usize {
        self.shape.iter().product::<usize>() * self.ty.size()
    }

    pub(super) fn is_in_memory(&self) -> bool {
        matches!(self.elements, Elements::Memory(_))
    }

    /// The dataset that the array went to, which only one caller can have.
    pub(super) fn take_stored(&self) -> Option<Result<Object>> {
        let Elements::Stored(object) = &self.elements else { return None };
        Some(object.take().ok_or_else(|| error!(Invalid, "an array was laid out twice")))
    }

    /// The elements. If they went to the file, they are read back and their dataset is freed.
    pub(crate) fn bytes(&self) -> Result<std::borrow::Cow<'_, [u8]>> {
        if let Elements::Memory(bytes) = &self.elements {
            return Ok(bytes.into());
        }
        let dataset = Dataset::new(self.take_stored().expect("not in memory")?, None)?;
        let mut bytes = memory::zeroed(self.byte_len())?;
        dataset.object.access().admit_file(bytes.len() as u64);
        dataset.read(0..dataset.extent.len(), &mut bytes)?;
        dataset.object.close().map(|()| bytes.into())
    }
}

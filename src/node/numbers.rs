//! A column of numbers, read in its stored type and converted only where the value survives.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use super::Node;
use super::paging::Paging;
use crate::array::transpose::{blocks, transpose};
use crate::array::words::Words;
use crate::element::{Element, ElementType, Number, convert};
use crate::error::{Result, bail};
use crate::h5::{Cells, Dataset, memory};

/// From this size a range is read by itself, and not through the page.
const DIRECT_BYTES: usize = 16 << 10;
/// How much is converted at once.
const BLOCK_BYTES: usize = 4 << 20;

pub(crate) struct Numbers {
    pub ty: ElementType,
    pub len: usize,
    /// Whether serde wrote them, so that they go back in the shape that it gave them.
    pub as_saved: bool,
    source: Source,
    page: RefCell<(Paging, Vec<u8>)>,
}

enum Source {
    /// The page holds everything.
    Memory,
    Dataset(Rc<Dataset>),
    /// A row-major matrix of this shape, from this row of a column on; read by columns.
    Transposed(Rc<Node>, usize, [usize; 2]),
}

impl Numbers {
    pub(crate) fn in_memory(ty: ElementType, bytes: Vec<u8>, as_saved: bool) -> Self {
        let (len, mut paging) = (bytes.len() / ty.size(), Paging::default());
        paging.held = 0..len;
        Self { ty, len, as_saved, source: Source::Memory, page: RefCell::new((paging, bytes)) }
    }

    pub(crate) fn in_dataset(ty: ElementType, dataset: Rc<Dataset>, as_saved: bool) -> Self {
        Self { ty, len: dataset.extent.len(), as_saved, source: Source::Dataset(dataset), page: RefCell::default() }
    }

    /// The elements of a matrix, column after column.
    pub(crate) fn transposed(leaf: &Rc<Node>, start: usize, shape: [usize; 2]) -> Option<Self> {
        let Node::Numbers(Self { ty, as_saved, .. }) = **leaf else { return None };
        Some(Self {
            ty,
            len: shape[0] * shape[1],
            as_saved,
            source: Source::Transposed(leaf.clone(), start, shape),
            page: RefCell::default(),
        })
    }

    pub(crate) fn dataset(&self) -> Option<&Dataset> {
        if let Source::Dataset(dataset) = &self.source { Some(dataset) } else { None }
    }

    /// Fails if reading this many would pass the limit. Call it before allocating for them.
    #[inline]
    pub(crate) fn afford(&self, count: usize) -> Result<()> {
        match &self.source {
            Source::Memory => Ok(()),
            Source::Dataset(dataset) => dataset.object.access().afford(count, self.ty.size()).map(drop),
            Source::Transposed(leaf, ..) => numbers_of(leaf).afford(count),
        }
    }

    /// The element, if it is in the page and needs no conversion.
    #[inline(always)]
    pub(crate) fn held<T: Element>(&self, row: usize) -> Option<T> {
        let page = self.page.try_borrow().ok().filter(|_| self.ty == T::TYPE)?;
        let start = row.checked_sub(page.0.held.start)? * size_of::<T>();
        bytemuck::checked::try_pod_read_unaligned(page.1.get(start..start + size_of::<T>())?).ok()
    }

    #[inline(always)]
    pub(crate) fn get<T: Element>(&self, row: usize) -> Result<T> {
        self.held(row).map_or_else(|| self.fetch(row), Ok)
    }

    #[inline(never)]
    fn fetch<T: Element>(&self, row: usize) -> Result<T> {
        let mut raw: T::Raw = bytemuck::Zeroable::zeroed();
        self.with(row..row + 1, |bytes| {
            convert(self.ty, bytes, T::TYPE, bytemuck::bytes_of_mut(&mut raw)).map_err(|(_, error)| error)
        })?;
        Ok(T::from_raw(raw))
    }

    pub(crate) fn number(&self, row: usize) -> Result<Number> {
        self.with(row..row + 1, |bytes| Number::read(self.ty, bytes))
    }

    /// Shows `look` the bytes of a short range.
    fn with<R>(&self, range: Range<usize>, look: impl FnOnce(&[u8]) -> Result<R>) -> Result<R> {
        let (mut page, size) = (self.page.borrow_mut(), self.ty.size());
        let (paging, bytes) = &mut *page;
        if range.start < paging.held.start || range.end > paging.held.end {
            self.check(&range)?;
            let next = self.dataset().map_or(0..self.len, |dataset| paging.next(dataset, range.clone()));
            paging.held = 0..0;
            self.afford(next.len())?;
            bytes.resize(next.len() * size, 0);
            self.read_stored(next.clone(), bytes).inspect_err(|_| bytes.clear())?;
            paging.held = next;
        }
        look(&bytes[(range.start - paging.held.start) * size..][..range.len() * size])
    }

    fn check(&self, range: &Range<usize>) -> Result<()> {
        if range.end > self.len {
            bail!(Malformed, "{} elements are needed, and {} are stored", range.end, self.len);
        }
        Ok(())
    }

    /// Reads past the page.
    fn read_stored(&self, range: Range<usize>, target: &mut [u8]) -> Result<()> {
        match &self.source {
            Source::Dataset(dataset) if dataset.is_plain() => {
                dataset.object.access().spend(range.len(), self.ty.size())?;
                dataset.read(range, target)
            }
            Source::Dataset(dataset) => {
                let step = BLOCK_BYTES / self.ty.size();
                for (start, target) in range.clone().step_by(step).zip(target.chunks_mut(BLOCK_BYTES)) {
                    let Cells::Numbers(_, bytes) = dataset.cells(start..range.end.min(start + step))? else {
                        unreachable!("the dataset holds numbers")
                    };
                    target.copy_from_slice(&bytes);
                }
                Ok(())
            }
            Source::Transposed(leaf, start, [rows, cols]) => {
                let (size, mut block) = (self.ty.size(), Vec::new());
                blocks(*rows, *cols, size).try_for_each(|(r, c)| {
                    let first = start + r.start * cols + c.start;
                    block.resize(r.len() * c.len() * size, 0);
                    numbers_of(leaf).read(first..first + r.len() * c.len(), self.ty, &mut block)?;
                    transpose(
                        &block,
                        c.len(),
                        &mut target[(c.start * rows + r.start) * size..],
                        *rows,
                        [r.len(), c.len()],
                        size,
                    );
                    Ok(())
                })
            }
            Source::Memory => unreachable!("the page holds everything"),
        }
    }

    /// Reads a range as elements of type `to`. An error's path is the position in the range.
    pub(crate) fn read(&self, range: Range<usize>, to: ElementType, target: &mut [u8]) -> Result<()> {
        let converted = |offset: usize, bytes: &[u8], target: &mut [u8]| {
            convert(self.ty, bytes, to, target).map_err(|(index, error)| error.within(offset + index))
        };
        let direct = match self.source {
            _ if range.is_empty() => return Ok(()),
            Source::Memory => false,
            Source::Dataset(ref dataset) => {
                range.len() * self.ty.size() >= DIRECT_BYTES && range.len() >= dataset.band().min(BLOCK_BYTES)
                    || range.len() == self.len
            }
            Source::Transposed(..) => range.len() == self.len && self.ty == to,
        };
        if !direct {
            return self.with(range, |bytes| converted(0, bytes, target));
        }
        self.check(&range)?;
        if self.ty == to || self.ty.is_integer() && to.is_integer() && self.ty.size() == to.size() {
            self.read_stored(range, target)?;
            return crate::element::check_in_place(self.ty, to, target).map_err(|(index, error)| error.within(index));
        }
        let (step, mut block) = (BLOCK_BYTES / self.ty.size(), Vec::new());
        for (offset, target) in (0..).step_by(step).zip(target.chunks_mut(step * to.size())) {
            let len = target.len() / to.size();
            block.resize(len * self.ty.size(), 0);
            self.read_stored(range.start + offset..range.start + offset + len, &mut block)?;
            converted(offset, &block, target)?;
        }
        Ok(())
    }

    pub(crate) fn vec<T: Element>(&self, range: Range<usize>) -> Result<Vec<T>> {
        self.afford(range.len())?;
        let mut raw = memory::zeroed::<T::Raw>(range.len())?;
        self.read(range, T::TYPE, bytemuck::cast_slice_mut(&mut raw))?;
        Ok(raw.into_iter().map(T::from_raw).collect())
    }

    /// A range in its stored type.
    pub(crate) fn words(&self, range: Range<usize>) -> Result<Words> {
        self.afford(range.len())?;
        let mut words = Words::zeroed(self.ty, range.len())?;
        self.read(range, self.ty, words.bytes_mut()).map(|()| words)
    }
}

fn numbers_of(leaf: &Node) -> &Numbers {
    let Node::Numbers(numbers) = leaf else { unreachable!("only numbers are transposed") };
    numbers
}

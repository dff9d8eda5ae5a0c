//! What stored elements lead to: strings and sequences in the global heap, and other objects.

use super::structure::global_heap::GlobalHeap;
use super::{Address, Attribute, Dataset, Datatype, HeapId, Object, ObjectKind, Type};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::region::Region;

/// So much of a dataset is read at once.
const BATCH_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(crate) struct Pointers {
    pub heap: Vec<HeapId>,
    pub objects: Vec<Address>,
}

/// The pointers that are looked for. Elements that can have none of them are not read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PointerKind {
    Heap,
    Object,
}

impl PointerKind {
    fn can_be_in(self, datatype: &Datatype) -> bool {
        match self {
            Self::Heap => datatype.is_variable(),
            Self::Object => datatype.has_references(),
        }
    }
}

impl Object {
    /// The pointers in its attributes, and in its elements if it is a dataset.
    pub(crate) fn pointers(&self, kind: PointerKind) -> Result<Pointers> {
        let mut search = Search::new(self, kind);
        for name in self.attributes()? {
            let attribute = self.attribute(&name)?;
            search.elements(&attribute.datatype, attribute.elements)?;
        }
        if self.kind() == ObjectKind::Dataset && kind.can_be_in(&self.datatype(None)?) {
            let dataset = Dataset::without_sources(self.clone(), None)?;
            search.dataset(&dataset, 0)?;
        }
        Ok(search.found)
    }

    /// What one of its attributes has in the global heap.
    pub(crate) fn heap_objects_of(&self, attribute: &Attribute<'_>) -> Result<Vec<HeapId>> {
        let mut search = Search::new(self, PointerKind::Heap);
        search.elements(&attribute.datatype, attribute.elements)?;
        Ok(search.found.heap)
    }
}

impl Dataset {
    /// What its rows from `first_row` on have in the global heap.
    pub(crate) fn heap_objects(&self, first_row: usize) -> Result<Vec<HeapId>> {
        let mut search = Search::new(&self.object, PointerKind::Heap);
        search.dataset(self, first_row)?;
        Ok(search.found.heap)
    }
}

struct Search<'a> {
    object: &'a Object,
    heap: GlobalHeap<'a>,
    kind: PointerKind,
    found: Pointers,
}

impl<'a> Search<'a> {
    fn new(object: &'a Object, kind: PointerKind) -> Self {
        Self {
            object,
            heap: GlobalHeap::new(object.metadata()),
            kind,
            found: Pointers::default(),
        }
    }

    /// The fill value is passed over, since all elements that have not been written share its pointers.
    fn dataset(&mut self, dataset: &Dataset, first_row: usize) -> Result<()> {
        let datatype = &dataset.datatype;
        if dataset.is_elsewhere() || !self.kind.can_be_in(datatype) {
            return Ok(());
        }
        let shape = &dataset.extent.shape;
        if dataset.chunk().is_none() {
            let range = first_row * shape.iter().skip(1).product::<usize>()..dataset.extent.len();
            let batch_len = dataset.batch_len(BATCH_BYTES);
            for start in range.clone().step_by(batch_len) {
                let batch = dataset.read_to_vec(start..range.end.min(start + batch_len))?;
                self.written_elements(dataset, &batch)?;
            }
            return Ok(());
        }

        let mut wanted = Region::new(vec![0; shape.len()], &shape[..]);
        wanted.offset[0] = first_row;
        wanted.shape[0] -= first_row;
        dataset.for_each_stored_chunk(|block, _| {
            let Some(overlap) = wanted.overlap(&block) else {
                return Ok(());
            };
            let mut part = overlap.in_region;
            part.offset[0] += first_row;
            match dataset.read_region_to_vec(&part) {
                // Removing it is how a user repairs the file, and nothing can find these strings now.
                Err(error) if self.kind == PointerKind::Heap && is_undecodable(&error) => Ok(()),
                stored => self.written_elements(dataset, &stored?),
            }
        })
    }

    fn written_elements(&mut self, dataset: &Dataset, stored: &[u8]) -> Result<()> {
        let fill_value = dataset.fill_value()?;
        for element in stored.chunks_exact(dataset.datatype.size()) {
            if fill_value.chosen() != Some(element) {
                self.element(&dataset.datatype, element)?;
            }
        }
        Ok(())
    }

    fn elements(&mut self, datatype: &Datatype, stored: &[u8]) -> Result<()> {
        if self.kind.can_be_in(datatype) {
            for element in stored.chunks_exact(datatype.size()) {
                self.element(datatype, element)?;
            }
        }
        Ok(())
    }

    fn element(&mut self, datatype: &Datatype, element: &[u8]) -> Result<()> {
        match datatype.ty() {
            Type::Text => self.heap_object(element)?,
            Type::Sequence(item) => {
                self.heap_object(element)?;
                if self.kind.can_be_in(item) {
                    let items = self.heap.items(element, item.size())?.to_vec();
                    self.elements(item, &items)?;
                }
            }
            Type::Array(_, item) => self.elements(item, element)?,
            Type::Compound(fields) => {
                for field in fields {
                    let stored = &element[field.offset..][..field.datatype.size()];
                    self.elements(&field.datatype, stored)?;
                }
            }
            Type::Reference(encoding) => {
                if let Some(reference) = self.object.reference(*encoding, element)?
                    && reference.file.is_none()
                {
                    self.found.objects.push(reference.object);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn heap_object(&mut self, element: &[u8]) -> Result<()> {
        if self.kind == PointerKind::Heap {
            let id = HeapId::of_element(self.object.metadata(), element)?;
            self.found.heap.extend(id);
        }
        Ok(())
    }
}

/// Whether a chunk is damaged, or is behind a filter that is missing.
fn is_undecodable(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::Malformed | ErrorKind::Hdf5 | ErrorKind::Unsupported
    )
}

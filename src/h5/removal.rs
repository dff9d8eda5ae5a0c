//! What goes along with a removed link: the objects that libhdf5 frees, and the strings that it does not.

use std::collections::HashMap;

use hdf5_sys::h5t::hvl_t;
use rangemap::RangeSet;

use super::erase::Structure;
use super::write::write_range;
use super::{Builder, LibraryType};
use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::parse::{Address, HeapId, Object, PointerKind, Target};

/// So many objects of the global heap are freed with one call.
const FREED_AT_ONCE: usize = 1 << 15;

/// The objects that lose their last link when one link to `top` is removed.
///
/// Those for which `is_kept` says so stay, and so do their links.
pub(crate) fn freed_with(top: &Object, is_kept: impl Fn(Address) -> bool) -> Result<Vec<Address>> {
    let mut freed = Vec::new();
    let mut lost_links = HashMap::<Address, u32>::new();
    let mut unlinked = vec![top.address()];
    while let Some(address) = unlinked.pop() {
        let lost = lost_links.entry(address).or_default();
        *lost += 1;
        let object = top.relative(address)?;
        if *lost != object.link_count()? || is_kept(address) {
            continue;
        }
        freed.push(address);
        for link in object.links()? {
            if let Target::Hard(member) = link.target {
                unlinked.push(member);
            }
        }
    }
    Ok(freed)
}

impl Builder {
    /// Notes that these objects of `file` are about to go, and returns what they have in the global heap.
    pub(super) fn part_with(&self, file: &Object, objects: &[Address]) -> Result<Vec<HeapId>> {
        let mut heap_objects = Vec::new();
        for &address in objects {
            heap_objects.extend(file.relative(address)?.pointers(PointerKind::Heap)?.heap);
            self.file().erasure().note_gone(Structure::Object(address));
        }
        Ok(heap_objects)
    }

    /// Frees objects of the global heap that nothing points to any more. Those that libhdf5 has just
    /// freed by itself are passed over.
    pub(super) fn free_heap_objects(&self, mut ids: Vec<HeapId>) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        ids.sort_unstable();
        let file = self.file().parse_afresh()?;
        let root = file.root(&self.operation().uncounted())?;
        let mut unused = RangeSet::from_iter(self.file().free_space()?);
        unused.insert(self.file().size()? - file.user_block_bytes()..Address::MAX);
        let mut to_free = Vec::new();
        for ids in ids.chunk_by(|a, b| a.collection == b.collection) {
            let collection = ids[0].collection;
            // A collection is freed with its last object. Its bytes stay until their place is used again.
            let mut present = Vec::new();
            if !unused.contains(&collection) {
                present = root.heap_objects_at(collection).unwrap_or_default();
            }
            let is_freed = |id: &HeapId| ids.binary_search(id).is_ok();
            let (freed, staying): (Vec<_>, Vec<_>) = present.into_iter().partition(is_freed);
            let mut erasure = self.file().erasure();
            if staying.is_empty() {
                erasure.note_gone(Structure::Collection(collection));
            } else {
                erasure.note_removal_from(Structure::Collection(collection));
            }
            to_free.extend(freed);
        }

        // Each one that is freed makes libhdf5 move all that follow it.
        to_free.reverse();
        for ids in to_free.chunks(FREED_AT_ONCE) {
            let elements: Vec<u8> = ids.iter().flat_map(|id| id.to_element(&file)).collect();
            self.overwrite_with_empty(&elements, ids.len())?;
        }
        self.file().follow_moved_strings()
    }

    /// libhdf5 frees what an element points to only when a dataset's element is overwritten. So these
    /// elements are put into a dataset without a name, as they are stored, and are overwritten there.
    fn overwrite_with_empty(&self, stored_elements: &[u8], len: usize) -> Result<()> {
        let datatype = LibraryType::sequence(LibraryType::number(ElementType::U8)?)?;
        let shape = [len];
        let (dataset, offset) = self.unreported()?.create_reserved(&datatype, &shape)?;
        let shield = self.file().shield().expect("only an edit frees strings");
        shield.write_directly(offset, stored_elements)?;
        let empty_sequences = vec![0usize; len * size_of::<hvl_t>() / size_of::<usize>()];
        write_range(
            &dataset,
            &datatype,
            &shape,
            0,
            bytemuck::cast_slice(&empty_sequences),
        )?;
        dataset.close()
    }
}

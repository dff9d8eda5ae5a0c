//! A dataset's stored elements, as those need them who copy or search all of it.

use super::{Dataset, Placement};
use crate::base::error::Result;
use crate::base::region::Region;
use crate::base::{chunk_grid, memory};

impl Dataset {
    /// Whether its elements are in other datasets or files.
    pub(crate) fn is_elsewhere(&self) -> bool {
        matches!(
            self.placement,
            Placement::Virtual(_) | Placement::External(_)
        )
    }

    /// Whether every element has a place in the file.
    pub(crate) fn is_wholly_stored(&self) -> Result<bool> {
        let Some(chunk) = self.chunk() else {
            return Ok(self.stored_bytes()? > 0);
        };
        let mut stored_chunks = 0;
        self.for_each_stored_chunk(|_, _| {
            stored_chunks += 1;
            Ok(())
        })?;
        Ok(stored_chunks >= chunk_grid::count(&self.extent.shape, chunk))
    }

    /// Does [`Dataset::read_region`] into new memory, if the limits allow that.
    pub(crate) fn read_region_to_vec(&self, region: &Region) -> Result<Vec<u8>> {
        let size = self.datatype.size();
        self.object.budget().afford(region.len(), size)?;
        let mut elements = memory::zeroed(region.len().saturating_mul(size))?;
        self.read_region(region, &mut elements)?;
        Ok(elements)
    }
}

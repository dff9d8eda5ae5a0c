//! Choosing how the copy of a dataset is stored, and creating it.

use hdf5::globals::H5P_OBJECT_COPY;
use hdf5_sys::h5d::{H5Dcreate_anon, H5Dget_create_plist};
use hdf5_sys::h5i::hid_t;
use hdf5_sys::h5o::{H5Ocopy, H5Oopen};
use hdf5_sys::h5p::{H5P_DEFAULT, H5Pget_filter2, H5Pget_nfilters};

use super::Copier;
use crate::base::codec::{CompressionFilter, Filter};
use crate::base::error::{Result, bail};
use crate::base::source::ends_early;
use crate::h5::handle::{Id, h5};
use crate::h5::properties::{self, GroupOrder};
use crate::h5::stand_in::StandIn;
use crate::h5::write::chunking;
use crate::h5::write::dataset::MIN_COMPRESSED_BYTES;
use crate::h5::{Builder, LibraryType, plugin, space};
use crate::parse::{CreationOrder, Dataset, Placement};

/// How the copy of a dataset is stored.
pub(super) enum CopyPlan {
    /// As the original is, with its filters.
    Unchanged,
    /// Its data is in other datasets or files, and stays there.
    Elsewhere,
    /// In one piece and of a fixed size, without the original's filters. It can then be mapped.
    Contiguous,
    /// In chunks, with this filter in place of the original's.
    Chunked {
        chunk: Vec<usize>,
        filter: Option<CompressionFilter>,
    },
}

impl Copier<'_> {
    pub(super) fn plan(&self, dataset: &Dataset) -> Result<CopyPlan> {
        if dataset.is_elsewhere() {
            return Ok(CopyPlan::Elsewhere);
        }
        if self.joined.contains(&dataset.object.address()) {
            return Ok(CopyPlan::Contiguous);
        }

        let Dataset {
            extent, datatype, ..
        } = dataset;
        let mut axes = extent.shape.iter().zip(&extent.max);
        let can_grow = axes.any(|(&len, &max)| max != Some(len));
        let Some(compression) = self.compression else {
            let has_needless_chunks =
                dataset.chunk().is_some() && dataset.filters().is_empty() && !can_grow;
            if has_needless_chunks && dataset.is_plain() && dataset.is_wholly_stored()? {
                return Ok(CopyPlan::Contiguous);
            }
            return Ok(CopyPlan::Unchanged);
        };

        let is_large =
            dataset.data_bytes() >= MIN_COMPRESSED_BYTES as u64 && !extent.shape.is_empty();
        let mut filter = compression.filter()?;
        if datatype.is_variable() || !(is_large || can_grow) {
            filter = None;
        }

        match dataset.placement() {
            Placement::Chunked(chunks) => {
                let needs_chunks = filter.is_some() || can_grow || is_checksummed(dataset);
                if !needs_chunks && dataset.is_wholly_stored()? {
                    return Ok(CopyPlan::Contiguous);
                }
                Ok(CopyPlan::Chunked {
                    chunk: chunks.shape.clone(),
                    filter,
                })
            }
            Placement::Contiguous(Some(_)) if filter.is_some() && is_large => {
                let chunk = chunking::for_fixed(&extent.shape, datatype.size());
                Ok(CopyPlan::Chunked { chunk, filter })
            }
            _ => Ok(CopyPlan::Unchanged),
        }
    }

    /// Creates the copy, empty and without a name. `stored_type` may be a named datatype.
    pub(super) fn create_dataset(
        &self,
        dataset: &Dataset,
        datatype: &LibraryType,
        stored_type: hid_t,
    ) -> Result<Builder> {
        check_can_be_copied(dataset)?;
        let plan = self.plan(dataset)?;
        let create = || {
            let dcpl = self.properties_for_copy(dataset, datatype, &plan)?;
            let space = match plan {
                CopyPlan::Contiguous => space::fixed(&dataset.extent.shape)?,
                _ => space::like(&dataset.extent)?,
            };
            let location = self.target.id_for_change();
            // SAFETY: the call takes no pointers.
            let id = unsafe {
                h5!(H5Dcreate_anon(
                    location,
                    stored_type,
                    space.0,
                    dcpl.0,
                    H5P_DEFAULT
                ))?
            };
            Ok(self.target.relative(Id(id)))
        };

        let filters = dataset.filters();
        let Some(chunk) = dataset.chunk() else {
            return create();
        };
        if !matches!(plan, CopyPlan::Unchanged) || filters.is_empty() {
            return create();
        }
        if !dataset.datatype.is_self_contained() {
            // libhdf5 will have to apply the filters to the converted elements.
            for filter in filters {
                plugin::require(filter, dataset.object.operation())?;
            }
            return create();
        }

        // The stored chunks will be moved as they are, so the filters must keep their parameters.
        if filters.iter().all(plugin::is_registered)
            && let Ok(copy) = create()
            && decodes_alike(filters, &copy)?
        {
            return Ok(copy);
        }
        self.create_from_stand_in(dataset, chunk)
    }

    fn create_from_stand_in(&self, dataset: &Dataset, chunk: &[usize]) -> Result<Builder> {
        let datatype = LibraryType::message_for_library(&dataset.datatype)?;
        let stand_in = StandIn::empty_twin(dataset, &datatype, chunk)?;
        // `H5Ocopy` must give its copy a name, so it gets a group that is then thrown away.
        let holder = self.create_group(GroupOrder {
            links: CreationOrder::Forgotten,
            attributes: CreationOrder::Forgotten,
        })?;
        let name = c"copy".as_ptr();
        let list = properties::new_list(&H5P_OBJECT_COPY)?;
        // SAFETY: the names are C strings.
        let id = unsafe {
            h5!(H5Ocopy(
                stand_in.dataset.0,
                c".".as_ptr(),
                holder.id(),
                name,
                list.0,
                H5P_DEFAULT
            ))?;
            h5!(H5Oopen(holder.id(), name, H5P_DEFAULT))?
        };
        let copy = self.target.relative(Id(id));
        holder.close()?;
        Ok(copy)
    }
}

pub(super) fn is_checksummed(dataset: &Dataset) -> bool {
    let mut filters = dataset.filters().iter();
    filters.any(|filter| filter.id == Filter::FLETCHER32)
}

fn check_can_be_copied(dataset: &Dataset) -> Result<()> {
    let operation = dataset.object.operation();
    // What cannot be decoded cannot be checked afterwards.
    for filter in dataset.filters().iter().filter(|filter| !filter.is_ours()) {
        filter.library_undo(operation)?;
        plugin::require(filter, operation)?;
    }

    // Other tools read a source that the copy cannot find as zeros. So such a dataset is copied only
    // for a caller who has allowed other files, and knows of them.
    if dataset.is_elsewhere() {
        Dataset::new(dataset.object.clone(), None)?;
    }

    let datatype = &dataset.datatype;
    let holds_addresses = match dataset.placement() {
        Placement::Virtual(_) => datatype.has_references(),
        Placement::External(_) => !datatype.is_self_contained(),
        // The copy's space is allocated at once, so this must be known before the first read.
        Placement::Contiguous(Some(address))
            if dataset.data_bytes() > dataset.object.file().size() =>
        {
            return Err(ends_early(*address));
        }
        _ => false,
    };
    if holds_addresses {
        bail!(
            Unsupported,
            "the data is stored elsewhere and holds addresses in this file, which would change"
        );
    }
    Ok(())
}

/// Whether the copy's filters would decode the original's chunks as the original's filters do.
fn decodes_alike(filters: &[Filter], copy: &Builder) -> Result<bool> {
    /// libhdf5 takes a larger buffer for the caller's mistake.
    const MAX_PARAMETERS: usize = 256;

    // SAFETY: the calls take no pointers.
    let (dcpl, count) = unsafe {
        let dcpl = Id(h5!(H5Dget_create_plist(copy.id()))?);
        let count = h5!(H5Pget_nfilters(dcpl.0))?;
        (dcpl, count)
    };
    if count as usize != filters.len() {
        return Ok(false);
    }
    for (stage, filter) in (0..).zip(filters) {
        let mut parameters = vec![0; MAX_PARAMETERS];
        let mut len = parameters.len();
        // SAFETY: the buffer comes with its length, and the name is not asked for.
        let id = unsafe {
            h5!(H5Pget_filter2(
                dcpl.0,
                stage,
                &mut 0,
                &mut len,
                parameters.as_mut_ptr(),
                0,
                std::ptr::null_mut(),
                std::ptr::null_mut()
            ))?
        };
        parameters.truncate(len);
        // The chunks of these two say how they are decoded. Their parameters name library versions.
        let describes_itself = matches!(id, Filter::LZF | Filter::BLOSC);
        if id != filter.id || !(describes_itself || parameters == filter.parameters) {
            return Ok(false);
        }
    }
    Ok(true)
}

//! How a file keeps track of its free space, which another tool may have chosen.

use hdf5_sys::h5f::{H5F_fspace_strategy_t, H5Fget_create_plist};
use hdf5_sys::h5p::H5Pget_file_space_strategy;

use super::handle::{Id, h5};
use crate::base::error::{Result, bail};

pub(super) struct SpaceStrategy {
    manager: H5F_fspace_strategy_t,
    /// Whether the lists of free space are stored in the file.
    is_persistent: bool,
    /// Smaller pieces are not listed.
    threshold: u64,
}

impl SpaceStrategy {
    pub(super) fn of(file: &Id) -> Result<Self> {
        let mut manager = H5F_fspace_strategy_t::H5F_FSPACE_STRATEGY_FSM_AGGR;
        let mut persists = 0;
        let mut threshold = 0;
        // SAFETY: the three variables outlive the call that sets them.
        unsafe {
            let properties = Id(h5!(H5Fget_create_plist(file.0))?);
            h5!(H5Pget_file_space_strategy(
                properties.0,
                &mut manager,
                &mut persists,
                &mut threshold
            ))?;
        }
        Ok(Self {
            manager,
            is_persistent: persists != 0,
            threshold,
        })
    }

    /// Edits of a paged file that stores its free space have been seen to damage other objects.
    pub(super) fn check_can_be_edited(&self) -> Result<()> {
        if self.is_persistent && self.is_paged() {
            bail!(
                Unsupported,
                "a paged file that stores its free space cannot be edited safely; `repack` it first"
            );
        }
        Ok(())
    }

    /// What is removed can be erased only if libhdf5 says where it was.
    pub(super) fn check_lists_all_free_space(&self) -> Result<()> {
        let has_lists =
            self.is_paged() || self.manager == H5F_fspace_strategy_t::H5F_FSPACE_STRATEGY_FSM_AGGR;
        if !has_lists || self.threshold > 1 {
            bail!(
                Unsupported,
                "the file does not track its free space, so what is removed would stay in its bytes; \
                 `repack` it first"
            );
        }
        Ok(())
    }

    fn is_paged(&self) -> bool {
        self.manager == H5F_fspace_strategy_t::H5F_FSPACE_STRATEGY_PAGE
    }
}

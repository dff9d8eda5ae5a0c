//! Making sure that what we write loads with the default limits.
//!
//! By default a file may expand only in proportion to its size, which protects a load from a tiny
//! file that declares terabytes. An honest value can compress better than that, too: a billion zeros,
//! or a million rows that hold no data. Such a file is padded with zeros until it is large enough.
//!
//! The tally of what has been written overestimates a load's cost, and is free. Only if it passes the
//! limit does a [`Survey`] take a closer look.

use crate::base::error::Result;
use crate::base::limits::{EXPANSION, default_max_bytes, file_size_for};
use crate::format::survey::Survey;
use crate::h5::Builder;

/// Edits that cost no more than this are not worth a survey of a large file. It is less than the
/// tally counts for one chunk, so a sequence that keeps growing is surveyed now and then.
const NEGLIGIBLE_COST: u64 = 16 << 10;

/// Pads a file that has been written from nothing.
pub(crate) fn keep_saved_file_loadable(root: &Builder) -> Result<()> {
    let tally = root.file().tally();
    if tally <= default_max_bytes(root.file().size()?) {
        return Ok(());
    }
    let cost = survey_file_of(root)?.load_cost.min(tally);
    root.pad_file_to(file_size_for(cost))
}

/// Pads a copy that has become smaller than its original, but not beyond the original's size.
pub(crate) fn keep_copy_loadable(root: &Builder, original_size: u64) -> Result<()> {
    if root.file().size()? >= original_size {
        return Ok(());
    }
    let cost = survey_file_of(root)?.load_cost;
    root.pad_file_to(file_size_for(cost).min(original_size))
}

fn survey_file_of(object: &Builder) -> Result<Survey> {
    let file = object.file().parse_afresh()?;
    Ok(Survey::of(&file.root(&object.operation().uncounted())?))
}

/// How far a file that is being edited is from its default limit.
pub(crate) struct Headroom {
    /// The size of the file before the edits.
    first_size: u64,
    /// What the last survey found.
    surveyed: Option<Surveyed>,
}

struct Surveyed {
    load_cost: u64,
    /// The file's tally at that time.
    tally: u64,
}

impl Headroom {
    pub(crate) fn new(file_size: u64) -> Self {
        Self {
            first_size: file_size,
            surveyed: None,
        }
    }

    /// Pads the file that `group` is in, if the edits so far have made that necessary.
    pub(crate) fn keep_loadable(&mut self, group: &Builder) -> Result<()> {
        let tally = group.file().tally();
        let size = group.file().size()?;
        if self.is_surely_loadable(tally, size) {
            return Ok(());
        }
        // Somebody else's file may have been past the limit before. It is padded for our part alone.
        let most_cost = default_max_bytes(self.first_size).saturating_add(tally);
        let mut load_cost = tally;
        if group.file().can_be_parsed()? {
            load_cost = survey_file_of(group)?.load_cost.min(most_cost);
        }
        self.surveyed = Some(Surveyed { load_cost, tally });
        if load_cost <= default_max_bytes(size) {
            return Ok(());
        }
        // With an eighth to spare, the next edits do not need a survey each.
        group.pad_file_to(file_size_for(load_cost.saturating_add(load_cost / 8)))
    }

    fn is_surely_loadable(&self, tally: u64, size: u64) -> bool {
        if let Some(surveyed) = &self.surveyed {
            let added_cost = tally - surveyed.tally;
            return surveyed.load_cost.saturating_add(added_cost) <= default_max_bytes(size);
        }
        // Edits pay for themselves if they make the file larger by enough.
        match size.checked_sub(self.first_size) {
            Some(growth) => tally <= growth.saturating_mul(EXPANSION).max(NEGLIGIBLE_COST),
            None => false,
        }
    }
}

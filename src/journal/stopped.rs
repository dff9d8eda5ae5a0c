//! What a file holds once its writer has stopped.
//!
//! That is the last commit, unless a power cut has kept a part of it from the disk. The journal's digest
//! tells whether all of it is there, but damage fails that test as well. Going back to the last sync
//! would then lose changes that are safely on the disk. So the seal is asked first.

use super::footer::{Footer, Generation};
use super::overlay::Overlay;
use super::page::{PAGE_BYTES, digest_change, start_of};
use super::reader::PinnedFile;
use crate::base::error::Result;
use crate::base::source::{SharedSource, Source};
use crate::seal::{self, Finding};

/// A generation that is whole.
#[derive(Clone, Copy)]
pub(super) struct Whole {
    pub generation: Generation,
    pub correction: Option<Correction>,
}

/// The right value of the one byte that the file has wrong.
#[derive(Clone, Copy)]
pub(super) struct Correction {
    pub offset: u64,
    pub byte: u8,
}

impl From<Generation> for Whole {
    fn from(generation: Generation) -> Self {
        Self {
            generation,
            correction: None,
        }
    }
}

impl Correction {
    /// Corrects bytes that start at `offset`, if the wrong one is among them.
    pub(super) fn apply(self, offset: u64, bytes: &mut [u8]) {
        if (offset..offset + bytes.len() as u64).contains(&self.offset) {
            bytes[(self.offset - offset) as usize] = self.byte;
        }
    }
}

pub(super) fn last_whole_generation(file: &SharedSource, footer: &Footer) -> Result<Whole> {
    let committed = Whole::from(footer.committed);
    if footer.committed == footer.synced {
        return Ok(committed);
    }
    let overlay = Overlay::new(&**file, footer, footer.committed)?;
    let digest = digest_since_sync(&**file, footer, &overlay)?;
    if digest == footer.digest {
        return Ok(committed);
    }

    let content = PinnedFile::shared(file.clone(), Some(*footer), committed, None);
    let Finding::Suspects(flips) = seal::examine(&*content)? else {
        // Only the journal's copy of an older page is damaged.
        return Ok(committed);
    };
    for flip in flips {
        let page = flip.offset / PAGE_BYTES as u64;
        let found = overlay.read_page(&**file, page)?;
        let correction = Correction {
            offset: flip.offset,
            byte: found[flip.offset as usize % PAGE_BYTES] ^ flip.bits,
        };
        let mut corrected = found;
        correction.apply(start_of(page), &mut corrected);
        if digest.wrapping_add(digest_change(page, Some(&found), &corrected)) == footer.digest {
            return Ok(Whole {
                correction: Some(correction),
                ..committed
            });
        }
    }
    Ok(footer.synced.into())
}

/// What the footer's digest should be, by the pages that the file has.
fn digest_since_sync(file: &dyn Source, footer: &Footer, committed: &Overlay) -> Result<u64> {
    let synced = Overlay::new(file, footer, footer.synced)?;
    let mut digest = 0u64;
    for label in synced.labels_in(0..footer.synced.pages) {
        let old = synced.read_page(file, label.page)?;
        let new = committed.read_page(file, label.page)?;
        digest = digest.wrapping_add(digest_change(label.page, Some(&old), &new));
    }
    for page in footer.synced.pages..footer.committed.pages {
        let new = committed.read_page(file, page)?;
        digest = digest.wrapping_add(digest_change(page, None, &new));
    }
    Ok(digest)
}

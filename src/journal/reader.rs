//! One generation of a file as a source of bytes, whatever a writer does to the file meanwhile.
//!
//! A writer saves a page before it overwrites it. So a reader first reads, and then looks whether
//! any of those pages has been saved. Neither ever waits for the other.

use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::area::{Area, Label};
use super::footer::{Footer, Generation, damaged};
use super::overlay::{Overlay, last_whole_generation};
use super::page::{PAGE_BYTES, pages_for, pieces};
use crate::base::error::{Error, Result, error};
use crate::base::flag::{self, Flag};
use crate::base::source::{Medium, SharedSource, Source, ends_early};

/// The last commit of a file on disk. It stays the same for as long as the source lives.
pub(crate) fn pin_last_commit(file: Arc<File>) -> Result<SharedSource> {
    let source: SharedSource = file.clone();
    loop {
        let footer = Footer::find(&source)?;
        let is_sound = match footer.map(|_| flag::is_raised(&file, flag::JOURNAL_IS_SOUND)) {
            None => false,
            Some(Ok(is_raised)) => is_raised,
            Some(Err(cause)) if cause.kind() == io::ErrorKind::WouldBlock => false,
            // The file system has no locks.
            Some(Err(_)) => {
                let generation = last_commit(&*source, footer.as_ref())?;
                return Ok(PinnedFile::shared(source, footer, generation, None));
            }
        };
        let found = match &footer {
            Some(footer) if is_sound => Ok(footer.committed),
            _ => last_commit(&*source, footer.as_ref()),
        };
        let mut pin = None;
        if let Ok(generation) = &found {
            let flag = Generation::flag(generation.number);
            pin = flag::patiently(|| Flag::raise(&file, flag)).ok();
        }

        // A writer looks for readers after each commit, so the flag must be up before the next one.
        let size = source.size()?;
        let generation = match (footer, Footer::find(&source)?) {
            // A writer may have come and gone before the flag was up.
            (None, None) => Generation::first(size),
            (Some(before), Some(now)) if before == now => found?,
            (Some(before), Some(now)) if is_sound && before.committed == now.committed => found?,
            _ => continue,
        };
        return Ok(PinnedFile::shared(source, footer, generation, pin));
    }
}

/// The last commit in any source of bytes. If a writer goes on, reads from it fail.
pub(crate) fn last_commit_of(source: SharedSource) -> Result<SharedSource> {
    let Some(footer) = Footer::find(&source)? else {
        return Ok(source);
    };
    let generation = last_whole_generation(&*source, &footer)?;
    Ok(PinnedFile::shared(source, Some(footer), generation, None))
}

fn last_commit(file: &dyn Source, footer: Option<&Footer>) -> Result<Generation> {
    match footer {
        Some(footer) => last_whole_generation(file, footer),
        None => Ok(Generation::first(file.size()?)),
    }
}

struct PinnedFile {
    file: SharedSource,
    generation: Generation,
    /// It tells a writer to keep the generation. It is `None` where no flag can be raised.
    pin: Option<Flag>,
    first_footer: Option<Footer>,
    known: Mutex<Known>,
}

/// What has been seen of the journal.
struct Known {
    /// The footer that `overlay` is up to date with.
    footer: Option<Footer>,
    overlay: Overlay,
}

impl Known {
    fn nothing(generation: Generation) -> Self {
        Self {
            footer: None,
            overlay: Overlay::empty(generation),
        }
    }
}

/// The saved pages that one read needs.
#[derive(PartialEq)]
struct Substitutes {
    area: Area,
    labels: Vec<Label>,
}

impl PinnedFile {
    fn shared(
        file: SharedSource,
        first_footer: Option<Footer>,
        generation: Generation,
        pin: Option<Flag>,
    ) -> SharedSource {
        Arc::new(Self {
            file,
            generation,
            pin,
            first_footer,
            known: Mutex::new(Known::nothing(generation)),
        })
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The footer that the file has now.
    fn footer(&self) -> Result<Option<Footer>> {
        if self.first_footer.is_none() && self.file.size()? == self.generation.len {
            return Ok(None);
        }
        let footer = Footer::read(&*self.file)?;
        let is_kept = self.pin.is_some() && footer.is_some();
        if !is_kept && footer != self.first_footer {
            return Err(changed_meanwhile());
        }
        Ok(footer)
    }

    /// Brings the overlay up to date with the journal.
    fn catch_up(&self) -> Result<()> {
        let mut known = self.known();
        while let Some(footer) = self.footer()? {
            // The next edit may fill the slots that are not kept, and leave the footer as it was.
            let are_all_kept = footer.kept_slots == footer.used_slots;
            if are_all_kept && known.footer == Some(footer) {
                break;
            }
            let updated = known.overlay.update(&*self.file, &footer);
            // If the journal has moved meanwhile, its old place may have held anything.
            if self.footer()?.is_some_and(|now| now.area == footer.area) {
                updated?;
                known.footer = Some(footer);
                break;
            }
        }
        Ok(())
    }

    fn substitutes(&self, offset: u64, len: usize) -> Substitutes {
        let pages = offset / PAGE_BYTES as u64..pages_for(offset + len as u64);
        let overlay = &self.known().overlay;
        Substitutes {
            area: overlay.area(),
            labels: overlay.labels_in(pages),
        }
    }

    fn read_with(&self, substitutes: &Substitutes, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.file.read_at(offset, buffer)?;
        let mut labels = substitutes.labels.iter().peekable();
        for piece in pieces(offset, buffer.len()) {
            if labels.peek().is_none() {
                break;
            }
            if let Some(label) = labels.next_if(|label| label.page == piece.page) {
                let page = substitutes.area.read_page(&*self.file, *label)?;
                buffer[piece.in_buffer].copy_from_slice(&page.ok_or_else(damaged)?[piece.in_page]);
            }
        }
        Ok(())
    }

    /// Looks through the whole journal again. A writer whose disk was full may have filled a slot,
    /// and then used it for another page.
    fn start_over(&self) -> Result<()> {
        *self.known() = Known::nothing(self.generation);
        self.catch_up()
    }
}

impl Source for PinnedFile {
    fn medium(&self) -> Medium {
        self.file.medium()
    }

    fn size(&self) -> Result<u64> {
        // Another tool's writer keeps no journal, and its file may grow.
        let size = self.file.size()?;
        match self.footer()? {
            Some(_) => Ok(self.generation.len),
            None => Ok(size),
        }
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let end = offset.saturating_add(buffer.len() as u64);
        if end > self.generation.len && end > self.size()? {
            return Err(ends_early(offset));
        }
        let mut substitutes = self.substitutes(offset, buffer.len());
        loop {
            let read = self.read_with(&substitutes, offset, buffer);
            match read {
                Ok(()) => self.catch_up()?,
                Err(_) => self.start_over()?,
            }
            let substitutes_now = self.substitutes(offset, buffer.len());
            let were_none = substitutes.labels.is_empty() && substitutes_now.labels.is_empty();
            if were_none || substitutes == substitutes_now {
                return read;
            }
            substitutes = substitutes_now;
        }
    }

    fn descriptor(&self) -> Result<Option<File>> {
        self.file.descriptor()
    }
}

fn changed_meanwhile() -> Error {
    error!(
        Io,
        "the file has been edited while it was read, and no lock could tell its writer of that"
    )
}

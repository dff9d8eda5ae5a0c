//! An earlier generation of a file, as the saved pages that stand in for the file's own.

use std::collections::BTreeMap;
use std::ops::Range;

use super::area::{Area, Label};
use super::footer::{Footer, Generation, damaged};
use super::page::{BLANK_PAGE, Page, start_of};
use crate::base::error::Result;
use crate::base::source::Source;

pub(super) struct Overlay {
    generation: Generation,
    area: Area,
    /// The slots before this one have been looked through, and will not change.
    settled_slots: u64,
    /// The first copy of each page that has been saved since the generation.
    saved: BTreeMap<u64, Label>,
}

impl Overlay {
    /// The overlay while nothing has been saved.
    pub(super) fn empty(generation: Generation) -> Self {
        Self {
            generation,
            area: Area::default(),
            settled_slots: 0,
            saved: BTreeMap::new(),
        }
    }

    pub(super) fn new(file: &dyn Source, footer: &Footer, generation: Generation) -> Result<Self> {
        let mut overlay = Self::empty(generation);
        overlay.update(file, footer)?;
        Ok(overlay)
    }

    /// Takes in what has been saved since the last update.
    pub(super) fn update(&mut self, file: &dyn Source, footer: &Footer) -> Result<()> {
        if self.area != footer.area {
            *self = Self::empty(self.generation);
            self.area = footer.area;
        }
        // A later generation than the footer's has been put into a slot that was used again.
        let generations = self.generation.number..=footer.committed.number;
        let new_slots = self.settled_slots..footer.used_slots;
        for label in self.area.read_labels(file, new_slots)? {
            if generations.contains(&label.generation)
                && label.page < self.generation.pages
                && !self.saved.contains_key(&label.page)
                && self.area.read_page(file, label)?.is_some()
            {
                self.saved.insert(label.page, label);
            }
        }
        self.settled_slots = footer.kept_slots;
        Ok(())
    }

    pub(super) fn area(&self) -> Area {
        self.area
    }

    /// The labels of the copies that stand in for some of these pages.
    pub(super) fn labels_in(&self, pages: Range<u64>) -> Vec<Label> {
        self.saved.range(pages).map(|(_, label)| *label).collect()
    }

    /// A page as it was in the generation. No writer may be at work.
    pub(super) fn read_page(&self, file: &dyn Source, page: u64) -> Result<Page> {
        if let Some(label) = self.saved.get(&page) {
            return self.area.read_page(file, *label)?.ok_or_else(damaged);
        }
        let mut bytes = BLANK_PAGE;
        file.read_at(start_of(page), &mut bytes)?;
        Ok(bytes)
    }
}

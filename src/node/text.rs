//! Columns of strings and of enums.

use std::ops::Range;
use std::str::Utf8Error;

use super::numbers::Numbers;
use crate::base::element::{ElementType, Number};
use crate::base::error::Result;
use crate::base::strings::Strings;
use crate::parse::Padding;

/// Longer strings are checked as quickly one by one, and are not worth a copy.
const MAX_SHORT_BYTES: usize = 64;

/// Strings as they are stored.
pub(crate) struct TextColumn {
    strings: Strings,
    /// What fills the end of each string, if they have a fixed width.
    padding: Option<Padding>,
    /// All of them as text, if they are short and valid. One check of the whole is much quicker than
    /// one of each.
    checked: Option<String>,
}

impl TextColumn {
    pub(super) fn new(strings: Strings, padding: Option<Padding>) -> Self {
        let mut checked = None;
        let all = strings.joined(0..strings.len());
        if strings.len() > 1 && all.len() <= strings.len() * MAX_SHORT_BYTES {
            checked = std::str::from_utf8(all).ok().map(String::from);
        }
        Self {
            strings,
            padding,
            checked,
        }
    }

    /// One string as text.
    #[inline]
    pub(super) fn utf8(&self, row: usize) -> Result<&str, Utf8Error> {
        let bytes = self.text(row);
        let start = self.strings.start_of(row);
        if let Some(all) = &self.checked
            && let Some(text) = all.get(start..start + bytes.len())
        {
            return Ok(text);
        }
        std::str::from_utf8(bytes)
    }

    /// One string without its padding.
    #[inline]
    pub(crate) fn text(&self, row: usize) -> &[u8] {
        let stored = self.strings.get(row);
        match self.padding {
            None => stored,
            Some(padding) => padding.strip(stored),
        }
    }

    /// One string for a type that asks for bytes.
    pub(super) fn bytes(&self, row: usize) -> &[u8] {
        match self.padding {
            // Such a field may hold raw bits, in which a NUL ends nothing.
            Some(Padding::Terminated) => self.strings.get(row),
            _ => self.text(row),
        }
    }
}

/// The numbers of an HDF5 enum, and the names that they stand for.
pub(crate) struct LabelColumn {
    pub numbers: Numbers,
    pub members: Vec<(String, Number)>,
}

impl LabelColumn {
    /// What [`LabelColumn::positions`] gives for a number that is no member of the enum.
    pub(crate) const NO_MEMBER: u32 = u32::MAX;

    /// The name of a row's number, unless that is no member of the enum.
    #[inline]
    pub(crate) fn label(&self, row: usize) -> Result<Option<&str>> {
        let position = self.position(row)?;
        Ok(position.map(|position| self.members[position].0.as_str()))
    }

    /// Which of the members a row is.
    #[inline]
    fn position(&self, row: usize) -> Result<Option<usize>> {
        // Most enums are numbered by position.
        if let Some(byte) = self.numbers.held::<u8>(row)
            && let Some((_, value)) = self.members.get(usize::from(byte))
            && *value == Number::Natural(byte.into())
        {
            return Ok(Some(byte.into()));
        }
        self.search(row)
    }

    /// Which of the members each of some rows is.
    pub(crate) fn positions(&self, rows: Range<usize>) -> Result<Vec<u32>> {
        let as_code =
            |position: Option<usize>| position.map_or(Self::NO_MEMBER, |found| found as u32);
        if self.numbers.ty != ElementType::U8 {
            self.numbers.afford(rows.len())?;
            return rows.map(|row| self.search(row).map(as_code)).collect();
        }
        let mut by_byte = [Self::NO_MEMBER; 256];
        for (position, (_, number)) in self.members.iter().enumerate().rev() {
            if let Number::Natural(byte @ ..256) = *number {
                by_byte[byte as usize] = position as u32;
            }
        }
        let bytes: Vec<u8> = self.numbers.vec(rows)?;
        Ok(bytes
            .iter()
            .map(|&byte| by_byte[usize::from(byte)])
            .collect())
    }

    fn search(&self, row: usize) -> Result<Option<usize>> {
        let number = self.numbers.number(row)?;
        Ok(self.members.iter().position(|(_, value)| *value == number))
    }
}

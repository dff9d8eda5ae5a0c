//! Where one changed byte would explain why a file does not agree with its seal.
//!
//! A CRC-32 is too short to prove that. The caller must have a stronger hash to try each suspect on.

use std::collections::HashMap;
use std::ops::Range;

use super::blocks::{Fault, PIECE_BYTES};
use super::checksums::{followed_by_zeros, remainder_of};
use super::footer::FOOTER_BYTES;
use super::table::Table;
use crate::base::error::{ErrorKind, Result};
use crate::base::source::Source;

/// Some bits of one byte.
pub(crate) struct Flip {
    pub offset: u64,
    pub bits: u8,
}

pub(crate) enum Finding {
    /// Every byte agrees with the seal.
    Sound,
    /// There are none if the file has no seal, or if no single byte explains the first fault.
    Suspects(Vec<Flip>),
}

/// Reads a file up to its first fault.
pub(crate) fn examine(file: &dyn Source) -> Result<Finding> {
    let size = file.size()?;
    let mut table = match Table::find(file, 0..size) {
        Ok(Some(table)) => table,
        Ok(None) => return Ok(Finding::Suspects(Vec::new())),
        Err(error) if error.kind() == ErrorKind::Seal => {
            return Ok(any_flip_in(size - FOOTER_BYTES as u64..size));
        }
        Err(error) => return Err(error),
    };
    let footer = table.footer;

    for piece in pieces_of(0..footer.len) {
        let bytes = read(file, &piece)?;
        let Some(fault) = table.blocks_around(file, &piece)?.first_fault(&[&bytes]) else {
            continue;
        };
        let mut flips = flips_in_block(&fault, footer.block_bytes);
        let entry = footer.offset_of((fault.bytes.start / footer.block_bytes) as usize);
        flips.extend(flips_from_zero(entry, &fault.difference.to_le_bytes()));
        return Ok(Finding::Suspects(flips));
    }
    for room in pieces_of(footer.len..footer.table_offset) {
        let bytes = read(file, &room)?;
        if let Some(flip) = flips_from_zero(room.start, &bytes).next() {
            return Ok(Finding::Suspects(vec![flip]));
        }
    }
    match table.check_digest(file) {
        Ok(()) => Ok(Finding::Sound),
        Err(error) if error.kind() == ErrorKind::Seal => Ok(Finding::Suspects(Vec::new())),
        Err(error) => Err(error),
    }
}

fn pieces_of(part: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let starts = part.clone().step_by(PIECE_BYTES);
    starts.map(move |start| start..part.end.min(start + PIECE_BYTES as u64))
}

fn read(file: &dyn Source, part: &Range<u64>) -> Result<Vec<u8>> {
    let mut bytes = vec![0; (part.end - part.start) as usize];
    file.read_at(part.start, &mut bytes)?;
    Ok(bytes)
}

fn any_flip_in(part: Range<u64>) -> Finding {
    let flips_at = |offset| (1..=u8::MAX).map(move |bits| Flip { offset, bits });
    Finding::Suspects(part.flat_map(flips_at).collect())
}

/// The flips that would make these bytes out of zeros.
fn flips_from_zero(offset: u64, bytes: &[u8]) -> impl Iterator<Item = Flip> {
    let changed = (offset..).zip(bytes).filter(|(_, bits)| **bits != 0);
    changed.map(|(offset, &bits)| Flip { offset, bits })
}

/// The flips in a block that would change its checksum as much as it has.
///
/// A flip that has *n* bytes before it, followed by *n* + 1 more zeros, has the remainder of its bits
/// followed by a block of zeros.
fn flips_in_block(fault: &Fault, block_bytes: u64) -> Vec<Flip> {
    let with_remainder = |bits| (followed_by_zeros(remainder_of(&[bits]), block_bytes), bits);
    let bits_by_remainder: HashMap<u32, u8> = (1..=u8::MAX).map(with_remainder).collect();
    let mut flips = Vec::new();
    let mut remainder = fault.difference;
    for offset in fault.bytes.clone() {
        remainder = followed_by_zeros(remainder, 1);
        if let Some(&bits) = bits_by_remainder.get(&remainder) {
            flips.push(Flip { offset, bits });
        }
    }
    flips
}

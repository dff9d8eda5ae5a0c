//! The parts that records are cut into, so that no aligned word of data looks like the start of one.

pub(super) const MAGIC: [u8; 4] = 0xCED7_230A_u32.to_le_bytes();
pub(super) const HEADER_BYTES: usize = 8;
const LEN_BITS: u32 = 29;
/// The longest part, and also the longest record.
pub(super) const MAX_LEN: usize = (1 << LEN_BITS) - 1;

/// The word that follows a part's magic number.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub first: bool,
    pub last: bool,
    pub len: usize,
}

/// `(first, last)` for each kind: whole, first, middle and last.
const KINDS: [(bool, bool); 4] = [(true, true), (true, false), (false, false), (false, true)];

impl Part {
    pub(super) fn from_word(word: u32) -> Option<Self> {
        let &(first, last) = KINDS.get((word >> LEN_BITS) as usize)?;
        Some(Self { first, last, len: word as usize & MAX_LEN })
    }

    pub(super) fn word(self) -> u32 {
        let kind = KINDS.iter().take_while(|&&kind| kind != (self.first, self.last)).count();
        (kind << LEN_BITS | self.len) as u32
    }

    pub(super) fn padding(self) -> usize {
        self.len.next_multiple_of(4) - self.len
    }
}

/// The offset of the first aligned word that equals the magic number.
pub(super) fn find_magic(bytes: &[u8]) -> Option<usize> {
    bytes.as_chunks().0.iter().position(|word| *word == MAGIC).map(|word| word * 4)
}

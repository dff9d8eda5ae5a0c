//! Numbers that are packed without regard to bytes, as n-bit and scale-offset store them.

/// Takes bits from a stream, the most significant bit of each byte first.
pub(super) struct BitReader<'a> {
    bytes: &'a [u8],
    /// Its lowest `held_bits` bits have been taken from `bytes`, and not yet handed out.
    held: u128,
    held_bits: usize,
}

impl<'a> BitReader<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self {
            bytes,
            held: 0,
            held_bits: 0,
        }
    }

    /// The next number of at most 64 bits, or `None` at the end of the stream.
    pub(super) fn take(&mut self, bits: usize) -> Option<u64> {
        while self.held_bits < bits {
            self.held = self.held << 8 | u128::from(*self.bytes.split_off_first()?);
            self.held_bits += 8;
        }
        self.held_bits -= bits;
        let mask = (1 << bits) - 1;
        Some((self.held >> self.held_bits & mask) as u64)
    }
}

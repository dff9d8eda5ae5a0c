//! HDF5's Fletcher-32 checksum, which runs over big-endian 16-bit words.

const MODULUS: u64 = 0xffff;
/// The sums are reduced after this many bytes, long before they could overflow.
const BLOCK_BYTES: usize = 1 << 16;

/// Whether `stored` is the checksum of `bytes`.
pub(super) fn matches(bytes: &[u8], stored: u32) -> bool {
    let mut low = 0u64;
    let mut high = 0u64;
    for block in bytes.chunks(BLOCK_BYTES) {
        for word in block.chunks(2) {
            let second_byte = word.get(1).copied().unwrap_or(0);
            low += u64::from(u16::from_be_bytes([word[0], second_byte]));
            high += low;
        }
        low %= MODULUS;
        high %= MODULUS;
    }

    let is_the_sum = |sum: u32| {
        u64::from(sum & 0xffff) % MODULUS == low && u64::from(sum >> 16) % MODULUS == high
    };
    // Before 1.6.3, libhdf5 swapped the two bytes of each half.
    is_the_sum(stored) || is_the_sum(stored.swap_bytes().rotate_left(16))
}

//! Bob Jenkins' hash "lookup3". It is HDF5's checksum, and it orders the names in its indexes.

/// The hash takes three words at a time.
const BLOCK_BYTES: usize = 12;
const SEED: u32 = 0xdead_beef;
const MIX_ROTATIONS: [u32; 6] = [4, 6, 8, 16, 19, 4];
const FINAL_ROTATIONS: [u32; 7] = [14, 11, 25, 16, 4, 14, 24];

pub(crate) fn hash(bytes: &[u8]) -> u32 {
    let mut state = [SEED.wrapping_add(bytes.len() as u32); 3];
    if bytes.is_empty() {
        return state[2];
    }
    // The last block is treated apart even if it is whole.
    let (body, tail) = bytes.split_at((bytes.len() - 1) / BLOCK_BYTES * BLOCK_BYTES);
    for block in body.as_chunks().0 {
        absorb(&mut state, block);
        mix(&mut state);
    }
    let mut last_block = [0; BLOCK_BYTES];
    last_block[..tail.len()].copy_from_slice(tail);
    absorb(&mut state, &last_block);
    finish(state)
}

#[inline(always)]
fn absorb(state: &mut [u32; 3], block: &[u8; BLOCK_BYTES]) {
    for (word, bytes) in state.iter_mut().zip(block.as_chunks().0) {
        *word = word.wrapping_add(u32::from_le_bytes(*bytes));
    }
}

#[inline(always)]
fn mix(state: &mut [u32; 3]) {
    for rotation in MIX_ROTATIONS {
        let [first, second, third] = *state;
        let changed = first.wrapping_sub(third) ^ third.rotate_left(rotation);
        *state = [second, third.wrapping_add(second), changed];
    }
}

#[inline(always)]
fn finish([mut spare, mut source, mut target]: [u32; 3]) -> u32 {
    for rotation in FINAL_ROTATIONS {
        let changed = (target ^ source).wrapping_sub(source.rotate_left(rotation));
        target = spare;
        spare = source;
        source = changed;
    }
    source
}

#[cfg(test)]
mod tests {
    use super::hash;

    #[test]
    fn hash_gives_its_authors_values() {
        assert_eq!(hash(b""), 0xdead_beef);
        assert_eq!(hash(b"Four score and seven years ago"), 0x1777_0551);
    }
}

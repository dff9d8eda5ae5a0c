//! LZF, the fast filter that comes with h5py.
//!
//! A chunk is a series of literals and of matches, which repeat bytes that came earlier. Each starts
//! with a control byte. Its upper three bits are zero for a literal, and else a match's length.

/// With this length in the control byte, the next byte adds to it.
const LONG_MATCH: usize = 7;
/// What a match is longer than its stored length.
const MATCH_BIAS: usize = 2;

/// Returns the number of bytes written, or `None` if the input is damaged or the output too short.
pub(super) fn decompress(mut input: &[u8], output: &mut [u8]) -> Option<usize> {
    let mut written = 0;
    while let Some(&control) = input.split_off_first() {
        let low_bits = usize::from(control & 0x1f);
        let mut len = usize::from(control >> 5);
        if len == 0 {
            let literal = input.split_off(..low_bits + 1)?;
            let target = output.get_mut(written..written + literal.len())?;
            target.copy_from_slice(literal);
            written += literal.len();
            continue;
        }

        if len == LONG_MATCH {
            len += usize::from(*input.split_off_first()?);
        }
        len += MATCH_BIAS;
        let distance = (low_bits << 8) + usize::from(*input.split_off_first()?) + 1;
        let start = written.checked_sub(distance)?;
        repeat_start(output.get_mut(start..written + len)?, distance);
        written += len;
    }
    Some(written)
}

/// Fills a window by repeating its first `period` bytes.
fn repeat_start(window: &mut [u8], period: usize) {
    let mut filled = period;
    while filled < window.len() {
        let len = filled.min(window.len() - filled);
        window.copy_within(..len, filled);
        filled += len;
    }
}

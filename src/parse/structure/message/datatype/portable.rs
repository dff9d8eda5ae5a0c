//! Rewriting a datatype message for a libhdf5 that is older than its writer.

use super::classes::{COMPLEX, COMPOUND, TypeParser};
use crate::base::element::PARTS;
use crate::base::error::Result;
use crate::parse::fields::{Widths, bytes_for};

/// The later versions only add revised references and complex numbers.
const PORTABLE_VERSION: u8 = 3;
/// The class and the version, the flags, and the size.
const PREFIX_BYTES: usize = 8;
/// The message has been checked against the widths of its file. With these, it passes again.
const NARROWEST: Widths = Widths {
    address: 2,
    length: 2,
};

/// Lowers all versions, and turns complex numbers into the compound that h5py uses for them.
pub(super) fn rewrite(message: &[u8]) -> Result<Vec<u8>> {
    let mut parser = TypeParser::new(message, NARROWEST);
    parser.parse()?;
    let mut spans = parser.spans;
    spans.sort_by_key(|span| span.start);

    let mut lowered = message.to_vec();
    for span in &spans {
        let version = (message[span.start] >> 4).min(PORTABLE_VERSION);
        lowered[span.start] = version << 4 | message[span.start] & 0x0f;
    }

    let mut rewritten = Vec::new();
    let mut copied = 0;
    for span in spans {
        if span.start >= copied && message[span.start] & 0x0f == COMPLEX {
            rewritten.extend_from_slice(&lowered[copied..span.start]);
            copied = span.end;
            write_as_compound(&lowered[span], &mut rewritten);
        }
    }
    rewritten.extend_from_slice(&lowered[copied..]);
    Ok(rewritten)
}

fn write_as_compound(complex: &[u8], message: &mut Vec<u8>) {
    let part = &complex[PREFIX_BYTES..];
    let size_of_type = |datatype: &[u8]| bytemuck::pod_read_unaligned::<u32>(&datatype[4..8]);
    let size = size_of_type(complex);

    // The flags of a compound are the number of its members.
    message.extend([PORTABLE_VERSION << 4 | COMPOUND, PARTS.len() as u8, 0, 0]);
    message.extend(size.to_le_bytes());
    for (name, offset) in PARTS.into_iter().zip([0, size_of_type(part)]) {
        message.extend(name.bytes().chain([0]));
        message.extend_from_slice(&offset.to_le_bytes()[..bytes_for(size.into())]);
        message.extend_from_slice(part);
    }
}

//! The unused room of a header. When libhdf5 moves a message, a copy stays behind in it.

use std::ops::Range;

use super::{CONTINUATION_SIGNATURE, ObjectHeader, STRUCTURE};
use crate::base::error::Result;
use crate::parse::metadata::Metadata;
use crate::parse::structure::checksum;
use crate::parse::{Address, CleanBlock};

/// The type of a message that only takes up room (section IV.A.2.a).
const NIL: u64 = 0;

/// One part of a header in the file.
struct Part {
    address: Address,
    len: usize,
    messages: Range<usize>,
}

impl ObjectHeader {
    pub(in crate::parse) fn ranges(&self, address: Address) -> Vec<Range<Address>> {
        let range = |part: Part| part.address..part.address + part.len as u64;
        self.parts(address).into_iter().map(range).collect()
    }

    pub(in crate::parse) fn clean_parts(
        &self,
        metadata: Metadata<'_>,
        address: Address,
    ) -> Result<Vec<CleanBlock>> {
        let parts = self.parts(address).into_iter();
        parts.map(|part| self.clean_part(metadata, part)).collect()
    }

    fn parts(&self, address: Address) -> Vec<Part> {
        let (signature_bytes, checksum_bytes) = match self.version {
            1 => (0, 0),
            _ => (CONTINUATION_SIGNATURE.len(), checksum::BYTES),
        };
        let mut parts = vec![Part {
            address,
            len: self.first_messages.end + checksum_bytes,
            messages: self.first_messages.clone(),
        }];
        for continuation in &self.continuations {
            parts.push(Part {
                address: continuation.address,
                len: continuation.len,
                messages: signature_bytes..continuation.len - checksum_bytes,
            });
        }
        parts
    }

    fn clean_part(&self, metadata: Metadata<'_>, part: Part) -> Result<CleanBlock> {
        let bytes = metadata.read(part.address, part.len, STRUCTURE)?;
        let end = part.messages.end;
        let mut fields = metadata.fields(&bytes[part.messages], STRUCTURE);
        let mut unused = Vec::new();
        while let Some(prefix) = self.next_prefix(&mut fields)? {
            let start = end - fields.rest().len();
            fields.skip(prefix.len)?;
            if prefix.number == NIL {
                unused.push(start..start + prefix.len);
            }
        }
        unused.push(end - fields.rest().len()..end);
        Ok(CleanBlock::new(part.address, bytes, unused, |bytes| {
            if self.version == 2 {
                checksum::renew(bytes);
            }
        }))
    }
}

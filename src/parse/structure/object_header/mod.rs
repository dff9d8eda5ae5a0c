//! The header of an object, which is a list of messages (section IV.A.1).

#[cfg(saving)]
mod leftovers;

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use super::message::MessageType;
use super::{checksum, shared_message};
use crate::base::error::{Result, bail};
use crate::parse::Address;
use crate::parse::fields::{Fields, damaged};
use crate::parse::metadata::Metadata;

const STRUCTURE: &str = "an object header";
const SIGNATURE: &[u8; 4] = b"OHDR";
const CONTINUATION_SIGNATURE: &[u8; 4] = b"OCHK";
/// Most headers are no longer than this, and then take one read.
const FIRST_READ_BYTES: usize = 512;

/// The flags of a header of version 2. Its lowest two bits give the width of its size.
const TRACKS_ORDER: u8 = 0x04;
const INDEXES_ORDER: u8 = 0x08;
const HAS_ATTRIBUTE_THRESHOLDS: u8 = 0x10;
const HAS_TIMES: u8 = 0x20;

/// The flags of a message.
const IS_SHARED: u8 = 0x02;
const MUST_BE_UNDERSTOOD: u8 = 0x80;

/// Whether an object remembers the order in which its links or its attributes were created.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CreationOrder {
    Forgotten,
    Tracked,
    /// It is tracked, and has an index of its own.
    Indexed,
}

impl CreationOrder {
    pub(super) fn new(is_tracked: bool, is_indexed: bool) -> Self {
        match (is_tracked, is_indexed) {
            (false, _) => Self::Forgotten,
            (true, false) => Self::Tracked,
            (true, true) => Self::Indexed,
        }
    }
}

pub(in crate::parse) struct ObjectHeader {
    version: u8,
    pub attribute_order: CreationOrder,
    /// All parts of the header, back to back.
    bytes: Vec<u8>,
    messages: Vec<Message>,
    /// Where the messages are in the first part.
    first_messages: Range<usize>,
    continuations: Vec<Continuation>,
}

pub(in crate::parse) struct Message {
    kind: MessageType,
    pub flags: u8,
    /// An attribute's place in the order of creation, if that is tracked.
    pub creation_index: u16,
    /// Where its body is in the header's bytes.
    body: Range<usize>,
}

/// What stands before the body of a message.
struct MessagePrefix {
    number: u64,
    len: usize,
    flags: u8,
    creation_index: u16,
}

/// A further part of a header.
#[derive(Clone, Copy)]
struct Continuation {
    address: Address,
    len: usize,
}

impl ObjectHeader {
    pub(in crate::parse) fn read(metadata: Metadata<'_>, address: Address) -> Result<Self> {
        metadata.settled(|| Self::read_once(metadata, address))
    }

    fn read_once(metadata: Metadata<'_>, address: Address) -> Result<Self> {
        let mut header = Self {
            version: 1,
            attribute_order: CreationOrder::Forgotten,
            bytes: metadata.read_at_most(address, FIRST_READ_BYTES, STRUCTURE)?,
            messages: Vec::with_capacity(8),
            first_messages: 0..0,
            continuations: Vec::new(),
        };
        header.first_messages = header.read_first_part(metadata, address)?;
        header.add_messages(metadata, header.first_messages.clone())?;

        let mut seen = HashSet::new();
        while let Some(&continuation) = header.continuations.get(seen.len()) {
            let total_bytes = header.bytes.len().saturating_add(continuation.len);
            if !seen.insert(continuation.address) || total_bytes as u64 > metadata.file.size() {
                return Err(damaged(STRUCTURE, "its parts overlap"));
            }
            let messages = header.read_continuation(metadata, continuation)?;
            header.add_messages(metadata, messages)?;
        }
        Ok(header)
    }

    /// Makes `bytes` exactly the first part, and returns where its messages are.
    fn read_first_part(
        &mut self,
        metadata: Metadata<'_>,
        address: Address,
    ) -> Result<Range<usize>> {
        let mut fields = metadata.fields(&self.bytes, STRUCTURE);
        let messages_len;
        if self.bytes.starts_with(SIGNATURE) {
            fields.signature(SIGNATURE)?;
            self.version = fields.version(2..=2)?;
            let flags = fields.u8()?;
            self.attribute_order =
                CreationOrder::new(flags & TRACKS_ORDER != 0, flags & INDEXES_ORDER != 0);
            if flags & HAS_TIMES != 0 {
                fields.skip(16)?;
            }
            if flags & HAS_ATTRIBUTE_THRESHOLDS != 0 {
                fields.skip(4)?;
            }
            messages_len = fields.size(1 << (flags & 0b11))?;
        } else if fields.u8()? == 1 {
            // A reserved byte, the number of messages, and the number of links to the object.
            fields.skip(7)?;
            messages_len = fields.size(4)?;
            fields.skip(4)?;
        } else {
            let cause = format_args!("there is none at address {address}");
            return Err(fields.damaged(cause));
        }

        let start = self.bytes.len() - fields.rest().len();
        let messages = start..start.saturating_add(messages_len);
        let checksum_bytes = if self.version == 1 {
            0
        } else {
            checksum::BYTES
        };
        let len = messages.end.saturating_add(checksum_bytes);
        if len > self.bytes.len() {
            self.bytes = metadata.read(address, len, STRUCTURE)?;
        }
        self.bytes.truncate(len);
        if self.version == 2 {
            checksum::verify(&self.bytes, STRUCTURE)?;
        }
        Ok(messages)
    }

    /// Adds a part to `bytes`, and returns where its messages are.
    fn read_continuation(
        &mut self,
        metadata: Metadata<'_>,
        continuation: Continuation,
    ) -> Result<Range<usize>> {
        let part = metadata.read(continuation.address, continuation.len, STRUCTURE)?;
        let mut messages = &part[..];
        if self.version == 2 {
            checksum::verify(&part, STRUCTURE)?;
            let mut fields = metadata.fields(&part[..part.len() - checksum::BYTES], STRUCTURE);
            fields.signature(CONTINUATION_SIGNATURE)?;
            messages = fields.rest();
        }
        let start = self.bytes.len();
        self.bytes.extend_from_slice(messages);
        Ok(start..self.bytes.len())
    }

    fn add_messages(&mut self, metadata: Metadata<'_>, range: Range<usize>) -> Result<()> {
        let mut fields = metadata.fields(&self.bytes[range.clone()], STRUCTURE);
        while let Some(prefix) = self.next_prefix(&mut fields)? {
            let MessagePrefix {
                number,
                len,
                flags,
                creation_index,
            } = prefix;
            let start = range.end - fields.rest().len();
            let body = fields.bytes(len)?;

            match MessageType::numbered(number) {
                Some(MessageType::Continuation) => {
                    let continuation = Continuation::parse(metadata.fields(body, STRUCTURE))?;
                    self.continuations.push(continuation);
                }
                Some(kind) => self.messages.push(Message {
                    kind,
                    flags,
                    creation_index,
                    body: start..start + len,
                }),
                None if number > MessageType::LAST_NUMBER && flags & MUST_BE_UNDERSTOOD != 0 => {
                    bail!(
                        Unsupported,
                        "the object needs a message of type {number}, which is newer than this library"
                    );
                }
                None => {}
            }
        }
        Ok(())
    }

    /// It is `None` at the end of a part, where what is too short for another message is a gap.
    #[inline]
    fn next_prefix(&self, fields: &mut Fields<'_>) -> Result<Option<MessagePrefix>> {
        let prefix_bytes = match (self.version, self.attribute_order) {
            (1, _) => 8,
            (_, CreationOrder::Forgotten) => 4,
            _ => 6,
        };
        if fields.rest().len() < prefix_bytes {
            return Ok(None);
        }
        let mut prefix = MessagePrefix {
            number: fields.number(if self.version == 1 { 2 } else { 1 })?,
            len: fields.size(2)?,
            flags: fields.u8()?,
            creation_index: 0,
        };
        if self.version == 1 {
            fields.skip(3)?;
        } else if self.attribute_order != CreationOrder::Forgotten {
            prefix.creation_index = fields.u16()?;
        }
        Ok(Some(prefix))
    }

    /// Version 1 has it after its first four bytes. Version 2 has a message unless it is 1.
    pub(in crate::parse) fn link_count(&self, metadata: Metadata<'_>) -> Result<u32> {
        if self.version == 1 {
            return metadata.fields(&self.bytes[4..], STRUCTURE).u32();
        }
        let Some(message) = self.all(MessageType::LinkCount).next() else {
            return Ok(1);
        };
        let mut fields = metadata.fields(self.stored_body(message), STRUCTURE);
        fields.version(0..=0)?;
        fields.u32()
    }

    pub(in crate::parse) fn has(&self, kind: MessageType) -> bool {
        self.all(kind).next().is_some()
    }

    /// The messages of one type, in their stored order.
    pub(in crate::parse) fn all(&self, kind: MessageType) -> impl Iterator<Item = &Message> {
        let is_wanted = move |message: &&Message| message.kind == kind;
        self.messages.iter().filter(is_wanted)
    }

    /// The body of a message as it stands here. That of a shared one only says where the real one is.
    pub(in crate::parse) fn stored_body(&self, message: &Message) -> &[u8] {
        &self.bytes[message.body.clone()]
    }

    /// The body of the first message of a type, fetched from elsewhere if it is shared.
    pub(in crate::parse) fn body(
        &self,
        metadata: Metadata<'_>,
        kind: MessageType,
    ) -> Result<Option<Cow<'_, [u8]>>> {
        let Some(message) = self.all(kind).next() else {
            return Ok(None);
        };
        let stored = self.stored_body(message);
        if is_shared(message.flags) {
            return Ok(Some(shared_message::fetch(metadata, kind, stored)?.into()));
        }
        Ok(Some(stored.into()))
    }

    /// The same for a message that the object cannot do without.
    pub(in crate::parse) fn required_body(
        &self,
        metadata: Metadata<'_>,
        kind: MessageType,
    ) -> Result<Cow<'_, [u8]>> {
        match self.body(metadata, kind)? {
            Some(body) => Ok(body),
            None => Err(damaged(
                STRUCTURE,
                format_args!("it has no {kind:?} message"),
            )),
        }
    }
}

/// Whether a message with these flags is kept elsewhere.
pub(in crate::parse) fn is_shared(flags: u8) -> bool {
    flags & IS_SHARED != 0
}

impl Continuation {
    /// Section IV.A.2.q.
    fn parse(mut fields: Fields<'_>) -> Result<Self> {
        let address = fields.address()?;
        let len = fields.size(fields.widths.length)?;
        Ok(Self { address, len })
    }
}

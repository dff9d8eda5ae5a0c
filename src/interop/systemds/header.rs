//! The bytes in front of the values, laid out as SystemDS lays out its own.
//!
//! SystemDS parses HDF5 itself and returns wrong numbers for some valid files, so nothing is left
//! to the choices of whichever libhdf5 is installed.

use crate::error::{Result, bail};

const ROOT: u64 = 96;
const TREE: u64 = 136;
const HEAP: u64 = 680;
const NAMES: u64 = 712;
const DATASET: u64 = 800;
const SYMBOLS: u64 = 1072;
const VALUES: u64 = 2048;
const UNDEFINED: u64 = u64::MAX;

/// The name's offset in the heap, after the root's empty one.
const NAME: u64 = 8;
/// What the heap has room for beside a NUL and a free block of 16 bytes.
const MAX_NAME: usize = (DATASET - NAMES - NAME - 16 - 1) as usize;
/// Little-endian IEEE 754 double precision.
const F64: [u8; 20] = [0x11, 0x20, 0x3F, 0, 8, 0, 0, 0, 0, 0, 64, 0, 52, 11, 0, 52, 0xFF, 3, 0, 0];
const CONSTANT: u8 = 1;

struct Header(Vec<u8>);

impl Header {
    fn at(&mut self, offset: u64) -> &mut Self {
        self.0.resize(offset as usize, 0);
        self
    }

    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend(bytes);
        self
    }

    fn words(&mut self, words: &[u64]) -> &mut Self {
        self.bytes(bytemuck::cast_slice(words))
    }

    /// Starts a version 1 object header with one link to it.
    fn object(&mut self, messages: u8, size: u64) -> &mut Self {
        self.bytes(&[1, 0, messages, 0, 1, 0, 0, 0]).words(&[size])
    }

    fn message(&mut self, kind: u8, size: u8, flags: u8) -> &mut Self {
        self.bytes(&[kind, 0, size, 0, flags, 0, 0, 0])
    }
}

pub(super) fn bytes(name: &str, rows: usize, cols: usize) -> Result<Vec<u8>> {
    let is_allowed = |byte: u8| matches!(byte, b' '..=b'~') && byte != b'/';
    if !(1..=MAX_NAME).contains(&name.len()) || !name.bytes().all(is_allowed) || name == "." {
        bail!(Invalid, "expected a name of 1 to {MAX_NAME} printable ASCII characters without `/`, found `{name}`");
    }
    let (rows, cols) = (rows as u64, cols as u64);
    if rows.max(cols) > i32::MAX as u64 || rows * cols > (i64::MAX as u64 - VALUES) / 8 {
        bail!(Range, "a {rows} x {cols} matrix is too large for SystemDS");
    }
    let (size, heap_size) = (rows * cols * 8, DATASET - NAMES);
    let free = NAME + (name.len() as u64 + 1).next_multiple_of(8);
    // An empty dataset has no storage, as in the files of libhdf5.
    let values = if size == 0 { UNDEFINED } else { VALUES };

    let mut header = Header(Vec::new());
    // Superblock version 0 with 8-byte offsets and lengths, then the root's symbol table entry.
    header.bytes(b"\x89HDF\r\n\x1a\n").bytes(&[0, 0, 0, 0, 0, 8, 8, 0, 4, 0, 16, 0, 0, 0, 0, 0]);
    header.words(&[0, UNDEFINED, VALUES + size, UNDEFINED]).words(&[0, ROOT, 1, TREE, HEAP]);
    header.at(ROOT).object(1, 24).message(0x11, 16, 0).words(&[TREE, HEAP]);
    header.at(TREE).bytes(b"TREE\0\0\x01\0").words(&[UNDEFINED, UNDEFINED, 0, SYMBOLS, NAME]);
    header.at(HEAP).bytes(b"HEAP\0\0\0\0").words(&[heap_size, free, NAMES]);
    header.at(NAMES + NAME).bytes(name.as_bytes()).at(NAMES + free).words(&[1, heap_size - free]);
    // Dataspace, datatype, fill value, layout, a modification time of zero, and padding.
    header.at(DATASET).object(6, 256);
    header.message(0x01, 40, 0).bytes(&[1, 2, 1, 0, 0, 0, 0, 0]).words(&[rows, cols, rows, cols]);
    header.message(0x03, 24, CONSTANT).bytes(&F64).bytes(&[0; 4]);
    header.message(0x05, 8, CONSTANT).bytes(&[2, 2, 2, 1, 0, 0, 0, 0]);
    header.message(0x08, 24, 0).bytes(&[3, 1]).words(&[values, size]).bytes(&[0; 6]);
    header.message(0x12, 8, 0).words(&[1]).message(0x00, 104, 0);
    header.at(SYMBOLS).bytes(b"SNOD\x01\0\x01\0").words(&[NAME, DATASET]).at(VALUES);
    Ok(header.0)
}

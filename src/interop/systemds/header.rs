//! The bytes in front of the values, laid out as SystemDS lays out its own.
//!
//! SystemDS parses HDF5 itself, and returns wrong numbers for some valid files. So nothing is left
//! to the choices of whichever libhdf5 is installed. The structures are those of the HDF5 file
//! format specification, in their oldest versions.

use crate::base::error::{Result, bail};

// Where each structure starts in the file.
const ROOT_GROUP: u64 = 96;
const B_TREE: u64 = 136;
const HEAP: u64 = 680;
const HEAP_DATA: u64 = 712;
const DATASET: u64 = 800;
const SYMBOL_TABLE: u64 = 1072;
const VALUES: u64 = 2048;
/// The address of something that does not exist.
const UNDEFINED: u64 = u64::MAX;

const HEAP_SIZE: u64 = DATASET - HEAP_DATA;
/// Where the dataset's name is in the heap, after the root's empty one.
const NAME_IN_HEAP: u64 = 8;
const FREE_BLOCK_SIZE: u64 = 16;
/// What the heap has room for, beside the name's NUL and one free block.
const MAX_NAME_LEN: usize = (HEAP_SIZE - NAME_IN_HEAP - FREE_BLOCK_SIZE - 1) as usize;

const VALUE_SIZE: u64 = size_of::<f64>() as u64;
/// The datatype of little-endian IEEE 754 double precision.
const F64_DATATYPE: [u8; 20] = [
    0x11, 0x20, 0x3F, 0, 8, 0, 0, 0, 0, 0, 64, 0, 52, 11, 0, 52, 0xFF, 3, 0, 0,
];

/// The kinds of message that the two object headers hold.
#[derive(Clone, Copy)]
enum MessageKind {
    Padding = 0x00,
    Dataspace = 0x01,
    Datatype = 0x03,
    FillValue = 0x05,
    DataLayout = 0x08,
    SymbolTable = 0x11,
    ModificationTime = 0x12,
}

/// Everything before the values of a matrix that is the one dataset in its file.
pub(super) fn bytes(name: &str, rows: usize, cols: usize) -> Result<Vec<u8>> {
    check_name(name)?;
    let rows = rows as u64;
    let cols = cols as u64;
    let max_values = (i64::MAX as u64 - VALUES) / VALUE_SIZE;
    if rows.max(cols) > i32::MAX as u64 || rows * cols > max_values {
        bail!(Range, "a {rows} x {cols} matrix is too large for SystemDS");
    }
    let data_size = rows * cols * VALUE_SIZE;

    let mut header = HeaderBytes(Vec::new());
    header.superblock(VALUES + data_size);
    header.root_group();
    header.b_tree();
    header.heap(name);
    header.dataset([rows, cols], data_size);
    header.symbol_table();
    header.pad_to(VALUES);
    Ok(header.0)
}

fn check_name(name: &str) -> Result<()> {
    let is_allowed = |byte: u8| matches!(byte, b' '..=b'~') && byte != b'/';
    let fits = (1..=MAX_NAME_LEN).contains(&name.len());
    if !fits || !name.bytes().all(is_allowed) || name == "." {
        bail!(
            Invalid,
            "expected a name of 1 to {MAX_NAME_LEN} printable ASCII characters without `/`, \
             found `{name}`"
        );
    }
    Ok(())
}

struct HeaderBytes(Vec<u8>);

impl HeaderBytes {
    fn superblock(&mut self, file_size: u64) {
        self.bytes(b"\x89HDF\r\n\x1a\n");
        // Version 0, with offsets and lengths of 8 bytes and libhdf5's default sizes of tree nodes.
        self.bytes(&[0, 0, 0, 0, 0, 8, 8, 0, 4, 0, 16, 0, 0, 0, 0, 0]);
        // The base address, the free-space information, the end of the file, and the driver block.
        self.words(&[0, UNDEFINED, file_size, UNDEFINED]);
        // The root's symbol table entry, which caches the addresses of its tree and its heap.
        self.words(&[0, ROOT_GROUP, 1, B_TREE, HEAP]);
    }

    fn root_group(&mut self) {
        self.pad_to(ROOT_GROUP);
        self.object_header(1, 24);
        self.message(MessageKind::SymbolTable, 16);
        self.words(&[B_TREE, HEAP]);
    }

    /// One leaf with no siblings, whose one child is the symbol table.
    fn b_tree(&mut self) {
        self.pad_to(B_TREE);
        self.bytes(b"TREE\0\0\x01\0");
        self.words(&[UNDEFINED, UNDEFINED, 0, SYMBOL_TABLE, NAME_IN_HEAP]);
    }

    /// The dataset's name, and after it one free block that takes the rest of the heap.
    fn heap(&mut self, name: &str) {
        const NO_NEXT_BLOCK: u64 = 1;
        let free_block = NAME_IN_HEAP + (name.len() as u64 + 1).next_multiple_of(8);
        self.pad_to(HEAP);
        self.bytes(b"HEAP\0\0\0\0");
        self.words(&[HEAP_SIZE, free_block, HEAP_DATA]);
        self.pad_to(HEAP_DATA + NAME_IN_HEAP);
        self.bytes(name.as_bytes());
        self.pad_to(HEAP_DATA + free_block);
        self.words(&[NO_NEXT_BLOCK, HEAP_SIZE - free_block]);
    }

    fn dataset(&mut self, shape: [u64; 2], data_size: u64) {
        self.pad_to(DATASET);
        self.object_header(6, 256);

        // Version 1, of rank 2, with a largest shape that is the shape itself.
        self.message(MessageKind::Dataspace, 40);
        self.bytes(&[1, 2, 1, 0, 0, 0, 0, 0]);
        self.words(&shape);
        self.words(&shape);

        self.message(MessageKind::Datatype, 24);
        self.bytes(&F64_DATATYPE);
        self.bytes(&[0; 4]);

        self.message(MessageKind::FillValue, 8);
        self.bytes(&[2, 2, 2, 1, 0, 0, 0, 0]);

        // Version 3, contiguous. An empty dataset has no storage, as in the files of libhdf5.
        let address = if data_size == 0 { UNDEFINED } else { VALUES };
        self.message(MessageKind::DataLayout, 24);
        self.bytes(&[3, 1]);
        self.words(&[address, data_size]);
        self.bytes(&[0; 6]);

        // Version 1, with a time of zero so that equal matrices give equal files.
        self.message(MessageKind::ModificationTime, 8);
        self.words(&[1]);

        self.message(MessageKind::Padding, 104);
    }

    /// One entry, which links the name to the dataset.
    fn symbol_table(&mut self) {
        self.pad_to(SYMBOL_TABLE);
        self.bytes(b"SNOD\x01\0\x01\0");
        self.words(&[NAME_IN_HEAP, DATASET]);
    }

    /// Starts a version 1 object header that has one link to it.
    fn object_header(&mut self, message_count: u8, size: u64) {
        self.bytes(&[1, 0, message_count, 0, 1, 0, 0, 0]);
        self.words(&[size]);
    }

    /// Starts a message whose body has `size` bytes.
    fn message(&mut self, kind: MessageKind, size: u8) {
        let is_constant = matches!(kind, MessageKind::Datatype | MessageKind::FillValue);
        self.bytes(&[kind as u8, 0, size, 0, u8::from(is_constant), 0, 0, 0]);
    }

    fn pad_to(&mut self, offset: u64) {
        self.0.resize(offset as usize, 0);
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
    }

    fn words(&mut self, words: &[u64]) {
        self.bytes(bytemuck::cast_slice(words));
    }
}

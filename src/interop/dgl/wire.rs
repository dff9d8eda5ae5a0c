//! The facts of DGL's file format that the reader and the writer share.
//!
//! A file of graphs is a header, the offset of the first graph, the labels, the graphs, and a table
//! of the graphs' offsets. Nearly every number in it is a word: a little-endian `u64`.

use super::Format;
use crate::base::element::ElementType;

pub(super) const WORD_BYTES: u64 = 8;

// The magic number that each structure starts with.
pub(super) const GRAPH_FILE: u64 = 0xDD2E_4FF0_46B4_A13F;
pub(super) const TENSOR_FILE: u64 = 0xDD5A_9FBE_3FA2_443F;
pub(super) const GRAPH: u64 = 0xDD58_9FBE_3522_4ABF;
pub(super) const SCHEMA: u64 = 0xDD3C_5FFE_2004_6ABF;
pub(super) const RELATION: u64 = 0xDD2E_60F0_F6B4_A127;
pub(super) const COO: u64 = 0xDD61_FFD3_05DF_F127;
pub(super) const CSR: u64 = 0xDD6C_D312_05DF_F127;
pub(super) const TENSOR: u64 = 0xDD5E_40F0_96B4_A13F;

pub(super) const VERSION: u64 = 2;
/// The kind of graph that the header names. Homogeneous graphs are of this kind too.
pub(super) const HETEROGENEOUS: u64 = 2;
pub(super) const HEADER_BYTES: u64 = 4096;
/// The device type of every saved tensor.
pub(super) const CPU: u32 = 1;

/// The formats, in the order that a relation stores them.
pub(super) const FORMATS: [Format; 3] = [Format::Coo, Format::Csr, Format::Csc];
/// Set in a word that is a mask of formats. Without it, the word is the number of one format.
const IS_MASK: u64 = 1 << 32;

fn bit(format: Format) -> u64 {
    1 << format as u32
}

pub(super) fn formats_to_word(formats: &[Format]) -> u64 {
    let mut word = IS_MASK;
    for &format in formats {
        word |= bit(format);
    }
    word
}

/// The formats that a word names, or `None` if it names none or unknown ones.
pub(super) fn formats_from_word(word: u64) -> Option<Vec<Format>> {
    if let 1..=3 = word {
        return Some(vec![FORMATS[word as usize - 1]]);
    }
    let mut formats = FORMATS.to_vec();
    formats.retain(|&format| word & bit(format) != 0);
    if formats.is_empty() || formats_to_word(&formats) != word {
        return None;
    }
    Some(formats)
}

/// Each element type that DGL has, with the number of its class.
const ELEMENT_CLASSES: [(ElementType, u8); 12] = [
    (ElementType::I8, 0),
    (ElementType::I16, 0),
    (ElementType::I32, 0),
    (ElementType::I64, 0),
    (ElementType::U8, 1),
    (ElementType::U16, 1),
    (ElementType::U32, 1),
    (ElementType::U64, 1),
    (ElementType::F16, 2),
    (ElementType::F32, 2),
    (ElementType::F64, 2),
    (ElementType::Bf16, 4),
];

/// The four bytes that stand for an element type: its class, its bits, and a `u16` of one lane.
pub(super) fn element_code(ty: ElementType) -> Option<[u8; 4]> {
    let (_, class) = ELEMENT_CLASSES.iter().find(|(known, _)| *known == ty)?;
    Some([*class, ty.size() as u8 * 8, 1, 0])
}

pub(super) fn element_type(code: [u8; 4]) -> Option<ElementType> {
    let mut types = ELEMENT_CLASSES.iter().map(|(ty, _)| *ty);
    types.find(|&ty| element_code(ty) == Some(code))
}

/// The size of the table of the graphs' offsets: their number, and then each. It is stored both
/// before and after the table.
pub(super) fn table_bytes(graphs: u64) -> u64 {
    WORD_BYTES + WORD_BYTES * graphs
}

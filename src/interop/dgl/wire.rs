//! The facts of DGL's file format that the reader and the writer share.

use super::Format;
use crate::ElementType;

pub(super) const GRAPH_FILE: u64 = 0xDD2E_4FF0_46B4_A13F;
pub(super) const TENSOR_FILE: u64 = 0xDD5A_9FBE_3FA2_443F;
pub(super) const GRAPH: u64 = 0xDD58_9FBE_3522_4ABF;
pub(super) const TYPE_GRAPH: u64 = 0xDD3C_5FFE_2004_6ABF;
pub(super) const RELATION: u64 = 0xDD2E_60F0_F6B4_A127;
pub(super) const COO: u64 = 0xDD61_FFD3_05DF_F127;
pub(super) const CSR: u64 = 0xDD6C_D312_05DF_F127;
pub(super) const TENSOR: u64 = 0xDD5E_40F0_96B4_A13F;

pub(super) const VERSION: u64 = 2;
/// Homogeneous graphs are of this kind too.
pub(super) const HETEROGENEOUS: u64 = 2;
pub(super) const HEADER_BYTES: u64 = 4096;
pub(super) const CPU: u32 = 1;
/// Set in a word that is a mask of formats. Without it the word is the number of one format.
pub(super) const IS_MASK: u64 = 1 << 32;

/// In the order that a relation stores them.
pub(super) const FORMATS: [Format; 3] = [Format::Coo, Format::Csr, Format::Csc];

pub(super) fn bit(format: Format) -> u64 {
    1 << format as u32
}

/// Each element type that DGL has, with the number of its class.
pub(super) const ELEMENTS: [(ElementType, u8); 12] = {
    use ElementType::*;
    [
        (I8, 0),
        (I16, 0),
        (I32, 0),
        (I64, 0),
        (U8, 1),
        (U16, 1),
        (U32, 1),
        (U64, 1),
        (F16, 2),
        (F32, 2),
        (F64, 2),
        (Bf16, 4),
    ]
};

/// The size of the list of the graphs' offsets, which is stored before and after that list.
pub(super) fn table_bytes(graphs: u64) -> u64 {
    8 + 8 * graphs
}

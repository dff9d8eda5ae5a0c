//! Elements on their way into a dataset or an attribute.

use std::borrow::Cow;

use super::Datatype;
use crate::element::ElementType;
use crate::error::{Result, bail};

/// Elements ready for libhdf5, with the type that describes them.
pub(crate) struct Data<'a> {
    datatype: Datatype,
    pub(super) bytes: Cow<'a, [u8]>,
    /// What the pointers in `bytes` lead to.
    heap: Vec<u8>,
}

impl<'a> Data<'a> {
    pub(crate) fn new(datatype: Datatype, bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        assert!(!datatype.is_variable());
        Self { datatype, bytes: bytes.into(), heap: Vec::new() }
    }

    pub(crate) fn numbers(ty: ElementType, bytes: impl Into<Cow<'a, [u8]>>) -> Result<Self> {
        Ok(Self::new(Datatype::number(ty)?, bytes))
    }

    /// Variable-length UTF-8 strings, which cannot hold NUL.
    pub(crate) fn text<S: AsRef<[u8]>>(strings: impl IntoIterator<Item = S>) -> Result<Self> {
        let (mut heap, mut starts) = (Vec::new(), Vec::new());
        for string in strings {
            if string.as_ref().contains(&0) {
                bail!(Unsupported, "a variable-length string cannot hold NUL");
            }
            starts.push(heap.len());
            heap.extend_from_slice(string.as_ref());
            heap.push(0);
        }
        let base = heap.as_ptr().expose_provenance();
        let pointers: Vec<u8> = starts.into_iter().flat_map(|start| (base + start).to_ne_bytes()).collect();
        Ok(Self { datatype: Datatype::text()?, bytes: pointers.into(), heap })
    }

    /// Variable-length sequences of a type of fixed size.
    #[cfg(feature = "shogun")]
    pub(crate) fn sequences(item: Datatype, sequences: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        assert!(!item.is_variable());
        let descriptors = sequences.flat_map(|bytes| {
            [bytes.len() / item.size(), if bytes.is_empty() { 0 } else { bytes.as_ptr().expose_provenance() }]
        });
        let bytes: Vec<u8> = descriptors.flat_map(usize::to_ne_bytes).collect();
        Ok(Self { datatype: Datatype::sequence(item)?, bytes: bytes.into(), heap: Vec::new() })
    }

    pub(crate) fn datatype(&self) -> &Datatype {
        &self.datatype
    }

    /// The elements of a type that has a fixed size.
    pub(crate) fn fixed_bytes(&self) -> Option<&[u8]> {
        (!self.datatype.is_variable()).then_some(&self.bytes)
    }

    /// The most that its variable-length parts take in the file's heap.
    pub(super) fn heap_bytes(&self) -> usize {
        let sequences = match self.datatype.ty() {
            super::Type::Sequence(item) => self
                .bytes
                .chunks_exact(16)
                .map(|part| bytemuck::pod_read_unaligned::<usize>(&part[..8]) * item.size())
                .sum(),
            _ => 0,
        };
        if self.datatype.is_variable() { self.heap.len() + sequences + 5 * self.bytes.len() } else { 0 }
    }

    pub(super) fn bytes_for(&self, shape: Option<&[usize]>) -> &[u8] {
        assert_eq!(self.bytes.len(), shape.map_or(0, |shape| shape.iter().product()) * self.datatype.size());
        &self.bytes
    }
}

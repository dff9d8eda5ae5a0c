//! DGL's building blocks, written to a file or only measured.

use super::{Tensors, wire};
use crate::array::Tensor;
use crate::base::error::{Result, bail};
use crate::format::names;
use crate::interop::output::Output;

pub(super) enum Encoder<'a> {
    Writing(&'a mut Output),
    /// Counts the bytes that would be written.
    Measuring(u64),
}

impl Encoder<'_> {
    /// The number of bytes that `encode` writes.
    pub(super) fn measure(encode: impl FnOnce(&mut Encoder<'_>) -> Result<()>) -> Result<u64> {
        let mut encoder = Encoder::Measuring(0);
        encode(&mut encoder)?;
        Ok(encoder.offset())
    }

    pub(super) fn offset(&self) -> u64 {
        match self {
            Self::Writing(output) => output.offset(),
            Self::Measuring(len) => *len,
        }
    }

    pub(super) fn bytes(&mut self, bytes: &[u8]) -> Result<()> {
        match self {
            Self::Writing(output) => output.write(bytes)?,
            Self::Measuring(len) => *len += bytes.len() as u64,
        }
        Ok(())
    }

    pub(super) fn word(&mut self, word: u64) -> Result<()> {
        self.bytes(&word.to_le_bytes())
    }

    pub(super) fn size(&mut self, size: usize) -> Result<()> {
        self.word(size as u64)
    }

    pub(super) fn bool(&mut self, value: bool) -> Result<()> {
        self.bytes(&[value.into()])
    }

    pub(super) fn name(&mut self, name: &str) -> Result<()> {
        self.size(name.len())?;
        self.bytes(name.as_bytes())
    }

    pub(super) fn tensor(&mut self, tensor: &Tensor) -> Result<()> {
        const DEVICE_NUMBER: u32 = 0;
        let ty = tensor.element_type();
        let Some(element_code) = wire::element_code(ty) else {
            bail!(
                Unsupported,
                "DGL has no tensors of {ty}; `Tensor::into_type` converts one"
            );
        };
        let rank = checked_rank(tensor.shape())?;

        self.word(wire::TENSOR)?;
        // The next word is reserved.
        self.word(0)?;
        self.bytes(&wire::CPU.to_le_bytes())?;
        self.bytes(&DEVICE_NUMBER.to_le_bytes())?;
        self.bytes(&rank.to_le_bytes())?;
        self.bytes(&element_code)?;
        for &len in tensor.shape() {
            self.size(len)?;
        }
        self.size(tensor.as_bytes().len())?;
        self.bytes(tensor.as_bytes())
    }

    /// A list of named tensors.
    pub(super) fn tensors(&mut self, tensors: &Tensors) -> Result<()> {
        self.size(tensors.len())?;
        for (name, tensor) in tensors {
            self.name(name)?;
            self.tensor(tensor)
                .map_err(|error| error.within(names::escape(name)))?;
        }
        Ok(())
    }

    /// A list after its length. `field` is where its items are in the graph, for the path of an
    /// error.
    pub(super) fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        field: &str,
        write_item: impl Fn(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        let items = items.into_iter();
        self.size(items.len())?;
        for (index, item) in items.enumerate() {
            write_item(self, item).map_err(|error| error.within(index).within(field))?;
        }
        Ok(())
    }
}

/// The rank of a shape that DGL can hold.
fn checked_rank(shape: &[usize]) -> Result<i32> {
    if shape.is_empty() {
        bail!(
            Unsupported,
            "DGL loads a tensor of rank 0 as uninitialised memory; give it the shape [1]"
        );
    }
    let axes_fit = shape.iter().all(|&len| i64::try_from(len).is_ok());
    match i32::try_from(shape.len()) {
        Ok(rank) if axes_fit => Ok(rank),
        _ => bail!(Range, "the tensor's shape is too large for DGL"),
    }
}

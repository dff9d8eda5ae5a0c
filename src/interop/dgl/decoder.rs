//! DGL's building blocks, read from a file that is not trusted.
//!
//! Most methods take a phrase for what is being read, which goes into their errors.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use super::Tensors;
use super::wire::{self, WORD_BYTES};
use crate::array::Tensor;
use crate::array::words::Words;
use crate::base::element::{ElementType, count};
use crate::base::error::{Error, ErrorKind, Result, error};
use crate::base::memory;
use crate::format::names;
use crate::interop::input::InputFile;

/// An error about damage in the field that starts at `offset`.
pub(super) fn damage(offset: u64, cause: impl Display) -> Error {
    at_offset(offset, Error::new(ErrorKind::Malformed, cause))
}

pub(super) fn at_offset(offset: u64, error: Error) -> Error {
    error.during(format_args!("at offset {offset}"))
}

pub(super) struct Decoder {
    file: BufReader<File>,
    offset: u64,
    len: u64,
}

impl Decoder {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let input = InputFile::open(path)?;
        Ok(Self {
            file: BufReader::new(input.file),
            offset: 0,
            len: input.len,
        })
    }

    pub(super) fn offset(&self) -> u64 {
        self.offset
    }

    pub(super) fn file_len(&self) -> u64 {
        self.len
    }

    fn remaining(&self) -> u64 {
        self.len - self.offset
    }

    pub(super) fn seek(&mut self, offset: u64) -> Result<()> {
        if offset > self.len {
            let cause = format!("the file ends, and should go on to offset {offset}");
            return Err(damage(self.len, cause));
        }
        self.file
            .seek_relative(offset as i64 - self.offset as i64)?;
        self.offset = offset;
        Ok(())
    }

    pub(super) fn expect_end(&self) -> Result<()> {
        let remaining = self.remaining();
        if remaining > 0 {
            let cause = format!("expected the end of the file, found {remaining} more bytes");
            return Err(damage(self.offset, cause));
        }
        Ok(())
    }

    /// Checks that `count` things of at least `size` bytes each can still follow.
    ///
    /// Every declared length passes this before anything is allocated for it.
    pub(super) fn expect_room(&self, count: u64, size: u64, what: &str) -> Result<()> {
        let needed = u128::from(count) * u128::from(size);
        let remaining = self.remaining();
        if needed > u128::from(remaining) {
            let cause = format!("expected {needed} bytes for {what}, and only {remaining} remain");
            return Err(damage(self.offset, cause));
        }
        Ok(())
    }

    fn fill(&mut self, buffer: &mut [u8], what: &str) -> Result<()> {
        self.expect_room(buffer.len() as u64, 1, what)?;
        if let Err(cause) = self.file.read_exact(buffer) {
            return Err(at_offset(self.offset, cause.into()));
        }
        self.offset += buffer.len() as u64;
        Ok(())
    }

    fn bytes<const N: usize>(&mut self, what: &str) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes, what)?;
        Ok(bytes)
    }

    pub(super) fn word(&mut self, what: &str) -> Result<u64> {
        Ok(u64::from_le_bytes(self.bytes(what)?))
    }

    /// A signed word that must not be negative.
    pub(super) fn size(&mut self, what: &str) -> Result<usize> {
        let start = self.offset;
        let size = i64::from_le_bytes(self.bytes(what)?);
        usize::try_from(size).map_err(|_| damage(start, format!("expected {what}, found {size}")))
    }

    /// A word whose value is known.
    pub(super) fn expect_word(&mut self, wanted: u64, what: &str) -> Result<()> {
        let start = self.offset;
        let found = self.word(what)?;
        if found != wanted {
            let cause = format!(
                "expected {what} ({}), found {}",
                spell(wanted),
                spell(found)
            );
            return Err(damage(start, cause));
        }
        Ok(())
    }

    pub(super) fn bool(&mut self) -> Result<bool> {
        let start = self.offset;
        match self.bytes("a bool")? {
            [0] => Ok(false),
            [1] => Ok(true),
            [byte] => Err(damage(
                start,
                format!("expected a bool, found the byte {byte}"),
            )),
        }
    }

    pub(super) fn name(&mut self) -> Result<String> {
        let start = self.offset;
        let len = self.word("the length of a name")?;
        self.expect_room(len, 1, "a name")?;
        let mut bytes = memory::zeroed(len as usize)?;
        self.fill(&mut bytes, "a name")?;
        String::from_utf8(bytes).map_err(|_| damage(start, "a name is not UTF-8"))
    }

    pub(super) fn tensor(&mut self) -> Result<Tensor> {
        self.expect_word(wire::TENSOR, "a tensor's magic number")?;
        self.expect_word(0, "a reserved word")?;
        self.expect_cpu()?;
        let rank = u32::from_le_bytes(self.bytes("a rank")?);
        let ty = self.element_type()?;

        let shape_start = self.offset;
        self.expect_room(rank.into(), WORD_BYTES, "a shape")?;
        let mut shape = Vec::new();
        for _ in 0..rank {
            shape.push(self.size("the length of an axis")?);
        }
        let Some(bytes) = count(&shape).and_then(|len| len.checked_mul(ty.size())) else {
            return Err(damage(shape_start, "a tensor's shape is too large"));
        };

        self.expect_word(bytes as u64, "the byte count of the tensor's shape")?;
        self.expect_room(bytes as u64, 1, "a tensor's elements")?;
        let mut elements = Words::zeroed(ty, bytes / ty.size())?;
        self.fill(elements.bytes_mut(), "a tensor's elements")?;
        Tensor::from_words(ty, shape, elements).map_err(|error| at_offset(shape_start, error))
    }

    fn expect_cpu(&mut self) -> Result<()> {
        let start = self.offset;
        let device = u32::from_le_bytes(self.bytes("a device type")?);
        if device != wire::CPU {
            let cause = format!("expected a tensor on the CPU (1), found device type {device}");
            return Err(damage(start, cause));
        }
        self.bytes::<4>("a device number")?;
        Ok(())
    }

    fn element_type(&mut self) -> Result<ElementType> {
        let start = self.offset;
        let code = self.bytes("an element type")?;
        if let Some(ty) = wire::element_type(code) {
            return Ok(ty);
        }
        let [class, bits, lanes @ ..] = code;
        let lanes = u16::from_le_bytes(lanes);
        let error = error!(
            Unsupported,
            "no element type has class {class}, {bits} bits, {lanes} lanes"
        );
        Err(at_offset(start, error))
    }

    /// A list of named tensors.
    pub(super) fn tensors(&mut self) -> Result<Tensors> {
        let len = self.word("the number of tensors")?;
        self.expect_room(len, WORD_BYTES, "a list of tensors")?;
        let mut tensors = Tensors::new();
        for _ in 0..len {
            let start = self.offset;
            let name = self.name()?;
            if tensors.contains_key(&name) {
                return Err(damage(start, format!("two tensors are named `{name}`")));
            }
            let tensor = self
                .tensor()
                .map_err(|error| error.within(names::escape(&name)))?;
            tensors.insert(name, tensor);
        }
        Ok(tensors)
    }

    /// A list whose length is already known, and so is bounded by bytes that were read.
    ///
    /// `field` is where its items end up in the graph, for the path of an error.
    pub(super) fn list<T>(
        &mut self,
        len: usize,
        field: &str,
        read_item: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.expect_word(len as u64, "the length that the schema gives")
            .map_err(|error| error.within(field))?;
        let mut items = Vec::new();
        for index in 0..len {
            items.push(read_item(self).map_err(|error| error.within(index).within(field))?);
        }
        Ok(items)
    }
}

/// Spells a count in decimal, and a magic number in hexadecimal as DGL's source has it.
fn spell(word: u64) -> String {
    if word >> 48 == 0 {
        word.to_string()
    } else {
        format!("{word:#X}")
    }
}

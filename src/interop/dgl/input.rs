//! DGL's building blocks, read from a file that is not trusted.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use super::{Tensors, wire};
use crate::array::words::Words;
use crate::element::count;
use crate::error::{Error, Result, bail, error};
use crate::format::names;
use crate::h5::memory;
use crate::{ErrorKind, Tensor};

pub(super) struct Input {
    file: BufReader<File>,
    offset: u64,
    len: u64,
}

/// An error in the field that starts at `offset`.
pub(super) fn damage(offset: u64, cause: impl Display) -> Error {
    at(offset, Error::new(ErrorKind::Malformed, cause))
}

pub(super) fn at(offset: u64, error: Error) -> Error {
    error.during(format_args!("at offset {offset}"))
}

impl Input {
    pub(super) fn open(path: &Path) -> Result<Self> {
        // A pipe has no length to check against, and opening one can block.
        if !path.metadata()?.is_file() {
            bail!(Io, "this is not a regular file");
        }
        let file = File::open(path)?;
        Ok(Self { len: file.metadata()?.len(), file: BufReader::new(file), offset: 0 })
    }

    pub(super) fn offset(&self) -> u64 {
        self.offset
    }

    pub(super) fn remaining(&self) -> u64 {
        self.len - self.offset
    }

    pub(super) fn seek(&mut self, offset: u64) -> Result<()> {
        if offset > self.len {
            return Err(damage(self.len, format_args!("the file ends, and should go on to offset {offset}")));
        }
        self.file.seek_relative(offset as i64 - self.offset as i64)?;
        self.offset = offset;
        Ok(())
    }

    pub(super) fn end(&self) -> Result<()> {
        match self.remaining() {
            0 => Ok(()),
            more => Err(damage(self.offset, format_args!("expected the end of the file, found {more} more bytes"))),
        }
    }

    /// Checks that `count` things of at least `size` bytes each can still follow.
    pub(super) fn afford(&self, count: u64, size: u64, what: &str) -> Result<usize> {
        let (needed, left) = (u128::from(count) * u128::from(size), self.remaining());
        if needed > left.into() {
            return Err(damage(
                self.offset,
                format_args!("expected {needed} bytes for {what}, and only {left} remain"),
            ));
        }
        Ok(count as usize)
    }

    fn fill(&mut self, buffer: &mut [u8], what: &str) -> Result<()> {
        self.afford(buffer.len() as u64, 1, what)?;
        self.file.read_exact(buffer).map_err(|cause| at(self.offset, cause.into()))?;
        self.offset += buffer.len() as u64;
        Ok(())
    }

    fn array<const N: usize>(&mut self, what: &str) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes, what).map(|()| bytes)
    }

    pub(super) fn u64(&mut self, what: &str) -> Result<u64> {
        self.array(what).map(u64::from_le_bytes)
    }

    /// An `i64` that must not be negative.
    pub(super) fn size(&mut self, what: &str) -> Result<usize> {
        let (start, size) = (self.offset, self.u64(what)? as i64);
        usize::try_from(size).map_err(|_| damage(start, format_args!("expected {what}, found {size}")))
    }

    /// A `u64` whose value is known.
    pub(super) fn expect(&mut self, wanted: u64, what: &str) -> Result<()> {
        let (start, found) = (self.offset, self.u64(what)?);
        // Magic numbers are known in hexadecimal.
        let show = |number: u64| if number >> 48 == 0 { number.to_string() } else { format!("{number:#X}") };
        if found != wanted {
            return Err(damage(start, format_args!("expected {what} ({}), found {}", show(wanted), show(found))));
        }
        Ok(())
    }

    pub(super) fn bool(&mut self) -> Result<bool> {
        match self.array("a bool")? {
            [byte @ (0 | 1)] => Ok(byte == 1),
            [byte] => Err(damage(self.offset - 1, format_args!("expected a bool, found the byte {byte}"))),
        }
    }

    pub(super) fn name(&mut self) -> Result<String> {
        let (start, len) = (self.offset, self.u64("the length of a name")?);
        let mut bytes = memory::zeroed(self.afford(len, 1, "a name")?)?;
        self.fill(&mut bytes, "a name")?;
        String::from_utf8(bytes).map_err(|_| damage(start, "a name is not UTF-8"))
    }

    pub(super) fn tensor(&mut self) -> Result<Tensor> {
        self.expect(wire::TENSOR, "a tensor's magic number")?;
        self.expect(0, "a reserved word")?;
        let (start, device) = (self.offset, u32::from_le_bytes(self.array("a device type")?));
        if device != wire::CPU {
            return Err(damage(start, format_args!("expected a tensor on the CPU (1), found device type {device}")));
        }
        self.array::<4>("a device number")?;
        let rank = u32::from_le_bytes(self.array("a rank")?);
        let (start, [class, bits, lanes @ ..]) = (self.offset, self.array::<4>("an element type")?);
        let lanes = u16::from_le_bytes(lanes);
        let known = wire::ELEMENTS.iter().find(|(ty, own)| (*own, ty.size() * 8, 1) == (class, bits.into(), lanes));
        let Some(&(ty, _)) = known else {
            return Err(at(
                start,
                error!(Unsupported, "no element type has class {class}, {bits} bits, {lanes} lanes"),
            ));
        };
        let (start, rank) = (self.offset, self.afford(rank.into(), 8, "a shape")?);
        let shape = (0..rank).map(|_| self.size("the length of an axis")).collect::<Result<Vec<_>>>()?;
        let bytes = count(&shape).and_then(|len| len.checked_mul(ty.size()));
        let bytes = bytes.ok_or_else(|| damage(start, "a tensor's shape is too large"))?;
        self.expect(bytes as u64, "the byte count of the tensor's shape")?;
        let mut words = Words::zeroed(ty, self.afford(bytes as u64, 1, "a tensor's elements")? / ty.size())?;
        self.fill(words.bytes_mut(), "a tensor's elements")?;
        Tensor::from_words(ty, shape, words).map_err(|error| at(start, error))
    }

    pub(super) fn tensors(&mut self) -> Result<Tensors> {
        let (len, mut tensors) = (self.u64("the number of tensors")?, Tensors::new());
        for _ in 0..self.afford(len, 8, "a list of tensors")? {
            let (start, name) = (self.offset, self.name()?);
            if tensors.contains_key(&name) {
                return Err(damage(start, format_args!("two tensors are named `{name}`")));
            }
            let tensor = self.tensor().map_err(|error| error.within(names::escape(&name)))?;
            tensors.insert(name, tensor);
        }
        Ok(tensors)
    }
}

//! Taking the bytes of one structure apart, field by field.

use std::fmt::Display;
use std::ops::RangeInclusive;

use super::Address;
use crate::base::error::{Error, Result, error};
use crate::base::size;

/// How many bytes a file uses for an address and for a length.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Widths {
    pub address: usize,
    pub length: usize,
}

impl Widths {
    /// What nearly every file uses.
    pub(super) const USUAL: Self = Self {
        address: 8,
        length: 8,
    };
}

/// The fields of a structure that have not been read yet. All numbers are little-endian.
#[derive(Clone)]
pub(super) struct Fields<'a> {
    rest: &'a [u8],
    pub widths: Widths,
    /// What the structure is called in an error, such as "a local heap".
    structure: &'static str,
}

/// The error for a structure that contradicts the format.
#[cold]
pub(super) fn damaged(structure: &str, cause: impl Display) -> Error {
    error!(Hdf5, "{structure} is damaged: {cause}")
}

/// The fewest bytes that hold every number up to `largest`.
pub(super) fn bytes_for(largest: u64) -> usize {
    largest.max(1).ilog2() as usize / 8 + 1
}

/// The number of `width` bytes whose bits are all set. It stands for "none" or "unlimited".
pub(super) fn all_ones(width: usize) -> u64 {
    u64::MAX >> (64 - 8 * width.min(8))
}

impl<'a> Fields<'a> {
    pub(super) fn new(bytes: &'a [u8], widths: Widths, structure: &'static str) -> Self {
        Self {
            rest: bytes,
            widths,
            structure,
        }
    }

    #[cold]
    pub(super) fn damaged(&self, cause: impl Display) -> Error {
        damaged(self.structure, cause)
    }

    pub(super) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    pub(super) fn bytes(&mut self, len: usize) -> Result<&'a [u8]> {
        match self.rest.split_off(..len) {
            Some(bytes) => Ok(bytes),
            None => Err(self.damaged("it ends too early")),
        }
    }

    #[inline]
    pub(super) fn skip(&mut self, len: usize) -> Result<()> {
        self.bytes(len)?;
        Ok(())
    }

    #[inline]
    fn array<const LEN: usize>(&mut self) -> Result<[u8; LEN]> {
        let mut array = [0; LEN];
        array.copy_from_slice(self.bytes(LEN)?);
        Ok(array)
    }

    #[inline]
    pub(super) fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    #[inline]
    pub(super) fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_le_bytes)
    }

    #[inline]
    pub(super) fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    /// An unsigned number of `width` bytes.
    #[inline]
    pub(super) fn number(&mut self, width: usize) -> Result<u64> {
        if width == size_of::<u64>() {
            return self.array().map(u64::from_le_bytes);
        }
        if width > size_of::<u64>() {
            return Err(self.damaged(format_args!("a number is {width} bytes long")));
        }
        let high_to_low = self.bytes(width)?.iter().rev();
        Ok(high_to_low.fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// The same for the size of something that follows, or that is to be held in memory.
    #[inline]
    pub(super) fn size(&mut self, width: usize) -> Result<usize> {
        size::checked(self.number(width)?)
    }

    #[inline]
    pub(super) fn length(&mut self) -> Result<u64> {
        self.number(self.widths.length)
    }

    /// An address, or `None` if it is the undefined one.
    #[inline]
    pub(super) fn optional_address(&mut self) -> Result<Option<Address>> {
        let address = self.number(self.widths.address)?;
        Ok((address != all_ones(self.widths.address)).then_some(address))
    }

    #[inline]
    pub(super) fn address(&mut self) -> Result<Address> {
        match self.optional_address()? {
            Some(address) => Ok(address),
            None => Err(self.damaged("an address is missing")),
        }
    }

    /// The bytes before the next NUL, which is passed too.
    pub(super) fn c_string(&mut self) -> Result<&'a [u8]> {
        let Some(len) = self.rest.iter().position(|&byte| byte == 0) else {
            return Err(self.damaged("a name does not end"));
        };
        Ok(&self.bytes(len + 1)?[..len])
    }

    /// Passes the four letters that the structure must start with.
    pub(super) fn signature(&mut self, expected: &[u8; 4]) -> Result<()> {
        if self.array()? != *expected {
            return Err(self.damaged("its signature is wrong"));
        }
        Ok(())
    }

    /// A byte that gives the structure's version.
    #[inline]
    pub(super) fn version(&mut self, known: RangeInclusive<u8>) -> Result<u8> {
        let version = self.u8()?;
        self.check_version(version.into(), known)
    }

    /// A version that is higher than the known ones may be that of a sound file.
    #[inline]
    pub(super) fn check_version(&self, version: u32, known: RangeInclusive<u8>) -> Result<u8> {
        if version < u32::from(*known.start()) {
            return Err(self.damaged(format_args!("it has the version {version}")));
        }
        if version > u32::from(*known.end()) {
            return Err(error!(
                Unsupported,
                "{} has the version {version}, which is newer than this library reads",
                self.structure
            ));
        }
        Ok(version as u8)
    }
}

/// The bytes before the first NUL, or all of them if there is none.
pub(super) fn until_nul(bytes: &[u8]) -> &[u8] {
    match std::ffi::CStr::from_bytes_until_nul(bytes) {
        Ok(string) => string.to_bytes(),
        Err(_) => bytes,
    }
}

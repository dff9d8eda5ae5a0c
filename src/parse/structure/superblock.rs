//! The superblock, where everything starts (section II.A), and its extension (section II.C).

use super::cache_image::CacheImage;
use super::message::MessageType;
use super::object_header::ObjectHeader;
use super::{checksum, lookup3};
use crate::base::error::{Error, Result, bail, error};
use crate::base::operation::Operation;
use crate::base::source::Source;
use crate::parse::fields::{Fields, Widths};
use crate::parse::metadata::Metadata;
use crate::parse::{Address, File};

const STRUCTURE: &str = "the superblock";
const SIGNATURE: &[u8; 8] = b"\x89HDF\r\n\x1a\n";
/// No version is longer.
const MAX_BYTES: u64 = 100;
const MIN_USER_BLOCK_BYTES: u64 = 512;

/// The version that a superblock has while an edit is overwriting parts of its file.
pub(crate) const SPOILED_VERSION: u8 = u8::MAX;

/// Where versions 2 and 3 have their flags.
const FLAGS_OFFSET: usize = 11;
const OPEN_FOR_WRITING: u8 = 0b001;
const OPEN_FOR_SWMR_WRITING: u8 = 0b100;

pub(in crate::parse) struct Superblock {
    /// Where it is in the file. All addresses count from there.
    pub offset: u64,
    pub widths: Widths,
    pub root: Address,
    pub extension: Option<Address>,
    /// Whether a writer has the file open, or was killed while it had.
    pub is_open_for_writing: bool,
    /// The same, also in version 2, where libhdf5 sets the flags and does not heed them.
    has_writer_mark: bool,
    /// Where it says that it is.
    base: u64,
    /// The size that the file has from the superblock on.
    pub end: u64,
    has_driver_block: bool,
}

impl Superblock {
    /// Stands in while the real one is searched for, so that an address is an offset.
    pub(in crate::parse) const UNREAD: Self = Self {
        offset: 0,
        widths: Widths::USUAL,
        root: 0,
        extension: None,
        is_open_for_writing: false,
        has_writer_mark: false,
        base: 0,
        end: 0,
        has_driver_block: false,
    };

    pub(in crate::parse) fn find(file: &File) -> Result<Self> {
        match locate(file.size(), |offset, bytes| file.read_nearby(offset, bytes))? {
            Some((offset, bytes)) => Self::parse(&bytes, offset),
            None => bail!(Hdf5, "not an HDF5 file"),
        }
    }

    fn parse(bytes: &[u8], offset: u64) -> Result<Self> {
        let mut fields = Fields::new(bytes, Widths::USUAL, STRUCTURE);
        fields.skip(SIGNATURE.len())?;
        if fields.rest().starts_with(&[SPOILED_VERSION]) {
            bail!(
                Hdf5,
                "the file is in the middle of an edit, and has lost the journal that could undo it"
            );
        }
        let superblock = match fields.version(0..=3)? {
            version @ (0 | 1) => Self::parse_old(fields, version)?,
            version => Self::parse_new(fields, version, bytes)?,
        };
        Ok(Self {
            offset,
            ..superblock
        })
    }

    fn parse_old(mut fields: Fields<'_>, version: u8) -> Result<Self> {
        // The versions of three other structures, which have never changed, and a reserved byte.
        fields.skip(4)?;
        let widths = read_widths(&mut fields)?;
        // A reserved byte, the sizes of B-tree nodes, which each node tells too, and unused flags.
        fields.skip(if version == 0 { 9 } else { 13 })?;
        let base = fields.address()?;
        let _free_space = fields.optional_address()?;
        let end = fields.address()?;
        let driver_block = fields.optional_address()?;
        // The root's entry in a symbol table.
        let _name = fields.length()?;
        let root = fields.address()?;
        Ok(Self {
            widths,
            root,
            base,
            end: end.saturating_sub(base),
            has_driver_block: driver_block.is_some(),
            ..Self::UNREAD
        })
    }

    fn parse_new(mut fields: Fields<'_>, version: u8, bytes: &[u8]) -> Result<Self> {
        let widths = read_widths(&mut fields)?;
        let flags = fields.u8()?;
        let base = fields.address()?;
        let extension = fields.optional_address()?;
        let end = fields.address()?;
        let root = fields.address()?;
        fields.skip(checksum::BYTES)?;
        verify_checksum(&bytes[..bytes.len() - fields.rest().len()])?;

        // libhdf5 heeds the flags only from version 3 on.
        let has_writer = flags & (OPEN_FOR_WRITING | OPEN_FOR_SWMR_WRITING) != 0;
        Ok(Self {
            widths,
            root,
            extension,
            is_open_for_writing: version >= 3 && has_writer,
            has_writer_mark: has_writer,
            base,
            end: end.saturating_sub(base),
            ..Self::UNREAD
        })
    }

    /// Fails if the file does not hold all that the superblock stands for.
    pub(in crate::parse) fn check_file(&self, file: &File) -> Result<()> {
        if self.has_driver_block {
            return Err(split_file());
        }
        // A writer sets space aside before it fills it.
        if file.bytes_from(0) < self.end && !file.has_writer {
            bail!(
                Hdf5,
                "the file is truncated: it has {} of its {} bytes",
                file.size(),
                file.offset_of(self.end)
            );
        }
        Ok(())
    }

    /// Checks the extension, and reads the cache image if it names one.
    pub(in crate::parse) fn read_cache_image(&self, file: &File) -> Result<CacheImage> {
        let operation = &Operation::restricted();
        operation.budget.admit_file(file.size());
        let metadata = Metadata { file, operation };
        let Some(extension) = self.read_extension(metadata)? else {
            return Ok(CacheImage::default());
        };
        if extension.has(MessageType::DriverInfo) {
            return Err(split_file());
        }
        match extension.all(MessageType::CacheImage).next() {
            Some(message) => CacheImage::read(metadata, extension.stored_body(message)),
            None => Ok(CacheImage::default()),
        }
    }

    /// The header that holds the settings of the whole file, if there are any.
    pub(super) fn read_extension(&self, metadata: Metadata<'_>) -> Result<Option<ObjectHeader>> {
        match self.extension {
            Some(address) => ObjectHeader::read(metadata, address).map(Some),
            None => Ok(None),
        }
    }
}

/// The offset of the superblock in a file of this size, and the bytes there.
///
/// It is at the start of the file, or after a user block whose size is a power of two.
fn locate(
    size: u64,
    read: impl Fn(u64, &mut [u8]) -> Result<()>,
) -> Result<Option<(u64, Vec<u8>)>> {
    let mut offset = 0;
    while offset < size {
        let mut bytes = vec![0; (size - offset).min(MAX_BYTES) as usize];
        read(offset, &mut bytes)?;
        if bytes.starts_with(SIGNATURE) {
            return Ok(Some((offset, bytes)));
        }
        offset = offset.saturating_mul(2).max(MIN_USER_BLOCK_BYTES);
    }
    Ok(None)
}

fn locate_in(file: &dyn Source) -> Result<Option<(u64, Vec<u8>)>> {
    locate(file.size()?, |offset, bytes| file.read_at(offset, bytes))
}

/// The offset of the byte that holds the version of a file's superblock.
pub(crate) fn find_superblock_version(file: &dyn Source) -> Result<Option<u64>> {
    Ok(locate_in(file)?.map(|(offset, _)| offset + SIGNATURE.len() as u64))
}

/// Where the HDF5 data is in a file.
pub(crate) struct Outline {
    pub superblock_offset: u64,
    /// The size that the superblock says the file has.
    pub declared_size: u64,
    /// Whether libhdf5 has opened the file for writing and has not closed it, or a user block has been
    /// put in front of it, as h5jam does. Our own writers leave neither trace.
    pub is_changed_by_other_tool: bool,
}

impl Outline {
    /// It is `None` unless the file has a superblock that can be read.
    pub(crate) fn of(file: &dyn Source) -> Result<Option<Self>> {
        let Some((offset, bytes)) = locate_in(file)? else {
            return Ok(None);
        };
        let superblock = Superblock::parse(&bytes, offset).ok();
        Ok(superblock.map(|superblock| Self {
            superblock_offset: offset,
            declared_size: offset.saturating_add(superblock.end),
            is_changed_by_other_tool: superblock.has_writer_mark || superblock.base != offset,
        }))
    }
}

/// The bytes of a superblock without the flags that say that a writer has the file open.
///
/// Any other bytes stay as they are, and so do the old versions, whose flags nobody heeds.
pub(crate) fn without_writer_mark(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    let is_new_superblock = bytes.starts_with(SIGNATURE)
        && bytes.len() > FLAGS_OFFSET + checksum::BYTES
        && bytes[SIGNATURE.len()] >= 2;
    if is_new_superblock && let Some((content, checksum)) = bytes.split_last_chunk_mut() {
        content[FLAGS_OFFSET] = 0;
        *checksum = lookup3::hash(content).to_le_bytes();
    }
    bytes
}

fn read_widths(fields: &mut Fields<'_>) -> Result<Widths> {
    let address = fields.size(1)?;
    let length = fields.size(1)?;
    for width in [address, length] {
        match width {
            2 | 4 | 8 => {}
            16 | 32 => bail!(Unsupported, "addresses of {width} bytes cannot be read"),
            _ => return Err(fields.damaged(format_args!("it has addresses of {width} bytes"))),
        }
    }
    fields.widths = Widths { address, length };
    Ok(fields.widths)
}

fn verify_checksum(superblock: &[u8]) -> Result<()> {
    let Err(error) = checksum::verify(superblock, STRUCTURE) else {
        return Ok(());
    };
    // In the image of an open file, many versions of libhdf5 clear the flags and keep the checksum.
    if superblock[FLAGS_OFFSET] != 0 {
        return Err(error);
    }
    let mut as_it_was = superblock.to_vec();
    as_it_was[FLAGS_OFFSET] = OPEN_FOR_WRITING;
    checksum::verify(&as_it_was, STRUCTURE)
}

/// Only the drivers "family" and "multi" leave settings in a file.
fn split_file() -> Error {
    error!(
        Unsupported,
        "this is one part of a file that was split into several"
    )
}

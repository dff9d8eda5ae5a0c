//! An open file: its bytes, and what is kept of them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};

use super::cache::Cache;
use super::structure::cache_image::CacheImage;
use super::structure::global_heap::Collection;
use super::structure::superblock::Superblock;
use super::{Address, Object};
use crate::base::error::{ErrorKind, Result, bail};
use crate::base::operation::Operation;
use crate::base::source::{Medium, SharedSource, Source};

/// Small reads are served from pages of this size, since HDF5 keeps small things close together.
const DISK_PAGE_BYTES: usize = 16 << 10;
const STREAM_PAGE_BYTES: usize = 64 << 10;

const PAGE_CACHE_BYTES: usize = 4 << 20;
const BLOCK_CACHE_BYTES: usize = 32 << 20;
const COLLECTION_CACHE_BYTES: usize = 128 << 20;

/// What is known about a program that writes to a file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Writer {
    /// None is known, though the file itself may still say that it has one.
    Unknown,
    /// One has the file open.
    Present,
    /// We have it open, and have flushed it.
    Ourselves,
}

/// How a load has come to a file.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// The caller has named it.
    Opened,
    /// A link or a source in another file has led to it.
    Other,
    /// It stands in for a part of the caller's file.
    Excerpt,
}

/// An HDF5 file that is open for reading. Every [`Object`] in it keeps it open.
pub(crate) struct File {
    source: SharedSource,
    medium: Medium,
    size: AtomicU64,
    pub(super) superblock: Superblock,
    pub(super) cache_image: CacheImage,
    /// Whether it may grow while it is read.
    pub(super) has_writer: bool,
    /// See [`File::retire`].
    is_retired: AtomicBool,
    pub(super) path: Option<PathBuf>,
    pub(super) role: Role,
    /// A number that tells this file's addresses from another's.
    pub(super) serial: u64,

    pages: Cache<u64, Vec<u8>>,
    /// Nodes of trees and blocks of heaps that have been checked, by their address and size.
    pub(super) blocks: Cache<(Address, usize), Vec<u8>>,
    pub(super) collections: Cache<Address, Collection>,
    /// A path to each object, once one has been asked for.
    pub(super) object_paths: OnceLock<HashMap<Address, String>>,
    /// The files that its links and its virtual datasets have led to.
    pub(super) others: Mutex<HashMap<PathBuf, Arc<File>>>,
}

impl File {
    /// Reads the superblock. `path` is where the names of other files are looked up from.
    pub(crate) fn open(
        source: SharedSource,
        path: Option<&Path>,
        writer: Writer,
    ) -> Result<Arc<Self>> {
        Self::new(source, path, writer).map(Arc::new)
    }

    /// Opens a file that another one leads to.
    pub(super) fn open_other(source: SharedSource, path: &Path) -> Result<Arc<Self>> {
        let mut file = Self::new(source, Some(path), Writer::Unknown)?;
        file.role = Role::Other;
        Ok(Arc::new(file))
    }

    /// Opens a copy of some objects of the file at `path`.
    pub(crate) fn open_excerpt(source: SharedSource, path: Option<&Path>) -> Result<Arc<Self>> {
        let mut file = Self::new(source, path, Writer::Ourselves)?;
        file.role = Role::Excerpt;
        Ok(Arc::new(file))
    }

    /// Whether its objects are copies, and so have other paths than their originals.
    pub(crate) fn is_excerpt(&self) -> bool {
        self.role == Role::Excerpt
    }

    fn new(source: SharedSource, path: Option<&Path>, writer: Writer) -> Result<Self> {
        static NEXT_SERIAL: AtomicU64 = AtomicU64::new(0);
        let size = source.size()?;
        let mut file = Self {
            medium: source.medium(),
            source,
            size: AtomicU64::new(size),
            superblock: Superblock::UNREAD,
            cache_image: CacheImage::default(),
            has_writer: false,
            is_retired: AtomicBool::new(false),
            path: path.map(std::path::absolute).transpose()?,
            role: Role::Opened,
            serial: NEXT_SERIAL.fetch_add(1, Relaxed),
            pages: Cache::new(PAGE_CACHE_BYTES),
            blocks: Cache::new(BLOCK_CACHE_BYTES),
            collections: Cache::new(COLLECTION_CACHE_BYTES),
            object_paths: OnceLock::new(),
            others: Mutex::default(),
        };
        file.superblock = Superblock::find(&file)?;
        file.has_writer = match writer {
            Writer::Unknown => file.superblock.is_open_for_writing,
            Writer::Present => true,
            Writer::Ourselves => false,
        };
        file.cache_image = file.superblock.read_cache_image(&file)?;
        file.superblock.check_file(&file)?;
        Ok(file)
    }

    /// The root group. The file's size is counted toward the default limits of `operation`.
    pub(crate) fn root(self: &Arc<Self>, operation: &Arc<Operation>) -> Result<Object> {
        operation.budget.admit_file(self.size());
        self.object(self.superblock.root, operation)
    }

    /// The object whose header is at `address`.
    pub(crate) fn object(
        self: &Arc<Self>,
        address: Address,
        operation: &Arc<Operation>,
    ) -> Result<Object> {
        Object::open(self, address, operation)
    }

    pub(crate) fn size(&self) -> u64 {
        self.size.load(Relaxed)
    }

    /// Whether each read may cross a network.
    pub(crate) fn is_stream(&self) -> bool {
        self.medium == Medium::Stream
    }

    /// Its absolute path, if it has one.
    pub(crate) fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// Whether it has settings beyond the superblock, such as a lasting record of its free space.
    pub(crate) fn has_superblock_extension(&self) -> bool {
        self.superblock.extension.is_some()
    }

    /// Whether a writer has it open, or was killed while it had.
    pub(crate) fn is_being_written(&self) -> bool {
        self.has_writer
    }

    /// The size of the block before the superblock: 0, or a power of two from 512 on.
    pub(crate) fn user_block_bytes(&self) -> u64 {
        self.superblock.offset
    }

    /// Makes every later read fail, because we have changed the file. What has been kept of it may
    /// no longer fit what is there.
    pub(crate) fn retire(&self) {
        self.is_retired.store(true, Relaxed);
    }

    /// The bytes of the file, including those before the superblock.
    #[inline]
    pub(crate) fn source(&self) -> Result<&(dyn Source + Sync)> {
        if self.is_retired.load(Relaxed) {
            bail!(Invalid, "the file has been changed since this was opened");
        }
        Ok(&*self.source)
    }

    /// The same for a holder that outlasts this.
    pub(super) fn shared_source(&self) -> SharedSource {
        self.source.clone()
    }

    /// The offset in the source that an address stands for.
    #[inline]
    pub(super) fn offset_of(&self, address: Address) -> u64 {
        address.saturating_add(self.superblock.offset)
    }

    /// The number of bytes from an address to the end of the file.
    #[inline]
    pub(super) fn bytes_from(&self, address: Address) -> u64 {
        self.size().saturating_sub(self.offset_of(address))
    }

    /// Fills `buffer` from an address on, and keeps the bytes around it for the next such read.
    pub(super) fn read_nearby(&self, address: Address, mut buffer: &mut [u8]) -> Result<()> {
        let source = self.source()?;
        let mut offset = self.offset_of(address);
        let page_bytes = match self.medium {
            Medium::Memory => 0,
            Medium::Disk => DISK_PAGE_BYTES,
            Medium::Stream => STREAM_PAGE_BYTES,
        };
        if buffer.len() >= page_bytes {
            return source.read_at(offset, buffer);
        }

        while !buffer.is_empty() {
            let within_page = (offset % page_bytes as u64) as usize;
            let page = match self.page(offset - within_page as u64, page_bytes) {
                // The damage may be in another part of the page.
                Err(error) if error.kind() == ErrorKind::Seal => {
                    return source.read_at(offset, buffer);
                }
                page => page?,
            };
            let available = page.get(within_page..).unwrap_or_default();
            if available.is_empty() {
                // The source says what is wrong, unless it has grown.
                return source.read_at(offset, buffer);
            }
            let (part, rest) = buffer.split_at_mut(available.len().min(buffer.len()));
            part.copy_from_slice(&available[..part.len()]);
            offset += part.len() as u64;
            buffer = rest;
        }
        Ok(())
    }

    /// The page that starts at `offset`. The last one of a file is short.
    fn page(&self, offset: u64, page_bytes: usize) -> Result<Arc<Vec<u8>>> {
        self.pages.get(offset, || {
            let len = self.size().saturating_sub(offset).min(page_bytes as u64);
            let mut page = vec![0; len as usize];
            self.source.read_at(offset, &mut page)?;
            Ok(page)
        })
    }

    /// Forgets what is kept of a file that has a writer, so that the next reads see it as it is now.
    pub(super) fn catch_up(&self) -> Result<()> {
        if self.has_writer {
            self.forget()?;
        }
        Ok(())
    }

    /// Does the same for any file.
    pub(crate) fn forget(&self) -> Result<()> {
        self.pages.clear();
        self.blocks.clear();
        self.collections.clear();
        self.size.store(self.source.size()?, Relaxed);
        Ok(())
    }
}
